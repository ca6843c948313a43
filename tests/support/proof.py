"""One order, many later messages and a kill. Then the audit trail must prove the order."""

import hashlib
import json
import time
from contextlib import closing
from dataclasses import dataclass

from .envelopes import Body, plain
from .message import ORDERS
from .proxy import endpoint
from .rig import Rig
from .traffic import Sequence, Sink, send_round
from .waiting import eventually
from .web import HOST, free_port, post

CALLERS = 50
ORDER = Body(f'<o:Order xmlns:o="{ORDERS}"><o:id>PO-5003</o:id></o:Order>', f"{ORDERS}/Order")
WORDS = f"""
[namespaces]
o = "{ORDERS}"
[property.order_id]
"o:Order" = "o:id"
[audit]
properties = ["order_id"]
"""


@dataclass
class Proof:
    seconds: float  # That the command took.
    trail_bytes: int
    acceptances: int  # In the trail, of the last sequence's messages.


def prove_order_after(rig: Rig, later: int) -> Proof:
    port = free_port()
    target = f"http://{HOST}:{port}/"
    proxy = rig.proxy(WORDS + endpoint(target, accept="either", exchange="one-way"))
    with closing(Sink(port)) as sink:
        assert post(proxy.url(), plain(ORDER)).status == 202
        eventually(lambda: len(proxy.messages("delivered")), equals=1)
        sequences = [Sequence(proxy.url(), name) for name in range(CALLERS)]
        for _ in range(later // CALLERS):
            send_round(sequences)
        eventually(lambda: sink.distinct, equals=later, timeout=3600)
        proxy.restart(kill=True)

        start = time.monotonic()
        found = proxy.command("audit", "--search", "5003", "--json")
        seconds = time.monotonic() - start
        accepted, delivered = json.loads(found.stdout)["entries"]
        assert accepted["properties"] == {"order_id": "PO-5003"}
        assert accepted["sha256"] == hashlib.sha256(ORDER.xml.encode()).hexdigest()
        assert (delivered["event"], delivered["url"], delivered["status"]) == (
            "delivered", target, 200)

        last = proxy.command("audit", "--search", sequences[-1].identifier, "--json",
                             "--limit", str(later))
        acceptances = sum(each["event"] == "accepted"
                          for each in json.loads(last.stdout)["entries"])
        for sequence in sequences:
            sequence.close()
        proxy.stop()
    size = sum(file.stat().st_size for file in (proxy.folder / "data/audit").iterdir())
    return Proof(seconds, size, acceptances)
