"""A session of a contract whose operations are all one-way (ReliableInputSessionChannelOverReply).

A message is acknowledged when it is buffered, and the acknowledgement is written before the
dispatcher can take it. So that acknowledgement never shows an empty buffer.
"""

from ..message import Message
from .session import Session


class OneWaySession(Session):
    def _handle(self, request: Message) -> Message:
        if request.operation in ("CloseSequence", "TerminateSequence"):
            return self._end_at_once(request)
        if number := request.number:
            if fault := self._past_the_end(request, number):
                return fault
            if number not in self.inbox.received:
                self._admit(request, number)
        return self._acknowledgement()
