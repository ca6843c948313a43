"""The scripted parties, checked against each other so that other tests can trust them."""

import pytest

from support import (Dialect, RmClient, answers, assert_valid, call, corpus, echo, eventually,
                     submit)
from support.envelopes import new_mailbox
from support.web import TransportError


def converse(url, dialect):
    client = RmClient(url, dialect, offer=True).open()
    assert client.send(submit("two"), 2).acks[client.sequence].ranges == [(2, 2)]
    assert client.send(submit("one"), 1).acks[client.sequence].ranges == [(1, 2)]
    assert client.send(echo("three")).text == "three"
    assert client.close().fault is None
    assert client.terminate().fault is None
    assert client.request_ack().fault.codes == ["Sender", "UnknownSequence"]


def test_scripted_server_delivers_in_order(partner, dialect):
    converse(partner.url, dialect)
    assert partner.texts == ["one", "two", "three"]


def test_scripted_envelopes_are_valid(rig, partner, dialect):
    link = rig.link(partner.url)
    converse(link.url, dialect)
    assert_valid(link.requests + link.responses)


def test_validation_rejects_a_broken_header():
    corpus()
    dialect = Dialect()
    with pytest.raises(AssertionError, match="MessageNumber"):
        assert_valid([dialect.message(submit("a"), dialect.sequence("urn:a", "first"))])


def test_scripted_server_replays_replies_over_a_bad_link(rig, partner):
    link = rig.link(partner.url)
    client = RmClient(link.url, offer=True).open()
    link.lose, link.repeat, link.jitter = 0.3, 0.3, 0.005
    texts = [str(n) for n in range(15)]
    assert [client.deliver(echo(text)).text for text in texts] == texts
    assert partner.texts == texts
    assert {exchange.lost for exchange in link.exchanges} == {None, "request", "response"}


@pytest.mark.parametrize("settings, offer, status, code", [
    ({"versions": ("1.0",)}, False, 400, "ActionNotSupported"),
    ({"soap_versions": ("1.1",)}, False, 415, None),
    ({"offers": "demand"}, False, 400, "CreateSequenceRefused"),
    ({"offers": "refuse"}, True, 400, "CreateSequenceRefused"),
    ({"authorization": "Basic YTpi"}, False, 401, None),
])
def test_scripted_server_refuses_as_told(rig, settings, offer, status, code):
    response = RmClient(rig.rm_server(**settings).url, offer=offer).create()
    assert (response.status, response.fault_code) == (status, code)


def test_scripted_server_drops_what_it_is_told_to(partner):
    client = RmClient(partner.url).open()
    partner.keep_early = False
    client.send(submit("early"), 2)
    partner.buffer_remaining = 0
    assert client.send(submit("no room"), 1).acks[client.sequence].buffer_remaining == 0
    partner.buffer_remaining, partner.silent = None, True
    assert client.send(submit("unheard"), 1).status == 202
    assert (client.acknowledged, partner.texts, len(partner.arrivals(1))) == (set(), [], 2)


def test_scripted_server_answers_by_callback_and_by_poll(rig, partner):
    listener = rig.service(answers.accept)
    client = RmClient(partner.url, offer=True, acks_to=listener.url, reply_to=new_mailbox())
    assert client.create().status == 202
    assert client.poll().operation == "CreateSequenceResponse"
    assert client.send(submit("a")).status == 202
    assert eventually(lambda: listener.requests)[0].acks[client.sequence].numbers == {1}
    assert client.send(echo("b")).status == 202
    assert client.poll().text == "b"


def test_link_cuts_the_chosen_step(rig, service):
    link = rig.link(service.url)
    link.cut_at(3)
    call(link.url, submit("a"))
    with pytest.raises(TransportError):
        call(link.url, submit("b"))
    call(link.url, submit("c"))
    assert service.texts == ["a", "b", "c"]


def test_service_follows_its_script_and_comes_back_on_its_port(service):
    service.script(answers.fault("Sender"), answers.status(503))
    assert call(service.url, echo("a")).fault_code == "Sender"
    assert call(service.url, echo("b")).status == 503
    service.down()
    with pytest.raises(ConnectionRefusedError):
        call(service.url, echo("c"))
    service.up()
    assert call(service.url, echo("d")).text == "d"
