"""Requests on many sequences wait out an outage, and their replies wait for the callers."""

import time
from typing import Callable

from support import Rig
from support.request_backlog import RequestBacklog

EACH = 10
BOUND_MIB = 256


def run(rig: Rig, requests: int) -> list[str]:
    backlog = RequestBacklog(rig, requests // EACH, EACH)
    steps: dict[str, Callable[[], float]] = {
        "accepting": backlog.accept,
        "starting after a kill": backlog.restart,
        "draining": lambda: backlog.drain(timeout=3600),
        "starting after a second kill": backlog.restart,
        "giving out the replies": lambda: backlog.fetch_replies(timeout=3600),
    }
    problems = []
    for name, step in steps.items():
        start = time.monotonic()
        peak = step()
        print(f"{name}: {time.monotonic() - start:.0f} s, peak memory {peak:.0f} MiB", flush=True)
        if peak > BOUND_MIB:
            problems.append(f"memory passed {BOUND_MIB} MiB while {name}")
    return problems
