"""Targets that log a connection in, as IIS does with NTLM and Negotiate, and TLS sessions."""

import base64
import http.client
import shutil
import socket
import ssl
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support import Message, Service, answers, call, echo, endpoint, eventually, plain, submit
from support.envelopes import orders_body
from support.raw import curl
from support.reloading import reload
from support.tls import Authority, TlsService
from support.web import HOST

USERS = ["ann", "bob", "cyd", "dee"]


def token(kind, content=b""):
    return base64.b64encode(b"NTLMSSP\0" + struct.pack("<I", kind) + content).decode()


class Windows(Service):
    """Answers each call with the name of the user that its connection is logged in as."""

    def __init__(self):
        self.logged_in = set()  # The users of the open connections.
        self._connection = threading.local()
        super().__init__(self._answer)

    def _serve(self, connection):
        self._connection.user = None
        self._connection.challenged = False
        super()._serve(connection)
        self.logged_in.discard(self._connection.user)

    def _answer(self, request):
        state = self._connection
        scheme, _, text = request.headers.get("Authorization", "").partition(" ")
        if text and (given := base64.b64decode(text))[8] == 1:
            state.challenged = True
            challenge = token(2, struct.pack("<HHII8s", 0, 0, 0, 0x8201, b"12345678"))
            return Message(b"", {"WWW-Authenticate": f"{scheme} {challenge}"}, 401)
        if text and (state.challenged or scheme != "NTLM"):
            state.user, = (user for user in USERS if user.encode("utf-16le") in given)
            self.logged_in.add(state.user)
        if not state.user:
            return Message(b"", {"WWW-Authenticate": "NTLM"}, 401)
        response = answers.reply(orders_body("EchoResponse", state.user))(request)
        persists = text and scheme in ("Negotiate", "Bearer")
        return response.with_headers({"Persistent-Auth": "true"} if persists else {})


class KeptCaller:
    """Makes all its calls over one connection."""

    def __init__(self, proxy):
        self._connection = http.client.HTTPConnection(HOST, proxy.port, timeout=20)

    def call(self, headers=None):
        request = plain(echo("who"))
        self._connection.request("POST", "/orders", request.body,
                                 dict(request.headers.items()) | (headers or {}))
        response = self._connection.getresponse()
        return Message(response.read(), response.getheaders(), response.status)

    def prove(self, user, scheme="NTLM", headers=None):
        proof = token(3, user.encode("utf-16le"))
        return self.call({"Authorization": f"{scheme} {proof}"} | (headers or {}))

    def log_in(self, user, headers=None):
        assert self.call(headers).headers["WWW-Authenticate"] == "NTLM"
        assert self.call({"Authorization": f"NTLM {token(1)}"} | (headers or {})).status == 401
        assert self.prove(user, headers=headers).text == user
        return self

    def close(self):
        self._connection.close()


@pytest.fixture
def windows(rig):
    return rig.own(Windows())


@pytest.mark.parametrize("scheme", ["Negotiate", "kerberos"])
def test_a_login_serves_its_own_caller_alone_and_ends_with_its_connection(rig, windows, scheme):
    proxy = rig.proxy(endpoint(windows.url))
    with closing(KeptCaller(proxy)) as ann:
        assert ann.prove("ann", scheme).text == "ann"
        assert call(proxy.url(), echo("who")).status == 401
        assert ann.call().text == "ann"
    eventually(lambda: windows.logged_in, equals=set())
    assert not any("Rmproxy-Connection" in request.headers for request in windows.requests)


def test_callers_log_in_with_three_legs_while_others_are_busy(rig, windows):
    proxy = rig.proxy(endpoint(windows.url))

    def session(user):
        with closing(KeptCaller(proxy)) as caller:
            if user:
                caller.log_in(user, {"Idempotency-Key": user})  # Each leg repeats the request.
            return {(response := caller.call()).status == 200 and response.text for _ in range(10)}
    callers = [*USERS, None, None]
    with ThreadPoolExecutor(len(callers)) as threads:
        assert list(threads.map(session, callers)) == [{user or False} for user in callers]


def test_a_login_outlasts_the_pools_idle_time(rig, windows):
    with closing(KeptCaller(rig.proxy(endpoint(windows.url))).log_in("ann")) as ann:
        time.sleep(2)
        assert ann.call().text == "ann"


def test_curl_logs_in_though_its_first_leg_has_no_body(rig, windows):
    proxy = rig.proxy(endpoint(windows.url) + 'add_headers = { X-Tenant = "7" }\n')
    assert curl(proxy.url(), plain(echo("who")).body, "--ntlm", "--user", "bob:x").text == "bob"
    assert not windows.requests[0].body and windows.requests[0].headers["X-Tenant"] == "7"


def test_a_caller_cannot_name_anothers_connection(rig, windows):
    proxy = rig.proxy(endpoint(windows.url))
    with closing(KeptCaller(proxy).log_in("ann")):
        stored = [proxy.api(f"messages/{each['id']}") for each in proxy.messages("replied")]
        name, = {header["value"] for each in stored for header in each.get("headers", [])
                 if header["name"] == "Rmproxy-Connection"}
        assert call(proxy.url(), echo("who"), headers={"Rmproxy-Connection": name}).status == 401


def test_a_balancers_connection_is_logged_in_for_one_sender_only(rig, windows):
    proxy = rig.proxy(f'[server]\ntrusted_proxies = ["{HOST}"]\n' + endpoint(windows.url))
    with closing(KeptCaller(proxy).log_in("ann", {"X-Forwarded-For": "192.0.2.1"})) as balancer:
        assert balancer.call({"X-Forwarded-For": "192.0.2.1"}).text == "ann"
        assert balancer.call({"X-Forwarded-For": "192.0.2.2"}).status == 401


def test_a_connection_that_persists_under_another_scheme_is_closed(rig, windows):
    proxy = rig.proxy(endpoint(windows.url))
    with closing(KeptCaller(proxy)) as ann:
        response = ann.prove("ann", "Bearer")
    assert response.text == "ann" and "Persistent-Auth" not in response.headers
    assert call(proxy.url(), echo("who")).status == 401


def test_a_control_message_leaves_no_login_behind(rig):
    partner = rig.rm_server()
    connections = []  # A thread serves one.

    def note(request, respond=partner.respond):
        connections.append((threading.current_thread(), request.headers.get("Authorization")))
        return respond(request)
    partner.respond = note
    proxy = rig.proxy(endpoint(partner.url, send="reliable", exchange="one-way"))
    for count, headers in enumerate([{"Authorization": "Negotiate YW5u"}, {}], 1):
        call(proxy.url(), submit("x"), headers=headers)
        eventually(lambda: len(partner.delivered), equals=count)
    assert partner.received("CreateSequence")[0].headers["Authorization"]
    assert not ({each for each, login in connections if login}
                & {each for each, login in connections if not login})


def test_a_login_works_through_another_node(cluster, windows):
    cluster.start(endpoint(windows.url), 2)
    with closing(KeptCaller(cluster.other()).log_in("ann")) as ann:
        assert [call(node.url(), echo("who")).status for node in cluster.nodes] == [401, 401]
        assert ann.call().text == "ann"
    eventually(lambda: windows.logged_in, equals=set())


class Recognising(TlsService):
    """Answers with the name in the client's certificate, which a resumed session keeps."""

    def __init__(self, *arguments):
        self._connection = threading.local()
        super().__init__(*arguments)
        self.answer = lambda request: answers.reply(
            orders_body("EchoResponse", self._connection.name))(request)

    def _serve(self, connection):
        with connection:
            secured = self._context.wrap_socket(connection.dup(), server_side=True)
            self._connection.name = secured.getpeercert()["subject"][-1][0][1]
            Service._serve(self, secured)


def test_no_tls_session_with_a_target_passes_to_another_certificate(rig, tmp_path):
    ca = Authority(tmp_path)
    service = rig.own(Recognising(ca.issue("server"), ca.file))
    ann, bob = ca.issue("ann"), ca.issue("bob")
    toml = "".join(endpoint(service.url, name, ca=ca.file, client_certificate=own.certificate,
                            client_key=own.key) for name, own in [("a", ann), ("b", bob)])
    proxy = rig.proxy(toml)
    assert [call(proxy.url(f"/{name}"), echo("who")).text for name in "aba"] == [
        "ann", "bob", "ann"]

    shutil.copy(bob.certificate, ann.certificate)
    shutil.copy(bob.key, ann.key)
    assert not reload(proxy, toml)
    assert call(proxy.url("/a"), echo("who")).text == "bob"


def test_no_callers_tls_session_outlives_a_reload(rig, service, tmp_path):
    ca = Authority(tmp_path)
    server, ann = ca.issue("server"), ca.issue("ann")
    toml = (f'[server]\ncertificate = "{server.certificate}"\nkey = "{server.key}"\n'
            f'client_ca = "{ca.file}"\n' + endpoint(service.url))
    proxy = rig.proxy(toml)
    context = ssl.create_default_context(cafile=ca.file)
    context.load_cert_chain(ann.certificate, ann.key)

    def connect(session=None):
        with context.wrap_socket(socket.create_connection((HOST, proxy.port), 20),
                                 server_hostname="localhost", session=session) as secured:
            secured.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            secured.recv(1)
            return secured.session, secured.session_reused
    session, _ = connect()
    assert connect(session)[1]
    assert not reload(proxy, toml)
    assert not connect(session)[1]
