"""Unmodified clients and services on either side of the proxy: zeep, PHP and the gSOAP examples."""

import re

import pytest
import zeep

from support import ROOT, Body, Dialect, RmClient, endpoint, eventually, get, plain, post
from support.programs import ExampleService, GsoapServer, example, run

RM10_POLICY = """
<wsp:Policy xmlns:wsp="http://schemas.xmlsoap.org/ws/2004/09/policy">
  <RMAssertion xmlns="http://schemas.xmlsoap.org/ws/2005/02/rm/policy"/>
  <UsingAddressing xmlns="http://www.w3.org/2006/05/addressing/wsdl"/>
</wsp:Policy>"""

PHP_CLIENT = """
$client = new SoapClient($argv[1], ["cache_wsdl" => WSDL_CACHE_NONE]);
echo $client->Echo(["text" => "Grüße"])->text;
$client->Submit(["text" => "an order"]);
"""

CONTRACTS = {"document": ROOT / "wsdl/orders.wsdl", "rpc": ROOT / "wsdl/orders-rpc.wsdl"}
each_style = pytest.mark.parametrize("style", CONTRACTS)


def arrivals(style, ids):
    # Only RPC/encoded can say that two addresses are one, by a multi-reference value.
    shared = " (the billing address)" if style == "rpc" else ""
    return [f"order {id} to Zürich{shared}" for id in ids]


def use_example(style, url, service):
    run(example(style), "submit", url, 1, 3)
    assert run(example(style), "quote", url, 4) == "1000 cents\n"
    assert "A quantity must be at least 1" in run(example(style), "quote", url, 0, status=1)
    eventually(lambda: service.lines, equals=arrivals(style, [1, 2, 3]))


def publish_contract(rig, address, policy=""):
    """Returns the URL of orders.wsdl with this address and policy."""
    wsdl = CONTRACTS["document"].read_text().replace("http://127.0.0.1:9000/orders", address)
    site = rig.service()
    site.documents["/orders?wsdl"] = wsdl.replace("<soap:binding ", policy + "<soap:binding ")
    return site.url + "?wsdl"


def call_with_zeep(wsdl_url):
    orders = zeep.Client(wsdl_url).service
    reply = orders.Echo(text="Grüße")
    orders.Submit(text="an order")
    return reply


def call_with_php(wsdl_url):
    return run("php", "-r", PHP_CLIENT, wsdl_url)


each_client = pytest.mark.parametrize("client", [call_with_zeep, call_with_php],
                                      ids=["zeep", "php"])


@each_client
def test_client_calls_an_rm10_partner_through_reach(rig, client):
    partner = rig.program(GsoapServer(rig.folder, "1.0", "1.1", "any"))
    proxy = rig.proxy().quick_start("reach", publish_contract(rig, partner.url, RM10_POLICY))
    assert client(proxy.url("/orders?wsdl")) == "Grüße"
    eventually(lambda: partner.texts, equals=["Grüße", "an order"])


@each_client
def test_client_reads_the_published_wsdl_of_a_duplex_contract(rig, service, client):
    declared = ('<operation name="Shipped" xmlns="http://schemas.xmlsoap.org/wsdl/">'
                '<output message="{}"/></operation>')
    bound = ('<operation name="Shipped" xmlns="http://schemas.xmlsoap.org/wsdl/">'
             '<output/></operation>')
    text = CONTRACTS["document"].read_text()
    message = re.search(r'message="([^"]*)"', text)[1]
    text = re.sub(r"(?=</(\w+:)?portType>)", declared.format(message), text)
    text = re.sub(r"(?=</(\w+:)?binding>)", bound, text)
    (wsdl := rig.folder / "duplex.wsdl").write_text(text)
    proxy = rig.proxy(endpoint(service.url, wsdl=str(wsdl)))
    assert text.count("Shipped") == 2 and b"Shipped" not in get(proxy.url("/orders?wsdl")).body
    assert client(proxy.url("/orders?wsdl")) == "Grüße"


@each_style
def test_example_works_through_both_directions(rig, style):
    service = rig.program(ExampleService(rig.folder, style))
    wsdl = str(CONTRACTS[style])
    receiver = rig.proxy(endpoint(service.url, accept="reliable", wsdl=wsdl))
    sender = rig.proxy(endpoint(receiver.url(), send="reliable", wsdl=wsdl))
    use_example(style, sender.url(), service)


def test_rpc_example_works_behind_an_sap_style_sender(rig, service):
    run(example("rpc"), "submit", service.url, 1, 3)  # Records what the example client writes.
    orders = rig.program(ExampleService(rig.folder, "rpc"))
    proxy = rig.proxy(endpoint(orders.url, accept="reliable"))
    sender = RmClient(proxy.url(), Dialect(rm="1.0", soap="1.1", addressing="2004/08")).open()
    for request in service.requests:
        sender.send(Body(request.payload, "urn:example:orders/Submit"))
    assert sender.acknowledged == {1, 2, 3}
    eventually(lambda: orders.lines, equals=arrivals("rpc", [1, 2, 3]))


class TestExamplesWithoutTheProxy:
    """If these fail too, suspect the contracts or the examples."""

    @each_style
    def test_client_calls_the_service(self, rig, style):
        service = rig.program(ExampleService(rig.folder, style))
        use_example(style, service.url, service)

    def test_rpc_body_is_multi_reference(self, rig, service):
        run(example("rpc"), "submit", service.url, 7, 7)
        [request] = service.requests
        assert request.values("//billTo/@href") == request.values("//shipTo/@href") != []
        orders = rig.program(ExampleService(rig.folder, "rpc"))
        post(orders.url, plain(Body(request.payload)))
        assert orders.lines == arrivals("rpc", [7])

    @each_client
    def test_client_reads_the_contract(self, rig, client):
        service = rig.program(ExampleService(rig.folder, "document"))
        assert client(publish_contract(rig, service.url)) == "Grüße"
        eventually(lambda: service.lines, equals=["order -"])
