"""Users of one host stay apart, and each stays itself when its credentials change."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import (RmClient, answers, call, echo, endpoint, eventually, get, plain, post, stays,
                     submit)
from support.envelopes import MAILBOX_PREFIX, new_id
from support.users import Accounts, Browser, basic, bearer, jwt
from support.web import TransportError

KEY = {"Idempotency-Key": "order-7"}
RENEWALS = pytest.mark.parametrize("old, new", [
    (bearer("ann", 1), bearer("ann", 2)), (basic("ann", "old"), basic("ann", "new")),
    (jwt("ann", 1), jwt("ann", 2))],
    ids=["token", "password", "jwt"])


@RENEWALS
def test_a_key_under_renewed_credentials_runs_once_and_its_ticket_works(rig, service, old, new):
    proxy = rig.proxy(endpoint(service.url))
    ticket = call(proxy.url(), echo("the reply"),
                  headers=KEY | old | {"Prefer": "respond-async"}).headers["Location"]
    eventually(lambda: service.texts)
    proxy.restart()

    again = call(proxy.url(), echo("the reply"), headers=KEY | new)

    assert again.status == 409 and "not sent again" in again.fault.reason
    assert b"the reply" not in again.body and ticket.rpartition("-")[2].encode() not in again.body
    assert get(ticket, new).text == "the reply"
    assert service.texts == ["the reply"]


@pytest.mark.parametrize("first, second", [
    ({"Cookie": "who=ann"}, {"Cookie": "who=bob"}), ({"Cookie": "who=ann"}, {}),
    ({}, {"Cookie": "who=bob"}),
    ({"X-Api-Key": "ann"}, {"X-Api-Key": "bob"}), ({}, bearer("bob")),
    (basic("ann"), basic("bob"))])
def test_a_key_gives_no_reply_to_another_user(rig, service, first, second):
    url = rig.proxy(endpoint(service.url)).url()
    assert call(url, echo("same"), headers=KEY | first).text == "same"
    assert call(url, echo("same"), headers=KEY | second).status == 409
    assert call(url, echo("other"), headers=KEY | second).text == "other"
    assert call(url, echo("same"), headers=KEY | first).text == "same"
    assert service.texts == ["same", "other"]


def test_a_key_that_was_turned_away_is_sent_with_the_new_token(rig, service):
    service.script(answers.status(401))
    url = rig.proxy(endpoint(service.url)).url()
    assert call(url, echo("x"), headers=KEY | bearer("ann", 1)).status == 401
    assert call(url, echo("x"), headers=KEY | bearer("ann", 2)).text == "x"


@RENEWALS
def test_a_sequence_and_its_response_queue_outlast_credentials(rig, service, old, new):
    proxy = rig.proxy(endpoint(service.url, accept="either"))
    client = RmClient(proxy.url(), offer=True, headers=old).open()
    assert client.send(echo("1")).text == "1"
    poller = RmClient(proxy.url(), reply_to=MAILBOX_PREFIX + new_id(), headers=old)
    poller.post(
        poller.dialect.message(echo("later"), message_id=new_id(), reply_to=poller.reply_to))
    proxy.restart()

    client.headers = poller.headers = new
    assert client.send(echo("2")).text == "2"
    assert client.send_ack().status == 202
    assert client.terminate().fault is None
    eventually(lambda: poller.poll().text, equals="later")
    assert [request.headers["Authorization"] for request in service.requests
            if request.text != "later"] == [old["Authorization"], new["Authorization"]]


@RENEWALS
@pytest.mark.parametrize("restarts", [False, True])
def test_messages_keep_their_order_when_credentials_change(rig, old, new, restarts):
    service = rig.service(answers.after(0.02))
    proxy = rig.proxy(endpoint(service.url, exchange="one-way"))
    proxy.api("endpoints/orders/pause", "POST")
    for number in range(8):
        call(proxy.url(), submit(str(number)), headers=old if number < 4 else new)
    if restarts:
        proxy.restart()
    proxy.api("endpoints/orders/resume", "POST")
    eventually(lambda: service.texts, equals=list("01234567"))


def test_a_token_that_is_refused_holds_up_no_other(rig):
    service = rig.service(lambda request: (
        answers.status(401) if "ann" in request.headers["Authorization"] else answers.accept
    )(request))
    proxy = rig.proxy(endpoint(service.url, exchange="one-way"))
    call(proxy.url(), submit("ann's"), headers=bearer("ann"))
    call(proxy.url(), submit("bob's"), headers=bearer("bob"))
    eventually(lambda: len(proxy.messages("delivered")), equals=1)
    stays(lambda: len(proxy.messages("queued")), equals=1, seconds=0.2)


@pytest.mark.parametrize("forged", ["Rmproxy-Caller", "rmproxy_caller"])
def test_the_service_learns_who_called_and_no_caller_can_say_otherwise(rig, service, monkeypatch,
                                                                       forged):
    monkeypatch.setenv("ANN", "secret")
    proxy = rig.proxy(endpoint(service.url, "open") + endpoint(service.url)
                      + 'caller.ann.password.env = "ANN"\n')
    for path, headers in [("/orders", basic("ann")), ("/open", {}), ("/open", basic("admin"))]:
        post(proxy.url(path), plain(echo("x")).with_headers(headers | {forged: "name:admin"}))
    assert [[value for name, value in request.headers.items() if "caller" in name.lower()]
            for request in service.requests] == [["name:ann"], ["127.0.0.1"], ["127.0.0.1"]]


def act_as(user, url, seed):
    """Logs in by cookie, Basic or bearer, and calls. Returns who each reply took the user for."""
    chance, browser, way = random.Random(f"{seed} {user}"), Browser(), user.split("-")[0]

    def attempt(body, headers):
        try:
            return browser.call(url, body, headers)
        except TransportError:
            time.sleep(0.05)

    while way == "cookie" and not ((reply := attempt(f"login {user}", {})) and reply.text):
        pass
    names = []
    for number in range(40):
        headers = {"basic": basic(user, str(number // 10)), "bearer": bearer(user, number // 10)}
        # The same keys, and at times the same Body, as every other user.
        text = chance.choice([f"{user} {number}", f"anybody {number}"])
        key = {"Idempotency-Key": str(number)} if chance.random() < 0.5 else {}
        reply = attempt(echo(text), headers.get(way, {}) | key)
        names += [reply.text] if reply and reply.text else []
        time.sleep(chance.random() * 0.05)
    return names


@pytest.mark.parametrize("seed", [1, 2])
def test_the_service_never_sees_one_user_as_another(rig, seed):
    accounts = Accounts()
    far = rig.proxy(endpoint(rig.service(accounts).url, accept="reliable"))
    near = rig.proxy(endpoint(far.url(), send="reliable"))
    users = [f"{way}-{number}" for way in ("cookie", "basic", "bearer", "nobody")
             for number in range(4)]
    chance = random.Random(seed)
    with ThreadPoolExecutor(len(users)) as pool:
        results = [pool.submit(act_as, user, near.url(), seed) for user in users]
        for proxy in chance.sample([near, far, near], 3):
            ran = len(accounts.ran)
            eventually(lambda: len(accounts.ran) > ran + 30 or all(each.done() for each in results))
            proxy.restart(kill=chance.random() < 0.5)

    def known_as(user):
        return "nobody" if user.startswith("nobody") else user

    assert {user: set(names.result()) for user, names in zip(users, results)} == {
        user: {known_as(user)} for user in users}
    signed = [(text.split()[0], user) for text, user in accounts.ran if text.split()[0] in users]
    assert len(signed) > 100 and all(known_as(sender) == user for sender, user in signed)
