"""Full disks and damaged records."""

import contextlib
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import (Dialect, RmClient, answers, call, echo, endpoint, eventually, get, post, stays,
                     submit)
from support.envelopes import orders_body
from support.later import ASYNC

FAST = {"base_retransmission_interval": 200}
MOUNT = 'mkdir -p data && mount -t tmpfs -o size={}m none data && exec "$0" "$@"'


@pytest.fixture
def small_disk(rig, tmp_path):
    """Starts a proxy whose store has a few MiB, mounted for that process alone."""
    def wrapper(mib):
        return ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT.format(mib)]
    if subprocess.run([*wrapper(1), "true"], cwd=tmp_path, capture_output=True).returncode != 0:
        pytest.skip("this user may not mount a tmpfs in a namespace of its own")

    def start(toml, mib=24):
        proxy = rig.proxy()
        proxy.wrapper = wrapper(mib)
        proxy.configure(toml).start()
        return proxy, Path(f"/proc/{proxy.pid}/cwd/data/ballast")
    return start


def fill(file):
    with contextlib.suppress(OSError), file.open("wb", buffering=0) as ballast:
        for _ in range(24 << 8):
            ballast.write(bytes(4096))


def resend(client, text):
    number = client.last_number
    eventually(lambda: client.send(submit(text), number) and number in client.acknowledged)


def test_a_low_disk_refuses_new_messages_while_delivery_frees_it(small_disk, service):
    service.down()
    proxy, _ = small_disk('[limits]\nmin_free_disk = "20MiB"\n'
                          + endpoint(service.url, accept="reliable", policy=FAST))
    client = RmClient(proxy.url()).open()
    texts = [f"{number} ".ljust(1_000_000, "x") for number in range(5)]
    for text in texts:
        client.send(submit(text))
    texts = texts[:len(client.acknowledged)]
    eventually(lambda: "less free than limits.min_free_disk" in proxy.log)

    refusal = client.send(submit("later"), len(texts) + 1)
    assert (refusal.status, refusal.headers["Retry-After"]) == (503, "1")
    assert "min_free_disk" in refusal.fault.reason and len(client.acknowledged) == len(texts)

    service.up()
    client.last_number = len(texts) + 1
    resend(client, "later")
    eventually(lambda: service.texts == texts + ["later"])


def test_space_that_small_messages_took_comes_back_on_a_low_disk(small_disk, service):
    service.down()
    proxy, _ = small_disk('[limits]\nmin_free_disk = "14MiB"\n'
                          + endpoint(service.url, accept="reliable", policy=FAST))
    client = RmClient(proxy.url()).open()
    for _ in range(55):
        client.send(submit("x" * 200_000))
    eventually(lambda: "less free than limits.min_free_disk" in proxy.log)
    service.up()
    eventually(lambda: "the disk has room again" in proxy.log)


def test_on_a_low_disk_the_audit_trail_shrinks_to_a_tenth_of_it(small_disk, service):
    proxy, ballast = small_disk('[limits]\nmin_free_disk = "14MiB"\n' + endpoint(service.url))
    staged, trail = ballast.with_name("staged"), ballast.with_name("audit")
    staged.mkdir()
    for number in range(1, 13):
        (staged / f"{number:08}.audit").write_bytes(bytes(1 << 20))
    staged.rename(trail)
    eventually(lambda: sorted(int(file.stem) for file in trail.iterdir()), equals=[11, 12])
    eventually(lambda: "its oldest entries go before [audit] keep is up" in proxy.log)
    eventually(lambda: call(proxy.url(), echo("room")).status, equals=200)


@pytest.mark.parametrize("size", [50_000, 400_000], ids=["in a row", "in a file"])
def test_a_full_disk_acknowledges_nothing_and_the_proxy_recovers(small_disk, service, size):
    service.down()
    proxy, ballast = small_disk('[limits]\nmin_free_disk = "1KiB"\n'
                                + endpoint(service.url, accept="reliable", policy=FAST))
    client = RmClient(proxy.url()).open()
    first = "first".ljust(size, "x")
    client.send(submit(first))
    fill(ballast)
    texts = [first]
    while True:
        text = f"{len(texts)} ".ljust(size, "x")
        response = client.send(submit(text))
        texts.append(text)
        if client.last_number not in client.acknowledged:
            break
    assert response.status == 503 and "send it again" in response.fault.reason

    ballast.unlink()
    resend(client, texts[-1])
    service.up()
    eventually(lambda: service.texts == texts)
    assert proxy.admin("/healthz").status == 200


MEGABYTE = "x" * 1_000_000


def keyed_call(proxy, number):
    return post(proxy.url(), Dialect().message(echo(str(number)), message_id=f"urn:call:{number}"))


def test_kept_replies_give_way_on_a_filling_disk_and_their_keys_stay(small_disk, service):
    service.answer = answers.reply(orders_body("EchoResponse", MEGABYTE))
    proxy, _ = small_disk(endpoint(service.url), mib=400)
    ticket = call(proxy.url(), echo("uncollected"), headers=ASYNC).headers["Location"]
    assert [keyed_call(proxy, number).status for number in range(168)] == [200] * 168

    assert "answered, but the reply is no longer kept" in keyed_call(proxy, 0).fault.reason
    assert keyed_call(proxy, 167).text == MEGABYTE
    assert get(ticket).text == MEGABYTE
    assert len(service.requests) == 169


def test_kept_replies_have_a_size_limit_also_after_a_restart(rig, service):
    service.answer = answers.reply(orders_body("EchoResponse", MEGABYTE))
    toml = endpoint(service.url) + '[retention]\nhistory_size = "0B"\n'
    proxy = rig.proxy(toml)
    ticket = call(proxy.url(), echo(MEGABYTE * 3), headers=ASYNC).headers["Location"]
    eventually(lambda: get(ticket).status, equals=200)
    for number in range(4):
        keyed_call(proxy, number)
    bodies = proxy.folder / "data/bodies"
    eventually(lambda: len(list(bodies.iterdir())), equals=5)
    proxy.stop()
    proxy.configure(toml + 'replies_size = "2MiB"').start()

    eventually(lambda: len(list(bodies.iterdir())), equals=2)
    assert [keyed_call(proxy, number).status for number in range(4)] == [500, 500, 200, 200]
    assert "no longer kept" in get(ticket).fault.reason
    assert len(service.requests) == 5


@pytest.mark.parametrize("size", [200_000, 1_000_000], ids=["in rows", "in files"])
def test_a_burst_is_refused_before_it_uses_up_the_reserve(small_disk, service, size):
    service.down()
    proxy, _ = small_disk('[limits]\nmin_free_disk = "16MiB"\n'
                          + endpoint(service.url, exchange="one-way", policy=FAST), mib=48)
    body = submit("x" * size)
    with ThreadPoolExecutor(16) as pool:
        responses = list(pool.map(lambda _: call(proxy.url(), body), range(80_000_000 // size)))
    refusals = [response for response in responses if response.status != 202]
    assert refusals and all("min_free_disk" in each.fault.reason for each in refusals)

    service.up()
    eventually(lambda: len(service.requests), equals=len(responses) - len(refusals), timeout=60)
    eventually(lambda: call(proxy.url(), body).status, equals=202)
    assert "the store failed" not in proxy.log


def damage(proxy, statement):
    with contextlib.closing(sqlite3.connect(proxy.folder / "data/rmproxy.db")) as database:
        second = database.execute("SELECT id FROM deliveries ORDER BY id").fetchall()[1][0]
        assert database.execute(statement + " WHERE id = ?", [second]).rowcount == 1
        database.commit()


@pytest.mark.parametrize("statement", [
    "UPDATE messages SET tail = CAST(replace(tail, 'second', 'sekond') AS BLOB)",
    "UPDATE messages SET action = 'urn:another'",
    "DELETE FROM messages",
    "UPDATE deliveries SET message = (SELECT min(id) FROM messages)",
    "UPDATE deliveries SET state = 77",
    "UPDATE deliveries SET state = 5",
    "UPDATE deliveries SET state = 2, outbound = 1",
    "UPDATE deliveries SET queue = 123456",
    "UPDATE deliveries SET kind = 9, secret = ''",
    "UPDATE deliveries SET endpoint = 'ordurs'",
])
def test_a_damaged_record_is_set_aside_and_the_rest_is_delivered(rig, service, statement):
    service.down()
    proxy = rig.proxy(endpoint(service.url, exchange="one-way"))
    for text in ["first", "second", "third"]:
        call(proxy.url(), submit(text))
    proxy.stop()
    damage(proxy, statement)
    service.up()
    proxy.start()

    eventually(lambda: service.texts, equals=["first", "third"])
    dead, = eventually(lambda: proxy.messages("dead"))
    assert "damaged" in dead["cause"] and "damaged" in proxy.log
    proxy.restart()
    proxy.api(f"messages/{dead['id']}/discard", "POST")
    stays(lambda: service.texts, equals=["first", "third"], seconds=0.2)


@pytest.mark.parametrize("statement", ["DELETE FROM messages", "UPDATE deliveries SET secret = ''"])
def test_a_damaged_record_on_a_sequence_does_not_leave_the_partner_waiting(rig, partner, statement):
    proxy = rig.proxy(endpoint(partner.url, send="reliable", exchange="one-way", policy=FAST))
    call(proxy.url(), submit("first"))
    eventually(lambda: proxy.messages("delivered"))
    partner.answer = answers.status(503)
    for text in ["second", "third"]:
        call(proxy.url(), submit(text))
    eventually(lambda: partner.arrivals(2))
    proxy.stop()
    damage(proxy, statement)
    partner.answer = partner.handle
    proxy.start()

    eventually(lambda: partner.texts, equals=["first", "third"])
    assert len(proxy.messages("dead")) == 1
