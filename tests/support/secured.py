"""Two proxies with WS-Security between them, and the means to meddle with what they exchange.

    plain caller -> near -> tap -> far -> plain service
"""

import base64
import copy
import hmac
import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from ipaddress import ip_network
from pathlib import Path
from typing import Any, Callable, Mapping
from urllib.parse import urlsplit

from lxml import etree

from .answers import Answer
from .envelopes import echo, submit
from .link import Link
from .message import Message
from .proxy import Proxy, endpoint
from .rig import Rig
from .service import Service
from .tls import Authority, Identity, TlsService
from .waiting import eventually
from .web import HOST, call, post

PASSWORD = "correct-horse-battery"
WSU = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd"
ID = f"{{{WSU}}}Id"
QUICK = {"acknowledgement_interval": 100, "base_retransmission_interval": 100}

Settings = Mapping[str, object]


class Keys:
    """The authority vouches for all but the stranger, who has alice's subject."""

    def __init__(self, folder: Path) -> None:
        (folder / "elsewhere").mkdir()
        self.authority = Authority(folder)
        self.tls = self.authority.issue("localhost")
        self.service = self.authority.issue_rsa("service")
        self.alice = self.authority.issue_rsa("alice")
        self.bob = self.authority.issue_rsa("bob")
        self.for_a_day = self.authority.issue_rsa("for-a-day", self.bob.key, days=1)
        self.stranger = Authority(folder / "elsewhere").issue_rsa("alice", self.bob.key)


class Tap(Link):
    """A link that hands each POST to `meddle`, which may call `forward`."""

    def __init__(self, target: str) -> None:
        self.meddle: Answer = self.forward
        super().__init__(target)

    def lead_to(self, target: str) -> None:
        self._target = urlsplit(target)

    def forward(self, request: Message) -> Message | None:
        return super()._forward(request)

    def _forward(self, request: Message) -> Message | None:
        return self.meddle(request) if request.method == "POST" else self.forward(request)

    def sent(self, ending: str) -> list[Message]:
        """The requests whose Action ends so."""
        return [each for each in self.requests if (each.action or "").endswith(ending)]


def _within(table: str, settings: Settings) -> dict[str, object]:
    return {f"{table}.{key}": value for key, value in settings.items()}


def showing(identity: Identity) -> dict[str, object]:
    return {"certificate": identity.certificate, "key": identity.key}


class Pair:
    """Change its settings, if need be, and then start() it. A setting of None is left out."""

    def __init__(self, rig: Rig, service: Service, keys: Keys, preset: str, reliable: bool = True,
                 exchange: str = "request-reply", **policy: object) -> None:
        self.service = service
        self.near, self.far = rig.proxy(), rig.proxy()
        self.tap = rig.own(Tap(self.far.url()))
        self.policy = QUICK | policy
        self.security: dict[str, object] = {"policy": preset}
        self.caller_security: dict[str, object] = {"policy": preset}
        self.near_settings: dict[str, Any] = {
            "target": self.tap.url, "send": "reliable" if reliable else "plain",
            "exchange": exchange}
        self.far_settings: dict[str, Any] = {
            "target": service.url, "accept": "reliable" if reliable else "plain",
            "exchange": exchange, "policy": {"version": policy.get("version")}}
        self._near_server = ""
        self._far_server = f'[server]\ntrusted_proxies = ["{HOST}"]\n'
        self._senders = ip_network("127.1.0.0/16").hosts()
        self._rig, self._keys = rig, keys

        if preset.endswith("-username"):
            password = rig.folder / "password"
            password.write_text(PASSWORD)
            self.near_settings |= {"username": "alice", "password.file": str(password)}
            self.far_settings["caller.alice.password.file"] = str(password)
        elif not preset.endswith("-anonymous"):
            self.security |= showing(keys.alice)
            self.caller_security["ca"] = keys.authority.file
        if preset.startswith("transport-"):
            origin = f"https://localhost:{self.far.port}"
            self._far_server += (f'public_url = "{origin}"\nkey = "{keys.tls.key}"\n'
                                 f'certificate = "{keys.tls.certificate}"\n')
            self.near_settings |= {"target": origin + "/orders", "ca": keys.authority.file}
        else:
            self.security["target_certificate"] = keys.service.certificate
            self.caller_security |= showing(keys.service)

    @property
    def near_toml(self) -> str:
        settings: dict[str, Any] = self.near_settings | _within("security", self.security)
        return self._near_server + endpoint(policy=self.policy, **settings)

    @property
    def far_toml(self) -> str:
        settings: dict[str, Any] = (self.far_settings
                                    | _within("caller_security", self.caller_security))
        return self._far_server + endpoint(**settings)

    def link_back(self) -> Tap:
        """Lets `far` call back, through the tap that this returns."""
        back = self._rig.own(Tap(self.near.url("")))
        self._near_server = f'[server]\npublic_url = "{back.origin}"\n'
        self.far_settings["allow_callbacks"] = [back.origin + "/"]
        return back

    def end_tls_before_tap(self) -> "Pair":
        """Under a transport preset, puts a gateway in front, so that the tap sees the traffic."""
        def pass_on(request: Message) -> Message | None:
            return self.tap.respond(request.with_headers({"X-Forwarded-Proto": "https"}))

        gateway = self._rig.own(TlsService(self._keys.tls))
        gateway.answer = pass_on
        origin = f"https://localhost:{gateway.port}"
        self._far_server = f'[server]\ntrusted_proxies = ["{HOST}"]\npublic_url = "{origin}"\n'
        self.near_settings["target"] = origin + "/orders"
        return self

    def start(self) -> "Pair":
        self.far.configure(self.far_toml).start()
        self.near.configure(self.near_toml).start()
        return self

    def another_near(self, identity: Identity) -> Proxy:
        """From now on, `near` is a new proxy that signs as `identity`."""
        self.security |= showing(identity)
        self.near = self._rig.proxy(self.near_toml)
        return self.near

    def echo(self, text: str, soap: str = "1.1") -> Message:
        return call(self.near.url(), echo(text), soap)

    def submit(self, text: str) -> None:
        assert call(self.near.url(), submit(text)).status == 202

    def deliver(self, text: str) -> None:
        """Submits it, and waits until it has run and `near` knows that it arrived."""
        self.submit(text)
        eventually(lambda: text in self.service.texts and not self.waiting())

    def waiting(self) -> int:
        """How many messages `near` has yet to deliver."""
        return int(self.near.status()["backlog"])

    def intercept(self, text: str) -> Message:
        """The secured form of a Submit. Neither it nor any later Submit gets through the tap."""
        before = len(self.tap.sent("/Submit"))
        self.tap.meddle = lambda request: (Message(status=503) if is_submit(request)
                                           else self.tap.forward(request))
        self.submit(text)
        return eventually(lambda: self.tap.sent("/Submit")[before:])[0]

    def intercept_first(self) -> Message:
        """Whatever `near` sends first on behalf of a Submit. Nothing gets through the tap."""
        self.tap.meddle = lambda request: Message(status=503)
        self.submit("intercepted")
        return eventually(lambda: self.tap.requests)[0]

    def use_up_resends(self, request: Message) -> Message:
        """Where a copy runs nothing, two are taken for an HTTP client's resends."""
        for _ in range(2):
            assert not post(self.far.url(), request).fault
        return request

    def refusal_of(self, request: Message) -> tuple[Message, str]:
        """Posts it to `far`, and returns the response and the cause that was logged."""
        sender = str(next(self._senders))  # The log would fold lines that are alike.
        response = post(self.far.url(), request.with_headers({"X-Forwarded-For": sender}))
        assert response.fault, response
        logged = eventually(lambda: re.findall(f"request from {sender}: (.*)", self.far.log))
        return response, logged[0].replace("'", "")


def is_submit(request: Message) -> bool:
    return (request.action or "").endswith("/Submit")


def part(below: Any, name: str) -> Any:
    """The first element of that local name."""
    return next(below.iter("{*}" + name))


def edited(message: Message, edit: Callable[[Any], object]) -> Message:
    """A copy whose Envelope element has been through `edit`."""
    envelope = copy.deepcopy(message.envelope)
    edit(envelope)
    return Message(etree.tostring(envelope), message.headers.items(), message.status,
                   path=message.path)


def without_security(message: Message) -> Message:
    return edited(message, lambda root: part(root, "Header").remove(part(root, "Security")))


def xmlsec(message: Message, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    names = {etree.QName(each).localname for each in message.envelope.iter() if each.get(ID)}
    ids = [word for name in names for word in ("--id-attr:Id", name)]
    return subprocess.run(["xmlsec1", *arguments, *ids, "-"], input=message.body,
                          capture_output=True)


def _signed_anew(message: Message, *key: str) -> Message:
    signed = xmlsec(message, "--sign", *key)
    assert signed.returncode == 0, signed.stderr
    return Message(signed.stdout, message.headers.items(), message.status)


def signed_by(identity: Identity, message: Message) -> Message:
    """xmlsec1 computes the digests and the value of its signature again."""
    def show_certificate(root: Any) -> None:
        lines = Path(identity.certificate).read_text().splitlines()
        part(root, "BinarySecurityToken").text = "".join(lines[1:-1])
    return _signed_anew(edited(message, show_certificate), "--privkey-pem", identity.key)


def signed_with(context_key: bytes, message: Message) -> Message:
    """Likewise, with the key that its first DerivedKeyToken derives."""
    token = part(message.envelope, "DerivedKeyToken")
    seed = b"WS-SecureConversation" * 2 + base64.b64decode(part(token, "Nonce").text)
    stream, link = b"", seed
    while len(stream) < int(part(token, "Length").text):
        link = hmac.digest(context_key, link, "sha1")
        stream += hmac.digest(context_key, link + seed, "sha1")
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(stream[:int(part(token, "Length").text)])
        return _signed_anew(message, "--hmackey", file.name)


def stored_contexts(proxy: Proxy) -> dict[str, bytes]:
    """The newest key of each security context, by its Identifier. It stops the proxy."""
    proxy.stop()
    with closing(sqlite3.connect(proxy.folder / "data/rmproxy.db")) as store:
        store.text_factory = bytes
        rows = store.execute("SELECT id, value FROM security_records").fetchall()
    records = [[base64.b64decode(field) for field in value.split(b";")]
               for name, value in rows if name.startswith(b"context ")]
    return {fields[0].decode(): fields[7] for fields in records}


def context_of(request: Message) -> str:
    return str(part(part(request.envelope, "SecurityContextToken"), "Identifier").text)
