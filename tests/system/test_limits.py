"""Input past a limit is refused quickly and by name, and a proxy with 512 MiB serves on."""

import gzip
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from support import (Body, Dialect, Message, RmClient, Service, call, echo, endpoint, eventually,
                     plain, post,
                     submit)
from support.gauges import cpu_seconds
from support.raw import Wire

MIB = 1 << 20
REQUEST = plain(echo("x"))


@pytest.fixture
def capped(rig, service):
    """Starts a proxy with these further tables and endpoint settings."""
    def start(tables="", **settings):
        proxy = rig.proxy()
        if not proxy.is_sanitized:  # A sanitizer reserves terabytes.
            proxy.wrapper = ["prlimit", f"--data={512 * MIB}"]
        return proxy.configure(tables + endpoint(service.url, accept="either", **settings)).start()
    return start


def bomb():
    return Message(gzip.compress(b" " * 8 * MIB) * 128, {"Content-Encoding": "gzip"})


def numbered(frame, piece, count):
    return plain(Body(frame % "".join(piece % number for number in range(count))))


def with_doctype(declarations):
    return Message(f"<!DOCTYPE s:Envelope [{declarations}]>".encode()
                   + plain(Body("<a>&e9;</a>")).body)


LAUGHS = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))

TOO_MUCH = {
    "a gigabyte in gzip": (bomb, 413, "limits.max_message_size"),
    "HTTP header": (lambda: REQUEST.with_headers({f"X-{n}": "x" * 1000 for n in range(66)}),
                    431, "limits.max_http_header_size"),
    "SOAP Header": (lambda: plain(echo("x"), headers=f"<h xmlns='urn:h'>{'x' * 20 * MIB}</h>"),
                    500, "limits.max_soap_header_size"),
    "header blocks": (lambda: plain(echo("x"), headers="<h xmlns='urn:h'/>" * 500_000),
                      500, "limits.max_soap_header_size"),
    "depth": (lambda: plain(Body("<a>" * 2_000_000)), 500, "limits.max_xml_depth"),
    "attributes": (lambda: numbered("<a%s/>", " a%d=''", 500_000), 500,
                   "attributes on one element"),
    "namespaces": (lambda: numbered("<a%s/>", " xmlns:a%d='u'", 200_000), 500,
                   "namespace declarations"),
    "names": (lambda: numbered("<a>%s</a>", "<a%d/>", 1_000_000), 500, "different names"),
    "entities": (lambda: with_doctype(LAUGHS), 500, "DOCTYPE"),
}


@pytest.mark.parametrize("kind", TOO_MUCH)
@pytest.mark.timing
def test_too_much_is_refused_within_a_second_and_by_name(capped, service, kind):
    make, status, name = TOO_MUCH[kind]
    proxy = capped()
    before = cpu_seconds(proxy)
    response = post(proxy.url(), make())

    assert response.status == status and name in response.fault.reason
    assert proxy.is_sanitized or cpu_seconds(proxy) - before < 1
    assert call(proxy.url(), echo("after")).text == "after" and service.texts == ["after"]


def test_an_external_entity_is_never_fetched(capped, rig):
    class Watched(Service):
        def respond(self, request):
            raise AssertionError("the proxy fetched an entity")

    response = post(capped().url(), with_doctype(f'<!ENTITY e9 SYSTEM "{rig.own(Watched()).url}">'))
    assert "DOCTYPE" in response.fault.reason


def test_a_message_that_announces_too_much_is_refused_before_it_is_sent(capped):
    with Wire(capped().url()) as wire:
        response = wire.send(wire.head(REQUEST, f"Content-Length: {64 * MIB + 1}")).response()
    assert response.status == 413 and "limits.max_message_size" in response.fault.reason


def test_a_chunked_message_is_refused_as_it_passes_the_limit(capped):
    proxy = capped()
    with Wire(proxy.url()) as wire:
        wire.send(wire.head(REQUEST, "Transfer-Encoding: chunked"))
        for _ in range(65):
            wire.send(b"%x\r\n%s\r\n" % (MIB, b" " * MIB))
        assert "limits.max_message_size" in wire.response().fault.reason
    assert call(proxy.url(), echo("after")).text == "after"


@pytest.mark.parametrize("make", [bomb, lambda: Message(b"<a>" * 21 * MIB)], ids=["gzip", "plain"])
def test_many_huge_bad_messages_at_once_fit_in_memory(capped, make):
    proxy, message = capped(), make()
    with ThreadPoolExecutor(12) as pool:
        responses = list(pool.map(lambda _: post(proxy.url(), message, timeout=120), range(12)))
    assert all(response.fault for response in responses)
    assert call(proxy.url(), echo("after")).text == "after"


def test_a_message_just_under_the_limit_passes(capped, service):
    text = "x" * (64 * MIB - 1000)
    assert call(capped(exchange="one-way").url(), submit(text), timeout=120).status == 202
    eventually(lambda: service.requests, timeout=120)
    assert text.encode() in service.requests[0].body


def test_too_many_messages_past_a_gap_are_refused_until_it_fills(capped, service):
    client = RmClient(capped("[limits]\nmax_held_messages = 2\n", exchange="one-way").url()).open()
    responses = [client.send(submit(str(number)), number) for number in (2, 3, 4)]
    assert client.acknowledged == {2, 3} and "limits.max_held_messages" in responses[2].fault.reason

    for number in (1, 4):
        client.send(submit(str(number)), number)
    eventually(lambda: service.texts, equals=list("1234"))


def test_one_caller_cannot_use_up_all_sequences(capped):
    proxy = capped("[limits]\nmax_sequences = 20\n")
    responses = [RmClient(proxy.url()).create() for _ in range(20)]

    assert responses[0].fault is None and "limits.max_sequences" in responses[-1].fault.reason
    RmClient(proxy.url(), headers={"Authorization": "Bearer other"}).open()


def test_a_full_disk_refuses_messages_and_names_the_setting(capped, service):
    response = call(capped('[limits]\nmin_free_disk = "1000000GiB"\n').url(), echo("x"))
    assert response.status == 503 and "limits.min_free_disk" in response.fault.reason
    assert service.requests == []


@pytest.mark.parametrize("start", [b"", b"POST /orders HTTP/1.1\r\nHo"], ids=["idle", "slow"])
@pytest.mark.timing
def test_idle_or_slow_connections_make_way_for_a_caller_with_work(capped, start):
    proxy = capped("[limits]\nmax_connections = 8\n")
    with ExitStack() as stack:
        hogs = [stack.enter_context(Wire(proxy.url())).send(start) for _ in range(8)]
        time.sleep(0.2)
        assert call(proxy.url(), echo("x")).text == "x"
        assert "limits.max_connections" in hogs[0].response().fault.reason


def test_a_callers_text_stays_text_in_headers_faults_and_the_log(capped, service):
    proxy = capped()
    text = 'urn:a"\r\nX-Forged: 1\r\n</s:Text><forged/>'
    escaped = text.replace("<", "&lt;").replace("\r", "&#13;")
    message = Dialect(soap="1.1").message(Body(echo("x").xml, "urn:placeholder"))

    post(proxy.url(), Message(message.body.replace(b"urn:placeholder", escaped.encode())))
    [request] = service.requests
    assert request.action == text and request.headers["X-Forged"] is None

    client = RmClient(proxy.url())
    client.sequence = text
    response = client.send(echo("x"))
    assert "<forged/>" in response.fault.reason and not response.find("//forged")

    client.open().post(Dialect().fault("rm:SequenceTerminated", "one\nforged line",
                                       client.sequence))
    eventually(lambda: "forged line" in proxy.log)
    assert "\nforged line" not in proxy.log
