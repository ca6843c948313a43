"""What every kind of session does: dispatch one message at a time, end, and fault.

A session that faults throws its buffer away, although it has acknowledged all of it.
Threads: each session has a dispatcher. All state is guarded by the host's one condition.
"""

import contextlib
import threading
import time
from typing import TYPE_CHECKING, Callable, Iterable, Iterator, Literal

from ..envelopes import Body, new_id
from ..message import Message
from .application import Unhandled
from .inbox import Inbox
from .messages import Refusal, about, dispatcher_fault, refusal_of

if TYPE_CHECKING:
    from .host import WcfService

State = Literal["pending", "open", "closing", "closed", "faulted"]


class Session:
    def __init__(self, host: "WcfService", create: Message, offered: str | None) -> None:
        self.host = host
        self.dialect = host.dialect
        self.index = len(host.sessions)
        self.identifier = new_id()
        self.offered = offered
        self.state: State = "pending"
        self.inbox = Inbox(self.dialect.rm, host.window)
        self.is_running = False  # An operation.
        self._is_terminated = False  # By a TerminateSequence.
        self._has_logged_out = False
        self._heard = time.monotonic()

    @property
    def is_over(self) -> bool:
        return self.state in ("closed", "faulted")

    def start(self) -> None:
        if not self.host.accept_seconds and self.host.has_room_for_a_session:
            self.state = "open"
        threading.Thread(target=self._dispatch_all, daemon=True).start()

    def send(self, message: Message) -> Message:
        """Sends a message of the protocol, and returns what goes on the HTTP response."""
        return message

    def handle(self, request: Message) -> Message | None:
        """The HTTP response. None drops the connection."""
        self._heard = time.monotonic()
        try:
            self._check_headers(request)
            return self._handle(request)
        except Refusal as refusal:
            response = self.send(refusal_of(self.dialect, refusal, request.message_id))
            self.fault(refusal.reason, silently=True)
            return response

    def fault(self, reason: str, silently: bool = False) -> None:
        """Only a duplex session can tell its client, and it does unless `silently`."""
        with self.host.changed:
            if not self.is_over:
                self.host.ledger.faults.append(reason)
                self._lose(self.inbox.clear())
                self._become("faulted")

    def _handle(self, request: Message) -> Message | None:
        raise NotImplementedError

    def _taken(self, request: Message) -> None:
        """The dispatcher has taken `request` from the buffer, and has not yet run it."""

    def _reply(self, request: Message, body: Body) -> None:
        """An operation has ended with this reply or fault."""

    def _close_output(self) -> None:
        """All has been dispatched, and the service closes its side."""

    def _violation(self, reason: str) -> Refusal:
        return Refusal("rm:SequenceTerminated", reason, self.identifier)

    def _check_headers(self, request: Message) -> None:
        for name in ("SequenceAcknowledgement", "AckRequested"):
            if len(request.find(f"s:Header/rm:{name}")) > 1:
                raise self._violation(f"a message has two {name} headers")
        for sequence in request.acks:
            if sequence != self.offered:
                raise Refusal("rm:UnknownSequence", "an unknown sequence is acknowledged", sequence)

    def _ack(self, numbers: Iterable[int] | None = None) -> str:
        return self.dialect.ack(self.identifier, numbers or self.inbox.received,
                                self.inbox.last is not None, self.inbox.buffer_remaining)

    def _acknowledgement(self, numbers: Iterable[int] | None = None) -> Message:
        return self.dialect.message(self.dialect.control("SequenceAcknowledgement"),
                                    self._ack(numbers))

    def _is_last(self, request: Message) -> bool:
        return self.dialect.rm == "1.0" and bool(
            request.find("s:Header/rm:Sequence/rm:LastMessage"))

    def _past_the_end(self, request: Message, number: int) -> Message | None:
        """The fault for a number that the sequence can no longer take. RM 1.1 survives that."""
        if self.inbox.is_valid(number, self._is_last(request)):
            return None
        if self.dialect.rm == "1.0":
            raise Refusal("rm:LastMessageNumberExceeded", "a number is above the last",
                          self.identifier)
        self.host.ledger.refusals.append("the sequence is closed")
        return self.dialect.fault("rm:SequenceClosed", "the sequence is closed", self.identifier,
                                  request.message_id)

    def _admit(self, request: Message, number: int) -> bool:
        """Buffers a new message if there is room, and a gap before it is no obstacle."""
        is_empty = request.kind == "LastMessage"
        if not (is_empty or self.inbox.has_room_for(number, past_a_gap=True)):
            return False
        self.inbox.add(number, self._is_last(request), None if is_empty else request)
        return True

    def _terminate_10(self) -> None:
        if not self.inbox.is_complete:
            raise self._violation("TerminateSequence came before all messages up to a LastMessage")
        self._is_terminated = True

    def _end_11(self, request: Message) -> str | None:
        """Takes a CloseSequence or TerminateSequence. Returns why the session must fault once it
        has answered, if it must."""
        if request.value("s:Body/*/rm:Identifier") != self.identifier:
            raise self._violation("the client ended the service's sequence")
        if not request.message_id:
            raise self._violation(f"{request.operation} has no MessageID")
        last = int(request.value("s:Body/*/rm:LastMsgNumber") or 0)
        terminates = request.operation == "TerminateSequence"
        if self.inbox.last is not None:
            if last != self.inbox.last:
                raise self._violation("LastMsgNumber has changed")
        elif 0 < last < self.inbox.highest:
            raise self._violation("LastMsgNumber is below a number that was received")
        elif terminates and not 0 < last == len(self.inbox.received):
            return "TerminateSequence came with no CloseSequence, before all messages"
        else:
            self._lose(self.inbox.close(last))
        self._is_terminated |= terminates
        return None

    def _end_response(self, request: Message) -> Message:
        body = about(self.dialect, f"{request.operation}Response", self.identifier)
        return self.dialect.message(body, self._ack(), relates_to=request.message_id)

    def _end_at_once(self, request: Message) -> Message:
        """Answers without waiting for the buffer to drain."""
        if self.dialect.rm == "1.0":
            self._terminate_10()
            return Message(status=202)
        harm = self._end_11(request)
        response = self.send(self._end_response(request))
        if harm:
            self.fault(harm, silently=True)
        return response

    def _lose(self, messages: list[Message]) -> None:
        self.host.ledger.lost += [message.text or "" for message in messages]

    def _become(self, state: State) -> None:
        if not self.is_over:
            self.state = state
        self.host.changed.notify_all()

    def _await(self, condition: Callable[[], object]) -> bool:
        """False if the session is over first."""
        self.host.changed.notify_all()
        while not (self.is_over or condition()):
            patience = self._heard + self.host.inactivity_seconds - time.monotonic()
            if patience <= 0:
                self.fault("the inactivity timeout has passed")
            else:
                self.host.changed.wait(patience)
        return not self.is_over

    @contextlib.contextmanager
    def _unlocked(self) -> Iterator[None]:
        self.host.changed.notify_all()
        self.host.changed.release()
        try:
            yield
        finally:
            self.host.changed.acquire()

    def _dispatch_all(self) -> None:
        with self.host.changed:
            if self.state == "pending":
                with self._unlocked():
                    time.sleep(self.host.accept_seconds)
                self._await(lambda: self.host.has_room_for_a_session)
                self._become("open")
            while self._await(lambda: self.inbox.queue or self.inbox.is_complete):
                if not self.inbox.queue:
                    break
                self._dispatch(self.inbox.queue.popleft())
            self._become("closing")
            self._close_output()
            self._await(lambda: self._is_terminated)
            self._become("closed")

    def _dispatch(self, request: Message) -> None:
        self._taken(request)
        soap, ledger = self.dialect.soap, self.host.ledger
        if self._has_logged_out:
            ledger.refusals.append("a call came after a terminating operation")
            self._reply(request, dispatcher_fault(soap, "Sender", "SessionTerminated",
                                                  "The service has terminated this session."))
            return
        ledger.ran.append((self.index, request.text or ""))
        self.is_running = True
        ledger.most_sessions_running = max(ledger.most_sessions_running,
                                           sum(each.is_running for each in self.host.sessions))
        try:
            with self._unlocked():
                reply = self.host.application.run(request)
            if reply:
                self._reply(request, reply)
            self._has_logged_out = request.operation == "Logout"
        except Unhandled:
            if request.operation != "Submit":
                self._reply(request, dispatcher_fault(
                    soap, "Receiver", "InternalServiceFault",
                    "The server was unable to process the request due to an internal error."))
            self.fault("an operation threw")
        finally:
            self.is_running = False
