"""A session of a contract with a request-reply operation (ReliableReplySessionChannel).

A request's HTTP exchange is held until its outcome is known: for a one-way operation, until it is
dispatched. A request that is early, or finds no room, is dropped with an empty 202.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..envelopes import Body
from ..message import Message
from .messages import about
from .session import Session

if TYPE_CHECKING:
    from .host import WcfService


@dataclass
class _Exchange:
    request: Message
    received: set[int]  # When it came. The acknowledgement of a one-way message says no more.
    reply: Body | None = None
    reply_number: int = 0
    is_settled: bool = False


class ReplySession(Session):
    def __init__(self, host: "WcfService", create: Message, offered: str | None) -> None:
        super().__init__(host, create, offered)
        self._open: dict[int, _Exchange] = {}  # Not run, or with a reply that is unacknowledged.
        self._final: _Exchange | None = None  # RM 1.0's last message, answered as the session ends.
        self._replies = 0

    def _handle(self, request: Message) -> Message | None:
        if ack := request.acks.get(self.offered or ""):
            self._open = {number: exchange for number, exchange in self._open.items()
                          if exchange.reply_number not in ack.numbers}
        if request.number:
            return self._receive(request, request.number)
        if request.operation in ("CloseSequence", "TerminateSequence"):
            return self._end(request)
        if request.kind == "SequenceAcknowledgement":
            return Message(status=202)
        return self._acknowledgement()

    def _receive(self, request: Message, number: int) -> Message | None:
        if fault := self._past_the_end(request, number):
            return fault
        if number not in self.inbox.received:
            unacknowledged = sum(exchange.is_settled for exchange in self._open.values())
            if (unacknowledged >= self.inbox.window
                    or not self.inbox.has_room_for(number, past_a_gap=False)):
                return Message(status=202)
            self._admit(request, number)
            new = _Exchange(request, self.inbox.received.copy())
            if self._is_last(request):
                self._final = new
            else:
                self._open[number] = new
        exchange = self._final if self._is_last(request) else self._open.get(number)
        if exchange is None:
            return self._acknowledgement()
        self._await(lambda: exchange and exchange.is_settled)
        return self._response(exchange) if exchange.is_settled else None

    def _response(self, exchange: _Exchange) -> Message:
        if exchange.reply is None:
            return self._acknowledgement(exchange.received)
        header = self.dialect.sequence(self.offered or "", exchange.reply_number,
                                       last=exchange is self._final)
        relates_to = exchange.request.message_id if exchange.reply.xml else None
        return self.dialect.message(exchange.reply, header + self._ack(), relates_to=relates_to)

    def _taken(self, request: Message) -> None:
        if request.operation == "Submit" and not self._is_last(request):
            self._open.pop(request.number or 0).is_settled = True

    def _reply(self, request: Message, body: Body) -> None:
        if self._final and request is self._final.request:
            self._final.reply = body
        elif exchange := self._open.get(request.number or 0):
            self._settle(exchange, body)

    def _close_output(self) -> None:
        if self._final:
            self._settle(self._final, self._final.reply or self.dialect.control("LastMessage"))

    def _settle(self, exchange: _Exchange, reply: Body) -> None:
        if not self.is_over:
            self._replies += 1
            exchange.reply, exchange.reply_number, exchange.is_settled = reply, self._replies, True

    def _end(self, request: Message) -> Message | None:
        if self.dialect.rm == "1.0":
            self._terminate_10()
        if self._open:
            raise self._violation("the sequence ended before all replies were acknowledged")
        harm = self._end_11(request) if self.dialect.rm == "1.1" else None
        if harm or self.dialect.rm == "1.0":
            response = self.dialect.message(
                about(self.dialect, "TerminateSequence", self.offered or ""), self._ack())
            if harm:
                self.fault(harm)
            return response
        self._await(lambda: self.state == "closing")
        return None if self.state == "faulted" else self._end_response(request)
