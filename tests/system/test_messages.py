"""Messages as people really send them: every spelling gives the same result."""

import gzip
import hashlib
import random
import re
from pathlib import Path

import pytest

from support import (Body, Dialect, Message, RmClient, answers, echo, endpoint, eventually, plain,
                     post, submit)
from support.message import ORDERS, SOAP
from support.raw import curl

TEXT = "Zoë & Jürgen"
XOP = "http://www.w3.org/2004/08/xop/include"
BINARY = bytes(range(256)) + b"\r\n--part\r\n\r\n"


def declared(xml, encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>{xml}'.encode(encoding)


def default_namespace(xml):
    xml = xml.replace("s:mustUnderstand", f'xmlns:e="{SOAP["1.1"]}" e:mustUnderstand')
    return re.sub(r"(</?)s:", r"\1", xml).replace("xmlns:s=", "xmlns=")


# Each turns a clean envelope into a body and the HTTP headers that go with it.
SPELLINGS = {
    "byte-order mark": lambda xml: (xml.encode("utf-8-sig"), {}),
    "UTF-16": lambda xml: (xml.encode("utf-16"), {"Content-Type": "text/xml; charset=utf-16"}),
    "UTF-16 declared": lambda xml: (declared(xml, "UTF-16"), {"Content-Type": "text/xml"}),
    "UTF-16BE": lambda xml: (xml.encode("utf-16-be"),
                             {"Content-Type": 'text/xml; charset="UTF-16BE"'}),
    "ISO-8859-1": lambda xml: (xml.encode("latin-1"),
                               {"Content-Type": "text/xml; charset=ISO-8859-1"}),
    "ISO-8859-1 declared": lambda xml: (declared(xml, "ISO-8859-1"), {"Content-Type": "text/xml"}),
    "CRLF": lambda xml: (xml.replace("><", ">\r\n  <") + "\r\n", {}),
    "comments": lambda xml: ("<!-- <s:Body> -->" + xml.replace("><", "><!-- </s:Header> --><"), {}),
    "other prefixes": lambda xml: (re.sub(r"\b(s|wsa|rm)(?=[:=])", r"SOAP-\1", xml), {}),
    "default namespace": lambda xml: (default_namespace(xml), {}),
    "padded values": lambda xml: (re.sub(r">([^<]+)(</(wsa|rm):)", r">\n\t \1 \n\2", xml), {}),
    "unquoted action": lambda xml: (xml, {"SOAPAction": f"{ORDERS}/Echo"}),
    "empty action": lambda xml: (xml, {"SOAPAction": '""'}),
    "curl's Content-Type": lambda xml: (xml, {"Content-Type": "application/x-www-form-urlencoded"}),
    "gzip": lambda xml: (gzip.compress(xml.encode()), {"Content-Encoding": "gzip"}),
}


def respelt(message, spelling):
    body, headers = SPELLINGS[spelling](message.body.decode())
    return Message(body, message.headers.items()).with_headers(headers)


def packaged(message, style, attachment=BINARY):
    """The message as the root part of an MTOM or a SOAP with Attachments package."""
    soap_type = message.headers.get_content_type()
    root = f'application/xop+xml; type="{soap_type}"' if style == "mtom" else soap_type
    body = (f"--part-1\r\nContent-ID: <root>\r\nContent-Type: {root}; charset=utf-8\r\n\r\n"
            .encode() + message.body + b"\r\n--part-1\r\nContent-ID: <data>\r\n"
            b"Content-Transfer-Encoding: binary\r\n\r\n" + attachment + b"\r\n--part-1--\r\n")
    outer = (f'multipart/related; boundary="part-1"; start="<root>"; type="{root.split(";")[0]}"'
             + (f'; start-info="{soap_type}"' if style == "mtom" else ""))
    return Message(body, message.headers.items()).with_headers({"Content-Type": outer})


def with_include(operation):
    return Body(f'<o:{operation} xmlns:o="{ORDERS}"><o:text>x</o:text><o:data><Include '
                f'xmlns="{XOP}" href="cid:data"/></o:data></o:{operation}>',
                f"{ORDERS}/{operation}")


def bridge(rig, service, **settings):
    """A plain address that leads over WS-RM, through two proxies, to the service."""
    far = rig.proxy(endpoint(service.url, accept="reliable", **settings))
    return rig.proxy(endpoint(far.url(), send="reliable", **settings))


def test_every_spelling_of_a_plain_message_gives_the_same_result(rig, service):
    proxy = bridge(rig, service)
    for spelling in SPELLINGS:
        response = post(proxy.url(), respelt(plain(echo(TEXT)), spelling))
        assert (response.status, response.text) == (200, TEXT), spelling
    assert service.texts == [TEXT] * len(SPELLINGS)
    assert {request.headers.get_content_charset() for request in service.requests} == {"utf-8"}


def test_every_spelling_of_a_reliable_message_gives_the_same_result(rig, service):
    proxy = rig.proxy(endpoint(service.url, accept="reliable"))
    client = RmClient(proxy.url(), Dialect("1.0", "1.1"), offer=True).open()
    for number, spelling in enumerate(SPELLINGS, 1):
        response = client.post(respelt(client.message(echo(TEXT)), spelling))
        assert (response.text, response.relates_to) == (TEXT, client.message_ids[number]), spelling
        assert number in client.acknowledged, spelling
    assert [(r.text, r.rm, r.headers["SOAPAction"]) for r in service.requests] == [
        (TEXT, None, f'"{ORDERS}/Echo"')] * len(SPELLINGS)


def test_every_spelling_of_a_reply_gives_the_same_result(rig, service):
    proxy = bridge(rig, service)
    for spelling in SPELLINGS.keys() - {"unquoted action", "empty action"}:
        service.script(lambda request: respelt(answers.echo(request), spelling))
        assert post(proxy.url(), plain(echo(TEXT))).text == TEXT, spelling


@pytest.mark.parametrize("header",
                         ["", "<s:Header/>", "<s:Header></s:Header>", "<s:Header> </s:Header>"])
def test_bare_curl_needs_no_header_no_action_and_no_content_type(rig, partner, header):
    proxy = rig.proxy(endpoint(partner.url, send="reliable"))
    body = plain(echo(TEXT)).body.replace(b"<s:Body>", header.encode() + b"<s:Body>")

    assert curl(proxy.url(), body).text == TEXT
    assert [(m.text, m.action) for m in partner.delivered] == [(TEXT, f"{ORDERS}/Echo")]


@pytest.mark.parametrize("content", [
    '<Order xmlns="urn:shop"><id>7</id></Order>',
    "<shop:place><id>7</id></shop:place>",
    '<shop:place s:encodingStyle="http://schemas.xmlsoap.org/soap/encoding/"><order href="#id0"/>'
    '</shop:place><multiRef id="id0" xsi:type="shop:Order">'
    '<id xsi:type="xsd:int">7</id></multiRef>',
], ids=["document-literal", "rpc-literal", "rpc-encoded"])
def test_a_body_of_any_style_passes_with_the_envelopes_prefixes(rig, content):
    prefixes = {"shop": "urn:shop", "xsd": "http://www.w3.org/2001/XMLSchema",
                "xsi": "http://www.w3.org/2001/XMLSchema-instance"}
    declarations = "".join(f' xmlns:{prefix}="{uri}"' for prefix, uri in prefixes.items())
    message = plain(Body(content, "urn:shop/place"), declarations=declarations)
    service = rig.service(lambda request: message)

    response = post(bridge(rig, service).url(), message)
    for passed in (service.requests[0], response):
        assert content.encode() in passed.body
        assert passed.find("s:Body")[0].nsmap.items() >= prefixes.items()


@pytest.mark.parametrize("soap", SOAP)
@pytest.mark.parametrize("style", ["mtom", "swa"])
def test_attachments_pass_in_both_directions(rig, style, soap):
    service = rig.service(
        lambda request: packaged(plain(with_include("EchoResponse"), soap), style, BINARY[::-1]))
    response = post(bridge(rig, service).url(), packaged(plain(with_include("Echo"), soap), style))

    [request] = service.requests
    assert request.parts[1:] == [BINARY] and with_include("Echo").xml.encode() in request.parts[0]
    assert response.parts[1:] == [BINARY[::-1]] and response.operation == "EchoResponse"
    soap_type = plain(Body(), soap).headers.get_content_type()
    expected = "application/xop+xml" if style == "mtom" else soap_type
    assert request.headers.get_param("type") == response.headers.get_param("type") == expected


def test_a_client_may_send_control_messages_as_mtom(rig, service):
    class MtomClient(RmClient):
        def post(self, message):
            return super().post(packaged(message, "mtom"))

    proxy = rig.proxy(endpoint(service.url, accept="reliable"))
    client = MtomClient(proxy.url(), offer=True).open()
    assert client.send(echo(TEXT)).text == TEXT
    assert client.terminate().operation == "TerminateSequenceResponse"


def test_a_partner_may_answer_control_messages_as_mtom(rig, partner):
    def answer(request):
        response = partner.handle(request)
        return packaged(response, "mtom") if response.body else response

    partner.answer = answer
    proxy = rig.proxy(endpoint(partner.url, send="reliable"))
    assert post(proxy.url(), plain(echo(TEXT))).text == TEXT
    assert len(partner.received("CreateSequence")) == 1


@pytest.mark.parametrize("text", [TEXT, TEXT * 30_000], ids=["small", "large"])
def test_compress_uses_gzip_toward_the_target_and_callers_that_accept_it(rig, text):
    service = rig.service(lambda request: respelt(answers.echo(request), "gzip"))
    proxy = rig.proxy(endpoint(service.url, compress=True))

    zipped = post(proxy.url(), plain(echo(text)).with_headers({"Accept-Encoding": "br, gzip"}))
    bare = post(proxy.url(), plain(echo(text)))
    assert [(r.headers["Content-Encoding"], r.text) for r in (zipped, bare, *service.requests)] == [
        ("gzip", text), (None, text), ("gzip", text), ("gzip", text)]
    assert curl(proxy.url(), plain(echo(text)).body, "--compressed").text == text


def peak_memory(proxy):
    status = Path(f"/proc/{proxy.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) << 10


def test_a_50_mib_mtom_message_survives_a_kill_and_a_resend_in_little_memory(rig, partner):
    attachment = random.Random(1).randbytes(50 << 20)
    stall = answers.Stall(answers.drop)
    partner.script(partner.handle, stall)  # The sequence is created, and the message unanswered.
    proxy = rig.proxy(endpoint(partner.url, accept="reliable", send="reliable", exchange="one-way",
                               policy={"acknowledgement_interval": "3s",
                                       "base_retransmission_interval": "1s"}))
    client = RmClient(proxy.url()).open()
    message = packaged(client.message(with_include("Submit")), "mtom", attachment)

    def digest_in(request):
        start = request.body.index(attachment[:64])
        return hashlib.sha256(request.body[start:request.body.rindex(b"\r\n--part-1--")]).digest()

    client.post(message)
    assert client.acknowledged == {1}
    eventually(lambda: len(partner.requests) >= 2, timeout=60)
    peaks = [peak_memory(proxy)]
    proxy.restart(kill=True)
    stall.release()
    client.post(message)
    client.send(submit("next"))

    eventually(lambda: partner.texts, equals=["x", "next"], timeout=120)
    assert digest_in(partner.delivered[0]) == hashlib.sha256(attachment).digest()
    if not proxy.is_sanitized:
        assert max(*peaks, peak_memory(proxy)) < 200 << 20
