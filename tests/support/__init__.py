"""What the system tests are made of: the proxy as a process, and scripted parties around it.

    def test_delivers_an_order(rig, service, dialect):
        proxy = rig.proxy(endpoint(service.url, accept="reliable", exchange="one-way"))
        client = RmClient(proxy.url("/orders"), dialect).open()
        client.send(submit("first"))
        eventually(lambda: service.texts, equals=["first"])

The fixtures are in tests/system/conftest.py. All traffic stays on loopback.
"""

from . import answers
from .envelopes import DIALECTS, Body, Dialect, echo, plain, submit
from .link import Link
from .message import Message
from .proxy import ROOT, Proxy, endpoint
from .rig import Rig
from .rm_client import RmClient
from .rm_server import RmServer
from .schemas import assert_valid, corpus
from .service import Service
from .waiting import eventually, stays
from .web import call, free_port, get, post

__all__ = [
    "DIALECTS", "ROOT", "Body", "Dialect", "Link", "Message", "Proxy", "Rig", "RmClient",
    "RmServer", "Service", "answers", "assert_valid", "call", "corpus", "echo", "endpoint",
    "eventually", "free_port", "get", "plain", "post", "stays", "submit",
]
