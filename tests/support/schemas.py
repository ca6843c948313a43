"""Checks envelopes against the standards' own schemas, in the folder named by RMPROXY_CORPUS."""

import os
from functools import cache
from pathlib import Path
from typing import Any, Iterable
from unittest import SkipTest

from lxml import etree

from .message import WSA, Message


def corpus() -> Path:
    """The corpus folder. Skips the test if there is none."""
    if not os.environ.get("RMPROXY_CORPUS"):
        raise SkipTest("RMPROXY_CORPUS does not name a corpus")
    return Path(os.environ["RMPROXY_CORPUS"]).resolve()


class _Catalog(etree.Resolver):  # type: ignore[misc]
    def __init__(self, folder: Path) -> None:
        entries = etree.parse(str(folder / "catalog.xml")).iter("{*}uri")
        self._files = {entry.get("name"): str(folder / entry.get("uri")) for entry in entries}

    def resolve(self, url: str, public_id: str, context: Any) -> Any:
        return self.resolve_filename(self._files[url], context) if url in self._files else None


@cache
def _schema(path: Path) -> Any:
    parser = etree.XMLParser(no_network=True)
    parser.resolvers.add(_Catalog(path.parent))
    return etree.XMLSchema(etree.parse(str(path), parser))


def _fit_rm11_schema(message: Message) -> Any:
    """That schema lacks two things that WCF expects: the earlier Addressing, and RM's own
    elements in the Detail of a SequenceFault."""
    old, new = WSA["2004/08"].encode(), WSA["2005/08"].encode()
    envelope = etree.fromstring(etree.tostring(message.envelope).replace(old, new))
    for element in message.find("s:Header/rm:SequenceFault/rm:Detail/rm:*", envelope):
        element.getparent().remove(element)
    return envelope


def assert_valid(messages: Iterable[Message]) -> None:
    """Checks every message that has content. Skips the test if there is no corpus."""
    folder = corpus() / "schemas"
    filled = [message for message in messages if message.body]
    assert filled, "there is nothing to validate"
    for message in filled:
        assert message.envelope is not None, f"not a SOAP envelope: {message}"
        old_addressing = message.addressing == "2004/08" and message.rm != "1.1"
        schema = _schema(folder / ("all-wsa2004.xsd" if old_addressing else "all-wsa10.xsd"))
        envelope = _fit_rm11_schema(message) if message.rm == "1.1" else message.envelope
        assert schema.validate(envelope), f"{schema.error_log.last_error} in {message}"
