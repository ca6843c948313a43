"""The model of a WCF service, without the proxy: Microsoft's client must accept it, and it must be
as harsh as the source that it was read from."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Dialect, RmClient, assert_valid, echo, eventually, submit
from support.programs import run, wcf
from support.wcf import notify

RM10, RM11 = Dialect("1.0"), Dialect("1.1")


class TestMicrosoftsClient:
    @pytest.mark.parametrize("contract, pattern, dialect", [
        ("one-way", "oneway", Dialect("1.0", "1.2")),
        ("one-way", "oneway", Dialect("1.1", "1.1")),
        ("request-reply", "mixed", Dialect("1.0", "1.1")),
        ("request-reply", "mixed", Dialect("1.1", "1.2"))], ids=str)
    def test_holds_a_whole_session(self, rig, contract, pattern, dialect):
        service = rig.wcf(contract, dialect)
        link = rig.link(service.url)
        service.address = link.url
        run(wcf(), link.url, dialect.rm, dialect.soap, pattern, 7)

        eventually(lambda: service.sessions[0].state, equals="closed")
        assert service.ledger.by_session == [[f"wcf-1-{n}" for n in range(1, 8)]]
        assert service.ledger.faults == service.ledger.refusals == []
        assert_valid(link.responses)

    def test_reads_an_unhandled_exception(self, rig):
        service = rig.wcf("request-reply", RM10)
        service.application.throws = {"wcf-1-1"}
        output = run(wcf(), service.url, "1.0", "1.2", "echo", 1, status=1)
        assert "FaultException: The server was unable to process the request" in output

    def test_reads_too_busy(self, rig):
        service = rig.wcf("request-reply", RM11, max_pending_sessions=0)
        output = run(wcf(), service.url, "1.1", "1.2", "echo", 1, status=1)
        assert "error=ServerTooBusyException" in output


def running_first(rig, dialect):
    """A one-way session that is busy with its first message until the gate is set."""
    service = rig.wcf("one-way", dialect)
    gate = service.application.hold("1")
    client = RmClient(service.url, dialect).open()
    assert room(client, client.send(submit("1"))) == 7, "the ack is written before the dispatch"
    eventually(lambda: service.ledger.texts, equals=["1"])
    return service, client, gate


def room(client, response):
    return response.acks[client.sequence].buffer_remaining


def test_the_buffer_counts_what_is_queued_or_past_a_gap(rig):
    service, client, gate = running_first(rig, RM10)
    assert room(client, client.request_ack()) == 8
    assert [room(client, client.send(submit(str(n)), n)) for n in (2, 4, 9, 10)] == [7, 6, 5, 5]
    assert client.acknowledged == {1, 2, 4, 9}


@pytest.mark.parametrize("dialect", [RM10, RM11], ids=str)
def test_an_early_terminate_loses_what_was_acknowledged(rig, dialect):
    service, client, gate = running_first(rig, dialect)
    client.send(submit("2"))
    client.last_number += 1
    client.terminate()
    assert (service.ledger.lost, client.acknowledged) == (["2"], {1, 2})
    assert client.request_ack().fault_code == "UnknownSequence"


def test_a_close_is_answered_at_once_and_discards_past_a_gap(rig):
    service, client, gate = running_first(rig, RM11)
    client.send(submit("2"))
    client.send(submit("4"), 4)
    assert client.close().operation == "CloseSequenceResponse"
    assert client.terminate().operation == "TerminateSequenceResponse"
    gate.set()
    eventually(lambda: service.sessions[0].state, equals="closed")
    assert (service.ledger.texts, service.ledger.lost) == (["1", "2"], ["4"])


def test_a_request_is_dropped_if_early_or_behind_eight_unacknowledged_replies(rig):
    client = RmClient(rig.wcf("request-reply", RM10).url, RM10, offer=True).open()
    client.acknowledge_replies = False
    assert client.send(echo("early"), 2).status == 202
    assert [client.send(echo("x"), n).status for n in range(1, 10)] == [200] * 8 + [202]


def test_an_unhandled_exception_cuts_the_calls_behind_it(rig):
    service = rig.wcf("request-reply", RM10)
    service.application.throws = {"bad"}
    gate = service.application.hold("bad")
    client = RmClient(service.url, RM10, offer=True).open()
    with ThreadPoolExecutor() as pool:
        bad = pool.submit(client.send, echo("bad"), 1)
        eventually(lambda: service.ledger.texts)
        behind = pool.submit(client.send, echo("behind"), 2)
        eventually(lambda: service.sessions[0].inbox.queue)
        gate.set()
    assert bad.result().fault.codes == ["Receiver", "InternalServiceFault"]
    assert isinstance(behind.exception(), ConnectionError)


@pytest.mark.parametrize("soap, code", [("1.1", "CreateSequenceRefused"),
                                        ("1.2", "ConnectionLimitReached")])
def test_the_fifth_waiting_session_is_too_many(rig, soap, code):
    service = rig.wcf("one-way", Dialect("1.0", soap), max_sessions=1)
    codes = [RmClient(service.url, service.dialect).create().fault_code for _ in range(6)]
    assert codes == [None] * 5 + [code]


def test_a_duplex_service_posts_everything_and_resends_its_own(rig):
    service, listener = rig.wcf("duplex", RM10), rig.service(lambda request: None)
    client = RmClient(service.url, RM10, offer=True, reply_to=listener.url)
    assert client.create().status == 202
    client.absorb(eventually(lambda: listener.requests)[0])
    assert client.send(echo("call")).status == 202
    eventually(lambda: listener.received("EchoResponse"))
    service.sessions[0].call_back(notify("news"))

    eventually(lambda: len(listener.received("Notify")) > 1)
    assert {request.number for request in listener.received("Notify")} == {2}
    assert listener.received("EchoResponse")[0].relates_to == client.message_ids[1]
    assert_valid(listener.requests)
