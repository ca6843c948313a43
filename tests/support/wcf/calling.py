"""What the tests of the proxy against the model share."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Mapping

from ..envelopes import Body
from ..message import Message
from ..proxy import Proxy, endpoint
from ..rig import Rig
from ..web import call
from .host import WcfService


class Caller:
    """A plain caller, and its proxy, which knows only the service's WSDL and `settings`."""

    def __init__(self, rig: Rig, service: WcfService, target: str | None = None,
                 environment: Mapping[str, str] | None = None, **settings: Any) -> None:
        self.proxy: Proxy = rig.proxy()
        self.proxy.environment = dict(environment or {})
        self.proxy.configure(endpoint(target, wsdl=service.url + "?wsdl", **settings)).start()
        self._soap = service.dialect.soap
        self._threads = rig.adopt(ThreadPoolExecutor(32))

    def call(self, body: Body, session: str | None = None) -> Message:
        """Its patience is shorter than the proxy's wait before a resend."""
        headers: Mapping[str, str] = {"Rmproxy-Session": session} if session else {}
        return call(self.proxy.url(), body, self._soap, headers, timeout=15)

    def start(self, body: Body, session: str | None = None) -> Future[Message]:
        return self._threads.submit(self.call, body, session)

    def post(self, *bodies: Body, session: str | None = None) -> None:
        """One-way messages, one after another."""
        for body in bodies:
            assert self.call(body, session).status == 202

    def texts(self, state: str) -> list[str]:
        """Of the messages that the proxy has in this state, oldest first."""
        ids = sorted(int(message["id"]) for message in self.proxy.messages(state))
        bodies = [self.proxy.api(f"messages/{id}?body=whole")["body"] for id in ids]
        return [Message(body or "").text or "" for body in bodies]


def outcome(response: Message) -> str | None:
    """What one of the proxy's own faults says of the call: not-delivered or unknown."""
    return response.value("s:Body/s:Fault//*[local-name() = 'Outcome']")
