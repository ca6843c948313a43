"""Times each feature through the interface that users call, at sizes ten times apart.

One caller sends one message at a time, so the small messages each pay for whole commits. The last
column divides the cost of the largest size by that of a tenth of it: far above 10 is a fault.
"""

import argparse
import gzip
import http.client
import random
import ssl
import statistics
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable

from support import (Body, Dialect, Message, Proxy, Rig, RmClient, Service, answers, endpoint,
                     eventually, get, plain)
from support.envelopes import new_id
from support.gauges import cpu_seconds
from support.message import ORDERS
from support.proxy import BINARY
from support.tls import Authority

ROUNDS = 3  # The first also pays for memory that the process has never touched.
SIZES = {"1 KiB": (1 << 10, 200), "1 MiB": (1 << 20, 20), "10 MiB": (10 << 20, 4)}
PROPERTIES = f"""[namespaces]
o = "{ORDERS}"
[property.id]
"o:Submit" = "o:id"
"o:Confirmation" = "o:id"
"""


def text_of(size: int) -> str:
    """Random, so that it compresses as little as real data does."""
    return random.Random(size).randbytes(size // 2).hex()


def lines_of(size: int) -> str:
    line = '<o:line n="{0}"><o:item>A-{0}</o:item><o:count>3</o:count></o:line>'
    return "".join(map(line.format, range(size // 72)))


def order(content: str, name: str = "Submit", serial: int = 0) -> Body:
    return Body(f'<o:{name} xmlns:o="{ORDERS}"><o:id>{serial}</o:id>{content}</o:{name}>',
                f"{ORDERS}/{name}")


@dataclass
class Trial:
    """A feature starts the proxy, and returns the function that makes one whole exchange."""

    rig: Rig
    size: int
    service: Service = field(init=False)
    proxy: Proxy = field(init=False)
    deliveries: int = 1  # To the service, for each exchange.

    def __post_init__(self) -> None:
        self.service = self.rig.service(answers.accept)
        self.text = text_of(self.size)

    def start(self, tables: str = "", tls: ssl.SSLContext | None = None, **settings: Any) -> None:
        settings = {"target": self.service.url, "exchange": "one-way"} | settings
        self.proxy = self.rig.proxy(tables + endpoint(**settings))
        self._connection = (http.client.HTTPSConnection("localhost", self.proxy.port, context=tls)
                            if tls else http.client.HTTPConnection("127.0.0.1", self.proxy.port))

    def post(self, message: Message, path: str = "/orders") -> Message:
        self._connection.request("POST", path, message.body, dict(message.headers.items()))
        response = self._connection.getresponse()
        answer = Message(response.read(), response.getheaders(), response.status)
        assert answer.status < 300, answer
        return answer

    def repeating(self, message: Message) -> "Exchange":
        return lambda serial: self.post(message)


Exchange = Callable[[int], object]


def one_text(trial: Trial) -> Exchange:
    trial.start()
    return trial.repeating(plain(order(trial.text)))


def dense(trial: Trial) -> Exchange:
    trial.start()
    return trial.repeating(plain(order(lines_of(trial.size))))


def keyed(trial: Trial) -> Exchange:
    trial.start()
    message = plain(order(trial.text))
    return lambda serial: trial.post(message.with_headers({"Idempotency-Key": new_id()}))


def mtom(trial: Trial) -> Exchange:
    trial.start()
    root = b'--p\r\nContent-Type: application/xop+xml; type="text/xml"\r\n\r\n'
    body = (root + plain(order("")).body + b"\r\n--p\r\nContent-ID: <data>\r\n\r\n"
            + random.Random(1).randbytes(trial.size) + b"\r\n--p--\r\n")
    return trial.repeating(Message(body, {
        "Content-Type": 'multipart/related; boundary=p; type="application/xop+xml"'}))


def over_tls(trial: Trial) -> Exchange:
    authority = Authority(trial.rig.folder)
    server = authority.issue("server")
    trial.start(f'[server]\ncertificate = "{server.certificate}"\nkey = "{server.key}"\n',
                ssl.create_default_context(cafile=authority.file))
    return trial.repeating(plain(order(trial.text)))


def gzipped(trial: Trial) -> Exchange:
    trial.start(compress=True)
    message = plain(order(lines_of(trial.size))).with_headers({"Content-Encoding": "gzip"})
    return trial.repeating(Message(gzip.compress(message.body, 1), message.headers.items()))


def utf16(trial: Trial) -> Exchange:
    trial.start()
    body = plain(order(trial.text)).body.decode().encode("utf-16")
    return trial.repeating(Message(body, {"Content-Type": "text/xml; charset=utf-16"}))


def converted(trial: Trial) -> Exchange:
    trial.start(policy={"soap": "1.2"})
    return trial.repeating(plain(order(lines_of(trial.size))))


def rm10(trial: Trial) -> Exchange:
    trial.start(accept="reliable")
    client = RmClient(trial.proxy.url(), Dialect("1.0", "1.1", "2004/08")).open()
    return lambda serial: trial.post(client.message(order(trial.text)))


def answering(trial: Trial) -> Body:
    reply = plain(order(trial.text, "Confirmation"))
    trial.service.answer = lambda request: (reply if request.path == "/orders"
                                            else Message(status=202))
    return order(trial.text)


def called_back(trial: Trial) -> Exchange:
    trial.start(exchange=None, allow_callbacks=[trial.service.origin])
    trial.deliveries = 2
    body = answering(trial)
    return lambda serial: trial.post(Dialect(soap="1.1").message(
        body, message_id=new_id(), reply_to=trial.service.origin + "/replies"))


def ticketed(trial: Trial) -> Exchange:
    trial.start(exchange=None)
    message = plain(answering(trial)).with_headers({"Prefer": "respond-async"})

    def exchange(serial: int) -> None:
        ticket = trial.post(message).headers["Location"]
        eventually(lambda: get(ticket).status, equals=200)
    return exchange


def correlated(trial: Trial) -> Exchange:
    trial.start(PROPERTIES, exchange=None, correlate=["id"])
    lines = lines_of(trial.size)

    def exchange(serial: int) -> None:
        trial.post(plain(order(lines, serial=serial)).with_headers({"Prefer": "respond-async"}))
        while len(trial.service.requests) <= serial:
            time.sleep(0.001)
        trial.post(plain(order(lines, "Confirmation", serial)), "/rmproxy/callback/orders")
    return exchange


def fanned_out(trial: Trial) -> Exchange:
    subscribers = "".join(f'[endpoint.s{index}]\ntarget = "{trial.service.url}"\n'
                          'subscribe = [{ type = "o:Submit", filter = "$id >= 0" }]\n'
                          for index in range(3))
    trial.start(PROPERTIES + subscribers, target=None)
    trial.deliveries = 3
    return trial.repeating(plain(order(lines_of(trial.size))))


FEATURES: dict[str, Callable[[Trial], Exchange]] = {
    "one run of text": one_text, "element-dense XML": dense, "with a key": keyed, "MTOM": mtom,
    "TLS from the caller": over_tls, "gzip both ways, dense": gzipped, "UTF-16": utf16,
    "SOAP 1.1 to 1.2, dense": converted, "RM 1.0": rm10, "reply by callback": called_back,
    "reply by ticket": ticketed, "reply by correlation set, dense": correlated,
    "fan-out to 3 by filter, dense": fanned_out,
}


def cost_of_feature(rig: Rig, name: str, size: int, count: int) -> float:
    trial = Trial(rig, size)
    exchange = FEATURES[name](trial)
    costs = []
    for first in range(0, ROUNDS * count, count):
        before = cpu_seconds(trial.proxy)
        for serial in range(first, first + count):
            exchange(serial)
        eventually(lambda: len(trial.service.requests), equals=(first + count) * trial.deliveries,
                   timeout=60)
        costs.append((cpu_seconds(trial.proxy) - before) / count)
    return statistics.median(costs)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def large_wsdl(rig: Rig, count: int) -> float:
    def each(template: str) -> str:
        return "".join(template.format(n=n) for n in range(count))
    proxy = rig.proxy().configure(endpoint(None, wsdl="large.wsdl", accept="reliable"))
    (proxy.folder / "large.wsdl").write_text(
        '<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:t" '
        'xmlns:t="urn:t" xmlns:s="http://schemas.xmlsoap.org/wsdl/soap/">'
        + each('<message name="m{n}"><part name="p" element="t:e{n}"/></message>')
        + '<portType name="P">'
        + each('<operation name="o{n}"><input message="t:m{n}"/></operation>')
        + '</portType><binding name="B" type="t:P">'
        '<s:binding transport="http://schemas.xmlsoap.org/soap/http"/>'
        + each('<operation name="o{n}"><s:operation soapAction="urn:t:{n}"/>'
               '<input><s:body use="literal"/></input></operation>')
        + '</binding><service name="S"><port name="p" binding="t:B">'
        '<s:address location="http://127.0.0.1:9/"/></port></service></definitions>')
    return seconds_of(lambda: proxy.command("check", proxy.config).check_returncode())


def many_endpoints(rig: Rig, count: int) -> Proxy:
    return rig.proxy().configure("".join(endpoint("http://127.0.0.1:9/", f"e{n}")
                                         for n in range(count)))


def start_up(rig: Rig, count: int) -> float:
    return seconds_of(many_endpoints(rig, count).start)


def status_command(rig: Rig, count: int) -> float:
    proxy = many_endpoints(rig, count).start()
    return seconds_of(lambda: proxy.command("status", "--config", proxy.config).check_returncode())


def status_api(rig: Rig, count: int) -> float:
    proxy = rig.proxy(endpoint("http://127.0.0.1:9/", accept="reliable"))
    for _ in range(count):
        RmClient(proxy.url()).open()
    return seconds_of(lambda: proxy.admin("/api/status"))


TASKS: dict[str, Callable[[Rig, int], float]] = {
    "`check`, by operations in the WSDL": large_wsdl, "start-up, by endpoints": start_up,
    "`status`, by endpoints": status_command, "`/api/status`, by open sequences": status_api,
}


def print_row(name: str, seconds: list[float]) -> None:
    cells = " | ".join(f"{value * 1000:,.2f}" for value in seconds)
    print(f"| {name} | {cells} | {seconds[-1] / seconds[-2]:.1f} |", flush=True)


def in_a_rig(work: Callable[..., float], *arguments: object) -> float:
    with (tempfile.TemporaryDirectory(dir=BINARY.parent, prefix="bench-") as folder,
          closing(Rig(Path(folder))) as rig):
        return work(rig, *arguments)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench wide", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a part of the rows' names")
    only = parser.parse_args().only
    print(f"| CPU ms per exchange | {' | '.join(SIZES)} | growth |\n|---|--:|--:|--:|--:|")
    for name in FEATURES:
        if only in name:
            print_row(name, [in_a_rig(cost_of_feature, name, *load) for load in SIZES.values()])
    print("\n| Elapsed ms | 500 | 5,000 | growth |\n|---|--:|--:|--:|")
    for name, task in TASKS.items():
        if only in name:
            print_row(name, [in_a_rig(task, count) for count in (500, 5000)])


if __name__ == "__main__":
    main()
