"""How much a target is given at once, how fast, and in whose turn."""

import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from support import answers, call, echo, endpoint, eventually, stays
from support.answers import Ledger, status
from targets import QUICK, becomes, ends_with, forward, numbered, queue, send


def one_each(count):
    return [[text] for text in numbered(count)]


def test_forty_callers_of_one_slow_worker_make_forty_runs(rig):
    ledger = Ledger(seconds=0.4, workers=1)
    service = rig.service(ledger)
    proxy = forward(rig, service, reply_timeout="2s")
    queue(proxy, *one_each(40))
    ends_with(proxy, delivered=40, timeout=60)
    assert sorted(ledger.ran, key=int) == sorted(service.texts, key=int) == numbered(40)
    assert ledger.most_at_once <= 16


def test_a_429_with_retry_after_gets_one_attempt(rig):
    service = rig.service(status(429, headers={"Retry-After": "30"}))
    send(forward(rig, service), "a")
    eventually(lambda: service.texts)
    stays(lambda: service.texts, equals=["a"], seconds=4)


@pytest.mark.parametrize("code", [429, 503])
@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_holds_every_lane_of_the_url_and_then_ends(rig, service, code, form):
    def later(request):
        when = "3" if form == "seconds" else formatdate(time.time() + 4, usegmt=True)
        return status(code, headers={"Retry-After": when})(request)
    service.script(later)
    proxy = rig.proxy("".join(endpoint(service.url, name, QUICK, exchange="one-way")
                              for name in ["orders", "other"]))
    send(proxy, "a")
    becomes(proxy, "failing")
    send(proxy, "b", caller="b")
    send(proxy, "c", path="/other")
    ends_with(proxy, delivered=3)
    first, *others = service.requests
    assert len(others) == 3 and all(other.time - first.time > 2.9 for other in others)


def test_three_hundred_callers_make_a_bounded_number_of_connections(rig):
    service = rig.service(Ledger(seconds=0.5))
    proxy = forward(rig, service)
    queue(proxy, *one_each(300))
    ends_with(proxy, delivered=300, timeout=60)
    assert service.most_connections <= 64


@pytest.mark.timing
def test_concurrency_grows_to_the_cap_while_that_helps(rig):
    ledger = Ledger(seconds=0.2)
    proxy = forward(rig, rig.service(ledger), max_in_flight=16)
    queue(proxy, *[numbered(4)] * 32)
    eventually(lambda: len(ledger.ran), equals=128)
    assert ledger.most_at_once == 16


def test_one_way_concurrency_starts_at_four(rig):
    service = rig.service(answers.Stall())
    queue(forward(rig, service), *one_each(20))
    eventually(lambda: len(service.requests) >= 4)
    stays(lambda: len(service.requests), equals=4)


def test_calls_whose_callers_wait_are_bound_only_by_the_cap(rig):
    service = rig.service(stall := answers.Stall())
    proxy = rig.proxy(endpoint(service.url))
    with ThreadPoolExecutor(100) as pool:
        replies = pool.map(lambda text: call(proxy.url(), echo(text), timeout=60), numbered(100))
        try:
            eventually(lambda: len(service.requests) >= 64)
            stays(lambda: len(service.requests), equals=64)
        finally:
            stall.release()
    assert [reply.text for reply in replies] == numbered(100)


def test_the_lowest_cap_holds_for_all_endpoints_of_one_host_and_port(rig):
    service = rig.service(stall := answers.Stall())
    elsewhere = rig.service()
    proxy = rig.proxy(endpoint(service.url, exchange="one-way", max_in_flight=2)
                      + endpoint(service.origin + "/b", "b", exchange="one-way", max_in_flight=9)
                      + endpoint(elsewhere.url, "c", exchange="one-way"))
    for caller in range(4):
        for path in ["/b", "/orders", "/c"]:
            send(proxy, "x", caller=caller, path=path)
    eventually(lambda: len(elsewhere.requests) == 4 and len(service.requests) >= 2)
    stays(lambda: len(service.requests), equals=2)
    stall.release()
    ends_with(proxy, delivered=12)


@pytest.mark.parametrize("rate, count", [(10, 31), (0.5, 2)])
def test_max_rate_paces_all_lanes_together(rig, service, rate, count):
    proxy = forward(rig, service, max_rate=rate)
    start = time.monotonic()
    for text in numbered(count):
        send(proxy, text, caller=int(text) % 3)
    ends_with(proxy, delivered=count)
    assert service.requests[-1].time - start > 0.95 * (count - 1) / rate


def test_lanes_take_turns(rig, service):
    service.script(stall := answers.Stall())
    proxy = forward(rig, service, max_in_flight=1)
    for caller in "abc":
        send(proxy, *caller * 5, caller=caller)
    stall.release()
    ends_with(proxy, delivered=15)
    assert service.texts == list("abc" * 5)
