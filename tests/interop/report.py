"""The matrix as Markdown: a table for each pair of client and server."""

from collections import Counter, defaultdict

from .contract import LINKS, OPERATION

_KEY = f"""\
Each entry gives the result for these links: {" / ".join(LINKS)}. The lossy link drops, repeats and
reorders messages; with restart, the proxy is killed in mid-sequence. A dash is a case that the peer
cannot be set up for. WCF's MTOM messages have no binary part, and our gSOAP client does not resend.
`wcf-model` is our own model of a WCF service, and not Microsoft's code.
"""


def markdown(verdicts, versions):
    """`verdicts` maps each Cell to its Verdict."""
    notes = {}  # The number of each distinct reason.
    tables = defaultdict(lambda: defaultdict(dict))
    for cell, verdict in verdicts.items():
        case, entry = cell.case, noted(verdict, notes)
        row = (case.pattern, case.dialect.rm, case.dialect.soap, case.dialect.addressing)
        tables[cell.pair][row][case.exchange, case.link] = entry

    lines = [heading(versions), "", _KEY]
    for pair, rows in tables.items():
        lines += [f"### {pair.replace('-to-', ' → ')}", "",
                  table_row("Pattern", "RM", "SOAP", "Addressing", *OPERATION),
                  table_row(*["---"] * (4 + len(OPERATION)))]
        lines += [table_row(*row, *(_entry(entries, exchange) for exchange in OPERATION))
                  for row, entries in sorted(rows.items())]
        lines.append("")
    return "\n".join(lines + footer(verdicts, notes))


def heading(versions):
    return "Versions: " + ", ".join(f"{name} {version}" for name, version in versions.items())


def noted(verdict, notes):
    """The result, with the number that its reason has or gets in `notes`."""
    if verdict.result in ("limit", "not run"):
        return f"{verdict.result} ({notes.setdefault(verdict.reason, len(notes) + 1)})"
    return verdict.result


def footer(verdicts, notes):
    lines = [f"{number}. {reason}" for reason, number in notes.items()]
    lines += [f"- FAIL `{cell}`: {verdict.reason}"
              for cell, verdict in verdicts.items() if verdict.result == "FAIL"]
    count = Counter(verdict.result for verdict in verdicts.values())
    lines += ["", f"Skipped: {count['limit']} at a peer's own limit, {count['not run']} not run.",
              f"{count['pass']} passed, {count['FAIL']} failed, "
              f"{count['limit'] + count['not run']} skipped"]
    return lines


def table_row(*columns):
    return "| " + " | ".join(columns) + " |"


def _entry(entries, exchange):
    results = [entries.get((exchange, link), "-") for link in LINKS]
    return "-" if set(results) == {"-"} else " / ".join(results)
