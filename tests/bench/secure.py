"""Measures the CPU of a 1 KiB echo under WS-SecureConversation and WS-RM 1.1, beside Metro.

One rmproxy calls another, between plain callers and a plain service, and Metro's client calls
Metro's service. Each side is a process of its own, and each figure is the median of the rounds.
Metro is warmed up first, and its compiler's threads are not counted. The proxy's figures include
its plain side and its store.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from interop import jvm
from interop.secure.keys import make_keys
from interop.secure.peers import metro_client_settings, metro_service_settings
from interop.secure.policy import Case
from interop.secure.product import calling, serving
from support import ROOT, Rig, free_port
from support.programs import run

CASE = Case("sc-x509", "2007")
SIZE = 1024
METRO_CALLERS = 16
# A compiler thread that ended would take its time into the process's total.
JVM_FLAGS = ["-XX:+UseSerialGC", "-XX:-UseDynamicNumberOfCompilerThreads",
             "-Dsun.net.httpserver.nodelay=true"]
Costs = dict[str, list[float]]  # Microseconds in each round, for "client" and "service".


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/bench --secure", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4, help="of each round")
    parser.add_argument("--warm-up", type=float, default=270, help="Metro's, in seconds")
    parser.add_argument("--callers", type=int, default=32, help="of the proxy")
    parser.add_argument("--traffic", type=Path, default=ROOT / "build/tests/bench/bench_traffic",
                        help="the program that plays the plain callers and service")
    parser.add_argument("--folder", type=Path, default=ROOT / "build",
                        help="where the stores go")
    return parser.parse_args()


def measure_proxies(rig: Rig, options: argparse.Namespace) -> Costs:
    sink_port = free_port()
    service = rig.proxy(serving(CASE, f"http://127.0.0.1:{sink_port}/orders", "rmproxy",
                                rig.folder))
    client = rig.proxy(calling(CASE, service.url(), "rmproxy"))
    costs: Costs = {"client": [], "service": []}
    for _ in range(options.rounds):
        for side, proxy in ("client", client), ("service", service):
            result = json.loads(run(
                options.traffic, "--port", client.port, "--pid", proxy.pid,
                "--sink-port", sink_port, "--callers", options.callers,
                "--sequences", options.callers, "--size", SIZE, "--reliable", False, "--echo", True,
                "--warm-up", 1, "--seconds", options.seconds))
            costs[side].append(result["cpu"] / result["messages"] * 1e6)
    return costs


def cpu_seconds_without_compiler(pid: int) -> float:
    def ticks(task: Path) -> int:
        return sum(map(int, (task / "stat").read_text().rsplit(")", 1)[1].split()[11:13]))

    process = Path(f"/proc/{pid}")
    spent = ticks(process)
    for task in process.glob("task/*"):
        with suppress(OSError):  # The thread has ended.
            if "Compiler" in (task / "comm").read_text():
                spent -= ticks(task)
    return spent / os.sysconf("SC_CLK_TCK")


def measure_metro(rig: Rig, options: argparse.Namespace) -> tuple[Costs, int]:
    """Also returns how many calls had warmed it up."""
    url = f"http://127.0.0.1:{free_port()}/orders"
    served, called, log = (rig.folder / name for name in ("served.wsdl", "called.wsdl", "calls"))
    served.write_text(CASE.wsdl(url, metro_service_settings(CASE)))
    called.write_text(CASE.wsdl(url, metro_client_settings()))
    log.touch()
    sides = {side: rig.adopt(jvm.Jvm("metro", rig.folder / f"metro-{side}.log", JVM_FLAGS))
             for side in ("service", "client")}
    sides["service"].start("serve", name="service", url=url, wsdl=served.as_uri(), log=log,
                           binding=CASE.unsecured.jaxws_binding).result(60)
    callers = [sides["client"].start("call", name=f"caller{index}", wsdl=called.as_uri(),
                                     exchange="echo", count=10**9, size=SIZE)
               for index in range(METRO_CALLERS)]

    def sample_after(seconds: float) -> tuple[int, dict[str, float]]:
        time.sleep(seconds)
        for caller in callers:
            assert not caller.done(), f"Metro's client failed: {caller.exception()}"
        return log.stat().st_size // (SIZE + 1), {
            side: cpu_seconds_without_compiler(peer.process.pid) for side, peer in sides.items()}

    samples = [sample_after(options.warm_up)]
    samples += [sample_after(options.seconds) for _ in range(options.rounds)]
    return {side: [(after[side] - before[side]) / (end - start) * 1e6
                   for (start, before), (end, after) in zip(samples, samples[1:])]
            for side in sides}, samples[0][0]


def describe(rounds: list[float]) -> str:
    return f"{statistics.median(rounds):,.0f} ({min(rounds):,.0f} to {max(rounds):,.0f})"


def main() -> None:
    options = read_options()
    make_keys()
    with tempfile.TemporaryDirectory(dir=options.folder.resolve(), prefix="bench-") as folder:
        try:
            with closing(Rig(Path(folder))) as rig:
                ours = measure_proxies(rig, options)
            with closing(Rig(Path(folder))) as rig:
                theirs, warm_calls = measure_metro(rig, options)
        except AssertionError as failure:
            sys.exit(f"The benchmark failed: {failure}")
    print(f"CPU us/echo; {len(os.sched_getaffinity(0))} cores, {options.rounds} rounds of "
          f"{options.seconds:g} s; Metro {jvm.version('metro')} after {warm_calls:,} calls\n")
    print("| Secured side | rmproxy | Metro | rmproxy / Metro |\n| --- | ---: | ---: | ---: |")
    for side in ours:
        ratio = statistics.median(ours[side]) / statistics.median(theirs[side])
        print(f"| {side} | {describe(ours[side])} | {describe(theirs[side])} | {ratio:.3f} |")


if __name__ == "__main__":
    main()
