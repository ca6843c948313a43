"""HTTP on loopback: reserved ports, a client, and a server that can go down and come back."""

import contextlib
import http.client
import socket
import threading
import traceback
from http.server import BaseHTTPRequestHandler
from typing import Mapping
from urllib.parse import urlsplit

from .envelopes import Body, plain
from .message import Message

HOST = "127.0.0.1"
TransportError = (OSError, http.client.HTTPException)

_HOP_HEADERS = {"connection", "content-length", "expect", "host", "keep-alive", "transfer-encoding"}
_reservations: list[socket.socket] = []


def free_port() -> int:
    """A port that stays ours while nothing listens on it; a listener must set SO_REUSEADDR."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((HOST, 0))
    _reservations.append(holder)
    return int(holder.getsockname()[1])


def release_ports() -> None:
    while _reservations:
        _reservations.pop().close()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _end_to_end(message: Message) -> list[tuple[str, str]]:
    return [field for field in message.headers.items() if field[0].lower() not in _HOP_HEADERS]


def post(url: str, request: Message, timeout: float = 20) -> Message:
    """One exchange, by the request's own method, on a new connection. May raise TransportError."""
    target = urlsplit(url)
    assert target.hostname in (HOST, "localhost", "::1"), f"{url} is not on loopback"
    path = target.path + (target.query and "?" + target.query)
    connection = http.client.HTTPConnection(target.netloc, timeout=timeout)
    with contextlib.closing(connection):
        connection.putrequest(request.method, path, skip_accept_encoding=True)
        for name, value in _end_to_end(request):
            connection.putheader(name, value)
        connection.putheader("Content-Length", str(len(request.body)))
        connection.endheaders(request.body)
        response = connection.getresponse()
        return Message(response.read(), response.getheaders(), response.status)


def get(url: str, headers: Mapping[str, str] | None = None) -> Message:
    return post(url, Message(headers=headers or {}, method="GET"))


def call(url: str, body: Body, soap: str = "1.1", headers: Mapping[str, str] | None = None,
         timeout: float = 20) -> Message:
    """Calls as a plain client does, with no SOAP headers; `headers` are HTTP headers."""
    return post(url, plain(body, soap).with_headers(headers or {}), timeout)


class Server:
    """Serves each connection on its own thread, and starts at once."""

    def __init__(self, port: int | None = None) -> None:
        self.port = port or free_port()
        self.origin = f"http://{HOST}:{self.port}"
        self.errors: list[str] = []  # What respond() raised; the rig fails the test for it.
        self.most_connections = 0  # That were open at once.
        self._sockets: set[socket.socket] = set()
        self.up()

    def respond(self, request: Message) -> Message | None:
        """None drops the connection."""
        raise NotImplementedError

    def up(self) -> None:
        listener = socket.create_server((HOST, self.port), backlog=1024)
        self._sockets.add(listener)
        self._acceptor = threading.Thread(target=self._accept, args=[listener], daemon=True)
        self._acceptor.start()

    def down(self) -> None:
        """Refuses new connections and cuts the open ones."""
        self._cut()
        self._acceptor.join()
        self._cut()  # One may have been accepted meanwhile.

    def _cut(self) -> None:
        for open_socket in self._sockets.copy():
            with contextlib.suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener: socket.socket) -> None:
        with listener, contextlib.suppress(OSError):
            while True:
                connection, _ = listener.accept()
                self._sockets.add(connection)
                self.most_connections = max(self.most_connections, len(self._sockets) - 1)
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()
        self._sockets.discard(listener)

    def _serve(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            _Handler(connection, (HOST, 0), self)  # type: ignore[arg-type]
        self._sockets.discard(connection)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server  # type: ignore[assignment]

    def do_POST(self) -> None:
        request = Message(self._read_body(), self.headers.items(), 0, self.command, self.path)
        try:
            response = self.server.respond(request)
        except Exception:
            self.server.errors.append(traceback.format_exc())
            response = None
        if response is None:
            self.close_connection = True
            return
        self.send_response_only(response.status)
        for name, value in _end_to_end(response):
            if name != "SOAPAction":
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)

    do_GET = do_HEAD = do_POST

    def _read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self._read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline() or b"-1", 16):
            chunks.append(self._read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def _read(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) != size:
            raise ConnectionError("the sender hung up in mid-request")
        return data
