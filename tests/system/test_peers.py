"""The proxy against two independent stacks: gSOAP's wsrm plugin, and Microsoft's WCF client."""

import pytest

from support import call, echo, endpoint, eventually, submit
from support.programs import GSOAP, GsoapServer, run, wcf

COUNT = 20
EXCHANGES = {"oneway": "one-way", "echo": "request-reply", "mixed": "request-reply"}

each_rm = pytest.mark.parametrize("rm", ["1.0", "1.1"], ids="rm{}".format)
each_soap = pytest.mark.parametrize("soap", ["1.1", "1.2"], ids="soap{}".format)
each_pattern = pytest.mark.parametrize("pattern", ["oneway", "echo"])


def texts_of(client):
    return [f"{client}-1-{n}" for n in range(1, COUNT + 1)]


def front(rig, service, pattern):
    return rig.proxy(endpoint(service.url, accept="reliable", exchange=EXCHANGES[pattern])).url()


def call_plainly(url, soap, pattern):
    """Returns the texts that it sent."""
    texts = texts_of("plain")
    for text in texts:
        if pattern == "oneway":
            assert call(url, submit(text), soap).status == 202
        else:
            assert call(url, echo(text), soap).text == text
    return texts


@each_rm
@each_soap
@each_pattern
def test_gsoap_client_reaches_a_plain_service(rig, service, rm, soap, pattern):
    run(GSOAP, "client", front(rig, service, pattern), rm, soap, pattern, COUNT, "--timeout", 60)
    eventually(lambda: service.texts, equals=texts_of("gsoap"))
    assert {request.rm for request in service.requests} == {None}


@each_rm
@each_soap
@pytest.mark.parametrize("pattern", ["oneway", "echo", "mixed"])
def test_wcf_client_reaches_a_plain_service(rig, service, rm, soap, pattern):
    run(wcf(), front(rig, service, pattern), rm, soap, pattern, COUNT)
    eventually(lambda: service.texts, equals=texts_of("wcf"))
    assert {request.rm for request in service.requests} == {None}


@each_rm
def test_wcf_client_sends_mtom(rig, service, rm):
    run(wcf(), front(rig, service, "mixed"), rm, "1.2", "mixed", COUNT, "--mtom")
    eventually(lambda: service.texts, equals=texts_of("wcf"))


@each_rm
@each_soap
@each_pattern
@pytest.mark.parametrize("options", [[], ["--stock"]], ids=["adapted", "stock"])
def test_plain_caller_reaches_the_gsoap_server(rig, rm, soap, pattern, options):
    server = rig.program(GsoapServer(rig.folder, rm, soap, pattern, *options))
    # The stock server acknowledges only as a sequence ends, so the window has to fill.
    policy = {"version": rm, "window": COUNT // 2 - 1, "acknowledgement_interval": "500ms",
              "base_retransmission_interval": "500ms"}
    proxy = rig.proxy(endpoint(server.url, send="reliable", exchange=EXCHANGES[pattern],
                               policy=policy))
    texts = call_plainly(proxy.url(), soap, pattern)
    eventually(lambda: server.texts, equals=texts, timeout=30)
    assert proxy.messages("dead") == []
    proxy.stop()
    assert server.stop() == 0, server.lines
    assert server.texts == texts


class TestPeersWithoutTheProxy:
    """If these fail too, suspect the peers."""

    @each_rm
    @each_soap
    @each_pattern
    def test_gsoap_client_reaches_a_plain_service(self, rig, service, rm, soap, pattern):
        server = rig.program(GsoapServer(rig.folder, rm, soap, pattern, "--forward", service.url))
        run(GSOAP, "client", server.url, rm, soap, pattern, COUNT, "--timeout", 60)
        assert service.texts == texts_of("gsoap")
        assert server.stop() == 0, server.lines

    @each_rm
    @each_pattern
    def test_gateway_takes_plain_calls_to_the_gsoap_server(self, rig, rm, pattern):
        server = rig.program(GsoapServer(rig.folder, rm, "1.2", pattern))
        gateway = rig.program(GsoapServer(rig.folder, rm, "1.2", pattern, "--forward", server.url,
                                          role="gateway"))
        assert call_plainly(gateway.url, "1.2", pattern) == server.texts
        assert gateway.stop() == 0, gateway.lines

    # In RM 1.0 the gSOAP client ends with its last reply unacknowledged, which WCF's rules forbid.
    @pytest.mark.parametrize("rm, pattern", [("1.0", "oneway"), ("1.1", "oneway"), ("1.1", "echo")])
    @each_soap
    def test_gsoap_client_accepts_the_scripted_server(self, partner, rm, soap, pattern):
        run(GSOAP, "client", partner.url, rm, soap, pattern, COUNT, "--timeout", 60)
        assert (partner.texts, partner.refusals) == (texts_of("gsoap"), [])

    @each_rm
    @each_soap
    def test_wcf_client_accepts_the_scripted_server(self, partner, rm, soap):
        run(wcf(), partner.url, rm, soap, "mixed", COUNT)
        assert (partner.texts, partner.refusals) == (texts_of("wcf"), [])

    @each_rm
    def test_wcf_client_reaches_the_gsoap_server(self, rig, rm):
        server = rig.program(GsoapServer(rig.folder, rm, "1.2", "any"))
        run(wcf(), server.url, rm, "1.2", "mixed", COUNT)
        assert server.texts == texts_of("wcf")
