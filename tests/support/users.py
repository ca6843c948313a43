"""Users of one host with cookie jars of their own, and a service that names who calls."""

import base64
import json
import http.cookiejar
import secrets
import urllib.error
import urllib.request
from http.cookies import SimpleCookie

from . import answers
from .envelopes import Body, echo, orders_body, plain
from .message import Message


def basic(user: str, password: str = "secret") -> dict[str, str]:
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def bearer(user: str, serial: int = 0) -> dict[str, str]:
    return {"Authorization": f"Bearer {user}.{serial}"}


def jwt(user: object, serial: int = 0) -> dict[str, str]:
    claims = json.dumps({"iss": "test", "sub": f"{user}???", "jti": serial}).encode()
    payload = base64.urlsafe_b64encode(claims).decode().rstrip("=")
    return {"Authorization": f"Bearer e30.{payload}.c2lnbmVk"}


class Accounts:
    """An answer for a Service. The text "login NAME" logs in by cookie; any other is answered with
    the name that the request ran under. Like PHP, it gives a session to whoever has none."""

    def __init__(self, cookie: str = "PHPSESSID", attributes: str = "") -> None:
        self.cookie = cookie
        self.attributes = attributes
        self.ran: list[tuple[str, str]] = []  # Each text, and the user that it ran as.
        self._sessions: dict[str, str] = {}

    def __call__(self, request: Message) -> Message | None:
        cookies: SimpleCookie[str] = SimpleCookie(request.headers.get("Cookie", ""))
        is_new = self.cookie not in cookies
        session = secrets.token_hex(8) if is_new else cookies[self.cookie].value
        text = request.text or ""
        if text.startswith("login "):
            self._sessions[session] = text.split()[1]
        user = self._named_in(request) or self._sessions.get(session) or "nobody"
        self.ran.append((text, user))
        reply = answers.reply(orders_body("EchoResponse", user))
        response = (answers.accept if request.operation == "Submit" else reply)(request)
        cookie = {"Set-Cookie": f"{self.cookie}={session}{self.attributes}"}
        return response and response.with_headers(cookie if is_new else {})

    @staticmethod
    def _named_in(request: Message) -> str | None:
        scheme, _, value = request.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            return base64.b64decode(value).decode().partition(":")[0]
        return value.partition(".")[0] or None


class Browser:
    """A client that keeps cookies by the standard's rules."""

    def __init__(self) -> None:
        self.jar = http.cookiejar.CookieJar()
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                                   urllib.request.HTTPCookieProcessor(self.jar))

    def post(self, url: str, message: Message) -> Message:
        request = urllib.request.Request(url, message.body, dict(message.headers.items()))
        try:
            response = self._opener.open(request, timeout=20)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return Message(response.read(), response.headers.items(), response.status)

    def call(self, url: str, body: Body | str, headers: dict[str, str] | None = None) -> Message:
        body = echo(body) if isinstance(body, str) else body
        return self.post(url, plain(body).with_headers(headers or {}))
