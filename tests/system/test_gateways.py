"""Behind real nginx and HAProxy, under load. The backend's ledger says what really ran."""

import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from support import endpoint, eventually
from support.cluster import frozen
from support.gateways import Backend, ClosingHAProxy, HAProxy, Nginx
from support.traffic import Sequence

CALLERS = 6

each_gateway = pytest.mark.parametrize("kind", [Nginx, HAProxy])
each_that_answers = pytest.mark.parametrize("kind", [Nginx, ClosingHAProxy])


class Site:
    """RM callers -> proxy -> gateway -> backend."""

    def __init__(self, rig, kind, patience=60, **settings):
        self.backend = Backend(rig, seconds=0.05)
        self.gateway = rig.program(kind(rig.folder, self.backend.port, patience))
        self.proxy = rig.proxy(endpoint(self.gateway.url, accept="reliable", exchange="one-way",
                                        **settings))
        self.sequences = [Sequence(self.proxy.url(), name) for name in range(CALLERS)]

    @contextmanager
    def load(self):
        """The callers stay a little ahead of the backend."""
        ending = threading.Event()

        def keep_sending():
            while not ending.wait(0.01):
                if len(self.sent) < self.backend.count + 10 * CALLERS:
                    for sequence in self.sequences:
                        sequence.send_next()
                        sequence.read_acknowledgement()
        with ThreadPoolExecutor() as pool:
            sender = pool.submit(keep_sending)
            try:
                self.goes_on()
                yield
            finally:
                ending.set()
                sender.result()

    def goes_on(self):
        goal = self.backend.count + 5 * CALLERS
        eventually(lambda: self.backend.count >= goal, timeout=60)

    def outage(self, end):
        """The backend is away for a second, and until the proxy has looked for it twice."""
        probes = self.gateway.failures("GET")
        end()
        time.sleep(1)
        eventually(lambda: self.gateway.failures("GET") > probes + 1, timeout=30)
        self.backend.start()

    def drain(self):
        eventually(lambda: self.proxy.status()["backlog"], equals=0, timeout=60)

    @property
    def sent(self):
        return {(sequence.name, number) for sequence in self.sequences
                for number in range(1, sequence.acknowledged + 1)}

    @property
    def ran(self):
        return Counter((run.sequence, run.number) for run in self.backend.runs)

    def kept(self, state):
        found = (re.search(r"urn:soak:(\d+):(\d+)", str(self.proxy.api(f"messages/{each['id']}")))
                 for each in self.proxy.messages(state))
        return {(int(mark[1]), int(mark[2])) for mark in found}

    def assert_in_order(self):
        for name in range(CALLERS):
            assert self.backend.numbers(name) == sorted(self.backend.numbers(name))


@each_that_answers
def test_graceful_restarts_run_each_order_once_and_in_order_with_no_operator(rig, kind):
    site = Site(rig, kind)
    with site.load():
        for _ in range(2):
            site.outage(site.backend.stop)
            site.goes_on()
    site.drain()
    assert site.ran == Counter(site.sent)
    site.assert_in_order()
    assert site.kept("in_doubt") == site.kept("dead") == set()


@each_that_answers
def test_a_kill_loses_nothing_and_flags_what_it_makes_run_twice(rig, kind):
    site = Site(rig, kind)
    with site.load():
        site.outage(site.backend.kill)
        site.goes_on()
    site.drain()
    assert set(site.ran) == site.sent and site.ran.total() <= len(site.sent) + CALLERS
    unflagged = [run for run in site.backend.runs if not run.flagged]
    assert len(unflagged) == len(set(unflagged))
    site.assert_in_order()
    assert site.kept("in_doubt") == site.kept("dead") == set()


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_where_haproxy_hangs_up_each_order_runs_once_or_is_kept_in_doubt(rig, end):
    site = Site(rig, HAProxy)
    with site.load():
        site.outage(getattr(site.backend, end))
        site.goes_on()
    site.drain()
    doubtful = site.kept("in_doubt")
    assert len(doubtful) <= CALLERS and not site.kept("dead")
    assert set(site.ran) | doubtful == site.sent
    # The first request on a connection does get a 502, and so a flagged retry.
    unflagged = [run for run in site.backend.runs if not run.flagged]
    assert len(unflagged) == len(set(unflagged)) and all(site.ran[each] <= 1 for each in doubtful)
    site.assert_in_order()


@each_gateway
def test_under_hold_a_kill_runs_nothing_twice(rig, kind):
    site = Site(rig, kind, in_doubt="hold")
    with site.load():
        site.backend.kill()
        eventually(lambda: site.proxy.status()["health"] != "ok")
        site.backend.start()

    def is_settled():
        """Each lane is done, or has stopped at its message in doubt."""
        held = dict(site.kept("in_doubt"))
        return all(order in site.ran for order in site.sent
                   if order[1] < held.get(order[0], float("inf")))
    eventually(is_settled, timeout=60)
    assert set(site.ran.values()) == {1}
    for name, number in site.kept("in_doubt"):
        assert max(site.backend.numbers(name), default=0) <= number
    site.assert_in_order()


@each_gateway
def test_a_hang_runs_nothing_twice_and_leaves_in_doubt_what_was_in_flight(rig, kind):
    site = Site(rig, kind, patience=2)
    with site.load():
        with frozen(site.backend.pid):
            eventually(lambda: site.gateway.failures("GET") >= 2, timeout=30)
        site.goes_on()
    site.drain()
    site.backend.stop()  # It finishes what it had taken.
    doubtful = site.kept("in_doubt")
    assert 0 < len(doubtful) <= CALLERS + 10 and not site.kept("dead")
    assert set(site.ran.values()) == {1} and set(site.ran) | doubtful == site.sent
    for name in range(CALLERS):
        certain = [n for n in site.backend.numbers(name) if (name, n) not in doubtful]
        assert certain == sorted(certain)
