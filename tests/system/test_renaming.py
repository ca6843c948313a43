"""An endpoint that gets another name keeps all that it has stored."""

import pytest

from message_box import (CONVERSATION, WORDS, amend, order, publish, publisher, sinks, subscriber,
                         where)
from support import Dialect, RmClient, answers, call, echo, endpoint, eventually, get, submit
from support.reloading import reload
from support.wcf import notify
from support.wcf.calling import Caller


def orders_as(name, target, **settings):
    return endpoint(target, name, **{"path": "/orders", "exchange": "one-way"} | settings)


def send_keyed(proxy, text="keyed", path="/orders"):
    response = call(proxy.url(path), submit(text), headers={"Idempotency-Key": text})
    assert response.status == 202
    return response.headers["Location"]


def names(proxy):
    return [each["name"] for each in proxy.api("status")["endpoints"]]


@pytest.mark.parametrize("restart", [False, True], ids=["reload", "restart"])
def test_a_rename_changes_nothing_for_callers(rig, service, restart):
    proxy = rig.proxy(orders_as("orders", service.url, accept="either"))
    proxy.api("endpoints/orders/pause", "POST")
    ticket = send_keyed(proxy)
    client = RmClient(proxy.url()).open()
    client.send(submit("first"))

    for name in ["sales", "shop"]:
        toml = orders_as(name, service.url, accept="either")
        if restart:
            proxy.configure(toml).restart(kill=True)
        else:
            assert not reload(proxy, toml)
    assert send_keyed(proxy) == ticket and get(ticket).status == 202
    assert client.send(submit("second")).acks[client.sequence].ranges == [(1, 2)]

    assert names(proxy) == ["shop"] and proxy.status("shop")["paused"]
    assert [each["endpoint"] for kind in ["messages", "sequences"]
            for each in proxy.api(f"{kind}?endpoint=shop")[kind]] == ["shop"] * 4
    assert 'endpoint="orders"' not in proxy.admin("/metrics").body.decode()
    assert not service.requests
    proxy.api("endpoints/shop/resume", "POST")
    eventually(lambda: sorted(service.texts), equals=["first", "keyed", "second"])
    assert "[shop] operator: endpoint 'shop' is resumed" in proxy.log


def test_a_session_goes_on_with_its_callbacks(rig):
    service = rig.wcf("duplex", Dialect("1.0"), using_session=True)
    listener = rig.service(answers.accept)
    caller = Caller(rig, service, callback_target=listener.url)
    assert caller.call(echo("before"), "ann").text == "before"
    caller.proxy.api("endpoints/orders.callback/pause", "POST")

    assert not reload(caller.proxy, endpoint(None, "sales", path="/orders",
                                             wsdl=service.url + "?wsdl",
                                             callback_target=listener.url))
    assert caller.call(echo("after"), "ann").text == "after" and len(service.sessions) == 1
    service.sessions[0].call_back(notify("news"))
    eventually(lambda: caller.proxy.status("sales.callback")["backlog"], equals=1)
    caller.proxy.api("endpoints/sales.callback/resume", "POST")
    eventually(lambda: listener.texts, equals=["news"])
    assert names(caller.proxy) == ["sales", "sales.callback"] and not service.ledger.faults


def test_subscriptions_and_conversations_go_on(rig):
    desk, audit = sinks(rig, 2)

    def toml(source, name):
        return (WORDS + publisher(source, path="/orders")
                + subscriber(name, desk.url, CONVERSATION, correlate=["order_id"])
                + subscriber("audit", audit.url, where("$source = 'shop'")))
    proxy = rig.proxy(toml("orders", "desk"))
    publish(proxy, order(1))
    eventually(lambda: desk.texts, equals=["1"])

    assert not reload(proxy, toml("shop", "clerk"))
    for name in ["desk", "clerk"]:
        publish(proxy, amend(1, name), headers={"Rmproxy-Subscriber": name})
    publish(proxy, order(2))
    eventually(lambda: (desk.texts, audit.texts), equals=(["1", "desk", "clerk", "2"], ["2"]))
    assert {each["subscriber"] for each in proxy.api("routing")["conversations"]} == {"clerk"}


def test_a_rename_with_another_target_is_refused_until_it_is_spelt_out(rig, service):
    proxy = rig.proxy(orders_as("orders", service.url))
    ticket = send_keyed(proxy)
    moved = service.url + "/v2"

    assert 'set stored_as = "orders"' in reload(proxy, orders_as("sales", moved))
    assert names(proxy) == ["orders"]
    proxy.stop()
    refused = proxy.command("run", proxy.config)
    assert refused.returncode == 1 and 'set stored_as = "orders"' in refused.stderr

    proxy.configure(orders_as("sales", moved, stored_as="orders")).start()
    assert not reload(proxy, orders_as("sales", moved))  # The store remembers.
    assert send_keyed(proxy) == ticket


def test_swapped_names_are_refused_until_they_are_spelt_out(rig, service):
    proxy = rig.proxy(orders_as("a", service.url, path="/a") + orders_as("b", service.url))
    ticket = send_keyed(proxy)
    proxy.api("endpoints/b/pause", "POST")

    def swapped(a=None, b=None):
        return (orders_as("a", service.url, stored_as=a)
                + orders_as("b", service.url, path="/a", stored_as=b))
    assert 'set stored_as = "b"' in reload(proxy, swapped())
    assert "would both be stored" in reload(proxy, swapped("b", "b"))
    assert not reload(proxy, swapped("b", "a"))
    assert send_keyed(proxy) == ticket
    assert [proxy.status(name)["paused"] for name in "ab"] == [True, False]


def test_a_new_endpoint_with_the_old_name_gets_nothing_of_the_old_one(rig, service):
    proxy = rig.proxy(orders_as("orders", service.url))
    ticket = send_keyed(proxy)
    renamed = orders_as("sales", service.url)
    assert not reload(proxy, renamed)

    assert "stored_as" in reload(proxy, renamed + orders_as("orders", service.url, path="/new"))
    assert not reload(proxy, renamed + orders_as("orders", service.url, path="/new",
                                                 stored_as="orders-2"))
    assert send_keyed(proxy) == ticket != send_keyed(proxy, path="/new")


def test_the_nodes_of_a_cluster_take_a_rename_one_by_one(cluster, service):
    def toml(name, target=service.url):
        return f'[store]\nurl = "{cluster.postgres.url}"\n' + orders_as(name, target)
    nodes = cluster.start(orders_as("orders", service.url), 2)
    nodes[0].api("endpoints/orders/pause", "POST")
    key = send_keyed(nodes[0]).rsplit("/", 1)[1]

    for node in nodes:
        assert not reload(node, toml("sales"))
        assert all(send_keyed(each).endswith(key) for each in nodes)
    status = nodes[1].api("status")
    assert names(nodes[1]) == ["sales"] and status["endpoints"][0]["paused"]
    assert not status["unserved"]

    assert not reload(nodes[0], toml("sales", service.url + "/v2"))
    assert 'set stored_as = "orders"' in reload(nodes[1], toml("shop"))
