"""The service's listener: what WCF checks before a session sees a message, and CreateSequence."""

import contextlib
import threading
from typing import Any, Literal
from urllib.parse import urlsplit

from ..envelopes import Dialect, element, reference
from ..message import Message
from ..service import Service
from ..web import TransportError, post
from .application import Application, Ledger
from .duplex import DuplexSession, addressed, is_addressable
from .messages import Refusal, finished, refusal_of, too_busy
from .one_way import OneWaySession
from .request_reply import ReplySession
from .session import Session
from .wsdl import wsdl_of

Contract = Literal["one-way", "request-reply", "duplex"]
_SESSIONS: dict[Contract, type[Session]] = {
    "one-way": OneWaySession, "request-reply": ReplySession, "duplex": DuplexSession}
_MEDIA_TYPES = {"1.1": "text/xml", "1.2": "application/soap+xml"}


class WcfService(Service):
    """The defaults are WCF's. A test may change a setting at any time."""

    address = ""  # Its own, which wsa:To must match. By default that is `url`.
    using_session = False  # SessionMode.Required, which only changes the WSDL.
    max_message_size = 65_536
    window = 8
    inactivity_seconds = 600.0
    max_sessions = 100  # Further ones are pending: they acknowledge, but do not dispatch.
    max_pending_sessions = 4  # Further ones are refused as "too busy".
    accept_seconds = 0.0  # How long every session is pending.
    incomplete_sequence_behavior = "DiscardFollowingFirstGap"  # What it declares, in RM 1.1.

    def __init__(self, contract: Contract, dialect: Dialect = Dialect("1.0"),
                 port: int | None = None, **settings: Any) -> None:
        for name, value in settings.items():
            assert hasattr(type(self), name), f"WcfService has no setting {name}"
            setattr(self, name, value)
        self.contract = contract
        self.dialect = dialect
        self.application = Application()
        self.ledger = Ledger()
        self.sessions: list[Session] = []  # All that were ever created.
        self.posted: list[Message] = []  # What a duplex service has sent.
        self.changed = threading.Condition()
        super().__init__(self.handle, port)
        self.address = self.address or self.url
        self.answer_to_get = self._publish

    @property
    def has_room_for_a_session(self) -> bool:
        return self.count("open") + self.count("closing") < self.max_sessions

    def count(self, state: str) -> int:
        return sum(session.state == state for session in self.sessions)

    def recycle(self) -> None:
        """Loses every session without a word, as when IIS recycles the process."""
        with self.changed:
            for session in self.sessions:
                session.fault("the process ended", silently=True)

    def down(self) -> None:
        super().down()
        self.recycle()
        self.application.release_all()

    def security_policy(self) -> str:
        return ""

    def message_policy(self) -> str:
        return ""

    def secured(self, message: Message, request: Message) -> Message:
        """`message` as it leaves, within the security of `request`."""
        return message

    def on_closed(self, create: Message) -> None:
        """A duplex session has ended well."""

    def _publish(self, request: Message) -> Message:
        if request.path.lower().partition("?")[2] not in ("wsdl", "singlewsdl"):
            return Message(status=400)
        return Message(wsdl_of(self.contract, self.dialect, self.address, self.using_session,
                               self.security_policy(), self.message_policy()),
                       {"Content-Type": "text/xml; charset=UTF-8"})

    def handle(self, request: Message) -> Message | None:
        if len(request.body) > self.max_message_size:
            return Message(status=413)
        if request.headers.get_content_type() != _MEDIA_TYPES[self.dialect.soap]:
            return Message(status=415)
        if request.soap != self.dialect.soap:
            return Message(status=400)
        with self.changed:
            try:
                response = self._route(request)
            except Refusal as refusal:
                self.ledger.refusals.append(refusal.reason)
                response = self._refuse(request, refusal_of(self.dialect, refusal,
                                                            request.message_id))
            self.changed.notify_all()
        return response and finished(response)

    def _refuse(self, request: Message, fault: Message) -> Message:
        """Outside a session, a duplex service can reach only the address in the message."""
        if self.contract != "duplex":
            return fault
        if is_addressable(request, for_a_fault=True):
            posted = self.secured(addressed(fault, request, for_a_fault=True), request)
            threading.Thread(target=self._post, args=[posted], daemon=True).start()
        return Message(status=202)

    def _post(self, message: Message) -> None:
        self.posted.append(message)
        with contextlib.suppress(*TransportError):
            post(message.to or "", message)

    def _route(self, request: Message) -> Message | None:
        if request.addressing != self.dialect.addressing:
            raise Refusal("wsa:ActionMismatch", "the Action header is missing")
        if request.rm != self.dialect.rm and not request.fault:
            code = "rm:WSRMRequired" if self.dialect.rm == "1.1" else "wsa:ActionNotSupported"
            raise Refusal(code, "the message is not of this version of WS-ReliableMessaging")
        if request.operation == "CreateSequence" or (request.number and request.operation):
            if _filtered(request.to or "") != _filtered(self.address):
                raise Refusal("wsa:DestinationUnreachable",
                              f"The message with To '{request.to}' cannot be processed at the "
                              "receiver, due to an AddressFilter mismatch.")
        if request.operation == "CreateSequence":
            return self._create(request)
        named = request.values("s:Header/rm:Sequence/rm:Identifier") or request.values(
            "s:Body/rm:*/rm:Identifier | s:Header//rm:Identifier | s:Body/s:Fault//rm:Identifier")
        for session in self.sessions:
            if not session.is_over and {session.identifier, session.offered} & set(named):
                return session.handle(request)
        if request.fault:
            return Message(status=202)
        raise Refusal("rm:UnknownSequence", "the sequence is unknown", next(iter(named), None))

    def _create(self, request: Message) -> Message:
        offered = self._acceptable_offer(request)
        session = next((each for each in self.sessions
                        if offered and each.offered == offered and not each.is_over), None)
        if session is None:
            if self.count("pending") >= self.max_pending_sessions:
                self.ledger.refusals.append("too busy")
                return self._refuse(request, self.dialect.message(
                    too_busy(self.dialect, self.address), relates_to=request.message_id))
            session = _SESSIONS[self.contract](self, request, offered)
            self.sessions.append(session)
            session.start()
        content = element("rm:Identifier", session.identifier)
        content += element("rm:Expires", request.value("s:Body/*/rm:Expires"))
        if self.dialect.rm == "1.1":
            content += element("rm:IncompleteSequenceBehavior", self.incomplete_sequence_behavior)
        if offered:
            content += f"<rm:Accept>{reference('rm:AcksTo', request.to)}</rm:Accept>"
        return session.send(self.dialect.message(
            self.dialect.control("CreateSequenceResponse", content), relates_to=request.message_id))

    def _acceptable_offer(self, request: Message) -> str | None:
        def refusal(reason: str) -> Refusal:
            return Refusal("rm:CreateSequenceRefused", reason)

        addresses = request.values("s:Body/*/rm:AcksTo/wsa:Address"
                                   " | s:Body/*/rm:Offer/rm:Endpoint/wsa:Address")
        if set(addresses) != {request.reply_to or self.dialect.anonymous}:
            raise refusal("AcksTo, ReplyTo and the Offer's Endpoint must have one address")
        if self.contract == "duplex" and not is_addressable(request):
            raise refusal("a duplex service needs an address to post to")
        offered = request.value("s:Body/*/rm:Offer/rm:Identifier")
        if self.contract != "one-way" and not offered:
            raise refusal("the endpoint only supports two-way sessions, and no sequence is offered")
        if self.contract == "one-way" and offered and self.dialect.rm == "1.0":
            raise refusal("the endpoint only supports one-way sessions, and a sequence is offered")
        return None if self.contract == "one-way" else offered


def _filtered(address: str) -> tuple[str, int, str]:
    """What the address filter compares. The host is not among it."""
    parts = urlsplit(address.lower())
    return (parts.scheme, parts.port or (443 if parts.scheme == "https" else 80),
            parts.path.rstrip("/"))
