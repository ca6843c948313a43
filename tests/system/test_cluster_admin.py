"""What an operator sees of a cluster, and does to it, through any node."""

import itertools
import json

from support import RmClient, answers, call, eventually, submit
from support.cluster import one_way


def test_any_node_shows_and_acts_on_the_whole_cluster(cluster, service):
    service.answer = answers.fault("Sender")
    names = ["a", "b", "c"]
    nodes = cluster.start(one_way(service, *names, accept="either"), count=3)
    for name, number in itertools.product(names, range(3)):
        call(nodes[0].url("/" + name), submit(f"{name}{number}"))
        RmClient(nodes[1].url("/" + name)).open()
    node = nodes[2]
    eventually(lambda: len(node.messages("dead")), equals=9)

    def pages(path):
        rows, after = [], ""
        while after is not None:
            page = node.api(f"{path}&limit=2&after={after}")
            rows += [int(row["id"]) for row in page[path.split("?")[0]]]
            after = page["next"]
        return rows
    ids = pages("messages?state=dead")
    assert len(ids) == 9 and ids == sorted(set(ids)) == pages("messages?order=newest")[::-1]
    assert len(set(pages("sequences?endpoint="))) == 9
    assert [cause["count"] for cause in node.api("causes")["causes"]] == [3, 3, 3]
    eventually(lambda: node.api("trends")["points"])
    for name in names:
        found, = node.api(f"messages?search={name}1")["messages"]
        assert f">{name}1<" in node.api("messages/" + found["id"])["body"]
        named, = node.api("messages?search=" + found["message_id"])["messages"]
        assert (named["id"], named["matched"]["by"]) == (found["id"], "message_id")
    assert node.admin("/api/messages/7").status == 404
    shown = node.command("status").stdout
    assert all(each.url("") in shown for each in nodes)

    service.answer = answers.accept
    node.api(f"messages/{ids[0]}/retry", "POST")
    count = json.loads(node.command("retry", "--state", "dead", "--dry-run", "--json").stdout)
    assert count["changed"] == 8 == len(node.messages("dead"))
    job = json.loads(node.command("retry", "--state", "dead", "--json").stdout)
    assert (job["state"], job["changed"]) == ("done", 8)
    eventually(lambda: len(node.messages("delivered")), equals=9)
    assert "pg_dump" in node.command("store", "backup").stderr


def test_a_pause_with_an_end_moves_with_its_endpoint(cluster, service):
    cluster.start(one_way(service), count=2)
    owner, other = cluster.owner(), cluster.other()
    call(other.url(), submit("a"))
    eventually(lambda: other.messages("delivered"))
    assert other.command("pause", "orders", "--for", "2h").returncode == 0
    end = other.status()["paused_until"]
    owner.stop()
    eventually(lambda: [(each["health"], each["paused_until"])
                        for each in other.api("status")["endpoints"]], equals=[("paused", end)])


def test_every_answer_of_the_api_has_what_a_single_proxys_has(rig, cluster, service):
    toml = one_way(service, "a", "b")
    single, (node, _) = rig.proxy(toml), cluster.start(toml, count=2)
    paths = [route["path"].removeprefix("/api/") for route in single.api("")["routes"][1:]
             if route["method"] == "GET" and route["path"].islower()]
    assert "status" in paths
    for path in paths:
        assert node.api(path).keys() >= single.api(path).keys(), path


def test_a_list_is_refused_rather_than_cut_short_while_a_node_is_lost(cluster, service):
    cluster.start(one_way(service), count=2)
    other = cluster.other()
    cluster.owner().kill()
    assert other.admin("/api/messages").status == 503
    status = json.loads(other.command("status", "--json").stdout)
    assert (status["healthy"], status["unserved"]) == (False, ["orders"])
    assert sorted(node["state"] for node in status["nodes"]) == ["serving", "silent"]


def test_the_messages_of_a_removed_endpoint_stay_in_view(cluster, service):
    service.down()
    node, = cluster.start(one_way(service))
    call(node.url(), submit("a"))
    node.stop()
    node, = cluster.start(one_way(service, "spare"))
    eventually(lambda: {each["name"]: each["health"] for each in node.api("status")["endpoints"]},
               equals={"orders": "removed", "spare": "ok"})
    service.up()
    cluster.prepare(one_way(service)).start()
    eventually(lambda: service.texts, equals=["a"])
