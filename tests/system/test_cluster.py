"""Several proxies on one PostgreSQL: sharing the work, and taking it over."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import zeep

from support import (Dialect, Message, RmClient, answers, call, echo, endpoint, eventually, get,
                     plain, post, stays, submit)
from support.cluster import frozen, one_way
from support.envelopes import Body
from support.later import ASYNC, call_back, example, outcome
from support.programs import GSOAP, GsoapServer, run, wcf
from support.proxy import ROOT
from support.raw import Wire
from support.web import TransportError

FLAG = "Rmproxy-Redelivery"
SHORT_LEASE = '[cluster]\nlease = "2s"'


def without_flagged_repeats(requests):
    """A repeat is flagged, though it may come before its original."""
    copies = {}
    for request in requests:
        copies.setdefault(request.text, []).append(request)
    for same in copies.values():
        assert sum(not copy.headers[FLAG] for copy in same) <= 1, same[0].text
        assert len({copy.message_id for copy in same}) == 1
    return list(copies)


class Stream(threading.Thread):
    """Sends numbered texts one after another, each until it is accepted."""

    def __init__(self, send):
        super().__init__(daemon=True)
        self.send = send
        self.accepted = []
        self.ending = False
        self.start()

    def run(self):
        while not self.ending:
            text = str(len(self.accepted))
            eventually(lambda: self.attempt(text), timeout=60)
            self.accepted.append(text)
            time.sleep(0.02)

    def attempt(self, text):
        try:
            return self.send(text)
        except TransportError:
            return False

    def end(self):
        self.ending = True
        self.join()
        return self.accepted


def keyed(url):
    return lambda text: call(url, submit(text), headers={"Idempotency-Key": text}).status == 202


@pytest.mark.timing
def test_work_goes_on_through_a_kill_a_freeze_and_a_database_crash(rig, cluster, postgres):
    inbound, bridged, replying = rig.service(), rig.service(), rig.service()
    partner = rig.program(GsoapServer(rig.folder, "1.1", "1.1", "oneway"))
    quick = {"base_retransmission_interval": 500, "acknowledgement_interval": 500}
    cluster.url()
    cluster.start(one_way(inbound, "inbound", accept="reliable", in_doubt="repeat")
                  + one_way(bridged, "bridged", accept="reliable", in_doubt="repeat")
                  + one_way(partner, "outbound", send="reliable", policy=quick)
                  + one_way(rig.service(), "stock", accept="reliable", in_doubt="repeat")
                  + endpoint(replying.url, "calls", accept="reliable", in_doubt="repeat"), count=3)
    cluster.balance()
    near = rig.proxy(endpoint(cluster.url("/bridged"), send="reliable", exchange="one-way",
                              policy=quick))
    sender = RmClient(cluster.url("/inbound"), Dialect(rm="1.0")).open()
    caller = RmClient(cluster.url("/calls"), offer=True).open()

    def send(text):
        sender.send(submit(text), int(text) + 1)
        return int(text) + 1 in sender.acknowledged

    streams = [Stream(send), Stream(keyed(near.url())), Stream(keyed(cluster.url("/outbound"))),
               Stream(lambda text: caller.send(echo(text), int(text) + 1).text == text)]
    arrivals = [lambda: inbound.requests, lambda: bridged.requests, lambda: partner.texts,
                lambda: replying.requests]

    def resumes(event, since):
        """More arrive at each service than can have been on their way."""
        goals = [len(arrived()) + 5 for arrived in arrivals]
        eventually(lambda: all(len(arrived()) >= goal for arrived, goal in zip(arrivals, goals)))
        pause = time.monotonic() - since
        print(f"all work had resumed {pause:.1f} s after {event}")
        assert pause < 10
        # This client never resends, so it must meet no fault on any node.
        time.sleep(1.5)
        run(GSOAP, "client", cluster.url("/stock"), "1.1", "1.1", "oneway", 12, "--timeout", 30)

    resumes("the start", time.monotonic())
    victim = cluster.owner("inbound")
    victim.kill()
    resumes("a kill", time.monotonic())
    victim.start()
    cluster.settle()

    sleeper = cluster.owner("outbound")
    with frozen(sleeper.pid):
        resumes("a freeze", time.monotonic())
    eventually(lambda: "could not renew its lease" in sleeper.log)
    cluster.settle()
    resumes("the waking", time.monotonic())

    postgres.stop()
    postgres.start()  # How long its recovery takes is up to the disk.
    returned_at = time.monotonic()
    cluster.settle()
    resumes("the database's return", returned_at)

    sent, passed, numbered, answered = (stream.end() for stream in streams)
    for service, texts in ((inbound, sent), (bridged, passed)):
        print(f"{len(texts) - len(set(service.texts))} of {len(texts)} are still to be delivered")
        eventually(lambda: texts[-1] in service.texts, timeout=120)
        assert without_flagged_repeats(service.requests) == texts
    eventually(lambda: partner.texts, equals=numbered)
    assert without_flagged_repeats(replying.requests) == answered
    assert len(inbound.requests) <= len(sent) + 3 and len(bridged.requests) <= len(passed) + 3
    assert [caller.replies[n].text for n in sorted(caller.replies)] == answered
    assert not victim.messages("dead") + victim.messages("in_doubt")


def test_nodes_that_start_together_make_one_schema_and_share_the_work(cluster, service):
    names = [f"e{n}" for n in range(8)]
    nodes = [cluster.prepare(one_way(service, *names)) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda node: node.start(), nodes))
    cluster.settle()
    for node, name in itertools.product(nodes, names):
        assert call(node.url("/" + name), submit(f"{node.port} {name}")).status == 202
    eventually(lambda: len(service.texts), equals=32)
    assert len({request.message_id for request in service.requests}) == 32


def test_any_node_takes_any_message_of_a_sequence(cluster, service):
    nodes = cluster.start(endpoint(service.url, accept="reliable"), count=2)
    client = RmClient(nodes[0].url(), offer=True).open()
    texts = ["small", "x" * 3_000_000, "é" * 200_000, "last"]
    for text, node in zip(texts, [*nodes, *reversed(nodes)]):
        client.url = node.url()
        assert client.send(echo(text)).text == text
    client.url = cluster.other().url()
    assert client.send(echo(texts[1]), 2).acks[client.sequence].ranges == [(1, 4)]
    assert service.texts == texts


def test_any_node_takes_a_late_reply_and_a_ticket(cluster, service):
    service.answer = answers.accept
    cluster.start(endpoint(service.url, policy={"reply_address": "callback"}), count=2)
    owner, other = cluster.owner(), cluster.other()
    location = call(owner.url(), echo("a"), headers=ASYNC).headers["Location"]
    location = location.replace(owner.url(""), other.url(""))
    assert get(location).status == 202
    assert get(other.url("/rmproxy/tickets/1-unknown")).status == 404

    request, = eventually(lambda: service.requests)
    request.body = request.body.replace(owner.url("").encode(), other.url("").encode())
    assert call_back(Message(request.body, request.headers.items())).status == 202
    assert outcome(location).text == "a"
    tracking = zeep.Client(other.url("/rmproxy/tracking?wsdl"))
    tracking.transport.session.trust_env = False
    assert "replied" in str(tracking.service.GetStatus(location.rsplit("/", 1)[1]))


def test_the_owner_learns_of_a_hang_up(cluster, service):
    service.down()
    cluster.start(endpoint(service.url), count=2)
    other = cluster.other()
    with Wire(other.url()) as wire:
        request = plain(echo("old"))
        wire.send(wire.head(request) + request.body)
        eventually(lambda: other.status()["health"], equals="failing")
    eventually(lambda: len(other.messages("withdrawn")), equals=1)


def test_a_clean_stop_and_a_new_node_cost_no_fault_and_no_repeat(cluster, service):
    service.answer = answers.after(0.05)
    toml = endpoint(service.url) + endpoint(service.url, "spare")
    cluster.settings = '[cluster]\nlease = "60s"'  # So only a hand-over can move the work in time.
    cluster.start(toml, count=2)
    first, second = cluster.owner(), cluster.other()
    faults = []

    def ask(text):
        for path in ("/orders", "/spare"):
            if (response := call(second.url(path), echo(text))).text != text:
                faults.append(response)
        return True
    stream = Stream(ask)
    eventually(lambda: len(stream.accepted) > 3)
    first.stop()
    assert cluster.owner() is second
    first.start()
    cluster.settle()
    texts = stream.end()
    assert not faults
    assert service.texts == [text for text in texts for _ in range(2)]


def test_a_slow_call_puts_off_the_move_of_its_own_endpoint(cluster, service):
    service.script(stall := answers.Stall())
    toml = endpoint(service.url) + endpoint(service.url, "spare")
    busy, = cluster.start(toml)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(call, busy.url("/spare"), echo("slow"))
        eventually(lambda: service.requests)
        newcomer = cluster.prepare(toml).start()
        time.sleep(1)
        assert call(newcomer.url("/spare"), echo("quick")).text == "quick"
        stall.release()
        assert slow.result().text == "slow"
    cluster.settle()


def test_one_endpoint_moves_with_its_work_while_the_other_goes_on(cluster, service, partner):
    service.script(stall := answers.Stall())
    partner.answer = answers.status(503)
    toml = endpoint(service.url) + one_way(partner, "spare", accept="reliable", send="reliable",
                                           policy={"base_retransmission_interval": 200})
    busy, = cluster.start(toml)
    client = RmClient(busy.url("/spare")).open()
    client.send(submit("1"))
    client.send(submit("3"), 3)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(call, busy.url(), echo("slow"), timeout=60)
        eventually(lambda: service.requests)
        statuses = []
        stream = Stream(lambda text: statuses.append(call(busy.url(), echo(text)).status) or True)
        newcomer = cluster.prepare(toml).start()
        cluster.settle()
        assert cluster.owner("spare") is newcomer and not slow.done()
        stream.end()
        assert set(statuses) == {200}
        stall.release()
        assert slow.result().text == "slow"

    partner.answer = partner.handle
    client.send(submit("2"), 2)
    eventually(lambda: partner.texts, equals=["1", "2", "3"])
    newcomer.stop()
    client.send(submit("4"), 4)
    eventually(lambda: partner.texts, equals=["1", "2", "3", "4"])
    assert "the store failed" not in busy.log


def test_a_stop_with_one_slow_call_moves_the_idle_endpoints_at_once(cluster, service):
    service.script(stall := answers.Stall())
    cluster.settings = '[cluster]\nlease = "60s"'
    names = ["a", "b", "c", "d"]
    cluster.start("".join(endpoint(service.url, name) for name in names), count=2)
    leaving, staying = cluster.owner("a"), cluster.other("a")
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(call, leaving.url("/a"), echo("slow"))
        eventually(lambda: service.requests)
        stop = pool.submit(leaving.stop)
        eventually(lambda: "stopping once" in leaving.log)
        try:
            assert [call(staying.url("/" + name), echo(name)).text for name in "bcd"] == names[1:]
        finally:
            stall.release()
        assert slow.result().text == "slow"
        stop.result()
    assert call(staying.url("/a"), echo("a")).text == "a"


def test_nodes_with_different_configurations_serve_every_endpoint(cluster, service):
    old, = cluster.start(one_way(service, "a", "b"))
    new, = cluster.start(one_way(service, "a", "b", "c"))
    stays(lambda: [call(new.url("/" + name), submit(name)).status for name in "abc"],
          equals=[202] * 3, seconds=1.5)
    assert not old.api("status")["unserved"]


def test_a_commit_waits_for_a_synchronous_standby_whatever_the_default(cluster, postgres, service):
    def set_standby(name):
        postgres.sql(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        postgres.sql("SELECT pg_reload_conf()")

    postgres.stop()
    postgres.start("synchronous_commit=local")
    node, = cluster.start(one_way(service))
    set_standby("absent")
    time.sleep(0.5)  # No query shows when the checkpointer has passed it on.
    with ThreadPoolExecutor() as pool:
        posted = pool.submit(call, node.url(), submit("a"))
        try:
            stays(posted.done, equals=False, seconds=1)
        finally:
            set_standby("")
        assert posted.result().status == 202


def test_a_takeover_leaves_the_survivors_own_work_alone(cluster, service):
    service.script(stall := answers.Stall())
    cluster.start(endpoint(service.url) + endpoint(service.url, "spare"), count=2)
    survivor, victim = cluster.owner(), cluster.owner("spare")
    survivor.api("endpoints/spare/pause", "POST")
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(call, survivor.url(), echo("slow"))
        eventually(lambda: service.requests)
        victim.kill()
        cluster.settle()
        stall.release()
        assert slow.result().text == "slow"
    assert [each["paused"] for each in survivor.api("status")["endpoints"]] == [False, True]


def test_an_idle_node_rejoins_whichever_of_its_timers_finds_its_lease_gone(cluster, service):
    cluster.settings = SHORT_LEASE
    nodes = cluster.start(one_way(service), count=4)
    with ExitStack() as asleep:
        for node in nodes:
            asleep.enter_context(frozen(node.pid))
            time.sleep(0.25)  # So that each is at another point of its second.
        time.sleep(2.5)
    for node in nodes:
        eventually(lambda: "the store works again" in node.log)


@pytest.mark.timing
def test_a_node_that_wakes_after_its_lease_lets_nothing_out(cluster, service):
    service.script(stall := answers.Stall())
    cluster.settings = SHORT_LEASE
    cluster.start(one_way(service, accept="reliable", in_doubt="repeat"), count=2)
    sleeper, other = cluster.owner(), cluster.other()
    client = RmClient(sleeper.url()).open()
    for text in ("1", "2"):
        client.send(submit(text))
    eventually(lambda: service.texts, equals=["1"])
    with ThreadPoolExecutor() as pool:
        with frozen(sleeper.pid):
            stall.release()  # Its answer waits in the sleeper's socket, and so does this request.
            stale = pool.submit(post, sleeper.url(), client.message(submit("stale"), 3))
            eventually(lambda: service.texts, equals=["1", "1", "2"])
            client.url = other.url()
            client.send(submit("3"), 3)
        stale.result()
    cluster.settle()
    stays(lambda: service.texts, equals=["1", "1", "2", "3"])
    assert without_flagged_repeats(service.requests) == ["1", "2", "3"]


@pytest.mark.parametrize("how", ["crashed", "silent"])
def test_nothing_is_acknowledged_while_the_database_is_away(cluster, postgres, service, how):
    nodes = cluster.start(one_way(service), count=2)

    def refusals():
        for node in nodes:
            response = call(node.url(), submit("a"), headers={"Idempotency-Key": "a"})
            assert (response.status, response.fault.codes) == (503, ["Receiver"])
            eventually(lambda: get(node.admin_url("/healthz")).status, equals=503)
        assert not service.requests

    if how == "crashed":
        postgres.stop()
        refusals()
        postgres.start()
    else:
        backends = postgres.sql("SELECT pid FROM pg_stat_activity "
                                "WHERE application_name LIKE 'rmproxy node%'").split()
        with ExitStack() as stack:
            for pid in [postgres.pid, *map(int, backends)]:
                stack.enter_context(frozen(pid))
            refusals()
    eventually(lambda: keyed(nodes[1].url())("a"))
    eventually(lambda: without_flagged_repeats(service.requests), equals=["a"])
    stays(lambda: len(service.requests), equals=1)


def test_the_clusters_port_takes_nothing_in_the_clear(cluster, service):
    node, = cluster.start(one_way(service))
    address = node.api("status")["nodes"][0]["address"]
    for path in ("/orders", "/1/1/1/0"):
        with pytest.raises(TransportError):
            call(f"http://{address}{path}", submit("a"))
    assert not node.messages("queued") and not service.requests


def test_a_node_with_another_key_gets_nothing_through(cluster, postgres, service):
    owner, = cluster.start(one_way(service))
    postgres.sql("UPDATE facts SET value = reverse(encode(value, 'escape'))::bytea "
                 "WHERE id = 'secret'")
    other = cluster.prepare(one_way(service)).start()
    assert call(other.url(), submit("a")).status == 503
    assert call(owner.url(), submit("b")).status == 202
    eventually(lambda: without_flagged_repeats(service.requests), equals=["b"])


def test_a_node_that_holds_nothing_mends_its_own_connection(cluster, postgres, service):
    cluster.start(endpoint(service.url), count=2)
    owner, other = cluster.owner(), cluster.other()
    location = call(owner.url(), echo("a"), headers=ASYNC).headers["Location"]
    postgres.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                 "WHERE query LIKE '%rmproxy.held%' AND application_name = "
                 "(SELECT 'rmproxy node ' || max(epoch) FROM nodes)")
    location = location.replace(owner.url(""), other.url(""))
    assert get(location).status == 503
    eventually(lambda: get(location).status, equals=200)


def test_a_wcf_client_keeps_its_session_through_all_three(rig, cluster, postgres):
    client = wcf()
    service = rig.service(answers.after(0.02))
    cluster.url()
    cluster.start(endpoint(service.url, accept="reliable", in_doubt="repeat"), count=3)
    cluster.balance()

    def goes_on():
        goal = len(service.requests) + 20
        eventually(lambda: len(service.requests) > goal or session.done(), timeout=120)
        assert not session.done(), session.result()

    with ThreadPoolExecutor() as pool:
        session = pool.submit(run, client, cluster.url(), "1.1", "1.2", "echo", 300)
        goes_on()
        cluster.owner().kill()
        goes_on()
        with frozen(cluster.owner().pid):
            goes_on()
        postgres.stop()
        postgres.start()
        goes_on()
        session.result()
    assert without_flagged_repeats(service.requests) == [f"wcf-1-{n}" for n in range(1, 301)]


def test_the_message_box_stays_on_one_node_and_its_conversations_fail_over(rig, cluster, partner):
    north = rig.service(answers.accept)
    toml = example("message-box", {9000: partner.origin, 9001: north.origin, 9002: north.origin})
    for _ in range(2):
        cluster.prepare(toml).start()
    order = Message((ROOT / "conf/order.xml").read_text(), {"Content-Type": "text/xml"})
    accepted = eventually(lambda: [r for r in [post(cluster.nodes[0].url(), order)]
                                   if r.status == 202])[0]
    assert outcome(accepted.headers["Location"]).json["state"] == "delivered"
    owner, survivor = cluster.owner("inbox"), cluster.other("inbox")
    assert cluster.owner("north") is cluster.owner("billing") is owner
    eventually(lambda: survivor.admin("/api/routing").json.get("open_conversations"), equals=1)

    owner.kill()
    amend = Body('<Amend xmlns="urn:example:orders"><order>1042</order></Amend>')
    eventually(lambda: call(survivor.url(), amend).status, equals=202, timeout=30)
    eventually(lambda: [r.operation for r in north.requests], equals=["Submit", "Amend"])
    assert len(partner.delivered) == 1
