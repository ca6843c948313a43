"""An HTTP request or response, and what the SOAP envelope in it says."""

import email
import email.policy
import gzip
import json
import time
from dataclasses import dataclass
from functools import cached_property
from http.client import HTTPMessage
from typing import Any, Iterable, Mapping

from lxml import etree

SOAP = {
    "1.1": "http://schemas.xmlsoap.org/soap/envelope/",
    "1.2": "http://www.w3.org/2003/05/soap-envelope",
}
RM = {
    "1.0": "http://schemas.xmlsoap.org/ws/2005/02/rm",
    "1.1": "http://docs.oasis-open.org/ws-rx/wsrm/200702",
}
WSA = {
    "2004/08": "http://schemas.xmlsoap.org/ws/2004/08/addressing",
    "2005/08": "http://www.w3.org/2005/08/addressing",
}
MC = "http://docs.oasis-open.org/ws-rx/wsmc/200702"
NETRM = "http://schemas.microsoft.com/ws/2006/05/rm"
ORDERS = "urn:example:orders"

Headers = Mapping[str, str] | Iterable[tuple[str, str]]


@dataclass(frozen=True)
class Ack:
    ranges: list[tuple[int, int]]
    final: bool = False
    buffer_remaining: int | None = None

    @property
    def numbers(self) -> set[int]:
        return {n for lower, upper in self.ranges for n in range(max(lower, 1), upper + 1)}


@dataclass(frozen=True)
class Fault:
    codes: list[str]  # Local names, outermost first. Client and Server read Sender and Receiver.
    reason: str


class Message:
    """Paths given to `find` and `value` are XPaths from the Envelope. Their prefixes s, wsa and
    rm stand for the versions that this message uses; mc, netrm and o (orders) are fixed."""

    def __init__(self, body: bytes | str = b"", headers: Headers = (), status: int = 200,
                 method: str = "POST", path: str = "") -> None:
        self.body = body.encode() if isinstance(body, str) else body
        self.headers = HTTPMessage()
        for name, value in headers.items() if isinstance(headers, Mapping) else headers:
            self.headers[name] = value
        self.status = status
        self.method = method
        self.path = path
        self.time = time.monotonic()

    def __repr__(self) -> str:
        return f"<{self.path or self.status} {self.body[:1500].decode(errors='replace')}>"

    def with_headers(self, headers: Mapping[str, str]) -> "Message":
        """A copy in which these HTTP headers replace any of the same name."""
        replaced = {name.lower() for name in headers}
        kept = [field for field in self.headers.items() if field[0].lower() not in replaced]
        return Message(self.body, [*kept, *headers.items()], self.status, self.method, self.path)

    @cached_property
    def content(self) -> bytes:
        zipped = self.headers["Content-Encoding"] == "gzip"
        return gzip.decompress(self.body) if zipped else self.body

    @property
    def json(self) -> Any:
        return json.loads(self.content)

    @cached_property
    def parts(self) -> list[bytes]:
        """The parts of a MIME package, or else the whole content."""
        if self.headers.get_content_maintype() != "multipart":
            return [self.content]
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        package = email.message_from_bytes(head + self.content, policy=email.policy.HTTP)
        return [part.get_payload(decode=True) for part in package.get_payload()]

    @cached_property
    def envelope(self) -> Any:
        """The lxml element, or None if the content (or its first part) is no SOAP envelope."""
        try:
            root = etree.fromstring(self.parts[0], etree.XMLParser(huge_tree=True))
        except etree.XMLSyntaxError:
            return None
        return root if root.tag in [f"{{{uri}}}Envelope" for uri in SOAP.values()] else None

    def _version(self, namespaces: Mapping[str, str]) -> str | None:
        if self.envelope is None:
            return None
        top = self.envelope.xpath(". | */*")
        used = {etree.QName(element).namespace for element in top}
        return next((version for version, uri in namespaces.items() if uri in used), None)

    @cached_property
    def soap(self) -> str | None:
        return self._version(SOAP)

    @cached_property
    def rm(self) -> str | None:
        """The version of the RM headers or RM Body; None for a plain message."""
        return self._version(RM)

    @cached_property
    def addressing(self) -> str | None:
        return self._version(WSA)

    def find(self, path: str, below: Any = None) -> list[Any]:
        if self.envelope is None:
            return []
        prefixes = {
            "s": SOAP[self.soap or "1.1"], "rm": RM[self.rm or "1.1"],
            "wsa": WSA[self.addressing or "2005/08"], "mc": MC, "netrm": NETRM, "o": ORDERS,
        }
        return list((self.envelope if below is None else below).xpath(path, namespaces=prefixes))

    def values(self, path: str, below: Any = None) -> list[str]:
        return [(node if isinstance(node, str) else "".join(node.itertext())).strip()
                for node in self.find(path, below)]

    def value(self, path: str, below: Any = None) -> str | None:
        return next(iter(self.values(path, below)), None)

    @property
    def operation(self) -> str | None:
        """The local name of the Body's first element, such as Submit or CreateSequence."""
        return next((etree.QName(element).localname for element in self.find("s:Body/*")), None)

    @property
    def kind(self) -> str | None:
        """The operation or, if the Body is empty, the Action's last word, such as AckRequested."""
        return self.operation or (self.action and self.action.rpartition("/")[2])

    @property
    def payload(self) -> str:
        """The Body's elements as XML."""
        return "".join(etree.tostring(element, encoding=str) for element in self.find("s:Body/*"))

    @property
    def text(self) -> str | None:
        """The text that a Submit, an Echo or an EchoResponse carries."""
        return self.value("s:Body/*/o:text")

    @property
    def action(self) -> str | None:
        return self.value("s:Header/wsa:Action")

    @property
    def message_id(self) -> str | None:
        return self.value("s:Header/wsa:MessageID")

    @property
    def relates_to(self) -> str | None:
        return self.value("s:Header/wsa:RelatesTo")

    @property
    def to(self) -> str | None:
        return self.value("s:Header/wsa:To")

    @property
    def reply_to(self) -> str | None:
        return self.value("s:Header/wsa:ReplyTo/wsa:Address")

    @property
    def sequence(self) -> str | None:
        return self.value("s:Header/rm:Sequence/rm:Identifier")

    @property
    def number(self) -> int | None:
        text = self.value("s:Header/rm:Sequence/rm:MessageNumber")
        return None if text is None else int(text)

    @property
    def acks(self) -> dict[str, Ack]:
        """The acknowledgements, by sequence."""
        return {self.value("rm:Identifier", header) or "": self._read_ack(header)
                for header in self.find("s:Header/rm:SequenceAcknowledgement")}

    def _read_ack(self, header: Any) -> Ack:
        ranges = [(int(element.get("Lower")), int(element.get("Upper")))
                  for element in self.find("rm:AcknowledgementRange", header)]
        room = self.value("netrm:BufferRemaining", header)
        return Ack(ranges, bool(self.find("rm:Final", header)), None if room is None else int(room))

    @property
    def fault(self) -> Fault | None:
        if not self.find("s:Body/s:Fault"):
            return None
        codes = self.values("s:Body/s:Fault/faultcode | s:Body/s:Fault/s:Code//s:Value")
        codes += self.values("s:Header/rm:SequenceFault/rm:FaultCode")
        names = [code.rpartition(":")[2] for code in codes]
        reason = self.value("s:Body/s:Fault/faultstring | s:Body/s:Fault/s:Reason/s:Text")
        return Fault([{"Client": "Sender", "Server": "Receiver"}.get(n, n) for n in names],
                     reason or "")

    @property
    def fault_code(self) -> str | None:
        """The innermost code, such as UnknownSequence or Sender; None if this is no fault."""
        return self.fault.codes[-1] if self.fault else None
