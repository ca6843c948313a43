"""A WCF service whose instance holds a session's state, so that a session must be neither shared
nor silently replaced. It is a model."""

import pytest

from support import Dialect, RmClient, echo, eventually, stays, submit
from support.wcf import logout
from support.wcf.calling import Caller, outcome

each_rm = pytest.mark.parametrize("rm", ["1.0", "1.1"], ids="rm{}".format)


def stateful(rig, rm="1.0", **settings):
    service = rig.wcf("request-reply", Dialect(rm), using_session=True)
    return service, Caller(rig, service, **settings)


def assert_session_lost(response):
    assert outcome(response) == "not-delivered", response
    assert "session" in response.fault.reason


@pytest.mark.parametrize("demanded_by", ["contract", "setting"])
def test_each_user_of_a_host_keeps_to_one_session_and_one_call_at_a_time(rig, demanded_by):
    service = rig.wcf("request-reply", using_session=demanded_by == "contract")
    caller = Caller(rig, service, session=demanded_by == "setting" or None)
    gate = service.application.hold("ann 1")
    first = caller.start(echo("ann 1"), "ann")
    eventually(lambda: service.ledger.texts)
    second = caller.start(echo("ann 2"), "ann")

    assert caller.call(echo("bob 1"), "bob").text == "bob 1"
    assert caller.call(echo("nobody 1")).text == "nobody 1"
    stays(lambda: len(service.received("Echo")), equals=3, seconds=0.2)
    gate.set()

    assert (first.result().text, second.result().text) == ("ann 1", "ann 2")
    assert service.ledger.by_session == [["ann 1", "ann 2"], ["bob 1"], ["nobody 1"]]


def test_each_inbound_sequence_has_its_own_session(rig):
    service, caller = stateful(rig, accept="reliable")
    ann, bob = (RmClient(caller.proxy.url(), offer=True).open() for _ in range(2))
    for client, text in [(ann, "ann 1"), (bob, "bob 1"), (ann, "ann 2")]:
        assert client.send(echo(text)).text == text
    assert service.ledger.by_session == [["ann 1", "ann 2"], ["bob 1"]]


@each_rm
def test_a_lost_session_is_reported_once_and_then_replaced(rig, rm):
    service, caller = stateful(rig, rm)
    caller.call(echo("1"))
    service.recycle()

    assert_session_lost(caller.call(echo("2")))

    assert caller.call(echo("3")).text == "3"
    assert service.ledger.by_session == [["1"], ["3"]]


def test_an_unhandled_exception_fails_all_that_waited_for_that_session(rig):
    service, caller = stateful(rig)
    service.application.throws = {"bad"}
    gate = service.application.hold("bad")
    bad = caller.start(echo("bad"), "ann")
    eventually(lambda: service.ledger.texts)
    caller.post(submit("order"), session="ann")
    waiting = [caller.start(echo(text), "ann") for text in ("a", "b")]
    eventually(lambda: len(caller.texts("queued")), equals=3)
    caller.call(echo("bob 1"), "bob")

    gate.set()

    assert bad.result().fault_code == "InternalServiceFault"
    for call in waiting:
        assert_session_lost(call.result())
    eventually(lambda: caller.texts("dead"), equals=["order"])
    assert caller.call(echo("bob 2"), "bob").text == "bob 2"
    assert caller.call(echo("anew"), "ann").text == "anew"
    assert service.ledger.by_session == [["bad"], ["bob 1", "bob 2"], ["anew"]]


def test_the_call_after_an_unhandled_exception_learns_of_the_loss(rig):
    service, caller = stateful(rig)
    service.application.throws = {"bad"}
    caller.call(echo("bad"))
    assert_session_lost(caller.call(echo("relies on the state")))
    assert caller.call(echo("anew")).text == "anew"


def test_a_session_that_idled_out_fails_a_call_but_not_a_one_way_message(rig):
    service, caller = stateful(rig, policy={"inactivity_timeout": "1500ms"})
    caller.call(echo("ann 1"), "ann")
    caller.call(echo("bob 1"), "bob")
    eventually(lambda: service.count("closed"), equals=2)

    assert_session_lost(caller.call(echo("ann 2"), "ann"))
    assert caller.call(echo("ann 3"), "ann").text == "ann 3"
    caller.post(submit("bob 2"), session="bob")

    eventually(lambda: service.ledger.texts, equals=["ann 1", "bob 1", "ann 3", "bob 2"])


@each_rm
def test_a_terminating_operation_ends_the_session_without_a_fault(rig, rm):
    service, caller = stateful(rig, rm)
    for body in (echo("1"), logout("2"), echo("3")):
        assert caller.call(body).fault is None
    eventually(lambda: service.sessions[0].state, equals="closed")
    assert service.ledger.by_session == [["1", "2"], ["3"]]


def test_a_session_survives_a_kill_of_the_proxy(rig):
    service, caller = stateful(rig)
    caller.call(echo("1"), "ann")
    caller.proxy.restart(kill=True)
    assert caller.call(echo("2"), "ann").text == "2"
    assert service.ledger.by_session == [["1", "2"]]
