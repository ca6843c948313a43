"""An unreliable network between two HTTP parties. To lose something is to cut its connection."""

import random
import threading
import time
from dataclasses import dataclass
from typing import Callable, Literal
from urllib.parse import urlsplit

from .message import Message
from .web import Server, TransportError, post

Leg = Literal["request", "response"]


@dataclass
class Exchange:
    request: Message
    response: Message | None = None  # As the target gave it, even if it was then lost.
    lost: Leg | None = None
    repeated: bool = False


class Link(Server):
    """Call `url` in place of the target. The n-th exchange's fate depends on the seed alone."""

    def __init__(self, target: str, lose: float = 0, repeat: float = 0, delay: float = 0,
                 jitter: float = 0, seed: int = 1) -> None:
        self.lose = lose  # The share of requests that is lost, and again of responses.
        self.repeat = repeat  # The share of requests that arrive a second time, a little later.
        self.delay = delay  # Seconds added to every request.
        self.jitter = jitter  # Up to this many more, which reorders concurrent requests.
        self.exchanges: list[Exchange] = []
        self._target = urlsplit(target)
        self._random = random.Random(seed)
        self._traps: list[tuple[Leg, Callable[[Message], object]]] = []
        self._lock = threading.Lock()
        super().__init__()
        self.url = self.origin + self._target.path

    def lose_next(self, leg: Leg, when: Callable[[Message], object] = lambda request: True) -> None:
        """Loses the next request that satisfies `when`, or the response to it."""
        with self._lock:
            self._traps.append((leg, when))

    def cut_at(self, step: int) -> None:
        """Loses one step: 0 is the link's first request, 1 its response, 2 the second request."""
        self.lose_next("response" if step % 2 else "request",
                       lambda request: len(self.exchanges) == step // 2)

    @property
    def requests(self) -> list[Message]:
        return [exchange.request for exchange in self.exchanges]

    @property
    def responses(self) -> list[Message]:
        return [exchange.response for exchange in self.exchanges if exchange.response]

    def respond(self, request: Message) -> Message | None:
        with self._lock:
            exchange = Exchange(request, lost=self._choose_loss(request),
                                repeated=self._random.random() < self.repeat)
            wait = self.delay + self._random.random() * self.jitter
            self.exchanges.append(exchange)
        if exchange.lost == "request":
            return None
        time.sleep(wait)
        if exchange.repeated:
            repetition = threading.Timer(wait, self._forward, [request])
            repetition.daemon = True
            repetition.start()
        exchange.response = self._forward(request)
        return None if exchange.lost else exchange.response

    def _choose_loss(self, request: Message) -> Leg | None:
        outward, back = self._random.random(), self._random.random()
        for trap in self._traps:
            leg, when = trap
            if when(request):
                self._traps.remove(trap)
                return leg
        if outward < self.lose:
            return "request"
        return "response" if back < self.lose else None

    def _forward(self, request: Message) -> Message | None:
        try:
            return post(f"http://{self._target.netloc}{request.path}", request, timeout=120)
        except TransportError:
            return None
