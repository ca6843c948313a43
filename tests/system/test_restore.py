"""A store that is older than what partners have seen: a backup, a copy, a dump or a standby."""

import json
import shutil

import pytest

from support import (ROOT, Dialect, Message, RmClient, answers, call, echo, endpoint, eventually,
                     submit)
from support.cluster import one_way

QUICK = {"acknowledgement_interval": 100, "base_retransmission_interval": 200}
FLAG = "Rmproxy-Redelivery"
OLDER_THAN_REPLIES = "the store is older than the replies that a caller has received"


def back_up(proxy):
    made = proxy.command("store", "backup", "--json")
    assert made.returncode == 0, made.stderr
    return shutil.move(json.loads(made.stdout)["path"], proxy.folder / "older")


def copy_folder(proxy):
    proxy.stop()
    older = shutil.copytree(proxy.folder / "data", proxy.folder / "older")
    proxy.start()
    return older


def restore(proxy, older):
    proxy.stop()
    shutil.rmtree(proxy.folder / "data")
    shutil.move(older, proxy.folder / "data")
    proxy.start()


def send(proxy, name, count):
    texts = [f"{name} {number}" for number in range(count)]
    for text in texts:
        assert call(proxy.url(), submit(text)).status == 202
    return texts


def ids(proxy, state):
    return [int(message["id"]) for message in proxy.messages(state)]


def flags(requests):
    return [(each.text, each.headers.get(FLAG)) for each in requests]


def settle(proxy):
    eventually(lambda: proxy.status()["backlog"], equals=0)


@pytest.mark.parametrize("keep", [back_up, copy_folder])
@pytest.mark.parametrize("policy", [{"version": "1.0"}, {"version": "1.1"},
                                    {"acknowledgement_address": "callback"}])
def test_all_that_is_sent_after_a_restore_arrives(rig, partner, keep, policy):
    proxy = rig.proxy(endpoint(partner.url, send="reliable", exchange="one-way",
                               policy=QUICK | policy))
    texts = send(proxy, "kept", 10)
    settle(proxy)
    older = keep(proxy)
    texts += send(proxy, "forgotten", 50)
    settle(proxy)

    restore(proxy, older)
    texts += send(proxy, "new", 80)

    eventually(lambda: partner.texts, equals=texts)
    assert "the store is older than what the partner has received" in proxy.log


def test_a_partner_that_does_not_say_what_it_has_gets_a_new_sequence(rig):
    def ignore_ack_requests(request):
        is_bare = request.kind == "AckRequested"
        return Message(status=202) if is_bare else partner.handle(request)
    partner = rig.rm_server()
    partner.answer = ignore_ack_requests
    proxy = rig.proxy(endpoint(partner.url, send="reliable", exchange="one-way"))
    texts = send(proxy, "kept", 2)
    settle(proxy)
    older = back_up(proxy)
    texts += send(proxy, "forgotten", 1)
    settle(proxy)

    restore(proxy, older)
    texts += send(proxy, "new", 3)

    eventually(lambda: partner.texts, equals=texts)


def test_a_plain_restart_keeps_its_sequence(rig, partner):
    proxy = rig.proxy(endpoint(partner.url, send="reliable", exchange="one-way"))
    texts = send(proxy, "before", 2)
    settle(proxy)
    proxy.restart(kill=True)
    texts += send(proxy, "after", 2)
    eventually(lambda: partner.texts, equals=texts)
    assert len(partner.sequences) == 1


@pytest.mark.parametrize("keep", [back_up, copy_folder])
def test_a_call_after_a_restore_gets_its_own_reply(rig, partner, keep):
    proxy = rig.proxy(endpoint(partner.url, send="reliable"))
    assert call(proxy.url(), echo("kept")).text == "kept"
    older = keep(proxy)
    assert call(proxy.url(), echo("forgotten")).text == "forgotten"
    restore(proxy, older)
    assert call(proxy.url(), echo("new")).text == "new"


def test_a_reply_to_another_request_is_kept_and_not_handed_to_the_caller(rig, partner):
    def misdirected(request):
        reply = partner.handle(request)
        body = reply.body.replace(request.message_id.encode(), b"urn:another:request")
        return Message(body.replace(b"mine", b"theirs"), reply.headers.items(), reply.status)
    partner.script(partner.handle, misdirected)
    proxy = rig.proxy(endpoint(partner.url, send="reliable", policy=QUICK))
    assert b"outcome unknown" in call(proxy.url(), echo("mine")).body
    assert len(proxy.messages("unmatched")) == 1


def test_what_a_backup_holds_is_flagged_and_no_id_is_given_twice(rig, service):
    proxy = rig.proxy(endpoint(service.url, exchange="one-way"))
    proxy.command("pause", "orders")
    send(proxy, "queued", 1)
    older = back_up(proxy)
    proxy.restart()
    proxy.command("resume", "orders")
    send(proxy, "forgotten", 1)
    settle(proxy)
    issued = max(ids(proxy, "delivered"))

    restore(proxy, older)
    proxy.restart()
    send(proxy, "new", 1)
    assert max(ids(proxy, "queued")) > issued
    proxy.command("resume", "orders")

    eventually(lambda: flags(service.requests[2:]), equals=[("queued 0", "1"), ("new 0", None)])


def test_a_copy_gives_no_id_twice(rig, service):
    proxy = rig.proxy(one_way(service))
    older = copy_folder(proxy)
    send(proxy, "forgotten", 3)
    settle(proxy)
    issued = ids(proxy, "delivered")

    restore(proxy, older)
    send(proxy, "new", 1)
    settle(proxy)

    assert max(issued) < min(ids(proxy, "delivered")) < 2 ** 48


def test_one_partners_word_flags_all_that_waited_in_a_copy(rig, service, partner):
    proxy = rig.proxy(endpoint(partner.url, send="reliable", exchange="one-way")
                      + one_way(service, "paused"))
    proxy.command("pause", "paused")
    assert call(proxy.url("/paused"), submit("waited")).status == 202
    send(proxy, "kept", 1)
    eventually(lambda: ids(proxy, "delivered"))
    older = copy_folder(proxy)
    send(proxy, "forgotten", 1)
    eventually(lambda: len(partner.texts), equals=2)

    restore(proxy, older)
    eventually(lambda: "the store is older" in proxy.log)
    assert call(proxy.url("/paused"), submit("new")).status == 202
    proxy.command("resume", "paused")

    eventually(lambda: flags(service.requests), equals=[("waited", "1"), ("new", None)])


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_caller_with_replies_that_a_copy_never_gave_loses_its_sequence(rig, service, version):
    proxy = rig.proxy(endpoint(service.url, accept="reliable"))
    client, bystander = (RmClient(proxy.url(), Dialect(version), offer=True).open() for _ in "ab")
    client.send(echo("kept"))
    bystander.send(echo("kept"))
    older = copy_folder(proxy)
    assert client.send(echo("forgotten")).number == 2

    restore(proxy, older)

    for _ in range(2):
        assert client.send(echo("refused")).fault_code == "UnknownSequence"
    assert proxy.log.count(OLDER_THAN_REPLIES) == 1
    assert bystander.send(echo("goes on")).number == 2
    assert "refused" not in service.texts


def test_a_request_that_a_copy_answers_anew_does_not_hide_that_it_is_old(rig, service):
    proxy = rig.proxy(endpoint(service.url, accept="reliable", reply_timeout="100ms"))
    client = RmClient(proxy.url(), offer=True).open()
    proxy.command("pause", "orders")
    client.send(echo("waited"))
    older = copy_folder(proxy)
    proxy.command("resume", "orders")
    eventually(lambda: client.send(echo("waited"), 1).number)

    restore(proxy, older)
    proxy.command("resume", "orders")
    eventually(lambda: proxy.messages("unconfirmed"))

    assert client.send(echo("refused")).fault_code == "UnknownSequence"


def called_back(rig, service, acknowledges):
    """A proxy, and a caller that has had one reply at its own address."""
    def take(request):
        client.absorb(request)
        if client.replies and acknowledges:
            client.send_ack()
        return answers.accept(request)
    listener = rig.service(take)
    proxy = rig.proxy(endpoint(service.url, accept="reliable", allow_callbacks=[listener.url]))
    client = RmClient(proxy.url(), offer=True, reply_to=listener.url)
    client.acknowledge_replies = False
    client.create()
    eventually(lambda: client.sequence)
    client.send(echo("kept"))
    eventually(lambda: proxy.messages("delivered") if acknowledges else client.replies)
    return proxy, client


def test_a_caller_with_an_address_is_asked_what_replies_it_has(rig, service):
    proxy, client = called_back(rig, service, acknowledges=True)
    older = copy_folder(proxy)
    client.send(echo("forgotten"))
    eventually(lambda: len(proxy.messages("delivered")), equals=2)
    restore(proxy, older)
    eventually(lambda: OLDER_THAN_REPLIES in proxy.log)


@pytest.mark.parametrize("acknowledges", [True, False])
def test_a_plain_restart_keeps_the_sequence_of_replies(rig, service, acknowledges):
    proxy, client = called_back(rig, service, acknowledges)
    proxy.restart()
    client.send(echo("new"))
    eventually(lambda: [reply.text for reply in client.replies.values()], equals=["kept", "new"])


@pytest.mark.parametrize("means", ["dump", "standby"])
def test_a_database_that_was_put_back_knows_it(cluster, postgres, service, means):
    node, = cluster.start(one_way(service))
    node.command("pause", "orders")
    send(node, "waited", 1)
    node.stop()
    older = postgres.dump() if means == "dump" else postgres.copy()
    node.start()
    cluster.settle()
    node.command("resume", "orders")
    send(node, "forgotten", 1)
    settle(node)
    issued = ids(node, "delivered")
    node.stop()
    assert "the database is a copy" not in node.log

    if means == "dump":
        postgres.read_in(older)
    else:
        postgres.put_back_as_standby(older)
        assert postgres.sql("SELECT pg_promote()") == "t"
    node.start()
    cluster.settle()
    send(node, "new", 1)
    assert max(ids(node, "queued")) > max(issued)
    node.command("resume", "orders")

    eventually(lambda: flags(service.requests),
               equals=[("waited 0", None), ("forgotten 0", None), ("waited 0", "1"),
                       ("new 0", None)])
    assert node.log.count("the database is a copy") == 1


def test_a_backup_ends_the_sequences_of_callers_and_does_so_once(rig, service):
    proxy = rig.proxy(endpoint(service.url, accept="reliable", exchange="one-way"))
    client = RmClient(proxy.url(), Dialect()).open()
    client.deliver(submit("kept"))
    settle(proxy)
    older = back_up(proxy)
    client.deliver(submit("forgotten"))
    settle(proxy)

    restore(proxy, older)
    assert b"UnknownSequence" in client.send(submit("refused")).body
    successor = RmClient(proxy.url(), Dialect()).open()
    proxy.restart()
    successor.deliver(submit("new"))

    eventually(lambda: service.texts, equals=["kept", "forgotten", "new"])


@pytest.mark.timing
def test_a_copy_does_not_hold_a_live_callers_messages_for_ever(rig, service):
    proxy = rig.proxy(endpoint(service.url, accept="reliable", exchange="one-way",
                               policy={"inactivity_timeout": 1200}))
    client = RmClient(proxy.url(), Dialect()).open()
    client.deliver(submit("kept"))
    settle(proxy)
    older = copy_folder(proxy)
    client.deliver(submit("forgotten"))
    settle(proxy)

    restore(proxy, older)
    client.deliver(submit("new"))
    eventually(lambda: not client.request_ack().fault and "long been missing" in proxy.log)
    assert "new" not in service.texts

    eventually(lambda: client.request_ack().fault, timeout=20)
    eventually(lambda: service.texts, equals=["kept", "forgotten", "new"])
    assert "message 2 never came" in proxy.log


def test_a_backup_starts_while_a_partners_wsdl_is_out_of_reach(rig, service):
    service.documents["/orders?wsdl"] = (ROOT / "wsdl/orders.wsdl").read_text()
    proxy = rig.proxy(endpoint(service.url, wsdl=service.url + "?wsdl", send="plain"))
    older = back_up(proxy)
    service.down()
    restore(proxy, older)
    assert call(proxy.url(), submit("one-way, as the kept WSDL says")).status == 202
