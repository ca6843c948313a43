"""HTTP byte by byte, and from curl: for what a library would not send, or would hide."""

import http.client
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from .message import Message
from .web import HOST


class Wire:
    """One connection to a loopback URL, from the loopback address `source`."""

    def __init__(self, url: str, source: str = HOST) -> None:
        target = urlsplit(url)
        assert target.hostname == HOST, f"{url} is not on loopback"
        self.path = target.path + (target.query and "?" + target.query)
        self.socket = socket.create_connection((HOST, target.port or 80), 20, (source, 0))

    def __enter__(self) -> "Wire":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def head(self, request: Message, *lines: str) -> bytes:
        """The request's head, with these lines in place of a Content-Length."""
        fields = [f"{name}: {value}" for name, value in request.headers.items()]
        framing = lines or [f"Content-Length: {len(request.body)}"]
        return "\r\n".join([f"{request.method} {self.path} HTTP/1.1", f"Host: {HOST}", *fields,
                            *framing, "", ""]).encode()

    def send(self, data: bytes) -> "Wire":
        self.socket.sendall(data)
        return self

    def response(self) -> Message:
        response = http.client.HTTPResponse(self.socket)
        response.begin()
        return Message(response.read(), response.getheaders(), response.status)

    def exchange(self, request: Message) -> Message:
        return self.send(self.head(request) + request.body).response()

    def is_closed(self) -> bool:
        """Waits for the next byte or the end."""
        return self.socket.recv(1) == b""


def post_from(source: str, url: str, request: Message) -> Message:
    with Wire(url, source) as wire:
        return wire.exchange(request)


def curl(url: str, body: bytes, *options: str | Path) -> Message:
    """Posts with curl's own headers. If curl fails, the status is 0 and the body says why."""
    assert urlsplit(url).hostname in (HOST, "localhost", "::1"), f"{url} is not on loopback"
    result = subprocess.run(
        ["curl", "--silent", "--show-error", "--noproxy", "*", "--max-time", "60", "--write-out",
         "%{http_code}", "--data-binary", "@-", *options, url], input=body, capture_output=True)
    if result.returncode != 0:
        return Message(result.stderr, status=0)
    return Message(result.stdout[:-3], status=int(result.stdout[-3:]))
