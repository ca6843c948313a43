"""Runs Metro, CXF and WCF against the proxy under WS-Security, and prints the matrix as Markdown.

A cell is named like metro-to-rmproxy/sc-x509/2007/lossy. A folder of that name keeps its wire
traffic, the proxy's configuration and log, and the peer's log.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass
from itertools import product

from .. import matrix
from ..contract import LINKS
from ..limits import SECURED_LIMITS
from ..parties import Party
from ..report import footer, heading, noted, table_row
from .keys import make_keys
from .peers import Cxf, Metro, Wcf
from .policy import SP, Case
from .product import PRESETS, Product
from .third_parties import start_realm
from .trial import Trial

METRO, CXF, WCF, PROXY = Metro(), Cxf(), Wcf(), Product()

CORE = [Case(kind, year, link=link) for kind, year, link in product(PRESETS, SP, LINKS)]
CASES = {
    METRO: CORE + [Case("sym-x509"), Case("sym-user"), Case("tls-endorsed")]
    + [Case("asym", variant=variant)
       for variant in ("no-rm", "Basic256Sha256", "issuer-serial", "key-identifier")]
    + [Case("sc-x509", variant=variant) for variant in (
        "no-rm", "soap1.1", "Basic128", "Basic192", "Basic256Sha256", "mtom", "renewal")],
    CXF: CORE + [Case(kind, variant=variant) for kind, variant
                 in product(("sc-x509", "asym"), ("Basic256GCM", "encrypt-first"))],
    WCF: [case for case in CORE if case.over_tls],
}
# Only the proxy is their client.
TOKEN_CASES = {
    METRO: [Case(kind, year) for kind, year in product(
        ("kerberos", "sc-kerberos", "issued", "sc-endorsed-issued", "bearer-issued"), SP)]
    + [Case(kind, link=link) for kind, link in product(
        ("sc-kerberos", "sc-endorsed-issued"), ("lossy", "restart"))]
    + [Case(kind) for kind in ("key-issued", "asym-saml", "asym-key-saml", "tls-saml")]
    + [Case("sc-kerberos", variant="renewal"), Case("kerberos", variant="Basic128"),
       Case("sc-endorsed-issued", variant="encrypted"), Case("issued", variant="sts-x509")],
    # It refuses SPNEGO under WS-RM, and as a bootstrap.
    CXF: [Case("spnego", year, "no-rm") for year in SP] + [Case("tls-spnego", "2005", "no-rm")]
    + [Case(kind) for kind in ("kerberos", "tls-kerberos", "tls-sc-kerberos")],
}
SHORT = ("metro-to-rmproxy/sc-x509/2007/restart", "metro-to-rmproxy/asym/2005/clean",
         "rmproxy-to-metro/sc-user/2005/restart", "rmproxy-to-metro/tls-x509/2007/clean",
         "rmproxy-to-metro/sc-kerberos/2005/clean",
         "rmproxy-to-metro/sc-endorsed-issued/2005/clean",
         "wcf-to-rmproxy/tls-user/2005/lossy", "wcf-to-rmproxy/tls-x509/2007/clean")

_KEY = """\
Each cell sends five messages, one-way and echo in turn; mtom and renewal send only echoes. The
lossy link loses requests and answers, but no reply of CXF's service, which never repeats one. With
restart, the proxy is killed in mid-sequence, and no new context or sequence may follow. CXF is made
to sign WS-RM's own messages and to name its context in CreateSequence. To renew, Metro's client is
given a WSDL in which no operation is one-way. asym-key-saml sends only one-way messages, as Metro
wraps the key of its replies with RSA 1.5, against the policy.
"""


@dataclass(frozen=True)
class Cell:
    client: Party
    server: Party
    case: Case

    def __str__(self):
        return f"{self.client.name}-to-{self.server.name}/{self.case}"

    @property
    def parties(self):
        return [self.client, self.server]

    @property
    def controls(self):
        """Its peer against itself, in the same case."""
        return [Cell(peer, peer, self.case) for peer in (METRO, CXF)
                if peer in self.parties and not self.case.token]


def all_cells(among_peers):
    pairs = ([(METRO, METRO), (CXF, CXF), (WCF, METRO)] if among_peers else
             [(METRO, PROXY), (PROXY, METRO), (CXF, PROXY), (PROXY, CXF), (WCF, PROXY)])
    return [Cell(client, server, case) for client, server in pairs
            for case in (CASES[server] + TOKEN_CASES[server] if client is PROXY else CASES[client])]


def short_cut(cells):
    return [cell for cell in cells if str(cell) in SHORT]


class Run(matrix.Run):
    trial_class = Trial
    limits = SECURED_LIMITS

    def prepare(self, cleanup):
        make_keys()
        if any(cell.case.by_windows for cell in self.cells):
            self.folder.mkdir(parents=True, exist_ok=True)
            start_realm(self.folder / "realm", cleanup)
        super().prepare(cleanup)


def markdown(verdicts, versions):
    notes = {}
    rows = defaultdict(dict)
    for cell, verdict in verdicts.items():
        row = cell.client.name, cell.server.name, cell.case.name, cell.case.year
        rows[row][cell.case.link] = noted(verdict, notes)
    lines = [heading(versions), "", _KEY, table_row("Client", "Service", "Case", "Year", *LINKS),
             table_row(*["---"] * (4 + len(LINKS)))]
    lines += [table_row(*row, *(entries.get(link, "-") for link in LINKS))
              for row, entries in rows.items()]
    return "\n".join([*lines, "", *footer(verdicts, notes)])


if __name__ == "__main__":
    sys.exit(matrix.run_matrix(__doc__, all_cells, short_cut, Run, markdown, "secure",
                               jobs_per_core=2))
