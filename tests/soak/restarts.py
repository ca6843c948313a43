"""Graceful restarts under load, with default settings: RM callers -> proxy -> nginx -> backend."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

from support import Rig, endpoint, eventually
from support.gateways import Backend, Nginx
from support.traffic import Sequence, send_round

CALLERS = 10
RESTARTS = 20


def send(sequences: list[Sequence], rounds: int) -> None:
    for _ in range(rounds):
        send_round(sequences)


def run(rig: Rig, orders: int) -> list[str]:
    backend = Backend(rig, seconds=0.02)
    nginx = rig.program(Nginx(rig.folder, backend.port))
    proxy = rig.proxy(endpoint(nginx.url, accept="reliable", exchange="one-way"))
    sequences = [Sequence(proxy.url(), name) for name in range(CALLERS)]
    rounds = orders // CALLERS
    chance = random.Random(1)
    start = time.monotonic()
    down = 0.0
    met = 0  # Restarts that an order ran into.

    with ThreadPoolExecutor() as pool:
        sender = pool.submit(send, sequences, rounds)
        for restart in range(1, RESTARTS + 1):
            eventually(lambda: backend.count >= orders * restart // (RESTARTS + 1), timeout=120)
            failures = nginx.failures("POST")
            backend.stop()
            time.sleep(pause := 1 + chance.random())
            down += pause
            backend.start()
            met += nginx.failures("POST") > failures
        sender.result()
    eventually(lambda: int(proxy.status()["backlog"]), equals=0, timeout=120)

    runs = backend.runs
    repeats = len(runs) - len({(run.sequence, run.number) for run in runs})
    kept = len(proxy.messages("in_doubt") + proxy.messages("dead"))
    print(f"{rounds * CALLERS:,} orders on {CALLERS} sequences in {time.monotonic() - start:.0f} s;"
          f" {RESTARTS} restarts, {down:.0f} s down, {nginx.failures('POST')} orders answered 502;"
          f" {len(runs):,} runs, {repeats} repeats, {sum(run.flagged for run in runs)} flagged,"
          f" {kept} left for an operator")
    bounds = {
        "an order did not run once and in order": all(
            backend.numbers(name) == list(range(1, rounds + 1)) for name in range(CALLERS)),
        "an order was left for an operator": kept == 0,
        f"only {met} of the restarts met an order": met == RESTARTS,
    }
    return [text for text, holds in bounds.items() if not holds]
