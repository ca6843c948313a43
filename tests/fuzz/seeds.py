"""Writes a fuzz target's first inputs: python -m fuzz.seeds TARGET FOLDER."""

import sys
import zlib
from pathlib import Path

from interop.secure.policy import Case
from support import DIALECTS, ROOT, Body, echo, plain
from support.envelopes import element, reference
from support.message import MC

WSS = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity"


def envelopes():
    token = "<UsernameToken><Username>a</Username><Password>b</Password></UsernameToken>"
    timestamp = f'<Timestamp xmlns="{WSS}-utility-1.0.xsd"><Created>2020</Created></Timestamp>'
    for content in (token, timestamp + token + "<Other/>", ""):
        header = f'<Security xmlns="{WSS}-secext-1.0.xsd" s:mustUnderstand="1">{content}</Security>'
        yield plain(echo("x"), headers=header)
    yield plain(echo("x"))
    yield plain(Body(f'<MakeConnection xmlns="{MC}"><Address>urn:a</Address></MakeConnection>'))
    for dialect in DIALECTS:
        identifier = element("rm:Identifier", "urn:s")
        acks_to = reference("rm:AcksTo", dialect.anonymous, "<p xmlns='urn:p'>1</p>")
        expires = element("rm:Expires", "PT1H")
        for name, content in {
            "CreateSequence": f"{acks_to}{expires}<rm:Offer>{identifier}</rm:Offer>",
            "CreateSequenceResponse": f"{identifier}{expires}<rm:Accept>{acks_to}</rm:Accept>",
            "TerminateSequence": identifier + element("rm:LastMsgNumber", 3),
        }.items():
            yield dialect.message(dialect.control(name, content), message_id="urn:m")
        headers = (dialect.sequence("urn:s", 2) + dialect.ack_requested("urn:s")
                   + dialect.ack("urn:o", [1, 2, 5], final=True, buffer_remaining=8))
        yield dialect.message(echo("x"), headers, reply_to=dialect.anonymous, relates_to="urn:m")
        yield dialect.fault("rm:UnknownSequence", "unknown", "urn:s")


def packaged(envelope):
    """Each starts with the byte that chooses its HTTP headers in envelope_fuzzer.cpp."""
    package = (b"--b\r\nContent-ID: <r>\r\nContent-Type: text/xml\r\n\r\n" + envelope
               + b"\r\n--b\r\nContent-ID: <a>\r\n\r\n\0\1\r\n--b--\r\n")
    return [b"\0" + envelope, b"\1" + envelope.decode().encode("utf-16"), b"\2" + envelope,
            b"\3" + package, b"\4" + package, b"\5" + zlib.compress(envelope)]


def secured_wsdls():
    kinds = ["sc-x509", "sc-user", "sym-x509", "sym-user", "asym", "tls-x509", "tls-user",
             "tls-endorsed"]
    cases = [Case(kind, year) for kind in kinds for year in ("2005", "2007")]
    cases += [Case("asym", variant=variant)
              for variant in ("Basic256GCM", "issuer-serial", "encrypt-first")]
    return [case.wsdl("https://partner.example/orders").encode() for case in cases]


def seeds(target):
    if target == "policy":
        files = [*ROOT.glob("wsdl/*.wsdl"), *ROOT.glob("conf/*.xml")]
        return [*(file.read_bytes() for file in files), *secured_wsdls()]
    bodies = [message.body for message in envelopes()]
    return bodies if target == "rm" else [seed for body in bodies for seed in packaged(body)]


if __name__ == "__main__":
    for number, seed in enumerate(seeds(sys.argv[1])):
        Path(sys.argv[2], f"seed-{number}").write_bytes(seed)
