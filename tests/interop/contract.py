"""The cases that peers run, and the WSDL that describes each to them."""

from dataclasses import dataclass
from pathlib import Path
from string import Template

from support import Dialect
from support.message import MC, RM, WSA

COUNT = 6  # Messages in each case.
OPERATION = {"oneway": "Submit", "echo": "Echo", "fault": "Reject", "mtom": "EchoBinary"}
LINKS = ("clean", "lossy", "restart")

_TEMPLATE = Template(Path(__file__).with_name("orders.wsdl.in").read_text())
_WSDL_BINDING = {"1.1": "http://schemas.xmlsoap.org/wsdl/soap/",
                 "1.2": "http://schemas.xmlsoap.org/wsdl/soap12/"}
_JAXWS_BINDING = {"1.1": "http://schemas.xmlsoap.org/wsdl/soap/http",
                  "1.2": "http://www.w3.org/2003/05/soap/bindings/HTTP/"}
_ADDRESSING = {"2004/08": f'<UsingAddressing xmlns="{WSA["2004/08"]}/policy"/>',
               "2005/08": "<wsam:Addressing><wsp:Policy/></wsam:Addressing>"}
MTOM = ("<OptimizedMimeSerialization "
        'xmlns="http://schemas.xmlsoap.org/ws/2004/09/policy/optimizedmimeserialization"/>')


def wsdl(soap, address, assertions, of_messages="", policy="http://www.w3.org/ns/ws-policy"):
    """`assertions` are the endpoint's, and `of_messages` apply to every input and output."""
    return _TEMPLATE.substitute(
        binding=_WSDL_BINDING[soap], address=address, policy_namespace=policy,
        assertions="\n    ".join(assertions),
        message_policy=of_messages and f'<wsp:Policy wsu:Id="Message">{of_messages}</wsp:Policy>',
        message_reference=of_messages and '<wsp:PolicyReference URI="#Message"/>')


@dataclass(frozen=True)
class Case:
    dialect: Dialect
    exchange: str  # A key of OPERATION.
    # "anonymous", "decoupled" and "poll" say how acks and replies come back. Three more are
    # anonymous as well: in "wsdl" the client knows only the URL of the server's WSDL, in
    # "per-exchange" the proxy opens and ends a sequence for every message, and in "concurrent" it
    # is given all the calls at once.
    pattern: str = "anonymous"
    link: str = "clean"

    def __str__(self):
        return f"{self.dialect}/{self.pattern}/{self.exchange}/{self.link}"

    @property
    def ordered(self):
        """An ordered CXF server stalls after its first application fault, whoever calls it."""
        return self.exchange != "fault"

    @property
    def jaxws_binding(self):
        return _JAXWS_BINDING[self.dialect.soap]

    def write_wsdl(self, path, address, reliable=True):
        assertions = self.reliability() if reliable else []
        if self.exchange == "mtom":
            assertions.append(MTOM)
        path.write_text(wsdl(self.dialect.soap, address, assertions))
        return path

    def reliability(self):
        assertions = [_ADDRESSING[self.dialect.addressing]]
        if self.dialect.rm == "1.1":
            assertions.append(
                '<RMAssertion xmlns="http://docs.oasis-open.org/ws-rx/wsrmp/200702"><wsp:Policy>'
                f"<DeliveryAssurance><wsp:Policy><ExactlyOnce/>{'<InOrder/>' * self.ordered}"
                "</wsp:Policy></DeliveryAssurance></wsp:Policy></RMAssertion>")
        else:
            assertions.append(f'<RMAssertion xmlns="{RM["1.0"]}/policy"/>')
            if self.ordered:  # RM 1.0 has no assertion for order. This one is Metro's.
                assertions.append(
                    '<Ordered xmlns="http://sun.com/2006/03/rm" wsp:Optional="true"/>')
        if self.pattern == "poll":
            assertions.append(f'<MCSupported xmlns="{MC}"/>')
        return assertions
