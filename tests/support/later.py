"""What the tests of late replies and of routing share."""

import re
from typing import Mapping

from .envelopes import Dialect, orders_body
from .message import Message
from .proxy import ROOT
from .waiting import eventually
from .web import get, post

ASYNC = {"Prefer": "respond-async"}


def example(name: str, origins: Mapping[int, str]) -> str:
    """The text of conf/NAME.toml, with each of its loopback ports replaced by a test's origin."""
    text = (ROOT / "conf" / f"{name}.toml").read_text()
    return re.sub(r"http://127\.0\.0\.1:(\d+)", lambda found: origins[int(found[1])], text)


def echo_of(request: Message) -> Message:
    """The EchoResponse that a service posts to the request's ReplyTo."""
    return Dialect.of(request).message(orders_body("EchoResponse", request.text or ""),
                                       to=request.reply_to, relates_to=request.message_id)


def call_back(request: Message) -> Message:
    return post(request.reply_to or "", echo_of(request))


def outcome(ticket_url: str, timeout: float = 15) -> Message:
    """What a ticket gives once it is no longer pending."""
    return eventually(lambda: [r for r in [get(ticket_url)] if r.status != 202], timeout=timeout)[0]
