"""Who may call, what the target is shown, and where credentials never go."""

import base64
import hashlib
import os
import signal
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
import requests
import zeep
from zeep.wsse import UsernameToken

from support import (ROOT, Body, Dialect, Message, RmClient, answers, call, echo, endpoint,
                     eventually, get, plain, post, submit)
from support.envelopes import element, fault_xml, new_mailbox, orders_body
from support.raw import Wire, curl, post_from
from support.tls import Authority
from support.web import HOST

WSS = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss"
WSSE, WSU = f"{WSS}-wssecurity-secext-1.0.xsd", f"{WSS}-wssecurity-utility-1.0.xsd"
WSDL = ROOT / "wsdl/orders.wsdl"
STRANGER = "127.0.0.2"

PASSWORD = "alice's <pässword> & more"
OURS = "our <pässword> & more"
CALLERS = ('[endpoint.orders.caller.alice]\npassword.env = "ALICE"\n'
           '[endpoint.orders.caller.bob]\npassword.env = "BOB"\n')
LOGIN = {"username": "proxy", "password.env": "OURS"}
QUICK = {"acknowledgement_interval": 100, "base_retransmission_interval": 200}


@pytest.fixture(autouse=True)
def secrets(monkeypatch):
    for name, value in {"ALICE": PASSWORD, "BOB": "bob's", "OURS": OURS, "TOKEN": "t0ken"}.items():
        monkeypatch.setenv(name, value)


def basic(user="alice", password=PASSWORD):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def at(minutes):
    return (datetime.now(timezone.utc) + timedelta(minutes=minutes)).isoformat()


def digest(nonce, created, password):
    return base64.b64encode(hashlib.sha1(nonce + (created + password).encode()).digest()).decode()


def token(user="alice", password=PASSWORD, age=0):
    nonce, created = os.urandom(16), at(-age)
    return (f'<w:UsernameToken>{element("w:Username", user)}<w:Password Type="{WSS}-username-token-'
            f'profile-1.0#PasswordDigest">{digest(nonce, created, password)}</w:Password>'
            f'{element("w:Nonce", base64.b64encode(nonce).decode())}{element("u:Created", created)}'
            "</w:UsernameToken>")


def timestamp(created=0, expires=5):
    return (f'<u:Timestamp u:Id="time">{element("u:Created", at(created))}'
            f'{element("u:Expires", at(expires))}</u:Timestamp>')


def security(*content):
    return (f'<w:Security xmlns:w="{WSSE}" xmlns:u="{WSU}" s:mustUnderstand="1">{"".join(content)}'
            "</w:Security>")


def secured(*content, text="x"):
    return plain(echo(text), headers=security(*content))


def named(message, name):
    return message.values(f"s:Header//*[local-name() = '{name}']")


def guarded(rig, service, **settings):
    return rig.proxy(endpoint(service.url, **{"accept": "either"} | settings) + CALLERS)


def stored_bytes(proxy):
    return b"".join(file.read_bytes() for file in (proxy.folder / "data").rglob("*")
                    if file.is_file())


# Callers

def test_curl_logs_in_with_basic_when_it_is_challenged(rig, service):
    url, body = guarded(rig, service).url(), plain(echo("x")).body
    assert curl(url, body, "--anyauth", "--user", f"alice:{PASSWORD}").text == "x"

    wrong = [curl(url, body, "--user", user) for user in ("alice:bob's", "alice:", "eve:", ":")]
    assert {(r.status, r.fault_code, r.fault.reason) for r in wrong} == {
        (401, "FailedAuthentication", wrong[0].fault.reason)}
    assert [request.headers["Authorization"] for request in service.requests] == [None]


@pytest.mark.parametrize("use_digest", [False, True], ids=["text", "digest"])
def test_zeep_logs_in_with_a_username_token(rig, service, use_digest):
    proxy = guarded(rig, service, accept="plain", wsdl=str(WSDL), public_wsdl=True)
    session = requests.Session()
    session.trust_env = False

    def echo_as(password):
        client = zeep.Client(proxy.url() + "?wsdl", transport=zeep.Transport(session=session),
                             wsse=UsernameToken("alice", password, use_digest=use_digest))
        return client.service.Echo("x")

    assert echo_as(PASSWORD) == "x"
    with pytest.raises(zeep.exceptions.Fault, match="name or password is wrong"):
        echo_as("guess")
    [request] = service.requests
    assert named(request, "Security") == []


@pytest.mark.parametrize("size", [10, 300_000], ids=["row", "file"])
def test_a_callers_password_is_not_stored_or_passed_on(rig, service, size):
    service.down()
    proxy = guarded(rig, service, exchange="one-way")
    text_token = ("<w:UsernameToken><w:Username>bob</w:Username><w:Password>bob's</w:Password>"
                  "</w:UsernameToken>")
    post(proxy.url(), secured(text_token, text="a" * size).with_headers(basic("bob", "bob's")))

    stored = stored_bytes(proxy)
    assert b"a" * size in stored and b"bob's" not in stored and b"Basic" not in stored
    service.up()
    [request] = eventually(lambda: service.requests)
    assert named(request, "Security") == [] and request.headers["Authorization"] is None


def test_credentials_for_the_target_pass_beside_those_for_us(rig, service):
    url = guarded(rig, service).url()
    post(url, secured(token("carol")).with_headers(basic()))
    post(url, secured(token()).with_headers({"Authorization": "Bearer t"}))
    assert [(named(r, "Username"), r.headers["Authorization"]) for r in service.requests] == [
        (["carol"], None), ([], "Bearer t")]


@pytest.mark.parametrize("content, code, words", [
    (lambda: [token(age=6), timestamp()], "MessageExpired", "UsernameToken's Created"),
    (lambda: [token(age=-6), timestamp()], "MessageExpired", "check the clocks"),
    (lambda: [token(), timestamp(-2, -1)], "MessageExpired", "Expires"),
    (lambda: [token(), timestamp(6, 10)], "MessageExpired", "Timestamp's Created"),
    (lambda: [token()], "InvalidSecurity", "requires a WS-Security Timestamp"),
    (lambda: [token(), token("bob"), timestamp()], "InvalidSecurity", "more than one"),
    (lambda: [token().replace("w:Nonce", "w:Other")], "InvalidSecurityToken", "needs a Nonce"),
    (lambda: [token().replace("#PasswordDigest", "#PasswordText")], "UnsupportedSecurityToken",
     "#PasswordDigest"),
    (lambda: [token("eve", "")], "FailedAuthentication", "name or password"),
    (lambda: [timestamp()], "FailedAuthentication", "authenticate with a WS-Security"),
])
def test_a_bad_token_is_refused_with_its_cause(rig, service, content, code, words):
    proxy = guarded(rig, service, authenticate="username-digest", require_timestamp=True)
    response = post(proxy.url(), secured(*content()).with_headers(basic()))
    assert (response.status, response.fault_code) == (403, code) and words in response.fault.reason
    assert service.requests == []


def test_a_request_with_a_timestamp_gets_one_back(rig, service):
    url = guarded(rig, service).url()
    [expires] = named(post(url, secured(timestamp(), token())), "Expires")
    assert datetime.fromisoformat(expires) > datetime.now(timezone.utc)
    assert named(post(url, secured(token())), "Security") == []


def test_a_token_cannot_be_replayed(rig, service):
    url, once, keyed = guarded(rig, service).url(), token(), token()
    key = {"Idempotency-Key": "1"}
    assert [post(url, message).status for message in (
        secured(once), secured(once), secured(once, text="forged"),
        secured(keyed).with_headers(key), secured(keyed).with_headers(key), secured(keyed),
    )] == [200, 403, 403, 200, 200, 403]
    assert service.texts == ["x", "x"]


def test_an_rm_client_may_resend_with_the_same_token(rig, service):
    client = RmClient(guarded(rig, service).url(), offer=True, headers=basic()).open()
    client.acknowledge_replies = False
    client.headers, header = {}, security(token())
    asking = header + client.dialect.ack_requested(client.sequence)

    assert [client.send(echo("x"), 1, headers=h).text for h in (header, asking)] == ["x", "x"]
    assert "used before" in client.send(echo("x"), 2, headers=header).fault.reason
    assert "used before" in client.send(echo("forged"), 1, headers=header).fault.reason
    assert service.texts == ["x"]


def test_a_sequence_is_only_its_own_callers_from_wherever_it_calls(rig, service):
    client = RmClient(guarded(rig, service).url(), offer=True, headers=basic()).open()
    assert post_from(STRANGER, client.url,
                     client.message(echo("x")).with_headers(basic())).text == "x"

    client.headers = basic("bob", "bob's")
    attempts = [client.send(echo("x"), 1), client.request_ack(), client.close(), client.terminate()]
    assert [response.fault_code for response in attempts] == ["UnknownSequence"] * 4


def test_a_response_queue_is_only_its_own_callers(rig, service):
    url, mailbox = guarded(rig, service).url(), new_mailbox()
    post(url, Dialect().message(echo("mine"), message_id="urn:1",
                                reply_to=mailbox).with_headers(basic()))
    eventually(lambda: service.requests)

    assert RmClient(url, headers=basic("bob", "bob's")).poll(mailbox).body == b""
    eventually(lambda: RmClient(url, headers=basic()).poll(mailbox).text, equals="mine")


def test_a_ticket_is_only_its_own_callers(rig, service):
    proxy = guarded(rig, service, authenticate="username-digest")
    accepted = post(proxy.url(), secured(token()).with_headers({"Prefer": "respond-async"}))
    ticket = accepted.headers["Location"]

    eventually(lambda: get(ticket, basic()).text, equals="x")
    assert [get(ticket, headers).status
            for headers in ({}, basic("alice", "guess"), basic("bob", "bob's"))] == [401, 401, 404]


def test_the_tracking_service_knows_a_caller_by_its_token(rig, service):
    proxy = guarded(rig, service)
    ticket = call(proxy.url(), echo("x"), headers=basic() | {"Prefer": "respond-async"})
    question = Body('<GetStatus xmlns="urn:rmproxy:tracking">'
                    f'<ticket>{ticket.headers["Location"]}</ticket></GetStatus>')

    def ask(*content):
        return post(proxy.url("/rmproxy/tracking"), plain(question, headers=security(*content)))

    assert ask(token()).operation == "GetStatusResponse"
    assert "another caller's" in ask(token("bob", "bob's")).fault.reason
    assert ask().headers["WWW-Authenticate"].startswith("Basic")


def test_the_wsdl_is_for_callers_and_tells_them_how_to_log_in(rig, service):
    url = guarded(rig, service, authenticate=["username-digest", "basic"]).url() + "?wsdl"
    assert get(url).status == 401
    assert b"HashPassword" in get(url, basic()).body


def test_only_allowed_addresses_are_served(rig, service):
    proxy = rig.proxy(endpoint(service.url, allow_from=["127.0.0.0/31", "::1"]))
    forged = plain(echo("x")).with_headers({"X-Forwarded-For": HOST})

    refused = post_from(STRANGER, proxy.url(), forged)
    assert refused.status == 403 and f"{STRANGER} is not in" in refused.fault.reason
    assert post_from(STRANGER, proxy.url() + "?wsdl", Message(method="GET")).status == 403
    assert post(proxy.url(), forged).text == "x"
    assert [request.headers["X-Forwarded-For"] for request in service.requests] == [None]


def test_a_strangers_large_body_is_not_waited_for(rig, service):
    with Wire(guarded(rig, service, authenticate="basic").url()) as wire:
        wire.send(wire.head(plain(echo("x")), "Content-Length: 60000000") + b" " * 200_000)
        assert wire.response().headers["WWW-Authenticate"].startswith("Basic")


def test_only_a_trusted_proxy_speaks_for_a_caller(rig, service):
    proxy = rig.proxy(f'[server]\ntrusted_proxies = ["{HOST}"]\ncertificate_header = "X-Subject"\n'
                      + endpoint(service.url, allow_from=["192.0.2.7", STRANGER])
                      + '[endpoint.orders.caller.alice]\nsubject = "CN=alice"\n')

    def status(source, chain, subject="CN=alice"):
        headers = {"X-Forwarded-For": chain, "X-Subject": subject, "Forwarded": "for=forged"}
        return post_from(source, proxy.url(), plain(echo("x")).with_headers(headers)).status

    assert status(HOST, "198.51.100.1, 192.0.2.7") == 200
    assert [status(HOST, "192.0.2.7, 198.51.100.1"), status(HOST, "192.0.2.7", "CN=eve"),
            status(STRANGER, "192.0.2.7")] == [403] * 3
    [request] = service.requests
    assert [request.headers[name] for name in ("X-Forwarded-For", "X-Subject", "Forwarded")] == [
        "192.0.2.7", None, None]


# Callback addresses

@pytest.mark.parametrize("host, settings, source, is_target", [
    (HOST, {}, HOST, True), ("localhost", {}, HOST, True), ("localhost", {}, STRANGER, False),
    (HOST, {}, STRANGER, False), (HOST, {"replies_from": STRANGER}, STRANGER, True),
])
def test_only_the_target_may_open_or_leave_anything_at_the_callback_address(
        rig, service, host, settings, source, is_target):
    proxy = rig.proxy(endpoint(service.url.replace(HOST, host), **settings))

    class Sender(RmClient):
        def post(self, message):
            return post_from(source, self.url, message)

    sender = Sender(proxy.url("/rmproxy/callback/orders"))
    responses = [sender.create(), sender.poll(new_mailbox()),
                 sender.post(plain(echo("s" * 300_000)))]
    assert [response.status for response in responses] == ([200, 202, 202]
                                                           if is_target else [403] * 3)
    assert is_target or all("replies_from" in response.fault.reason for response in responses)
    eventually(lambda: b"s" * 1000 in stored_bytes(proxy), equals=is_target)


def test_a_reply_that_knows_our_message_id_is_taken_from_anywhere(rig):
    service = rig.service(answers.accept)
    proxy = rig.proxy(endpoint(service.url, policy={"reply_address": "callback"}))
    ticket = call(proxy.url(), echo("x"), headers={"Prefer": "respond-async"}).headers["Location"]
    [request] = eventually(lambda: service.requests)

    reply = Dialect.of(request).message(orders_body("EchoResponse", "y"),
                                        relates_to=request.message_id)
    assert post_from(STRANGER, request.reply_to, reply).status == 202
    eventually(lambda: get(ticket).text, equals="y")


# Targets

@pytest.mark.parametrize("settings, expected", [
    (LOGIN, basic("proxy", OURS)["Authorization"]), ({"bearer_token.env": "TOKEN"}, "Bearer t0ken"),
], ids=["basic", "bearer"])
def test_every_message_to_the_target_has_our_authorization(rig, settings, expected):
    partner = rig.rm_server(authorization=expected)
    proxy = rig.proxy(endpoint(partner.url, send="reliable", sequence="per-exchange", **settings))

    assert call(proxy.url(), echo("x"), headers={"Authorization": "Bearer own"}).text == "x"
    eventually(lambda: partner.received("TerminateSequence"))
    assert {tuple(r.headers.get_all("Authorization")) for r in partner.requests} == {(expected,)}


def test_every_transmission_has_a_token_of_its_own(rig, partner):
    partner.script(partner.handle, answers.drop)
    proxy = rig.proxy(endpoint(partner.url, send="reliable", sequence="per-exchange", policy=QUICK,
                               login="username-digest", **LOGIN))
    assert call(proxy.url(), echo("x")).text == "x"
    eventually(lambda: partner.received("TerminateSequence"))

    nonces = [base64.b64decode(named(request, "Nonce")[0]) for request in partner.requests]
    assert len(set(nonces)) == len(nonces) and len(partner.received("Echo")) == 2
    for request, nonce in zip(partner.requests, nonces):
        stamped, created = named(request, "Created")
        assert named(request, "Password") == [digest(nonce, created, OURS)]
        assert at(-1) < stamped < at(1) < named(request, "Expires")[0]


def test_our_token_takes_the_place_of_the_callers_in_its_security_header(rig):
    service = rig.service(lambda request: secured(timestamp()))
    proxy = rig.proxy(endpoint(service.url, login="username-token", **LOGIN))
    post(proxy.url(), secured(timestamp(-9, -4), token(), "<w:Other>kept</w:Other>"))

    [request] = service.requests
    assert len(named(request, "Security")) == 1 and named(request, "Expires")[0] > at(0)
    assert [named(request, name) for name in ("Username", "Password", "Other")] == [
        ["proxy"], [OURS], ["kept"]]
    assert named(call(proxy.url(), echo("x")), "Security") == []  # It was meant for the proxy.


def test_a_callers_callback_address_gets_no_credentials(rig, service):
    listener = rig.service(answers.accept)
    proxy = rig.proxy(endpoint(service.url, allow_callbacks=[listener.url, service.url], **LOGIN))
    for number, address in enumerate([listener.url, service.url + "/mine"]):
        post(proxy.url(),
             Dialect().message(echo("x"), message_id=f"urn:{number}", reply_to=address))

    replies = [*eventually(lambda: listener.requests),
               *eventually(lambda: service.received("EchoResponse"))]
    assert [reply.headers["Authorization"] for reply in replies] == [None, None]


def test_the_wsdl_of_a_guarded_target_turns_on_the_token_that_it_asks_for(rig, service):
    far = guarded(rig, service, accept="reliable", authenticate="username-digest")
    near = rig.proxy(endpoint(None, wsdl=far.url() + "?wsdl", username="alice",
                              **{"password.env": "ALICE"}))

    assert call(near.url(), echo("x")).text == "x"
    assert b"UsernameToken" not in get(near.url() + "?wsdl").body


@pytest.mark.parametrize("has_wsdl", [True, False])
def test_reach_takes_credentials_on_the_command_line(rig, service, has_wsdl):
    far = guarded(rig, service, accept="reliable") if has_wsdl else None
    url = far.url() if far else rig.rm_server(authorization=basic()["Authorization"]).url
    near = rig.proxy().quick_start("reach", url, "--set", "username=alice",
                                   "--set", "password.env=ALICE")

    assert call(near.url(), echo("x")).text == "x"
    assert ("Using port" if has_wsdl else "The partner speaks") in near.log


def test_a_backlog_on_expired_credentials_goes_out_with_new_ones(rig):
    service = rig.service(lambda request: Message(
        status=202 if request.headers["Authorization"] == "Bearer t0ken" else 401))
    settings = {"exchange": "one-way", "policy": QUICK}
    proxy = rig.proxy(endpoint(service.url, **settings))
    for text in "ab":
        call(proxy.url(), submit(text), headers={"Authorization": "Bearer expired"})
    eventually(lambda: service.requests)

    proxy.configure(endpoint(service.url, **settings, **{"bearer_token.env": "TOKEN"}))
    os.kill(proxy.pid, signal.SIGHUP)
    eventually(lambda: service.texts[-2:], equals=["a", "b"])


def test_a_target_that_faults_our_token_makes_no_dead_letters(rig, service):
    refusal = plain(Body(fault_xml("1.1", "Sender", "no", "w:FailedAuthentication")),
                    declarations=f' xmlns:w="{WSSE}"')
    refusal.status = 500
    service.script(lambda request: refusal)
    proxy = rig.proxy(endpoint(service.url, exchange="one-way", policy=QUICK,
                               login="username-token", **LOGIN))
    call(proxy.url(), submit("a"))
    eventually(lambda: service.texts, equals=["a", "a"])


# Secrets and signatures

def test_a_secret_is_shown_nowhere(rig):
    service = rig.service(answers.status(401))
    proxy = rig.proxy()
    (proxy.folder / "ours").write_bytes(b"\xef\xbb\xbfs3cr3t\r\n")
    proxy.configure(endpoint(service.url, exchange="one-way", username="proxy",
                             **{"password.file": "ours"}) + CALLERS).start()
    for password in ("wrong-s3cr3t", PASSWORD):
        call(proxy.url(), submit("x"), headers=basic("alice", password))
    sent = eventually(lambda: service.requests)[0].headers["Authorization"]
    assert sent == basic("proxy", "s3cr3t")["Authorization"]

    check = proxy.command("check", proxy.config)
    assert '{ env = "ALICE" }' in check.stdout
    pages = [proxy.admin(path).body for path in ("/", "/api/status", "/api/messages", "/metrics")]
    shown = b"".join([*pages, stored_bytes(proxy),
                      (proxy.log + check.stdout + check.stderr).encode()])
    for secret in ("s3cr3t", "pässword", sent, basic()["Authorization"]):
        assert secret.encode() not in shown
    for private in (proxy.folder / "data", proxy.token_file):
        assert private.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("lines, words", [
    ('username = "a"\npassword = "s3cr3t"', "a secret is not written here"),
    ('username = "a"\npassword.env = "UNSET_S3"', "no variable UNSET_S3"),
    ('username = "a"', "needs password"),
    ('login = "bearer"', "needs bearer_token"),
    ("allow_from = []", "is empty"),
    ('allow_from = "10.0.0.0/33"', "not an IP address or a range"),
    ('authenticate = "basic"', "that has a password"),
    ('caller = "alice"', "a table for each caller"),
    ("[endpoint.orders.caller.alice]", "needs a password, a subject or both"),
    ('[endpoint.orders.caller.alice]\nsubject = "CN=a"', "client_ca"),
])
def test_a_setting_that_would_not_protect_is_refused(rig, service, lines, words):
    proxy = rig.proxy().configure(endpoint(service.url) + lines)
    result = proxy.command("check", proxy.config)
    assert result.returncode == 1 and words in result.stderr and "s3cr3t" not in result.stderr


def xmlsec(folder: Path, document: bytes, *arguments: str):
    (folder / "message.xml").write_bytes(document)
    return subprocess.run(["xmlsec1", *arguments, "--id-attr:Id", "Body", "--id-attr:Id",
                           "Timestamp",
                           folder / "message.xml"], capture_output=True)


def signature_template(c14n):
    ds = "http://www.w3.org/2000/09/xmldsig#"
    references = "".join(
        f'<Reference URI="#{name}"><Transforms><Transform Algorithm="{c14n}"/></Transforms>'
        '<DigestMethod Algorithm="http://www.w3.org/2001/04/xmlenc#sha256"/>'
        "<DigestValue/></Reference>"
        for name in ("body", "time"))
    return (f'<Signature xmlns="{ds}"><SignedInfo><CanonicalizationMethod Algorithm="{c14n}"/>'
            '<SignatureMethod Algorithm="http://www.w3.org/2001/04/xmldsig-more#ecdsa-sha256"/>'
            f"{references}</SignedInfo><SignatureValue/></Signature>")


@pytest.mark.parametrize("c14n", ["http://www.w3.org/2001/10/xml-exc-c14n#",
                                  "http://www.w3.org/TR/2001/REC-xml-c14n-20010315"],
                         ids=["exclusive", "inclusive"])
def test_a_signed_body_and_timestamp_still_verify(rig, service, tmp_path, c14n):
    signer = Authority(tmp_path).issue("signer")
    template = secured(token(), timestamp(), signature_template(c14n), text="é \r\n &").body
    template = template.replace(b"<s:Body>", f'<s:Body xmlns:u="{WSU}" u:Id="body">'.encode())
    signed = xmlsec(tmp_path, template, "--sign", "--privkey-pem", signer.key).stdout
    far = rig.proxy(endpoint(service.url, accept="reliable", login="username-token", **LOGIN))
    near = rig.proxy(endpoint(far.url(), send="reliable") + CALLERS)

    assert post(near.url(), Message(signed)).status == 200
    [request] = service.requests
    verify = ["--verify", "--pubkey-cert-pem", signer.certificate]
    assert named(request, "Username") == ["proxy"]
    assert xmlsec(tmp_path, request.body, *verify).returncode == 0
    assert xmlsec(tmp_path, request.body.replace(b"&amp;</o", b"</o"), *verify).returncode != 0
