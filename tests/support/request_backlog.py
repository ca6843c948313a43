"""Many sequences with Offers, whose requests wait out an outage and whose replies are fetched."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice

from .envelopes import echo
from .gauges import memory_mib
from .message import Message
from .proxy import endpoint
from .rig import Rig
from .rm_client import RmClient
from .traffic import Line, Sink
from .waiting import eventually
from .web import free_port

_LINES = 200
_NAME, _NUMBER = 10**11 + 1, 10**11 + 2  # These stand for the real ones in a template.
_IDENTIFIER = re.compile(rb"Identifier>([^<]+)<")


class _Templates(RmClient):
    """Gives back what it would send."""

    def post(self, message: Message) -> Message:
        return message


def _exchange(url: str, like: Message, bodies: Iterable[bytes]) -> Iterator[bytes]:
    """Sends many at a time, and gives the responses in the same order."""
    lines = [Line(url) for _ in range(_LINES)]
    head = lines[0].head_for(like)
    rest = iter(bodies)
    while batch := list(zip(lines, islice(rest, _LINES))):
        for line, body in batch:
            line.send(head, body)
        yield from [line.receive() for line, _ in batch]
    for line in lines:
        line.close()


class RequestBacklog:
    """Call its steps in order. Each checks its outcome, and gives the process's peak in MiB."""

    def __init__(self, rig: Rig, sequences: int, each: int) -> None:
        self._count = sequences
        self._numbers = range(1, each + 1)
        self._port = free_port()
        # A caller is told at once that its reply is not there yet, and asks again later.
        self.proxy = rig.proxy(f"[limits]\nmax_sequences = {2 * sequences}\n" + endpoint(
            f"http://127.0.0.1:{self._port}/", accept="reliable", reply_timeout="1ms",
            policy={"base_retransmission_interval": 500, "inactivity_timeout": "2h"}))
        self._client = _Templates(self.proxy.url())
        self._client.offered = f"urn:uuid:00000000-0000-4000-8000-{_NAME}"
        self._client.sequence = "urn:sequence"
        self._client.message_ids[_NUMBER] = f"urn:soak:{_NAME}:{_NUMBER}"
        self._request = self._client.message(echo(f"mark:{_NAME}:{_NUMBER}:"), _NUMBER)
        self._identifiers: list[bytes] = []

    def accept(self) -> float:
        create = self._client.create()
        bodies = (create.body.replace(b"%d" % _NAME, b"%012d" % name)
                  for name in range(self._count))
        self._identifiers = [_IDENTIFIER.findall(response)[0]
                             for response in _exchange(self.proxy.url(), create, bodies)]
        for response in self._send(self._request, self._numbers):
            assert response.startswith(b"HTTP/1.1 202"), response
        return self._peak()

    def restart(self) -> float:
        self.proxy.restart(kill=True)
        assert self._open_calls() == self._count * len(self._numbers)
        return self._peak()

    def drain(self, timeout: float) -> float:
        total = self._count * len(self._numbers)
        with closing(Sink(self._port, replies=True)) as sink:
            eventually(lambda: sink.distinct == total or sink.problems, timeout=timeout)
            assert not sink.problems and not sink.flagged_repeats, sink.problems[:10]
            eventually(lambda: int(self.proxy.status()["counts"]["unconfirmed"]), equals=total)
        return self._peak()

    def fetch_replies(self, timeout: float) -> float:
        marks = (b"reply:%012d:%d:" % (name, number)
                 for number in self._numbers for name in range(self._count))
        for mark, response in zip(marks, self._send(self._request, self._numbers), strict=True):
            assert mark in response, (mark, response)
        self._client.replies = dict.fromkeys(self._numbers, Message())
        for response in self._send(self._client.send_ack(), [0]):
            assert response.startswith(b"HTTP/1.1 202"), response
        eventually(self._open_calls, equals=0, timeout=timeout)
        counts = self.proxy.status()["counts"]
        assert counts["dead"] == counts["in_doubt"] == 0, counts
        return self._peak()

    def _send(self, template: Message, numbers: Iterable[int]) -> Iterator[bytes]:
        form = template.body.replace(b"%", b"%%").replace(b"urn:sequence", b"%(sequence)b")
        form = form.replace(b"%d" % _NAME, b"%(name)012d").replace(b"%d" % _NUMBER, b"%(number)d")
        return _exchange(self.proxy.url(), template, (
            form % {b"sequence": identifier, b"name": name, b"number": number}
            for number in numbers for name, identifier in enumerate(self._identifiers)))

    def _open_calls(self) -> int:
        counts = self.proxy.status()["counts"]
        return int(counts["queued"] + counts["sending"] + counts["unconfirmed"])

    def _peak(self) -> float:
        return memory_mib(self.proxy, "VmHWM")
