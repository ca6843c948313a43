"""Gives a running proxy another configuration."""

import os
import signal

from .proxy import Proxy
from .waiting import eventually


def reload(proxy: Proxy, toml: str) -> str | None:
    """Waits for the outcome, and returns the cause if the configuration was refused."""
    def outcomes() -> int:
        return proxy.log.count("are reloaded") + proxy.log.count("old settings stay")
    before = outcomes()
    os.kill(proxy.configure(toml).pid, signal.SIGHUP)
    eventually(lambda: outcomes() > before)
    failure: str | None = proxy.api("status")["reload_failure"]
    return failure
