"""A long outage: the backlog costs disk, and neither memory nor time at a restart."""

import time
from contextlib import closing
from dataclasses import dataclass

from support import Rig, endpoint, eventually, free_port
from support.gauges import cpu_seconds, memory_mib, store_mib
from support.traffic import Sequence, Sink, send_round

CALLERS = 50


@dataclass
class Figures:
    peak_mib: float
    restart_seconds: float
    drained_per_second: float
    cpu_microseconds: float
    full_store_mib: float
    drained_store_mib: float
    problems: list[str]


def measure(rig: Rig, messages: int) -> Figures:
    port = free_port()
    proxy = rig.proxy(endpoint(f"http://127.0.0.1:{port}/", accept="reliable", exchange="one-way",
                               policy={"base_retransmission_interval": 500}))
    sequences = [Sequence(proxy.url(), name) for name in range(CALLERS)]
    for _ in range(messages // CALLERS):
        send_round(sequences)
    peak, full = memory_mib(proxy, "VmHWM"), store_mib(proxy)

    proxy.kill()
    sequences[0].close()
    start = time.monotonic()
    proxy.start()
    sequences[0].send_next()
    sequences[0].read_acknowledgement()
    restart, restart_cpu = time.monotonic() - start, cpu_seconds(proxy)

    total = sum(sequence.acknowledged for sequence in sequences)
    with closing(Sink(port)) as sink:
        eventually(lambda: sink.distinct > total // 20)  # Past each lane's wait to retry.
        start, before, cpu = time.monotonic(), sink.distinct, cpu_seconds(proxy)
        eventually(lambda: sink.distinct == total or sink.problems, timeout=3600)
        seconds, cpu = time.monotonic() - start, cpu_seconds(proxy) - cpu

    sizes = [store_mib(proxy) + 1]
    while store_mib(proxy) < sizes[-1]:
        sizes.append(store_mib(proxy))
        time.sleep(3)
    figures = Figures(max(peak, memory_mib(proxy, "VmHWM")), restart, (total - before) / seconds,
                      cpu / (total - before) * 1e6, full, sizes[-1], sink.problems[:10])
    proxy.stop()
    print(f"{messages:,} messages: peak memory {figures.peak_mib:.0f} MiB; acknowledging "
          f"{restart:.2f} s after a kill, with {restart_cpu:.2f} s of CPU; "
          f"drained at {figures.drained_per_second:,.0f} a second "
          f"and {figures.cpu_microseconds:.0f} us of CPU each; store {full:,.0f} MiB, then "
          f"{sizes[-1]:,.0f} MiB", flush=True)
    return figures


def run(rig: Rig, messages: int) -> list[str]:
    tenth, whole = measure(rig, messages // 10), measure(rig, messages)
    bounds = {
        "memory reached 128 MiB": whole.peak_mib < 128,
        "the restart took over 2 s": whole.restart_seconds <= 2,
        "it drained at under 80% of the rate of a tenth":
            whole.drained_per_second >= 0.8 * tenth.drained_per_second,
        "the store kept over 128 MiB": whole.drained_store_mib <= 128,
    }
    return tenth.problems + whole.problems + [text for text, holds in bounds.items() if not holds]
