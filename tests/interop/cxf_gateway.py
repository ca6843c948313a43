"""Apache CXF as a durable gateway, for comparing speed.

It takes one-way messages over WS-RM 1.1 and SOAP 1.2, keeps them in its JDBC store (embedded
Derby), and passes each to a plain service.
"""

from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from support import Dialect

from .contract import Case
from .jvm import Jvm


@contextmanager
def start_gateway(folder: Path, url: str, plain_url: str) -> Iterator[Jvm]:
    case = Case(Dialect("1.1", "1.2"), "oneway")
    reliable = case.write_wsdl(folder / "reliable.wsdl", url)
    plain = case.write_wsdl(folder / "plain.wsdl", plain_url, reliable=False)
    with Jvm("cxf", folder / "cxf.log", flags=[]) as jvm:  # With the optimising compiler.
        jvm.start("serve", name="gateway", url=url, wsdl=reliable.as_uri(), ordered=True,
                  binding=case.jaxws_binding, forward=plain.as_uri(),
                  store=folder / "store").result()
        yield jvm
