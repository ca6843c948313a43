"""Envelopes and faults as WCF writes them."""

from ..envelopes import Body, Dialect, element, fault_xml
from ..message import NETRM, RM, WSA, Message

_DISPATCHER = "http://schemas.microsoft.com/net/2005/12/windowscommunicationfoundation/dispatcher"


class Refusal(Exception):
    """A fault of the protocol. `subcode` is such as rm:UnknownSequence."""

    def __init__(self, subcode: str, reason: str, sequence: str | None = None) -> None:
        self.subcode, self.reason, self.sequence = subcode, reason, sequence


def finished(message: Message) -> Message:
    """WCF marks its Action as mandatory, and gives every fault the status 500."""
    body = message.body.replace(b"<wsa:Action>", b'<wsa:Action s:mustUnderstand="1">', 1)
    return Message(body, message.headers.items(), 500 if message.fault else message.status)


def refusal_of(dialect: Dialect, refusal: Refusal, relates_to: str | None) -> Message:
    return dialect.fault(refusal.subcode, refusal.reason, refusal.sequence, relates_to)


def too_busy(dialect: Dialect, address: str) -> Body:
    """SOAP 1.1 has no place for the subcode that tells this from any other refusal."""
    reason = (f"The request to create a reliable session has been refused by the RM Destination. "
              f"Server '{address}' is too busy to process this request. Try again later.")
    xml = fault_xml(dialect.soap, "Receiver", reason, "rm:CreateSequenceRefused").replace(
        "</s:Subcode>", f'<s:Subcode><s:Value xmlns:n="{NETRM}">n:ConnectionLimitReached</s:Value>'
                        "</s:Subcode></s:Subcode>")
    return Body(xml, (RM["1.1"] if dialect.rm == "1.1" else WSA[dialect.addressing]) + "/fault")


def dispatcher_fault(soap: str, code: str, subcode: str, reason: str) -> Body:
    xml = fault_xml(soap, code, reason, "d:" + subcode)
    return Body(xml.replace("<s:Fault>", f'<s:Fault xmlns:d="{_DISPATCHER}">'),
                _DISPATCHER + "/fault")


def about(dialect: Dialect, name: str, sequence: str, last: int | None = None) -> Body:
    """The Body of a message that ends `sequence`, or of the response to one."""
    return dialect.control(name, element("rm:Identifier", sequence)
                           + element("rm:LastMsgNumber", last))
