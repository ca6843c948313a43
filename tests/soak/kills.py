"""SIGKILLs under load: RM callers -> proxy -> RM -> proxy -> plain service.

The last hop repeats what a kill leaves in doubt, so all must arrive, and a repeat with its flag.
"""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from support import Rig, endpoint, eventually, free_port
from support.traffic import Sequence, Sink

CALLERS = 8


def keep_sending(sequence: Sequence, sink: Sink, stop: threading.Event) -> None:
    """It stays a little ahead of the service, so that every kill meets messages on their way."""
    while not stop.is_set():
        if sequence.acknowledged > sink.last[sequence.name] + 100:
            time.sleep(0.005)
            continue
        try:
            sequence.send_next()
            sequence.read_acknowledgement()
            time.sleep(0.002)
        except OSError:
            sequence.close()
            time.sleep(0.02)


def run(rig: Rig, kills: int) -> list[str]:
    port = free_port()
    settings = {"accept": "reliable", "exchange": "one-way"}
    policy = {"base_retransmission_interval": 200}
    far = rig.proxy(endpoint(f"http://127.0.0.1:{port}/", "orders", policy, in_doubt="repeat",
                             **settings))
    near = rig.proxy(endpoint(far.url(), "orders", policy, send="reliable", **settings))
    sequences = [Sequence(near.url(), name) for name in range(CALLERS)]
    chance = random.Random(1)
    stop = threading.Event()

    with closing(Sink(port)) as sink:
        with ThreadPoolExecutor(CALLERS) as pool:
            senders = [pool.submit(keep_sending, sequence, sink, stop) for sequence in sequences]
            try:
                for _ in range(kills):
                    enough = sink.distinct + 20
                    eventually(lambda: sink.distinct > enough or sink.problems, timeout=60)
                    time.sleep(chance.random() * 0.05)
                    chance.choice([near, far]).restart(kill=True)
            finally:
                stop.set()
        for sender in senders:
            sender.result()
        eventually(lambda: sink.problems or all(sink.last[sequence.name] >= sequence.acknowledged
                                                for sequence in sequences), timeout=60)

    print(f"{kills} kills; {sum(sequence.acknowledged for sequence in sequences):,} messages "
          f"acknowledged, {sink.distinct:,} delivered, {sink.flagged_repeats} flagged repeats")
    return sink.problems[:10]
