"""One secured client against one secured server, over a link that fails by a fixed script.

Five messages are sent, one-way and echo in turn. Only the first transmission of each is touched.

    lossy     2 is lost, and so are the answers to 3 and 4; the proxy's first request is lost too
    restart   once 3 has arrived, the proxy is killed and started, and the answer is lost

CXF's service never repeats a reply, with security or without, so its answer to 4 is not lost. Its
client loses the answer to 5 in place of 3: a resent 3 would fetch the acknowledgement of 4, after
which it never asks for that reply again.
"""

import contextlib
import http.client
import ssl
import threading
import time

from support import Link, Message
from support.message import ORDERS
from support.web import HOST, TransportError

from .. import trial
from ..jvm import PeerFailed
from ..wire import Wire
from .keys import key_file

LIMIT_SECONDS = 40
_KILLED_AT = 3
_SETTLE_SECONDS = 0.3  # For a late duplicate to show.
_HOP_HEADERS = ("connection", "content-length", "expect", "host", "transfer-encoding")
# What both directions of the wire must hold, if the variant was really in force.
_EVIDENCE = {"Basic128": b"#aes128-cbc", "Basic192": b"#aes192-cbc", "Basic256Sha256": b"#sha256",
             "Basic256GCM": b"#aes256-gcm", "issuer-serial": b"X509IssuerSerial",
             "key-identifier": b"#X509SubjectKeyIdentifier", "mtom": b"application/xop+xml",
             "renewal": b"/SCT/Renew"}


def _is_order(request):
    return (request.action or request.headers.get_param("action") or "").startswith(ORDERS)


def _opens_context(request):
    return (request.action or "").endswith("/RST/SCT")


def _opens_sequence(request):
    return (request.action or "").endswith("/CreateSequence")


class SecuredWire(Wire):
    """It ends TLS on both sides, and knows a message by its headers, which are never encrypted."""

    def __init__(self, target, case, restart):
        self._tls = None
        if case.over_tls:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls.load_cert_chain(key_file("service.pem"), key_file("service.key"))
        self._orders = []  # The sequence and number of each, in the order of first sight.
        self._restarting = threading.Lock()
        self.killed_at = None
        self.restarted = False
        super().__init__(target, "clean", "->", restart)
        self._link = case.link
        if self._tls:
            self.origin = f"https://{HOST}:{self.port}"
            self.url = self.origin + self._target.path

    def lose_order(self, leg, position):
        self.lose_next(leg, lambda request: self._position(request) == position)

    def awaits_restart(self, position):
        return self._link == "restart" and position == _KILLED_AT and not self.restarted

    def _position(self, request):
        if not (_is_order(request) and request.number):
            return None
        if (order := (request.sequence, request.number)) not in self._orders:
            self._orders.append(order)
        return self._orders.index(order) + 1

    def respond(self, request):
        if request.method == "GET":
            return self._fetch_wsdl(request)
        with self._lock:
            position = self._position(request)
        response = Link.respond(self, request)
        with self._restarting:
            if self.awaits_restart(position):
                self.killed_at = time.monotonic()
                self._restart()
                self.restarted = True
        return response

    def close(self):
        with self._restarting:
            self._link = "clean"
        super().close()

    def _serve(self, connection):
        if not self._tls:
            return super()._serve(connection)
        # Wrapping takes over the descriptor, and down() must still be able to cut it.
        with connection, contextlib.suppress(OSError):
            super()._serve(self._tls.wrap_socket(connection.dup(), server_side=True))

    def _send(self, request):
        if not self._tls:
            return super()._send(request)
        trust = ssl.create_default_context(cafile=key_file("ca.pem"))
        headers = {name: value for name, value in request.headers.items()
                   if name.lower() not in _HOP_HEADERS}
        connection = http.client.HTTPSConnection(self._target.netloc, timeout=LIMIT_SECONDS,
                                                 context=trust)
        with contextlib.closing(connection), contextlib.suppress(*TransportError):
            connection.request(request.method, request.path, request.body or None, headers)
            response = connection.getresponse()
            return Message(response.read(), response.getheaders(), response.status)
        return None


class Trial(trial.Trial):
    count = 5

    @property
    def scheme(self):
        return "https" if self.case.over_tls else "http"

    def _new_wire(self):
        wire = SecuredWire(self.url, self.case, lambda: self.restart())
        if self.case.link == "restart":
            wire.lose_order("response", _KILLED_AT)
        if self.case.link == "lossy":
            wire.lose_order("request", 2)
            wire.lose_order("response", 5 if self.client.name == "cxf" else 3)
            if self.server.name != "cxf":
                wire.lose_order("response", 4)
            if self.client.name == "rmproxy":
                wire.lose_next("request", lambda request: request.method == "POST")
        return wire

    def published_wsdl(self):
        response = self.wire.respond(Message(method="GET", path="/orders?wsdl"))
        assert response and response.status == 200, f"the server published no WSDL: {response}"
        return response.content

    def _judge(self, call):
        self._deadline = time.monotonic() + LIMIT_SECONDS
        if not self._await(call.done):
            return self._failure("exchange", f"the client stalled{self._first_refusal(', after')}")
        try:
            call.result()
        except (PeerFailed, AssertionError) as error:
            kind = "exchange" if isinstance(error, PeerFailed) else "answer"
            return self._failure(kind, f"{error}{self._first_refusal(', after')}")
        self._await(lambda: len(self.numbers) >= self.count and not self._unacknowledged())
        time.sleep(_SETTLE_SECONDS)
        if self.numbers != tuple(range(1, self.count + 1)):
            return self._failure("delivery", f"the service received {list(self.numbers)}")
        complaint = self._unacknowledged() or self._unprotected() or self._departure_from_case()
        # Only the very same complaint against a peer alone makes this its limit.
        return self._failure(f"wire: {complaint}", complaint) if complaint else None

    def _await(self, done):
        while not done():
            if time.monotonic() > self._deadline:
                return False
            time.sleep(0.05)
        return True

    def _first_refusal(self, lead):
        for exchange in self.wire.exchanges:
            response = exchange.response
            if (exchange is self._renewal_that_wants_the_first_key()
                    or self._is_in_wcfs_dialect(exchange)):
                continue
            if response and (response.status >= 400 or response.fault):
                reason = response.fault.reason if response.fault else "no fault in clear"
                return f"{lead} HTTP {response.status} ({reason}) to {exchange.request.action}"
        return ""

    def _is_in_wcfs_dialect(self, exchange):
        """CXF refuses the name that WCF has for SPNEGO in 2007, and is then given its own."""
        return (self.server.name == "cxf" and self.case.year == "2007"
                and b"/ws/2005/02/trust/spnego" in exchange.request.content)

    def _renewal_that_wants_the_first_key(self):
        """Metro's service refuses a second Renew under the current key, and grants the next."""
        renewals = [exchange for exchange in self.wire.exchanges
                    if exchange.response and (exchange.request.action or "").endswith("/Renew")]
        statuses = [exchange.response.status for exchange in renewals]
        is_such = self.server.name == "metro" and statuses == [200, 500, 200]
        return renewals[1] if is_such else None

    def _unacknowledged(self):
        acknowledged = {(sequence, number) for response in self.wire.responses
                        for sequence, ack in response.acks.items() for number in ack.numbers}
        for request in filter(_is_order, self.wire.requests):
            if request.number and (request.sequence, request.number) not in acknowledged:
                return f"message {request.number} was never acknowledged"
        return None

    def _unprotected(self):
        for message in self.messages:
            if not _is_order(message):
                continue
            if not message.find("s:Header/*[local-name() = 'Security']"):
                return f"{message.action} had no Security header"
            if not self.case.over_tls and message.operation != "EncryptedData":
                return f"{message.action} was not encrypted"
        return None

    def _departure_from_case(self):
        case, wire = self.case, self.wire
        orders = list(filter(_is_order, wire.requests))
        spoken = {(order.number and order.rm, order.soap) for order in orders}
        if spoken != {(case.dialect.rm if case.reliable else None, case.dialect.soap)}:
            return f"the client spoke these versions of WS-RM and SOAP: {spoken}"
        if case.has_context != any(map(_opens_context, wire.requests)):
            return f"the client opened {'no' if case.has_context else 'a'} security context"
        if evidence := _EVIDENCE.get(case.variant):
            for messages in wire.requests, wire.responses:
                if not any(evidence in message.content for message in messages
                           if message.envelope is not None):
                    return f"one direction never showed {evidence.decode()}"
        if case.link == "clean" and (refusal := self._first_refusal("a clean link carried")):
            return refusal
        if case.link == "restart":
            return self._opened_since(wire.killed_at, "the kill")
        if case.variant == "renewal":
            renewal = next(request for request in wire.requests if evidence in request.content)
            return self._opened_since(renewal.time, "the renewal")
        return None

    def _opened_since(self, moment, event):
        if moment is None:
            return f"{event} never came"
        for request in self.wire.requests:
            if request.time > moment and (_opens_context(request) or _opens_sequence(request)):
                return f"{request.action} was sent after {event}"
        return None
