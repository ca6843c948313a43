"""Kills, stops and restarts."""

import os
import random
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import RmClient, answers, call, echo, endpoint, eventually, stays, submit
from support.web import TransportError, is_listening

FLAG = "Rmproxy-Redelivery"


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_two_proxies_lose_nothing_to_a_bad_link_and_kills(rig, service, version):
    far = rig.proxy(endpoint(service.url, accept="reliable", exchange="one-way", in_doubt="repeat"))
    link = rig.link(far.url(), lose=0.2, seed=7)
    near = rig.proxy(endpoint(link.url, send="reliable", exchange="one-way",
                              policy={"version": version, "base_retransmission_interval": 1000}))
    texts = [str(n) for n in range(400)]
    accepted = []

    def accept(text):
        try:
            return call(near.url(), submit(text), headers={"Idempotency-Key": text}).status == 202
        except TransportError:
            return False

    def send_all():
        for text in texts:
            eventually(lambda: accept(text), timeout=60)
            accepted.append(text)
    sender = threading.Thread(target=send_all)
    sender.start()
    chance = random.Random(1)
    for kill in range(4):
        eventually(lambda: len(accepted) > kill * 90 + chance.randrange(40), timeout=60)
        near.restart(kill=True)
        eventually(lambda: len(service.requests) > kill * 60 + 10, timeout=60)
        far.restart(kill=True)
    sender.join()

    eventually(lambda: service.texts[-1], equals=texts[-1], timeout=120)
    repeats = [request for earlier, request in zip(service.requests, service.requests[1:])
               if request.text == earlier.text]
    assert [r.text for r in service.requests if r not in repeats] == texts
    assert all(request.headers[FLAG] for request in repeats) and len(repeats) <= 4
    print(f"{len(link.exchanges)} exchanges, {sum(bool(e.lost) for e in link.exchanges)} lost, "
          f"{len(repeats)} flagged repeats")


def test_a_kill_right_after_each_response_loses_nothing(rig, service):
    proxy = rig.proxy(endpoint(service.url, accept="reliable"))
    proxy.api("endpoints/orders/pause", "POST")  # A kill during the delivery would be doubt.
    client = RmClient(proxy.url()).open()
    proxy.restart(kill=True)
    client.send(submit("acknowledged"))
    proxy.restart(kill=True)
    proxy.api("endpoints/orders/resume", "POST")
    eventually(lambda: service.texts, equals=["acknowledged"])
    assert client.request_ack().acks[client.sequence].ranges == [(1, 1)]


def test_under_repeat_a_kill_during_a_delivery_makes_one_flagged_repeat(rig, service):
    service.script(answers.Stall())
    proxy = rig.proxy(endpoint(service.url, exchange="one-way", in_doubt="repeat"))
    for text in "123":
        call(proxy.url(), submit(text))
    eventually(lambda: service.texts)
    proxy.restart(kill=True)
    eventually(lambda: service.texts, equals=["1", "1", "2", "3"])
    assert [request.headers[FLAG] for request in service.requests] == [None, "1", None, None]


def test_sigterm_finishes_what_is_in_flight_and_leaves_nothing_in_doubt(rig):
    stall = answers.Stall()
    service = rig.service(stall)
    proxy = rig.proxy(endpoint(service.url, exchange="one-way") + endpoint(service.url, "calls"))
    for text in "12":
        call(proxy.url(), submit(text))
    eventually(lambda: service.texts)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(call, proxy.url("/calls"), echo("call"))
        eventually(lambda: service.texts, equals=["1", "call"])
        os.kill(proxy.pid, signal.SIGTERM)
        eventually(lambda: not is_listening(proxy.port))
        stays(lambda: proxy.running, seconds=0.3)
        stall.release()
    assert (reply.result().text, proxy.wait(), service.texts) == ("call", 0, ["1", "call"])

    proxy.start()
    eventually(lambda: service.texts, equals=["1", "call", "2"])
    assert not any(request.headers[FLAG] for request in service.requests)


def test_messages_of_a_removed_endpoint_wait_for_its_return(rig, service):
    service.down()
    proxy = rig.proxy(endpoint(service.url, exchange="one-way"))
    call(proxy.url(), submit("kept"))
    proxy.stop()
    service.up()
    proxy.configure(endpoint(service.url, "other")).start()
    stays(lambda: service.texts, equals=[], seconds=0.3)
    proxy.stop()
    proxy.configure(endpoint(service.url, exchange="one-way")).start()
    eventually(lambda: service.texts, equals=["kept"])


def test_a_large_body_is_kept_in_a_file_that_goes_when_it_does(rig, service):
    service.down()
    proxy = rig.proxy("[retention]\nhistory_messages = 0\n"
                      + endpoint(service.url, exchange="one-way"))
    text = "x" * 3_000_000
    call(proxy.url(), submit(text))
    bodies = proxy.folder / "data/bodies"
    (bodies / "orphan").write_text("left by a crash")
    proxy.restart()
    assert [file.stat().st_size > len(text) for file in bodies.iterdir()] == [True]
    service.up()
    eventually(lambda: service.texts == [text])
    eventually(lambda: list(bodies.iterdir()), equals=[])


def test_a_second_process_is_refused(rig, service):
    proxy = rig.proxy(endpoint(service.url))
    result = proxy.command("run", proxy.config)
    assert result.returncode != 0 and "in use by another" in result.stderr
    assert call(proxy.url(), echo("still serving")).text == "still serving"


def test_a_newer_format_is_refused(rig, service):
    proxy = rig.proxy(endpoint(service.url))
    proxy.stop()
    database = sqlite3.connect(proxy.folder / "data/rmproxy.db")
    database.execute("PRAGMA user_version = 99")
    database.close()
    result = proxy.command("run", proxy.config)
    assert result.returncode != 0 and "format 99" in result.stderr
