"""Acknowledgements and replies that travel on connections of their own."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import (Dialect, RmClient, answers, call, echo, endpoint, eventually, get, post, stays,
                     submit)
from support.envelopes import new_id, reference
from support.later import ASYNC, call_back, echo_of, example, outcome
from support.web import TransportError

CALLBACK = {"reply_address": "callback"}
QUICK = {"acknowledgement_interval": 300, "base_retransmission_interval": 700}
DESK = '<d:Desk xmlns:d="urn:example:desk">7</d:Desk>'


@pytest.fixture
def slow(rig):
    """A service that answers 202, and replies when the test says so."""
    return rig.service(answers.accept)


@pytest.fixture
def listener(rig):
    """A caller's own address."""
    return rig.service(answers.accept)


def ask(url, text, reply_to=None, message_id=None, headers="", dialect=Dialect()):
    return post(url, dialect.message(echo(text), headers, to=url, reply_to=reply_to,
                                     message_id=message_id or new_id()), timeout=120)


def desk_of(message):
    return message.value("s:Header/*[local-name() = 'Desk']")


def test_the_example_serves_a_plain_and_a_duplex_partner(rig, slow, partner, listener):
    proxy = rig.proxy(example("callback", {9000: slow.origin, 9001: partner.origin,
                                           9100: listener.origin}))
    assert ask(proxy.url("/quotes"), "a", listener.url, "urn:mine").status == 202
    assert call_back(eventually(lambda: slow.requests)[0]).status == 202
    eventually(lambda: [(r.text, r.relates_to) for r in listener.requests],
               equals=[("a", "urn:mine")])

    assert call(proxy.url("/supplier"), echo("b")).text == "b"
    assert partner.delivered[0].reply_to == proxy.url("/rmproxy/callback/supplier")


def test_waiting_callers_get_their_own_replies_in_any_order(rig, slow):
    proxy = rig.proxy(endpoint(slow.url, policy=CALLBACK))
    with ThreadPoolExecutor(5) as pool:
        calls = [pool.submit(ask, proxy.url(), str(n), None, f"urn:{n}") for n in range(5)]
        eventually(lambda: len(slow.requests), equals=5)
        for request in reversed(slow.requests):
            assert call_back(request).status == 202
    assert [(c.result().text, c.result().relates_to) for c in calls] == [
        (str(n), f"urn:{n}") for n in range(5)]


def test_a_reply_may_overtake_the_202(rig, slow):
    slow.answer = lambda request: call_back(request) and answers.accept(request)
    proxy = rig.proxy(endpoint(slow.url, policy=CALLBACK))
    assert call(proxy.url(), echo("quick")).text == "quick"


@pytest.mark.parametrize("addressing", ["2004/08", "2005/08"])
def test_a_caller_is_called_back_across_kills_with_its_parameters(rig, slow, listener, addressing):
    proxy = rig.proxy(endpoint(slow.url, policy=CALLBACK, allow_callbacks=[listener.origin]))
    listener.down()
    response = ask(proxy.url(), "a", None, "urn:mine", reference("wsa:ReplyTo", listener.url, DESK),
                   Dialect(addressing=addressing))
    eventually(lambda: get(response.headers["Location"]).json["state"], equals="awaiting_reply")
    proxy.restart(kill=True)
    assert call_back(slow.requests[0]).status == 202
    eventually(lambda: proxy.messages("queued"))  # A kill during an attempt would be doubt.
    proxy.restart(kill=True)
    listener.up()

    [reply] = eventually(lambda: listener.requests)
    assert (reply.text, reply.relates_to, reply.to) == ("a", "urn:mine", listener.url)
    assert (reply.addressing, desk_of(reply)) == (addressing, "7")
    assert call_back(slow.requests[0]).status == 202
    stays(lambda: len(listener.requests), equals=1)


def test_a_fault_goes_to_fault_to(rig, service, listener):
    service.script(answers.fault("Sender", "no such item"))
    proxy = rig.proxy(endpoint(service.url, allow_callbacks=[listener.origin]))
    faults = reference("wsa:FaultTo", listener.origin + "/faults", DESK)
    for text in ["bad", "good"]:
        ask(proxy.url(), text, listener.origin + "/replies", f"urn:{text}", faults)
        eventually(lambda: any(r.relates_to == f"urn:{text}" for r in listener.requests))
    fault, reply = listener.requests
    assert (fault.path, fault.fault.reason, desk_of(fault)) == ("/faults", "no such item", "7")
    assert (reply.path, reply.text, desk_of(reply)) == ("/replies", "good", None)


def test_a_fault_that_comes_later_reaches_the_caller_as_a_fault(rig, slow):
    proxy = rig.proxy(endpoint(slow.url, policy=CALLBACK))
    ticket = call(proxy.url(), echo("a"), headers=ASYNC).headers["Location"]
    [request] = eventually(lambda: slow.requests)
    post(request.reply_to, Dialect.of(request).fault("wsa:ActionNotSupported", "never heard of it",
                                                     relates_to=request.message_id))
    response = outcome(ticket)
    assert (response.status, response.fault.reason) == (500, "never heard of it")


@pytest.mark.parametrize("suffix", ["/other", "/replies-too", "/replies/../other"])
def test_an_address_outside_allow_callbacks_is_refused(rig, service, listener, suffix):
    proxy = rig.proxy(endpoint(service.url, accept="either",
                               allow_callbacks=[listener.origin + "/replies"]))
    address = listener.origin + suffix
    assert "allow_callbacks" in ask(proxy.url(), "a", address).fault.reason
    assert "allow_callbacks" in RmClient(proxy.url(), acks_to=address).create().fault.reason
    assert not service.requests and not listener.requests


def test_only_the_target_that_was_asked_can_answer(rig, slow):
    proxy = rig.proxy(endpoint(slow.url, policy=CALLBACK)
                      + endpoint(slow.url, "other", policy=CALLBACK))
    response = call(proxy.url(), echo("a"), headers=ASYNC)
    [request] = eventually(lambda: slow.requests)
    near_miss = request.message_id[:-1] + ("1" if request.message_id.endswith("0") else "0")
    post(request.reply_to, Dialect().message(echo("guess"), relates_to=near_miss))
    post(proxy.url("/rmproxy/callback/other"), echo_of(request))
    assert get(response.headers["Location"]).status == 202
    assert f"RelatesTo {near_miss}" in proxy.log
    call_back(request)
    assert outcome(response.headers["Location"]).text == "a"


def test_check_refuses_a_loopback_callback_for_a_remote_partner(rig):
    proxy = rig.proxy().configure(endpoint("http://partner.example/orders", policy=CALLBACK))
    result = proxy.command("check", proxy.config)
    assert result.returncode == 1 and "public_url" in result.stderr


def test_serves_a_duplex_client(rig, service, listener, dialect):
    proxy = rig.proxy(endpoint(service.url, accept="reliable", allow_callbacks=[listener.origin],
                               policy=QUICK))
    client = RmClient(proxy.url(), dialect, offer=True, reply_to=listener.url, parameters=DESK)
    listener.answer = lambda message: client.absorb(message) and answers.accept(message)
    assert client.create().status == 202
    eventually(lambda: client.sequence)
    for text in "abc":
        assert client.send(echo(text)).status == 202
    eventually(lambda: (client.acknowledged, len(client.replies)), equals=({1, 2, 3}, 3))
    assert {reply.relates_to: reply.text for reply in client.replies.values()} == {
        client.message_ids[n]: text for n, text in enumerate("abc", 1)}
    assert desk_of(eventually(lambda: listener.received("SequenceAcknowledgement"))[0]) == "7"

    # Replies are sent again until they are acknowledged, also after a kill.
    proxy.restart(kill=True)
    seen = len(listener.received("EchoResponse"))
    eventually(lambda: len(listener.received("EchoResponse")) > seen)
    client.send_ack()
    # Copies that were on their way may still come, but unacknowledged ones would never stop.
    eventually(lambda: time.monotonic() - listener.received("EchoResponse")[-1].time > 2)
    assert service.texts == list("abc") and len(client.replies) == 3


@pytest.mark.timing
def test_acknowledgements_to_an_address_are_batched(rig, service, listener):
    proxy = rig.proxy(endpoint(service.url, accept="reliable", exchange="one-way",
                               allow_callbacks=[listener.origin],
                               policy={"acknowledgement_interval": "2s"}))
    client = RmClient(proxy.url(), acks_to=listener.url).open()
    listener.answer = lambda message: client.absorb(message) and answers.accept(message)
    for n in range(100):
        assert client.send(submit(str(n))).status == 202
    eventually(lambda: len(client.acknowledged), equals=100, timeout=2)
    assert len(listener.requests) < 50


def test_sends_to_a_duplex_partner(rig, partner, dialect):
    policy = {"acknowledgement_address": "callback", "version": dialect.rm, "soap": dialect.soap,
              "addressing": dialect.addressing}
    proxy = rig.proxy(endpoint(partner.url, send="reliable", policy=policy)
                      + endpoint(partner.url, "notes", policy, send="reliable", exchange="one-way"))
    assert [call(proxy.url(), echo(text)).text for text in "abc"] == list("abc")
    ticket = call(proxy.url("/notes"), submit("d")).headers["Location"]
    assert outcome(ticket).json["state"] == "delivered"
    assert partner.texts == list("abcd") and not partner.refusals


def test_two_proxies_replay_a_late_reply_across_kills(rig, slow):
    far = rig.proxy(endpoint(slow.url, accept="reliable", policy=CALLBACK))
    near = rig.proxy(endpoint(far.url(), send="reliable", policy=QUICK))
    ticket = call(near.url(), echo("a"), headers=ASYNC).headers["Location"]
    eventually(lambda: far.messages("awaiting_reply"))
    near.kill()
    far.restart(kill=True)
    call_back(slow.requests[0])
    far.restart(kill=True)
    near.start()
    assert outcome(ticket).text == "a" and slow.texts == ["a"]


# For acknowledgements and for replies; the test above has both on the HTTP response.
MODES = list(itertools.product(["anonymous", "callback", "poll"], repeat=2))[1:]


@pytest.mark.parametrize("version", ["1.0", "1.1"])
@pytest.mark.parametrize("acks, replies", MODES)
def test_two_proxies_converse_in_every_mode_across_kills(rig, slow, acks, replies, version):
    near = rig.proxy()
    far = rig.proxy(endpoint(slow.url, accept="reliable", allow_callbacks=[near.url("/")],
                             policy=CALLBACK | QUICK))
    near.configure(endpoint(far.url(), send="reliable", policy=QUICK | {
        "acknowledgement_address": acks, "reply_address": replies, "version": version})).start()
    tickets = {}

    def send(texts):
        for text in texts:
            tickets[text] = call(near.url(), echo(text), headers=ASYNC).headers["Location"]

    def reply(texts):
        for text in texts:
            call_back(eventually(lambda: [r for r in slow.requests if r.text == text])[0])

    def await_replies(count):
        """Until the service's 202 is stored, a kill would leave its request in doubt."""
        eventually(lambda: len(far.messages("awaiting_reply")), equals=count)

    send("abcd")
    await_replies(4)
    reply("d")
    assert outcome(tickets["d"]).text == "d"
    near.kill()
    reply("b")
    far.restart(kill=True)
    reply("c")
    far.kill()
    near.start()
    send("ef")
    far.start()
    reply("fae")
    assert [outcome(ticket, 30).text for ticket in tickets.values()] == list("abcdef")
    assert slow.texts == list("abcdef")
    assert "matches no open request" not in near.log + far.log


@pytest.mark.parametrize("mode", ["callback", "poll"])
def test_two_proxies_carry_one_way_messages_over_a_bad_link(rig, service, mode):
    near = rig.proxy()
    far = rig.proxy(endpoint(service.url, accept="reliable", exchange="one-way",
                             allow_callbacks=[near.url("/")]))
    link = rig.link(far.url(), lose=0.1, seed=3)
    near.configure(endpoint(link.url, send="reliable", exchange="one-way",
                            policy=QUICK | {"acknowledgement_address": mode})).start()
    texts = [str(n) for n in range(60)]
    tickets = [call(near.url(), submit(text)).headers["Location"] for text in texts]
    near.restart(kill=True)
    assert {outcome(ticket, 90).json["state"] for ticket in tickets} == {"delivered"}
    eventually(lambda: service.texts, equals=texts)


def test_a_thousand_callers_get_their_own_replies_across_a_kill(rig, slow):
    count = 1000
    proxy = rig.proxy(endpoint(slow.url, policy=CALLBACK, reply_timeout="5m"))
    is_back = threading.Event()
    interrupted = []

    def by_ticket(n):
        ticket = call(proxy.url(), echo(str(n)), headers=ASYNC, timeout=120).headers["Location"]
        assert all_replied.wait(240)
        return get(ticket)

    def by_message_id(n):
        try:
            return ask(proxy.url(), str(n), None, f"urn:caller:{n}")
        except TransportError:
            interrupted.append(n)
            assert is_back.wait(120)
            return ask(proxy.url(), str(n), None, f"urn:caller:{n}")

    all_replied = threading.Event()
    with ThreadPoolExecutor(count) as pool:
        calls = [pool.submit(by_message_id if n % 2 else by_ticket, n) for n in range(count)]
        try:
            eventually(lambda: len(slow.requests), equals=count, timeout=120)
            chance = random.Random(4)
            requests = slow.requests + chance.sample(slow.requests, count // 10)
            chance.shuffle(requests)
            for index, request in enumerate(requests):
                if index == len(requests) // 2:
                    proxy.restart(kill=True)
                    is_back.set()
                assert call_back(request).status == 202
        finally:
            is_back.set()
            all_replied.set()

    replies = [each.result() for each in calls]
    assert [reply.text for reply in replies] == [str(n) for n in range(count)]
    assert [r.relates_to for r in replies[1::2]] == [f"urn:caller:{n}" for n in range(1, count, 2)]
    assert len(slow.requests) == count and len(interrupted) > count // 10
    assert "matches no open request" not in proxy.log
