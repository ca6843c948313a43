"""wsa:To, where a service knows itself by another address than the one that is dialled."""

import re

import pytest

from support import ROOT, Dialect, call, echo, endpoint, eventually, submit

INSIDE = "http://inside.invalid:8731/orders"


def known_as(partner, address, fault="DestinationUnreachable"):
    """Gives the partner an address filter, and returns the list of what that refuses."""
    refused = []
    handle = partner.answer

    def answer(request):
        if request.to == address:
            return handle(request)
        refused.append(request.to)
        return Dialect.of(request).fault(f"wsa:{fault}", "AddressFilter mismatch")

    partner.answer = answer
    return refused


def contract(address=INSIDE):
    text = (ROOT / "wsdl/orders.wsdl").read_text()
    return re.sub(r'location="[^"]*"', f'location="{address}"', text)


def test_to_is_on_every_message_of_a_sequence(rig, partner):
    refused = known_as(partner, "urn:inside")
    proxy = rig.proxy(endpoint(partner.url, send="reliable", sequence="per-exchange",
                               to="urn:inside"))
    assert call(proxy.url(), echo("x")).text == "x"
    eventually(lambda: partner.received("TerminateSequence"))
    assert refused == []


def test_reach_asks_with_to_and_names_it_as_a_remedy(rig, partner):
    refused = known_as(partner, INSIDE)
    proxy = rig.proxy().quick_start("reach", partner.url, "--to", INSIDE)
    assert call(proxy.url(), echo("x")).text == "x" and refused == []
    failed = proxy.command("reach", partner.url, "--write", "new.toml")
    assert failed.returncode == 1 and "give that with --to" in failed.stderr


def test_a_service_behind_a_port_mapping_is_addressed_as_its_own_wsdl_says(rig, partner):
    refused = known_as(partner, INSIDE)
    partner.documents["/orders?wsdl"] = contract()
    proxy = rig.proxy().quick_start("reach", partner.url + "?wsdl")
    assert call(proxy.url(), echo("x")).text == "x" and refused == []


def test_reach_turns_to_the_dialled_address_if_the_served_wsdl_is_wrong(rig, partner):
    known_as(partner, partner.url)
    partner.documents["/orders?wsdl"] = contract()
    proxy = rig.proxy().quick_start("reach", partner.url + "?wsdl")
    assert call(proxy.url(), echo("x")).text == "x"


def test_a_wsdl_of_another_environment_does_not_change_to(rig, partner, tmp_path):
    refused = known_as(partner, partner.url)
    (wsdl := tmp_path / "orders.wsdl").write_text(contract())
    proxy = rig.proxy(endpoint(partner.url, send="reliable", wsdl=str(wsdl)))
    assert call(proxy.url(), echo("x")).text == "x" and refused == []


@pytest.mark.parametrize("fault", ["DestinationUnreachable", "EndpointUnavailable"])
@pytest.mark.parametrize("send", ["plain", "reliable"])
def test_one_refusal_teaches_the_wsdls_address(rig, service, partner, tmp_path, send, fault):
    target = partner if send == "reliable" else service
    refused = known_as(target, INSIDE, fault)
    (wsdl := tmp_path / "orders.wsdl").write_text(contract())
    proxy = rig.proxy(endpoint(target.url, send=send, wsdl=str(wsdl)))
    assert [call(proxy.url(), echo(text)).text for text in "ab"] == ["a", "b"]
    call(proxy.url(), submit("c"))
    eventually(lambda: target.received("Submit"))
    assert refused == [target.url]


def test_a_service_that_refuses_both_addresses_is_asked_only_twice(rig, service, tmp_path):
    refused = known_as(service, "urn:neither")
    (wsdl := tmp_path / "orders.wsdl").write_text(contract())
    proxy = rig.proxy(endpoint(service.url, wsdl=str(wsdl)))
    assert "AddressFilter" in call(proxy.url(), echo("x")).fault.reason
    assert refused == [service.url, INSIDE]
