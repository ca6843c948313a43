"""The proxy as a party: in front of a plain service, behind a plain caller, or as a bridge."""

import dataclasses
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from support import Body, Dialect, Message, Proxy, Service, endpoint, eventually, plain, post
from support.envelopes import fault_status, orders_body
from support.message import ORDERS
from support.proxy import BINARY
from support.web import TransportError

from .contract import COUNT, OPERATION
from .jvm import PeerFailed
from .parties import Party, in_background
from .trial import Trial

# Shorter than the defaults, so that a loss costs seconds. CXF holds an ack back for one second.
TIMERS = {"acknowledgement_interval": 1500, "base_retransmission_interval": 500}
_RETURN_ADDRESS = {"decoupled": "callback", "poll": "poll"}
_CALL_SECONDS = 60
INCLUDE = ('<o:data><xop:Include xmlns:xop="http://www.w3.org/2004/08/xop/include" '
           'href="cid:data@example.org"/></o:data>')


def with_attachment(message, data):
    """The message as an MTOM package, with the part that INCLUDE refers to."""
    soap_type = message.headers.get_content_type()
    action = message.headers.get_param("action")
    start_info = soap_type + (f'; action=\\"{action}\\"' if action else "")
    root = (f'--part\r\nContent-Type: application/xop+xml; charset=utf-8; type="{soap_type}"\r\n'
            "Content-ID: <root@example.org>\r\n\r\n")
    attachment = ("\r\n--part\r\nContent-Type: application/octet-stream\r\n"
                  "Content-Transfer-Encoding: binary\r\nContent-ID: <data@example.org>\r\n\r\n")
    body = root.encode() + message.body + attachment.encode() + data + b"\r\n--part--\r\n"
    return Message(body, message.headers.items()).with_headers({
        "Content-Type": 'multipart/related; type="application/xop+xml"; boundary="part"; '
                        f'start="<root@example.org>"; start-info="{start_info}"'})


def _rejection(soap, text):
    detail = f'<o:Rejected xmlns:o="{ORDERS}">{text}</o:Rejected>'
    fault = {
        "1.1": "<faultcode>s:Server</faultcode><faultstring>Rejected</faultstring>"
               f"<detail>{detail}</detail>",
        "1.2": "<s:Code><s:Value>s:Receiver</s:Value></s:Code><s:Reason>"
               f'<s:Text xml:lang="en">Rejected</s:Text></s:Reason><s:Detail>{detail}</s:Detail>',
    }[soap]
    response = plain(Body(f"<s:Fault>{fault}</s:Fault>"), soap)
    response.status = fault_status(soap, "Receiver")
    return response


def plain_answer(request):
    """The contract as served by a service that knows no Addressing."""
    match request.operation:
        case "Submit":
            return Message(status=202)
        case "Reject":
            return _rejection(request.soap, request.text)
        case "EchoBinary":
            xml = f'<o:EchoBinaryResponse xmlns:o="{ORDERS}">{INCLUDE}</o:EchoBinaryResponse>'
            return with_attachment(plain(Body(xml), request.soap), request.parts[1])
    return plain(Body(orders_body("EchoResponse", request.text).xml), request.soap)


def plain_call(url, case, text):
    """Sends one message as a plain client would, and checks the answer."""
    body = orders_body(OPERATION[case.exchange], text)
    request = plain(body, case.dialect.soap)
    data = random.Random(text).randbytes(8192)
    if case.exchange == "mtom":
        body = Body(body.xml.replace("</o:text>", "</o:text>" + INCLUDE), body.action)
        request = with_attachment(plain(body, case.dialect.soap), data)
    if case.link == "restart":
        response = post_until_answered(url, request.with_headers({"Idempotency-Key": text}))
    else:
        response = post(url, request, _CALL_SECONDS)
    if not {
        "oneway": response.status == 202,
        "echo": response.operation == "EchoResponse" and response.text == text,
        "fault": response.value("s:Body/s:Fault//o:Rejected") == text,
        "mtom": response.operation == "EchoBinaryResponse" and response.parts[1:] == [data],
    }[case.exchange]:
        complaint = f"{text} was answered with {response.fault or response!r:.300}"
        # No limit of a peer excuses any other answer than the truth.
        assert response.fault and "outcome unknown" in response.fault.reason, complaint
        raise PeerFailed(complaint)


def post_until_answered(url, request):
    deadline = time.monotonic() + _CALL_SECONDS
    while True:
        try:
            return post(url, request, _CALL_SECONDS)
        except TransportError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def first_deliveries(service):
    """A kill may leave one delivery in doubt. It is repeated, and says that it is a repeat."""
    texts, excused = [], False
    for request in service.requests:
        if not excused and request.headers["Rmproxy-Redelivery"] and texts[-1:] == [request.text]:
            excused = True
        else:
            texts.append(request.text)
    return texts


def new_proxy(trial, port=None):
    proxy = Proxy(trial.folder / "proxy")
    proxy.port = port or proxy.port
    trial.wire.hides_offers = False  # Declining them is the proxy's job.
    trial.restart = lambda: proxy.restart(kill=True)
    trial.cleanup.callback(proxy.close)
    return proxy


def _public_url(wire):
    return f'[server]\npublic_url = "{wire.origin}"\n'


class Product(Party):
    name = "rmproxy"

    def prepare(self, folder, cleanup):
        self.version = subprocess.check_output([BINARY, "--version"], text=True).split()[-1]

    def can_call(self, case):
        return True

    def can_serve(self, case):
        return True

    def endings(self, case):
        return ("TerminateSequence",) if case.pattern == "per-exchange" else ()

    def serve(self, trial):
        case, service = trial.case, Service(plain_answer)
        trial.cleanup.callback(service.down)
        settings = {"wsdl": str(case.write_wsdl(trial.folder / "plain.wsdl", service.url, False))}
        trial.delivered = lambda: service.texts
        if case.link == "restart":
            settings["in_doubt"] = "repeat"
            trial.delivered = lambda: first_deliveries(service)
        if case.pattern == "decoupled":
            settings["allow_callbacks"] = [trial.callback_wire.origin + "/"]
        if case.pattern == "wsdl":  # Chooses what the published policy asks for.
            settings["policy"] = {"version": case.dialect.rm, "addressing": case.dialect.addressing}
        new_proxy(trial, trial.port).configure(
            _public_url(trial.wire) + endpoint(service.url, accept="reliable", **settings)).start()

    def call(self, trial):
        case = trial.case
        proxy = new_proxy(trial, trial.callback_port if case.pattern == "decoupled" else None)
        if case.pattern == "wsdl":
            proxy.quick_start("reach", trial.wire.url + "?wsdl")
        else:
            proxy.configure(self._sending(trial)).start()

        def call_at_once():
            with ThreadPoolExecutor(COUNT) as pool:
                list(pool.map(lambda number: plain_call(proxy.url(), case, f"plain-{number}"),
                              range(1, COUNT + 1)))

        def converse():
            for number in range(1, COUNT + 1):
                plain_call(proxy.url(), case, f"plain-{number}")
                if case.pattern == "per-exchange":  # Separate sequences have no common order.
                    eventually(lambda: number in trial.numbers, timeout=_CALL_SECONDS)
        return in_background(call_at_once if case.pattern == "concurrent" else converse)

    def _sending(self, trial):
        case = trial.case
        back = _RETURN_ADDRESS.get(case.pattern, "anonymous")
        policy = {"version": case.dialect.rm, "addressing": case.dialect.addressing,
                  "acknowledgement_address": back, "reply_address": back, **TIMERS}
        if case.exchange == "mtom":  # As the partner's policy demands.
            policy["mtom"] = True
        server = _public_url(trial.callback_wire) if case.pattern == "decoupled" else ""
        return server + endpoint(
            trial.wire.url, send="reliable", policy=policy,
            exchange="one-way" if case.exchange == "oneway" else "request-reply",
            sequence="per-exchange" if case.pattern == "per-exchange" else None)


class Bridge(Party):
    """The proxy, taking the client's versions to an RM 1.1 service on another stack."""

    def __init__(self, stack):
        self.name = f"rmproxy-to-{stack.name}"
        self.stack = stack

    def can_serve(self, case):
        return case.dialect.rm == "1.0" and case.exchange in ("oneway", "echo")

    def serve(self, trial):
        dialect = Dialect("1.1", trial.case.dialect.soap, "2005/08")
        far = Trial(Product(), self.stack,
                    dataclasses.replace(trial.case, dialect=dialect, link="clean"), trial.folder)
        far.wire.arrow = "->>"
        trial.legs.append(far)
        trial.cleanup.enter_context(far.cleanup)
        self.stack.serve(far)
        trial.delivered = far.delivered
        new_proxy(trial, trial.port).configure(_public_url(trial.wire) + endpoint(
            far.wire.url, accept="reliable", send="reliable",
            wsdl=str(far.case.write_wsdl(trial.folder / "far.wsdl", far.wire.url)),
            policy=TIMERS)).start()
