"""Debian's nginx and HAProxy in front of a backend that keeps a ledger of what it really ran."""

import sys
from pathlib import Path
from typing import NamedTuple
from unittest import SkipTest

from .programs import Program
from .rig import Rig
from .web import HOST, free_port


class Run(NamedTuple):
    sequence: int
    number: int
    flagged: int


class Backend:
    """Runs backend.py, on a port and with a ledger that survive a restart."""

    def __init__(self, rig: Rig, seconds: float = 0.01) -> None:
        self.port = free_port()
        self._rig = rig
        self._seconds = seconds
        self._ledger = rig.folder / "ledger"
        self._ledger.touch()
        self.start()

    def start(self) -> None:
        self._program = self._rig.program(Program(
            self._rig.folder / "backend.log", sys.executable, "-I",
            Path(__file__).with_name("backend.py"), self.port, self._ledger, self._seconds))
        self._program.wait_for_port(self.port)

    def stop(self) -> None:
        assert self._program.stop() == 0, self._program.lines

    def kill(self) -> None:
        self._program.process.kill()
        self._program.process.wait()

    @property
    def pid(self) -> int:
        return self._program.process.pid

    @property
    def count(self) -> int:
        return self._ledger.read_bytes().count(b"\n")

    @property
    def runs(self) -> list[Run]:
        return [Run(*map(int, line.split())) for line in self._ledger.read_text().split("\n")[:-1]]

    def numbers(self, sequence: int) -> list[int]:
        return [run.number for run in self.runs if run.sequence == sequence]


class Gateway(Program):
    """It waits `patience` seconds for the backend, and prints each request's method and status."""

    name: str

    def __init__(self, folder: Path, backend_port: int, patience: int = 60) -> None:
        name = self.name
        program = Path("/usr/sbin") / name
        if not program.exists():
            raise SkipTest(f"there is no {program}; install Debian's {name}")
        port = free_port()
        self.url = f"http://{HOST}:{port}/orders"
        config = folder / f"{name}.conf"
        config.write_text(self._settings(port, backend_port, patience))
        super().__init__(folder / f"{name}.log", program, *self._arguments(config))
        self.wait_for_port(port)

    def _settings(self, port: int, backend_port: int, patience: int) -> str:
        raise NotImplementedError

    def _arguments(self, config: Path) -> list[object]:
        raise NotImplementedError

    def failures(self, method: str) -> int:
        """How many requests it has answered itself, for want of an answer from the backend."""
        return sum(line in (f"{method} 502", f"{method} 503", f"{method} 504")
                   for line in self.lines)


class Nginx(Gateway):
    name = "nginx"

    def _settings(self, port: int, backend_port: int, patience: int) -> str:
        temporaries = "".join(f"{kind}_temp_path .;"
                              for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
        return f"""
            daemon off; master_process off; pid nginx.pid; error_log /dev/null;
            events {{}}
            http {{
              log_format brief '$request_method $status'; access_log nginx.log brief; {temporaries}
              server {{
                listen {HOST}:{port};
                location / {{
                  proxy_pass http://{HOST}:{backend_port}; proxy_read_timeout {patience}s;
                }}
              }}
            }}"""

    def _arguments(self, config: Path) -> list[object]:
        return ["-e", "stderr", "-p", config.parent, "-c", config]


class HAProxy(Gateway):
    """If the backend dies under a request on a reused connection, it hangs up with no answer."""

    name = "haproxy"
    keep_alive = "http-keep-alive"

    def _settings(self, port: int, backend_port: int, patience: int) -> str:
        return f"""
            global
              nbthread 1
              maxconn 500
            listen orders
              bind {HOST}:{port}
              mode http
              option {self.keep_alive}
              log stdout format raw local0
              log-format "%HM %ST"
              retries 0  # Its own tries to connect would hide a short outage.
              timeout connect 60s
              timeout client 90s
              timeout server {patience}s
              server backend {HOST}:{backend_port}\n"""

    def _arguments(self, config: Path) -> list[object]:
        return ["-db", "-f", config]


class ClosingHAProxy(HAProxy):
    """It lets no connection be reused, and so always answers."""

    keep_alive = "httpclose"
