"""A scripted WS-RM destination, modelled on what WCF documents. It is no independent evidence.

It delivers once and in order, replays a reply until that is acknowledged, and is as strict as WCF
about how a sequence ends. Its settings are attributes, which a test may change at any time.
"""

import contextlib
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any, Literal

from . import answers
from .answers import Answer
from .envelopes import MAILBOX_PREFIX, NONE_ADDRESS, Body, Dialect, element, new_id, reference
from .message import MC, ORDERS, Message
from .service import Service
from .web import TransportError, post

_HOLD_SECONDS = 30  # How long a request waits for its reply before it gets an empty 202.


@dataclass
class Reply:
    number: int
    body: Body
    status: int = 200


@dataclass
class Sequence:
    identifier: str
    dialect: Dialect
    acks_to: str
    offered: str | None
    received: set[int] = field(default_factory=set)
    waiting: dict[int, Message] = field(default_factory=dict)
    delivered: int = 0
    replies: dict[int, Reply] = field(default_factory=dict)  # Unacknowledged, by request number.
    replies_sent: int = 0
    closed: bool = False
    terminated: bool = False
    delivering: threading.Lock = field(default_factory=threading.Lock)


class Refusal(Exception):
    """Its arguments are a fault's subcode, its reason and, if there is one, its sequence."""


class RmServer(Service):
    """`requests` has all that arrived, and `delivered` what reached the application."""

    versions: tuple[str, ...] = ("1.0", "1.1")
    soap_versions: tuple[str, ...] = ("1.1", "1.2")
    offers: Literal["accept", "decline", "refuse", "demand"] = "accept"
    one_way: tuple[str, ...] = ("Submit",)  # The other operations are request-reply.
    keep_early = True  # Otherwise a message past a gap is dropped.
    replay = True  # Otherwise a repeated request gets an empty 202.
    buffer_remaining: int | None = None  # Reported in every ack. At 0, new messages are dropped.
    silent = False  # All but CreateSequence is ignored, with an empty 202.
    expires: str | None = None
    authorization: str | None = None  # The Authorization header that every request needs.
    cookie: str | None = None  # "name=value": set on CreateSequence, and needed from then on.

    def __init__(self, application: Answer = answers.orders, **settings: Any) -> None:
        for name, value in settings.items():
            assert hasattr(RmServer, name), f"RmServer has no setting {name}"
            setattr(self, name, value)
        self.application = application
        self.delivered: list[Message] = []
        self.sequences: dict[str, Sequence] = {}
        self.refusals: list[str] = []  # The reason of each fault that the protocol raised.
        self._mailboxes: dict[str, deque[Message]] = defaultdict(deque)
        self._changed = threading.Condition()
        super().__init__(self.handle)

    @property
    def texts(self) -> list[str | None]:
        return [message.text for message in self.delivered]

    def arrivals(self, number: int) -> list[float]:
        """When each transmission with this number arrived, in time.monotonic() seconds."""
        return [request.time for request in self.requests if request.number == number]

    def forget(self) -> None:
        """Loses every sequence, as a restart does."""
        self.sequences = {}

    def handle(self, request: Message) -> Message:
        """The normal answer, which a script() may call too."""
        if self.authorization and request.headers["Authorization"] != self.authorization:
            challenge = f'{self.authorization.split()[0]} realm="orders"'
            return Message(status=401, headers={"WWW-Authenticate": challenge})
        if request.soap not in self.soap_versions:
            return Message(status=415)
        try:
            with self._changed:
                return self._dispatch(request)
        except Refusal as refusal:
            subcode, reason, *sequence = refusal.args
            self.refusals.append(reason)
            return Dialect.of(request).fault(subcode, reason, next(iter(sequence), None),
                                             request.message_id)

    def _dispatch(self, request: Message) -> Message:
        if request.operation == "MakeConnection":
            return self._poll(request)
        if request.rm not in self.versions:
            raise Refusal("wsa:ActionNotSupported", f"{request.action} cannot be processed")
        if request.operation == "CreateSequence":
            return self._create(request)
        if self.silent:
            return answers.accept(request)
        self._release_replies(request)
        if request.kind == "SequenceAcknowledgement":
            return answers.accept(request)
        sequence = self._sequence_of(request)
        if request.number:
            return self._receive(sequence, request, request.number)
        if request.operation in ("CloseSequence", "TerminateSequence"):
            return self._end(sequence, request)
        return self._acknowledge(sequence)

    def _create(self, request: Message) -> Message:
        acks_to = request.value("s:Body/*/rm:AcksTo/wsa:Address") or ""
        offered = request.value("s:Body/*/rm:Offer/rm:Identifier")
        if self.offers == ("refuse" if offered else "demand"):
            wish = "takes no Offer" if offered else "needs an Offer"
            raise Refusal("rm:CreateSequenceRefused", f"this endpoint {wish}")
        dialect = Dialect.of(request)
        sequence = Sequence(new_id(), dialect, acks_to,
                            None if self.offers == "decline" else offered)
        self.sequences[sequence.identifier] = sequence
        content = element("rm:Identifier", sequence.identifier)
        content += element("rm:Expires", self.expires)
        if sequence.offered:
            content += f"<rm:Accept>{reference('rm:AcksTo', request.to)}</rm:Accept>"
        response = self._reply(request, dialect.control("CreateSequenceResponse", content))
        return response.with_headers({"Set-Cookie": self.cookie} if self.cookie else {})

    def _sequence_of(self, request: Message) -> Sequence:
        identifier = (request.sequence or request.value("s:Body/rm:*/rm:Identifier")
                      or request.value("s:Header/rm:AckRequested/rm:Identifier"))
        sequence = self.sequences.get(identifier or "")
        if self.cookie and self.cookie not in request.headers.get("Cookie", ""):
            raise Refusal("rm:UnknownSequence", "the cookie is missing", identifier)
        if sequence is None or sequence.terminated:
            raise Refusal("rm:UnknownSequence", "the sequence is unknown", identifier)
        if Dialect.of(request) != sequence.dialect:
            raise Refusal("rm:SequenceTerminated", "the versions changed", identifier)
        return sequence

    def _release_replies(self, request: Message) -> None:
        acks = request.acks
        for sequence in self.sequences.values():
            if ack := acks.get(sequence.offered or ""):
                sequence.replies = {number: reply for number, reply in sequence.replies.items()
                                    if reply.number not in ack.numbers}

    def _receive(self, sequence: Sequence, request: Message, number: int) -> Message:
        is_last = request.kind == "LastMessage"
        two_way = bool(sequence.offered) if is_last else request.operation not in self.one_way
        if two_way and not sequence.offered:
            raise Refusal("rm:SequenceTerminated", "a reply needs an Offer", sequence.identifier)
        if number not in sequence.received:
            self._admit(sequence, request, number)
        elif two_way and not self.replay:
            return answers.accept(request)
        if not two_way:
            return self._acknowledge(sequence)
        if not (number in sequence.received
                and self._changed.wait_for(lambda: sequence.delivered >= number, _HOLD_SECONDS)):
            return answers.accept(request)
        reply = sequence.replies.get(number)
        if reply is None:
            return self._acknowledge(sequence)
        header = sequence.dialect.sequence(sequence.offered or "", reply.number, is_last)
        return self._reply(request, reply.body, header + self._ack(sequence), reply.status)

    def _admit(self, sequence: Sequence, request: Message, number: int) -> None:
        if sequence.closed and number > max(sequence.received, default=0):
            code = "SequenceClosed" if sequence.dialect.rm == "1.1" else "LastMessageNumberExceeded"
            raise Refusal("rm:" + code, "the sequence is closed", sequence.identifier)
        early = number > len(sequence.received) + 1
        if self.buffer_remaining == 0 or (early and not self.keep_early):
            return
        sequence.received.add(number)
        sequence.waiting[number] = request
        sequence.closed |= bool(request.find("s:Header/rm:Sequence/rm:LastMessage"))
        self._changed.release()  # The application may stall.
        try:
            with sequence.delivering:
                while message := sequence.waiting.pop(sequence.delivered + 1, None):
                    self._deliver(sequence, message)
        finally:
            self._changed.acquire()

    def _deliver(self, sequence: Sequence, request: Message) -> None:
        body, status = None, 200
        if request.kind == "LastMessage":
            body = sequence.dialect.control("LastMessage")
        else:
            self.delivered.append(request)
            answer = self.application(request)
            if answer and answer.operation and request.operation not in self.one_way:
                action = answer.action or f"{ORDERS}/{answer.operation}"
                body, status = Body(answer.payload, action), answer.status
        with self._changed:
            sequence.delivered += 1
            if body and sequence.offered:
                sequence.replies_sent += 1
                sequence.replies[sequence.delivered] = Reply(sequence.replies_sent, body, status)
            self._changed.notify_all()

    def _end(self, sequence: Sequence, request: Message) -> Message:
        dialect = sequence.dialect
        if sequence.replies:
            raise Refusal("rm:SequenceTerminated", "ended with replies unacknowledged",
                          sequence.identifier)
        if dialect.rm == "1.0" and sequence.received and not sequence.closed:
            raise Refusal("rm:SequenceTerminated", "terminated with no LastMessage",
                          sequence.identifier)
        sequence.closed = True
        sequence.terminated = request.operation == "TerminateSequence"
        if dialect.rm == "1.1":
            name, identifier = f"{request.operation}Response", sequence.identifier
        elif sequence.offered:
            name, identifier = "TerminateSequence", sequence.offered
        else:
            return answers.accept(request)
        body = dialect.control(name, element("rm:Identifier", identifier))
        return self._reply(request, body, self._ack(sequence))

    def _ack(self, sequence: Sequence) -> str:
        return sequence.dialect.ack(sequence.identifier, sequence.received, sequence.closed,
                                    self.buffer_remaining)

    def _acknowledge(self, sequence: Sequence) -> Message:
        body = sequence.dialect.control("SequenceAcknowledgement")
        return self._route(sequence.dialect.message(body, self._ack(sequence), to=sequence.acks_to))

    def _reply(self, request: Message, body: Body, headers: str = "", status: int = 200) -> Message:
        message = Dialect.of(request).message(body, headers, to=request.reply_to,
                                              relates_to=request.message_id)
        message.status = status
        return self._route(message)

    def _route(self, message: Message) -> Message:
        """Sends `message` toward its To, and returns what goes on the HTTP response."""
        address = message.to or ""
        if address == Dialect.of(message).anonymous:
            return message
        if address.startswith(MAILBOX_PREFIX):
            self._mailboxes[address].append(message)
        elif address != NONE_ADDRESS:
            threading.Thread(target=self._call_back, args=[address, message], daemon=True).start()
        return Message(status=202)

    def _call_back(self, address: str, message: Message) -> None:
        with contextlib.suppress(*TransportError):
            response = post(address, message)
            with self._changed:
                self._release_replies(response)

    def _poll(self, request: Message) -> Message:
        mailbox = self._mailboxes[request.value("s:Body/*/mc:Address") or ""]
        if not mailbox:
            return answers.accept(request)
        held = mailbox.popleft()
        pending = f'<MessagePending xmlns="{MC}" pending="{str(bool(mailbox)).lower()}"/>'
        body = held.body.replace(b"</s:Header>", f"{pending}</s:Header>".encode(), 1)
        return Message(body, held.headers.items(), held.status)
