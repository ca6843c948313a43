"""The audit trail proves one order after a great many later messages and a kill."""

from support import Rig
from support.proof import CALLERS, prove_order_after


def run(rig: Rig, messages: int) -> list[str]:
    proof = prove_order_after(rig, messages)
    print(f"proved after {messages:,} later messages and a kill, in {proof.seconds:.2f} s; "
          f"the trail takes {proof.trail_bytes / messages:.0f} bytes a message", flush=True)
    bounds = {"the search took over a second": proof.seconds <= 1,
              "the trail lacks or repeats entries": proof.acceptances == messages // CALLERS}
    return [text for text, holds in bounds.items() if not holds]
