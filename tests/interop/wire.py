"""The link between the two parties of a trial. It records everything, and fails by a fixed script,
so that two trials of one case meet the same faults.

    lossy     2 is lost; the answer to 3 is lost; 4 arrives twice; 5 is held back so that 6 can
              overtake it; a stale copy of 4 arrives after 5
    restart   the answer to 3 is lost, and the link is dead while the proxy is killed and started

The numbers are message numbers, and only the first transmission of each is touched.
"""

import re
import threading
import time

from support import Link, Message

_HOLD_SECONDS = 0.7
_OUTAGE_SECONDS = 1


class Wire(Link):
    def __init__(self, target, link, arrow, restart=None, delay=0):
        self.arrow = arrow  # Marks this direction in a transcript.
        self.hides_offers = True  # Of CXF's HTTP/2 and Metro's Fast Infoset, which we cannot read.
        self._link = link
        self._restart = restart
        self._first = {}  # The first transmission of each number.
        self._outage = None
        self._target_origin = re.match(r"https?://[^/]*", target)[0]
        super().__init__(target, delay=delay)
        if link == "lossy":
            self.lose_next("request", lambda request: request.number == 2)
        if link != "clean":
            self.lose_next("response", lambda request: request.number == 3)

    def respond(self, request):
        if self._outage and self._outage.is_alive():
            return None
        if request.method == "GET":
            return self._fetch_wsdl(request)
        number = _readable(request).number
        first = self._first.setdefault(number, request) is request
        step = (self._link, number) if first else None
        if step == ("lossy", 5):
            time.sleep(_HOLD_SECONDS)
        response = super().respond(request)
        if step in [("lossy", 4), ("lossy", 5)] and 4 in self._first:
            stale = _readable(self._first[4].with_headers({}))
            threading.Thread(target=super().respond, args=[stale], daemon=True).start()
        if step == ("restart", 3) and self._restart:
            self._outage = threading.Thread(target=self._stay_dead)
            self._outage.start()
        return response

    def _forward(self, request):
        hidden = ("upgrade", "http2-settings", "accept") if self.hides_offers else ()
        headers = [field for field in request.headers.items() if field[0].lower() not in hidden]
        response = self._send(Message(request.body, headers, 0, request.method, request.path))
        return response and _readable(response)

    def _send(self, request):
        return super()._forward(request)

    def _fetch_wsdl(self, request):
        """Keeps a client that follows the WSDL's address on this link."""
        response = super().respond(request)
        return response and Message(
            response.body.replace(self._target_origin.encode(), self.origin.encode()),
            response.headers.items(), response.status)

    def _stay_dead(self):
        try:
            self._restart()
        except AssertionError as failure:
            self.errors.append(str(failure))
        time.sleep(_OUTAGE_SECONDS)

    def close(self):
        if self._outage:
            self._outage.join()
        self.down()


def _readable(message):
    """CXF labels some messages multipart that are not. They pass unchanged, and are read whole."""
    boundary = message.headers.get_boundary()
    if boundary and f"--{boundary}".encode() not in message.body:
        message.parts = [message.body]
    return message


def transcript(wires):
    """One line for each exchange, then each in full."""
    exchanges = sorted(((wire.arrow, exchange) for wire in wires for exchange in wire.exchanges),
                       key=lambda pair: pair[1].request.time)
    lines, details = [], []
    for arrow, exchange in exchanges:
        request, response = exchange.request, exchange.response
        answer = f"{response.status} {_summary(response)}" if response else "nothing"
        lost = f" ({exchange.lost} lost)" if exchange.lost else ""
        seconds = request.time - exchanges[0][1].request.time
        lines.append(f"{seconds:6.2f} {arrow} {_summary(request)} => {answer.strip()}{lost}\n")
        details.append(f"\n---{lines[-1]}{_text(request)}\n\n=>\n{_text(response)}\n")
    return "".join(lines + details)


def _summary(message):
    if message.method == "GET":
        return f"GET {message.path}"
    hidden = message.kind == "EncryptedData" and message.action
    kind = f"encrypted {'/'.join(message.action.split('/')[-2:])}" if hidden else message.kind
    words = [kind, message.number and f"#{message.number}"]
    words += [f"ack{ack.ranges}{'Final' * ack.final}".replace(" ", "")
              for ack in message.acks.values()]
    words += [name for name in ("AckRequested", "LastMessage", "Offer", "Accept")
              if name != message.kind and message.find(f"*//rm:{name}")]
    if message.fault:
        words.append(f"{message.fault_code}: {message.fault.reason:.120}")
    return " ".join(word for word in words if word)


def _text(message):
    if message is None:
        return ""
    first, *attachments = message.parts
    headers = "".join(f"{name}: {value}\n" for name, value in message.headers.items())
    return (headers + "\n" + first.decode(errors="replace")
            + "".join(f"\n[a part of {len(part)} bytes]" for part in attachments))
