"""A damaged store is mended, reported or refused, and can be checked, exported and salvaged."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from support import RmClient, call, endpoint, eventually, submit

TEXTS = [f"order {number:03}" for number in range(40)]
LARGE = "large " + "x" * 300_000
BLOCK = 4096


def killed_with(rig, service, texts):
    service.down()
    proxy = rig.proxy(endpoint(service.url, exchange="one-way"))
    for text in texts:
        assert call(proxy.url(), submit(text)).status == 202
    proxy.kill()
    return proxy


def flip(file, offset):
    content = bytearray(file.read_bytes())
    content[offset] ^= 4
    file.write_bytes(content)


def record_of(log, text):
    """Where the first record with that text starts."""
    return log.read_bytes().index(text.encode()) // BLOCK * BLOCK


def contents(proxy):
    data = proxy.folder / "data"
    files = [*data.glob("rmproxy.db*"), *data.glob("bodies/*")]
    return {file: file.read_bytes() for file in files}


def expect_refusal(proxy):
    refusal = proxy.command("run", "rmproxy.toml")
    assert refusal.returncode == 1 and "rmproxy store salvage" in refusal.stderr


def salvage(proxy):
    result = proxy.command("store", "salvage", "data", "new")
    assert proxy.command("store", "check", "new").returncode == 0, result
    (proxy.folder / "data").rename(proxy.folder / "damaged")
    (proxy.folder / "new").rename(proxy.folder / "data")
    return result


def expect_delivery(proxy, service, texts):
    """The first may have been on its way at the kill."""
    service.up()
    proxy.start()
    eventually(lambda: service.texts[-len(texts) + 1:], equals=texts[1:])
    assert len(service.texts) + len(proxy.messages("in_doubt")) == len(texts)


def test_a_flipped_bit_early_in_sqlites_log_is_refused_and_all_is_salvaged(rig, service):
    texts = [*TEXTS, LARGE]
    proxy = killed_with(rig, service, texts)
    flip(proxy.folder / "data/rmproxy.db-wal", 32 + 16)
    before = contents(proxy)
    expect_refusal(proxy)
    assert contents(proxy) == before
    assert salvage(proxy).returncode == 0
    expect_delivery(proxy, service, texts)


def test_a_redo_log_without_its_end_needs_attention_until_that_is_cleared(rig, service):
    proxy = killed_with(rig, service, [*TEXTS, "cut off", LARGE])
    log = proxy.folder / "data/rmproxy.db-redo"
    log.write_bytes(log.read_bytes()[:record_of(log, "cut off")])
    check = proxy.command("store", "check")
    assert check.returncode == 1 and "rmproxy.db-redo" in check.stdout
    if "store salvage" in check.stdout:
        return expect_refusal(proxy)  # The tables had caught up, and know more.

    service.up()
    proxy.start().restart()
    status = proxy.command("status")
    assert status.returncode == 4 and "the end of rmproxy.db-redo is missing" in status.stdout
    assert "the store needs attention" in proxy.log
    assert len([*proxy.folder.glob("data/unclaimed/*"), *proxy.folder.glob("data/bodies/*")]) == 1
    (proxy.folder / "data/damage.txt").unlink()
    assert proxy.api("status")["store"]["damage"] == []


def test_a_flipped_header_in_the_redo_log_is_salvaged(rig, service):
    proxy = killed_with(rig, service, TEXTS)
    log = proxy.folder / "data/rmproxy.db-redo"
    flip(log, record_of(log, TEXTS[-2]) + 9)
    expect_refusal(proxy)
    assert salvage(proxy).returncode == 0
    expect_delivery(proxy, service, TEXTS)


def test_a_wiped_record_of_the_redo_log_is_listed_and_the_rest_is_salvaged(rig, service):
    proxy = killed_with(rig, service, TEXTS)
    log = proxy.folder / "data/rmproxy.db-redo"
    with log.open("r+b") as file:
        file.seek(record_of(log, TEXTS[-2]))
        file.write(bytes(BLOCK))
    result = salvage(proxy)
    assert result.returncode == 4 and "some batches of the redo log" in result.stdout
    service.up()
    proxy.start()
    eventually(lambda: TEXTS[-1] in service.texts)
    assert service.texts[-2] in TEXTS[-3:-1]


def test_an_unreadable_body_file_is_one_dead_letter(rig, service):
    proxy = killed_with(rig, service, ["first", LARGE, "last"])
    body, = proxy.folder.glob("data/bodies/*")
    body.unlink()
    body.symlink_to(body)  # Not even root can read that.
    service.up()
    proxy.start()
    eventually(lambda: "last" in service.texts)
    dead, = proxy.messages("dead")
    assert "damaged" in dead["cause"] and "works again" not in proxy.log


def test_check_and_export_read_a_killed_store_and_leave_it_as_it_is(rig, service):
    proxy = killed_with(rig, service, ["first", LARGE])
    before = contents(proxy)
    assert proxy.command("store", "check").returncode == 0
    first, large = map(json.loads, proxy.command("store", "export").stdout.splitlines())
    assert "first" in first["body"] and LARGE in large["body"]
    assert proxy.command("store", "export", "--state", "dead").stdout == ""
    assert contents(proxy) == before


def test_a_stopped_store_without_its_database_is_not_taken_for_a_new_one(rig, service):
    proxy = killed_with(rig, service, TEXTS[:2]).start()
    proxy.stop()
    (proxy.folder / "data/rmproxy.db").unlink()
    before = contents(proxy)
    assert "rmproxy.db is missing" in proxy.command("store", "check").stdout
    assert "rmproxy.db is missing" in proxy.command("store", "export").stderr
    assert proxy.command("store", "salvage", "data", "new").returncode == 4
    assert contents(proxy) == before
    expect_refusal(proxy)


def test_a_flipped_bit_at_the_start_of_the_database_costs_nothing(rig, service):
    proxy = killed_with(rig, service, TEXTS[:3]).start()
    proxy.stop()
    flip(proxy.folder / "data/rmproxy.db", 3)
    expect_refusal(proxy)
    assert "/data/rmproxy.db" in proxy.command("store", "export").stderr
    assert salvage(proxy).returncode == 0
    expect_delivery(proxy, service, TEXTS[:3])


def test_an_export_names_damaged_messages_and_a_salvage_keeps_each_sound_body(rig, service):
    proxy = killed_with(rig, service, ["first", LARGE]).start()
    proxy.stop()
    shutil.rmtree(proxy.folder / "data/bodies")
    with closing(sqlite3.connect(proxy.folder / "data/rmproxy.db")) as database, database:
        database.execute("UPDATE deliveries SET size = 1 WHERE id = "
                         "(SELECT min(id) FROM deliveries)")
    export = proxy.command("store", "export")
    assert export.returncode == 4 and len(export.stdout.splitlines()) == 2
    assert "its body is damaged" in export.stderr and "its record is damaged" in export.stderr

    assert salvage(proxy).returncode == 4
    dead, = proxy.start().messages("dead")
    assert "first" in proxy.api(f"messages/{dead['id']}")["body"]


@pytest.mark.parametrize("table, change", [
    ("inbound_progress", "received = '2-2'"),
    ("inbound_progress", "received = '1-', checksum = 0"),
    ("inbound", "caller = 'another'"),
    ("lanes", "kind = 2"),
    ("facts", "value = '1'"),
])
def test_a_damaged_record_of_any_kind_is_refused_and_left_out_of_a_salvage(
        rig, service, table, change):
    service.down()
    proxy = rig.proxy(endpoint(service.url, accept="reliable", exchange="one-way"))
    RmClient(proxy.url()).open().send(submit("kept"))
    proxy.stop()
    with closing(sqlite3.connect(proxy.folder / "data/rmproxy.db")) as database, database:
        database.execute(f"UPDATE {table} SET {change}")
    expect_refusal(proxy)
    assert table in proxy.command("store", "check").stdout
    result = salvage(proxy)
    assert result.returncode == 4 and f"of {table}, which is damaged" in result.stdout
    assert "kept" in proxy.command("store", "export").stdout
    proxy.start()
