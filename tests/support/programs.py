"""Other people's stacks as processes: the gSOAP and WCF peers, and the gSOAP examples."""

import os
import subprocess
from pathlib import Path
from unittest import SkipTest

from .proxy import BINARY, ROOT
from .waiting import eventually
from .web import HOST, free_port, is_listening

GSOAP = ROOT / "tests/interop/gsoap/run.sh"


def wcf() -> Path:
    """The WCF client. Skips the test unless RMPROXY_WCF is set."""
    if not os.environ.get("RMPROXY_WCF"):
        raise SkipTest("WCF needs conda-forge's PowerShell; set RMPROXY_WCF=1, as .ci/run does")
    return ROOT / "tests/interop/wcf/run.sh"


def example(style: str) -> Path:
    """The orders program in the style "document" or "rpc", from the proxy's build folder."""
    program = BINARY.parent / "examples" / f"orders-{style}"
    assert program.exists(), f"{program} is missing; build the target 'examples'"
    return program


def run(*command: object, status: int = 0, timeout: float = 300) -> str:
    """All that a command prints. It must end with `status`."""
    result = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, timeout=timeout)
    assert result.returncode == status, f"status {result.returncode}: {result.stdout}"
    return result.stdout


class Program:
    """A command in the background, whose output goes to a file."""

    def __init__(self, output: Path, *command: object) -> None:
        self._output = output
        with output.open("wb") as file:
            self.process = subprocess.Popen([str(word) for word in command], stdout=file,
                                            stderr=file, stdin=subprocess.DEVNULL)

    @property
    def lines(self) -> list[str]:
        """The whole lines that it has printed."""
        return self._output.read_text(errors="replace").split("\n")[:-1]

    def wait_for_port(self, port: int) -> None:
        def listening() -> bool:
            assert self.process.poll() is None, f"it did not start: {self.lines}"
            return is_listening(port)
        eventually(listening, timeout=120)

    def stop(self) -> int:
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()


class GsoapServer(Program):
    """The peer's "server" or "gateway"; tests/interop/gsoap/run.sh explains the arguments."""

    def __init__(self, folder: Path, rm: str, soap: str, pattern: str, *options: str,
                 role: str = "server", record: bool = True) -> None:
        self.port = port = free_port()
        self.url = f"http://{HOST}:{port}/orders"
        self._deliveries = folder / f"gsoap-{port}.delivered"
        log = ["--log", self._deliveries] if record else []
        super().__init__(folder / f"gsoap-{port}.log", GSOAP, role, self.url, rm, soap, pattern, 0,
                         *log, *options)
        self.wait_for_port(port)

    @property
    def texts(self) -> list[str]:
        return self._deliveries.read_text().splitlines()


class ExampleService(Program):
    """It prints a line for each order."""

    def __init__(self, folder: Path, style: str) -> None:
        port = free_port()
        self.url = f"http://{HOST}:{port}/orders"
        super().__init__(folder / f"orders-{port}.log", example(style), "serve", port)
        self.wait_for_port(port)
