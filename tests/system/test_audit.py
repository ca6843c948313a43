"""The audit trail: what it says of messages and of operators, and what it outlasts."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

from message_box import WORDS, order, publish, publisher, sinks, subscriber
from support import (ROOT, Message, RmClient, answers, call, echo, endpoint, eventually, plain,
                     post, submit)
from support.cluster import one_way
from support.envelopes import orders_body
from support.proof import CALLERS, prove_order_after

RECORDS_ORDER_IDS = WORDS + '[audit]\nproperties = ["order_id"]\n'
OPERATORS = '[admin]\noperators = ["alice", "bob"]\n'
TRACE_ID = "0af7651916cd43dd8448eb211c80319c"


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def entries(proxy, value, *options):
    result = proxy.command("audit", "--search", value, "--json", *options)
    found = json.loads(result.stdout)["entries"]
    assert result.returncode == (0 if found else 1), result.stderr
    return found


def events(proxy, value, *options):
    return [entry["event"] for entry in entries(proxy, value, *options)]


def deliver(proxy, key, path="/orders"):
    call(proxy.url(path), submit(key), headers={"Idempotency-Key": key})
    eventually(lambda: events(proxy, key), equals=["accepted", "delivered"])


def acting_as(proxy, name):
    file = proxy.folder / f"{name}.token"
    file.write_text(proxy.command("token", "--name", name).stdout)
    return lambda *arguments: proxy.command(*arguments, "--token-file", file)


def test_an_order_is_proved_after_later_messages_and_a_kill(rig):
    assert prove_order_after(rig, 20 * CALLERS).acceptances == 20


def test_a_delivery_is_found_by_all_that_names_it_and_holds_no_secret(rig, service):
    proxy = rig.proxy(RECORDS_ORDER_IDS
                      + endpoint(service.url + "?api_key=hunter2", exchange="one-way"))
    body = order("PO-5003", text="confidential")
    sent = call(proxy.url(), body, headers={
        "Idempotency-Key": "key-1", "traceparent": f"00-{TRACE_ID}-b7ad6b7169203331-01",
        "Authorization": "Bearer opensesame"})
    eventually(lambda: events(proxy, "key-1"), equals=["accepted", "delivered"])
    accepted, delivered = entries(proxy, "key-1")
    assert accepted["sha256"] == sha256(body.xml) and accepted["address"] == "127.0.0.1"
    assert (delivered["status"], delivered["attempts"]) == (202, 1)
    assert delivered["url"].startswith(service.url + "?api_key=")
    assert delivered["message_id"] == service.requests[0].message_id

    for value, member in [("5003", "properties"), ("order_id=PO-5003", "properties"),
                          (TRACE_ID, "traceparent"), (accepted["sha256"].upper(), "sha256"),
                          (delivered["message_id"], "message_id"),
                          (accepted["message"], "message")]:
        found = entries(proxy, value)
        assert [each["id"] for each in found] == [accepted["id"], delivered["id"]], value
        assert {each["matched"] for each in found} - {None} == {member}
    assert entries(proxy, "key-") == entries(proxy, "order_id") == []
    assert "PO-5003" in proxy.command("audit").stdout

    stored = b"".join(file.read_bytes() for file in (proxy.folder / "data/audit").iterdir())
    assert b"PO-5003" in stored
    for secret in ["hunter2", "opensesame", "confidential", sent.headers["Location"][-32:]]:
        assert secret.encode() not in stored


def test_the_documented_command_gives_the_digest_of_what_was_sent_and_received(rig, service):
    proxy = rig.proxy(one_way(service))
    message = plain(submit("two\r\nlines &amp; é"))
    post(proxy.url(), message)
    eventually(lambda: service.requests)
    recipe, = (line for line in (ROOT / "docs/audit.md").read_text().splitlines()
               if line.startswith("    perl"))
    for envelope in [message.body, service.requests[0].body]:
        (proxy.folder / "order.xml").write_bytes(envelope)
        digest = subprocess.check_output(recipe, shell=True, cwd=proxy.folder, text=True).split()[0]
        assert entries(proxy, digest)[0]["matched"] == "sha256"


def test_each_attachment_has_a_digest(rig, service):
    proxy = rig.proxy(one_way(service))
    parts = ["small", "large " * 60_000]
    body = b"--b\r\nContent-Type: text/xml\r\n\r\n" + plain(submit("a")).body + "".join(
        f"\r\n--b\r\nContent-ID: <{len(part)}>\r\n\r\n{part}" for part in parts).encode()
    post(proxy.url(), Message(body + b"\r\n--b--\r\n",
                              {"Content-Type": 'multipart/related; boundary=b; type="text/xml"'}))
    accepted = entries(proxy, sha256(parts[1]))[0]
    assert accepted["attachments_sha256"] == [sha256(part) for part in parts]
    assert accepted["sha256"] == sha256(submit("a").xml)


def test_a_call_has_its_answer_and_a_reliable_hop_its_numbers(rig, service, partner):
    proxy = rig.proxy(endpoint(service.url, "calls")
                      + endpoint(partner.url, accept="reliable", send="reliable",
                                 exchange="one-way"))
    call(proxy.url("/calls"), echo("hello"))
    accepted, replied = entries(proxy, "calls")
    assert (accepted["kind"], replied["event"], replied["status"]) == ("request", "replied", 200)
    assert replied["sha256"] == sha256(orders_body("EchoResponse", "hello").xml)

    client = RmClient(proxy.url()).open()
    client.send(submit("a"))
    eventually(lambda: events(proxy, client.sequence), equals=["accepted", "delivered"])
    accepted, delivered = entries(proxy, client.sequence)
    assert (accepted["number"], delivered["number"], delivered["url"]) == (1, 1, partner.url)
    assert delivered["sequence"] not in [None, client.sequence]


def test_a_published_message_is_followed_to_each_subscriber(rig):
    first, second = sinks(rig, 2)
    proxy = rig.proxy(RECORDS_ORDER_IDS + publisher() + subscriber("first", first.url)
                      + subscriber("second", second.url))
    publish(proxy, order("PO-7"))
    eventually(lambda: {(each["endpoint"], each.get("url")) for each in entries(proxy, "PO-7")},
               equals={("orders", None), ("first", first.url), ("second", second.url)})


def assert_names_operators(proxy, service):
    service.script(answers.fault("Sender", "no such city"))
    call(proxy.url(), submit("a"), headers={"Idempotency-Key": "key"})
    eventually(lambda: events(proxy, "key"), equals=["accepted", "dead"])
    dead = entries(proxy, "key")[1]
    assert "no such city" in dead["cause"]
    alice, bob = acting_as(proxy, "alice"), acting_as(proxy, "bob")
    assert alice("discard", dead["message"]).returncode == 0
    assert bob("restore", "--state", "discarded").returncode == 0
    eventually(lambda: events(proxy, "key"),
               equals=["accepted", "dead", "discarded", "action", "action", "delivered"])
    assert [each.get("operator") for each in entries(proxy, "key")[3:5]] == ["alice", "bob"]
    assert proxy.command("pause", "orders").returncode == 0
    paused, = entries(proxy, "admin")
    assert paused["endpoint"] == "orders" and "is paused" in paused["text"]

    new = json.loads(alice("resend", dead["message"], "--json").stdout)["id"]
    resent, = entries(proxy, new)
    assert (resent["resent_from"], resent["sha256"]) == (dead["message"], sha256(submit("a").xml))


def test_actions_bear_the_name_of_the_token_until_it_is_withdrawn(rig, service):
    proxy = rig.proxy(OPERATORS + one_way(service))
    assert_names_operators(proxy, service)
    alice, bob = acting_as(proxy, "alice"), acting_as(proxy, "bob")
    assert acting_as(proxy, "carol")("resume", "orders").returncode == 3
    proxy.configure(OPERATORS.replace(', "bob"', "") + one_way(service))
    assert alice("reload").returncode == 0
    assert bob("resume", "orders").returncode == 3
    assert entries(proxy, "alice")[-1]["text"] == "a reload is asked for"


def test_any_node_has_the_whole_trail_even_of_one_that_was_killed(cluster, service):
    single = cluster.rig.proxy(one_way(service))
    deliver(single, "before the cluster")
    single.stop()
    single.configure(f'[store]\nurl = "{cluster.postgres.url}"\n' + one_way(service))
    assert single.command("store", "migrate").returncode == 0

    cluster.start(OPERATORS + one_way(service), count=2)
    other = cluster.other()
    assert_names_operators(other, service)
    cluster.owner().kill()
    assert events(other, "before the cluster") == ["accepted", "delivered"]
    assert "dead" in events(other, "key")


def test_it_outlasts_a_rename_a_backup_and_a_salvage(rig, service):
    proxy = rig.proxy(one_way(service))
    deliver(proxy, "first")
    backup = Path(proxy.command("store", "backup").stdout.split()[-1])
    proxy.configure(endpoint(service.url, "sales", path="/orders", exchange="one-way"))
    assert proxy.command("reload").returncode == 0
    deliver(proxy, "second")
    assert [each["endpoint"] for each in entries(proxy, "sales")] == ["sales"] * 4
    assert events(proxy, "first", "--folder", backup / "audit") == ["accepted", "delivered"]
    assert events(proxy, "second", "--folder", backup / "audit") == []

    proxy.kill()
    assert proxy.command("store", "salvage", "data", "saved").returncode == 0
    shutil.rmtree(proxy.folder / "data")
    (proxy.folder / "saved").rename(proxy.folder / "data")
    assert events(proxy.start(), "sales") == ["accepted", "delivered"] * 2


def test_damage_is_told_and_costs_only_what_it_touches(rig, service):
    proxy = rig.proxy(one_way(service))
    deliver(proxy, "first")
    deliver(proxy, "second")
    proxy.stop()
    file, = (proxy.folder / "data/audit").iterdir()
    file.write_bytes(file.read_bytes().replace(b"first", b"worst"))
    assert "audit trail" in proxy.command("store", "check", "data").stdout
    found = proxy.start().command("audit", "--search", "second")
    assert found.returncode == 4 and "damaged" in found.stderr and "delivered" in found.stdout
    assert "no such entry" in proxy.command("audit", "--search", "worst").stdout


def test_it_can_be_turned_off_and_its_settings_are_checked(rig, service):
    proxy = rig.proxy("[audit]\nenabled = false\n" + one_way(service))
    call(proxy.url(), submit("a"))
    eventually(lambda: proxy.messages("delivered"))
    assert "enabled is false" in proxy.command("audit").stderr
    assert not (proxy.folder / "data/audit").exists()
    proxy.configure('[audit]\nproperties = ["nope"]\n[admin]\noperators = ["a b"]\n')
    errors = proxy.command("check", proxy.config).stderr
    assert "there is no [property.nope]" in errors and "only ASCII letters" in errors


def test_a_busy_endpoint_does_not_erase_the_history_of_a_quiet_one(rig, service):
    proxy = rig.proxy("[retention]\nhistory_messages = 6\n" + one_way(service, "quiet", "busy"))

    def send(name, count):
        before = len(service.requests)
        for number in range(count):
            call(proxy.url("/" + name), submit(str(number)))
        eventually(lambda: len(service.requests), equals=before + count)

    def history():
        return sorted(each["endpoint"] for each in proxy.messages("delivered"))
    send("quiet", 2)
    proxy.restart()
    send("busy", 12)
    eventually(history, equals=["busy"] * 4 + ["quiet"] * 2)
