"""Does the cost of an exchange grow with the number of open correlations or of subscriptions?

    scripts/build && PYTHONPATH=tests /usr/bin/python3 tests/bench/scaling.py correlation|routing

Proxies that differ only in that number take turns at the same traffic. The figure is each
process's own CPU time, so trust the ratios even on a busy machine.
"""

import argparse
import asyncio
import random
import re
import sqlite3
import statistics
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Awaitable, Callable

from support import Proxy, Rig, endpoint, free_port
from support.gauges import cpu_seconds
from support.users import basic
from support.web import HOST

CALLERS = 64
MAX_RATIO = 1.5
NAMESPACES = '[namespaces]\no = "urn:example:orders"\n'
PADDING = "<o:line><o:item>widget</o:item><o:quantity>2</o:quantity></o:line>" * 13


@dataclass
class Subject:
    title: str
    proxy: Proxy
    size: int
    is_bound: bool = False  # To MAX_RATIO times the last subject before it that is not.
    costs: list[float] = field(default_factory=list)  # Microseconds per exchange, for each turn.


async def read_http(reader: asyncio.StreamReader) -> bytes:
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"(?i)content-length: *(\d+)", head)
    return head + await reader.readexactly(int(length[1]) if length else 0)


class Sink:
    """A service that answers 202, and wakes whoever waits for that order."""

    def __init__(self) -> None:
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}/orders"
        self._awaited: dict[int, asyncio.Future[None]] = {}

    def arrival_of(self, number: int) -> asyncio.Future[None]:
        return self._awaited.setdefault(number, asyncio.get_running_loop().create_future())

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            try:
                while order := re.search(rb"<o:id>(\d+)", await read_http(reader)):
                    writer.write(b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n")
                    self._awaited.pop(int(order[1])).set_result(None)
            except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
                pass


class Connection:
    def __init__(self, streams: tuple[asyncio.StreamReader, asyncio.StreamWriter],
                 name: int) -> None:
        self.reader, self.writer = streams
        self.name = name

    def send(self, path: str, name: str, number: int, more: str = "", headers: str = "") -> None:
        body = ('<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>'
                f'<o:{name} xmlns:o="urn:example:orders"><o:id>{number}</o:id>{more}{PADDING}'
                f"</o:{name}></s:Body></s:Envelope>")
        self.writer.write(f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: text/xml\r\n"
                          f"{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode())

    async def expect(self, status: int) -> bytes:
        response = await read_http(self.reader)
        assert response.startswith(b"HTTP/1.1 %d" % status), response
        return response


Exchange = Callable[[Subject, Sink, Connection, Connection], Awaitable[None]]


def new_order() -> int:
    """Random, so that each look-up goes to another part of the index."""
    return random.getrandbits(60)


async def call_and_confirm(subject: Subject, sink: Sink, caller: Connection,
                           partner: Connection) -> None:
    number = new_order()
    arrival = sink.arrival_of(number)
    caller.send("/orders", "Submit", number)
    await arrival
    partner.send("/rmproxy/callback/orders", "Confirmation", number)
    await partner.expect(202)
    assert b"<o:id>%d<" % number in await caller.expect(200)


def open_correlations(proxy: Proxy, count: int) -> None:
    """Writes them straight into the store, as requests that await replies for ever."""
    with closing(sqlite3.connect(next((proxy.folder / "data").glob("*.db")))) as store, store:
        store.execute("PRAGMA cache_size = -400000")
        first = int(store.execute("SELECT coalesce(max(CAST(value AS INTEGER)), 0) + 1 FROM facts "
                                  "WHERE id = 'reserved_ids'").fetchone()[0])
        store.execute(f"""
            WITH RECURSIVE ids(id) AS (
              SELECT {first} UNION ALL SELECT id + 1 FROM ids LIMIT {count})
            INSERT INTO deliveries (id, message, state, queue, position, endpoint, kind, attempts,
                                    size, caller, secret, key, correlation)
            SELECT id, id, 3, -4, 9000000000000 + id, 'orders', 1, 1, 1024, '{HOST}',
                   hex(randomblob(25)), '',
                   'orders' || char(10) || 'order_id="' || (random() >> 4 & {2**60 - 1}) || '"'
            FROM ids""")
        store.execute("INSERT INTO messages (id, file, tail) SELECT id, '', zeroblob(1024) "
                      "FROM deliveries")
        store.execute("REPLACE INTO facts VALUES ('reserved_ids', ?)", [str(first + count)])


def correlation(rig: Rig, sink: Sink) -> tuple[list[Subject], Exchange]:
    toml = (NAMESPACES + '[property.order_id]\n"o:Submit" = "o:id"\n"o:Confirmation" = "o:id"\n'
            + endpoint(sink.url, correlate=["order_id"]))
    subjects = []
    for count in [1000, 1_000_000]:
        proxy = rig.proxy(toml)
        proxy.stop()
        open_correlations(proxy, count)
        subjects.append(Subject(f"{count:,} open correlations", proxy.start(), count,
                                count > 1000))
    return subjects, call_and_confirm


async def publish(subject: Subject, sink: Sink, caller: Connection, _: Connection) -> None:
    number, key = new_order(), random.randrange(subject.size)
    arrival = sink.arrival_of(number)
    caller.send("/orders", f"Type{key}" if "types" in subject.title else "Submit", number,
                f"<o:shop>{key}</o:shop>",
                f"Authorization: {basic(str(caller.name))['Authorization']}\r\n")
    await caller.expect(202)
    await arrival


def routing(rig: Rig, sink: Sink) -> tuple[list[Subject], Exchange]:
    """Every message matches one subscription, and the subscriptions are spread over ten targets."""
    words = NAMESPACES + '[property.shop]\n"o:Submit" = "o:shop"\n'

    def box(count: int, subscription: str, path: str = "orders") -> str:
        return words + endpoint(None, path, exchange="one-way") + "".join(
            endpoint(sink.url, f"s{first}", path=None) + "subscribe = [%s]\n" % ", ".join(
                subscription.replace("KEY", str(key)) for key in range(first, count, 10))
            for first in range(10))

    by_value = '{ type = "o:Submit", filter = "$shop = KEY" }'
    direct = endpoint(sink.url, exchange="one-way")
    subjects = [
        Subject("no property, alone", rig.proxy(direct), 1),
        Subject("no property, beside 1,000 subscriptions",
                rig.proxy(box(1000, by_value, "inbox") + direct), 1, True)]
    for kind, subscription in [("types", '"o:TypeKEY"'), ("equality filters", by_value)]:
        subjects += [Subject(f"{count:,} {kind}", rig.proxy(box(count, subscription)), count,
                             count > 10) for count in [10, 1000]]
    # No index can help these, which shows that the benchmark would notice a search.
    by_range = '{ type = "o:Submit", filter = "$shop >= KEY and $shop <= KEY" }'
    subjects.append(Subject("1,000 range filters", rig.proxy(box(1000, by_range)), 1000))
    return subjects, publish


BENCHMARKS = {"correlation": correlation, "routing": routing}


async def take_turn(subject: Subject, sink: Sink, exchange: Exchange, count: int) -> float:
    async def call_repeatedly(name: int) -> None:
        one, other = [Connection(await asyncio.open_connection(HOST, subject.proxy.port), name)
                      for _ in range(2)]
        with closing(one.writer), closing(other.writer):
            for _ in range(count // CALLERS):
                await exchange(subject, sink, one, other)

    before = cpu_seconds(subject.proxy)
    await asyncio.wait_for(asyncio.gather(*map(call_repeatedly, range(CALLERS))), 300)
    return (cpu_seconds(subject.proxy) - before) * 1e6 / (count // CALLERS * CALLERS)


async def measure(rig: Rig, name: str, turns: int, count: int) -> list[Subject]:
    sink = Sink()
    async with await asyncio.start_server(sink.serve, HOST, sink.port, reuse_address=True):
        subjects, exchange = BENCHMARKS[name](rig, sink)
        for turn in range(turns + 1):
            for subject in subjects:
                cost = await take_turn(subject, sink, exchange, count)
                if turn > 0:  # The first warms the caches.
                    subject.costs.append(cost)
    return subjects


def report(subjects: list[Subject]) -> bool:
    print(f"{'':44}{'CPU µs':>8}{'ratio':>8}  range")
    base, holds = subjects[0], True
    for subject in subjects:
        base = base if subject.is_bound else subject
        ratios = [cost / usual for cost, usual in zip(subject.costs, base.costs)]
        ratio = statistics.median(ratios)
        holds = holds and ratio <= MAX_RATIO
        comparison = f"{ratio:8.2f}  {min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{subject.title:44}{statistics.median(subject.costs):8.0f}"
              + (comparison if subject is not base else ""))
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--exchanges", type=int, default=3200, help="in each turn")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder))) as rig:
        subjects = asyncio.run(measure(rig, options.benchmark, options.turns, options.exchanges))
    return 0 if report(subjects) else 1


if __name__ == "__main__":
    sys.exit(main())
