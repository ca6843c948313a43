"""Owns everything that one test starts, ends it afterwards, and reports what went wrong in it."""

from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, TypeVar

from . import answers
from .answers import Answer
from .envelopes import Dialect
from .link import Link
from .programs import Program
from .proxy import Proxy
from .rm_server import RmServer
from .service import Service
from .wcf.host import Contract, WcfService
from .web import Server, release_ports

S = TypeVar("S", bound=Server)
T = TypeVar("T")
P = TypeVar("P", bound=Program)


class Rig:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.proxies: list[Proxy] = []
        self._servers: list[Server] = []
        self._programs: list[Program] = []
        self._adopted = ExitStack()

    def proxy(self, toml: str | None = None) -> Proxy:
        """A proxy that runs `toml`. Without it, one that is yet to be configured and started."""
        proxy = Proxy(self.folder / f"proxy-{len(self.proxies) + 1}")
        self.proxies.append(proxy)
        return proxy if toml is None else proxy.configure(toml).start()

    def service(self, answer: Answer = answers.orders) -> Service:
        return self.own(Service(answer))

    def rm_server(self, application: Answer = answers.orders, **settings: Any) -> RmServer:
        return self.own(RmServer(application, **settings))

    def wcf(self, contract: Contract, dialect: Dialect = Dialect("1.0"),
            **settings: Any) -> WcfService:
        return self.own(WcfService(contract, dialect, **settings))

    def link(self, target: str, **faults: Any) -> Link:
        return self.own(Link(target, **faults))

    def own(self, server: S) -> S:
        self._servers.append(server)
        return server

    def program(self, program: P) -> P:
        self._programs.append(program)
        return program

    def adopt(self, context: AbstractContextManager[T]) -> T:
        return self._adopted.enter_context(context)

    def close(self) -> None:
        with self._adopted, ExitStack() as later:
            later.callback(release_ports)
            for proxy in self.proxies:
                later.callback(proxy.close)
            for program in self._programs:
                later.callback(program.stop)
            for server in self._servers:  # First, so that no proxy waits for a stalled answer.
                server.down()
        errors = [error for server in self._servers for error in server.errors]
        assert not errors, errors[0]
