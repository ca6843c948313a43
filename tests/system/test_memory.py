"""What waits is on disk or refused, and never fills the memory."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import (Dialect, RmClient, answers, call, echo, endpoint, eventually, plain, post,
                     submit)
from support.envelopes import new_id, new_mailbox
from support.gauges import memory_mib
from support.users import basic


@pytest.mark.parametrize("ended", [False, True], ids=["open", "ended in turn"])
def test_a_backlog_spread_over_many_sequences_stays_on_disk(rig, service, ended):
    service.down()
    proxy = rig.proxy(endpoint(service.url, accept="reliable", exchange="one-way",
                               policy={"base_retransmission_interval": 200}))
    body, count = submit("x" * 200_000), 2000
    for _ in range(count):
        client = RmClient(proxy.url()).open()
        client.send(body)
        if ended:
            client.terminate()
    assert memory_mib(proxy, "VmHWM") < 200 or proxy.is_sanitized

    proxy.restart()
    service.up()
    eventually(lambda: len(service.requests), equals=count, timeout=90)
    assert memory_mib(proxy, "VmHWM") < 200 or proxy.is_sanitized


def test_response_queues_are_bounded_in_number(rig, service):
    proxy = rig.proxy("[limits]\nmax_sequences = 3\n" + endpoint(service.url))

    def ask(mailbox):
        return post(proxy.url(), Dialect().message(echo("a"), to=proxy.url(), reply_to=mailbox,
                                                   message_id=new_id()))
    mailboxes = [new_mailbox() for _ in range(3)]
    assert [ask(mailbox).status for mailbox in mailboxes] == [202] * 3
    eventually(lambda: len(proxy.messages("replied")), equals=3)

    refusal = ask(new_mailbox())
    assert refusal.status == 503 and "response queues" in refusal.fault.reason
    assert ask(mailboxes[0]).status == 202


def test_a_refused_message_makes_no_response_queue(rig, service):
    proxy = rig.proxy(endpoint(service.url, accept="reliable"))
    client = RmClient(proxy.url()).open()
    client.sequence = new_id()
    client.reply_to = new_mailbox()
    assert "UnknownSequence" in str(client.send(echo("a")).fault.codes)


def test_large_posts_under_a_cap_on_address_space_are_taken_or_refused(rig, service):
    service.down()
    proxy = rig.proxy(endpoint(service.url, exchange="one-way"))
    if proxy.is_sanitized:
        pytest.skip("a sanitizer needs terabytes of address space")
    proxy.wrapper = ["prlimit", f"--as={500 << 20}"]
    proxy.restart()
    message = plain(submit("x" * (63 << 20)))
    with ThreadPoolExecutor(10) as pool:
        statuses = list(pool.map(lambda _: post(proxy.url(), message, 60).status, range(10)))
    assert 202 in statuses and set(statuses) <= {202, 503}

    service.up()
    eventually(lambda: len(service.requests), equals=statuses.count(202), timeout=60)
    assert call(proxy.url(), submit("small")).status == 202


def test_a_backlog_of_refused_callers_keeps_no_other_on_disk(rig):
    service = rig.service(lambda request: (
        answers.accept if request.text == "welcome" else answers.status(401))(request))
    proxy = rig.proxy(endpoint(service.url, exchange="one-way"))
    for caller in range(100):
        call(proxy.url(), submit("x" * 400_000), headers=basic(f"refused-{caller}"))
    eventually(lambda: len({each.headers["Authorization"] for each in service.requests}),
               equals=100, timeout=60)
    call(proxy.url(), submit("welcome"), headers=basic("known"))
    eventually(lambda: len(proxy.messages("delivered")), equals=1)
