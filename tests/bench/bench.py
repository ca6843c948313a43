"""Measures rmproxy, with default settings, beside a gSOAP gateway, nginx and Apache CXF.

The subjects take turns, each started afresh, and every figure is the median of the rounds. Only
messages that reached the service count. Latency is the caller's wait for its answer.
"""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from subjects import DEFAULT_ROWS, ROWS, SUBJECTS, Row
from support import Rig, free_port
from support.programs import Program, run
from support.proxy import BINARY

BUILD = BINARY.parent
Figures = dict[str, float]


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=DEFAULT_ROWS)
    parser.add_argument("--subjects", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="of sending, in each turn")
    parser.add_argument("--folder", type=Path, default=BUILD,
                        help="where the store goes; it should be on the disk that matters")
    parser.add_argument("--together", action="store_true",
                        help="run the subjects at once, so that a noisy machine slows all alike")
    parser.add_argument("--perf", action="store_true",
                        help="record rmproxy with perf, into build/perf-ROW.data")
    return parser.parse_args()


def peak_mebibytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def unspread_shares(pid: int) -> Figures:
    """With two network threads. The main one has half of the connections, and the core too."""
    tasks = Path(f"/proc/{pid}/task")
    spent = {task: int((task / "schedstat").read_text().split()[0]) for task in tasks.iterdir()}
    total = sum(spent.values())
    main = spent.pop(tasks / str(pid))
    store = sum(spent.pop(task) for task in list(spent) if "store" in (task / "comm").read_text())
    return {"% in the core": 100 * (main - max(spent.values())) / total,
            "% in the store": 100 * store / total}


def sync_microseconds(folder: Path) -> float:
    """The median time to overwrite and sync one page, as a commit to a warm log does."""
    times = []
    with tempfile.TemporaryFile(dir=folder) as file:
        for _ in range(200):
            start = time.perf_counter()
            os.pwrite(file.fileno(), os.urandom(4096), 0)
            os.fdatasync(file.fileno())
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def take_turn(name: str, row_name: str, options: argparse.Namespace) -> Figures:
    row: Row = ROWS[row_name]
    with (tempfile.TemporaryDirectory(dir=options.folder.resolve(), prefix="bench-") as folder,
          closing(Rig(Path(folder))) as rig):
        sink_port = free_port()
        subject = SUBJECTS[name](rig, row, sink_port)
        if options.perf and name == "rmproxy":
            rig.program(Program(BUILD / "perf.log", "perf", "record", "-g", "-p", subject.pid,
                                "-o", BUILD / f"perf-{row_name}.data"))
        result = json.loads(run(
            BUILD / "tests/bench/bench_traffic", "--port", subject.port, "--pid", subject.pid,
            "--sink-port", sink_port, "--callers", row.callers, "--size", row.size,
            "--reliable", row.accept == "reliable", "--echo", row.echo, "--keys", row.keys,
            "--sequences", row.sequences or row.callers, "--endpoints", row.endpoints,
            "--pause-ms", row.pause_ms, "--warm-up", subject.warm_up, "--seconds", options.seconds,
            *(["--sync-log", subject.sync_log] if subject.sync_log else []),
            timeout=options.seconds + 300))
        figures = {
            "messages/s": result["messages"] / result["seconds"],
            "CPU us/message": result["cpu"] / result["messages"] * 1e6,
            "p50 us": result["p50"] * 1e6,
            "p99 us": result["p99"] * 1e6,
            "peak MiB": peak_mebibytes(subject.pid),
            "resent": result["resent"],
        }
        if row.slow_disk:
            figures["messages/sync"] = result["messages"] / result["syncs"]
        if row.sequences and row.endpoints == 1:
            figures["bytes/idle sequence"] = result["memory_of_sequences"] / row.sequences
        if row.threads:
            figures |= unspread_shares(subject.pid)
        return figures | subject.more_figures()


def print_table(rounds: dict[str, list[Figures]]) -> None:
    """In Markdown, with each subject's CPU per message as a multiple of each peer's."""
    medians = {name: {column: statistics.median(figures[column] for figures in turns)
                      for column in turns[0]} for name, turns in rounds.items()}
    cpu = {name: figures["CPU us/message"] for name, figures in medians.items()}
    peers = [name for name in rounds if name != "rmproxy"]
    columns = max(medians.values(), key=len)
    lines = [["", *columns, "CPU range", *(f"CPU / {peer}" for peer in peers)]]
    for name, figures in medians.items():
        costs = [turn["CPU us/message"] for turn in rounds[name]]
        lines.append([name, *(f"{figures[column]:,.{1 if column.startswith('CPU') else 0}f}"
                              if column in figures else "" for column in columns),
                      f"{min(costs):.1f} to {max(costs):.1f}",
                      *(f"{cpu[name] / cpu[peer]:.2f}" for peer in peers)])
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * (width - 1) + ":" for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.rjust, line, widths)), "|", flush=True)


def main() -> None:
    options = read_options()
    print(f"{len(os.sched_getaffinity(0))} cores, {options.rounds} rounds of {options.seconds:g} s;"
          f" a sync takes {sync_microseconds(options.folder):.0f} us in {options.folder}")
    for row_name in options.rows:
        print(f"\n{row_name}: {ROWS[row_name].title}\n", flush=True)
        rounds: dict[str, list[Figures]] = {name: [] for name in ROWS[row_name].subjects
                                            if name in options.subjects}
        for _ in range(options.rounds):
            with ThreadPoolExecutor(len(rounds) if options.together else 1) as pool:
                turns = {name: pool.submit(take_turn, name, row_name, options) for name in rounds}
            for name, turn in turns.items():
                try:
                    rounds[name].append(turn.result())
                except AssertionError as failure:
                    sys.exit(f"{name} failed: {failure}")
        print_table(rounds)


if __name__ == "__main__":
    main()
