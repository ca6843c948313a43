"""One-way messages to a model of a WCF service, which acknowledges what it has only buffered."""

import pytest

from support import Dialect, Message, eventually, stays, submit
from support.wcf.calling import Caller

LARGE = "x" * 70_000  # WCF answers 413 before its session sees the message.
each_rm = pytest.mark.parametrize("rm", ["1.0", "1.1"], ids="rm{}".format)


def numbers(first, last):
    return [str(n) for n in range(first, last + 1)]


def buffered(service):
    return [message.text for session in service.sessions for message in session.inbox.queue.copy()]


@pytest.mark.parametrize("rm, delay", [("1.0", 0), ("1.1", 0.05)])
def test_an_order_that_is_too_large_costs_no_other_its_place(rig, rm, delay):
    service = rig.wcf("one-way", Dialect(rm))
    service.application.seconds = 0.1
    link = rig.link(service.url, delay=delay)
    service.address = link.url
    caller = Caller(rig, service, link.url)

    caller.post(*map(submit, [*numbers(1, 6), LARGE, *numbers(7, 14)]))

    eventually(lambda: service.ledger.texts, equals=numbers(1, 14))
    eventually(lambda: caller.texts("delivered"), equals=numbers(1, 14))
    assert (caller.texts("dead"), caller.texts("in_doubt")) == ([LARGE], [])
    assert service.ledger.faults == service.ledger.lost == []


@each_rm
def test_orders_behind_one_that_throws_are_in_doubt(rig, rm):
    service = rig.wcf("one-way", Dialect(rm))
    service.application.throws = {"2"}
    gate = service.application.hold("2")
    caller = Caller(rig, service)
    caller.post(*map(submit, numbers(1, 6)))
    eventually(lambda: buffered(service), equals=numbers(3, 6))

    gate.set()

    eventually(lambda: set(caller.texts("in_doubt")) >= set(numbers(3, 6)))
    assert set(caller.texts("delivered")) <= {"1", "2"}
    assert (service.ledger.texts, service.ledger.lost) == (["1", "2"], numbers(3, 6))


def test_an_order_is_delivered_only_once_it_has_left_the_buffer(rig):
    service = rig.wcf("one-way")
    gate = service.application.hold("1")
    caller = Caller(rig, service)
    caller.post(*map(submit, numbers(1, 3)))

    eventually(lambda: buffered(service), equals=["2", "3"])
    eventually(lambda: caller.texts("delivered"), equals=["1"])
    assert caller.texts("unacknowledged") == ["2", "3"]
    gate.set()
    eventually(lambda: caller.texts("delivered"), equals=numbers(1, 3))


def test_a_kill_does_not_turn_buffered_orders_into_delivered_ones(rig):
    service = rig.wcf("one-way")
    service.application.hold("1")
    caller = Caller(rig, service)
    caller.post(*map(submit, numbers(1, 3)))
    eventually(lambda: buffered(service), equals=["2", "3"])

    caller.proxy.kill()
    service.recycle()
    caller.proxy.start()

    eventually(lambda: set(caller.texts("in_doubt")) >= {"2", "3"})


@each_rm
def test_a_backlog_larger_than_the_window_flows_without_waiting_for_resends(rig, rm):
    service = rig.wcf("one-way", Dialect(rm))
    service.application.seconds = 0.01
    gate = service.application.hold("1")
    Caller(rig, service).post(*map(submit, numbers(1, 30)))
    gate.set()
    eventually(lambda: service.ledger.by_session, equals=[numbers(1, 30)])


@each_rm
def test_no_sequence_ends_and_none_starts_before_the_buffer_has_drained(rig, rm):
    service = rig.wcf("one-way", Dialect(rm))
    gate = service.application.hold("1")
    caller = Caller(rig, service)
    caller.post(*map(submit, ["1", "2", LARGE, "3"]))

    eventually(lambda: caller.texts("dead"), equals=[LARGE])
    stays(lambda: (len(service.sessions), service.received("TerminateSequence")), equals=(1, []))
    assert buffered(service) == ["2"], "nothing follows a larger message until that is taken"
    gate.set()

    eventually(lambda: service.ledger.by_session, equals=[["1", "2"], ["3"]])
    eventually(lambda: service.sessions[0].state, equals="closed")
    if rm == "1.0":
        assert service.received("LastMessage")[0].number == 3, "it takes the refused number"


def test_what_is_discarded_past_a_gap_is_sent_again(rig):
    service = rig.wcf("one-way", Dialect("1.1"))

    def refuse_2_once_4_is_held(request):
        if request.text == "2":
            eventually(lambda: 4 in service.sessions[0].inbox.received)
            return Message(status=413)
        return service.handle(request)
    service.answer = refuse_2_once_4_is_held
    caller = Caller(rig, service)

    caller.post(*map(submit, ["the largest", *numbers(2, 4)]))

    eventually(lambda: service.ledger.by_session, equals=[["the largest"], ["3", "4"]])
    eventually(lambda: caller.texts("delivered"), equals=["the largest", "3", "4"])
    assert (caller.texts("dead"), caller.texts("in_doubt")) == (["2"], [])


def test_a_partner_that_discards_entire_sequences_gets_one_message_in_each(rig):
    service = rig.wcf("one-way", Dialect("1.1"),
                      incomplete_sequence_behavior="DiscardEntireSequence")
    Caller(rig, service).post(*map(submit, numbers(1, 3)))
    eventually(lambda: service.ledger.by_session, equals=[["1"], ["2"], ["3"]])
    assert service.ledger.faults == []
