"""Finding messages by what they hold, and dead letters by what their causes have in common."""

import json
from urllib.parse import quote

import pytest

from support import Body, RmClient, answers, call, endpoint, eventually, submit
from support.cluster import one_way

BODIES = {
    "71 and 72": ("<a>\n    71\n    and 72\n  </a>", "<a> in its Body: 71 and 72"),
    "<73>": ("<a><![CDATA[<7]]>3&gt;</a>", "<a> in its Body: <73>"),
    "Bø & Sønn": ("<a>B&#248; &amp; S&#xF8;nn</a>", "<a> in its Body: Bø & Sønn"),
    "5003": ("<a><b/><ref>PO-5003</ref></a>", "part of <ref> in its Body: PO-5003"),
    "it's": ("<a x='>' no=\"it&apos;s\"/>", "no of <a> in its Body: it's"),
    "7500": (f"<a><b>{'x' * 300_000}</b><c>17500</c><d>7500</d></a>", "<d> in its Body: 7500"),
}


@pytest.fixture
def proxy(rig, service):
    return rig.proxy(endpoint(service.url, accept="either", exchange="one-way"))


def hits(proxy, term):
    found = json.loads(proxy.command("messages", "--search", term, "--json").stdout)["messages"]
    return [message["matched"]["text"] for message in found]


def assert_finds_each_value(proxy):
    for xml, _ in BODIES.values():
        assert call(proxy.url(), Body(xml, "a:b")).status == 202
    for term, (_, words) in BODIES.items():
        assert hits(proxy, term) == [words]
    assert hits(proxy, "ref") == hits(proxy, "xmlsoap") == []


def test_a_value_is_found_however_it_is_written(proxy):
    assert_finds_each_value(proxy)
    proxy.stop()
    exported, = proxy.command("store", "export", "--search", "5003").stdout.splitlines()
    assert "PO-5003" in exported


def test_a_value_is_found_however_it_is_written_in_a_cluster(cluster, service):
    cluster.start(one_way(service), count=2)
    node = cluster.other()
    assert_finds_each_value(node)
    some = [message["id"] for message in node.api("messages")["messages"]][:2]
    assert [each["id"] for each in node.api("messages?ids=1," + ",".join(some))["messages"]] == some


def test_a_search_cannot_guess_a_secret(proxy):
    call(proxy.url(), Body("<a apiKey='hunter2'><user>hugo</user>"
                           "<Password><p>hunter2</p></Password>"
                           "<b><![CDATA[<password>hunter2</password>]]></b>"
                           "<c>user=hugo;password=hunter2</c></a>", "a:b"))
    assert hits(proxy, "hunt") == [] and hits(proxy, "hugo") == ["<user> in its Body: hugo"]
    assert "hunter2" not in hits(proxy, "user=")[0]


def test_the_command_says_what_matched_and_names_endpoints_and_sequences(proxy):
    client = RmClient(proxy.url()).open()
    client.send(submit("a"))
    [message] = proxy.api("messages")["messages"]
    assert "only the proxy's own id" in proxy.command("messages", "--search", message["id"]).stdout
    shown = proxy.command("messages", "--search", "orde").stdout
    assert "Endpoint orders: ok" in shown and client.sequence in shown


def test_causes_that_differ_only_in_what_they_name_are_one_group(proxy, service):
    service.answer = lambda request: answers.fault("Sender", request.text)(request)
    alike = ["order 17 of 'Ann Lee' isn't open", "order PO-18 of 'O'Neil' isn't open"]
    for reason in [*alike, "order 19 is closed"]:
        call(proxy.url(), submit(reason))
    eventually(lambda: len(proxy.messages("dead")), equals=3)
    common, rare = (group["cause"] for group in proxy.api("causes")["causes"])
    assert common == "the receiver answered HTTP 500 with a Sender fault: order * of '*' isn't open"
    assert rare.endswith("order 19 is closed") and common in proxy.command("status").stdout
    assert len(proxy.api("messages?cause=" + quote(common))["messages"]) == 2
