"""Certificates made by the openssl command, a service that speaks TLS, and an HTTP proxy."""

import contextlib
import select
import socket
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .service import Service
from .web import HOST, Server


@dataclass(frozen=True)
class Identity:
    certificate: str
    key: str


class Authority:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own = self._make(folder.name)
        self.file = self._own.certificate

    def issue(self, name: str, hosts: str = f"DNS:localhost,IP:{HOST}") -> Identity:
        """Its subject is CN=NAME,O=Example."""
        return self._make(name, "-CA", self.file, "-CAkey", self._own.key,
                          "-addext", f"subjectAltName={hosts}",
                          "-addext", "basicConstraints=CA:FALSE")

    def issue_rsa(self, name: str, key: str | None = None, days: int = 2) -> Identity:
        """For messages. To reuse a `key` saves time."""
        made = Identity(f"{self._folder}/{name}.pem", key or f"{self._folder}/{name}.key")
        source = ["-key", key] if key else ["-newkey", "rsa:2048", "-noenc", "-keyout", made.key]
        request = subprocess.run(["openssl", "req", "-new", "-subj", f"/O=Example/CN={name}",
                                  *source], check=True, capture_output=True).stdout
        subprocess.run(["openssl", "x509", "-req", "-CA", self.file, "-CAkey", self._own.key,
                        "-days", str(days), "-out", made.certificate],
                       input=request, check=True, capture_output=True)
        return made

    def _make(self, name: str, *options: str) -> Identity:
        made = Identity(f"{self._folder}/{name}.pem", f"{self._folder}/{name}.key")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-noenc", "-days", "2", "-subj",
                        f"/O=Example/CN={name}", "-out", made.certificate, "-keyout", made.key,
                        *options], check=True, capture_output=True)
        return made


class TlsService(Service):
    """Given `client_ca`, it demands a client certificate."""

    def __init__(self, identity: Identity, client_ca: str | None = None,
                 version: ssl.TLSVersion = ssl.TLSVersion.TLSv1_3) -> None:
        self.server_names: list[str | None] = []  # The SNI of each handshake.
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.maximum_version = version
        self._context.load_cert_chain(identity.certificate, identity.key)
        self._context.sni_callback = lambda _, name, __: self.server_names.append(name)
        if client_ca:
            self._context.verify_mode = ssl.CERT_REQUIRED
            self._context.load_verify_locations(client_ca)
        super().__init__()
        self.url = f"https://localhost:{self.port}/orders"

    def _serve(self, connection: socket.socket) -> None:
        # Wrapping takes over the descriptor, and down() must still be able to cut it.
        with connection, contextlib.suppress(OSError):
            super()._serve(self._context.wrap_socket(connection.dup(), server_side=True))


class Tunnel(Server):
    """An HTTP proxy that takes CONNECT, and leads only to one port on loopback."""

    def __init__(self, port: int, authorization: str) -> None:
        self.heads: list[str] = []
        self._target_port = port
        self._authorization = authorization
        super().__init__()

    def _serve(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            self.heads.append(head := connection.recv(8192).decode())
            if f"Proxy-Authorization: {self._authorization}\r\n" not in head:
                connection.sendall(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
                return
            with socket.create_connection((HOST, self._target_port)) as target:
                connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {connection: target, target: connection}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)
