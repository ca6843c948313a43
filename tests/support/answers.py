"""What a scripted service can do with a request."""

import threading
import time
from typing import Callable, Mapping

from .envelopes import Body, Dialect, fault_status, fault_xml, orders_body, plain
from .message import Message

Answer = Callable[[Message], Message | None]  # None drops the connection.


def accept(request: Message) -> Message:
    """An empty 202."""
    return Message(status=202)


def drop(request: Message) -> None:
    """Closes the connection with no response."""


def reply(body: Body) -> Answer:
    """This Body, with Addressing headers if the request has a MessageID."""
    def answer(request: Message) -> Message:
        if request.message_id is None:
            return plain(body, request.soap or "1.1")
        return Dialect.of(request).message(body, relates_to=request.message_id)
    return answer


def echo(request: Message) -> Message | None:
    """An EchoResponse with the request's text."""
    return reply(orders_body("EchoResponse", request.text or ""))(request)


def orders(request: Message) -> Message | None:
    """As the contract has it: 202 for a Submit, else an echo."""
    return accept(request) if request.operation == "Submit" else echo(request)


def fault(code: str = "Receiver", reason: str = "scripted fault",
          status: int | None = None, detail: str = "") -> Answer:
    def answer(request: Message) -> Message:
        soap = request.soap or "1.1"
        xml = fault_xml(soap, code, reason)
        if detail:
            tag = "detail" if soap == "1.1" else "s:Detail"
            xml = xml.replace("</s:Fault>", f"<{tag}>{detail}</{tag}></s:Fault>")
        response = plain(Body(xml), soap)
        response.status = status or fault_status(soap, code)
        return response
    return answer


def status(code: int, body: bytes | str = b"", headers: Mapping[str, str] | None = None) -> Answer:
    return lambda request: Message(body, headers or {}, code)


def page(code: int = 200, title: str = "Down for maintenance") -> Answer:
    """A web page, as a gateway or a login portal gives."""
    return status(code, f"<!DOCTYPE html>\n<html><body><h1>{title}</h1></body></html>",
                  {"Content-Type": "text/html"})


def after(seconds: float, then: Answer = orders) -> Answer:
    def answer(request: Message) -> Message | None:
        time.sleep(seconds)
        return then(request)
    return answer


class Ledger:
    """Runs each order that it is given, and notes it. `workers` of them run at once."""

    def __init__(self, seconds: float = 0, workers: int = 1000) -> None:
        self.ran: list[str | None] = []
        self.most_at_once = 0  # Running, or waiting for a worker.
        self._seconds = seconds
        self._workers = threading.Semaphore(workers)
        self._present = 0
        self._lock = threading.Lock()

    def __call__(self, request: Message) -> Message | None:
        with self._lock:
            self._present += 1
            self.most_at_once = max(self.most_at_once, self._present)
        with self._workers:
            time.sleep(self._seconds)
            self.ran.append(request.text)
        with self._lock:
            self._present -= 1
        return orders(request)


class Stall:
    """Holds every request that it is given until release(), or drops it after two minutes."""

    def __init__(self, then: Answer = orders) -> None:
        self._then = then
        self._released = threading.Event()

    def release(self) -> None:
        self._released.set()

    def __call__(self, request: Message) -> Message | None:
        return self._then(request) if self._released.wait(120) else None
