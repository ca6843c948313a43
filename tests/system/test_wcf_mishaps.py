"""A WCF service that is recycled, short of sessions or slow to start, and a proxy that restarts
meanwhile. The service is a model."""

import pytest

from support import Dialect, answers, call, echo, endpoint, eventually, stays, submit
from support.envelopes import orders_body
from support.wcf import ask, logout
from support.wcf.calling import Caller, outcome


def test_a_call_is_told_of_a_loss_that_only_one_way_messages_met(rig):
    service = rig.wcf("request-reply", using_session=True)
    caller = Caller(rig, service)
    caller.call(echo("login"))
    service.recycle()
    caller.post(submit("meant for the old"))
    eventually(lambda: caller.texts("dead"))
    caller.post(submit("starts a new one"))

    assert outcome(caller.call(echo("untold"))) == "not-delivered"
    assert caller.call(echo("told")).text == "told"
    assert service.ledger.by_session == [["login"], ["starts a new one", "told"]]


def test_a_terminating_call_overtakes_no_one_way_message(rig):
    service = rig.wcf("request-reply", using_session=True)
    caller = Caller(rig, service)
    caller.post(submit("0"))
    caller.call(echo("login"))
    caller.proxy.api("endpoints/orders/pause", "POST")
    caller.post(submit("1"), submit("2"))
    bye = caller.start(logout("bye"))
    eventually(lambda: len(caller.texts("queued")), equals=3)
    caller.proxy.api("endpoints/orders/resume", "POST")
    bye.result()
    assert service.ledger.by_session == [["0", "login", "1", "2", "bye"]]


def test_a_restart_remembers_that_a_loss_was_told(rig):
    service = rig.wcf("request-reply", using_session=True)
    caller = Caller(rig, service)
    caller.call(echo("a"))
    service.recycle()
    assert outcome(caller.call(echo("b"))) == "not-delivered"
    caller.proxy.restart(kill=True)
    assert caller.call(echo("c")).text == "c"


def test_a_restart_remembers_that_a_session_only_idled_out(rig):
    service = rig.wcf("request-reply", using_session=True)
    caller = Caller(rig, service, policy={"inactivity_timeout": "1500ms"})
    caller.call(echo("a"))
    eventually(lambda: service.count("closed"))
    caller.proxy.restart()
    caller.post(submit("order"))
    eventually(lambda: service.ledger.by_session, equals=[["a"], ["order"]])


@pytest.mark.parametrize("max_sessions", [1, 2])
def test_calls_are_not_stranded_on_sessions_that_wait_to_be_accepted(rig, max_sessions):
    service = rig.wcf("request-reply", max_sessions=max_sessions)
    service.application.seconds = 0.1
    caller = Caller(rig, service)
    calls = [caller.start(echo(text)) for text in "abc"]
    assert [each.result().text for each in calls] == list("abc")


def test_a_message_is_not_delivered_while_its_session_waits_to_be_accepted(rig):
    service = rig.wcf("one-way", window=32, accept_seconds=30)
    caller = Caller(rig, service)
    caller.post(submit("1"))
    eventually(lambda: service.received("Submit"))
    stays(lambda: caller.texts("delivered"), equals=[], seconds=2)
    service.recycle()
    eventually(lambda: caller.texts("in_doubt"), equals=["1"])


def test_a_callback_is_answered_during_a_terminating_call(rig):
    service = rig.wcf("duplex", using_session=True)
    listener = rig.service(answers.reply(orders_body("AskResponse", "yes")))
    caller = Caller(rig, service, callback_target=listener.url)
    gate = service.application.hold("bye")
    bye = caller.start(logout("bye"))
    eventually(lambda: service.ledger.texts)
    service.sessions[0].call_back(ask("sure?"))
    eventually(lambda: [each.number for each in service.received("AskResponse")][:1], equals=[2])
    gate.set()
    assert bye.result().fault is None


def test_a_recycled_duplex_service_is_noticed(rig):
    service = rig.wcf("duplex", using_session=True)
    caller = Caller(rig, service)
    caller.call(echo("ann 1"), "ann")
    caller.post(submit("bob 1"), session="bob")
    eventually(lambda: caller.texts("delivered").count("bob 1"))
    service.recycle()

    assert outcome(caller.call(echo("ann 2"), "ann")) == "not-delivered"
    caller.post(submit("bob 2"), session="bob")
    eventually(lambda: caller.texts("in_doubt"), equals=["bob 2"])


def test_the_call_after_an_exception_at_a_duplex_service_succeeds(rig):
    service = rig.wcf("duplex")
    service.application.throws = {"bad"}
    caller = Caller(rig, service)
    for _ in range(5):
        assert caller.call(echo("bad")).fault_code == "InternalServiceFault"
        assert caller.call(echo("good")).text == "good"


def test_a_refusal_that_looks_like_busy_does_not_end_negotiation(rig):
    service = rig.wcf("request-reply", Dialect("1.0", "1.1"))
    proxy = rig.proxy(endpoint(service.url, send="reliable", exchange="one-way",
                               policy={"version": "1.0"}))
    call(proxy.url(), submit("1"))
    eventually(lambda: proxy.messages("delivered"))
    service.recycle()
    service.contract = "one-way"  # Which refuses the Offer that was needed before.
    call(proxy.url(), submit("2"))
    eventually(lambda: service.ledger.texts, equals=["1", "2"])
