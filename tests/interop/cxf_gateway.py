"""Apache CXF as a durable gateway, for comparing speed. It takes one-way messages over WS-RM,
keeps them in its JDBC store (embedded Derby), and passes each to a plain service.

From tests/:  python3 -m interop.cxf_gateway URL RM SOAP PLAIN_URL FOLDER
Prints "READY PID", with the process id of the JVM, and serves until its standard input ends.
"""

import argparse
import sys
from pathlib import Path

from support import Dialect

from .contract import Case
from .jvm import Jvm


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("rm", choices=["1.0", "1.1"])
    parser.add_argument("soap", choices=["1.1", "1.2"])
    parser.add_argument("plain_url")
    parser.add_argument("folder", type=Path, help="for the database and the log")
    options = parser.parse_args()

    case = Case(Dialect(options.rm, options.soap), "oneway")
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    reliable = case.write_wsdl(folder / "reliable.wsdl", options.url)
    plain = case.write_wsdl(folder / "plain.wsdl", options.plain_url, reliable=False)
    with Jvm("cxf", folder / "cxf.log", flags=[]) as jvm:  # With the optimising compiler.
        jvm.start("serve", name="gateway", url=options.url, wsdl=reliable.as_uri(), ordered=True,
                  binding=case.jaxws_binding, forward=plain.as_uri(),
                  store=folder / "store").result()
        print("READY", jvm.process.pid, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
