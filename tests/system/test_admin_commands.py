"""The operator's commands, the store's tools and the metrics."""

import json
import re
import shlex
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from support import ROOT, answers, call, endpoint, eventually, get, submit

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")


@pytest.fixture
def proxy(rig, service):
    return rig.proxy(endpoint(service.url, exchange="one-way"))


def dead_letters(proxy, service, *texts, reason="bad order"):
    service.script(*[answers.fault("Sender", reason)] * len(texts))
    for text in texts:
        call(proxy.url(), submit(text))
    eventually(lambda: len(proxy.messages("dead")), equals=len(texts))
    return [message["id"] for message in proxy.messages("dead")]


def succeed(proxy, *arguments):
    result = proxy.command(*arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_status_says_by_its_exit_code_whether_all_is_well(proxy, service):
    assert proxy.admin_url() in succeed(proxy, "status")
    dead_letters(proxy, service, "a")
    unwell = proxy.command("status", "--config", proxy.config)
    assert unwell.returncode == 4 and re.search(r"orders +1 dead.*bad order", unwell.stdout)
    assert json.loads(proxy.command("status", "--json").stdout)["causes"][0]["count"] == 1
    proxy.stop()
    assert proxy.command("status").returncode == 3


def test_the_commands_work_while_an_endpoints_settings_are_broken(proxy, service):
    proxy.configure(endpoint(service.url, wsdl="missing.wsdl"))
    assert "is paused" in succeed(proxy, "pause", "orders")
    assert "is resumed" in succeed(proxy, "resume", "orders")


def test_messages_are_listed_in_pages_and_shown_with_control_characters_escaped(proxy, service):
    first, second, third = dead_letters(proxy, service, "a", "b", "c", reason="bad\rorder")
    assert f"--after {second}" in succeed(proxy, "messages", "--state", "dead", "--limit", "2")
    rest = json.loads(succeed(proxy, "messages", "--state", "dead", "--after", second, "--json"))
    assert [message["id"] for message in rest["messages"]] == [third] and rest["next"] is None
    story = succeed(proxy, "messages", first)
    assert "accepted" in story and ">a<" in story and "\r" not in story


def test_retry_discard_and_restore_take_ids_or_a_filter(proxy, service):
    first, second, _ = dead_letters(proxy, service, "a", "b", "c")
    partly = proxy.command("discard", "999", first)
    assert partly.returncode == 1 and "no message 999" in partly.stderr
    assert "is discarded" in partly.stdout
    assert "2 changed" in succeed(proxy, "retry", "--state", "dead", "--endpoint", "orders")
    succeed(proxy, "restore", first)
    eventually(lambda: service.texts[3:], equals=["b", "c", "a"])
    assert "tries its target now" in succeed(proxy, "retry", "--endpoint", "orders")
    for wrong in ([], [second, "--state", "dead"], ["--state", "dead", "--endpoint", ""],
                  ["--endpoint", "orders"]):
        assert proxy.command("discard", *wrong).returncode == 2


def test_a_bulk_discard_is_counted_first_and_says_how_to_undo_just_it(proxy, service):
    on_purpose, *_ = dead_letters(proxy, service, "a", "b", "c")
    succeed(proxy, "discard", on_purpose)
    assert "2 would change" in succeed(proxy, "discard", "--state", "dead", "--dry-run")
    assert len(proxy.messages("dead")) == 2
    undo = succeed(proxy, "discard", "--state", "dead").split("To undo it: rmproxy ")[1]
    assert "2 changed" in succeed(proxy, *shlex.split(undo))
    eventually(lambda: service.texts[3:], equals=["b", "c"])


def test_a_pause_keeps_its_end_across_a_kill_and_then_ends_by_itself(proxy, service):
    assert "is paused until" in succeed(proxy, "pause", "orders", "--for", "2h")
    call(proxy.url(), submit("a"))
    end = proxy.status()["paused_until"]
    proxy.restart(kill=True)
    assert f"paused until {end}" in proxy.command("status").stdout and not service.texts
    succeed(proxy, "pause", "orders", "--for", "2s")
    proxy.restart(kill=True)
    eventually(lambda: service.texts, equals=["a"])
    assert proxy.command("pause", "orders", "--for", "2").returncode == 2


def test_a_backup_made_under_traffic_holds_all_that_was_accepted_before_it(rig, proxy, service):
    succeed(proxy, "pause", "orders")
    texts = [f"{number} " + "x" * 100_000 for number in range(40)] + ["large " + "y" * 600_000]
    for text in texts:
        call(proxy.url(), submit(text))
    with ThreadPoolExecutor() as pool:
        backup = pool.submit(succeed, proxy, "store", "backup", "--json")
        while not backup.done():
            call(proxy.url(), submit("meanwhile"))
    folder = Path(json.loads(backup.result())["path"])
    assert "is sound" in succeed(proxy, "store", "check", folder)
    assert not any(path.stat().st_mode & 0o077 for path in [folder, *folder.rglob("*")])

    restored = rig.proxy().configure(endpoint(service.url, exchange="one-way"))
    shutil.copytree(folder, restored.folder / "data")
    succeed(restored.start(), "resume", "orders")
    eventually(lambda: service.texts[:len(texts)] == texts)


def test_check_names_a_damaged_message_and_leaves_a_running_store_alone(proxy, service):
    _, damaged = dead_letters(proxy, service, "a", "b")
    running = proxy.command("store", "check")
    assert running.returncode == 1 and "store backup" in running.stderr
    proxy.stop()
    succeed(proxy, "store", "check")
    with closing(sqlite3.connect(proxy.folder / "data/rmproxy.db")) as database, database:
        database.execute("UPDATE messages SET tail = 'rot' WHERE id = ?", [damaged])
    result = proxy.command("store", "check")
    assert result.returncode == 1 and re.findall(r"message (\d+)", result.stdout) == [damaged]
    assert proxy.command("store", "check", "nowhere").returncode == 1
    assert not (proxy.folder / "nowhere").exists()


def test_export_prints_each_whole_message_on_a_line(proxy, service):
    texts = ["å\nb", "x" * 400_000]
    dead_letters(proxy, service, *texts)
    lines = succeed(proxy, "store", "export", "--state", "dead").splitlines()
    assert len(lines) == 2
    assert all(text in json.loads(line)["body"] for text, line in zip(texts, lines))


def test_the_metrics_count_what_happened_and_hold_what_the_alerts_use(proxy, service):
    dead_letters(proxy, service, "a")
    call(proxy.url(), submit("b"))
    eventually(lambda: proxy.messages("delivered"))
    metrics = get(proxy.admin_url("/metrics")).body.decode()
    for line in ('rmproxy_accepted_total{endpoint="orders"} 2',
                 'rmproxy_messages{endpoint="orders",state="dead"} 1',
                 'rmproxy_delivery_latency_seconds_bucket{endpoint="orders",le="+Inf"} 1'):
        assert line in metrics.splitlines()
    used = set(re.findall(r"rmproxy_\w+", (ROOT / "conf/alerts.yml").read_text()))
    assert used and used <= set(re.findall(r"^rmproxy_\w+", metrics, re.MULTILINE))


@needs_promtool
def test_promtool_accepts_the_metrics_and_the_alert_rules(proxy):
    subprocess.run(["promtool", "check", "metrics"], input=get(proxy.admin_url("/metrics")).body,
                   check=True)
    subprocess.run(["promtool", "check", "rules", ROOT / "conf/alerts.yml"], check=True)
