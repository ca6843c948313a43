"""A WCF service on wsDualHttpBinding, which calls its client back. It is a model."""

import pytest

from support import Dialect, answers, assert_valid, echo, eventually, submit
from support.envelopes import orders_body
from support.wcf import ask, logout, notify
from support.wcf.calling import Caller

each_rm = pytest.mark.parametrize("rm", ["1.0", "1.1"], ids="rm{}".format)


def callback_contract(request):
    if request.operation == "Notify":
        return answers.accept(request)
    return answers.reply(orders_body("AskResponse", f"{request.text}: yes"))(request)


def subscribed(rig, rm="1.0", using_session=True):
    """The service, its caller, and the caller's listener, once "ann" has a session."""
    service = rig.wcf("duplex", Dialect(rm), using_session=using_session)
    listener = rig.service(callback_contract)
    caller = Caller(rig, service, callback_target=listener.url)
    assert caller.call(echo("subscribe"), "ann").text == "subscribe"
    return service, caller, listener


@each_rm
def test_callbacks_arrive_in_order_as_plain_soap_and_name_their_session(rig, rm):
    service, caller, listener = subscribed(rig, rm)
    caller.call(echo("subscribe"), "bob")
    texts = [str(n) for n in range(12)]

    for text in texts:
        service.sessions[0].call_back(notify(text))
    eventually(lambda: listener.texts, equals=texts)
    service.sessions[1].call_back(notify("for bob"))

    eventually(lambda: listener.texts, equals=[*texts, "for bob"])
    assert [each.headers["Rmproxy-Session"] for each in listener.requests] == ["ann"] * 12 + ["bob"]
    assert not any(each.find("s:Header/*[@s:mustUnderstand]") or each.rm
                   for each in listener.requests)
    eventually(lambda: not any(session.unacknowledged for session in service.sessions))
    assert service.ledger.faults == caller.proxy.messages("unmatched") == []


@each_rm
@pytest.mark.parametrize("using_session", [True, False], ids=["session", "no-session"])
def test_the_reply_to_a_callback_returns_on_its_session(rig, rm, using_session):
    service, caller, listener = subscribed(rig, rm, using_session)
    session = service.sessions[0]

    question = session.call_back(ask("ready"))

    reply = eventually(lambda: session.answers.get(question))
    assert (reply.text, reply.sequence) == ("ready: yes", session.identifier)
    assert reply.action == orders_body("AskResponse", "").action
    assert service.ledger.faults == []
    assert_valid(service.requests)


def test_a_callback_is_answered_while_a_call_of_its_session_is_open(rig):
    service, caller, listener = subscribed(rig)
    gate = service.application.hold("asks first")
    call = caller.start(echo("asks first"), "ann")
    eventually(lambda: "asks first" in service.ledger.texts)

    service.sessions[0].call_back(ask("sure"))

    eventually(lambda: service.received("AskResponse"))
    gate.set()
    assert call.result().text == "asks first"


def test_acknowledged_callbacks_survive_a_kill(rig):
    service, caller, listener = subscribed(rig)
    session = service.sessions[0]
    caller.proxy.api("endpoints/orders.callback/pause", "POST")
    session.call_back(notify("news"))
    question = session.call_back(ask("ready"))
    eventually(lambda: not session.unacknowledged)

    caller.proxy.restart(kill=True)
    caller.proxy.api("endpoints/orders.callback/resume", "POST")

    assert eventually(lambda: session.answers.get(question)).text == "ready: yes"
    assert listener.texts == ["news", "ready"]
    assert {request.headers["Rmproxy-Session"] for request in listener.requests} == {"ann"}


def test_callbacks_wait_for_a_listener_that_is_down(rig):
    service, caller, listener = subscribed(rig)
    listener.down()
    service.sessions[0].call_back(notify("news"))
    eventually(lambda: not service.sessions[0].unacknowledged)
    listener.up()
    eventually(lambda: listener.texts, equals=["news"])


@each_rm
def test_both_sequences_end_in_good_order(rig, rm):
    service, caller, listener = subscribed(rig, rm)
    caller.post(submit("order"), session="ann")
    assert caller.call(logout("bye"), "ann").text == "bye"
    eventually(lambda: service.sessions[0].state, equals="closed")
    assert service.ledger.by_session == [["subscribe", "order", "bye"]]
    assert listener.requests == []


def test_orders_that_a_faulted_session_had_buffered_are_in_doubt(rig):
    service, caller, listener = subscribed(rig, using_session=False)
    service.application.throws = {"bad"}
    gate = service.application.hold("bad")
    caller.post(submit("bad"), submit("1"), submit("2"))
    eventually(lambda: any(len(session.inbox.queue) == 2 for session in service.sessions))
    gate.set()
    eventually(lambda: set(caller.texts("in_doubt")) >= {"1", "2"})


def test_policy_lists_the_callback_operations(rig):
    result = rig.proxy().command("policy", rig.wcf("duplex").url + "?wsdl")
    for operation in ("Notify", "Ask"):
        assert any(operation in line and "callback" in line
                   for line in result.stdout.splitlines()), result.stdout + result.stderr
