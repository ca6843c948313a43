"""Cheap callers and a cheap service, so that the cores are left to the proxy.

They fill in templates and search for substrings. Whether its XML is right is for the tests to say.
"""

import contextlib
import re
import selectors
import socket
import threading
from collections import defaultdict
from urllib.parse import urlsplit

from .envelopes import echo, plain, submit
from .message import Message
from .rm_client import RmClient
from .web import HOST

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_MARK = re.compile(rb"mark:(\d+):(\d+):")
_NUMBER = 10**11 + 1  # Stands for the message number in a template.


def _length_of_first(buffer: bytes) -> int | None:
    """Of the HTTP message that `buffer` starts with, if all of it is there."""
    head = buffer.find(b"\r\n\r\n")
    if head < 0:
        return None
    declared = _LENGTH.search(buffer, 0, head)
    length = head + 4 + (int(declared[1]) if declared else 0)
    return length if len(buffer) >= length else None


def _ok(envelope: bytes) -> bytes:
    return (b"HTTP/1.1 200 OK\r\nContent-Type: text/xml\r\n"
            b"Content-Length: %d\r\n\r\n%b" % (len(envelope), envelope))


class Line:
    """A connection that is kept open. After an OSError, the next send() opens another."""

    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)
        self._socket: socket.socket | None = None

    def head_for(self, message: Message) -> bytes:
        fields = "".join(f"{name}: {value}\r\n" for name, value in message.headers.items())
        return f"POST {self._url.path} HTTP/1.1\r\nHost: {self._url.netloc}\r\n{fields}".encode()

    def send(self, head: bytes, body: bytes) -> None:
        if self._socket is None:
            self._socket = socket.create_connection((HOST, self._url.port or 80), timeout=60)
        self._socket.sendall(b"%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body))

    def receive(self) -> bytes:
        assert self._socket
        response = b""
        while _length_of_first(response) is None:
            piece = self._socket.recv(65536)
            if not piece:
                raise ConnectionResetError
            response += piece
        return response

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None


class Sequence(Line):
    """An RM caller of one-way messages with 1 KiB of text, each marked with `name` and a number."""

    def __init__(self, url: str, name: int, headers: dict[str, str] | None = None) -> None:
        super().__init__(url)
        self.name = name
        self.acknowledged = 0
        self._client = RmClient(url, headers=headers).open()
        self.identifier = self._client.sequence
        self._client.message_ids[_NUMBER] = f"urn:soak:{name}:{_NUMBER}"
        text = f"mark:{name}:{_NUMBER}:".ljust(1024, "x")
        message = self._client.message(submit(text), _NUMBER).with_headers(headers or {})
        self._head = self.head_for(message)
        self._pieces = message.body.split(b"%d" % _NUMBER)

    def send_next(self) -> None:
        self.send(self._head, (b"%d" % (self.acknowledged + 1)).join(self._pieces))

    def read_acknowledgement(self) -> None:
        response = self.receive()
        assert b'Upper="%d"' % (self.acknowledged + 1) in response, response
        self.acknowledged += 1

    def end(self) -> None:
        self.close()
        self._client.last_number = self.acknowledged
        assert self._client.close().status == self._client.terminate().status == 200


def send_round(sequences: list[Sequence]) -> None:
    """One message on each, all in flight at once."""
    for sequence in sequences:
        sequence.send_next()
    for sequence in sequences:
        sequence.read_acknowledgement()


class Sink:
    """The service. It checks each sequence's order as the messages come."""

    def __init__(self, port: int, replies: bool = False) -> None:
        self.last: dict[int, int] = defaultdict(int)  # By the name of the sequence.
        self.distinct = 0
        self.flagged_repeats = 0
        self.problems: list[str] = []
        self._replies = replies  # To marked messages too, with their marks.
        self._reply = plain(echo("reply")).body
        self._listener = socket.create_server((HOST, port), backlog=1024)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._buffers: dict[socket.socket, bytes] = {}
        self._closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        self._thread.join()
        for connection in [self._listener, *self._buffers]:
            connection.close()
        self._selector.close()

    def _serve(self) -> None:
        while not self._closing:
            for key, _ in self._selector.select(0.1):
                assert isinstance(key.fileobj, socket.socket)
                if key.fileobj is self._listener:
                    connection = self._listener.accept()[0]
                    self._buffers[connection] = b""
                    self._selector.register(connection, selectors.EVENT_READ)
                elif not self._read(key.fileobj):
                    self._selector.unregister(key.fileobj)
                    del self._buffers[key.fileobj]
                    key.fileobj.close()

    def _read(self, connection: socket.socket) -> bool:
        with contextlib.suppress(OSError):
            piece = connection.recv(65536)
            request = self._buffers[connection] = self._buffers[connection] + piece
            if _length_of_first(request):
                self._buffers[connection] = b""
                connection.sendall(self._answer(request))
            return bool(piece)
        return False

    def _answer(self, request: bytes) -> bytes:
        mark = _MARK.search(request)
        if mark is None:
            return _ok(self._reply)
        name, number = int(mark[1]), int(mark[2])
        last = self.last[name]
        if number == last + 1:
            self.last[name] = number
            self.distinct += 1
        elif number != last:
            self.problems.append(f"sequence {name}: {number} came after {last}")
        elif b"\r\nRmproxy-Redelivery:" in request:
            self.flagged_repeats += 1
        else:
            self.problems.append(f"sequence {name}: {number} was repeated with no flag")
        if self._replies:
            return _ok(self._reply.replace(b">reply<", b">reply:%b:%b:<" % (mark[1], mark[2])))
        return b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n"
