"""Each peer as the client and the server of a trial, and the cases that it can be set up for."""

import os
import subprocess
import threading
from concurrent.futures import Future
from pathlib import Path

from support.message import WSA
from support.programs import GSOAP, Program
from support.wcf import WcfService
from support.web import HOST

from . import jvm
from .contract import COUNT
from .jvm import BUILD, HERE, PeerFailed

_START_SECONDS = 120
_ONLY_THE_PROXY_CALLS = ("per-exchange", "concurrent")
WCF_CLIENT = HERE / "wcf/run.sh"


def in_background(work):
    """A Future for work(), on a thread that may be abandoned."""
    future = Future()

    def run():
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
    threading.Thread(target=run, daemon=True).start()
    return future


class Party:
    """Trial describes serve() and call()."""
    name = ""
    version = ""
    resends = True  # As a client, after a transport error.

    def prepare(self, folder, cleanup):
        """Installs, builds and starts what all its trials share."""

    def can_call(self, case):
        return False

    def can_serve(self, case):
        return False

    def demands_an_offer(self, case):
        """As a server, even for one-way messages."""
        return False

    def endings(self, case):
        """As a client it sends one of these on each sequence. Empty if it leaves them open."""
        return ("TerminateSequence",)


def delivery_log(trial):
    log = trial.folder / "delivered.txt"
    log.touch()
    trial.delivered = lambda: log.read_text().split()
    return log


class JavaStack(Party):
    def prepare(self, folder, cleanup):
        self._jvm = cleanup.enter_context(jvm.Jvm(self.name, folder / f"{self.name}.log"))

    @property
    def version(self):
        return jvm.version(self.name)

    def _start(self, trial, command, **options):
        name = f"{command}{trial.port}"
        trial.cleanup.callback(self._jvm.start, "stop", name=name)
        return self._jvm.start(command, name=name, **options)

    def serve(self, trial):
        case = trial.case
        wsdl = case.write_wsdl(trial.folder / "server.wsdl", trial.url)
        self._start(trial, "serve", url=trial.url, wsdl=wsdl.as_uri(), binding=case.jaxws_binding,
                    ordered=case.ordered, log=delivery_log(trial)).result(_START_SECONDS)

    def call(self, trial):
        case = trial.case
        if case.pattern == "wsdl":
            options = {"wsdl": trial.wire.url + "?wsdl"}
        else:
            options = {"wsdl": case.write_wsdl(trial.folder / "client.wsdl",
                                               trial.wire.url).as_uri(),
                       "addressing": WSA[case.dialect.addressing]}
        if case.pattern == "decoupled":
            options |= {"listen": f"http://{HOST}:{trial.callback_port}/callback",
                        "callback": trial.callback_wire.url}
        return self._start(trial, "call", exchange=case.exchange, count=COUNT, **options)


class Cxf(JavaStack):
    name = "cxf"

    def can_serve(self, case):
        return (case.pattern != "poll"
                and (case.dialect.rm, case.dialect.addressing) != ("1.1", "2004/08"))

    def can_call(self, case):
        # From a WSDL alone it speaks RM 1.0 over Addressing 2004/08, whatever the policy says.
        if case.pattern == "wsdl" and (case.dialect.rm, case.dialect.addressing) == (
                "1.0", "2005/08"):
            return False
        return self.can_serve(case) and case.pattern not in _ONLY_THE_PROXY_CALLS

    def endings(self, case):
        return ("CloseSequence", "LastMessage")


class Metro(JavaStack):
    name = "metro"

    def can_serve(self, case):
        return case.pattern != "poll" or case.dialect.addressing == "2005/08"

    def can_call(self, case):
        return self.can_serve(case) and case.pattern not in ("decoupled", *_ONLY_THE_PROXY_CALLS)


def _run(trial, log_name, *command):
    program = Program(trial.folder / log_name, *command)
    trial.cleanup.callback(program.stop)
    return program


def run_client(trial, *command):
    client = _run(trial, "client.log", *command)

    def finish():
        if client.process.wait():
            raise PeerFailed(" ".join(client.lines))
    return in_background(finish)


class Gsoap(Party):
    """Its server is adapted to acknowledge on the HTTP response, as partners expect."""
    name = "gsoap"
    resends = False
    server_options = ()

    def prepare(self, folder, cleanup):
        for rm in ("1.0", "1.1"):
            subprocess.run([HERE / "gsoap/build.sh", rm], check=True, stdout=subprocess.DEVNULL)
        self.version = subprocess.check_output(
            ["pkg-config", "--modversion", "gsoap"], text=True).strip()

    def can_serve(self, case):
        return (case.dialect.addressing == "2005/08" and case.exchange in ("oneway", "echo")
                and case.pattern in ("anonymous", *_ONLY_THE_PROXY_CALLS))

    def can_call(self, case):
        return self.can_serve(case) and case.pattern == "anonymous"

    def serve(self, trial):
        dialect = trial.case.dialect
        _run(trial, "server.log", GSOAP, "server", trial.url, dialect.rm, dialect.soap, "any", 0,
             "--log", delivery_log(trial), *self.server_options).wait_for_port(trial.port)

    def call(self, trial):
        case = trial.case
        return run_client(trial, GSOAP, "client", trial.wire.url, case.dialect.rm,
                          case.dialect.soap, case.exchange, COUNT)


class StockGsoap(Gsoap):
    """The plugin's server as it is shipped."""
    name = "gsoap-stock"
    server_options = ("--stock",)


class Wcf(Party):
    name = "wcf"

    def prepare(self, folder, cleanup):
        subprocess.run([WCF_CLIENT, "--build"], check=True, stdout=subprocess.DEVNULL)
        pwsh = Path(os.environ.get("PWSH", BUILD.parent / "peers/powershell/bin/pwsh")).resolve()
        self.version = subprocess.check_output(
            [pwsh, "-NoProfile", "-Command", "(Get-Item $PSHOME/System.ServiceModel.Primitives.dll)"
             ".VersionInfo.ProductVersion.Split('+')[0]"], text=True,
            env=os.environ | {"POWERSHELL_TELEMETRY_OPTOUT": "1"}).strip()

    def can_call(self, case):
        return (case.dialect.addressing == "2005/08" and case.pattern == "anonymous"
                and case.exchange != "fault")

    def call(self, trial):
        case = trial.case
        pattern, *options = ("echo", "--mtom") if case.exchange == "mtom" else (case.exchange,)
        return run_client(trial, WCF_CLIENT, trial.wire.url, case.dialect.rm, case.dialect.soap,
                          pattern, COUNT, *options)


class WcfModel(Party):
    """Our own model of a WCF service, so no independent evidence. Decoupled is its duplex form."""
    name = "wcf-model"
    version = "(ours)"

    def can_serve(self, case):
        return case.pattern != "poll" and case.exchange != "mtom"

    def demands_an_offer(self, case):
        return (case.pattern, case.exchange) == ("decoupled", "oneway")

    def serve(self, trial):
        case = trial.case
        contract = "one-way" if case.exchange == "oneway" else "request-reply"
        service = WcfService("duplex" if case.pattern == "decoupled" else contract, case.dialect,
                             trial.port, address=trial.wire.url)
        trial.delivered = lambda: service.ledger.texts

        @trial.cleanup.callback
        def stop():
            harm = service.errors + service.ledger.faults + service.ledger.lost
            service.down()
            assert not harm, f"the model reports: {harm}"
