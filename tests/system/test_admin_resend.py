"""Mending a message and sending it again, and downloading it."""

import email
import json

import pytest

from message_box import WORDS, order, publish, publisher, sinks, subscriber
from support import Body, Message, answers, call, echo, endpoint, eventually, plain, post, submit
from support.cluster import one_way


def forward(rig, service, **settings):
    return rig.proxy(endpoint(service.url, exchange="one-way", **settings))


def only(proxy, state):
    [message] = eventually(lambda: proxy.messages(state))
    return message["id"]


def mend(proxy, message, old, new):
    file = proxy.folder / "mended.xml"
    assert proxy.command("download", message, file, "--envelope").returncode == 0
    assert file.stat().st_mode & 0o077 == 0
    file.write_text(file.read_text().replace(old, new))
    return proxy.command("resend", message, "--body", file, "--json")


def assert_mends_a_dead_letter(proxy, service):
    service.script(answers.fault("Sender", "bad", detail="<line>3</line><password>pw12</password>"))
    call(proxy.url(), submit("wrnog"), headers={"X-Tenant": "7", "Idempotency-Key": "k"})
    old = only(proxy, "dead")
    assert "<line>3</line><password>(hidden)" in proxy.command("messages", old).stdout

    new = json.loads(mend(proxy, old, "wrnog", "right").stdout)["id"]
    assert only(proxy, "delivered") == new and only(proxy, "discarded") == old
    first, second = service.requests
    assert (second.text, second.action, second.headers["X-Tenant"]) == ("right", first.action, "7")
    assert second.message_id != first.message_id
    assert second.headers["Idempotency-Key"] != first.headers["Idempotency-Key"]
    assert proxy.api(f"messages/{new}")["resent_from"] == old
    assert proxy.api(f"messages/{old}")["resent_as"] == [new]
    assert "its state is discarded" in proxy.command("resend", old).stderr


def test_a_dead_letter_is_mended_and_goes_as_a_new_message(rig, service):
    assert_mends_a_dead_letter(forward(rig, service), service)


def test_a_dead_letter_is_mended_through_any_node(cluster, service):
    cluster.start(one_way(service), count=2)
    assert_mends_a_dead_letter(cluster.other(), service)


def test_a_reliable_partners_fault_shows_its_detail(rig, partner):
    proxy = forward(rig, partner, send="reliable")
    call(proxy.url(), submit("a"))
    only(proxy, "delivered")
    partner.script(answers.fault("Sender", "bad", detail="<line>3</line>"))
    call(proxy.url(), submit("b"))
    story = proxy.api("messages/" + only(proxy, "dead"))["story"]
    assert [event["detail"] for event in story] == [None, "<line>3</line>", None]


@pytest.mark.parametrize("restart", [False, True])
def test_a_mended_message_takes_the_place_of_one_that_blocks_its_lane(rig, service, restart):
    service.script(answers.fault("Sender"))
    proxy = forward(rig, service, stop_on_failure=True)
    for text in ("wrnog", "next"):
        call(proxy.url(), submit(text))
    old = only(proxy, "dead")
    proxy.api("endpoints/orders/pause", "POST")
    mend(proxy, old, "wrnog", "right")
    if restart:
        proxy.restart(kill=True)
    proxy.api("endpoints/orders/resume", "POST")
    eventually(lambda: service.texts, equals=["wrnog", "right", "next"])


def test_attachments_are_downloaded_and_kept_by_a_resend_across_a_kill(rig, service):
    proxy = forward(rig, service)
    attachment = bytes(range(256)) * 1200
    parts = (b"--b\r\nContent-Type: text/xml\r\n\r\n" + plain(submit("wrnog")).body
             + b"\r\n--b\r\nContent-ID: <scan>\r\n\r\n" + attachment + b"\r\n--b--\r\n")
    multipart = 'multipart/related; type="text/xml"; boundary=b'
    post(proxy.url(), Message(parts, {"Content-Type": multipart}))
    old = only(proxy, "delivered")
    proxy.command("download", old, "whole.eml")
    whole = (proxy.folder / "whole.eml").read_bytes()
    assert attachment in whole and len(email.message_from_bytes(whole).get_payload()) == 2

    proxy.api("endpoints/orders/pause", "POST")
    assert proxy.command("resend", old).returncode == 0
    assert mend(proxy, old, "wrnog", "right").returncode == 0
    proxy.restart(kill=True)
    proxy.api("endpoints/orders/resume", "POST")
    eventually(lambda: len(proxy.messages("delivered")), equals=3)
    assert [(attachment in each.body, b">right<" in each.body) for each in service.requests] == [
        (True, False), (True, False), (True, True)]
    assert len(proxy.api(f"messages/{old}")["resent_as"]) == 2


def test_a_resent_call_keeps_its_reply_and_a_reply_is_not_resent(rig, service):
    proxy = rig.proxy(endpoint(service.url))
    call(proxy.url(), echo("a"))
    new = proxy.api(f"messages/{only(proxy, 'replied')}/resend", "POST")["id"]
    reply = eventually(lambda: proxy.api(f"messages/{new}")["reply"])
    assert ">a<" in proxy.api(f"messages/{reply}")["body"]
    assert "it is a reply" in proxy.command("resend", reply).stderr


def test_a_subscribers_copy_is_resent_to_it_alone(rig):
    north, south = sinks(rig, 2)
    north.script(answers.fault("Sender"))
    proxy = rig.proxy(WORDS + publisher() + subscriber("north", north.url)
                      + subscriber("south", south.url))
    publish(proxy, order("1", text="wrnog"))
    mend(proxy, only(proxy, "dead"), "wrnog", "right")
    eventually(lambda: len(proxy.messages("delivered")), equals=2)
    assert (north.texts, south.texts) == (["wrnog", "right"], ["wrnog"])


def test_what_is_no_whole_envelope_is_refused_and_so_is_the_read_only_token(rig, service):
    proxy = forward(rig, service)
    call(proxy.url(), Body("<a><Password>hunter2</Password></a>", "a:b"))
    old = only(proxy, "delivered")
    file = proxy.folder / "mended.xml"
    for content, cause in [("", "is empty"), ("<a/>", "whole SOAP envelope"),
                           (plain(submit("a"), "1.2").body.decode(), "version of SOAP"),
                           (proxy.api(f"messages/{old}")["body"], "mend a download")]:
        file.write_text(content)
        assert cause in proxy.command("resend", old, "--body", file).stderr

    reader = proxy.folder / "reader.token"
    reader.write_text(proxy.command("token", "--read-only").stdout)
    for command in (["resend", old], ["download", old, "copy.xml"]):
        assert "read-only" in proxy.command(*command, "--token-file", reader).stderr
    assert len(proxy.api("messages")["messages"]) == 1 and not (proxy.folder / "copy.xml").exists()
