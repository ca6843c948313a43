"""The proxy logs in by Negotiate and NTLM, and its callers by Negotiate."""

import base64
import hashlib
import re
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from logins import assert_kept_nowhere, clock_off_by, waits_because
from support import (ROOT, Message, answers, call, echo, endpoint, eventually, free_port, plain,
                     post, stays, submit)
from support.kerberos import PASSWORD, REALM, Apache, assignments
from support.programs import run, wcf
from support.reloading import reload
from support.tls import Authority, TlsService
from support.web import HOST

gssapi = pytest.importorskip("gssapi")

NTLM_USER = "EXAMPLE\\alice"


@pytest.fixture
def apache(rig, realm, service):
    def start(*arguments, origin=service.origin, **settings):
        return rig.program(Apache(rig.folder, realm, origin, *arguments, **settings))
    return start


def logging_in(target, username="alice", secret="RIGHT", **settings):
    password = f'password = {{ env = "{secret}" }}\n' if secret else ""
    return endpoint(target, username=username, **settings) + password


@pytest.fixture
def start(rig, realm):
    def started(toml, environment=None):
        proxy = rig.proxy()
        proxy.environment = (realm.environment("proxy") | {"RIGHT": PASSWORD, "WRONG": "guess-1"}
                             | (environment or {}))
        return proxy.configure(toml).start()
    return started


def users(service):
    return [request.headers["X-User"] for request in service.requests]


def call_at_once(proxy, count, path="/orders"):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda n: call(proxy.url(path), echo(str(n))).status, range(count)))


def test_one_ticket_serves_many_calls_and_no_secret_is_kept(realm, apache, service, start):
    gateway = apache()
    proxy = start(logging_in(gateway.url, login="negotiate"))
    before = realm.count("ISSUE")
    assert call_at_once(proxy, 8) == [200] * 8
    assert "WWW-Authenticate" not in call(proxy.url(), echo("x" * 2_000_000)).headers
    assert users(service) == [f"alice@{REALM}"] * 9
    eventually(lambda: gateway.requests, equals=["POST 200"] * 9)
    assert realm.count("ISSUE") - before == 2
    assert not Path(proxy.environment["KRB5CCNAME"]).exists()
    assert_kept_nowhere(proxy, PASSWORD)


def test_a_keytab_logs_a_sequence_in(realm, apache, partner, start):
    proxy = start(logging_in(apache(origin=partner.origin).url, "robot", None, send="reliable",
                             keytab=str(realm.folder / "robot.keytab")))
    assert call(proxy.url(), echo("hello")).text == "hello"
    assert partner.received("CreateSequence")[0].headers["X-User"] == f"robot@{REALM}"


def test_tickets_are_renewed_before_they_expire(apache, service, start):
    proxy = start(logging_in(apache().url, "brief", login="negotiate"))
    until = time.monotonic() + 2.2
    while time.monotonic() < until:
        assert call(proxy.url(), echo("again")).status == 200
        time.sleep(0.2)


@pytest.mark.parametrize("login", ["negotiate", "ntlm"])
def test_ntlm_logs_a_connection_in_once_and_for_one_identity(apache, service, start, login):
    gateway = apache("ntlmssp")
    proxy = start(logging_in(gateway.url, NTLM_USER, login=login)
                  + logging_in(gateway.url, "EXAMPLE\\bob", login=login, name="bobs")
                  + endpoint(gateway.url, name="open"))
    for path in ["/orders", "/bobs"] * 2:
        assert call(proxy.url(path), echo("x" * 1_000_000)).status == 200
        assert call(proxy.url("/open"), echo("who")).status == 401
    assert [user.rpartition("\\")[2] for user in users(service)] == ["alice", "bob"] * 2
    assert gateway.requests.count("HEAD 401") == 2
    assert call_at_once(proxy, 8) == [200] * 8


def test_the_challenge_chooses_the_login_and_the_account_s_tickets_are_not_used(
        realm, apache, service, start):
    proxy = start(logging_in(apache().url), realm.logged_in("bob"))
    assert call_at_once(proxy, 3) == [200] * 3
    assert users(service) == [f"alice@{REALM}"] * 3


@pytest.mark.parametrize("assertion, mechanism, user", [("Negotiate", "krb5", "alice"),
                                                        ("Ntlm", "ntlmssp", NTLM_USER)])
def test_a_guarded_wsdl_is_fetched_and_chooses_the_login(apache, service, start, assertion,
                                                         mechanism, user):
    gateway = apache(mechanism)
    policy = (f'<p:Policy xmlns:p="http://www.w3.org/ns/ws-policy"><h:{assertion}Authentication '
              'xmlns:h="http://schemas.microsoft.com/ws/06/2004/policy/http"/></p:Policy>')
    wsdl = (ROOT / "wsdl/orders.wsdl").read_text()
    service.documents["/orders?wsdl"] = wsdl.replace("<soap:binding", policy + "<soap:binding")
    proxy = start(logging_in(gateway.url, user, wsdl=gateway.url + "?wsdl", send="plain"))
    assert call(proxy.url(), echo("hello")).text == "hello"
    assert "POST 401" not in gateway.requests
    assert re.search(rf"login\W+{assertion.lower()}\b", proxy.command("check", proxy.config).stdout)


def test_reach_logs_in_to_ask_the_partner(rig, realm, apache, partner):
    proxy = rig.proxy()
    proxy.environment = realm.environment("proxy") | {"RIGHT": PASSWORD}
    proxy.quick_start("reach", apache(origin=partner.origin).url, "--set", "username=alice",
                      "--set", "password.env=RIGHT")
    assert partner.received("CreateSequence")[0].headers["X-User"] == f"alice@{REALM}"


def test_negotiate_is_ntlm_where_no_kdc_is_known(apache, service, start):
    proxy = start(logging_in(apache("ntlmssp").url, "alice@EXAMPLE", login="negotiate"))
    assert call(proxy.url(), echo("hello")).text == "hello"


def test_a_wrong_password_is_tried_once_and_a_reload_frees_the_messages(realm, apache, service,
                                                                        start):
    url = apache().url
    settings = {"login": "negotiate", "exchange": "one-way"}
    proxy = start(logging_in(url, secret="WRONG", **settings))
    before = realm.count("PREAUTH_FAILED")
    waits_because(proxy, "cannot log in as alice: the password is wrong")
    assert realm.count("PREAUTH_FAILED") - before == 1
    assert "guess-1" not in proxy.log
    reload(proxy, logging_in(url, **settings))
    eventually(lambda: service.texts, equals=["waits"])


def test_many_calls_try_a_wrong_ntlm_password_once(apache, service, start):
    gateway = apache("ntlmssp")
    proxy = start(logging_in(gateway.url, NTLM_USER, "WRONG", login="ntlm")
                  + logging_in(gateway.url, NTLM_USER, name="right", login="ntlm"))
    assert call_at_once(proxy, 8) == [401] * 8
    assert "the password is wrong" in str(proxy.status())
    eventually(lambda: gateway.requests, equals=["HEAD 401", "POST 401"])
    assert call(proxy.url("/right"), echo("hello")).text == "hello"


@pytest.mark.parametrize("settings, cause", [
    ({"username": "nobody"}, "as nobody: it is an unknown principal"),
    ({"username": "lapsed"}, "the password has expired"),
    ({"service_principal": "HTTP/none"}, f"HTTP/none@{REALM} is an unknown principal"),
    ({"service_principal": "HTTP/elsewhere"}, "check service_principal"),
    ({"username": NTLM_USER, "login": "ntlm"}, "the target does not take NTLM"),
])
def test_a_failure_is_named_and_the_message_waits(apache, service, start, settings, cause):
    waits_because(start(logging_in(apache().url, exchange="one-way",
                                   **{"login": "negotiate"} | settings)), cause)
    assert not service.requests


def test_a_clock_that_is_off_is_named(rig, realm, apache, start):
    environment = (realm.environment("skewed", "kdc_timesync = 0")
                   | clock_off_by(rig.proxy().is_sanitized, "+20m"))
    proxy = start(logging_in(apache().url, login="negotiate", exchange="one-way"), environment)
    waits_because(proxy, "our clock or the KDC's is off")


@pytest.mark.parametrize("offset, cause", [("+20m", "our clock or the target's is off"),
                                           ("+2d", "Ticket expired")])
def test_a_target_s_reason_is_named(rig, apache, start, offset, cause):
    gateway = apache(environment=clock_off_by(False, offset))
    waits_because(start(logging_in(gateway.url, login="negotiate", exchange="one-way")), cause)


def test_a_target_that_cannot_keep_ntlm_s_connection_is_named(apache, start):
    gateway = apache("ntlmssp", keep_alive="Off")
    waits_because(start(logging_in(gateway.url, NTLM_USER, login="ntlm", exchange="one-way")),
                  "must keep connections alive")


def test_a_silent_kdc_holds_up_no_other_endpoint(realm, service, start):
    with socket.create_server((HOST, port := free_port())) as kdc:
        proxy = start(logging_in(service.url, login="negotiate", exchange="one-way")
                      + endpoint(service.url, name="open"),
                      realm.environment("silent", kdc_port=port))
        assert call(proxy.url(), submit("waits")).status == 202
        kdc.settimeout(20)
        with kdc.accept()[0]:
            assert call(proxy.url("/open"), echo("x" * 500_000)).status == 200
    eventually(lambda: "no KDC answers" in str(proxy.status()))


class Protected(TlsService):
    """Checks the channel binding, as IIS does with Extended Protection."""

    def __init__(self, identity, bound_to):
        der = ssl.PEM_cert_to_DER_cert(Path(bound_to.certificate).read_text())
        self._binding = gssapi.raw.ChannelBindings(
            application_data=b"tls-server-end-point:" + hashlib.sha256(der).digest())
        self._connection = threading.local()
        self.hangs_up_on = None
        self.proof = lambda token: token  # What it shows of its last token.
        self.methods = []  # Of the requests with a token.
        super().__init__(identity)

    def respond(self, request):
        if "Authorization" in request.headers:
            self.methods.append(request.method)
            if request.method == self.hangs_up_on:
                return answers.drop(request)
        scheme, _, token = request.headers.get("Authorization", "Negotiate").partition(" ")
        context = vars(self._connection).pop("context", None) or gssapi.SecurityContext(
            usage="accept", channel_bindings=self._binding)
        try:
            answer = context.step(base64.b64decode(token)) if token else b""
            if context.complete:
                proof = base64.b64encode(self.proof(answer or b"")).decode()
                return super().respond(request).with_headers(
                    {"WWW-Authenticate": f"{scheme} {proof}"} if proof else {})
        except gssapi.exceptions.GSSError:
            answer = b""
        if answer:
            self._connection.context = context
            scheme += " " + base64.b64encode(answer).decode()
        return Message(b"", {"WWW-Authenticate": scheme}, 401)


@pytest.fixture
def protected(rig, realm, monkeypatch):
    for name, value in realm.acceptor_environment().items():
        monkeypatch.setenv(name, value)
    (folder := rig.folder / "ca").mkdir()
    authority = Authority(folder)
    own = authority.issue("own")

    def make(is_relayed=False):
        target = Protected(own, authority.issue("other") if is_relayed else own)
        return rig.own(target), authority.file
    return make


@pytest.mark.parametrize("user, login", [("alice", "negotiate"), (NTLM_USER, "negotiate"),
                                         (NTLM_USER, "ntlm")])
def test_a_login_is_bound_to_the_target_s_certificate(protected, start, user, login):
    target, ca = protected()
    relayed, _ = protected(is_relayed=True)
    proxy = start(logging_in(target.url, user, login=login, ca=ca)
                  + logging_in(relayed.url, user, login=login, ca=ca, name="relayed"))
    assert [call(proxy.url(), echo(text)).text for text in "ab"] == target.texts == ["a", "b"]
    assert call(proxy.url("/relayed"), echo("hello")).status == 401


@pytest.mark.parametrize("proof, is_required, doubt", [
    (lambda token: token, True, None), (lambda token: b"", False, None),
    (lambda token: b"", True, "it has no Kerberos proof"),
    (lambda token: token[:-1] + bytes([token[-1] ^ 1]), False, "its Kerberos proof is wrong")],
    ids=["right", "left-out", "missed", "wrong"])
def test_the_target_s_proof_is_checked(protected, start, proof, is_required, doubt):
    target, ca = protected()
    target.proof = proof
    proxy = start(logging_in(target.url, login="negotiate", ca=ca, require_mutual=is_required))
    response = call(proxy.url(), echo("hello"))
    assert doubt in response.fault.reason if doubt else response.text == "hello"


def test_a_target_that_wants_a_windows_login_never_sees_basic(rig, apache, start):
    link = rig.link(apache().url)
    assert call(start(logging_in(link.url)).url(), echo("hello")).text == "hello"
    assert [request.headers.get("Authorization", "none").split()[0]
            for request in link.requests if request.method == "POST"] == ["Negotiate"]


def test_only_a_leg_with_the_request_leaves_it_in_doubt(protected, start):
    target, ca = protected()
    proxy = start(logging_in(target.url, NTLM_USER, login="ntlm", ca=ca, exchange="one-way",
                             in_doubt="hold"))
    target.hangs_up_on = "HEAD"
    assert call(proxy.url(), submit("once")).status == 202
    eventually(lambda: target.methods.count("HEAD") > 1)
    assert not proxy.messages("in_doubt")
    target.hangs_up_on = "POST"
    eventually(lambda: proxy.messages("in_doubt"))
    stays(lambda: target.methods.count("POST") == 1, seconds=0.2)


@pytest.mark.parametrize("settings, complaint", [
    ('username = "a"\nkeytab = "rmproxy.toml"\nlogin = "ntlm"', "is for Kerberos"),
    ('keytab = "rmproxy.toml"', "needs username"),
    ("require_mutual = true", 'needs login = "negotiate"'),
    ('service_principal = "HTTP/x"', "needs username"),
    ('caller.ann.principal = "ann@X"', "needs [server] keytab"),
    ('username = "a"\nkeytab = "rmproxy.toml"\n[server]\nlisten = "0.0.0.0:1"', "its credentials"),
])
def test_settings_that_cannot_work_are_refused(rig, service, settings, complaint):
    proxy = rig.proxy().configure(endpoint(service.url) + settings)
    assert complaint in proxy.command("check", proxy.config).stderr


@pytest.fixture
def guarded(realm, service, start):
    return start(endpoint(service.url, accept="either")
                 + f'caller.ann.principal = "alice@{REALM}"\n'
                 f'[server]\nkeytab = "{realm.keytab}"\n')


def negotiate(proxy, environment, text, *options, path="/orders"):
    """All that curl tells of the exchange."""
    request = plain(echo(text))
    (body := proxy.folder.parent / "body").write_bytes(request.body)
    headers = [word for header in request.headers.items() for word in ("-H", ": ".join(header))]
    sent = [*headers, "--data-binary", f"@{body}"] if text else []
    return run("env", *assignments(environment), "curl", "-sv", "--noproxy", "*", "--negotiate",
               "-u", ":", *sent, *options, f"http://localhost:{proxy.port}{path}")


def test_a_caller_logs_in_with_its_ticket(realm, service, guarded):
    told = negotiate(guarded, realm.logged_in("alice"), "x" * 300_000)
    assert "< HTTP/1.1 200" in told and "< WWW-Authenticate: Negotiate o" in told
    request, = service.requests
    assert request.headers["Rmproxy-Caller"] == "name:ann"
    assert "Authorization" not in request.headers

    header = told.split("> Authorization: ")[-1].splitlines()[0]
    replayed = post(guarded.url(), plain(echo("again")).with_headers({"Authorization": header}))
    assert replayed.status == 401 and "Request is a replay" in guarded.log


def test_only_its_owner_gets_a_ticket_s_reply(realm, guarded):
    alice = realm.logged_in("alice")
    told = negotiate(guarded, alice, "later", "-H", "Prefer: respond-async")
    path = "/rmproxy/" + told.split("< Location: ")[1].splitlines()[0].split("/rmproxy/")[1]
    assert "< HTTP/1.1 403" in negotiate(guarded, realm.logged_in("bob"), "", path=path)
    eventually(lambda: "later" in negotiate(guarded, alice, "", path=path))


def test_wcf_s_client_logs_in(realm, service, guarded):
    run("env", *assignments(realm.logged_in("alice")), wcf(), guarded.url(), "1.1", "1.2", "echo",
        3, "--negotiate")
    assert [request.headers["Rmproxy-Caller"] for request in service.requests] == ["name:ann"] * 3


def test_other_callers_are_refused(realm, service, guarded):
    asked = call(guarded.url(), echo("nobody"))
    assert (asked.status, asked.headers["WWW-Authenticate"]) == (401, "Negotiate")
    for token in ["", "!", "AAAA", base64.b64encode(b"NTLMSSP\0\1\0\0\0").decode()]:
        request = plain(echo("garbled")).with_headers({"Authorization": f"Negotiate {token}"})
        assert post(guarded.url(), request).status == 401
    assert f"no caller has the principal bob@{REALM}" in negotiate(
        guarded, realm.logged_in("bob"), "stranger")
    ntlm = realm.acceptor_environment() | {"NTLMUSER": NTLM_USER}
    assert "< HTTP/1.1 200" not in negotiate(guarded, ntlm, "by NTLM")
    assert not service.requests
