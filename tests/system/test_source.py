"""The proxy as an RM source, for plain callers. The partner is a scripted one."""

import threading
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import (ROOT, Dialect, Message, RmClient, answers, assert_valid, call, echo,
                     endpoint, eventually, stays, submit)

QUICK = {"acknowledgement_interval": 100, "base_retransmission_interval": 200}


def reach(rig, url, policy=None, **settings):
    return rig.proxy(endpoint(url, send="reliable", policy=policy, **settings))


def one_way(rig, url, policy=None, **settings):
    return reach(rig, url, policy, exchange="one-way", **settings)


def send_all(proxy, count, headers=None):
    texts = [str(n) for n in range(1, count + 1)]
    for text in texts:
        assert call(proxy.url(), submit(text), headers=headers).status == 202
    return texts


def policy_for(dialect, **more):
    return {"version": dialect.rm, "addressing": dialect.addressing} | more


def test_a_whole_conversation_is_correct_and_ends_in_good_order(rig, partner, dialect):
    proxy = reach(rig, partner.url, policy_for(dialect, inactivity_timeout=3000))

    assert call(proxy.url(), submit("one-way"), dialect.soap).status == 202
    reply = call(proxy.url(), echo("two-way"), dialect.soap)

    assert (reply.text, reply.rm, reply.addressing) == ("two-way", None, None)
    eventually(lambda: partner.received("TerminateSequence"))
    assert partner.received("AckRequested"), "an idle sequence is kept alive"
    assert {Dialect.of(request) for request in partner.requests} == {dialect}
    assert (partner.texts, partner.refusals) == (["one-way", "two-way"], [])
    assert_valid(partner.requests)


def test_a_one_way_endpoint_makes_no_offer(rig, partner):
    texts = send_all(one_way(rig, partner.url), 3)
    eventually(lambda: partner.texts, equals=texts)
    assert not partner.requests[0].find("s:Body/*/rm:Offer")


@pytest.mark.parametrize("silence", ["empty 202", "no answer"])
@pytest.mark.timing
def test_a_silent_partner_sees_the_first_resend_after_both_intervals(rig, silence):
    partner = rig.rm_server(silent=True)
    if silence == "no answer":
        partner.script(partner.handle, answers.Stall())
    policy = {"acknowledgement_interval": "300ms", "base_retransmission_interval": "600ms"}
    send_all(one_way(rig, partner.url, policy), 1)

    first, second = eventually(lambda: partner.arrivals(1)[1:] and partner.arrivals(1)[:2])

    print(f"first resend after {(second - first) * 1000:.0f} ms")
    assert 0.8 < second - first < 1.15  # The scripted partner stamps arrivals late when it is busy.
    resent = [request for request in partner.requests if request.number == 1]
    assert resent[0].message_id == resent[1].message_id


@pytest.mark.timing
def test_exponential_backoff_doubles_the_base_interval(rig):
    partner = rig.rm_server(silent=True)
    policy = {"acknowledgement_interval": 10, "base_retransmission_interval": 300,
              "exponential_backoff": True}
    send_all(one_way(rig, partner.url, policy), 1)
    times = eventually(lambda: partner.arrivals(1)[3:] and partner.arrivals(1))
    assert times[3] - times[2] > 1.1 > times[1] - times[0]


def test_the_activevos_example_runs(rig, partner):
    example = tomllib.loads((ROOT / "conf/activevos.toml").read_text())
    [settings] = example["endpoint"].values()
    assert len(settings["policy"]) >= 5
    proxy = rig.proxy(endpoint(**settings | {"target": partner.url, "path": "/orders"}))
    assert call(proxy.url(), echo("hello")).text == "hello"
    assert partner.delivered[0].number == 1


@pytest.mark.parametrize("settings, dialect", [
    ({"versions": ("1.0",)}, Dialect("1.0", "1.1")),
    ({"soap_versions": ("1.2",)}, Dialect("1.1", "1.2")),
    ({"versions": ("1.0",), "soap_versions": ("1.2",)}, Dialect("1.0", "1.2")),
])
def test_it_finds_the_versions_that_the_partner_speaks(rig, settings, dialect):
    partner = rig.rm_server(**settings)
    reply = call(reach(rig, partner.url).url(), echo("hello"), "1.1")
    assert (reply.text, reply.soap) == ("hello", "1.1")
    assert Dialect.of(partner.delivered[0]) == dialect


def test_it_makes_an_offer_to_a_partner_that_demands_one(rig):
    partner = rig.rm_server(offers="demand")
    texts = send_all(one_way(rig, partner.url), 2)
    eventually(lambda: partner.texts, equals=texts)


@pytest.mark.parametrize("offers", ["decline", "refuse"])
def test_without_an_offer_one_way_works_and_a_request_is_told_why(rig, offers):
    partner = rig.rm_server(offers=offers)
    proxy = rig.proxy(endpoint(partner.url, send="reliable")
                      + endpoint(partner.url, "events", send="reliable", exchange="one-way"))
    reason = call(proxy.url(), echo("x")).fault.reason
    assert "not delivered" in reason and "Offer" in reason
    call(proxy.url("/events"), submit("event"))
    eventually(lambda: partner.texts, equals=["event"])


def test_a_target_that_speaks_no_rm_is_reported_to_the_caller(rig):
    service = rig.service(answers.fault("Sender", "unknown operation"))
    reason = call(reach(rig, service.url).url(), echo("x")).fault.reason
    assert "not delivered" in reason and "unknown operation" in reason


@pytest.mark.parametrize("version", ["1.0", "1.1"])
@pytest.mark.parametrize("step", range(4))
def test_a_cut_at_any_step_still_gives_the_reply_once(rig, partner, version, step):
    link = rig.link(partner.url)
    link.cut_at(step)
    assert call(reach(rig, link.url, {"version": version}).url(), echo("once")).text == "once"
    assert partner.texts == ["once"]


def test_a_partner_that_never_replays_leaves_the_outcome_unknown(rig):
    partner = rig.rm_server(replay=False)
    link = rig.link(partner.url)
    link.lose_next("response", lambda request: request.number == 1)
    reason = call(reach(rig, link.url, QUICK).url(), echo("once")).fault.reason
    assert "outcome unknown" in reason
    assert partner.texts == ["once"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_lost_fault_is_never_taken_for_success(rig, restart):
    partner = rig.rm_server(answers.fault("Sender", "no such article"))
    proxy = reach(rig, partner.url, QUICK)
    call(proxy.url(), echo("first"))
    if restart:
        asked = len(partner.received("AckRequested"))
        proxy.restart()
        eventually(lambda: len(partner.received("AckRequested")) > asked)  # Not for the script.

    def lose_the_reply(request):
        partner.handle(request)
        partner.sequences[request.sequence].replies.clear()  # A repeat then gets only an ack.
    partner.script(lose_the_reply)
    assert "outcome unknown" in call(proxy.url(), echo("second")).fault.reason


def test_a_lost_acknowledgement_casts_no_doubt_on_an_operation_that_has_no_reply(rig, partner):
    link = rig.link(partner.url)
    link.lose_next("response", lambda request: request.number == 3)
    proxy = reach(rig, link.url)
    call(proxy.url(), echo("two-way"))
    assert [call(proxy.url(), submit(text)).status for text in "ab"] == [202, 202]


def test_an_application_fault_reaches_the_caller_and_the_sequence_goes_on(rig):
    partner = rig.rm_server(answers.fault("Sender", "no such article"))
    proxy = reach(rig, partner.url)
    assert call(proxy.url(), echo("x")).fault.reason == "no such article"
    partner.application = answers.orders
    assert call(proxy.url(), echo("y")).text == "y"
    assert len(partner.sequences) == 1


@pytest.mark.timing
def test_the_window_opens_for_a_partner_that_keeps_early_messages(rig, partner):
    link = rig.link(partner.url, delay=0.1)
    link.down()
    proxy = one_way(rig, link.url, QUICK | {"acknowledgement_interval": 5000})
    texts = send_all(proxy, 60)
    link.up()
    eventually(lambda: partner.texts, equals=texts)
    times = sorted(exchange.request.time for exchange in link.exchanges)
    assert any(later - earlier < 0.1 for earlier, later in zip(times, times[3:]))


def test_a_partner_that_drops_early_messages_needs_no_timer(rig):
    partner = rig.rm_server(keep_early=False)
    link = rig.link(partner.url, jitter=0.02)
    texts = send_all(one_way(rig, link.url), 60)
    eventually(lambda: partner.texts, equals=texts)
    assert len(partner.requests) < 2 * len(texts)


def test_a_one_way_message_asks_for_its_acknowledgement_and_names_no_reply_address(rig):
    partner = rig.rm_server(offers="demand")
    send_all(one_way(rig, partner.url), 1)
    [message] = eventually(lambda: partner.delivered)
    assert message.find("s:Header/rm:AckRequested") and not message.find("s:Header/wsa:ReplyTo")


def test_a_resend_asks_for_an_acknowledgement_even_if_those_go_to_an_address(rig, partner):
    partner.script(partner.handle, answers.accept)
    send_all(one_way(rig, partner.url, QUICK | {"acknowledgement_address": "callback"}), 1)
    [resent] = eventually(lambda: partner.delivered)
    assert resent.find("s:Header/rm:AckRequested")


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_partner_that_acknowledges_only_at_the_end_gets_each_message_once(rig, partner, version):
    def hide_acknowledgements(request):
        response = partner.handle(request)
        is_quiet = request.kind in ("Submit", "AckRequested", "LastMessage")
        if version == "1.0" and request.kind == "TerminateSequence":  # Of no sequence, as gSOAP's.
            dialect, sequence = Dialect.of(request), request.value("s:Body/*/rm:Identifier")
            return dialect.message(dialect.control("TerminateSequence", "<rm:Identifier/>"),
                                   dialect.ack(sequence, partner.sequences[sequence].received))
        return answers.accept(request) if is_quiet else response
    partner.answer = hide_acknowledgements
    texts = send_all(one_way(rig, partner.url, QUICK | {"version": version, "window": 4}), 10)
    eventually(lambda: len(partner.received("TerminateSequence")) >= 3)
    eventually(lambda: partner.texts, equals=texts)
    assert not any(message.headers["Rmproxy-Redelivery"] for message in partner.requests)


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_partner_that_ignores_ack_requested_is_asked_by_a_resend(rig, partner, version):
    def acknowledge_only_a_resend(request):
        response = partner.handle(request)
        is_first_copy = request.number == 2 and len(partner.arrivals(2)) == 1
        is_quiet = is_first_copy or request.kind == "AckRequested"
        return answers.accept(request) if is_quiet else response
    partner.answer = acknowledge_only_a_resend
    proxy = one_way(rig, partner.url, {"version": version})
    send_all(proxy, 2)
    eventually(lambda: partner.arrivals(2)[1:])
    call(proxy.url(), submit("3"))
    eventually(lambda: partner.texts, equals=["1", "2", "3"])
    assert len(partner.sequences) == 1


def test_a_reply_is_acknowledged_at_once_if_the_partner_holds_the_next_for_that(rig, partner):
    third_has_come, second_is_acknowledged = threading.Event(), threading.Event()

    def reply_in_turn(request):
        if any(2 in ack.numbers for ack in request.acks.values()):
            second_is_acknowledged.set()
        if request.number == 3:
            third_has_come.set()
            second_is_acknowledged.wait(20)
        elif request.number == 2:
            third_has_come.wait(20)
        response = partner.handle(request)
        asking = Dialect.of(request).ack_requested(response.sequence) if response.number else ""
        return Message(response.body.replace(b"</s:Header>", f"{asking}</s:Header>".encode()),
                       response.headers.items(), response.status)
    partner.answer = reply_in_turn
    proxy = reach(rig, partner.url, sequence="shared")
    call(proxy.url(), echo("opens the window"))
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda text: call(proxy.url(), echo(text)).text, "ab")) == ["a", "b"]
    assert len(partner.received("SequenceAcknowledgement")) == 1


def test_a_partner_that_demands_mtom_gets_control_messages_in_it_too(rig, partner):
    assert call(reach(rig, partner.url, {"mtom": True}).url(), echo("hello")).text == "hello"
    assert [(request.kind, request.headers.get_param("type")) for request in partner.requests] == [
        ("CreateSequence", "application/xop+xml"), ("Echo", "application/xop+xml")]


def test_a_closed_window_is_probed_until_it_opens(rig):
    partner = rig.rm_server(buffer_remaining=0)
    texts = send_all(one_way(rig, partner.url), 5)
    eventually(lambda: partner.received("AckRequested"))
    assert {request.number for request in partner.requests} <= {None, 1}
    partner.buffer_remaining = 8
    eventually(lambda: partner.texts, equals=texts)


def test_a_forgotten_sequence_is_replaced_with_no_repeat(rig, partner):
    proxy = one_way(rig, partner.url)
    call(proxy.url(), submit("before"))
    eventually(lambda: proxy.messages("delivered"))
    partner.forget()
    call(proxy.url(), submit("after"))
    eventually(lambda: partner.texts, equals=["before", "after"])
    assert partner.delivered[1].headers["Rmproxy-Redelivery"] is None
    assert proxy.log.count("has ended the sequence") == 1


def lose_response_and_forget(partner):
    def answer(request):
        partner.handle(request)
        partner.forget()
    partner.script(partner.handle, answer)


def test_a_message_in_doubt_is_set_aside(rig, partner):
    lose_response_and_forget(partner)
    proxy = one_way(rig, partner.url)
    send_all(proxy, 1)
    eventually(lambda: proxy.messages("in_doubt"))
    call(proxy.url(), submit("2"))
    eventually(lambda: partner.texts, equals=["1", "2"])


def test_a_message_in_doubt_is_repeated_with_a_flag(rig, partner):
    lose_response_and_forget(partner)
    send_all(one_way(rig, partner.url, in_doubt="repeat"), 2)
    eventually(lambda: partner.texts, equals=["1", "1", "2"])
    first, again, _ = partner.delivered
    assert (again.message_id, again.headers["Rmproxy-Redelivery"]) == (first.message_id, "1")


def test_under_exactly_once_a_message_in_doubt_stops_its_lane(rig, partner):
    lose_response_and_forget(partner)
    proxy = one_way(rig, partner.url, {"delivery_assurance": "ExactlyOnce"})
    send_all(proxy, 2)
    eventually(lambda: "waits until an operator" in proxy.log)
    proxy.restart()
    stays(lambda: partner.texts, equals=["1"])


@pytest.mark.timing
def test_an_outage_longer_than_the_inactivity_timeout_repeats_nothing(rig, partner):
    link = rig.link(partner.url)
    proxy = one_way(rig, link.url, QUICK | {"inactivity_timeout": 600})

    def answer_and_go_down(request):
        partner.handle(request)
        link.lose = 1
    partner.script(partner.handle, answer_and_go_down)
    texts = send_all(proxy, 3)
    eventually(lambda: partner.texts)
    time.sleep(1.2)
    link.lose = 0
    eventually(lambda: partner.texts, equals=texts)
    assert len(partner.sequences) == 1


def test_a_sequence_without_progress_is_ended_and_its_messages_go_on_another(rig):
    partner = rig.rm_server(buffer_remaining=0)
    texts = send_all(one_way(rig, partner.url, QUICK | {"inactivity_timeout": 500}), 2)
    eventually(lambda: partner.received("TerminateSequence"))
    partner.buffer_remaining = None
    eventually(lambda: partner.texts, equals=texts)
    assert not any(message.headers["Rmproxy-Redelivery"] for message in partner.delivered)


@pytest.mark.timing
def test_it_leaves_a_sequence_before_that_expires(rig):
    partner = rig.rm_server(expires="PT1S")
    proxy = one_way(rig, partner.url)
    send_all(proxy, 1)
    eventually(lambda: partner.received("TerminateSequence"))
    call(proxy.url(), submit("2"))
    eventually(lambda: partner.texts, equals=["1", "2"])
    assert partner.refusals == []


def test_an_acknowledgement_of_unsent_numbers_releases_nothing(rig, partner):
    def boast(request):
        dialect = Dialect.of(request)
        return dialect.message(dialect.control("SequenceAcknowledgement"),
                               dialect.ack(request.sequence, range(1, 9)))
    partner.script(partner.handle, boast)
    send_all(one_way(rig, partner.url, QUICK), 1)
    eventually(lambda: partner.texts, equals=["1"])
    assert "InvalidAcknowledgement" in [request.fault_code for request in partner.requests]


def test_a_refused_message_leaves_no_gap_for_the_others(rig, partner):
    def refuse_two(request):
        bad = request.text == "2"
        return answers.fault("Sender", "bad order")(request) if bad else partner.handle(request)
    partner.answer = refuse_two
    proxy = one_way(rig, partner.url, {"window": 1})
    send_all(proxy, 4)
    eventually(lambda: partner.texts, equals=["1", "3", "4"])
    assert "bad order" in proxy.log


def test_credentials_and_cookies_go_on_every_message_also_after_a_restart(rig):
    partner = rig.rm_server(authorization="Basic dTpw", cookie="node=7")
    proxy = one_way(rig, partner.url, {"inactivity_timeout": 2000})
    headers = {"Authorization": "Basic dTpw", "Cookie": "theme=dark"}
    send_all(proxy, 1, headers)
    eventually(lambda: proxy.messages("delivered"))
    proxy.restart(kill=True)
    eventually(lambda: partner.received("TerminateSequence"))
    assert partner.refusals == []
    assert {request.headers["Cookie"] for request in partner.requests[1:]} == {"theme=dark; node=7"}


def test_wrong_credentials_come_straight_back_to_a_caller(rig):
    response = call(reach(rig, rig.rm_server(authorization="Basic dTpw").url).url(), echo("x"))
    assert (response.status, response.headers["WWW-Authenticate"]) == (401, 'Basic realm="orders"')


@pytest.mark.parametrize("scope, sequences", [(None, 2), ("shared", 1), ("per-exchange", 4)])
def test_callers_share_a_sequence_only_if_told_to(rig, partner, scope, sequences):
    proxy = reach(rig, partner.url, sequence=scope)
    for token in "abab":
        assert call(proxy.url(), echo(token), headers={"Authorization": token}).text == token
    assert len({message.sequence for message in partner.delivered}) == sequences


def test_concurrent_callers_each_get_their_own_reply(rig, partner):
    proxy = reach(rig, rig.link(partner.url, lose=0.1, jitter=0.01).url)
    texts = [str(n) for n in range(80)]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda text: call(proxy.url(), echo(text)).text, texts)) == texts
    assert sorted(partner.texts) == sorted(texts)


@pytest.mark.parametrize("had_a_sequence", [False, True])
@pytest.mark.timing
def test_a_call_that_was_never_transmitted_is_withdrawn(rig, partner, had_a_sequence):
    proxy = reach(rig, partner.url, QUICK, reply_timeout="500ms")
    if had_a_sequence:
        call(proxy.url(), echo("first"))
    partner.down()
    time.sleep(0.1)
    assert "not delivered" in call(proxy.url(), echo("withdrawn")).fault.reason
    partner.up()
    eventually(lambda: call(proxy.url(), echo("next")).text, equals="next")
    assert "withdrawn" not in partner.texts


def test_a_backlog_drains_after_a_restart_on_the_same_sequence(rig, partner):
    proxy = one_way(rig, partner.url)
    call(proxy.url(), submit("0"))
    eventually(lambda: partner.texts)
    partner.down()
    texts = send_all(proxy, 400)
    proxy.kill()
    partner.up()
    proxy.start()
    eventually(lambda: partner.texts, equals=["0"] + texts)
    assert len(partner.sequences) == 1


def test_it_bridges_versions(rig, partner):
    proxy = reach(rig, partner.url, {"version": "1.1", "soap": "1.2"}, accept="reliable")
    old = Dialect("1.0", "1.1", "2004/08")
    reply = RmClient(proxy.url(), old, offer=True).open().send(echo("across"))
    assert (reply.text, Dialect.of(reply)) == ("across", old)
    assert Dialect.of(partner.delivered[0]) == Dialect("1.1", "1.2", "2005/08")


def test_a_slow_request_does_not_hold_up_the_next(rig, service):
    service.script(answers.Stall())
    far = rig.proxy(endpoint(service.url, accept="reliable", policy={"in_order": False}))
    near = reach(rig, far.url())
    call(near.url(), echo("slow"), headers={"Prefer": "respond-async"})
    eventually(lambda: service.texts)
    assert call(near.url(), echo("quick"), timeout=10).text == "quick"
