"""Sends orders from a plain client to a plain service, over a bad network and through a crash."""

import argparse
import signal
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from support import ROOT, Link, Proxy, Rig, echo, endpoint, plain
from support.programs import ExampleService, Program, example

LOSS = 0.2
PATIENCE_SECONDS = 120
QUICK_TIMERS = {"acknowledgement_interval": "100ms", "base_retransmission_interval": "200ms"}


class Demo:
    def __init__(self, rig: Rig) -> None:
        wsdl = str(ROOT / "wsdl/orders.wsdl")
        self.rig = rig
        self.service = rig.program(ExampleService(rig.folder, "document"))
        self.receiver: Proxy = rig.proxy(endpoint(self.service.url, accept="reliable", wsdl=wsdl))
        self.link: Link = rig.link(self.receiver.url(), lose=LOSS)
        self.sender: Proxy = rig.proxy(endpoint(self.link.url, send="reliable", wsdl=wsdl,
                                                policy=QUICK_TIMERS))

    def send(self, orders: int) -> bool:
        """Returns whether every order arrived, once and in order."""
        print(f"\ngSOAP client -> rmproxy -> link that loses {LOSS:.0%} each way -> rmproxy"
              " -> gSOAP service\n")
        client = self.rig.program(Program(self.rig.folder / "client.log", example("document"),
                                          "submit", self.sender.url(), 1, orders))
        self._watch(client, until=orders // 3)
        self.sender.restart(kill=True)
        print("  Killed the sending proxy with SIGKILL, and started it again.")
        self._watch(client, until=orders)

        arrived = [int(line.split()[1]) for line in self.service.lines]
        in_order = arrived == sorted(arrived)
        print(f"\n{len(set(arrived))} of {orders} orders arrived,"
              f" {'in' if in_order else 'OUT OF'} order, with {len(arrived) - len(set(arrived))}"
              f" repeats. The link lost {self._lost()} of {len(self.link.exchanges)} exchanges.")
        doubtful = len(self.sender.messages("in_doubt") + self.receiver.messages("in_doubt"))
        print(f"In doubt: {doubtful}. The killed proxy's hop is WS-RM, so it can resend safely."
              " A kill on the\nplain hop to the service could leave one order in doubt:"
              " kept for an operator, not sent again.")
        return arrived == list(range(1, orders + 1)) and not doubtful

    def _lost(self) -> int:
        return sum(exchange.lost is not None for exchange in self.link.exchanges)

    def _watch(self, client: Program, until: int) -> None:
        shown = 0.0
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (now := time.monotonic()) < deadline:
            if client.process.poll():
                sys.exit("The client failed:\n" + "\n".join(client.lines[-5:]))
            arrived = len(set(self.service.lines))
            if arrived >= until or now > shown + 1:
                shown = now
                print(f"  accepted {len(client.lines):4}   arrived {arrived:4}"
                      f"   lost on the link {self._lost():4}", flush=True)
            if arrived >= until:
                return
            time.sleep(0.02)

    def serve(self) -> None:
        request = plain(echo("Hello")).body.decode()
        print(f"\nStatus page: {self.sender.admin_url('/?token=' + quote(self.sender.token))}\n\n"
              f"Try a call:\n  curl {self.sender.url()} -H 'Content-Type: text/xml' \\\n"
              f"    -d '{request}'\n\nCtrl-C stops it.", flush=True)
        signal.pause()


def main() -> int:
    parser = argparse.ArgumentParser("scripts/demo", description=__doc__)
    parser.add_argument("--serve", action="store_true", help="stay up afterwards")
    parser.add_argument("--orders", type=int, default=100, help="how many to send")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    complete = False
    with (tempfile.TemporaryDirectory(prefix="rmproxy-demo-") as folder,
          closing(Rig(Path(folder))) as rig, suppress(KeyboardInterrupt)):
        demo = Demo(rig)
        complete = demo.send(options.orders)
        if not complete:
            print(*(proxy.log[-3000:] for proxy in rig.proxies), sep="\n", file=sys.stderr)
        elif options.serve:
            demo.serve()
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())
