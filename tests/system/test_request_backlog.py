"""Requests that wait, and replies that wait for their callers, stay on disk."""

import pytest

from support import RmClient, answers, call, echo, endpoint, eventually, submit
from support.gauges import memory_mib
from support.request_backlog import RequestBacklog
from support.users import basic

LARGE = "x" * 200_000


def test_a_start_leaves_waiting_replies_on_disk_and_each_caller_gets_its_own(rig):
    backlog = RequestBacklog(rig, sequences=100, each=100)
    if backlog.proxy.is_sanitized:
        pytest.skip("a sanitizer changes time and memory")
    empty = memory_mib(backlog.proxy)
    backlog.accept()
    backlog.restart()
    backlog.drain(timeout=60)
    assert backlog.restart() < empty + 16
    backlog.fetch_replies(timeout=60)


def test_replies_on_disk_are_settled_when_their_sequence_ends(rig, service):
    service.down()
    proxy = rig.proxy(endpoint(service.url, accept="reliable", reply_timeout="1ms",
                               policy={"base_retransmission_interval": 200}))
    client = RmClient(proxy.url(), offer=True).open()
    client.acknowledge_replies = False
    for number in range(40):
        assert client.send(echo(str(number))).status == 202
    service.up()
    eventually(lambda: proxy.status()["counts"]["unconfirmed"], equals=40)
    proxy.restart()
    assert client.send(echo("6"), 7).text == "6"

    client.terminate()
    proxy.restart(kill=True)
    eventually(lambda: proxy.status()["counts"]["unconfirmed"], equals=0)
    assert proxy.status()["counts"]["dead"] == 39


def test_lanes_that_wait_for_one_outbound_sequence_stay_on_disk(rig, partner):
    partner.down()
    proxy = rig.proxy(endpoint(partner.url, accept="reliable", send="reliable", exchange="one-way",
                               policy={"base_retransmission_interval": 200}))
    for _ in range(600):
        RmClient(proxy.url()).open().send(submit(LARGE))
    assert memory_mib(proxy, "VmHWM") < 110 or proxy.is_sanitized
    partner.up()
    eventually(lambda: proxy.status()["totals"]["delivered"], equals=600, timeout=60)


def test_calls_that_nobody_waits_for_stay_on_disk_and_let_a_waiting_one_by(rig):
    service = rig.service(lambda request: (
        answers.echo if request.text == "awaited" else answers.accept)(request))
    service.down()
    proxy = rig.proxy(endpoint(service.url, policy={"base_retransmission_interval": 200}))
    for caller in range(600):
        headers = basic(f"caller-{caller}") | {"Prefer": "respond-async"}
        assert call(proxy.url(), echo(LARGE), headers=headers).status == 202
    assert memory_mib(proxy, "VmHWM") < 110 or proxy.is_sanitized
    service.up()
    headers = basic("caller-599") | {"Idempotency-Key": "one"}
    assert call(proxy.url(), echo("awaited"), headers=headers).text == "awaited"
    eventually(lambda: len(service.requests), equals=601, timeout=60)
