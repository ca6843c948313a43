"""Microsoft's WCF client falls silent in mid-session, with default settings on both sides.

Its first keep-alive comes after five minutes, and the proxy must still know the sequence then.
"""

import os
import shutil

from support import ROOT, Rig, endpoint
from support.programs import Program

_CLIENT = ROOT / "tests/interop/wcf/run.sh"


def run(rig: Rig, minutes: int) -> list[str]:
    if not (os.environ.get("PWSH") or shutil.which("micromamba")):
        print("skipped: WCF needs micromamba or PWSH")
        return []
    service = rig.service()
    proxy = rig.proxy(endpoint(service.url, "oneway", accept="reliable", exchange="one-way")
                      + endpoint(service.url, "echo", accept="reliable"))
    links = {(rm, pattern): rig.link(proxy.url(f"/{pattern}"))
             for rm in ("1.0", "1.1") for pattern in ("oneway", "echo")}
    clients = [rig.program(Program(rig.folder / f"{pattern}-{rm}.log", "env",
                                   f"PEER_LIMIT={minutes * 60 + 120}", _CLIENT, link.url, rm, "1.2",
                                   pattern, 2, "--idle", minutes * 60))
               for (rm, pattern), link in links.items()]
    problems = []
    for client, link in zip(clients, links.values()):
        if client.process.wait():
            problems += client.lines
        keep_alives = [round(request.time - link.requests[0].time) for request in link.requests
                       if request.kind == "AckRequested"]
        print(*client.lines, f"keep-alives after {keep_alives} s")
    if len(service.requests) != 2 * len(clients):
        problems.append(f"{len(service.requests)} of {2 * len(clients)} messages were delivered")
    return problems
