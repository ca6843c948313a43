"""Logging in at a target with OAuth2's client credentials."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ROOT, Message, answers, call, echo, endpoint, eventually, plain, post, submit
from support.envelopes import Dialect
from support.oauth import SECRET, OidcProvider, TokenServer, as_json, bearer, callers_of, login_at
from support.reloading import reload
from support.tls import Authority, TlsService

QUICK = {"acknowledgement_interval": 100, "base_retransmission_interval": 200}


@pytest.fixture(autouse=True)
def secrets(monkeypatch):
    monkeypatch.setenv("CLIENT_SECRET", SECRET)
    monkeypatch.setenv("WRONG", "wr0ng-s3cr3t")


@pytest.fixture
def tokens(rig):
    return rig.own(TokenServer())


def echoes(proxy, texts):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda text: call(proxy.url(), echo(text)).text, texts))


def status_text(proxy):
    return json.dumps(proxy.status())


def test_no_call_is_lost_while_a_real_servers_tokens_expire(rig, service):
    server = rig.program(OidcProvider(rig.folder, seconds=2))
    far = rig.proxy(endpoint(service.url, accept="reliable", clock_tolerance="1ms")
                    + callers_of(server.origin))
    login = {"scope": "orders", "parameters.resource": "urn:orders"}
    near = rig.proxy(endpoint(far.url(), send="reliable", policy=QUICK)
                     + login_at(server.origin, **login))
    sent, end = [], time.monotonic() + 3.5
    while time.monotonic() < end:
        texts = [str(len(sent) + n) for n in range(16)]
        assert echoes(near, texts) == texts
        sent += texts

    assert sorted(service.texts) == sorted(sent)
    assert 2 <= server.lines.count("granted") <= 8
    assert {(request.headers["Rmproxy-Caller"], request.headers["Authorization"])
            for request in service.requests} == {("name:jwt:proxy", None)}

    wrong = rig.proxy(endpoint(far.url(), exchange="one-way")
                      + login_at(server.origin, **login, **{"client_secret.env": "WRONG"}))
    call(wrong.url(), submit("x"))
    eventually(lambda: "invalid_client" in status_text(wrong))


@pytest.mark.parametrize("proof, requests", [("basic", 1), ("form", 2)])
def test_all_that_wait_share_one_token(rig, proof, requests):
    tokens = rig.own(TokenServer(proof, seconds="3599"))
    tokens.answer = answers.after(0.1, tokens.grant)
    service = rig.service(tokens.guard())
    proxy = rig.proxy(endpoint(service.url) + login_at(
        tokens.origin, scope="a b", **{"parameters.audience": "https://erp/?a&b"}))

    assert echoes(proxy, "abcdefgh") == list("abcdefgh")
    assert call(proxy.url(), echo("x"), headers=bearer("the caller's")).text == "x"
    assert (len(tokens.issued), len(tokens.forms), len(service.requests)) == (1, requests, 9)
    assert (tokens.forms[-1]["scope"], tokens.forms[-1]["audience"]) == ("a b", "https://erp/?a&b")


def test_a_renewal_holds_up_no_message(rig):
    tokens = rig.own(TokenServer(seconds=3))
    service = rig.service(tokens.guard())
    proxy = rig.proxy(endpoint(service.url) + login_at(tokens.origin))
    call(proxy.url(), echo("x"))
    tokens.answer = stall = answers.Stall(tokens.grant)

    eventually(lambda: call(proxy.url(), echo("x"), timeout=5).text and len(tokens.forms) == 2)
    stall.release()
    eventually(lambda: call(proxy.url(), echo("x")).text and len(tokens.issued) == 2
               and tokens.issued[1] in service.requests[-1].headers["Authorization"])


def test_a_refused_token_is_replaced_once(rig, tokens):
    ledger = answers.Ledger()
    service = rig.service(tokens.guard(ledger))
    proxy = rig.proxy(endpoint(service.url) + login_at(tokens.origin))
    for texts in ("a", "bcdefg", "hijklm"):
        assert echoes(proxy, texts) == list(texts)
        tokens.revoked.update(tokens.issued)
    assert (sorted(ledger.ran), len(tokens.issued)) == (list("abcdefghijklm"), 3)

    service.answer = answers.status(401)
    assert [call(proxy.url(), echo(text)).status for text in "xyz"] == [401] * 3
    assert len(tokens.issued) == 4


@pytest.mark.parametrize("trouble, words", [
    (answers.drop, "cannot get an OAuth2 token"),
    (answers.page(200), "HTTP 200 with no token; check token_url"),
    (lambda request: as_json({"error": "invalid_scope"}, 400), "invalid_scope; check scope"),
], ids=["dropped", "page", "scope"])
def test_messages_wait_for_the_token_server(rig, tokens, trouble, words):
    tokens.answer = trouble
    service = rig.service(tokens.guard())
    proxy = rig.proxy(endpoint(service.url, exchange="one-way", in_doubt="set-aside", policy=QUICK)
                      + login_at(tokens.origin))
    for text in "abc":
        assert call(proxy.url(), submit(text)).status == 202
    eventually(lambda: words in status_text(proxy))
    assert service.requests == []

    tokens.answer = tokens.grant
    eventually(lambda: service.texts, equals=list("abc"))
    assert not any(request.headers["Rmproxy-Redelivery"] for request in service.requests)


def test_a_reload_mends_a_wrong_secret_and_drops_the_token(rig, tokens):
    service = rig.service(tokens.guard())
    orders = endpoint(service.url, exchange="one-way", policy=QUICK)
    proxy = rig.proxy(orders + login_at(tokens.origin, **{"client_secret.env": "WRONG"}))
    call(proxy.url(), submit("a"))
    eventually(lambda: "invalid_client" in status_text(proxy))
    assert "check client_id and client_secret" in status_text(proxy)
    assert "s3cr3t" not in status_text(proxy) + proxy.log

    assert reload(proxy, orders + login_at(tokens.origin)) is None
    eventually(lambda: service.texts, equals=["a"])
    assert reload(proxy, orders + login_at(tokens.origin, scope="more")) is None
    call(proxy.url(), submit("b"))
    eventually(lambda: service.texts, equals=["a", "b"])
    assert service.requests[1].headers["Authorization"] == f"Bearer {tokens.issued[1]}"


def test_the_wsdl_is_fetched_with_the_token_and_a_callback_is_not(rig, tokens):
    service, listener = rig.service(tokens.guard()), rig.service(answers.accept)
    wsdl = (ROOT / "wsdl/orders.wsdl").read_bytes()
    service.answer_to_get = tokens.guard(lambda request: Message(wsdl))
    proxy = rig.proxy(endpoint(service.url, wsdl=service.url + "?wsdl", send="plain",
                               accept="plain", allow_callbacks=[listener.url])
                      + login_at(tokens.origin))
    post(proxy.url(), Dialect().message(echo("x"), message_id="urn:1", reply_to=listener.url))

    assert eventually(lambda: listener.requests)[0].headers["Authorization"] is None
    assert len(tokens.issued) == 1


def test_a_probe_has_the_token(rig, tokens):
    service = rig.service(answers.status(502))
    proxy = rig.proxy(endpoint(service.url, exchange="one-way") + login_at(tokens.origin))
    call(proxy.url(), submit("a"))
    assert tokens.admits(eventually(lambda: service.gets)[0])


def test_a_gateway_may_want_a_token_in_front_of_message_security(secured, tokens):
    pair = secured("message-username")
    pair.tap.meddle = tokens.guard(pair.tap.forward)
    pair.far.configure(pair.far_toml).start()
    pair.near.configure(pair.near_toml + login_at(tokens.origin)).start()
    for text in "ab":
        assert call(pair.near.url(), echo(text)).text == text
        tokens.revoked.update(tokens.issued)
    assert pair.service.texts == ["a", "b"]


def test_the_token_server_has_an_authority_of_its_own(rig, service, tmp_path):
    authority = Authority(tmp_path)
    server = rig.own(TlsService(authority.issue("localhost")))
    server.answer = lambda request: as_json({"access_token": "over-tls"})
    origin = f"https://localhost:{server.port}"
    orders = endpoint(service.url, exchange="one-way", policy=QUICK)
    proxy = rig.proxy(orders + login_at(origin))
    call(proxy.url(), submit("a"))
    eventually(lambda: "cannot get an OAuth2 token" in status_text(proxy))
    assert server.requests == []

    assert reload(proxy, orders + login_at(origin, ca=authority.file)) is None
    assert eventually(lambda: service.requests)[0].headers["Authorization"] == "Bearer over-tls"


def test_reach_asks_the_partner_with_a_token(rig, tokens):
    tokens.answer = lambda request: as_json({"access_token": "the-only-token"})
    partner = rig.rm_server(authorization="Bearer the-only-token")
    proxy = rig.proxy().quick_start(
        "reach", partner.url, "--set", f"oauth2.token_url={tokens.origin}/token",
        "--set", "oauth2.client_id=proxy", "--set", "oauth2.client_secret.env=CLIENT_SECRET",
        "--set", "oauth2.parameters.resource=urn:orders")

    assert call(proxy.url(), echo("x")).text == "x"
    assert "The partner speaks" in proxy.log and tokens.forms[-1]["resource"] == "urn:orders"


def test_neither_secret_nor_token_is_shown_or_stored(rig, tokens):
    service = rig.service(lambda request: answers.fault(
        "Sender", "no use: " + request.headers["Authorization"])(request))
    proxy = rig.proxy(endpoint(service.url) + login_at(tokens.origin))
    proxy.api("endpoints/orders/trace", "POST")
    fault = post(proxy.url(), plain(echo("x")).with_headers({"Idempotency-Key": "kept"}))
    assert "no use" in fault.fault.reason

    check = proxy.command("check", proxy.config).stdout
    assert '{ env = "CLIENT_SECRET" }' in check
    shown = b"".join([
        fault.body, (proxy.log + check).encode(),
        *(proxy.admin(path).body for path in ("/api/status", "/api/messages")),
        *(file.read_bytes() for file in (proxy.folder / "data").rglob("*") if file.is_file())])
    assert b"s3cr3t" not in shown and tokens.issued[0].encode() not in shown


LOCAL = "http://127.0.0.1:1"


@pytest.mark.parametrize("lines, words", [
    ('login = "oauth2"', "needs a table [endpoint.orders.oauth2]"),
    ('login = "basic"\n' + login_at(LOCAL), 'must be "oauth2"'),
    ('username = "a"\npassword.env = "WRONG"\n' + login_at(LOCAL), "goes with oauth2 only"),
    ('add_headers.Authorization.env = "WRONG"\n' + login_at(LOCAL), "also set by login"),
    (login_at(LOCAL, client_id=None), "client_id: is missing"),
    (login_at(LOCAL, **{"parameters.password": "x"}), "named like a secret"),
    (login_at("http://login.invalid"), "client_secret would travel in the clear"),
    (login_at(LOCAL) + '[server]\nlisten = "0.0.0.0:1"', "allow_anonymous"),
], ids=range(8))
def test_a_login_that_is_unsound_is_refused(rig, lines, words):
    proxy = rig.proxy().configure(endpoint(LOCAL + "/service") + lines)
    result = proxy.command("check", proxy.config)
    assert result.returncode == 1 and words in result.stderr
