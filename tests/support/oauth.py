"""OAuth2 servers: a scripted one, and oidc-provider."""

import base64
import json
import os
import time
from pathlib import Path
from typing import Any
from unittest import SkipTest
from urllib.parse import parse_qsl, unquote_plus

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from . import answers
from .answers import Answer
from .message import Message
from .programs import Program
from .proxy import ROOT
from .web import HOST, Server, free_port

SECRET = "s3cr3t+/ %&=:"  # Each way to send it has to encode it.


def as_json(content: object, status: int = 200) -> Message:
    return Message(json.dumps(content), {"Content-Type": "application/json"}, status)


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def table(name: str, settings: dict[str, object]) -> str:
    """A table of the endpoint "orders"; a setting of None is left out."""
    return f"[endpoint.orders.{name}]\n" + "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in settings.items() if value is not None)


def login_at(origin: str, **settings: object) -> str:
    return table("oauth2", {"token_url": origin + "/token", "client_id": "proxy",
                            "client_secret.env": "CLIENT_SECRET"} | settings)


def callers_of(origin: str, **settings: object) -> str:
    return table("jwt", {"issuer": origin, "audience": "orders"} | settings)


class TokenServer(Server):
    """Grants opaque tokens to the client "proxy"."""

    def __init__(self, proof: str = "basic", seconds: object = 3600) -> None:
        self.proof = proof  # Where it looks for the client: "basic" or "form".
        self.seconds = seconds
        self.answer: Answer = self.grant
        self.forms: list[dict[str, str]] = []  # Of every request.
        self.issued: list[str] = []
        self.revoked: set[str] = set()
        super().__init__()

    def respond(self, request: Message) -> Message | None:
        self.forms.append(dict(parse_qsl(request.body.decode())))
        return self.answer(request)

    def grant(self, request: Message) -> Message:
        form = dict(parse_qsl(request.body.decode()))
        client = [form.get("client_id"), form.get("client_secret")]
        if self.proof == "basic":
            basic = base64.b64decode(request.headers.get("Authorization", "")[6:]).decode()
            client = [unquote_plus(part) for part in basic.split(":")]
        if client != ["proxy", SECRET] or form["grant_type"] != "client_credentials":
            return as_json({"error": "invalid_client", "error_description": f"not {client}"}, 401)
        self.issued.append(token := os.urandom(16).hex())
        return as_json({"access_token": token, "token_type": "bearer", "expires_in": self.seconds})

    def admits(self, request: Message) -> bool:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return token in self.issued and token not in self.revoked

    def guard(self, then: Answer = answers.orders) -> Answer:
        """For a service that wants one of these tokens."""
        return lambda request: then(request) if self.admits(request) else Message(status=401)


class Issuer(Server):
    """Signs JWTs, and publishes its keys."""

    def __init__(self) -> None:
        self.keys: dict[str, Any] = {}
        self.fetches = 0  # Of the keys.
        self.add_key("first")
        super().__init__()

    def add_key(self, name: str, rsa_bits: int | None = None) -> None:
        self.keys[name] = (rsa.generate_private_key(65537, rsa_bits) if rsa_bits
                           else ec.generate_private_key(ec.SECP256R1()))

    def claims(self, **changes: object) -> dict[str, object]:
        """A claim of None is left out."""
        usual = {"iss": self.origin, "aud": "orders", "sub": "alice", "exp": time.time() + 600}
        return {name: value for name, value in (usual | changes).items() if value is not None}

    def token(self, key: str = "first", algorithm: str = "ES256", **changes: object) -> str:
        return jwt.encode(self.claims(**changes), self.keys[key], algorithm, {"kid": key})

    def respond(self, request: Message) -> Message:
        if request.path == "/.well-known/openid-configuration":
            return as_json({"issuer": self.origin, "jwks_uri": self.origin + "/keys"})
        self.fetches += 1
        return as_json({"keys": [_public(key) | {"kid": name} for name, key in self.keys.items()]})


def _public(key: Any) -> dict[str, str]:
    def encoded(number: int, size: int) -> str:
        return base64.urlsafe_b64encode(number.to_bytes(size, "big")).decode().rstrip("=")
    numbers = key.public_key().public_numbers()
    if isinstance(key, rsa.RSAPrivateKey):
        return {"kty": "RSA", "n": encoded(numbers.n, key.key_size // 8), "e": "AQAB"}
    return {"kty": "EC", "crv": "P-256", "x": encoded(numbers.x, 32), "y": encoded(numbers.y, 32)}


class OidcProvider(Program):
    """Skips the test unless RMPROXY_OAUTH is set."""

    def __init__(self, folder: Path, seconds: int) -> None:
        if not os.environ.get("RMPROXY_OAUTH"):
            raise SkipTest("oidc-provider comes from npm; set RMPROXY_OAUTH=1, as .ci/run does")
        port = free_port()
        self.origin = f"http://{HOST}:{port}"
        super().__init__(folder / f"oidc-{port}.log", ROOT / "tests/interop/oauth/run.sh", port,
                         SECRET, seconds)
        self.wait_for_port(port)
