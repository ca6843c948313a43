"""What becomes of a message on a hop without RM, and what its caller is told."""

import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import (Body, Dialect, Message, answers, call, echo, endpoint, eventually, get, plain,
                     post, stays, submit)
from support.raw import Wire

QUICK = {"base_retransmission_interval": 300}
FLAG = "Rmproxy-Redelivery"


def forward(rig, service, **settings):
    return rig.proxy(endpoint(service.url, **{"exchange": "one-way", "policy": QUICK} | settings))


def relay(rig, service, **settings):
    return forward(rig, service, exchange=None, **settings)


def send(proxy, *texts):
    for text in texts:
        assert call(proxy.url(), submit(text)).status == 202


def test_the_body_and_other_headers_arrive_byte_for_byte(rig, service):
    body = "<o:Submit  xmlns:o='urn:x' ><!-- é --><![CDATA[a<b]]>&#x41;<e/></o:Submit>"
    header = "<t:Trace xmlns:t='urn:t'   s:mustUnderstand='1'>7</t:Trace>"
    message = plain(Body(body, "urn:x/Submit"), headers=header)
    post(forward(rig, service).url(), message.with_headers({"X-Tenant": "7", "Cookie": "a=b"}))

    [request] = eventually(lambda: service.requests)
    assert body.encode() in request.body and header.encode() in request.body
    assert [request.headers[name] for name in ("X-Tenant", "Cookie", "SOAPAction")] == [
        "7", "a=b", '"urn:x/Submit"']


def test_a_reply_relates_to_the_callers_own_message_id(rig, service):
    request = Dialect().message(echo("x"), message_id="urn:mine:1")
    assert post(relay(rig, service).url(), request).relates_to == "urn:mine:1"


@pytest.mark.parametrize("answer, status, body", [
    (answers.accept, 202, b""),
    (answers.status(503, "busy"), 503, b"busy"),
    (answers.status(403, "no"), 403, b"no"),
])
def test_any_answer_to_a_request_goes_straight_to_the_caller(rig, answer, status, body):
    service = rig.service(answer)
    response = call(relay(rig, service).url(), echo("x"))
    assert (response.status, response.body, len(service.requests)) == (status, body, 1)


def test_stop_on_failure_stops_the_lane(rig, service):
    service.script(answers.fault("Sender"))
    send(forward(rig, service, stop_on_failure=True), "bad", "good")
    eventually(lambda: service.texts)
    stays(lambda: service.texts, equals=["bad"])


@pytest.mark.parametrize("status", [401, 407])
def test_refused_credentials_are_tried_again_slowly(rig, service, status):
    service.script(answers.status(status))
    send(forward(rig, service), "1", "2")
    eventually(lambda: service.texts, equals=["1", "1", "2"])
    assert service.requests[1].time - service.requests[0].time > 0.25


@pytest.mark.parametrize("answer", [answers.drop, answers.status(500), answers.status(502),
                                    answers.status(504)])
def test_under_at_least_once_a_doubt_is_repeated_three_times_and_then_held(rig, answer):
    service = rig.service(answer)
    proxy = forward(rig, service, policy=QUICK | {"delivery_assurance": "AtLeastOnce"})
    send(proxy, "doubtful", "waiting")
    eventually(lambda: proxy.messages("in_doubt"))
    stays(lambda: [request.headers[FLAG] for request in service.requests], [None, "1", "2", "3"])
    assert len({(r.message_id, r.headers["Idempotency-Key"]) for r in service.requests}) == 1


@pytest.mark.parametrize("settings", [{"in_doubt": "hold"},
                                      {"policy": {"delivery_assurance": "AtMostOnce"}}])
def test_a_message_in_doubt_can_be_held_at_once(rig, service, settings):
    service.script(answers.drop)
    proxy = forward(rig, service, **settings)
    send(proxy, "1", "2")
    eventually(lambda: proxy.messages("in_doubt"))
    stays(lambda: service.texts, equals=["1"])


def test_a_request_in_doubt_is_not_repeated_unless_the_endpoint_says_so(rig, service):
    service.script(answers.drop, answers.drop)
    reason = call(relay(rig, service).url(), echo("x")).fault.reason
    assert "outcome unknown" in reason and len(service.requests) == 1
    assert call(relay(rig, service, in_doubt="repeat").url(), echo("y")).text == "y"


def test_a_call_waits_for_a_service_that_is_starting(rig, service):
    service.down()
    proxy = relay(rig, service)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(call, proxy.url(), echo("x"))
        eventually(lambda: proxy.status()["health"], equals="failing")
        service.up()
    assert reply.result().text == "x"


@pytest.mark.parametrize("how", ["timeout", "hang-up", "kill"])
def test_a_call_that_was_never_sent_is_withdrawn(rig, service, how):
    service.down()
    proxy = relay(rig, service, reply_timeout="200ms" if how == "timeout" else "60s",
                  policy={"base_retransmission_interval": 5000})
    if how == "timeout":
        assert "not delivered" in call(proxy.url(), echo("old")).fault.reason
    elif how == "hang-up":
        with Wire(proxy.url()) as wire:
            request = plain(echo("old"))
            wire.send(wire.head(request) + request.body)
            eventually(lambda: proxy.status()["health"], equals="failing")
        eventually(lambda: proxy.messages("withdrawn"))
    else:
        with ThreadPoolExecutor() as pool:
            pool.submit(call, proxy.url(), echo("old"))
            eventually(lambda: proxy.status()["health"], equals="failing")
            proxy.kill()
        proxy.start()
    service.up()
    eventually(lambda: call(proxy.url(), echo("new")).text, equals="new")
    assert set(service.texts) == {"new"}  # A call that times out here may still have been sent.


def test_a_caller_that_only_half_closes_gets_its_reply(rig, service):
    service.down()
    proxy = relay(rig, service)
    with Wire(proxy.url()) as wire:
        request = plain(echo("x"))
        wire.send(wire.head(request) + request.body).socket.shutdown(socket.SHUT_WR)
        eventually(lambda: proxy.status()["health"], equals="failing")
        service.up()
        assert wire.response().text == "x"


def test_a_call_with_a_key_is_not_withdrawn_and_its_repeat_gets_the_reply(rig, service):
    service.down()
    proxy = relay(rig, service, reply_timeout="200ms")
    key = {"Idempotency-Key": "k1"}
    assert "outcome unknown" in call(proxy.url(), echo("x"), headers=key).fault.reason
    service.up()
    eventually(lambda: service.texts, equals=["x"])
    proxy.restart()
    assert call(proxy.url(), echo("x"), headers=key).text == "x"
    assert service.texts == ["x"]


def test_a_message_id_repeated_at_once_is_sent_once(rig):
    service = rig.service(answers.after(0.2))
    proxy = relay(rig, service)
    request = Dialect().message(echo("x"), message_id="urn:mine:1")
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: post(proxy.url(), request).text, range(8)))
    assert (replies, service.texts) == (["x"] * 8, ["x"])


def test_a_key_is_refused_with_another_body_and_is_each_callers_own(rig, service):
    proxy = forward(rig, service)
    key = {"Idempotency-Key": "k1"}
    call(proxy.url(), submit("a"), headers=key)
    assert "another Body" in call(proxy.url(), submit("b"), headers=key).fault.reason
    assert call(proxy.url(), submit("c"), headers=key | {"Authorization": "other"}).status == 202
    eventually(lambda: sorted(service.texts), equals=["a", "c"])


def test_a_key_outlives_the_history_but_not_its_own_bound(rig, service):
    proxy = rig.proxy("[retention]\nhistory_messages = 0\nmax_outcomes = 4\n"
                      + endpoint(service.url))

    def ask(key):
        return call(proxy.url(), echo(key), headers={"Idempotency-Key": key}).text
    ask("first")
    time.sleep(1.5)  # The history is swept every second.
    assert (ask("first"), service.texts) == ("first", ["first"])
    for key in "abcd":
        ask(key)
    eventually(lambda: ask("first") and service.texts.count("first") == 2)


def test_a_message_that_comes_round_again_is_stopped(rig):
    proxy = rig.proxy()
    proxy.configure(endpoint(rig.link(proxy.url()).url)).start()
    assert "passed through" in call(proxy.url(), echo("x")).fault.reason


@pytest.mark.parametrize("body, words", [
    ("", "empty"), ("no markup", "XML"), ("<a/>", "Envelope"),
    ('<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "DOCTYPE"),
])
def test_a_bad_message_gets_a_fault_that_names_the_cause(rig, service, body, words):
    response = post(forward(rig, service).url(), Message(body, {"Content-Type": "text/xml"}))
    assert words in response.fault.reason
    stays(lambda: service.requests, equals=[], seconds=0.1)


def test_two_callers_equal_keys_do_not_collide_at_the_target(rig, service):
    far = forward(rig, service)
    near = rig.proxy(endpoint(far.url(), exchange="one-way")
                     + endpoint(far.url(), "other", exchange="one-way"))
    for path in ("/orders", "/other"):
        call(near.url(path), submit("same"), headers={"Idempotency-Key": "77"})
    eventually(lambda: service.texts, equals=["same", "same"])


def test_a_key_covers_the_action_and_the_attachments_but_not_the_boundary(rig, service):
    proxy = forward(rig, service)

    def send_with(boundary="a", attachment="AAAA", action="urn:create"):
        body = (f"--{boundary}\r\nContent-Type: text/xml\r\n\r\n{plain(submit('x')).body.decode()}"
                f"\r\n--{boundary}\r\nContent-ID: <d>\r\n\r\n{attachment}\r\n--{boundary}--\r\n")
        return post(proxy.url(), Message(body, {
            "Content-Type": f'multipart/related; boundary={boundary}; type="text/xml"',
            "SOAPAction": action, "Idempotency-Key": "k"}))
    assert [send_with().status, send_with(boundary="other").status] == [202, 202]
    assert "attachment" in send_with(attachment="BBBB").fault.reason
    assert "Action" in send_with(action="urn:delete").fault.reason
    eventually(lambda: service.texts, equals=["x"])


def test_a_target_that_refuses_calls_is_shown_as_failing(rig):
    proxy = relay(rig, rig.service(answers.status(503)))
    call(proxy.url(), echo("x"))
    assert proxy.api("status")["endpoints"][0]["health"] == "failing"


def test_a_message_that_holds_up_its_lane_is_named(rig):
    proxy = forward(rig, rig.service(answers.fault()), policy=None)
    send(proxy, "poison")
    eventually(lambda: re.search(r"message \d+: .* Receiver fault", proxy.log))


def test_discarding_keeps_what_is_known_of_a_message(rig, service):
    service.script(answers.status(400), answers.drop)
    proxy = forward(rig, service, in_doubt="hold")
    refused = call(proxy.url(), submit("refused")).headers["Location"]
    send(proxy, "doubtful")
    [doubtful], [dead] = eventually(lambda: proxy.messages("in_doubt")), proxy.messages("dead")
    for message in (dead, doubtful):
        proxy.api(f"messages/{message['id']}/discard", "POST")
    proxy.api(f"messages/{doubtful['id']}/restore", "POST")

    assert "not delivered" in get(refused).fault.reason
    assert [message["id"] for message in proxy.messages("in_doubt")] == [doubtful["id"]]
    stays(lambda: service.texts, equals=["refused", "doubtful"], seconds=0.2)


def test_the_http_headers_of_a_callback_do_not_reach_the_caller(rig):
    service = rig.service(answers.accept)
    proxy = relay(rig, service, policy={"reply_address": "callback"})
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(call, proxy.url(), echo("x"))
        [request] = eventually(lambda: service.requests)
        post(request.reply_to, answers.echo(request).with_headers({"X-Api-Key": "secret"}))
    assert (reply.result().text, reply.result().headers["X-Api-Key"]) == ("x", None)


def test_front_keeps_apart_the_backlogs_of_urls_that_differ_in_their_query(rig, service):
    service.answer = answers.status(503)
    proxy = rig.proxy()
    options = ["--exchange", "one-way", "--set", "accept=either"]
    proxy.quick_start("front", service.url + "?client=100", *options)
    send(proxy, "for 100")
    proxy.stop()
    proxy.quick_start("front", service.url + "?client=200", *options)
    stays(lambda: [request for request in service.requests if "200" in request.path], equals=[])
