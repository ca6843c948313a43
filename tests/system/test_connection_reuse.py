"""Services that close kept connections without saying so."""

import contextlib

from support import Service, call, endpoint, eventually, submit
from support.web import HOST, _Handler

ORDERS = [f"order {number}" for number in range(200)]


class OneRequest(_Handler):
    def handle(self):
        self.handle_one_request()


class Closing(Service):
    """Answers as HTTP/1.1 with no Connection header, and then closes."""

    def _serve(self, connection):
        with connection, contextlib.suppress(OSError):
            OneRequest(connection, (HOST, 0), self)
        self._sockets.discard(connection)


def test_a_service_that_closes_after_every_response_runs_each_order_once(rig):
    service = rig.own(Closing())
    service.down()  # A backlog, so that each order follows hard on the last one's response.
    proxy = rig.proxy(endpoint(service.url, exchange="one-way",
                               policy={"base_retransmission_interval": 300}))
    for text in ORDERS:
        assert call(proxy.url(), submit(text)).status == 202
    service.up()

    eventually(lambda: service.texts, equals=ORDERS, timeout=60)
    assert not proxy.messages("in_doubt")
    assert not any("Rmproxy-Redelivery" in request.headers for request in service.requests)
    assert "keeps closing connections unannounced" in proxy.log
