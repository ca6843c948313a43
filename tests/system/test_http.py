"""HTTP/1.1 as real clients and services speak it."""

import socket
import time

import pytest

from support import Message, RmClient, Service, answers, call, echo, endpoint, get, plain
from support.raw import Wire, curl
from support.web import HOST

REQUEST = plain(echo("hello"))


@pytest.fixture
def proxy(rig, service):
    return rig.proxy(endpoint(service.url))


def test_connections_are_kept_alive_on_both_sides(rig):
    class Counting(Service):
        connections = 0

        def _serve(self, connection):
            self.connections += 1
            super()._serve(connection)

    service = rig.own(Counting())
    with Wire(rig.proxy(endpoint(service.url)).url()) as wire:
        assert [wire.exchange(plain(echo(text))).text for text in "abcde"] == list("abcde")
        assert wire.exchange(Message("not XML")).fault
        assert wire.exchange(REQUEST).text == "hello"
    assert service.connections == 1


def test_pipelined_requests_are_answered_in_order(proxy):
    with Wire(proxy.url()) as wire:
        first = plain(echo("first"))
        second = plain(echo("other")).with_headers({"Connection": "close"})
        wire.send(wire.head(first) + first.body + wire.head(second) + second.body)
        both = wire.socket.makefile("rb").read()
    assert both.count(b"HTTP/1.1 200") == 2 and both.index(b"first") < both.index(b"other")


def test_a_chunked_body_may_come_in_any_pieces(proxy, service):
    with Wire(proxy.url()) as wire:
        wire.send(wire.head(REQUEST, "Transfer-Encoding: chunked"))
        for start in range(0, len(REQUEST.body), 27):
            piece = REQUEST.body[start:start + 27]
            wire.send(b"%X;note=1\r\n%s\r\n" % (len(piece), piece))
        assert wire.send(b"0\r\nAuthorization: late\r\n\r\n").response().text == "hello"
    assert service.requests[0].headers["Authorization"] is None


@pytest.mark.parametrize("options", [
    ["--header", "Transfer-Encoding: chunked"], ["--http1.0"], ["--http2"],
    ["--header", "Expect: 100-continue", "--expect100-timeout", "100"],
], ids=["chunked", "HTTP/1.0", "upgrade", "expect"])
def test_curl_is_served_however_it_asks(proxy, options):
    text = "x" * 2_000_000
    assert curl(proxy.url(), plain(echo(text)).body, *options).text == text


def test_a_services_interim_and_chunked_responses_are_read(rig):
    class Chunking(Service):
        def _serve(self, connection):
            with connection:
                request = b""
                while not request.endswith(b"Envelope>"):
                    request += connection.recv(4096)
                connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n"
                                   b"Transfer-Encoding: chunked\r\n\r\n"
                                   + b"".join(b"1\r\n%c\r\n" % byte for byte in REQUEST.body)
                                   + b"0\r\n\r\n")

    proxy = rig.proxy(endpoint(rig.own(Chunking()).url))
    assert call(proxy.url(), echo("x")).text == "hello"


def test_a_target_may_be_a_host_name(rig, service):
    proxy = rig.proxy(endpoint(service.url.replace(HOST, "localhost") + "?client=7"))
    assert call(proxy.url(), echo("x")).text == "x"
    [request] = service.requests
    assert request.headers["Host"] == f"localhost:{service.port}"
    assert request.path == "/orders?client=7"


def test_it_listens_and_calls_over_ipv6(rig, service):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    far = rig.proxy()
    far.configure(f'[server]\nlisten = "[::1]:{far.port}"\n' + endpoint(service.url)).start()
    url = f"http://[::1]:{far.port}/orders"

    assert curl(url, REQUEST.body).text == "hello"
    assert call(rig.proxy(endpoint(url)).url(), echo("x")).text == "x"


def test_end_to_end_headers_pass_and_those_of_one_hop_do_not(rig):
    service = rig.service(lambda request: answers.echo(request).with_headers({"Set-Cookie": "a=b"}))
    proxy = rig.proxy(endpoint(service.url, accept="either"))
    passed = {"Authorization": "Bearer t", "Cookie": "c=d", "traceparent": "00-1"}
    dropped = {"X-Hop": "1", "Proxy-Authorization": "Basic eA==", "TE": "trailers"}

    with Wire(proxy.url()) as wire:
        response = wire.exchange(REQUEST.with_headers(passed | dropped | {"Connection": "X-Hop"}))
    RmClient(proxy.url(), offer=True, headers=passed).open().send(echo("x"))
    assert response.headers["Set-Cookie"] == "a=b"
    assert [{name: request.headers[name] for name in passed | dropped if name in request.headers}
            for request in service.requests] == [passed, passed]


def test_a_wrong_path_or_method_is_told_what_to_do(proxy):
    assert "/oders" in call(proxy.url("/oders"), echo("x")).fault.reason
    response = get(proxy.url())
    assert (response.status, response.headers["Allow"]) == (405, "POST")
    assert b"?wsdl" in response.body
    assert call(proxy.url("/orders/"), echo("x")).text == "x"


@pytest.mark.timing
def test_an_idle_connection_is_closed_and_a_stalled_request_is_told_why(rig, service):
    proxy = rig.proxy('[server]\nidle_timeout = "300ms"\nrequest_timeout = "600ms"\n'
                      + endpoint(service.url))
    with Wire(proxy.url()) as idle, Wire(proxy.url()) as stalled:
        idle.exchange(REQUEST)
        stalled.send(stalled.head(REQUEST) + REQUEST.body[:20])
        assert idle.is_closed()
        response = stalled.response()
    assert response.status == 408 and "600 ms" in response.fault.reason


@pytest.mark.timing
def test_a_slow_reply_outlives_the_timeouts_of_the_connection(rig):
    service = rig.service(answers.after(1.5))
    proxy = rig.proxy('[server]\nidle_timeout = "500ms"\nrequest_timeout = "500ms"\n'
                      + endpoint(service.url))
    started = time.monotonic()
    assert call(proxy.url(), echo("x")).text == "x" and time.monotonic() - started >= 1.5


@pytest.mark.parametrize("lines", [
    ["Content-Length: 5", "Transfer-Encoding: chunked"],
    ["Transfer-Encoding: chunked", "Content-Length: 5"],
    ["Content-Length: 5", "Content-Length: 0"],
    ["Content-Length: +5"],
    ["Content-Length : 5"],
    ["Transfer-Encoding: chunked, identity"],
    ["Transfer-Encoding: xchunked"],
    ["X-Note: a\nTransfer-Encoding: chunked"],
], ids=lambda lines: repr(lines))
def test_ambiguous_framing_is_refused_and_nothing_behind_it_is_read(proxy, service, lines):
    with Wire(proxy.url()) as wire:
        wire.send(wire.head(REQUEST, *lines) + b"0\r\n\r\n" + wire.head(REQUEST) + REQUEST.body)
        rest = wire.socket.makefile("rb").read()
    assert rest[9:12] in (b"400", b"501") and rest.count(b"HTTP/1.1 ") == 1
    assert service.requests == []
