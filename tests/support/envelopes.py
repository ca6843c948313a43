"""Writes plain and WS-RM messages. Headers and bodies are XML text, so a test can add its own."""

import uuid
from dataclasses import dataclass
from itertools import groupby, product
from typing import Iterable
from xml.sax.saxutils import escape

from .message import MC, NETRM, ORDERS, RM, SOAP, WSA, Message

NONE_ADDRESS = WSA["2005/08"] + "/none"
MAILBOX_PREFIX = MC + "/anonymous?id="


@dataclass(frozen=True)
class Body:
    xml: str = ""
    action: str = ""


def orders_body(operation: str, text: str) -> Body:
    return Body(f'<o:{operation} xmlns:o="{ORDERS}">{element("o:text", text)}</o:{operation}>',
                f"{ORDERS}/{operation}")


def submit(text: str) -> Body:
    """The one-way operation of wsdl/orders.wsdl."""
    return orders_body("Submit", text)


def echo(text: str) -> Body:
    """A request-reply operation of wsdl/orders.wsdl."""
    return orders_body("Echo", text)


def new_id() -> str:
    return uuid.uuid4().urn


def new_mailbox() -> str:
    """A MakeConnection anonymous address."""
    return MAILBOX_PREFIX + str(uuid.uuid4())


def element(name: str, text: object) -> str:
    """An element that holds `text`, or nothing at all for None."""
    return "" if text is None else f"<{name}>{escape(str(text))}</{name}>"


def reference(name: str, address: str | None, parameters: str = "") -> str:
    """An endpoint reference, or nothing at all for None."""
    if address is None:
        return ""
    if parameters:
        parameters = f"<wsa:ReferenceParameters>{parameters}</wsa:ReferenceParameters>"
    return f"<{name}>{element('wsa:Address', address)}{parameters}</{name}>"


def plain(body: Body, soap: str = "1.1", headers: str = "", declarations: str = "") -> Message:
    """A SOAP message with no headers but the given ones."""
    header = f"<s:Header>{headers}</s:Header>" if headers else ""
    xml = (f'<s:Envelope xmlns:s="{SOAP[soap]}"{declarations}>'
           f"{header}<s:Body>{body.xml}</s:Body></s:Envelope>")
    if soap == "1.1":
        return Message(xml, {"Content-Type": "text/xml; charset=utf-8",
                             "SOAPAction": f'"{body.action}"'})
    action = f'; action="{body.action}"' if body.action else ""
    return Message(xml, {"Content-Type": "application/soap+xml; charset=utf-8" + action})


def fault_xml(soap: str, code: str, reason: str, subcode: str = "", detail: str = "") -> str:
    """`code` has its SOAP 1.2 name. In SOAP 1.1 a subcode takes its place."""
    if soap == "1.1":
        name = subcode or "s:" + {"Sender": "Client", "Receiver": "Server"}.get(code, code)
        return f"<s:Fault>{element('faultcode', name)}{element('faultstring', reason)}</s:Fault>"
    subcode = subcode and f"<s:Subcode><s:Value>{subcode}</s:Value></s:Subcode>"
    detail = detail and f"<s:Detail>{detail}</s:Detail>"
    return (f"<s:Fault><s:Code><s:Value>s:{code}</s:Value>{subcode}</s:Code><s:Reason>"
            f'<s:Text xml:lang="en">{escape(reason)}</s:Text></s:Reason>{detail}</s:Fault>')


def fault_status(soap: str, code: str) -> int:
    return 400 if (soap, code) == ("1.2", "Sender") else 500


@dataclass(frozen=True)
class Dialect:
    """One choice of versions. Its messages declare the prefixes s, wsa and rm."""

    rm: str = "1.1"
    soap: str = "1.2"
    addressing: str = "2005/08"

    @staticmethod
    def of(message: Message) -> "Dialect":
        return Dialect(message.rm or "1.1", message.soap or "1.1", message.addressing or "2005/08")

    def __str__(self) -> str:
        return f"rm{self.rm}-soap{self.soap}-wsa{self.addressing[:4]}"

    @property
    def anonymous(self) -> str:
        role = "/role" if self.addressing == "2004/08" else ""
        return f"{WSA[self.addressing]}{role}/anonymous"

    def message(self, body: Body, headers: str = "", *, to: str | None = None,
                message_id: str | None = None, reply_to: str | None = None,
                relates_to: str | None = None) -> Message:
        """A message with Addressing headers."""
        addressing = (element("wsa:Action", body.action) + element("wsa:To", to or self.anonymous)
                      + element("wsa:MessageID", message_id) + reference("wsa:ReplyTo", reply_to)
                      + element("wsa:RelatesTo", relates_to))
        declarations = f' xmlns:wsa="{WSA[self.addressing]}"'
        if "rm:" in headers or "rm:" in body.xml:
            declarations += f' xmlns:rm="{RM[self.rm]}"'
        return plain(body, self.soap, headers + addressing, declarations)

    def control(self, name: str, content: str = "") -> Body:
        """The Body of an RM message: empty, as for AckRequested, unless there is content."""
        return Body(content and f"<rm:{name}>{content}</rm:{name}>", f"{RM[self.rm]}/{name}")

    def sequence(self, identifier: str, number: int, last: bool = False) -> str:
        return (f'<rm:Sequence s:mustUnderstand="1">{element("rm:Identifier", identifier)}'
                f'{element("rm:MessageNumber", number)}{"<rm:LastMessage/>" * last}</rm:Sequence>')

    def ack_requested(self, identifier: str) -> str:
        return f"<rm:AckRequested>{element('rm:Identifier', identifier)}</rm:AckRequested>"

    def ack(self, identifier: str, numbers: Iterable[int], final: bool = False,
            buffer_remaining: int | None = None) -> str:
        runs = [[number for _, number in run]
                for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])]
        if not runs and self.rm == "1.0":
            runs = [[0]]
        content = "".join(f'<rm:AcknowledgementRange Lower="{run[0]}" Upper="{run[-1]}"/>'
                          for run in runs) or "<rm:None/>"
        if final and self.rm == "1.1":
            content += "<rm:Final/>"
        if buffer_remaining is not None:
            content += f'<BufferRemaining xmlns="{NETRM}">{buffer_remaining}</BufferRemaining>'
        return (f"<rm:SequenceAcknowledgement>{element('rm:Identifier', identifier)}{content}"
                "</rm:SequenceAcknowledgement>")

    def fault(self, subcode: str, reason: str, sequence: str | None = None,
              relates_to: str | None = None) -> Message:
        """A Sender fault such as rm:UnknownSequence or wsa:ActionNotSupported."""
        is_rm11 = self.rm == "1.1" and subcode.startswith("rm:")
        action = (RM["1.1"] if is_rm11 else WSA[self.addressing]) + "/fault"
        detail, header = element("rm:Identifier", sequence), ""
        if sequence and self.soap == "1.1":
            wrapped = f"<rm:Detail>{detail}</rm:Detail>" if self.rm == "1.1" else detail
            code = element("rm:FaultCode", subcode)
            header, subcode = f"<rm:SequenceFault>{code}{wrapped}</rm:SequenceFault>", ""
        body = Body(fault_xml(self.soap, "Sender", reason, subcode, detail), action)
        message = self.message(body, header, relates_to=relates_to)
        message.status = fault_status(self.soap, "Sender")
        return message


DIALECTS = [Dialect(*versions) for versions in product(RM, SOAP, WSA)]
