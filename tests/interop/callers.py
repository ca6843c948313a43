"""Plain clients of other people, calling a service that demands MTOM through `rmproxy reach`.

They send their bytes inline, and must get them back so.
"""

import subprocess
import sys

from .contract import COUNT
from .jvm import PeerFailed
from .parties import Party, in_background, run_client
from .product import new_proxy

_PHP = """
$soap = $argv[2] == "1.1" ? SOAP_1_1 : SOAP_1_2;
$client = new SoapClient($argv[1], ["cache_wsdl" => WSDL_CACHE_NONE, "soap_version" => $soap]);
for ($n = 1; $n <= $argv[3]; $n++) {
  $data = random_bytes(8192);
  if ($client->EchoBinary(["text" => "php-$n", "data" => $data])->data !== $data)
    throw new Exception("other bytes came back");
}
"""

# zeep can read MTOM, so only the media type tells whether the bytes came inline.
_ZEEP = """
import os, sys, zeep
def check(response, **options):
    assert "multipart" not in response.headers["Content-Type"], "the reply came as MTOM"
client = zeep.Client(sys.argv[1])
client.transport.session.hooks["response"].append(check)
for n in range(1, int(sys.argv[3]) + 1):
    data = os.urandom(8192)
    assert client.service.EchoBinary(text=f"zeep-{n}", data=data) == data, "other bytes came back"
"""


class PlainCaller(Party):
    def __init__(self, name, command, program, version_program):
        self.name = f"{name}-to-rmproxy"
        self._command = command
        self._program, self._version_program = program, version_program

    def prepare(self, folder, cleanup):
        self.version = subprocess.check_output([*self._command, self._version_program],
                                               text=True).strip()

    def can_call(self, case):
        return ((case.exchange, case.pattern, case.link) == ("mtom", "anonymous", "clean")
                and case.dialect.addressing == "2005/08")

    def endings(self, case):
        return ()

    def call(self, trial):
        proxy = new_proxy(trial).quick_start("reach", trial.wire.url + "?wsdl")
        client = run_client(trial, *self._command, self._program, proxy.url("/orders?wsdl"),
                            trial.case.dialect.soap, COUNT)

        def finish():
            client.result()
            if sum(len(response.parts) > 1 for response in trial.wire.responses) < COUNT:
                raise PeerFailed("the service did not send its bytes as attachments")
        return in_background(finish)


PHP = PlainCaller("php", ["php", "-r"], _PHP, "echo PHP_VERSION;")
ZEEP = PlainCaller("zeep", [sys.executable, "-W", "ignore", "-c"], _ZEEP,
                   "import zeep; print(zeep.__version__)")
