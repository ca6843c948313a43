"""A plain service that records what it gets and answers as the test says."""

from collections import deque

from . import answers
from .answers import Answer
from .message import Message
from .web import Server


class Service(Server):
    """Also serves as a callback listener, with answers.accept."""

    def __init__(self, answer: Answer = answers.orders, port: int | None = None) -> None:
        self.answer = answer  # For every POST that script() does not cover.
        self.documents: dict[str, bytes | str] = {}  # For GET, by path: "/orders?wsdl".
        self.answer_to_get: Answer | None = None  # In place of the documents.
        self.gets: list[Message] = []
        self.requests: list[Message] = []  # Every POST, in order of arrival; each has its time.
        self._script: deque[Answer] = deque()
        super().__init__(port)
        self.url = self.origin + "/orders"

    def script(self, *next_answers: Answer) -> None:
        """One answer for each of the next requests."""
        self._script.extend(next_answers)

    @property
    def texts(self) -> list[str | None]:
        return [request.text for request in self.requests]

    def received(self, kind: str) -> list[Message]:
        """The requests of one Message.kind, such as Submit or CreateSequence."""
        return [request for request in self.requests if request.kind == kind]

    def respond(self, request: Message) -> Message | None:
        if request.method == "GET":
            chosen = self.answer_to_get
            self.gets.append(request)
            if chosen:
                return chosen(request)
            if request.path not in self.documents:
                return Message(status=404)
            return Message(self.documents[request.path], {"Content-Type": "text/xml"})
        # The answer is chosen first, so a test that has seen the request may change the next one.
        try:
            answer = self._script.popleft()
        except IndexError:
            answer = self.answer
        self.requests.append(request)
        return answer(request)
