"""The product as a process, with its own folder and with ports that survive a restart."""

import json
import os
import re
import signal
import subprocess
import textwrap
import tomllib
from pathlib import Path
from typing import Any, Mapping

from .message import Message
from .waiting import eventually
from .web import HOST, TransportError, free_port, get, post

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("RMPROXY_BINARY", ROOT / "build/rmproxy")).resolve()

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


def _assignments(settings: Mapping[str, object]) -> str:
    return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
                   for key, value in settings.items() if value is not None)


def endpoint(target: str | None, name: str = "orders", policy: Mapping[str, object] | None = None,
             **settings: object) -> str:
    """The TOML for an endpoint at /NAME. Add several together; a setting of None is left out."""
    table = f"[endpoint.{name}]\n" + _assignments({"path": f"/{name}", "target": target} | settings)
    return table + (f"[endpoint.{name}.policy]\n{_assignments(policy)}" if policy else "")


class Proxy:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.folder = folder
        self.config = folder / "rmproxy.toml"
        self.token_file = folder / "admin.token"
        self.port = free_port()
        self.admin_port = free_port()
        self.environment: dict[str, str] = {}  # Added to the process's own.
        self.wrapper: list[str] = []  # A command that becomes the proxy, such as prlimit.
        self._log_file = folder / "rmproxy.log"
        self._log_file.touch()
        self._arguments = ["run", str(self.config)]
        self._process: subprocess.Popen[bytes] | None = None

    def url(self, path: str = "/orders") -> str:
        return f"http://{HOST}:{self.port}{path}"

    def admin_url(self, path: str = "/") -> str:
        return f"http://{HOST}:{self.admin_port}{path}"

    def configure(self, toml: str) -> "Proxy":
        """Writes `toml`, and whatever it leaves out of [server], [admin] and [store]."""
        toml = textwrap.dedent(toml) + "\n"
        given = tomllib.loads(toml)
        defaults = {
            "server": {"listen": f"{HOST}:{self.port}", "public_url": self.url("")},
            "admin": {"listen": f"{HOST}:{self.admin_port}", "token_file": self.token_file.name},
            "store": {} if "url" in given.get("store", {}) else {"path": "data"},
        }
        for table, settings in defaults.items():
            header = f"[{table}]\n"
            missing = {key: settings[key] for key in settings if key not in given.get(table, {})}
            if header not in toml:
                toml += header
            toml = toml.replace(header, header + _assignments(missing))
        self.config.write_text(toml)
        return self

    def start(self, *arguments: str) -> "Proxy":
        """Runs the configuration, or these arguments from now on, and waits until it is ready."""
        assert self._process is None, "the proxy is running"
        self._arguments = list(arguments) or self._arguments
        with self._log_file.open("ab") as log:
            self._process = subprocess.Popen(
                [*self.wrapper, BINARY, *self._arguments], cwd=self.folder, stdout=log, stderr=log,
                stdin=subprocess.DEVNULL, env=os.environ | self.environment,
                process_group=0)  # Ctrl-C is for us; close() then stops the proxy.
        eventually(self._is_ready, timeout=60)
        return self

    def quick_start(self, command: str, url: str, *options: str) -> "Proxy":
        """Runs `rmproxy front URL` or `rmproxy reach URL` on this proxy's ports."""
        self.token_file = self.folder / "rmproxy-data" / self.token_file.name
        return self.start(command, url, "--listen", f"{HOST}:{self.port}",
                          "--admin", f"{HOST}:{self.admin_port}", *options)

    def _is_ready(self) -> bool:
        assert self.running, f"the proxy did not start:\n{self.log[-4000:]}"
        try:
            return get(self.admin_url("/healthz")).status == 200
        except TransportError:
            return False

    def kill(self) -> None:
        self._end(signal.SIGKILL, -signal.SIGKILL)

    def stop(self) -> None:
        """SIGTERM, after which the proxy must exit cleanly."""
        self._end(signal.SIGTERM, 0)

    def restart(self, kill: bool = False) -> None:
        if kill:
            self.kill()
        else:
            self.stop()
        self.start()

    def wait(self, timeout: float = 40) -> int:
        """The exit status of a proxy that is expected to end."""
        process, self._process = self._process, None
        assert process, "the proxy is not running"
        try:
            return process.wait(timeout)
        finally:
            process.kill()
            process.wait()

    def _end(self, how: signal.Signals, expected: int) -> None:
        assert self._process, "the proxy is not running"
        early = self._process.poll()
        self._process.send_signal(how)
        status = self.wait()
        assert early is None, f"the proxy ended by itself, status {early}:\n{self.log[-4000:]}"
        assert status == expected, f"status {status} after {how.name}:\n{self.log[-4000:]}"

    def close(self) -> None:
        """Stops the proxy, and fails if it had crashed or a sanitizer has spoken."""
        if self._process:
            self.stop()
        report = _SANITIZER_REPORT.search(self.log)
        assert not report, report.string[max(report.start() - 200, 0):][:8000]

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def is_sanitized(self) -> bool:
        """Whether it was built with a sanitizer, which changes its time and memory."""
        return bool(re.search(rb"__[at]san_init", BINARY.read_bytes()))

    @property
    def pid(self) -> int:
        assert self._process, "the proxy is not running"
        return self._process.pid

    @property
    def log(self) -> str:
        """All that it has printed, over all its runs."""
        return self._log_file.read_text(errors="replace")

    @property
    def token(self) -> str:
        return self.token_file.read_text().strip()

    def admin(self, path: str, method: str = "GET", body: object = None) -> Message:
        """A request to the admin listener, with the token; `body` goes as JSON."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        content = "" if body is None else json.dumps(body)
        return post(self.admin_url(path), Message(content, headers, method=method))

    def api(self, path: str, method: str = "GET", body: object = None) -> Any:
        """The JSON from /api/PATH, which must succeed."""
        response = self.admin("/api/" + path, method, body)
        assert response.status < 300, response
        return response.json if response.body else None

    def messages(self, state: str) -> Any:
        return self.api(f"messages?state={state}")["messages"]

    def status(self, name: str = "orders") -> Any:
        """What the status says of one endpoint."""
        return next(each for each in self.api("status")["endpoints"] if each["name"] == name)

    def command(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """Runs another rmproxy command to its end, in this proxy's folder."""
        result = subprocess.run([BINARY, *arguments], cwd=self.folder, capture_output=True,
                                text=True, timeout=60, env=os.environ | self.environment)
        assert result.returncode >= 0 and not _SANITIZER_REPORT.search(result.stderr), result.stderr
        return result
