"""Runs real WS-RM stacks against the proxy, and prints the matrix as Markdown.

A cell is named like cxf-to-rmproxy/rm1.1-soap1.2-wsa2005/anonymous/echo/lossy. Its wire traffic
and the proxy's log are kept in a folder of that name.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from support import DIALECTS

from .callers import PHP, ZEEP, PlainCaller
from .contract import LINKS, OPERATION, Case
from .jvm import BUILD
from .limits import LIMITS
from .parties import Cxf, Gsoap, Metro, Party, StockGsoap, Wcf, WcfModel
from .product import Bridge, Product
from .report import markdown
from .trial import Trial

CXF, METRO, GSOAP, STOCK, WCF, PROXY = Cxf(), Metro(), Gsoap(), StockGsoap(), Wcf(), Product()
MODEL = WcfModel()
CLIENTS, SERVERS = (METRO, CXF, WCF, GSOAP), (CXF, METRO, GSOAP, STOCK, MODEL)

CASES = [Case(dialect, exchange, pattern, link) for pattern, link, exchange, dialect
         in product(("poll", "decoupled", "anonymous"), LINKS, OPERATION, DIALECTS)]
CASES += [Case(dialect, exchange, pattern) for pattern, exchange, dialect
          in product(("wsdl", "per-exchange"), ("oneway", "echo"), DIALECTS)]
CASES += [Case(dialect, "echo", "concurrent") for dialect in DIALECTS]


@dataclass(frozen=True)
class Cell:
    client: Party
    server: Party
    case: Case

    def __str__(self):
        return f"{self.pair}/{self.case}"

    @property
    def pair(self):
        return f"{self.client.name}-to-{self.server.name}"

    @property
    def exists(self):
        # The model is checked by the client that it imitates, which lacks only duplex.
        if self.server is MODEL and self.client not in (PROXY, WCF):
            return (self.client, self.case.pattern) == (CXF, "decoupled") and (
                CXF.can_call(self.case) and MODEL.can_serve(self.case))
        return self.client.can_call(self.case) and self.server.can_serve(self.case)

    @property
    def is_quick(self):
        """It neither waits out a peer's limit nor crawls at the pace of Metro's polls."""
        case = self.case
        if case.link != "clean" and not self.client.resends:
            return False
        if case.link != "clean" or (case.pattern == "poll" and self.client is METRO):
            return case.exchange == "oneway"
        return True

    @property
    def parties(self):
        if isinstance(self.client, PlainCaller):
            return [self.client, PROXY, self.server]
        bridged = isinstance(self.server, Bridge)
        return [self.client, PROXY, self.server.stack] if bridged else [self.client, self.server]

    @property
    def controls(self):
        """Each of its peers against itself, in the same case."""
        peers = [party for party in (self.client, self.server) if party in CLIENTS + SERVERS]
        if self.case.link != "clean":  # A client that gives up shows nothing about a server.
            peers = [peer for peer in peers if peer.resends or peer is self.client]
        return [cell for peer in peers if (cell := Cell(peer, peer, self.case)).exists]


@dataclass(frozen=True)
class Verdict:
    result: str  # "pass", "limit", "FAIL" or "not run"
    reason: str = ""


def all_cells(among_peers):
    if among_peers:
        pairs = [*product(CLIENTS, SERVERS)]
    else:
        pairs = [*product(CLIENTS, [PROXY]), *product([PROXY], SERVERS), (WCF, Bridge(CXF)),
                 (PHP, METRO), (ZEEP, METRO)]
    return [cell for pair, case in product(pairs, CASES) if (cell := Cell(*pair, case)).exists]


def _shuffled(cells):
    return sorted(set(cells), key=lambda cell: zlib.crc32(str(cell).encode()))


def short_cut(cells):
    """For each pair, a quick cell of every pattern, exchange, link and RM version."""
    chosen, covered = set(), set()
    for cell in _shuffled(filter(lambda cell: cell.is_quick, cells)):
        case = cell.case
        traits = {(cell.pair, trait) for trait in (case.pattern, case.exchange, case.link,
                                                   case.dialect.rm)}
        if not traits <= covered:
            covered |= traits
            chosen.add(cell)
    return [cell for cell in cells if cell in chosen]


class Run:
    trial_class = Trial
    limits = LIMITS

    def __init__(self, cells, folder, jobs):
        self.cells, self.folder, self.jobs = cells, folder, jobs
        self.versions = {}
        self._missing = {}  # Why a party could not be prepared.
        self._outcomes = {}  # The Trial and its Failure, for each cell that has run.

    def prepare(self, cleanup):
        self.folder.mkdir(parents=True, exist_ok=True)
        for party in dict.fromkeys(party for cell in self.cells for party in cell.parties):
            try:
                party.prepare(self.folder, cleanup)
                self.versions[party.name.removesuffix("-to-rmproxy")] = party.version
            except (OSError, subprocess.CalledProcessError) as error:
                if isinstance(party, Product):
                    sys.exit(f"Cannot run the proxy: {error}")
                print(error, file=sys.stderr)
                self._missing[party] = f"{party.name} could not be installed or built"

    def verdicts(self):
        self._try([cell for cell in self.cells if self._missing.keys().isdisjoint(cell.parties)])
        self._try(self._controls_of(self._failed()))
        return {cell: self._verdict(cell) for cell in self.cells}

    def _failed(self):
        return [cell for cell in self.cells if self._verdict(cell).result == "FAIL"]

    def _controls_of(self, cells):
        """A peer that is run against itself is its own control."""
        return [control for cell in cells if self._outcomes[cell][1].delivered
                for control in cell.controls if control != cell]

    def _try(self, cells):
        def attempt(cell):
            trial = self.trial_class(cell.client, cell.server, cell.case, self.folder / str(cell))
            failure = trial.run()
            self._outcomes[cell] = trial, failure
            sys.stderr.write(f"{cell}: {f'{failure.detail:.150}' if failure else 'ok'}\n")
        # Mixed, so that cells that mostly wait share the cores with cells that mostly compute.
        with ThreadPoolExecutor(self.jobs) as pool:
            list(pool.map(attempt, _shuffled(cells)))

    def _verdict(self, cell):
        for party in cell.parties:
            if party in self._missing:
                return Verdict("not run", self._missing[party])
        trial, failure = self._outcomes[cell]
        if failure is None:
            return Verdict("pass")
        for control in cell.controls:
            if control in self._outcomes and failure.is_like(self._outcomes[control][1]):
                return Verdict("limit", f"{control.client.name} fails the same way against itself, "
                                        f"with {len(failure.delivered)} of {trial.count} delivered")
        for limit in self.limits:
            if cell.server.name in limit.servers and limit.shown_by(trial, failure):
                return Verdict("limit", f"{cell.server.name} {limit.rule}")
        return Verdict("FAIL", " ".join(failure.detail.split())[:300])


def run_matrix(description, all_cells, short_cut, run_class, markdown, out, jobs_per_core):
    """Obeys the command line, and returns the exit status."""
    parser = argparse.ArgumentParser(prog="scripts/interop", description=description)
    parser.add_argument("filter", nargs="?", default="", type=re.compile,
                        help="run only the cells whose name matches this regular expression")
    parser.add_argument("--short", action="store_true", help="run a sample of the cells")
    parser.add_argument("--peers", action="store_true",
                        help="run the peers against each other, without the proxy")
    parser.add_argument("--list", action="store_true", help="only name the cells")
    # The peers' own timers are short, and a crowded machine sets them off.
    parser.add_argument("--jobs", type=int, default=jobs_per_core * len(os.sched_getaffinity(0)),
                        help=f"cells at once (default %(default)s, {jobs_per_core} for each core)")
    parser.add_argument("--out", type=Path, default=BUILD / out,
                        help=f"where recordings and logs go (default build/interop/{out})")
    options = parser.parse_args()

    cells = [cell for cell in all_cells(options.peers) if options.filter.search(str(cell))]
    if options.short:
        cells = short_cut(cells)
    if not cells:
        parser.error("no cell matches the filter; see --list")
    if options.list:
        print(*cells, sep="\n")
        return 0

    # Every port that a cell has used stays reserved, by an open socket, until the run ends.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    run = run_class(cells, options.out.resolve(), options.jobs)
    with ExitStack() as cleanup:
        run.prepare(cleanup)
        verdicts = run.verdicts()
    print(f"Each cell's recording and logs are in {run.folder}/CELL", file=sys.stderr)
    print(markdown(verdicts, run.versions))
    results = {verdict.result for verdict in verdicts.values()}
    return int("FAIL" in results or results == {"not run"})


if __name__ == "__main__":
    sys.exit(run_matrix(__doc__, all_cells, short_cut, Run, markdown, "cells", jobs_per_core=4))
