"""A caller that did not send MTOM gets none, by whichever way its reply comes."""

import base64
import random

import pytest
import zeep

from support import (ROOT, Body, Dialect, Message, RmClient, answers, call, echo, endpoint,
                     eventually, get, plain, post)
from support.envelopes import new_id
from support.later import ASYNC, outcome
from support.message import ORDERS
from support.programs import run

DATA = bytes(range(256)) + b"\r\n--"
REPLY = Body(f'<o:EchoResponse xmlns:o="{ORDERS}"><o:text><Include href="cid:data" '
             'xmlns="http://www.w3.org/2004/08/xop/include"/></o:text></o:EchoResponse>',
             f"{ORDERS}/EchoResponse")


def mtom(message, **parts):
    root = f'application/xop+xml; type="{message.headers.get_content_type()}"'
    body = f"--part\r\nContent-Type: {root}\r\n\r\n".encode() + message.body
    for name, content in parts.items():
        body += f"\r\n--part\r\nContent-ID: <{name}>\r\n\r\n".encode() + content
    return Message(body + b"\r\n--part--\r\n", message.headers.items()).with_headers(
        {"Content-Type": 'multipart/related; boundary=part; type="application/xop+xml"'})


def replying(**parts):
    return lambda request: mtom(plain(REPLY, request.soap), **parts)


def form_of(reply, data=DATA):
    if reply.headers.get_content_maintype() == "multipart":
        assert reply.parts[1:] == [data]
        return "mtom"
    assert base64.b64decode(reply.text, validate=True) == data
    return "plain"


def in_form(form, message):
    return mtom(message) if form == "mtom" else message


each_form = pytest.mark.parametrize("form", ["plain", "mtom"])


@each_form
@pytest.mark.parametrize("size", [10, 5 << 20])
@pytest.mark.parametrize("soap", ["1.1", "1.2"])
def test_on_its_connection_and_for_a_repeated_key(rig, form, size, soap):
    data = random.Random(size).randbytes(size)
    service = rig.service(replying(data=data))
    proxy = rig.proxy(endpoint(service.url, policy={"soap": "1.2"}))
    request = in_form(form, plain(echo("x"), soap)).with_headers({"Idempotency-Key": "1"})
    reply = post(proxy.url(), request)
    assert (form_of(reply, data), reply.soap) == (form, soap)
    proxy.restart(kill=True)
    assert form_of(post(proxy.url(), request), data) == form and len(service.requests) == 1


@each_form
def test_by_ticket(rig, form):
    proxy = rig.proxy(endpoint(rig.service(replying(data=DATA)).url))
    request = in_form(form, plain(echo("x"))).with_headers(ASYNC)
    ticket = post(proxy.url(), request).headers["Location"]
    assert form_of(outcome(ticket)) == form
    proxy.restart(kill=True)
    assert form_of(get(ticket)) == form

    tracking = zeep.Client(proxy.url("/rmproxy/tracking?wsdl"))
    tracking.transport.session.trust_env = False
    reply = tracking.service.GetReply(ticket).reply
    assert form_of(Message(reply.content, {"Content-Type": reply.contentType})) == form


@each_form
@pytest.mark.parametrize("size", [10, 1 << 20])
def test_by_callback_of_a_reply_that_comes_after_a_restart(rig, form, size):
    data = random.Random(size).randbytes(size)
    slow, listener = rig.service(answers.accept), rig.service(answers.accept)
    proxy = rig.proxy(endpoint(slow.url, allow_callbacks=[listener.url],
                               policy={"reply_address": "callback"}))
    request = Dialect().message(echo("x"), message_id=new_id(), reply_to=listener.url)
    assert post(proxy.url(), in_form(form, request)).status == 202
    eventually(lambda: proxy.messages("awaiting_reply"))
    proxy.restart()
    [asked] = slow.requests
    post(asked.reply_to, mtom(Dialect().message(REPLY, relates_to=asked.message_id), data=data))
    [reply] = eventually(lambda: listener.requests)
    assert (form_of(reply, data), reply.relates_to) == (form, request.message_id)


def test_on_a_sequence(rig):
    proxy = rig.proxy(endpoint(rig.service(replying(data=DATA)).url, accept="reliable"))
    reply = RmClient(proxy.url(), offer=True).open().send(echo("x"))
    assert (form_of(reply), reply.number) == ("plain", 1)


def test_an_attachment_that_no_include_names_stays_attached(rig):
    proxy = rig.proxy(endpoint(rig.service(replying(data=DATA, loose=b"a picture")).url))
    reply = call(proxy.url(), echo("x"))
    assert base64.b64decode(reply.text) == DATA and reply.parts[1:] == [b"a picture"]


def test_php_reads_the_reply_of_an_mtom_service(rig):
    service = rig.service(replying(data=DATA))
    proxy = rig.proxy(endpoint(service.url, wsdl=str(ROOT / "wsdl/orders.wsdl"),
                               policy={"mtom": True}))
    script = 'echo (new SoapClient($argv[1], ["cache_wsdl" => 0]))->Echo(["text" => "x"])->text;'
    assert base64.b64decode(run("php", "-r", script, proxy.url("/orders?wsdl"))) == DATA
