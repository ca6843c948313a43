"""Tickets, over HTTP and through the tracking service."""

import pytest
import zeep

from support import (Dialect, Message, answers, call, echo, endpoint, eventually, get, plain, post,
                     stays, submit)
from support.envelopes import Body
from support.later import ASYNC, example, outcome

TRACKING = "urn:rmproxy:tracking"


def tracking(proxy):
    client = zeep.Client(proxy.url("/rmproxy/tracking?wsdl"))
    client.transport.session.trust_env = False
    return client.service


def question(content, operation="GetStatus"):
    return Body(f'<{operation} xmlns="{TRACKING}">{content}</{operation}>', "urn:question")


def test_the_example_gives_a_ticket_on_request_and_on_a_timeout(rig, service):
    service.answer = stall = answers.Stall()
    proxy = rig.proxy(example("tickets", {9000: service.origin}))
    accepted = call(proxy.url("/reports"), echo("a"), headers=ASYNC)
    assert (accepted.status, accepted.headers["Preference-Applied"]) == (202, "respond-async")
    timed_out = call(proxy.url("/reports"), echo("b"))
    assert "outcome unknown" in timed_out.fault.reason
    tickets = [accepted.headers["Location"], timed_out.value("//*[local-name() = 'Location']")]
    assert [get(ticket).status for ticket in tickets] == [202, 202]

    stall.release()
    assert [outcome(ticket).text for ticket in tickets] == ["a", "b"]
    proxy.restart(kill=True)
    assert [get(ticket).text for ticket in tickets] == ["a", "b"]


@pytest.mark.parametrize("headers", [[("Prefer", "wait=5, Respond-Async")],
                                     [("Prefer", "return=minimal"), ("prefer", "respond-async")]])
def test_the_preference_may_stand_among_others(rig, service, headers):
    proxy = rig.proxy(endpoint(service.url))
    request = plain(echo("a"))
    assert post(proxy.url(), Message(request.body, request.headers.items() + headers)).status == 202


def test_a_one_way_caller_learns_what_became_of_its_message(rig, service):
    service.down()
    service.script(answers.accept, answers.fault("Sender", "no such item"))
    proxy = rig.proxy(endpoint(service.url, exchange="one-way"))
    good, bad = [call(proxy.url(), submit(text)).headers["Location"] for text in "ab"]
    assert get(good).status == 202
    service.up()
    assert (outcome(good).status, outcome(good).json["state"]) == (200, "delivered")
    assert "not delivered" in outcome(bad).fault.reason and "no such item" in get(bad).fault.reason


@pytest.mark.timing
def test_a_ticket_outlives_the_history_and_then_expires(rig, service):
    proxy = rig.proxy('[retention]\nhistory_messages = 0\noutcomes = "4s"\n'
                      + endpoint(service.url))
    ticket = call(proxy.url(), echo("a"), headers=ASYNC).headers["Location"]
    assert outcome(ticket).text == "a"
    stays(lambda: get(ticket).text, equals="a", seconds=2)
    eventually(lambda: get(ticket).status, equals=404)


def test_a_ticket_needs_its_secret_and_its_caller(rig, service):
    proxy = rig.proxy(endpoint(service.url))
    mine = {"Authorization": "Basic YTph"}
    ticket = call(proxy.url(), echo("a"), headers=ASYNC | mine).headers["Location"]
    eventually(lambda: get(ticket, mine).text, equals="a")
    assert get(ticket).status == get(ticket, {"Authorization": "Basic Yjpi"}).status == 404
    for wrong in [ticket[:-1] + "x", ticket.rpartition("-")[0], ticket.rpartition("/")[0] + "/0"]:
        assert get(wrong, mine).status == 404
    assert ticket.rpartition("-")[2] not in repr(service.requests[0].headers.items())


def test_zeep_follows_a_ticket_through_the_tracking_service(rig, service):
    service.answer = stall = answers.Stall()
    proxy = rig.proxy(endpoint(service.url))
    url = call(proxy.url(), echo("Grüße <&>"), headers=ASYNC).headers["Location"]
    tracker = tracking(proxy)
    assert tracker.GetStatus(url).outcome == "pending" and tracker.GetReply(url).reply is None

    stall.release()
    over_http = outcome(url)
    answer = tracker.GetReply(url.rpartition("/")[2])
    assert (answer.status.outcome, answer.reply.httpStatus) == ("replied", 200)
    assert answer.reply.contentType == over_http.headers["Content-Type"]
    assert answer.reply.content == over_http.body and over_http.text == "Grüße <&>"
    with pytest.raises(zeep.exceptions.Fault, match="ticket is unknown"):
        tracker.GetStatus(url + "0")


def test_the_tracking_service_gives_a_cause_as_text(rig, service):
    service.script(answers.fault("Sender", "Größe <b> & more"),
                   answers.status(400, b"bad \x01\xff bytes", {"Content-Type": "text/plain"}))
    proxy = rig.proxy(endpoint(service.url, exchange="one-way"))
    tickets = [call(proxy.url(), submit(text)).headers["Location"] for text in "ab"]
    outcome(tickets[1])
    first, second = [tracking(proxy).GetStatus(ticket) for ticket in tickets]
    assert (first.outcome, first.state) == (second.outcome, second.state) == ("not-delivered",
                                                                              "dead")
    assert "Größe <b> & more" in first.cause


@pytest.mark.parametrize("soap", ["1.1", "1.2"])
def test_the_tracking_service_answers_as_it_was_asked(rig, service, soap):
    proxy = rig.proxy(endpoint(service.url, exchange="one-way"))
    ticket = call(proxy.url(), submit("a")).headers["Location"]
    outcome(ticket)
    request = Dialect(soap=soap).message(question(f"<ticket>\n {ticket}\n</ticket>"),
                                         message_id="urn:question")
    response = post(proxy.url("/rmproxy/tracking"), request)
    assert (response.soap, response.relates_to) == (soap, "urn:question")
    assert response.value("s:Body/*/*/*[local-name() = 'outcome']") == "delivered"


@pytest.mark.parametrize("body, cause", [
    (question(""), "contract"), (question("", "Cancel"), "GetStatus and GetReply"),
    (question("<ticket>"), "XML"), (question(f"<ticket>{'1' * 70000}</ticket>"), "larger")],
    ids=["no ticket", "no such operation", "not XML", "too large"])
def test_the_tracking_service_names_what_is_wrong_with_a_question(rig, service, body, cause):
    proxy = rig.proxy(endpoint(service.url))
    fault = call(proxy.url("/rmproxy/tracking"), body).fault
    assert fault.codes[0] == "Sender" and cause in fault.reason
