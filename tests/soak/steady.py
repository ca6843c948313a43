"""A fixed load for a long time, with sequences opening and closing on both sides of the proxy."""

import itertools
import statistics
import time
from contextlib import closing

from support import Rig, echo, endpoint, eventually, free_port, plain
from support.gauges import memory_mib, open_files, store_mib
from support.traffic import Line, Sequence, Sink
from support.users import basic

CALLERS = 9
ROUNDS_PER_SECOND = 30  # In each, every caller sends a message, and there is one plain call.
MESSAGES_PER_SEQUENCE = 100
PERIODS = 20
# How much a figure may grow from the second quarter to the last: a factor, and an amount.
ALLOWED = {"memory MiB": (1.1, 2), "open files": (1.1, 4), "p99 ms": (2, 5), "store MiB": (1.1, 2)}


def run(rig: Rig, minutes: int) -> list[str]:
    port = free_port()
    service = f"http://127.0.0.1:{port}/"
    one_way = {"accept": "reliable", "exchange": "one-way"}
    policy = {"inactivity_timeout": "60s"}
    proxy = rig.proxy()
    proxy.configure(endpoint(proxy.url("/inner"), "orders", policy, send="reliable", **one_way)
                    + endpoint(service, "inner", policy, **one_way)
                    + endpoint(service, "calls")).start()
    names = itertools.count()

    def open_sequence() -> Sequence:
        name = next(names)  # Each is a caller of its own, and so gets its own outbound sequence.
        return Sequence(proxy.url(), name, basic(f"caller-{name}"))

    calls, call = Line(proxy.url("/calls")), plain(echo("x" * 1024))
    sequences = [open_sequence() for _ in range(CALLERS)]
    rows: list[tuple[float, ...]] = []
    sent = 0
    start = time.monotonic()
    print("minute", *ALLOWED, sep=" | ")
    with closing(Sink(port)) as sink:
        for period in range(1, PERIODS + 1):
            waits = []
            while (now := time.monotonic()) < start + period * minutes * 60 / PERIODS:
                for sequence in sequences:
                    sequence.send_next()
                for sequence in sequences:
                    sequence.read_acknowledgement()
                    waits.append(time.monotonic() - now)
                sent += CALLERS
                calls.send(calls.head_for(call), call.body)
                assert b"reply" in calls.receive()
                if sequences[0].acknowledged >= MESSAGES_PER_SEQUENCE:
                    sequences.pop(0).end()
                    sequences.append(open_sequence())
                time.sleep(max(0, now + 1 / ROUNDS_PER_SECOND - time.monotonic()))
            rows.append((memory_mib(proxy), open_files(proxy),
                         statistics.quantiles(waits, n=100)[98] * 1000, store_mib(proxy)))
            print(*(f"{value:.1f}" for value in [(now - start) / 60, *rows[-1]]), sep=" | ",
                  flush=True)
        eventually(lambda: sink.distinct == sent or sink.problems)

    print(f"{sent:,} messages on {next(names):,} sequences, and {sent // CALLERS:,} calls")
    problems = sink.problems[:10]
    quarter = PERIODS // 4
    for (name, (factor, amount)), values in zip(ALLOWED.items(), zip(*rows)):
        early = statistics.median(values[quarter:2 * quarter])
        late = statistics.median(values[-quarter:])
        print(f"{name}: {early:.1f} in the second quarter, {late:.1f} in the last")
        if late > early * factor + amount:
            problems.append(f"{name} grew")
    return problems
