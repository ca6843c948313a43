"""Answers that may blame the message or the service. What other messages meet decides which."""

import pytest

from support import RmClient, answers, eventually, stays, submit
from support.answers import fault, page, status
from targets import QUICK, becomes, counts, ends_with, flags, forward, numbered, queue, send

UNCLEAR = {
    "a Receiver fault": fault(),
    "403": status(403),
    "409": status(409),
    "418": status(418),
    "a page at 400": page(400, "Bad Request"),
    "a Sender fault at 404": fault("Sender", status=404),
}
each_answer = pytest.mark.parametrize("answer", UNCLEAR.values(), ids=UNCLEAR)


def picky(rig, answer=fault()):
    """A service that gives this answer to orders that start with "bad", and its ledger."""
    ledger = answers.Ledger()
    return rig.service(lambda r: (answer if r.text.startswith("bad") else ledger)(r)), ledger


def good(texts):
    return [text for text in texts if not text.startswith("bad")]


def test_sixteen_bad_orders_in_pairs_do_not_hold_up_the_other_184(rig):
    service, ledger = picky(rig)
    proxy = forward(rig, service)
    texts = [f"bad {n}" if n % 25 in (3, 4) else str(n) for n in range(200)]
    send(proxy, *texts)
    ends_with(proxy, delivered=184, dead=16, timeout=40)
    assert ledger.ran == good(texts) and len(service.requests) <= 184 + 16 * 6


@each_answer
def test_a_message_is_to_blame_if_the_next_gets_through(rig, answer):
    service, ledger = picky(rig, answer)
    proxy = forward(rig, service)
    queue(proxy, ["bad", "a", "b"])
    ends_with(proxy, delivered=2, dead=1)
    assert ledger.ran == ["a", "b"] and service.texts.count("bad") > 1
    assert not any(flags(service))


def test_a_long_run_of_bad_messages_is_got_past(rig):
    service, ledger = picky(rig)
    proxy = forward(rig, service, policy=QUICK)
    queue(proxy, ["a", *(f"bad {n}" for n in range(30)), "b", "c"])
    ends_with(proxy, delivered=3, dead=30, timeout=60)
    assert ledger.ran == ["a", "b", "c"]


@each_answer
def test_the_same_answer_to_all_is_an_outage(rig, answer):
    service = rig.service(answer)
    proxy = forward(rig, service, policy=QUICK)
    queue(proxy, numbered(3))
    eventually(lambda: "2" in service.texts)
    becomes(proxy, "failing")

    # It returns as the first is tried. At a later one, that would show the first to be bad.
    ledger = answers.Ledger()
    service.answer = lambda r: (ledger if ledger.ran or r.text == "0" else answer)(r)
    ends_with(proxy, delivered=3)
    assert ledger.ran == numbered(3)


def test_a_lone_message_is_never_given_up_without_evidence(rig):
    service, ledger = picky(rig)
    proxy = forward(rig, service, policy=QUICK)
    send(proxy, "bad")
    eventually(lambda: len(service.requests) > 7, timeout=30)
    assert (counts(proxy), proxy.status()["health"]) == ((0, 0, 0), "failing")

    send(proxy, "good")
    ends_with(proxy, delivered=1, dead=1)


def test_the_successes_of_other_lanes_are_evidence_against_a_receiver_fault(rig):
    service, _ = picky(rig)
    proxy = forward(rig, service)
    send(proxy, "bad", caller="a")
    eventually(lambda: send(proxy, "good", caller="b") or proxy.messages("dead"))


def test_the_successes_of_other_lanes_are_no_evidence_against_a_403(rig):
    service, ledger = picky(rig, status(403))
    proxy = forward(rig, service)
    send(proxy, "bad", caller="a")
    stays(lambda: send(proxy, "good", caller="b") or proxy.messages("dead"), equals=[], seconds=3)
    eventually(lambda: ledger.ran)


def test_the_callers_next_sequence_is_evidence(rig):
    service, ledger = picky(rig, status(409))
    proxy = forward(rig, service, accept="reliable")
    for text in ["bad", "good"]:
        client = RmClient(proxy.url()).open()
        client.send(submit(text))
        assert client.close().status == client.terminate().status == 200
    ends_with(proxy, delivered=1, dead=1)
    assert ledger.ran == ["good"]


def test_an_rm_partner_that_faults_without_acknowledging_is_judged_alike(rig, partner):
    partner.answer = lambda r: (fault() if (r.text or "").startswith("bad") else partner.handle)(r)
    proxy = forward(rig, partner, send="reliable")
    texts = ["a", "bad 1", "bad 2", "b", "c"]
    queue(proxy, texts)
    ends_with(proxy, delivered=3, dead=2)
    eventually(lambda: partner.texts, equals=good(texts))


def test_an_rm_partner_that_faults_everything_makes_no_dead_letters(rig, partner):
    partner.answer = lambda r: (fault() if r.text else partner.handle)(r)
    proxy = forward(rig, partner, send="reliable", policy=QUICK)
    queue(proxy, numbered(3))
    eventually(lambda: any(request.text == "2" for request in partner.requests))
    becomes(proxy, "failing")

    partner.answer = lambda r: (
        fault() if r.text in ("1", "2") and not partner.texts else partner.handle)(r)
    ends_with(proxy, delivered=3)
    assert partner.texts == numbered(3)
