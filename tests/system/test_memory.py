"""What waits is on disk or refused, and never fills the memory."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import (Dialect, Message, RmClient, answers, call, echo, endpoint, eventually, plain,
                     post, submit)
from support.envelopes import new_id, new_mailbox
from support.gauges import memory_mib
from support.users import basic
from support.web import HOST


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


def all_at_once(count, reply):
    """Answers no request until `count` have come."""
    barrier = threading.Barrier(count)

    def answer(request):
        barrier.wait(60)
        return reply
    return answer


def call_at_once(count, url, request, expected):
    def has_expected(_):
        response = post(url, request, 90)
        return response.status, expected in response.body
    with ThreadPoolExecutor(count) as pool:
        assert list(pool.map(has_expected, range(count))) == [(200, True)] * count


def reply_of(form, text):
    """A reply in which a plain caller finds `text`, which is a row of the letter A."""
    if form == "mtom":
        include = '<Include xmlns="http://www.w3.org/2004/08/xop/include" href="cid:part"/>'
        envelope = plain(echo("here")).body.replace(b"here", include.encode())
        return Message(
            b"--b\r\nContent-Type: application/xop+xml\r\n\r\n" + envelope
            + b"\r\n--b\r\nContent-ID: <part>\r\n\r\n" + bytes(len(text) // 4 * 3)
            + b"\r\n--b--\r\n",
            {"Content-Type": 'multipart/related; type="application/xop+xml"; boundary=b; '
                             'start-info="text/xml"'})
    return plain(echo(text))


@pytest.mark.parametrize("form", ["plain", "mtom"])
def test_24_replies_of_30_mb_at_once_keep_to_the_budget(rig, form):
    text = "A" * 30_000_000
    service = rig.service(all_at_once(24, reply_of(form, text)))
    proxy = rig.proxy(endpoint(service.url))
    call_at_once(24, proxy.url(), plain(echo("a")), text.encode())
    assert memory_mib(proxy, "VmHWM") < 400 or proxy.is_sanitized


def test_large_calls_through_one_proxy_twice_do_not_wait_for_each_other(rig):
    text = "A" * 30_000_000
    request = plain(echo(text))
    service = rig.service(all_at_once(6, request))
    proxy = rig.proxy()
    proxy.configure(endpoint(proxy.url("/inner")) + endpoint(service.url, "inner")).start()
    call_at_once(6, proxy.url(), request, text.encode())


def test_targets_that_stall_with_the_whole_budget_hold_up_no_other(rig):
    text = "A" * 50_000_000
    reply = plain(echo(text)).body
    head = f"HTTP/1.1 200 OK\r\nContent-Type: text/xml\r\nContent-Length: {len(reply)}\r\n\r\n"
    listener = rig.adopt(socket.create_server((HOST, 0)))
    listener.settimeout(20)
    slow_url = f"http://{HOST}:{listener.getsockname()[1]}/"
    proxy = rig.proxy(endpoint(rig.service().url) + endpoint(slow_url, "slow"))
    with ThreadPoolExecutor(1) as pool:
        slow_calls = pool.submit(call_at_once, 3, proxy.url("/slow"), plain(echo("a")),
                                 text.encode())
        stalled = [rig.adopt(listener.accept()[0]) for _ in range(3)]
        for connection in stalled:
            connection.settimeout(20)
            connection.recv(1)
            connection.sendall(head.encode() + reply[:-1])
        assert call(proxy.url(), echo("B" * 2_000_000)).text == "B" * 2_000_000
        for connection in stalled:
            connection.sendall(reply[-1:])
        slow_calls.result()
