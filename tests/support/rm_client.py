"""A scripted WS-RM source. It sends just what the test asks for, and resends only in deliver()."""

from collections import defaultdict
from typing import Mapping

from .envelopes import Body, Dialect, element, new_id, reference
from .message import MC, Message
from .waiting import eventually
from .web import TransportError, post


class RmClient:
    """Every call returns the HTTP response. Show absorb() what arrives at a callback address."""

    def __init__(self, url: str, dialect: Dialect = Dialect(), *, offer: bool = False,
                 acks_to: str | None = None, reply_to: str | None = None, parameters: str = "",
                 headers: Mapping[str, str] | None = None, timeout: float = 20) -> None:
        self.url = url
        self.dialect = dialect
        self.reply_to = reply_to or dialect.anonymous
        self.acks_to = acks_to or self.reply_to
        self.parameters = parameters  # AcksTo's reference parameters, as XML.
        self.headers = dict(headers or {})  # HTTP headers for every request.
        self.timeout = timeout
        self.acknowledge_replies = True
        self.sequence = ""  # Known once a CreateSequenceResponse has been seen.
        self.offered = new_id() if offer else ""
        self.last_number = 0
        self.acknowledged: set[int] = set()
        self.replies: dict[int, Message] = {}  # By their number in the offered sequence.
        self.message_ids: dict[int, str] = defaultdict(new_id)  # By number: a resend keeps its id.
        self._last_message_number = 0

    def create(self, expires: str | None = None) -> Message:
        content = reference("rm:AcksTo", self.acks_to, self.parameters)
        content += element("rm:Expires", expires)
        if self.offered:
            endpoint = reference("rm:Endpoint", self.reply_to if self.dialect.rm == "1.1" else None)
            content += f"<rm:Offer>{element('rm:Identifier', self.offered)}{endpoint}</rm:Offer>"
        return self._request(self.dialect.control("CreateSequence", content))

    def open(self) -> "RmClient":
        """Creates the sequence, and insists that the response names it."""
        response = self.create()
        assert self.sequence, f"no CreateSequenceResponse in {response}"
        return self

    def message(self, body: Body, number: int | None = None, *, last: bool = False,
                headers: str = "", reply_to: str | None = None) -> Message:
        """What send() sends, for a test that wants to alter it and then post() it."""
        number = self.last_number + 1 if number is None else number
        self.last_number = max(self.last_number, number)
        headers += self.dialect.sequence(self.sequence, number, last) + self._ack_of_replies()
        return self.dialect.message(body, headers, to=self.url, reply_to=reply_to or self.reply_to,
                                    message_id=self.message_ids[number])

    def send(self, body: Body, number: int | None = None, *, last: bool = False,
             headers: str = "", reply_to: str | None = None) -> Message:
        """Sends once, under `number` or else the next one. `headers` are more SOAP headers."""
        return self.post(self.message(body, number, last=last, headers=headers, reply_to=reply_to))

    def deliver(self, body: Body, timeout: float = 30) -> Message:
        """Sends the next message again and again, until a response acknowledges it."""
        number = self.last_number + 1

        def attempt() -> list[Message]:
            try:
                response = self.send(body, number)
            except TransportError:
                return []
            return [response] if number in self.acknowledged else []
        return eventually(attempt, timeout=timeout)[0]

    def request_ack(self) -> Message:
        header = self.dialect.ack_requested(self.sequence)
        return self.post(self.dialect.message(self.dialect.control("AckRequested"), header,
                                              to=self.url))

    def send_ack(self) -> Message:
        """Acknowledges the replies in a message of its own."""
        return self.post(self.dialect.message(self.dialect.control("SequenceAcknowledgement"),
                                              self.dialect.ack(self.offered, self.replies),
                                              to=self.url))

    def close(self) -> Message:
        """CloseSequence or, in RM 1.0, an empty LastMessage."""
        if self.dialect.rm == "1.1":
            return self._end("CloseSequence")
        self._last_message_number = self._last_message_number or self.last_number + 1
        return self.send(self.dialect.control("LastMessage"), self._last_message_number, last=True)

    def terminate(self) -> Message:
        return self._end("TerminateSequence")

    def poll(self, address: str | None = None) -> Message:
        """MakeConnection for `address`, or else for our ReplyTo."""
        selector = element("Address", address or self.reply_to)
        body = Body(f'<MakeConnection xmlns="{MC}">{selector}</MakeConnection>',
                    MC + "/MakeConnection")
        return self.post(self.dialect.message(body, to=self.url))

    def post(self, message: Message) -> Message:
        return self.absorb(post(self.url, message.with_headers(self.headers), self.timeout))

    def absorb(self, message: Message) -> Message:
        """Notes the sequence identifier, acknowledgement and reply that `message` carries."""
        created = message.value("s:Body/rm:CreateSequenceResponse/rm:Identifier")
        self.sequence = created or self.sequence
        if ack := message.acks.get(self.sequence):
            self.acknowledged |= ack.numbers
        if message.number and message.sequence == self.offered:
            self.replies[message.number] = message
        return message

    def _ack_of_replies(self, final: bool = False) -> str:
        if not (self.replies and self.acknowledge_replies):
            return ""
        return self.dialect.ack(self.offered, self.replies.copy(), final)

    def _request(self, body: Body, headers: str = "") -> Message:
        return self.post(self.dialect.message(body, headers, to=self.url, message_id=new_id(),
                                              reply_to=self.reply_to))

    def _end(self, name: str) -> Message:
        content = element("rm:Identifier", self.sequence)
        if self.dialect.rm == "1.1":
            content += element("rm:LastMsgNumber", self.last_number or None)
        return self._request(self.dialect.control(name, content), self._ack_of_replies(final=True))
