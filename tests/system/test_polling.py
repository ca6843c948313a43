"""WS-MakeConnection: response queues for callers that poll us, and polling a partner."""

import time

import pytest

from support import (Dialect, RmClient, answers, call, echo, endpoint, eventually, get, post, stays,
                     submit)
from support.envelopes import Body, new_mailbox
from support.later import ASYNC, example, outcome
from support.message import MC

QUICK = {"acknowledgement_interval": 300, "base_retransmission_interval": 700}


def fetch(client, wanted=lambda message: True):
    """Polls until the queue gives such a message."""
    return eventually(lambda: [m for m in [client.poll()] if m.status == 200 and wanted(m)])[0]


def ask_plainly(client, text):
    """Returns once the reply is in the client's queue."""
    response = client.post(client.dialect.message(echo(text), message_id=f"urn:{text}",
                                                  reply_to=client.reply_to))
    assert response.status == 202
    eventually(lambda: get(response.headers["Location"], client.headers).status != 202)


def is_more_pending(message):
    return message.value("s:Header/mc:MessagePending/@pending") in ("true", "1")


def test_the_example_polls_its_partner(rig, partner):
    proxy = rig.proxy(example("polling", {9001: partner.origin}))
    assert [call(proxy.url("/supplier"), echo(text)).text for text in "abc"] == list("abc")
    polled = {poll.value("s:Body/*/mc:Address") for poll in partner.received("MakeConnection")}
    assert polled == {partner.delivered[0].reply_to}


def test_a_queue_is_made_on_first_use_and_survives_a_kill(rig, service):
    proxy = rig.proxy(endpoint(service.url))
    client = RmClient(proxy.url(), reply_to=new_mailbox())
    assert (client.poll().status, client.poll().body) == (202, b"")
    ask_plainly(client, "a")
    ask_plainly(client, "b")
    proxy.restart(kill=True)

    first, second = fetch(client), fetch(client)
    assert [(m.text, m.relates_to, m.to, is_more_pending(m)) for m in (first, second)] == [
        ("a", "urn:a", client.reply_to, True), ("b", "urn:b", client.reply_to, False)]
    proxy.restart()
    stays(lambda: client.poll().status, equals=202)


def test_pending_replies_can_be_fetched_one_after_another_without_a_pause(rig, service):
    proxy = rig.proxy(endpoint(service.url, policy={"window": 2}))
    client = RmClient(proxy.url(), reply_to=new_mailbox())
    for n in range(8):
        ask_plainly(client, str(n))
    fetched = [fetch(client)]
    while is_more_pending(fetched[-1]):
        fetched.append(client.poll())
    assert [message.text for message in fetched] == [str(n) for n in range(8)]


def test_a_queue_is_its_callers_own(rig, service):
    proxy = rig.proxy(endpoint(service.url))
    address = new_mailbox()
    owner = RmClient(proxy.url(), reply_to=address, headers={"Authorization": "Basic YTph"})
    other = RmClient(proxy.url(), reply_to=address, headers={"Authorization": "Basic Yjpi"})
    ask_plainly(owner, "a")
    assert other.poll().status == 202 and owner.poll(new_mailbox()).status == 202
    assert fetch(owner).text == "a"


def test_an_idle_queue_expires_and_its_replies_are_kept(rig, service):
    proxy = rig.proxy('[retention]\nidle_response_queue = "500ms"\n' + endpoint(service.url))
    client = RmClient(proxy.url(), reply_to=new_mailbox())
    ask_plainly(client, "old")
    eventually(lambda: "kept for the operator: nobody polled" in proxy.log)
    assert client.poll().status == 202
    proxy.configure(endpoint(service.url)).restart()
    ask_plainly(client, "new")
    assert fetch(client).text == "new"


@pytest.mark.parametrize("selector, code", [
    ("", "MissingSelection"),
    ("<rm:Identifier>urn:a</rm:Identifier>", "UnsupportedSelection")])
def test_a_poll_needs_an_address(rig, service, selector, code):
    proxy = rig.proxy(endpoint(service.url))
    poll = Body(f'<MakeConnection xmlns="{MC}">{selector}</MakeConnection>', MC + "/MakeConnection")
    assert post(proxy.url(), Dialect().message(poll)).fault_code == code


def test_a_reliable_reply_is_offered_until_it_is_acknowledged(rig, service, dialect):
    proxy = rig.proxy(endpoint(service.url, accept="reliable", policy=QUICK))
    client = RmClient(proxy.url(), dialect, offer=True, reply_to=new_mailbox())
    assert client.create().status == 202
    assert fetch(client).operation == "CreateSequenceResponse"
    assert client.send(echo("a")).status == 202

    def fetch_reply():
        reply = fetch(client, lambda message: message.text)
        return reply.text, reply.number, reply.relates_to
    assert fetch_reply() == fetch_reply() == ("a", 1, client.message_ids[1])
    proxy.restart(kill=True)
    assert fetch_reply() == ("a", 1, client.message_ids[1])
    client.send_ack()
    stays(lambda: client.poll().text, equals=None, seconds=1.5)
    assert client.acknowledged == {1} and service.texts == ["a"]


def test_polls_for_acknowledgements_and_stops_when_nothing_is_outstanding(rig, partner, dialect):
    proxy = rig.proxy(endpoint(partner.url, send="reliable", exchange="one-way", policy=QUICK | {
        "acknowledgement_address": "poll", "version": dialect.rm, "soap": dialect.soap,
        "addressing": dialect.addressing}))
    tickets = [call(proxy.url(), submit(text)).headers["Location"] for text in "abc"]
    assert {outcome(ticket).json["state"] for ticket in tickets} == {"delivered"}
    assert partner.texts == list("abc")

    def has_gone_quiet():
        return time.monotonic() - partner.requests[-1].time > 2.5
    eventually(has_gone_quiet)


def test_polling_resumes_after_a_kill(rig):
    stall = answers.Stall()
    partner = rig.rm_server(stall)
    proxy = rig.proxy(endpoint(partner.url, send="reliable",
                               policy=QUICK | {"acknowledgement_address": "poll"}))
    ticket = call(proxy.url(), echo("a"), headers=ASYNC).headers["Location"]
    eventually(lambda: partner.texts, equals=["a"])
    proxy.kill()
    stall.release()
    proxy.start()
    assert outcome(ticket).text == "a" and partner.texts == ["a"]


def test_a_plain_target_can_be_polled_too(rig, service):
    far = rig.proxy(endpoint(service.url))
    near = rig.proxy(endpoint(far.url(), policy={"reply_address": "poll"}))
    service.script(answers.echo, answers.fault("Sender", "no such item"))
    assert call(near.url(), echo("a")).text == "a"
    assert call(near.url(), echo("b")).fault.reason == "no such item"
