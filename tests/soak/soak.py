"""The long runs behind docs/guarantees.md. Each prints its figures, and fails past a bound."""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Callable

import idle
import kills
import outage
import proof
import restarts
import steady
import waiting_requests
from support import ROOT, Rig
from support.proxy import BINARY

BUILD = BINARY.parent


def simulate(rig: Rig, seeds: int) -> list[str]:
    failed = subprocess.run([BUILD / "tests/simulation/simulate", "1", str(seeds)]).returncode
    return ["replay a seed with: build/tests/simulation/simulate SEED"] if failed else []


def cut_power(rig: Rig, size: int) -> list[str]:
    failed = subprocess.run([BUILD / "tests/store_tests", "--gtest_filter=PowerLoss.*"],
                            env=os.environ | {"RMPROXY_THOROUGH": "1"}).returncode
    return ["a power cut lost or tore a batch"] if failed else []


def harm_files(rig: Rig, size: int) -> list[str]:
    failed = subprocess.run([BUILD / "tests/store_tests", "--gtest_filter=DamageSweep.*"],
                            env=os.environ | {"RMPROXY_DAMAGE_PLACES": str(size)}).returncode
    return ["damage lost a message in silence, or defeated the salvage"] if failed else []


def repeat_scenarios(rig: Rig, size: int) -> list[str]:
    failed = subprocess.run([sys.executable, "-m", "pytest", "-qs", "-k", "abandoned or slow_down",
                             ROOT / "tests/system/test_scenarios.py"],
                            env=os.environ | {"RMPROXY_THOROUGH": "1"}).returncode
    return ["sequences left something behind"] if failed else []


# Each with its usual size, in seeds, places, kills, messages or minutes.
RUNS: dict[str, tuple[Callable[[Rig, int], list[str]], int]] = {
    "simulation": (simulate, 100_000),
    "power": (cut_power, 0),
    "damage": (harm_files, 1000),
    "sequences": (repeat_scenarios, 0),
    "kills": (kills.run, 500),
    "gateway": (restarts.run, 10_000),
    "backlog": (outage.run, 1_000_000),
    "requests": (waiting_requests.run, 1_000_000),
    "proof": (proof.run, 1_000_000),
    "steady": (steady.run, 20),
    "idle": (idle.run, 6),
}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--size", type=int, help="seeds, kills, messages or minutes")
    parser.add_argument("--folder", type=Path, default=BUILD,
                        help="where the stores go; the backlog needs 3 GiB")
    options = parser.parse_args()

    problems = []
    for name in options.runs:
        run, size = RUNS[name]
        print(f"\n{name}, at a load average of {os.getloadavg()[0]:.1f}", flush=True)
        with (tempfile.TemporaryDirectory(dir=options.folder.resolve(), prefix="soak-") as folder,
              closing(Rig(Path(folder))) as rig):
            problems += [f"{name}: {problem}" for problem in run(rig, options.size or size)]
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
