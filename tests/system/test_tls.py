"""TLS on both listeners and toward targets, with curl and openssl as the other end."""

import base64
import ssl
import subprocess

import pytest

from support import RmClient, call, echo, endpoint, eventually, plain, stays, submit
from support.envelopes import reference
from support.raw import curl
from support.tls import Authority, TlsService, Tunnel
from support.web import HOST

REQUEST = plain(echo("hello")).body


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="module")
def other_ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("other"))


@pytest.fixture(scope="module")
def server(ca):
    return ca.issue("server")


@pytest.fixture
def secure(rig, ca, server):
    """Starts a proxy that listens with TLS, and gives its address."""
    def start(tables):
        proxy = rig.proxy(f'[server]\ncertificate = "{server.certificate}"\nkey = "{server.key}"\n'
                          f'client_ca = "{ca.file}"\n{tables}')
        return f"https://localhost:{proxy.port}/orders"
    return start


def showing(ca, identity):
    return ["--cacert", ca.file, "--cert", identity.certificate, "--key", identity.key]


def test_the_listener_speaks_tls_12_and_13_and_nothing_older(secure, service, ca):
    url = secure(endpoint(service.url))
    assert curl(url, REQUEST, "--cacert", ca.file, "--tls-max", "1.2").text == "hello"
    assert curl(url, REQUEST, "--cacert", ca.file, "--tlsv1.3").text == "hello"
    assert curl(url.replace("https", "http"), REQUEST).status != 200

    old = subprocess.run(["openssl", "s_client", "-connect", url.split("/")[2], "-tls1_1",
                          "-cipher",
                          "DEFAULT@SECLEVEL=0"], input="", capture_output=True, text=True,
                         timeout=20)
    assert "alert protocol version" in old.stderr and len(service.requests) == 2


def test_the_admin_listener_speaks_tls(rig, service, ca, server):
    proxy = rig.proxy().configure(f'[admin]\ncertificate = "{server.certificate}"\n'
                                  f'key = "{server.key}"\n' + endpoint(service.url))
    url = f"https://{HOST}:{proxy.admin_port}/healthz"
    proxy._is_ready = lambda: curl(url, b"", "--get", "--cacert", ca.file).status == 200
    proxy.start()
    assert curl(url.replace("https", "http"), b"", "--get").status != 200


def test_a_caller_is_known_by_its_certificate(secure, service, ca, other_ca):
    url = secure(endpoint(service.url)
                 + '[endpoint.orders.caller.alice]\nsubject = "CN=alice,O=Example"\n')
    assert curl(url, REQUEST, *showing(ca, ca.issue("alice"))).text == "hello"

    unknown = curl(url, REQUEST, *showing(ca, ca.issue("bob")))
    assert unknown.status == 403 and "CN=bob,O=Example" in unknown.fault.reason
    assert "client certificate" in curl(url, REQUEST, "--cacert", ca.file).fault.reason
    assert curl(url, REQUEST, *showing(ca, other_ca.issue("alice"))).status == 0
    assert len(service.requests) == 1


def test_a_caller_with_a_certificate_and_a_password_must_show_both(secure, service, ca,
                                                                   monkeypatch):
    monkeypatch.setenv("ALICE", "secret")
    url = secure(endpoint(service.url) + '[endpoint.orders.caller.alice]\n'
                 'subject = "CN=alice,O=Example"\npassword.env = "ALICE"\n')
    certificate, password = showing(ca, ca.issue("alice")), ["--user", "alice:secret"]

    assert [curl(url, REQUEST, "--cacert", ca.file, *options).status
            for options in (certificate, password, certificate + password)] == [401, 401, 200]


def test_certificates_tell_callers_apart_on_an_open_endpoint(secure, service, ca):
    url = secure(endpoint(service.url, accept="reliable"))

    class Client(RmClient):
        def post(self, message):
            return self.absorb(curl(url, message.body, *showing(ca, identity)))

    identity = ca.issue("alice")
    client = Client(url).open()
    identity = ca.issue("bob")
    assert client.send(submit("forged")).fault_code == "UnknownSequence"


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_target_gets_its_name_and_our_certificate(rig, ca, server, version):
    service = rig.own(TlsService(server, ca.file, version))
    ours = ca.issue("proxy")
    proxy = rig.proxy(endpoint(service.url, ca=ca.file, client_certificate=ours.certificate,
                               client_key=ours.key))
    assert call(proxy.url(), echo("x")).text == "x" and service.server_names == ["localhost"]


@pytest.mark.parametrize("flaw, words", [
    ("authority", "certificate"), ("no ca", "certificate"), ("name", "mismatch"),
    ("our certificate", "certificate"),
])
def test_nothing_is_sent_when_a_certificate_does_not_hold(rig, ca, other_ca, server, flaw, words):
    identity = {"authority": other_ca.issue("server"),
                "name": ca.issue("elsewhere", "DNS:elsewhere.invalid")}.get(flaw, server)
    service = rig.own(TlsService(identity, ca.file if flaw == "our certificate" else None))
    proxy = rig.proxy(endpoint(service.url, ca=None if flaw == "no ca" else ca.file,
                               exchange="one-way"))

    call(proxy.url(), submit("x"))
    eventually(lambda: words in proxy.log)
    assert service.requests == []


def test_a_target_is_reached_through_an_http_proxy(rig, ca, server, monkeypatch):
    monkeypatch.setenv("PROXY_PASSWORD", "secret")
    service = rig.own(TlsService(server))
    tunnel = rig.own(Tunnel(service.port, "Basic " + base64.b64encode(b"us:secret").decode()))
    common = {"ca": ca.file, "proxy": tunnel.origin, "exchange": "one-way"}
    proxy = rig.proxy(endpoint(service.url, proxy_username="us", **common)
                      + 'proxy_password.env = "PROXY_PASSWORD"\n'
                      + endpoint(service.url, "anonymous", **common))

    call(proxy.url("/anonymous"), submit("refused"))
    call(proxy.url(), submit("passed"))
    eventually(lambda: "407" in proxy.log and service.texts, equals=["passed"])
    stays(lambda: service.texts, equals=["passed"])
    assert all(head.startswith(f"CONNECT localhost:{service.port} ") for head in tunnel.heads)
    assert service.requests[0].headers["Proxy-Authorization"] is None


def test_two_proxies_keep_a_sequence_that_uses_ssl(rig, secure, service, ca):
    url = secure(endpoint(service.url, accept="reliable"))
    proxy = rig.proxy(endpoint(url, send="reliable", ca=ca.file,
                               policy={"uses_sequence_ssl": True}))
    assert call(proxy.url(), echo("x")).text == "x"


def test_a_sequence_that_uses_ssl_cannot_be_made_or_used_without_it(rig, service):
    proxy = rig.proxy(f'[server]\ntrusted_proxies = "{HOST}"\n'
                      + endpoint(service.url, accept="reliable"))
    client = RmClient(proxy.url())
    create = client.dialect.message(
        client.dialect.control("CreateSequence", reference("rm:AcksTo", client.acks_to)),
        '<rm:UsesSequenceSSL s:mustUnderstand="1"/>', message_id="urn:create")
    https = {"X-Forwarded-Proto": "https"}

    assert "without TLS" in client.post(create).fault.reason
    client.post(create.with_headers(https))
    proxy.restart()
    assert client.send(submit("in the clear"), 1).fault_code == "UnknownSequence"
    client.post(client.message(submit("secure"), 1).with_headers(https))
    eventually(lambda: service.texts, equals=["secure"])
