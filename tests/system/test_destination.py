"""The proxy as an RM destination, in front of a plain service. The client is a scripted one."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile

import pytest

from support import (Dialect, Message, RmClient, answers, assert_valid, call, echo, endpoint,
                     eventually, stays, submit)
from support.envelopes import NONE_ADDRESS, new_mailbox

RM10, RM11 = Dialect("1.0"), Dialect("1.1")


def front(rig, service, extra="", **settings):
    return rig.proxy(extra + endpoint(service.url, **{"accept": "reliable"} | settings))


def ranges(client, response):
    return response.acks[client.sequence].ranges


def test_one_way_conversation(rig, service, dialect):
    client = RmClient(front(rig, service).url(), dialect).open()
    for n in (1, 2, 3):
        response = client.send(submit(f"order {n}"))
        assert (response.status, ranges(client, response)) == (200, [(1, n)])
        assert Dialect.of(response) == dialect

    closed, terminated = client.close(), client.terminate()

    if dialect.rm == "1.1":
        assert (closed.kind, closed.acks[client.sequence].final) == ("CloseSequenceResponse", True)
        assert terminated.kind == "TerminateSequenceResponse"
    else:
        assert ranges(client, closed) == [(1, 4)]
        assert (terminated.status, terminated.body) == (202, b"")
    eventually(lambda: service.texts, equals=["order 1", "order 2", "order 3"])
    assert all(request.rm is None for request in service.requests)
    assert not any(b"mustUnderstand" in request.body for request in service.requests)


def test_request_reply_conversation(rig, service, dialect):
    client = RmClient(front(rig, service).url(), dialect, offer=True).open()
    assert client.send(submit("no reply")).kind == "SequenceAcknowledgement"

    reply = client.send(echo("hello"))

    assert (reply.text, reply.sequence, reply.number) == ("hello", client.offered, 1)
    assert (reply.relates_to, ranges(client, reply)) == (client.message_ids[2], [(1, 2)])
    closed, terminated = client.close(), client.terminate()
    if dialect.rm == "1.0":
        assert (closed.kind, closed.sequence, closed.number) == ("LastMessage", client.offered, 2)
        assert terminated.value("s:Body/rm:TerminateSequence/rm:Identifier") == client.offered


def test_every_envelope_of_the_destination_is_valid(rig, service, dialect):
    link = rig.link(front(rig, service).url())
    client = RmClient(link.url, dialect, offer=True)
    client.create(expires="PT10M")
    client.request_ack()
    client.send(echo("one"))
    service.script(answers.drop, answers.status(404))
    client.send(echo("in doubt"))
    client.send(echo("refused"))
    client.replies[9] = client.replies[1]
    assert client.send_ack().fault_code == "InvalidAcknowledgement"
    del client.replies[9]
    client.close()
    assert client.send(echo("late"), 9).fault
    client.terminate()
    assert client.request_ack().fault_code == "UnknownSequence"
    assert call(link.url, echo("plain"), dialect.soap).fault

    assert_valid(link.responses + service.requests)


def test_accept_names_the_address_that_was_called(rig, service):
    link = rig.link(front(rig, service).url())
    response = RmClient(link.url, offer=True).create()
    assert response.value("s:Body/*/rm:Accept/rm:AcksTo/wsa:Address") == link.url


def test_a_repeated_create_sequence_gets_the_same_sequence(rig, service):
    client = RmClient(front(rig, service).url(), offer=True).open()
    first = client.sequence
    assert client.open().sequence == first


@pytest.mark.parametrize("dialect, nothing", [(RM10, [(0, 0)]), (RM11, [])])
def test_an_empty_sequence_is_acknowledged_as_empty(rig, service, dialect, nothing):
    client = RmClient(front(rig, service).url(), dialect).open()
    assert ranges(client, client.request_ack()) == nothing


def test_a_duplicate_is_acknowledged_and_not_delivered(rig, service):
    client = RmClient(front(rig, service).url()).open()
    client.send(submit("first"))
    assert ranges(client, client.send(submit("another body"), 1)) == [(1, 1)]
    client.send(submit("second"))
    eventually(lambda: service.texts, equals=["first", "second"])


@pytest.mark.parametrize("operation", [submit, echo])
def test_numbers_sent_backwards_at_once_arrive_in_order(rig, service, operation):
    client = RmClient(front(rig, service).url(), offer=operation is echo).open()
    with ThreadPoolExecutor(4) as pool:
        sent = []
        for n in (4, 3, 2, 1):
            sent.append(pool.submit(client.post, client.message(operation(str(n)), n)))
            time.sleep(0.05)
    assert [future.result().status for future in sent] == [200] * 4
    eventually(lambda: service.texts, equals=["1", "2", "3", "4"])


def test_an_early_message_is_acknowledged_and_survives_a_kill(rig, service):
    proxy = front(rig, service)
    client = RmClient(proxy.url()).open()
    assert ranges(client, client.send(submit("2"), 2)) == [(2, 2)]
    proxy.restart(kill=True)
    stays(lambda: service.texts, equals=[], seconds=0.2)
    assert ranges(client, client.send(submit("1"), 1)) == [(1, 2)]
    eventually(lambda: service.texts, equals=["1", "2"])


def test_without_in_order_an_early_message_is_delivered_at_once(rig, service):
    client = RmClient(front(rig, service, policy={"in_order": False}).url()).open()
    client.send(submit("2"), 2)
    eventually(lambda: service.texts, equals=["2"])


def test_closing_with_a_gap_loses_nothing_that_was_acknowledged(rig, service):
    client = RmClient(front(rig, service).url()).open()
    for n in (1, 3, 4):
        client.send(submit(str(n)), n)
    ack = client.close().acks[client.sequence]
    assert (ack.ranges, ack.final) == ([(1, 1), (3, 4)], True)
    assert client.send(submit("2"), 2).fault_code == "SequenceClosed"
    eventually(lambda: service.texts, equals=["1", "3", "4"])


def test_rm10_delivers_a_flagged_last_message_and_refuses_higher_numbers(rig, service):
    client = RmClient(front(rig, service).url(), RM10).open()
    client.send(submit("last"), last=True)
    assert client.send(submit("more")).fault_code == "LastMessageNumberExceeded"
    eventually(lambda: service.texts, equals=["last"])


def test_a_repeated_terminate_is_answered_again(rig, service):
    client = RmClient(front(rig, service).url()).open()
    client.terminate()
    assert client.terminate().kind == "TerminateSequenceResponse"
    assert client.send(submit("late")).fault_code == "UnknownSequence"


@pytest.mark.parametrize("restart", [False, True])
def test_a_lost_reply_is_replayed_and_the_service_runs_once(rig, service, dialect, restart):
    proxy = front(rig, service)
    client = RmClient(proxy.url(), dialect, offer=True).open()
    client.acknowledge_replies = False
    first = client.send(echo("once"))
    if restart:
        proxy.restart(kill=True)

    again = client.send(echo("once"), 1)

    assert (again.number, again.text, again.message_id) == (1, "once", first.message_id)
    assert service.texts == ["once"]
    client.send_ack()
    assert client.send(echo("once"), 1).kind == "SequenceAcknowledgement"


def test_an_unfinished_request_never_gets_a_bare_acknowledgement(rig):
    stall = answers.Stall()
    service = rig.service(stall)
    client = RmClient(front(rig, service, reply_timeout="200ms").url(), offer=True).open()
    for _ in range(2):
        response = client.send(echo("slow"), 1)
        assert (response.status, response.body) == (202, b"")
    assert ranges(client, client.request_ack()) == [(1, 1)]
    stall.release()
    assert eventually(lambda: client.send(echo("slow"), 1).text) == "slow"
    assert service.texts == ["slow"]


def test_a_request_queued_before_a_kill_is_answered_after_it(rig, service):
    service.down()
    proxy = front(rig, service, reply_timeout="200ms")
    client = RmClient(proxy.url(), offer=True).open()
    assert client.send(echo("patient")).status == 202
    proxy.restart(kill=True)
    assert client.send(echo("patient"), 1).status == 202
    service.up()
    assert eventually(lambda: client.send(echo("patient"), 1).text) == "patient"


@pytest.mark.parametrize("answer, words", [
    (answers.fault("Sender", "no such article"), "no such article"),
    (answers.status(401), "not delivered"),
    (answers.drop, "outcome unknown"),
])
def test_a_failure_is_a_numbered_reply(rig, answer, words):
    client = RmClient(front(rig, rig.service(answer)).url(), offer=True).open()
    reply = client.send(echo("x"))
    assert (reply.number, ranges(client, reply)) == (1, [(1, 1)])
    assert words in reply.fault.reason


@pytest.mark.parametrize("offer, reply_to", [(False, None), (True, NONE_ADDRESS)])
def test_a_message_with_no_way_to_reply_is_one_way(rig, service, offer, reply_to):
    service.down()
    client = RmClient(front(rig, service).url(), offer=offer).open()
    assert ranges(client, client.send(echo("x"), reply_to=reply_to)) == [(1, 1)]


@pytest.mark.parametrize("version, code", [("1.1", "WSRMRequired"), ("1.0", "ActionNotSupported")])
def test_a_plain_message_is_refused_where_rm_is_required(rig, service, version, code):
    proxy = front(rig, service, policy={"version": version})
    assert call(proxy.url(), submit("x"), "1.2").fault_code == code
    stays(lambda: service.requests, equals=[], seconds=0.1)


def test_either_serves_both_kinds_of_caller(rig, service):
    proxy = front(rig, service, accept="either")
    assert call(proxy.url(), echo("plain")).text == "plain"
    assert RmClient(proxy.url(), offer=True).open().send(echo("reliable")).text == "reliable"


def test_a_plain_endpoint_refuses_a_sequence_and_names_the_setting(rig, service):
    fault = RmClient(front(rig, service, accept="plain").url()).create().fault
    assert fault.codes[-1] == "CreateSequenceRefused" and "accept" in fault.reason


def test_buffer_remaining_falls_and_the_gap_is_always_filled(rig, service):
    client = RmClient(front(rig, service, "[limits]\nmax_held_messages = 2\n").url()).open()
    room = [client.send(submit(str(n)), n).acks[client.sequence].buffer_remaining for n in (2, 3)]
    refused = client.send(submit("4"), 4)

    assert room == [1, 0]
    assert (refused.status, ranges(client, refused)) == (503, [(2, 3)])
    assert "max_held_messages" in refused.fault.reason
    assert client.send(submit("1"), 1).acks[client.sequence].buffer_remaining == 4096


def test_a_full_backlog_pushes_back_but_takes_a_gap_filler(rig, service):
    service.down()
    client = RmClient(front(rig, service, max_backlog=2).url()).open()
    client.send(submit("1"), 1)
    client.send(submit("3"), 3)
    assert "max_backlog" in client.send(submit("4"), 4).fault.reason
    assert ranges(client, client.send(submit("2"), 2)) == [(1, 3)]
    service.up()
    eventually(lambda: service.texts, equals=["1", "2", "3"])
    assert ranges(client, client.send(submit("4"), 4)) == [(1, 4)]


@pytest.mark.timing
def test_a_silent_sequence_times_out_and_its_held_messages_are_delivered(rig, service):
    client = RmClient(front(rig, service, policy={"inactivity_timeout": 400}).url()).open()
    client.send(submit("past a gap"), 2)
    eventually(lambda: service.texts, equals=["past a gap"])
    assert client.request_ack().fault_code == "UnknownSequence"


@pytest.mark.timing
def test_our_own_downtime_does_not_count_as_inactivity(rig, service):
    proxy = front(rig, service, policy={"inactivity_timeout": 1500})
    client = RmClient(proxy.url()).open()
    proxy.kill()
    time.sleep(1.7)
    proxy.start()
    assert ranges(client, client.send(submit("x"))) == [(1, 1)]


def test_a_sequence_expires_when_it_asked_to(rig, service):
    proxy = front(rig, service)
    brief, lasting = RmClient(proxy.url()), RmClient(proxy.url())
    assert brief.create(expires="PT0.3S").value("s:Body/*/rm:Expires")
    lasting.create(expires="PT0S")
    eventually(lambda: brief.request_ack().fault_code, equals="UnknownSequence")
    assert not lasting.request_ack().fault


@pytest.mark.parametrize("restart", [False, True])
def test_a_new_sequence_queues_behind_the_backlog_of_ended_ones(rig, service, restart):
    service.down()
    proxy = front(rig, service)
    expected = []
    for sequence in "abc":
        client = RmClient(proxy.url()).open()
        for n in range(5):
            expected.append(f"{sequence}{n}")
            client.send(submit(expected[-1]))
        client.terminate()
    if restart:
        proxy.restart()
    service.up()
    eventually(lambda: service.texts, equals=expected)


def test_a_sequence_is_only_its_own_callers(rig, service):
    proxy = front(rig, service)
    client = RmClient(proxy.url(), headers={"Authorization": "Bearer one"}).open()
    client.headers = {"Authorization": "Basic Yjpi"}
    for response in (client.send(submit("x")), client.request_ack(), client.terminate()):
        assert response.fault_code == "UnknownSequence"


def test_a_stalled_service_holds_up_neither_acks_nor_other_endpoints(rig, service):
    stalled = rig.service(answers.Stall())
    proxy = rig.proxy(endpoint(stalled.url, accept="reliable") + endpoint(service.url, "other"))
    client = RmClient(proxy.url()).open()
    for n in range(20):
        client.send(submit(str(n)))
    assert ranges(client, client.request_ack()) == [(1, 20)]
    assert call(proxy.url("/other"), echo("free")).text == "free"


def test_a_polling_caller_finds_a_one_way_message_acknowledged_on_the_response_too(rig, service):
    client = RmClient(front(rig, service).url(), reply_to=new_mailbox(), offer=True)
    client.create()
    eventually(lambda: client.poll().kind, equals="CreateSequenceResponse")
    assert ranges(client, client.send(submit("one-way"), reply_to=NONE_ADDRESS)) == [(1, 1)]
    eventually(lambda: client.poll().kind, equals="SequenceAcknowledgement")
    # There, an acknowledgement alone would mean that there is no reply.
    assert client.send(echo("two-way")).status == 202


def test_offers_of_http2_and_binary_xml_do_not_reach_the_service(rig, service):
    offers = {"Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA",
              "Accept": "application/soap+fastinfoset, application/soap+xml"}
    RmClient(front(rig, service).url(), headers=offers).open().send(submit("x"))
    [request] = eventually(lambda: service.requests)
    assert [request.headers[name] for name in offers] == [None] * len(offers)


def test_a_caller_that_aborts_with_a_fault_loses_nothing_that_was_acknowledged(rig, service):
    client = RmClient(front(rig, service).url(), RM11).open()
    client.send(submit("early"), 2)
    fault = RM11.fault("rm:SequenceTerminated", "aborted", client.sequence)
    assert client.post(Message(fault.body, fault.headers.items())).status == 202
    eventually(lambda: service.texts, equals=["early"])
    assert client.send(submit("late"), 1).fault_code == "UnknownSequence"


@pytest.mark.parametrize("dialect, last_word", [(RM10, "TerminateSequence"),
                                                (RM11, "TerminateSequenceResponse")])
def test_a_polling_caller_that_leaves_finds_only_the_answers_to_its_own_messages(
        rig, service, dialect, last_word):
    client = RmClient(front(rig, service).url(), dialect, reply_to=new_mailbox(), offer=True)
    client.create()
    eventually(lambda: client.poll().kind, equals="CreateSequenceResponse")
    client.send(echo("hello"))
    eventually(lambda: client.poll().kind, equals="EchoResponse")

    closed = client.close()
    client.terminate()

    assert dialect.rm == "1.1" or ranges(client, closed) == [(1, 2)]
    fetched = iter(client.poll, None)
    messages = [message for message in takewhile(lambda message: message.body, fetched)
                if message.kind != "SequenceAcknowledgement"]
    assert all(message.relates_to for message in messages) and messages[-1].kind == last_word


@pytest.mark.timing
def test_a_called_back_reply_carries_the_ack_and_comes_again_with_its_request(rig, service):
    caller = rig.service(answers.accept)
    proxy = front(rig, service, allow_callbacks=[caller.url])
    client = RmClient(proxy.url(), reply_to=caller.url, offer=True)
    client.create()
    client.absorb(eventually(lambda: caller.requests)[0])

    client.send(echo("hello"))
    [reply] = eventually(lambda: caller.received("EchoResponse"))
    assert ranges(client, reply) == [(1, 1)]
    time.sleep(1)
    assert caller.requests[-1] is reply, "no acknowledgement follows on its own"

    client.send(echo("hello"), 1)
    eventually(lambda: [message.number for message in caller.received("EchoResponse")],
               equals=[1, 1])
