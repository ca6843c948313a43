"""What an operator sees and does through the JSON API."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from support import (Body, Dialect, RmClient, answers, call, echo, endpoint, eventually, get, plain,
                     post, stays, submit)
from support.reloading import reload

SLOW = {"base_retransmission_interval": "1h"}
WSSE = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"


def forward(rig, service, **settings):
    return rig.proxy(endpoint(service.url, exchange="one-way", **settings))


def send(proxy, *texts):
    for text in texts:
        assert call(proxy.url(), submit(text)).status == 202


def row(proxy, name="orders"):
    return next(one for one in proxy.api("status")["endpoints"] if one["name"] == name)


def ids(proxy, query):
    return [message["id"] for message in proxy.api("messages?" + query)["messages"]]


def finish(proxy, job):
    eventually(lambda: proxy.api(f"jobs/{job['id']}")["state"], equals="done")
    return proxy.api(f"jobs/{job['id']}")


def test_a_dead_letter_tells_its_story_and_is_delivered_by_a_retry(rig, service):
    service.script(answers.fault("Sender", "no such customer"))
    proxy = forward(rig, service)
    send(proxy, "a")
    [dead] = eventually(lambda: proxy.messages("dead"))
    assert "no such customer" in dead["cause"] and dead["actions"] == ["retry", "discard"]
    assert (row(proxy)["health"], row(proxy)["counts"]["dead"]) == ("attention", 1)

    assert "queued again" in proxy.api(f"messages/{dead['id']}/retry", "POST")["outcome"]
    eventually(lambda: proxy.messages("delivered"))
    assert service.texts == ["a", "a"] and "Rmproxy-Redelivery" not in service.requests[1].headers
    story = [event["text"] for event in proxy.api(f"messages/{dead['id']}")["story"]]
    assert story == ["accepted", dead["cause"], "an operator retried it",
                     "delivered, after 2 attempts"]
    assert proxy.api("status")["healthy"] and f"operator: message {dead['id']}" in proxy.log
    assert proxy.admin(f"/api/messages/{dead['id']}/retry", "POST").status == 409


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("verb, arrivals", [("retry", "aab"), ("discard", "ab")])
def test_a_blocked_lane_goes_on_in_order(rig, service, verb, arrivals, restart):
    service.script(answers.drop)
    proxy = forward(rig, service, in_doubt="hold")
    send(proxy, "a", "b")
    [held] = eventually(lambda: proxy.messages("in_doubt"))
    if restart:
        proxy.restart(kill=True)
    eventually(lambda: row(proxy)["health"], equals="blocked")

    proxy.api(f"messages/{held['id']}/{verb}", "POST")
    eventually(lambda: service.texts, equals=list(arrivals))
    assert service.requests[1].headers.get("Rmproxy-Redelivery") == {"retry": "1"}.get(verb)


def test_a_retried_call_keeps_its_reply_for_the_ticket(rig, service):
    service.script(answers.drop)
    proxy = rig.proxy(endpoint(service.url))
    ticket = call(proxy.url(), echo("x")).headers["Location"]
    [request] = proxy.messages("in_doubt")
    proxy.api(f"messages/{request['id']}/retry", "POST")
    eventually(lambda: get(ticket).text, equals="x")


def test_a_pause_a_discard_and_its_undoing_each_survive_a_crash(rig, service):
    proxy = forward(rig, service)
    proxy.api("endpoints/orders/pause", "POST")
    send(proxy, "a", "b", "c")
    first, second, _ = ids(proxy, "state=queued")
    for message in (first, second):
        proxy.api(f"messages/{message}/discard", "POST")
    proxy.restart(kill=True)
    assert ids(proxy, "state=discarded") == [first, second]
    proxy.api(f"messages/{first}/restore", "POST")
    proxy.restart(kill=True)
    assert (row(proxy)["health"], row(proxy)["backlog"]) == ("paused", 2)
    stays(lambda: service.texts, equals=[])

    proxy.api("endpoints/orders/resume", "POST")
    eventually(lambda: service.texts, equals=["c", "a"])


def test_a_bulk_action_takes_only_the_messages_with_that_cause(rig):
    service = rig.service(lambda request: answers.fault("Sender", request.text[0])(request))
    proxy = forward(rig, service)
    send(proxy, "a1", "b1", "a2", "a3")
    eventually(lambda: len(proxy.messages("dead")), equals=4)
    common, rare = proxy.api("causes")["causes"]
    assert (common["count"], rare["count"]) == (3, 1)

    service.answer = answers.accept
    job = proxy.api("messages/retry", "POST", {"state": "dead", "cause": common["cause"]})
    assert finish(proxy, job)["changed"] == 3
    eventually(lambda: service.texts[4:], equals=["a1", "a2", "a3"])
    assert ids(proxy, "state=dead") == [rare["first"]]


def test_a_backlog_larger_than_memory_is_paged_discarded_and_restored(rig, service):
    proxy = forward(rig, service)
    proxy.api("endpoints/orders/pause", "POST")
    texts = [str(number) for number in range(450)]
    send(proxy, *texts)
    seen, after = [], 0
    while after is not None:
        page = proxy.api(f"messages?state=queued&limit=170&after={after}")
        seen += [int(message["id"]) for message in page["messages"]]
        after = page["next"]
    assert len(seen) == 450 and seen == sorted(set(seen))

    assert finish(proxy, proxy.api("messages/discard?state=queued", "POST"))["changed"] == 450
    assert row(proxy)["backlog"] == 0
    assert finish(proxy, proxy.api("messages/restore?state=discarded", "POST"))["changed"] == 450
    proxy.api("endpoints/orders/resume", "POST")
    eventually(lambda: service.texts, equals=texts, timeout=60)


@pytest.mark.parametrize("method, path, status, cause", [
    ("POST", "messages/discard", 400, "'state' is required"),
    ("POST", "messages/discard?state=dead&endpont=x", 400, "no parameter"),
    ("POST", "messages/discard?state=dead&endpoint=x", 404, "no endpoint"),
    ("GET", "messages?state=ded", 400, "in_doubt, dead"),
    ("GET", "messages?limit=0", 400, "from 1 to 1000"),
    ("GET", "messages/12", 404, "no message 12"),
    ("GET", "messages/12/retry", 404, "GET /api lists"),
    ("POST", "messages/x/retry", 404, "not an id"),
    ("POST", "endpoints/%FF/pause", 404, "no endpoint"),
    ("POST", "messages/discard?state=dead&as_of=noon", 400, "must be a time"),
    ("POST", "endpoints/orders/pause?until=2001-01-01T00:00:00Z", 400, "in the future"),
    ("POST", "sequences/7/close", 404, "no sequence 7"),
])
def test_a_wrong_call_names_its_cause(rig, service, method, path, status, cause):
    response = forward(rig, service).admin("/api/" + path, method)
    assert response.status == status and cause in response.json["error"]


def test_a_message_is_found_by_any_of_its_identifiers_or_values(rig, service):
    proxy = forward(rig, service, accept="either")
    client = RmClient(proxy.url()).open()
    client.send(submit("other"))
    request = Dialect().message(submit("R&D 7"), message_id="urn:mine:1")
    ticket = post(proxy.url(), request).headers["Location"].rsplit("/", 1)[1]
    call(proxy.url(), submit("keyed"), headers={"idempotency-key": "K-1", "Cookie": "s=guess"})
    other, wanted, keyed = ids(proxy, "")
    sent_as = proxy.api(f"messages/{wanted}")["message_id"]

    for term in (wanted, ticket, sent_as, "urn:mine:1", "R&D 7", " R&D 7 "):
        assert ids(proxy, "search=" + quote(term)) == [wanted], term
    assert ids(proxy, "search=K-1") == [keyed]
    assert ids(proxy, "search=" + client.sequence) == [other]
    assert ids(proxy, "search=s%3Dguess") == ids(proxy, "search=%27%20OR%201") == []


def test_credentials_are_hidden_from_the_api_the_export_and_the_trace(rig, service):
    proxy = forward(rig, service)
    proxy.api("endpoints/orders/trace", "POST")
    security = (f"<w:Security xmlns:w='{WSSE}'><w:UsernameToken><w:Username>u</w:Username>"
                "<w:Password>hunter2</w:Password></w:UsernameToken></w:Security>")
    body = Body("<In xmlns='urn:x'><who>visible</who><passWord>hunter2</passWord></In>", "a:b")
    headers = {"Authorization": "Bearer hunter2", "Cookie": "s=hunter2", "X-Api-Key": "hunter2",
               "X-Tenant": "seven"}
    post(proxy.url(), plain(body, headers=security).with_headers(headers))
    [message] = eventually(lambda: proxy.messages("delivered"))

    shown = proxy.admin(f"/api/messages/{message['id']}").body.decode()
    for text in (shown, proxy.command("store", "export", "--hide-secrets").stdout, proxy.log):
        assert "hunter2" not in text and "visible" in text and "seven" in text
    assert service.requests[0].body.count(b"hunter2") == 2


def test_a_secret_that_is_cut_off_by_the_size_limit_stays_hidden(rig, service):
    proxy = forward(rig, service)
    call(proxy.url(), Body(f"<a><b>shown</b><Password>{'s3cr3t' * 20000}</Password></a>", "a:b"))
    body = proxy.api("messages/" + ids(proxy, "")[0])["body"]
    assert "shown" in body and "s3cr3t" not in body and "more bytes are not shown" in body


def test_the_trace_shows_all_four_messages_of_one_endpoint_only(rig, service):
    proxy = rig.proxy(endpoint(service.url) + endpoint(service.url, "other"))
    proxy.api("endpoints/orders/trace", "POST")
    call(proxy.url(), echo("watched"))
    call(proxy.url("/other"), echo("private"))
    proxy.api("endpoints/orders/untrace", "POST")
    call(proxy.url(), echo("private"))
    assert proxy.log.count("watched") == 4 and "private" not in proxy.log


def test_a_gap_is_shown_and_closing_its_sequence_releases_what_is_held(rig, service):
    proxy = forward(rig, service, accept="reliable")
    client = RmClient(proxy.url()).open()
    for number in (1, 3, 4):
        client.send(submit(str(number)), number)
    [sequence] = proxy.api("sequences")["sequences"]
    assert (sequence["ranges"], sequence["waiting"]) == ([[1, 1], [3, 4]], 2)
    assert row(proxy)["counts"]["held"] == 2 and row(proxy)["oldest_at"]

    proxy.api(f"sequences/{sequence['id']}/close", "POST")
    eventually(lambda: service.texts, equals=["1", "3", "4"])
    proxy.api(f"sequences/{sequence['id']}/terminate", "POST")
    assert client.send(submit("5"), 5).status >= 400


def test_an_outbound_sequence_shows_its_next_resend_and_resends_when_told(rig, partner):
    proxy = forward(rig, partner, send="reliable", policy=SLOW)
    send(proxy, "a")
    eventually(lambda: proxy.messages("delivered"))
    partner.script(answers.status(401))
    send(proxy, "b")
    eventually(lambda: row(proxy)["health"], equals="failing")
    [sequence] = proxy.api("sequences?endpoint=orders")["sequences"]
    assert (sequence["ranges"], sequence["highest"]) == ([[1, 1]], 2)
    assert sequence["next_resend_at"] > proxy.api("status")["now"]

    proxy.api(f"sequences/{sequence['id']}/retry", "POST")
    eventually(lambda: partner.texts, equals=["a", "b"])
    proxy.api(f"sequences/{sequence['id']}/close", "POST")
    eventually(lambda: partner.received("TerminateSequence"))


@pytest.mark.parametrize("mishap", ["gone", "hung", "paused"])
def test_terminate_ends_an_outbound_sequence_whose_partner_says_nothing(rig, partner, mishap):
    proxy = forward(rig, partner, send="reliable", policy=SLOW)
    send(proxy, "a")
    eventually(lambda: proxy.messages("delivered"))
    stall = answers.Stall(answers.drop)
    if mishap == "hung":
        partner.answer = stall
    else:
        partner.silent = True
    send(proxy, "b")
    eventually(lambda: partner.arrivals(2))
    if mishap == "gone":
        partner.down()
    elif mishap == "paused":
        proxy.api("endpoints/orders/pause", "POST")

    [sequence] = proxy.api("sequences")["sequences"]
    proxy.api(f"sequences/{sequence['id']}/terminate", "POST")
    eventually(lambda: proxy.api("sequences")["sequences"], equals=[])
    assert "an operator terminated" in proxy.messages("in_doubt")[0]["cause"]
    stall.release()


def test_what_was_acknowledged_before_a_restart_still_shows_so(rig, partner):
    proxy = forward(rig, partner, send="reliable", policy=SLOW)
    send(proxy, "a", "b")
    eventually(lambda: len(proxy.messages("delivered")), equals=2)
    partner.down()
    send(proxy, "c")
    eventually(lambda: proxy.messages("unacknowledged"))
    proxy.restart(kill=True)
    [sequence] = proxy.api("sequences")["sequences"]
    assert (sequence["ranges"], sequence["highest"]) == ([[1, 2]], 3)


def test_a_target_that_grants_no_sequence_in_time_is_slow(rig):
    stall = answers.Stall(answers.drop)
    proxy = forward(rig, rig.service(stall), send="reliable", delivery_timeout="1s", policy=SLOW)
    send(proxy, "a")
    eventually(lambda: row(proxy)["health"], equals="slow")
    assert proxy.command("status").returncode == 4
    stall.release()


def test_discarding_a_held_message_keeps_the_order_of_the_rest(rig, service):
    proxy = forward(rig, service, accept="reliable")
    client = RmClient(proxy.url()).open()
    for number in (2, 3):
        client.send(submit(str(number)), number)
    proxy.api(f"messages/{ids(proxy, 'state=held')[0]}/discard", "POST")
    client.send(submit("1"), 1)
    eventually(lambda: service.texts, equals=["1", "3"])


def test_discarding_an_unacknowledged_message_frees_those_behind_it(rig, partner):
    proxy = forward(rig, partner, send="reliable", policy=SLOW)
    send(proxy, "a")
    eventually(lambda: proxy.messages("delivered"))
    partner.script(answers.status(401))
    send(proxy, "b")
    eventually(lambda: row(proxy)["health"], equals="failing")
    proxy.api(f"messages/{ids(proxy, 'state=unacknowledged')[0]}/discard", "POST")
    send(proxy, "c")
    proxy.api("endpoints/orders/retry", "POST")
    eventually(lambda: partner.texts, equals=["a", "c"])


def test_retry_now_does_not_wait_for_the_timer(rig, service):
    service.script(answers.status(401))
    proxy = forward(rig, service, policy=SLOW)
    send(proxy, "a")
    eventually(lambda: row(proxy)["next_attempt_at"])
    assert "401" in row(proxy)["last_error"] and row(proxy)["oldest_at"]
    proxy.api("endpoints/orders/retry", "POST")
    eventually(lambda: row(proxy)["totals"]["delivered"], equals=1)


def test_each_setting_is_shown_with_its_origin(rig, service):
    settings = forward(rig, service, policy={"window": 7}).api("endpoints/orders")["settings"]
    by_name = {setting["name"]: setting for setting in settings}
    assert by_name["policy.window"]["value"] == "7"
    assert "rmproxy.toml" in by_name["policy.window"]["origin"]
    assert by_name["policy.in_order"]["origin"] == "default"


def test_a_reload_keeps_a_call_in_flight_and_a_bad_file_changes_nothing(rig, service):
    stall = answers.Stall()
    slow = rig.service(stall)
    proxy = rig.proxy(endpoint(slow.url))
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(call, proxy.url(), echo("slow"))
        eventually(lambda: slow.requests)
        reload(proxy, endpoint(service.url) + endpoint(service.url, "added"))
        stall.release()
        assert reply.result().text == "slow"
    assert call(proxy.url("/added"), echo("new")).text == "new"

    reload(proxy, endpoint(slow.url, acept="plain"))
    assert "acept" in proxy.api("status")["reload_failure"]
    assert call(proxy.url(), echo("old")).text == "old" and service.texts == ["new", "old"]


def test_a_removed_endpoints_messages_stay_visible_and_go_when_it_returns(rig, service):
    service.down()
    proxy = forward(rig, service)
    send(proxy, "a")
    reload(proxy, endpoint(service.url, "other"))
    for _ in range(2):
        assert row(proxy)["health"] == "removed"
        eventually(lambda: len(ids(proxy, "endpoint=orders&state=queued")), equals=1)
        proxy.restart()
    service.up()
    reload(proxy, endpoint(service.url, exchange="one-way"))
    eventually(lambda: service.texts, equals=["a"])


def test_the_history_is_bounded(rig, service):
    retention = "[retention]\nhistory_messages = 3\n"
    proxy = rig.proxy(endpoint(service.url, exchange="one-way") + retention)
    send(proxy, *"abcdefgh")
    eventually(lambda: len(service.texts), equals=8)
    eventually(lambda: len(ids(proxy, "")), equals=3)
