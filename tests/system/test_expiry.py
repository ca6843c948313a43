"""expire_after. The cases that need an exact clock are in tests/proxy/core/source_test.cpp."""

import time

import pytest

from support import RmClient, answers, call, echo, endpoint, eventually, get, submit
from support.later import ASYNC
from support.reloading import reload

BRIEF = "300ms"
AMPLE = "1h"  # For what must get through, however slow the machine.


def one_way(target, expire_after, **settings):
    return endpoint(target.url, exchange="one-way", expire_after=expire_after, **settings)


def count(proxy, state):
    return proxy.status()["counts"][state]


def test_what_expires_in_an_outage_is_kept_for_an_operator_to_retry_or_resend(rig, service):
    service.down()
    proxy = rig.proxy(one_way(service, "3s"))
    tickets = [call(proxy.url(), submit(text)).headers["Location"] for text in "ab"]
    eventually(lambda: count(proxy, "expired"), equals=2)
    assert "not delivered" in get(tickets[0]).fault.reason
    status = proxy.command("status")
    assert status.returncode == 4 and "2 expired" in status.stdout
    assert 'state="expired"} 2' in get(proxy.admin_url("/metrics")).body.decode()

    service.up()
    proxy.restart(kill=True)
    first, second = (message["id"] for message in proxy.messages("expired"))
    for action in ("discard", "restore"):
        proxy.api(f"messages/{first}/{action}", "POST")
    assert count(proxy, "expired") == 2 and service.texts == []
    proxy.api(f"messages/{first}/retry", "POST")
    eventually(lambda: service.texts, equals=["a"])
    proxy.api(f"messages/{second}/resend", "POST")
    eventually(lambda: service.texts, equals=["a", "b"])
    eventually(lambda: proxy.status()["health"], equals="ok")


def test_a_backlog_on_disk_that_grew_old_while_the_proxy_was_down_is_not_sent(rig, service):
    proxy = rig.proxy(one_way(service, AMPLE))
    service.down()
    for number in range(150):
        call(proxy.url(), submit(f"old {number}"))
    proxy.stop()
    time.sleep(0.4)  # They can only get older.
    service.up()
    proxy.configure(one_way(service, BRIEF)).start()
    eventually(lambda: count(proxy, "expired"), equals=150)
    assert reload(proxy, one_way(service, AMPLE)) is None
    call(proxy.url(), submit("new"))
    eventually(lambda: service.texts, equals=["new"])


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_number_that_expires_leaves_the_partner_no_gap(rig, partner, version):
    def settings(expire_after):
        return one_way(partner, expire_after, send="reliable",
                       policy={"version": version, "base_retransmission_interval": "200ms"})
    proxy = rig.proxy(settings(AMPLE))
    call(proxy.url(), submit("first"))
    eventually(lambda: proxy.messages("delivered"))
    partner.answer = answers.status(503)
    for text in ("late", "later"):
        call(proxy.url(), submit(text))
    eventually(lambda: partner.arrivals(2))
    assert reload(proxy, settings(BRIEF)) is None
    eventually(lambda: count(proxy, "expired"), equals=2)

    assert reload(proxy, settings(AMPLE)) is None
    partner.answer = partner.handle
    call(proxy.url(), submit("next"))
    eventually(lambda: partner.texts, equals=["first", "next"])


@pytest.mark.parametrize("has_arrived", [True, False])
def test_after_a_crash_the_partner_is_asked_about_an_overdue_message(rig, partner, has_arrived):
    def lose_the_answer(request):
        if has_arrived:
            partner.handle(request)
        return stall(request)
    stall = answers.Stall()
    proxy = rig.proxy(one_way(partner, AMPLE, send="reliable"))
    partner.script(partner.handle, lose_the_answer)
    call(proxy.url(), submit("unsure"))
    eventually(lambda: partner.texts if has_arrived else partner.arrivals(1))
    proxy.kill()
    time.sleep(0.4)  # It can only get older.
    proxy.configure(one_way(partner, BRIEF, send="reliable")).start()
    eventually(lambda: proxy.messages("delivered" if has_arrived else "expired"))
    assert len(partner.arrivals(1)) == 1


def test_a_caller_that_is_told_not_delivered_can_rely_on_that(rig, service):
    proxy = rig.proxy(endpoint(service.url, accept="either", expire_after=BRIEF))
    proxy.api("endpoints/orders/pause", "POST")
    for response in (call(proxy.url(), echo("plain")),
                     RmClient(proxy.url(), offer=True).open().send(echo("reliable"))):
        assert "not delivered: it could not be sent within expire_after" in response.fault.reason
    assert [message["actions"] for message in proxy.messages("withdrawn")] == [[], []]

    ticket = call(proxy.url(), echo("later"), headers=ASYNC).headers["Location"]
    [expired] = eventually(lambda: proxy.messages("expired"))
    assert "not delivered" in get(ticket).fault.reason
    assert reload(proxy, endpoint(service.url, expire_after=AMPLE)) is None
    proxy.api("endpoints/orders/resume", "POST")
    proxy.api(f"messages/{expired['id']}/retry", "POST")
    eventually(lambda: get(ticket).status, equals=200)
    assert service.texts == ["later"]
