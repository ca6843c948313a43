"""Faults that other WS-RM stacks have shipped. docs/guarantees.md lists the test for each.

With RMPROXY_THOROUGH set, as scripts/soak does, the counts are ten to fifty times as high.
"""

import glob
import os
import socket
import sqlite3
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from support import (ROOT, Dialect, Message, RmClient, answers, call, echo, endpoint, eventually,
                     free_port, get, post, stays, submit)
from support.gauges import memory_mib
from support.traffic import Line, Sequence, Sink
from support.web import HOST, TransportError

THOROUGH = "RMPROXY_THOROUGH" in os.environ


def is_sanitized(proxy):
    return "san.so" in Path(f"/proc/{proxy.pid}/maps").read_text()


def sequences_of(proxy):
    return proxy.api("sequences")["sequences"]


def test_a_kill_in_the_middle_of_a_message_never_sends_a_torn_one(rig, service):
    proxy = rig.proxy(endpoint(service.url, accept="reliable", exchange="one-way",
                               in_doubt="repeat"))
    client = RmClient(proxy.url()).open()
    texts = [f"{number} ".ljust(4_000_000, "x") for number in range(4)]

    message = client.message(submit(texts[0]), 1)
    with socket.create_connection((HOST, proxy.port)) as connection:
        connection.sendall(Line(proxy.url()).head_for(message)
                           + b"Content-Length: %d\r\n\r\n" % len(message.body)
                           + message.body[:-1000])
        proxy.restart(kill=True)
    assert not client.request_ack().acks[client.sequence].numbers

    bodies = proxy.folder / "data/bodies"
    for number, text in enumerate(texts, 1):
        with ThreadPoolExecutor() as pool:
            before = set(bodies.iterdir())
            sending = pool.submit(client.send, submit(text), number)
            while set(bodies.iterdir()) <= before and not sending.done():
                pass  # Until its file has just been created.
            proxy.restart(kill=True)
        assert sending.exception() is None or isinstance(sending.exception(), TransportError)
        client.send(submit(text), number)
    eventually(lambda: service.texts[-1:] == texts[-1:])
    assert list(dict.fromkeys(service.texts)) == texts


def test_abandoned_sequences_and_their_offers_leave_nothing_behind(rig, service):
    count = 100_000 if THOROUGH else 2000
    proxy = rig.proxy("[limits]\nmax_sequences = 200000\n" + endpoint(
        service.url, accept="reliable", policy={"inactivity_timeout": "60s" if THOROUGH else "1s"}))
    link = rig.link(proxy.url())
    sample = RmClient(link.url, offer=True).open()
    request, = link.requests
    store = proxy.folder / "data/rmproxy.db"

    def abandon(wave):
        lines = [Line(proxy.url()) for _ in range(50)]
        head = lines[0].head_for(Message(headers={"Content-Type": request.headers["Content-Type"]}))
        for first in range(0, count, len(lines)):
            for number, line in enumerate(lines, first):
                offered = f"urn:offer:{wave}:{number}"
                line.send(head, request.body.replace(sample.offered.encode(), offered.encode()))
            assert all(b"CreateSequenceResponse" in line.receive() for line in lines)
        for line in lines:
            line.close()
        peak = memory_mib(proxy)
        eventually(lambda: sequences_of(proxy), equals=[], timeout=120)
        time.sleep(3 if THOROUGH else 0)
        print(f"{count} sequences: {peak:.0f} MiB, then {memory_mib(proxy):.0f} MiB")
        return memory_mib(proxy)

    print(f"at the start: {memory_mib(proxy):.0f} MiB")
    first, second = abandon(1), abandon(2)
    assert second < first * 1.2 + 8 or is_sanitized(proxy)
    proxy.stop()
    assert store.stat().st_size < 17 << 20  # The free pages that are kept for reuse.
    with closing(sqlite3.connect(store)) as database:
        for table in ["inbound", "inbound_progress", "outbound", "lanes"]:
            assert database.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,)


@pytest.mark.timing
def test_opening_calling_and_closing_again_and_again_does_not_slow_down(rig):
    count = 5000 if THOROUGH else 300
    port = free_port()
    proxy = rig.proxy(endpoint(f"http://{HOST}:{port}/", accept="reliable"))
    times = []
    with closing(Sink(port)):
        for _ in range(count):
            start = time.monotonic()
            client = RmClient(proxy.url(), offer=True).open()
            assert client.send(echo("call")).text == "reply"
            assert client.close().status == client.terminate().status == 200
            times.append(time.monotonic() - start)
    # The fastest rounds show the proxy's own cost, whatever else the machine is doing.
    early, late = (statistics.quantiles(part, n=10)[0] for part in (times[:100], times[-100:]))
    print(f"{count} rounds: {early * 1000:.1f} ms at first, {late * 1000:.1f} ms at last")
    assert late < 3 * early + 0.01 and max(times) < 10


@pytest.mark.timing
def test_a_number_sent_again_with_new_bodies_is_counted_and_its_sequence_reaped(rig, service):
    proxy = rig.proxy(endpoint(service.url, accept="reliable", policy={"inactivity_timeout": "2s"}))
    client = RmClient(proxy.url()).open()
    for text in "abcd":
        client.send(submit(text), 1)
    assert proxy.api("status")["endpoints"][0]["totals"]["duplicates"] == 3
    assert 'duplicates_total{endpoint="orders"} 3' in proxy.admin("/metrics").body.decode()
    eventually(lambda: sequences_of(proxy), equals=[])
    assert service.texts == ["a"]


@pytest.mark.parametrize("step", [3600, -3600])
def test_a_step_of_the_wall_clock_expires_nothing_and_stalls_no_timer(rig, partner, step):
    libraries = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    if not libraries:
        pytest.skip("libfaketime is not installed")
    proxy = rig.proxy().configure(endpoint(
        partner.url, accept="reliable", send="reliable", exchange="one-way",
        policy={"acknowledgement_interval": 500, "base_retransmission_interval": 500}))
    if is_sanitized(proxy.start()):
        pytest.skip("a sanitizer and libfaketime both want to be loaded first")
    proxy.stop()
    offset = rig.folder / "offset"
    offset.write_text("+0")
    proxy.environment = {"LD_PRELOAD": libraries[0], "FAKETIME_TIMESTAMP_FILE": str(offset),
                         "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    client = RmClient(proxy.start().url())
    client.create(expires="PT30M")
    partner.silent = True
    client.send(submit("before"))
    eventually(lambda: partner.arrivals(1))

    offset.with_suffix(".new").write_text(f"{step:+}")
    offset.with_suffix(".new").replace(offset)
    proxy.api("endpoints/orders/retry", "POST")  # A log line shows which time the proxy sees.
    seen = datetime.fromisoformat(proxy.log.splitlines()[-1].split()[0]).timestamp()
    assert seen == pytest.approx(time.time() + step, abs=60)
    eventually(lambda: len(partner.arrivals(1)) > 1)
    partner.silent = False
    client.send(submit("after"))
    eventually(lambda: partner.texts, equals=["before", "after"])
    assert client.acknowledged == {1, 2}


def test_ack_requested_needs_no_reply_to_and_its_ack_goes_to_acks_to(rig, service, dialect):
    acks = rig.service(answers.accept)
    proxy = rig.proxy(endpoint(service.url, accept="reliable", allow_callbacks=[acks.url]))
    client = RmClient(proxy.url(), dialect, acks_to=acks.url).open()
    assert client.request_ack().status == 202
    ack, = eventually(lambda: acks.requests)
    assert (ack.to, list(ack.acks), ack.relates_to) == (acks.url, [client.sequence], None)


def test_an_ack_needs_no_relates_to(rig, partner):
    proxy = rig.proxy(endpoint(partner.url, send="reliable", exchange="one-way",
                               policy={"acknowledgement_address": "callback"}))
    partner.silent = True
    call(proxy.url(), submit("acknowledged by hand"), "1.2")
    sent = eventually(lambda: partner.received("Submit"))[0]
    dialect, address = Dialect.of(sent), partner.sequences[sent.sequence].acks_to
    ack = dialect.message(dialect.control("SequenceAcknowledgement"),
                          dialect.ack(sent.sequence, [1]), to=address)
    assert (ack.relates_to, post(address, ack).status) == (None, 202)
    eventually(lambda: proxy.messages("delivered"))


@pytest.mark.parametrize("addressing", ["2004/08", "2005/08"])
def test_rm10_sends_its_own_anonymous_address_and_knows_both(rig, partner, addressing):
    dialect = Dialect("1.0", "1.1", addressing)
    other = Dialect("1.0", "1.1", "2005/08" if addressing == "2004/08" else "2004/08")
    proxy = rig.proxy(endpoint(partner.url, accept="reliable", send="reliable",
                               policy={"version": "1.0", "addressing": addressing}))
    client = RmClient(proxy.url(), dialect, offer=True, reply_to=other.anonymous).open()
    assert client.send(echo("on the response")).text == "on the response"
    assert {request.reply_to for request in partner.requests} == {dialect.anonymous}
    assert [sequence.acks_to for sequence in partner.sequences.values()] == [dialect.anonymous]


def test_it_starts_and_accepts_while_the_partner_and_its_wsdl_are_out_of_reach(rig, service):
    service.documents["/orders?wsdl"] = (ROOT / "wsdl/orders.wsdl").read_text()
    proxy = rig.proxy(endpoint(service.url, wsdl=service.url + "?wsdl", send="plain"))
    service.down()
    proxy.restart()
    assert call(proxy.url(), submit("one-way, as the kept WSDL says")).status == 202
    service.up()
    eventually(lambda: service.texts, equals=["one-way, as the kept WSDL says"])


@pytest.mark.timing
def test_a_reply_that_races_its_callers_timeout_is_returned_or_kept(rig):
    service = rig.service(lambda request: answers.after(float(request.text), answers.echo)(request))
    proxy = rig.proxy(endpoint(service.url, reply_timeout="1s"))
    delays = ["0", *(f"{0.94 + step * 0.002:.3f}" for step in range(40)), "3"]
    with ThreadPoolExecutor(len(delays)) as pool:
        responses = list(pool.map(lambda delay: call(proxy.url(), echo(delay)), delays))
    assert {response.status for response in responses} == {200, 500}
    for delay, response in zip(delays, responses):
        if response.fault:
            eventually(lambda: get(response.headers["Location"]).status, equals=200)
            response = get(response.headers["Location"])
        assert response.text == delay


def test_an_endpoint_that_is_down_with_a_backlog_pushes_back_and_slows_no_other(rig, service):
    proxy = rig.proxy(endpoint(f"http://{HOST}:{free_port()}/", "down", accept="reliable",
                               max_backlog=1000) + endpoint(service.url))
    with closing(Sequence(proxy.url("/down"), 1)) as sequence:
        for _ in range(1000):
            sequence.send_next()
            sequence.read_acknowledgement()
        sequence.send_next()
        assert sequence.receive().startswith(b"HTTP/1.1 503")
    stays(lambda: call(proxy.url(), echo("served"), timeout=5).text, equals="served", seconds=0.2)


def test_a_message_that_was_passed_over_never_follows_one_that_may_have_arrived(rig):
    stalls = [answers.Stall()]

    def answer(request):
        if request.text == "poison":
            return answers.fault("Receiver")(request)
        return stalls.pop()(request) if stalls else answers.accept(request)
    service = rig.service(answer)
    service.down()
    proxy = rig.proxy(endpoint(service.url, exchange="one-way", in_doubt="repeat",
                               policy={"base_retransmission_interval": 200}))
    for text in ["poison", "next"]:
        call(proxy.url(), submit(text))
    service.up()
    eventually(lambda: "next" in service.texts)
    service.answer = answers.accept
    proxy.restart(kill=True)
    eventually(lambda: service.texts[-2:], equals=["next", "next"])
    assert len(proxy.messages("dead")) == 1
