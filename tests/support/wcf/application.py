"""The service's operations, and the ledger of what really happened to each message.

    Submit  one-way          Reject  raises the declared fault, which the session survives
    Echo    request-reply    Logout  request-reply, and marked IsTerminating

A duplex contract adds the callback operations Notify (one-way) and Ask.
"""

import threading
import time
from dataclasses import dataclass, field

from ..envelopes import Body, fault_xml, orders_body
from ..message import ORDERS, Message


def reject(text: str) -> Body:
    return orders_body("Reject", text)


def logout(text: str) -> Body:
    return orders_body("Logout", text)


def notify(text: str) -> Body:
    return orders_body("Notify", text)


def ask(text: str) -> Body:
    return orders_body("Ask", text)


@dataclass
class Ledger:
    ran: list[tuple[int, str]] = field(default_factory=list)  # Session and text, as each began.
    lost: list[str] = field(default_factory=list)  # Received, and thrown away before dispatch.
    faults: list[str] = field(default_factory=list)  # Why each faulted session did.
    refusals: list[str] = field(default_factory=list)  # Faults that harmed no session.
    most_sessions_running: int = 0  # That were in an operation at once.

    @property
    def texts(self) -> list[str]:
        return [text for _, text in self.ran]

    @property
    def by_session(self) -> list[list[str]]:
        """The texts of each session that ran any, in the order in which those were created."""
        ran = self.ran.copy()
        return [[text for session, text in ran if session == each]
                for each in sorted({session for session, _ in ran})]


class Unhandled(Exception):
    """What an operation throws that its contract does not declare."""


class Application:
    def __init__(self) -> None:
        self.seconds = 0.0  # That every operation takes.
        self.throws: set[str] = set()  # The texts for which it raises an unhandled exception.
        self._gates: dict[str, threading.Event] = {}

    def hold(self, *texts: str) -> threading.Event:
        """Operations with these texts do not end until the event is set."""
        gate = threading.Event()
        self._gates |= dict.fromkeys(texts, gate)
        return gate

    def release_all(self) -> None:
        for gate in self._gates.values():
            gate.set()

    def run(self, request: Message) -> Body | None:
        text = request.text or ""
        if gate := self._gates.get(text):
            gate.wait()
        time.sleep(self.seconds)
        if text in self.throws:
            raise Unhandled
        if request.operation == "Submit":
            return None
        if request.operation == "Reject":
            return _rejection(request.soap or "1.1", text)
        return orders_body(f"{request.operation}Response", text)


def _rejection(soap: str, text: str) -> Body:
    detail = f'<o:Rejected xmlns:o="{ORDERS}">{text}</o:Rejected>'
    xml = fault_xml(soap, "Sender", "The order was rejected", detail=detail)
    return Body(xml.replace("</faultstring>", f"</faultstring><detail>{detail}</detail>"),
                f"{ORDERS}/Rejected")
