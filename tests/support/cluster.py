"""Debian's PostgreSQL and HAProxy as processes, and proxies that share them."""

import contextlib
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator
from unittest import SkipTest

from .programs import Program, run
from .proxy import Proxy, endpoint
from .rig import Rig
from .service import Service
from .waiting import eventually
from .web import HOST, free_port


def _postgres_programs() -> Path:
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not versions:
        raise SkipTest("there is no PostgreSQL server; install Debian's postgresql")
    return versions[-1].parent


class Postgres:
    """A server of its own in a temporary folder. It refuses to run as root, so it does not."""

    def __init__(self) -> None:
        self._programs = _postgres_programs()
        self._folder = Path(tempfile.mkdtemp(prefix="rmproxy-postgres-"))
        self._data = self._folder / "data"
        self._user: dict[str, Any] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self.port = free_port()
        self.password = secrets.token_hex(8)
        self.url = f"postgresql://rmproxy:{self.password}@{HOST}:{self.port}/postgres"
        password_file = self._folder / "password"
        password_file.write_text(self.password)
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self._folder, password_file):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        subprocess.run([self._programs / "initdb", "--no-sync", "--no-locale", "--encoding=UTF8",
                        "--auth=scram-sha-256", "--username=rmproxy", "--pwfile", password_file,
                        self._data], cwd=self._folder, check=True, stdout=subprocess.DEVNULL,
                       **self._user)

    def start(self, *settings: str) -> "Postgres":
        """With the default settings, but for these."""
        given = [f"listen_addresses={HOST}", f"port={self.port}", "unix_socket_directories=",
                 *settings]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                [self._programs / "postgres", "-D", self._data, *(f"--{each}" for each in given)],
                cwd=self._folder, stdout=log, stderr=log, process_group=0, **self._user)
        eventually(self._is_ready, timeout=60)
        return self

    def _is_ready(self) -> bool:
        assert self._process and self._process.poll() is None, self.log
        return subprocess.run([self._programs / "pg_isready", "-qd", self.url]).returncode == 0

    def stop(self) -> None:
        """At once, as in a crash, so that the next start has to replay its log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait(60)
            self._process = None

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self._folder)

    def sql(self, statement: str) -> str:
        return run(self._programs / "psql", "-XqAtd", self.url, "-c", "SET search_path = rmproxy",
                   "-c", statement).strip()

    def dump(self) -> Path:
        """A file for read_in(), which replaces all that the database then holds."""
        file = self._folder / "dump.sql"
        run(self._programs / "pg_dump", "--clean", "--file", file, self.url)
        return file

    def read_in(self, dump: Path) -> None:
        run(self._programs / "psql", "-Xqd", self.url, "--set=ON_ERROR_STOP=1", "--file", dump)

    def copy(self) -> Path:
        """Its folder as a crash would leave it, for put_back_as_standby()."""
        self.stop()
        copy = self._folder / "copy"
        run("cp", "-a", self._data, copy)
        self.start()
        return copy

    def put_back_as_standby(self, copy: Path) -> None:
        self.stop()
        shutil.rmtree(self._data)
        copy.rename(self._data)
        (self._data / "standby.signal").touch()
        self.start("wal_retrieve_retry_interval=10ms")

    @property
    def pid(self) -> int:
        assert self._process, "PostgreSQL is not running"
        return self._process.pid

    @property
    def log(self) -> str:
        return (self._folder / "log").read_text(errors="replace")


class Balancer(Program):
    """HAProxy, which sends each request to the next healthy proxy."""

    def __init__(self, folder: Path, port: int, proxies: list[Proxy]) -> None:
        haproxy = Path("/usr/sbin/haproxy")
        if not haproxy.exists():
            raise SkipTest("there is no HAProxy; install Debian's haproxy")
        servers = "".join(f"  server node{n} {HOST}:{proxy.port} check port {proxy.admin_port}\n"
                          for n, proxy in enumerate(proxies))
        config = folder / "haproxy.cfg"
        config.write_text(f"""global
  nbthread 1
  maxconn 500
listen rmproxy
  bind {HOST}:{port}
  mode http
  balance roundrobin
  option redispatch 1
  option httpchk GET /healthz
  timeout connect 1s
  timeout client 90s
  timeout server 90s
  default-server inter 1s fall 2 rise 1 on-marked-down shutdown-sessions
{servers}""")
        super().__init__(folder / "haproxy.log", haproxy, "-db", "-f", config)
        self.wait_for_port(port)


class Cluster:
    """Proxies with one configuration and one database."""

    def __init__(self, rig: Rig, postgres: Postgres) -> None:
        self.rig = rig
        self.postgres = postgres
        self.nodes: list[Proxy] = []
        self.settings = ""  # For the next node.
        self._balancer_port = 0

    def url(self, path: str = "/orders") -> str:
        """The balancer's, which is then the public address of the nodes added later."""
        self._balancer_port = self._balancer_port or free_port()
        return f"http://{HOST}:{self._balancer_port}{path}"

    def prepare(self, toml: str) -> Proxy:
        head = f'[store]\nurl = "{self.postgres.url}"\n{self.settings}\n'
        if self._balancer_port:
            head += f'[server]\npublic_url = "{self.url("")}"\n'
        self.nodes.append(self.rig.proxy().configure(head + toml))
        return self.nodes[-1]

    def start(self, toml: str, count: int = 1) -> list[Proxy]:
        """Adds nodes, and waits until the work is spread."""
        added = [self.prepare(toml).start() for _ in range(count)]
        self.settle()
        return added

    def balance(self) -> None:
        self.rig.program(Balancer(self.rig.folder, self._balancer_port, self.nodes))

    def settle(self) -> None:
        def is_even(node: Proxy, count: int) -> bool:
            response = node.admin("/api/status")
            status = response.json if response.status == 200 else {}
            loads = [len(each["endpoints"]) for each in status.get("nodes", [])
                     if each["state"] == "serving"]
            return (len(loads) == count == len(status["nodes"]) and not status["unserved"]
                    and max(loads) - min(loads) <= 1
                    and node.admin("/api/sequences").status == 200)  # It knows every owner.
        running = [node for node in self.nodes if node.running]
        eventually(lambda: all(is_even(node, len(running)) for node in running), timeout=30)

    def owner(self, name: str = "orders") -> Proxy:
        running = [node for node in self.nodes if node.running]
        url, = (each["url"] for each in running[0].api("status")["nodes"]
                if name in each["endpoints"])
        return next(node for node in running if node.url("") == url)

    def other(self, name: str = "orders") -> Proxy:
        owner = self.owner(name)
        return next(node for node in self.nodes if node.running and node is not owner)


@contextlib.contextmanager
def frozen(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def one_way(service: Service, *names: str, **settings: Any) -> str:
    """Tables for one-way endpoints of these names, or for one called orders."""
    return "".join(endpoint(service.url, name, exchange="one-way", **settings)
                   for name in names or ["orders"])
