"""One client against one server in one case, judged by what arrived and what crossed the wire."""

import shutil
import time
from contextlib import ExitStack
from dataclasses import dataclass

from support import Dialect, free_port
from support.web import HOST

from .contract import COUNT
from .jvm import PeerFailed
from .wire import Wire, transcript

_PATIENCE_SECONDS = 30  # Without a new delivery. Metro, polling, needs half of it to close.
_START_SECONDS = 180  # For a client's first word, on a busy machine.
_SETTLE_SECONDS = 0.5  # For a late duplicate to show.
# CXF's client fails a call when the reply overtakes the 202 for its request.
_CALLBACK_DELAY_SECONDS = 0.3


@dataclass(frozen=True)
class Failure:
    kind: str  # "exchange", "delivery", "wire" or "setup"
    delivered: tuple
    detail: str

    def is_like(self, other):
        """Both went wrong in the same way, at the same message. If nothing at all arrived, the
        trial itself may be at fault, and proves nothing about a peer."""
        return (bool(self.delivered) and other is not None
                and (self.kind, self.delivered) == (other.kind, other.delivered))


class Trial:
    """A server's serve() listens on `port` and sets `delivered`. A client's call() sends to
    `wire.url`, listens on `callback_port` if decoupled, and returns a Future."""
    count = COUNT
    scheme = "http"

    def __init__(self, client, server, case, folder):
        self.client, self.server, self.case, self.folder = client, server, case, folder
        self.cleanup = ExitStack()
        self.port = free_port()
        self.url = f"{self.scheme}://{HOST}:{self.port}/orders"
        self.delivered = list  # Gives the texts that the server's application has received.
        self.restart = lambda: None  # The proxy, in either role, puts its own here.
        self.wire = self._new_wire()
        self.wires = [self.wire]
        self.legs = [self]  # A bridge adds the trial between it and its own target.
        if case.pattern == "decoupled":
            self.callback_port = free_port()
            self.callback_wire = Wire(f"http://{HOST}:{self.callback_port}/callback", case.link,
                                      "<-", delay=_CALLBACK_DELAY_SECONDS)
            self.wires.append(self.callback_wire)

    def _new_wire(self):
        return Wire(self.url, self.case.link, "->", restart=lambda: self.restart())

    @property
    def numbers(self):
        """Every client's n-th text ends in -n."""
        numbers = [int(text.rpartition("-")[2]) for text in self.delivered()]
        return tuple(sorted(numbers) if self.case.pattern == "concurrent" else numbers)

    @property
    def messages(self):
        return [message for wire in self.wires for message in wire.requests + wire.responses]

    def run(self):
        """Returns a Failure or None, and leaves wire.txt and the parties' files in the folder."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        try:
            with self.cleanup:
                try:
                    self.server.serve(self)
                    failure = self._judge(self.client.call(self))
                finally:
                    wires = [wire for leg in self.legs for wire in leg.wires]
                    for wire in wires:
                        wire.close()
            errors = [error for wire in wires for error in wire.errors]
            assert not errors, errors[0]
        except Exception as error:  # One broken cell must not end the run.
            failure = Failure("setup", (), f"{type(error).__name__}: {error}")
        (self.folder / "wire.txt").write_text(f"{failure or 'passed'}\n\n{transcript(wires)}")
        return failure

    def _judge(self, call):
        if not self._await(call.done):
            return self._failure("exchange", "the client stalled")
        try:
            call.result()
        except PeerFailed as error:
            return self._failure("exchange", str(error))
        self._await(lambda: len(self.numbers) >= COUNT)
        if len(self.numbers) >= COUNT:
            self._await(lambda: not any(leg._unfinished() for leg in self.legs))
        time.sleep(_SETTLE_SECONDS)
        if self.numbers != tuple(range(1, COUNT + 1)):
            return self._failure("delivery", f"the service received {list(self.numbers)}")
        for leg in self.legs:
            if complaint := leg._unfinished() or leg._departure_from_case():
                return self._failure("wire", complaint)
        return None

    def _failure(self, kind, detail):
        return Failure(kind, self.numbers, detail)

    def _await(self, done):
        furthest, deadline = -1, 0
        latest_start = time.monotonic() + _START_SECONDS
        while not done():
            if (progress := len(set(self.numbers))) > furthest:
                furthest, deadline = progress, time.monotonic() + _PATIENCE_SECONDS
            if not any(request.method == "POST" for request in self.wire.requests):
                deadline = min(time.monotonic() + _PATIENCE_SECONDS, latest_start)
            if time.monotonic() > deadline:
                return False
            time.sleep(0.2)
        return True

    def _sequenced(self):
        return [request for request in self.wire.requests if request.number and request.text]

    def _unfinished(self):
        acknowledged = {(sequence, number) for message in self.messages
                        for sequence, ack in message.acks.items() for number in ack.numbers}
        for request in self._sequenced():
            if (request.sequence, request.number) not in acknowledged:
                return f"message {request.number} was never acknowledged"
        endings = self.client.endings(self.case)
        ended = {request.value("s:Body/*/rm:Identifier") or request.sequence
                 for request in self.wire.requests if request.kind in endings}
        if endings and not {request.sequence for request in self._sequenced()} <= ended:
            return f"a sequence was left without {' or '.join(endings)}"
        return None

    def _departure_from_case(self):
        case, sequenced = self.case, self._sequenced()
        if len({request.text for request in sequenced}) < COUNT:
            return "a message went outside any sequence"
        if spoken := {Dialect.of(request) for request in sequenced} - {case.dialect}:
            return f"the client spoke {spoken.pop()}"
        if case.exchange == "mtom" and not all(
                request.headers.get_content_maintype() == "multipart" for request in sequenced):
            return "a message was not sent as MTOM"
        if case.pattern == "decoupled" and not self.callback_wire.exchanges:
            return "nothing was sent to the callback address"
        if case.pattern == "poll" and not any(
                request.kind == "MakeConnection" for request in self.wire.requests):
            return "the client never polled"
        faults = [message.fault for message in self.messages
                  if message.fault and not message.find("s:Body//o:Rejected")]
        if self.server.demands_an_offer(case):  # A one-way client learns that by being refused.
            faults = [fault for fault in faults if "CreateSequenceRefused" not in fault.codes]
        if faults and case.link == "clean":
            return f"a fault crossed a clean link: {faults[0]}"
        return None
