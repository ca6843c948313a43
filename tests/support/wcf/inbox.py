"""The numbers that one sequence has received, and the buffer between acknowledgement and dispatch.

It follows the rules of WCF's ReliableInputConnection and OrderedDeliveryStrategy.
"""

from collections import deque

from ..message import Message


class Inbox:
    def __init__(self, rm: str, window: int) -> None:
        self.window = window
        self.received: set[int] = set()
        self.queue: deque[Message] = deque()  # In order, and ready for the dispatcher.
        self.last: int | None = None  # 0 after a CloseSequence that names no number.
        self._rm = rm
        self._held: dict[int, Message] = {}  # Past a gap.
        self._next = 1

    @property
    def highest(self) -> int:
        return max(self.received, default=0)

    @property
    def buffer_remaining(self) -> int:
        return self.window - len(self.queue) - len(self._held)

    @property
    def is_complete(self) -> bool:
        """Whether nothing more will be queued."""
        return self.last is not None and (self._rm == "1.1" or len(self.received) == self.last)

    def is_valid(self, number: int, is_last: bool) -> bool:
        if self.last is None:
            return not is_last or number > self.highest
        if self._rm == "1.1":
            return number in self.received
        return number == self.last if is_last else number < self.last

    def has_room_for(self, number: int, past_a_gap: bool) -> bool:
        ahead = number - self._next
        return (self.buffer_remaining > 0 and (past_a_gap or ahead <= 0)
                and len(self.queue) + ahead < self.window)

    def add(self, number: int, is_last: bool, message: Message | None) -> None:
        """An empty LastMessage is None: it takes a number, and no room."""
        self.received.add(number)
        if is_last:
            self.last = number
        if message:
            self._held[number] = message
        while self._next in self._held:
            self.queue.append(self._held.pop(self._next))
            self._next += 1

    def close(self, last: int) -> list[Message]:
        """Returns what was held past a gap, and will now never be dispatched."""
        self.last = last
        held, self._held = self._held, {}
        return [held[number] for number in sorted(held)]

    def clear(self) -> list[Message]:
        """Returns all that was in the buffer."""
        queued, self.queue = self.queue, deque()
        return [*queued, *self.close(self.last or 0)]
