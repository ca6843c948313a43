"""A session of wsDualHttpBinding (ReliableDuplexSessionChannel).

Every HTTP response is an empty 202, in both directions. Acknowledgements, replies and the service's
own calls are posted to the ReplyTo of the CreateSequence, and the last two are resent until they
are acknowledged. Once the client's sequence has ended and drained, the service ends its own.
"""

import contextlib
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lxml import etree

from ..envelopes import NONE_ADDRESS, Body, Dialect, new_id
from ..message import WSA, Message
from ..web import TransportError, post
from .messages import Refusal, about, finished, refusal_of
from .session import Session

if TYPE_CHECKING:
    from .host import WcfService

_ACKNOWLEDGEMENT_SECONDS = 0.2
_FIRST_RESEND_SECONDS = 0.25  # WCF derives it from the round trip, and doubles it as we do.
_MOST_RESENDS = 8


def _return_path(request: Message, for_a_fault: bool) -> str:
    has_fault_to = for_a_fault and request.find("s:Header/wsa:FaultTo")
    return "s:Header/wsa:" + ("FaultTo" if has_fault_to else "ReplyTo")


def is_addressable(request: Message, for_a_fault: bool = False) -> bool:
    address = request.value(_return_path(request, for_a_fault) + "/wsa:Address")
    return address not in (None, NONE_ADDRESS, Dialect.of(request).anonymous)


def addressed(message: Message, request: Message, for_a_fault: bool = False) -> Message:
    """`message` with the address and reference parameters that `request` gives for it."""
    envelope, path = etree.fromstring(message.body), _return_path(request, for_a_fault)
    message.find("s:Header/wsa:To", envelope)[0].text = request.value(path + "/wsa:Address")
    for parameter in request.find(path + "/wsa:ReferenceParameters/*"):
        header = etree.fromstring(etree.tostring(parameter))
        if request.addressing == "2005/08":
            header.set(f"{{{WSA['2005/08']}}}IsReferenceParameter", "true")
        envelope[0].append(header)
    return finished(Message(etree.tostring(envelope), message.headers.items()))


@dataclass
class _Unacknowledged:
    body: Body
    message_id: str | None = None
    relates_to: str | None = None
    attempts: int = 0
    due: float = 0


class DuplexSession(Session):
    def __init__(self, host: "WcfService", create: Message, offered: str | None) -> None:
        super().__init__(host, create, offered)
        self.unacknowledged: dict[int, _Unacknowledged] = {}  # On the service's sequence.
        self.answers: dict[str, Message] = {}  # To its own calls, by their MessageID.
        self._create = create
        self._numbered = 0
        self._outbox: deque[Message] = deque()
        self._owed_acks = 0
        self._ack_due: float | None = None
        self._advertised_zero = False
        self._ending: str | None = None  # The RM 1.1 request that awaits its response.
        threading.Thread(target=self._transmit_all, daemon=True).start()

    def call_back(self, body: Body) -> str:
        """Calls Notify or Ask at the client. Returns the key of an Ask's reply in `answers`."""
        with self.host.changed:
            message_id = new_id()
            is_ask = body.action.endswith("/Ask")
            self._number(_Unacknowledged(body, message_id if is_ask else None))
            return message_id

    def send(self, message: Message) -> Message:
        self._outbox.append(message)
        self.host.changed.notify_all()
        return Message(status=202)

    def fault(self, reason: str, silently: bool = False) -> None:
        with self.host.changed:
            if not (self.is_over or silently):
                while self._next_numbered(resends=False):  # A fault's reply goes first.
                    pass
                self.send(refusal_of(self.dialect, self._violation(reason), None))
            super().fault(reason)

    def _handle(self, request: Message) -> Message:
        if ack := request.acks.get(self.offered or ""):
            if max(ack.numbers, default=0) > self._numbered:
                raise Refusal("rm:InvalidAcknowledgement", "an unsent message is acknowledged",
                              self.offered)
            for number in ack.numbers:
                self.unacknowledged.pop(number, None)
        if request.number:
            self._receive(request, request.number)
        elif request.operation in ("CloseSequence", "TerminateSequence"):
            return self._end_at_once(request)
        elif request.fault:
            if self.state != "closing" or request.fault_code != "UnknownSequence":
                self.fault(f"the client sent {request.fault_code}", silently=True)
            self._ending = None
        elif request.operation == f"{self._ending}Response":
            self._ending = None
        elif ack and ack.final and self.state != "closing":
            raise self._violation("the client closed the service's sequence")
        if request.find("s:Header/rm:AckRequested") and not self.is_over:
            self.send(self._acknowledgement())
        return Message(status=202)

    def _receive(self, request: Message, number: int) -> None:
        if fault := self._past_the_end(request, number):
            self.send(fault)
            return
        is_repeat = number in self.inbox.received
        if not is_repeat and self._admit(request, number):
            self._owed_acks += 1
            self._ack_due = self._ack_due or time.monotonic() + _ACKNOWLEDGEMENT_SECONDS
        if is_repeat or self.inbox.last is not None or self._owed_acks == self.inbox.window:
            self._ack_due = time.monotonic()

    def _acknowledgement(self, numbers: object = None) -> Message:
        return self.dialect.message(self.dialect.control("SequenceAcknowledgement"),
                                    self._pay_ack())

    def _pay_ack(self) -> str:
        self._owed_acks, self._ack_due = 0, None
        self._advertised_zero = self.inbox.buffer_remaining == 0
        return self._ack()

    def _dispatch(self, request: Message) -> None:
        if self._advertised_zero:
            self.send(self._acknowledgement())
        if request.relates_to:
            self.answers[request.relates_to] = request
        else:
            super()._dispatch(request)

    def _reply(self, request: Message, body: Body) -> None:
        if request.operation != "Submit":
            self._number(_Unacknowledged(body, relates_to=request.message_id))

    def _number(self, message: _Unacknowledged) -> None:
        self._numbered += 1
        self.unacknowledged[self._numbered] = message
        self.host.changed.notify_all()

    def _close_output(self) -> None:
        if self.dialect.rm == "1.0":
            self._number(_Unacknowledged(self.dialect.control("LastMessage")))
        if not self._await(lambda: not self.unacknowledged):
            return
        if self.dialect.rm == "1.0":
            self.send(self.dialect.message(
                about(self.dialect, "TerminateSequence", self.offered or "")))
            return
        for name in ("CloseSequence", "TerminateSequence"):
            self._ending = name
            body = about(self.dialect, name, self.offered or "", self._numbered or None)
            self.send(self.dialect.message(body, message_id=new_id(), reply_to=self.host.address))
            if not self._await(lambda: self._ending is None):
                return

    def _next_numbered(self, resends: bool = True) -> bool:
        """Puts the first message that is due in the outbox."""
        now = time.monotonic()
        for number, each in list(self.unacknowledged.items())[:self.inbox.window]:
            if each.due > now or (each.attempts and not resends):
                continue
            if each.attempts > _MOST_RESENDS:
                self.fault("a message was never acknowledged")
                return False
            each.due = now + _FIRST_RESEND_SECONDS * 2 ** each.attempts
            each.attempts += 1
            header = self.dialect.sequence(self.offered or "", number, last=not each.body.xml)
            if self._ack_due:
                header += self._pay_ack()
            self.send(self.dialect.message(
                each.body, header, message_id=each.message_id, relates_to=each.relates_to,
                reply_to=self.host.address if each.message_id else None))
            return True
        return False

    def _transmit_all(self) -> None:
        with self.host.changed:
            while self._outbox or not self.is_over:
                if self._outbox:
                    self._transmit(self._outbox.popleft())
                elif self._next_numbered():
                    continue
                elif self._ack_due and self._ack_due <= time.monotonic():
                    self.send(self._acknowledgement())
                else:
                    self.host.changed.wait(0.02 if self._ack_due or self.unacknowledged else None)
        if self.state == "closed":
            self.host.on_closed(self._create)

    def _transmit(self, message: Message) -> None:
        message, response = addressed(message, self._create), None
        self.host.posted.append(message)
        with self._unlocked(), contextlib.suppress(*TransportError):
            response = post(self._create.reply_to or "", self.host.secured(message, self._create))
        if response and response.envelope is not None:
            self.fault(f"the client answered {message.kind} on the HTTP response", silently=True)
