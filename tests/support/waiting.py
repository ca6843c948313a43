"""Assertions about what happens in other threads and processes."""

import time
from typing import Callable, TypeVar

T = TypeVar("T")
_POLL_SECONDS = 0.02
_TRUTHY = object()


def _holds(value: object, wanted: object) -> bool:
    return bool(value) if wanted is _TRUTHY else value == wanted


def _complaint(value: object, wanted: object) -> str:
    return f"{value!r:.2000}" + ("" if wanted is _TRUTHY else f", not {wanted!r:.2000}")


def eventually(probe: Callable[[], T], equals: object = _TRUTHY, timeout: float = 15) -> T:
    """Returns the first value of `probe` that is true or, given `equals`, equal to that."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not _holds(value := probe(), equals):
        if time.monotonic() > deadline:
            raise AssertionError(f"after {timeout} s it is still {_complaint(value, equals)}")
        time.sleep(_POLL_SECONDS)
    return value


def stays(probe: Callable[[], object], equals: object = _TRUTHY, seconds: float = 0.5) -> None:
    """Checks that `probe` remains true or, given `equals`, equal to that."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while _holds(value := probe(), equals):
        if time.monotonic() > deadline:
            return
        time.sleep(_POLL_SECONDS)
    raise AssertionError(f"it became {_complaint(value, equals)}")
