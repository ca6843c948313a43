"""Calls from one host to a WCF service, which runs a session's calls one at a time, and ends the
session if one throws. It is a model."""

import time

import pytest

from support import Dialect, answers, echo, eventually, stays
from support.wcf import reject
from support.wcf.calling import Caller, outcome

each_rm = pytest.mark.parametrize("rm", ["1.0", "1.1"], ids="rm{}".format)


def start_echoes(caller, count):
    return [caller.start(echo(str(n))) for n in range(count)]


def assert_echoed(calls):
    assert [call.result().text for call in calls] == [str(n) for n in range(len(calls))]


def start_held(caller, service, text):
    """After some calls, because a new sequence is wary of sending several at once."""
    for _ in range(8):
        caller.call(echo("earlier"))
    gate = service.application.hold(text)
    call = caller.start(echo(text))
    eventually(lambda: text in service.ledger.texts)
    return call, gate


@each_rm
def test_quick_calls_do_not_wait_for_a_slow_one(rig, rm):
    service = rig.wcf("request-reply", Dialect(rm))
    caller = Caller(rig, service)
    slow, gate = start_held(caller, service, "slow")

    assert_echoed(start_echoes(caller, 14))

    gate.set()
    assert slow.result().text == "slow"
    assert service.ledger.faults == []


@each_rm
def test_a_call_that_throws_takes_no_other_with_it(rig, rm):
    service = rig.wcf("request-reply", Dialect(rm))
    service.application.throws = {"bad"}
    caller = Caller(rig, service)
    bad, gate = start_held(caller, service, "bad")
    others_gate = service.application.hold("0", "1", "2")
    others = start_echoes(caller, 3)
    eventually(lambda: len({*caller.texts("queued"), *caller.texts("unacknowledged")}), equals=4)

    gate.set()
    assert bad.result().fault_code == "InternalServiceFault"
    others_gate.set()

    assert_echoed(others)
    assert caller.call(echo("next")).text == "next"
    assert service.ledger.lost == []


@pytest.mark.parametrize("pool", [None, 1], ids=["default", "one-sequence"])
def test_a_burst_behind_a_slow_call_is_not_left_to_the_resend_timer(rig, pool):
    service = rig.wcf("request-reply")

    def let_replies_pile_up(request):
        """Requests come in order, and the slow call's reply is seen before eight others."""
        if request.number:
            with service.changed:
                inbox = next(s.inbox for s in service.sessions if s.identifier == request.sequence)
                service.changed.wait_for(lambda: inbox.highest >= request.number - 1, 0.2)
        response = service.handle(request)
        time.sleep(0.05 if (request.text or "").isdigit() else 0.01)
        return response
    service.answer = let_replies_pile_up
    caller = Caller(rig, service, sequence_pool=pool)
    slow, gate = start_held(caller, service, "slow")
    quick = start_echoes(caller, 20)
    time.sleep(1)  # For them to pile up. With less the test is weaker, and still passes.

    gate.set()

    assert_echoed(quick)
    assert slow.result().text == "slow"


@pytest.mark.parametrize("soap", ["1.1", "1.2"], ids="soap{}".format)
def test_a_call_waits_while_the_service_is_too_busy(rig, soap):
    service = rig.wcf("request-reply", Dialect("1.0", soap), max_pending_sessions=0)
    call = Caller(rig, service).start(echo("patient"))
    eventually(lambda: "too busy" in service.ledger.refusals)
    stays(lambda: not call.done(), seconds=1)

    service.max_pending_sessions = 4

    assert call.result().text == "patient"


def test_in_soap_11_a_lasting_refusal_is_final_unless_the_same_request_has_worked(rig):
    known, new = (rig.wcf("request-reply", Dialect("1.0", "1.1")) for _ in range(2))
    old_hand, newcomer = Caller(rig, known), Caller(rig, new)
    start_held(old_hand, known, "occupies the first sequence")
    known.max_pending_sessions = new.max_pending_sessions = 0
    patient = old_hand.start(echo("patient"))
    eventually(lambda: known.ledger.refusals)

    assert outcome(newcomer.call(echo("refused"))) == "not-delivered"

    assert not patient.done()
    known.max_pending_sessions = 4
    known.application.release_all()
    assert patient.result().text == "patient"


def test_calls_one_after_another_keep_their_session_through_a_declared_fault(rig):
    service = rig.wcf("request-reply")
    caller = Caller(rig, service)
    assert caller.call(echo("1")).text == "1"
    assert caller.call(reject("2")).value("s:Body//o:Rejected") == "2"
    assert caller.call(echo("3")).text == "3"
    assert service.ledger.by_session == [["1", "2", "3"]]


@pytest.mark.parametrize("soap", ["1.1", "1.2"], ids="soap{}".format)
def test_a_sequence_is_not_used_again_after_an_unhandled_exception(rig, soap):
    service = rig.wcf("request-reply", Dialect("1.0", soap))
    service.application.throws = {"bad"}
    caller = Caller(rig, service)
    assert caller.call(echo("bad")).fault_code == "InternalServiceFault"
    assert caller.call(echo("next")).text == "next"
    assert [request.text for request in service.received("Echo")] == ["bad", "next"]


@pytest.mark.parametrize("pool, size", [(None, 16), (2, 2)])
def test_the_pool_is_bounded(rig, pool, size):
    service = rig.wcf("request-reply")
    gate = service.application.hold(*map(str, range(size + 2)))
    calls = start_echoes(Caller(rig, service, sequence_pool=pool), size + 2)

    eventually(lambda: len(service.ledger.ran), equals=size)
    stays(lambda: len(service.sessions), equals=size, seconds=0.2)
    gate.set()
    assert_echoed(calls)


def test_at_most_three_sequences_are_asked_for_at_once(rig):
    service = rig.wcf("request-reply")
    service.answer = stall = answers.Stall(service.handle)
    calls = start_echoes(Caller(rig, service), 8)

    eventually(lambda: service.requests)
    stays(lambda: len(service.requests) <= 3, seconds=0.3)
    stall.release()
    assert_echoed(calls)


def test_calls_share_the_sessions_that_a_full_service_has_granted(rig):
    service = rig.wcf("request-reply")
    caller = Caller(rig, service)
    assert caller.call(echo("first")).text == "first"
    service.max_pending_sessions = 0
    service.application.seconds = 0.02
    assert_echoed(start_echoes(caller, 6))
    assert len(service.sessions) == 1
