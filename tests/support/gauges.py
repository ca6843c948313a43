"""What a proxy's process and its store take up."""

import os
import re
from pathlib import Path

from .proxy import Proxy


def memory_mib(proxy: Proxy, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{proxy.pid}/status").read_text()
    return int(re.findall(field + r":\s*(\d+)", status)[0]) / 1024


def open_files(proxy: Proxy) -> int:
    return len(os.listdir(f"/proc/{proxy.pid}/fd"))


def cpu_seconds(proxy: Proxy) -> float:
    """Of all its threads. Unlike the time on the clock, other work does not add to it."""
    threads = Path(f"/proc/{proxy.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def store_mib(proxy: Proxy) -> float:
    """Less the audit trail, which is meant to grow."""
    files = (proxy.folder / "data").rglob("*")
    return sum(file.stat().st_size for file in files if file.suffix != ".audit") / 2**20
