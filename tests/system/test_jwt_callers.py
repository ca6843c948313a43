"""Callers that show a JWT."""

import time

import jwt
import pytest

from support import answers, call, echo, endpoint, eventually, get, submit
from support.oauth import Issuer, bearer, callers_of

ASYNC = {"Prefer": "respond-async"}


@pytest.fixture
def issuer(rig):
    return rig.own(Issuer())


def echo_with(proxy, token, text="x"):
    return call(proxy.url(), echo(text), headers=bearer(token))


def callers(service):
    return [request.headers["Rmproxy-Caller"] for request in service.requests]


def test_the_caller_is_the_subject_and_its_token_goes_no_further(rig, service, issuer):
    issuer.add_key("rsa", 2048)
    proxy = rig.proxy(endpoint(service.url) + callers_of(issuer.origin))
    tokens = [issuer.token(), issuer.token("rsa", "RS256", aud=["other", "orders"]),
              issuer.token("rsa", "PS384", sub="bob", exp=time.time() - 60),
              jwt.encode(issuer.claims(), issuer.keys["rsa"], "RS256")]

    assert echo_with(proxy, tokens[0], "x" * 200_000).status == 200
    assert [echo_with(proxy, token).text for token in tokens[1:]] == ["x"] * 3
    assert callers(service) == ["name:jwt:" + name for name in ("alice", "alice", "bob", "alice")]
    assert [request.headers["Authorization"] for request in service.requests] == [None] * 4
    stored = b"".join(file.read_bytes() for file in (proxy.folder / "data").glob("rmproxy.db*"))
    assert issuer.fetches == 1 and not any(token.encode() in stored for token in tokens)


def test_a_bad_token_is_refused_with_the_reason(rig, service, issuer):
    issuer.add_key("weak", 1024)
    proxy = rig.proxy(endpoint(service.url) + callers_of(issuer.origin))
    signed, _, signature = issuer.token().rpartition(".")
    for token, words in [
        (issuer.token(iss="https://other.invalid"), "another issuer"),
        (issuer.token(aud="orders2"), "another audience"),
        (issuer.token(aud=None), "another audience"),
        (issuer.token(exp=None), "no time of expiry"),
        (issuer.token(exp=time.time() - 400), "expired at"),
        (issuer.token(nbf=time.time() + 400), "good only from"),
        (issuer.token(sub=None), "no subject"),
        (issuer.token(sub="two\r\nlines"), "no subject"),
        (issuer.token("weak", "RS256"), "no key of the issuer"),
        (issuer.token(sub="bob").rpartition(".")[0] + "." + signature, "wrong signature"),
        (signed + ".", "the bearer token"),
        (jwt.encode(issuer.claims(), None, "none"), "RSA or ECDSA"),
        (jwt.encode(issuer.claims(), "shared", "HS256", {"kid": "first"}), "RSA or ECDSA"),
        (jwt.encode(issuer.claims(), issuer.keys["first"], "ES256", {"crit": ["x"], "x": 1}),
         "not a signed JWT"),
        *((garbage, "not a signed JWT") for garbage in ("opaque", "..", "e30.e30.e30", "MQ.e30.")),
    ]:
        refusal = echo_with(proxy, token)
        assert refusal.status == 401 and words in refusal.fault.reason, words
        assert "invalid_token" in refusal.headers["WWW-Authenticate"]
        assert get(proxy.url() + "?wsdl", bearer(token)).status == 401

    refusal = call(proxy.url(), echo("x"))
    assert (refusal.status, refusal.headers["WWW-Authenticate"]) == (401, 'Bearer realm="rmproxy"')
    assert get(proxy.url() + "?wsdl").status == 401
    assert get(proxy.url() + "?wsdl", bearer(issuer.token())).status == 200
    assert service.requests == []


def test_keys_rotate_and_are_fetched_at_a_bounded_rate(rig, service, issuer):
    proxy = rig.proxy(endpoint(service.url)
                      + callers_of(issuer.origin, jwks_url=issuer.origin + "/keys"))
    old, began = issuer.token(), time.monotonic()
    assert echo_with(proxy, old).status == 200
    issuer.keys.clear()
    issuer.add_key("second")

    eventually(lambda: echo_with(proxy, issuer.token("second")).status, equals=200)
    assert {echo_with(proxy, old).status for _ in range(10)} == {401}
    assert issuer.fetches <= 1 + time.monotonic() - began


def test_an_issuer_that_is_down_is_no_fault_of_the_caller(rig, service, issuer):
    issuer.down()
    proxy = rig.proxy(endpoint(service.url) + callers_of(issuer.origin))
    assert [echo_with(proxy, issuer.token()).status for _ in range(2)] == [503, 503]
    assert "cannot fetch the keys" in proxy.log

    issuer.up()
    eventually(lambda: echo_with(proxy, issuer.token()).status, equals=200)
    issuer.down()
    assert echo_with(proxy, issuer.token(sub="bob")).status == 200


def test_a_ticket_is_its_subjects_with_any_token_and_after_a_restart(rig, issuer):
    service = rig.service(answers.accept)
    proxy = rig.proxy(endpoint(service.url, exchange="one-way") + callers_of(issuer.origin))
    ticket = call(proxy.url(), submit("x"),
                  headers=bearer(issuer.token()) | ASYNC).headers["Location"]
    eventually(lambda: service.requests)
    proxy.restart()

    assert get(ticket, bearer(issuer.token(jti="new"))).status in (200, 202)
    assert get(ticket, bearer(issuer.token(sub="bob"))).status == 404
    assert get(ticket).status == 401


def test_a_subject_is_a_named_caller_only_if_that_admits_it(rig, service, issuer, monkeypatch):
    monkeypatch.setenv("ALICE", "hers")
    orders = (endpoint(service.url) + callers_of(issuer.origin)
              + '[endpoint.orders.caller.alice]\npassword.env = "ALICE"\n')
    apart = rig.proxy(orders)
    named = rig.proxy(orders + '[endpoint.orders.caller.shop]\njwt_subject = "7f3a"\n')

    assert echo_with(apart, issuer.token()).status == 200
    call(apart.url(), echo("x"), headers={"Authorization": "Basic YWxpY2U6aGVycw=="})
    assert [echo_with(named, issuer.token(sub=sub)).status
            for sub in ("7f3a", "alice", "shop")] == [200, 403, 403]
    assert callers(service) == ["name:jwt:alice", "name:alice", "name:shop"]


LOCAL = "http://127.0.0.1:1"


@pytest.mark.parametrize("lines, words", [
    (callers_of(LOCAL, audience=None), "audience: is missing"),
    (callers_of("urn:issuer"), "jwks_url: is missing"),
    (callers_of("http://login.invalid"), "could swap the keys"),
    (callers_of(LOCAL) + '[endpoint.orders.caller."jwt:a"]\njwt_subject = "b"', "cannot start"),
    ('[endpoint.orders.caller.a]\njwt_subject = "a"', "needs the endpoint's table jwt"),
], ids=range(5))
def test_a_check_that_is_unsound_is_refused(rig, lines, words):
    proxy = rig.proxy().configure(endpoint(LOCAL + "/service") + lines)
    result = proxy.command("check", proxy.config)
    assert result.returncode == 1 and words in result.stderr
