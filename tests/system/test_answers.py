"""What each class of answer to a plain one-way message means."""

import pytest

from support import (Body, Dialect, RmClient, answers, call, echo, endpoint, eventually, plain,
                     post, stays, submit)
from support.answers import fault, page, status
from support.envelopes import new_id
from targets import FLAG, QUICK, becomes, counts, ends_with, flags, forward, queue, send

XML = {"Content-Type": "text/xml"}
FAULTS = "urn:rmproxy:faults"


def bare(*codes):
    return {str(code): status(code) for code in codes}


def each(cases):
    return pytest.mark.parametrize("answer", cases.values(), ids=cases)


def fault_with_outcome(code, outcome, reason="in any words"):
    xml = (f"<s:Fault><faultcode>s:{code}</faultcode><faultstring>{reason}</faultstring><detail>"
           f'<Message xmlns="{FAULTS}"><Outcome>{outcome}</Outcome></Message></detail></s:Fault>')
    return status(500, plain(Body(xml)).body, XML)


SUCCESSES = bare(200, 201, 202, 204) | {
    "an envelope": answers.echo,
    "an empty envelope": answers.reply(Body()),
    "OK": status(200, "OK"),
    "Accepted": status(202, "Accepted\r\n", {"Content-Type": "text/plain"}),
    "success": status(200, "success"),
}
PAGES = {
    "a page": page(),
    "a page at 202": page(202),
    "a page that is called XML": status(200, "<html><body>Please log in</body></html>", XML),
}
ODD_BODIES = {
    "a broken envelope": status(200, plain(echo("x")).body[:-20], XML),
    "ERROR": status(200, "ERROR"),
    "JSON": status(200, '{"ok": false}', {"Content-Type": "application/json"}),
}
REFUSALS = bare(400, 413, 414, 415, 422, 431) | {
    f"a Sender fault at {code}": fault("Sender", status=code) for code in (200, 400, 409, 422, 500)
} | {"a Sender fault that only reads like ours": fault("Sender", "outcome unknown: it may be")}
NOT_RUN = bare(301, 302, 307, 308, 401, 404, 405, 407, 408, 410, 421, 425, 426, 429, 501, 503, 505,
               521, 523, 525, 526, 530) | PAGES
GATEWAY_FAILURES = bare(502, 520, 522) | {
    "Envoy's 503": status(503, "upstream connect error or disconnect/reset before headers. "
                               "reset reason: connection termination", {"Server": "envoy"}),
    "Varnish's 503": status(
        503, "<html><body><h1>Error 503 Backend fetch failed</h1><h3>Guru Meditation:</h3>"
             "<p>Varnish cache server</p></body></html>",
        {"Server": "Varnish", "X-Varnish": "5", "Content-Type": "text/html"}),
    "Heroku's 503": status(
        503, '<!DOCTYPE html><html><head><title>Application Error</title></head><body><iframe src='
             '"//www.herokucdn.com/error-pages/application-error.html"></iframe></body></html>',
        {"Server": "Cowboy", "Content-Type": "text/html"}),
}
DOUBTS = bare(303, 500, 504, 507, 524, 599) | ODD_BODIES | GATEWAY_FAILURES | {
    "a drop": answers.drop,
    "a page at 500": page(500),
    "a Receiver fault of unknown outcome": fault_with_outcome("Server", "unknown"),
    "a Sender fault of unknown outcome": fault_with_outcome("Client", "unknown"),
}


@each(SUCCESSES)
def test_what_a_soap_service_gives_for_success_is_delivered(rig, answer):
    service = rig.service(answer)
    proxy = forward(rig, service)
    send(proxy, "a")
    ends_with(proxy, delivered=1)
    assert (service.texts, service.gets) == (["a"], [])


def test_an_order_outwaits_a_maintenance_page(rig):
    service = rig.service(page())
    proxy = forward(rig, service)
    send(proxy, "a", "b")
    becomes(proxy, "failing")
    assert counts(proxy) == (0, 0, 0)

    service.answer = ledger = answers.Ledger()
    ends_with(proxy, delivered=2)
    assert ledger.ran == ["a", "b"] and not any(flags(service))
    becomes(proxy, "ok")


@each(PAGES | ODD_BODIES)
def test_any_2xx_can_be_taken_for_success(rig, answer):
    proxy = forward(rig, rig.service(answer), success="any-2xx")
    send(proxy, "a")
    ends_with(proxy, delivered=1)


def test_a_fault_is_no_success_even_under_any_2xx(rig):
    proxy = forward(rig, rig.service(fault("Sender", status=200)), success="any-2xx")
    send(proxy, "a")
    ends_with(proxy, dead=1)


@each(REFUSALS)
def test_a_refusal_of_the_message_makes_a_dead_letter_at_once(rig, service, answer):
    service.script(answer)
    proxy = forward(rig, service)
    send(proxy, "bad", "good")
    ends_with(proxy, delivered=1, dead=1)
    assert service.texts == ["bad", "good"]


@each(NOT_RUN)
def test_what_did_not_run_is_retried_with_no_flag(rig, service, answer):
    service.script(answer, answer)
    proxy = forward(rig, service, policy=QUICK, in_doubt="hold")
    send(proxy, "1", "2")
    ends_with(proxy, delivered=2)
    assert (service.texts, flags(service)) == (["1", "1", "1", "2"], [None] * 4)


def test_a_refused_connection_is_retried_with_no_flag(rig, service):
    service.down()
    proxy = forward(rig, service, policy=QUICK)
    send(proxy, "1", "2")
    becomes(proxy, "failing")
    service.up()
    ends_with(proxy, delivered=2)
    assert (service.texts, flags(service)) == (["1", "2"], [None, None])


@each(DOUBTS)
def test_what_may_have_run_is_set_aside_and_the_lane_goes_on(rig, service, answer):
    service.script(answer)
    proxy = forward(rig, service)
    send(proxy, "doubtful", "next")
    ends_with(proxy, delivered=1, in_doubt=1)
    assert service.texts == ["doubtful", "next"]
    probe = service.gets[0]
    assert (probe.path, probe.body) == ("/orders", b"") and probe.time < service.requests[1].time


@each(GATEWAY_FAILURES | bare(503))
@pytest.mark.parametrize("to_get", [502, 503])
def test_a_gateway_whose_service_is_down_costs_a_flagged_retry(rig, service, answer, to_get):
    service.script(answer)
    service.answer_to_get = status(to_get)
    proxy = forward(rig, service, policy=QUICK)
    queue(proxy, ["1", "2"])
    eventually(lambda: len(service.gets) > 1 or len(service.requests) > 1)
    service.answer_to_get = None
    ends_with(proxy, delivered=2)
    assert (service.texts, flags(service)) == (["1", "1", "2"], [None, "1", None])


def test_twenty_sequences_outlast_three_seconds_of_502(rig):
    service = rig.service(page(502, "Bad Gateway"))
    service.answer_to_get = service.answer
    proxy = forward(rig, service, accept="reliable")
    for name in range(20):
        client = RmClient(proxy.url()).open()
        for number in range(3):
            client.send(submit(f"{name}:{number}"))
    stays(lambda: counts(proxy), equals=(0, 0, 0), seconds=3)

    # Just as the proxy looks: a service that returns between a 502 and its probe leaves a doubt.
    ledger = answers.Ledger()
    seen = len(service.gets)
    eventually(lambda: len(service.gets) > seen)
    service.answer, service.answer_to_get = ledger, None
    ends_with(proxy, delivered=60)
    assert sorted(ledger.ran, key=lambda text: int(text.split(":")[0])) == [
        f"{name}:{number}" for name in range(20) for number in range(3)]


@pytest.mark.parametrize("settings", [
    {"in_doubt": "hold"}, {"policy": {"delivery_assurance": "ExactlyOnce"}},
    {"policy": {"delivery_assurance": "AtMostOnce"}}], ids=str)
def test_an_endpoint_that_holds_does_so_for_a_502_in_an_outage_too(rig, service, settings):
    service.script(status(502))
    service.answer_to_get = status(502)
    proxy = forward(rig, service, **settings)
    send(proxy, "1", "2")
    ends_with(proxy, in_doubt=1)
    service.answer_to_get = None
    becomes(proxy, "blocked")
    stays(lambda: service.texts, equals=["1"])


def outcome_in(response):
    return response.value(f"s:Body/s:Fault/*/*[local-name() = 'Message' and namespace-uri() = "
                          f"'{FAULTS}']/*[local-name() = 'Outcome']")


@pytest.mark.parametrize("soap", ["1.1", "1.2"])
def test_our_own_faults_carry_their_outcome_in_their_detail(rig, service, soap):
    service.script(answers.drop)
    proxy = rig.proxy(endpoint(service.url, max_backlog=1) + endpoint(service.url, "calls"))
    assert outcome_in(call(proxy.url("/calls"), echo("dropped"), soap)) == "unknown"

    service.down()
    call(proxy.url(), echo("waits"), soap, {"Prefer": "respond-async"})
    assert outcome_in(call(proxy.url(), echo("too many"), soap)) == "not-delivered"
    assert outcome_in(post(proxy.url("/calls"), plain(Body("<a>"), soap))) == "not-delivered"


def test_a_reply_to_a_callers_address_is_set_aside_like_any_message(rig, service):
    listener = rig.service(answers.accept)
    listener.script(answers.drop)
    proxy = rig.proxy(endpoint(service.url, allow_callbacks=[listener.origin]))
    for text in "ab":
        post(proxy.url(), Dialect().message(echo(text), reply_to=listener.url, message_id=new_id()))
        eventually(lambda: text in listener.texts)
    eventually(lambda: len(proxy.messages("in_doubt")), equals=1)
    stays(lambda: [(r.text, r.headers[FLAG]) for r in listener.requests],
          equals=[("a", None), ("b", None)])
