"""`rmproxy reach` finding out how to call a WCF service. It is a model."""

import pytest

from support import Dialect, answers, call, echo, eventually, free_port, submit


@pytest.mark.parametrize("contract", ["one-way", "request-reply"])
@pytest.mark.parametrize("rm", ["1.0", "1.1"], ids="rm{}".format)
def test_probing_a_service_with_no_wsdl_faults_none_of_its_sessions(rig, contract, rm):
    service = rig.wcf(contract, Dialect(rm))
    service.answer_to_get = answers.status(400)

    proxy = rig.proxy().quick_start("reach", service.url)

    assert eventually(lambda: service.sessions and all(each.is_over for each in service.sessions))
    assert service.ledger.faults == []
    call(proxy.url(), submit("order") if contract == "one-way" else echo("order"), "1.2")
    eventually(lambda: service.ledger.texts, equals=["order"])


def test_a_service_behind_a_port_mapping_is_addressed_as_its_wsdl_says(rig):
    service = rig.wcf("request-reply", address=f"http://localhost:{free_port()}/orders")
    proxy = rig.proxy().quick_start("reach", service.url + "?wsdl")
    assert call(proxy.url(), echo("mapped"), "1.2").text == "mapped"
