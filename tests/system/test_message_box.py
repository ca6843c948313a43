"""Publishing and subscriptions."""

import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from message_box import (CONVERSATION, WORDS, amend, kept, order, publish, publisher, retry, sinks,
                         subscriber, where)
from support import (ROOT, Dialect, RmClient, answers, call, echo, endpoint, eventually, get, plain,
                     stays)
from support.envelopes import Body, new_id, new_mailbox
from support.later import ASYNC, call_back, example, outcome
from support.message import ORDERS
from support.web import TransportError

FLAG = "Rmproxy-Redelivery"


def in_store(proxy, query):
    proxy.stop()
    with closing(sqlite3.connect(proxy.folder / "data/rmproxy.db")) as store:
        value = store.execute(query).fetchone()[0]
    proxy.start()
    return value


@pytest.fixture
def hub(rig, partner):
    """The example's TOML, and its two warehouses."""
    north, south = sinks(rig, 2)
    toml = example("message-box", {9000: partner.origin, 9001: north.origin, 9002: south.origin})
    return toml, north, south


def test_the_example_routes_by_content_and_keeps_conversations_across_a_kill(rig, partner, hub):
    toml, north, south = hub
    proxy = rig.proxy(toml)
    for ticket in [publish(proxy, order(7, "Oslo")), publish(proxy, order(1042, "Rome"))]:
        assert outcome(ticket).json["state"] == "delivered"
    proxy.restart(kill=True)
    box = proxy.api("routing")
    assert {(each["subscriber"], each["values"]) for each in box["conversations"]} == {
        ("north", 'order_id="7"'), ("south", 'order_id="1042"')}

    for message in [amend(1042, "a"), amend(7, "b"), amend(7, "c", "Close"), amend(7, "too late")]:
        publish(proxy, message)
    eventually(lambda: (north.texts, south.texts, partner.texts),
               equals=(["7", "b", "c"], ["1042", "a"], ["1042"]))
    assert 'order_id="7"' in kept(proxy, "waiting")[0]["cause"]
    box = proxy.api("routing")
    assert [each["subscriber"] for each in box["conversations"]] == ["south"]
    assert [each["matched"] for each in box["subscriptions"]] == [0, 0, 1, 1, 0, 1, 0]


def test_each_subscriber_gets_its_set_in_order_though_one_is_down_and_the_proxy_is_killed(rig):
    large, oslo = sinks(rig, 2)
    odd = rig.rm_server()
    oslo.down()
    proxy = rig.proxy(
        WORDS + publisher("web") + publisher("partners", accept="reliable")
        + subscriber("large", large.url, where("$order_id mod 1000 >= 50"), in_doubt="repeat")
        + subscriber("oslo", oslo.url, where("$city = 'Oslo'") + ", " + where("$order_id = 1"),
                     policy={"base_retransmission_interval": 500})
        + subscriber("odd", odd.url, where("$order_id mod 2 = 1"), send="reliable",
                     exchange="one-way"))
    by_web, by_partner = range(200), range(1000, 1200)
    accepted = []

    def message(n):
        return order(n, "Rome" if n % 3 else "Oslo")

    def is_accepted(n):
        try:
            return publish(proxy, message(n), "/web", {"Idempotency-Key": str(n)})
        except TransportError:
            return False

    def send_plainly():
        for n in by_web:
            accepted.append(eventually(lambda: is_accepted(n), timeout=60))

    def send_reliably():
        client = RmClient(proxy.url("/partners")).open()
        for n in by_partner:
            accepted.append(client.deliver(message(n), timeout=60))

    def check(service, wanted):
        def firsts():
            return list(dict.fromkeys(int(text) for text in service.texts))
        expected = [n for n in [*by_web, *by_partner] if wanted(n)]
        eventually(lambda: sorted(firsts()), equals=expected, timeout=60)
        assert sorted(firsts(), key=lambda n: n >= 1000) == expected
        return len(service.texts) - len(expected)

    with ThreadPoolExecutor(2) as pool:
        senders = [pool.submit(send_plainly), pool.submit(send_reliably)]
        eventually(lambda: len(accepted) > 200, timeout=60)
        proxy.restart(kill=True)
    for sender in senders:
        sender.result()

    repeats = check(large, lambda n: n % 1000 >= 50)
    assert repeats <= 2
    assert all(request.headers[FLAG] for index, request in enumerate(large.requests)
               if request.text in large.texts[:index])
    assert check(odd, lambda n: n % 2) == 0
    assert not oslo.requests
    oslo.up()
    assert check(oslo, lambda n: n % 3 == 0 or n == 1) == 0
    assert len(proxy.messages("unmatched")) == sum(
        n % 1000 < 50 and n % 2 == 0 and n % 3 != 0 for n in [*by_web, *by_partner])


@pytest.mark.parametrize("size", [10, 600_000])
def test_a_body_is_stored_once_and_stays_until_its_last_subscriber_has_it(rig, size):
    first, second, third = services = sinks(rig, 3)
    second.down()
    proxy = rig.proxy("[retention]\nhistory_messages = 0\n" + WORDS + publisher() + "".join(
        subscriber(f"s{n}", each.url) for n, each in enumerate(services)))
    ticket = publish(proxy, order(1, text="x" * size))
    eventually(lambda: first.requests and third.requests)
    stays(lambda: get(ticket).status, equals=202, seconds=1.5)
    assert in_store(proxy, "SELECT count(*) FROM messages") == 1

    second.up()
    assert outcome(ticket).json["state"] == "delivered"
    assert [each.texts for each in services] == [["x" * size]] * 3
    assert len({each.requests[0].message_id for each in services}) == 3
    eventually(lambda: in_store(proxy, "SELECT count(*) FROM messages"), equals=0)
    assert not list((proxy.folder / "data/bodies").iterdir())


def test_a_dead_letter_is_one_subscribers_own(rig):
    content, picky = sinks(rig, 2)
    picky.script(answers.fault("Sender", "no such item"))
    proxy = rig.proxy(WORDS + publisher() + subscriber("content", content.url)
                      + subscriber("picky", picky.url))
    ticket = publish(proxy, order(1))
    assert "for picky: not delivered" in outcome(ticket).fault.reason
    [dead] = kept(proxy, "dead")
    assert dead["endpoint"] == "picky"
    retry(proxy, dead)
    eventually(lambda: get(ticket).status, equals=200)
    assert (content.texts, picky.texts) == (["1"], ["1", "1"])


def test_a_message_past_a_gap_is_routed_when_the_gap_fills(rig, hub):
    toml, north, _ = hub
    proxy = rig.proxy(toml)
    client = RmClient(proxy.url()).open()
    client.send(amend(7, "third", "Close"), 3)
    client.send(amend(7, "second"), 2)
    proxy.restart(kill=True)
    assert len(proxy.messages("held")) == 2
    client.send(order(7, text="first"), 1)
    eventually(lambda: north.texts, equals=["first", "second", "third"])
    assert not proxy.api("routing")["conversations"]


def test_filters_see_the_context(rig):
    by_action, by_source, by_caller = services = sinks(rig, 3)
    proxy = rig.proxy(WORDS + publisher("a") + publisher("b")
                      + subscriber("action", by_action.url, where("$action = 'urn:rush'"))
                      + subscriber("source", by_source.url, where("$source = 'b'"))
                      + subscriber("caller", by_caller.url, where("$caller = '127.0.0.1'")))
    outcome(publish(proxy, Body(order(1).xml, "urn:rush"), "/a"))
    outcome(publish(proxy, order(2), "/b"))
    assert [each.texts for each in services] == [["1"], ["2"], ["1", "2"]]


def test_a_plain_subscriber_gets_the_soap_action_as_it_was_published(rig, service):
    proxy = rig.proxy(WORDS + publisher() + subscriber("billing", service.url))
    outcome(publish(proxy, Body(order(1).xml, "")))
    outcome(publish(proxy, order(2)))
    assert [r.headers["SOAPAction"] for r in service.requests] == ['""', f'"{ORDERS}/Submit"']
    assert all(request.message_id for request in service.requests)


def test_a_publisher_can_address_one_subscriber(rig):
    a, b = sinks(rig, 2)
    proxy = rig.proxy(WORDS + publisher() + publisher("direct", deliver_to="a")
                      + subscriber("a", a.url) + subscriber("b", b.url))
    outcome(publish(proxy, order(1), "/direct", {"Rmproxy-Subscriber": "b"}))
    outcome(publish(proxy, order(2), headers={"Rmproxy-Subscriber": "b"}))
    publish(proxy, order(3), headers={"Rmproxy-Subscriber": "c"})
    assert "addressed to c" in kept(proxy, "unmatched")[0]["cause"]
    assert (a.texts, b.texts) == (["1"], ["2"]) and not b.requests[0].headers["Rmproxy-Subscriber"]


def test_a_publisher_may_have_a_wsdl(rig, service):
    proxy = rig.proxy(WORDS + endpoint(None, wsdl=str(ROOT / "wsdl/orders.wsdl"), publish=True)
                      + subscriber("all", service.url, '"o:Submit", "o:Echo"'))
    assert proxy.url() in get(proxy.url("/orders?wsdl")).body.decode()
    assert call(proxy.url(), echo("a")).text == "a"
    outcome(publish(proxy, order(1)))
    assert service.texts == ["a", "1"]


def test_what_matches_nothing_is_kept_with_reasons_and_can_be_routed_again(rig, service):
    rest = publisher() + subscriber("audit", service.url, '"o:Close"')
    proxy = rig.proxy(WORDS + rest + subscriber("billing", service.url, where("$order_id > 1000")))
    ticket = publish(proxy, order(5, None))
    [message] = kept(proxy, "unmatched")
    for reason in ['order_id="5"', "billing: its filter $order_id > 1000 is false",
                   f"audit: wants the type {ORDERS}#Close"]:
        assert reason in message["cause"]
    assert "not delivered" in get(ticket).fault.reason and "$" not in get(ticket).fault.reason

    proxy.configure(WORDS + rest + subscriber("billing", service.url, where("not($city)")))
    os.kill(proxy.pid, signal.SIGHUP)
    eventually(lambda: "not($city)" in str(proxy.api("routing")))
    retry(proxy, message)
    eventually(lambda: get(ticket).status, equals=200)
    assert service.texts == ["5"] and not proxy.messages("unmatched")


def test_a_paused_publisher_keeps_its_messages(rig, service):
    proxy = rig.proxy(WORDS + publisher() + subscriber("billing", service.url, where("$city")))
    proxy.api("endpoints/orders/pause", "POST")
    for n in range(300):
        publish(proxy, order(n))
    assert not service.requests
    proxy.api("endpoints/orders/resume", "POST")
    eventually(lambda: service.texts, equals=[str(n) for n in range(300)])


class TestRequests:
    @pytest.fixture
    def observer(self, rig):
        return rig.service(answers.accept)

    @pytest.fixture
    def toml(self, service, observer):
        return (WORDS + publisher(exchange=None, accept="either")
                + subscriber("observer", observer.url, '"o:Echo", "o:Submit"', exchange="one-way")
                + subscriber("server", service.url, '"o:Echo"'))

    def test_one_answers_and_others_take_a_copy(self, rig, toml, service, observer):
        proxy = rig.proxy(toml)
        for _ in range(2):
            assert call(proxy.url(), echo("a"), headers={"Idempotency-Key": "k"}).text == "a"
        client = RmClient(proxy.url(), offer=True).open()
        client.acknowledge_replies = False
        assert [client.send(echo("b"), 1).text for _ in range(2)] == ["b", "b"]
        eventually(lambda: (service.texts, observer.texts), equals=(["a", "b"], ["a", "b"]))

    def test_the_reply_is_polled_for_at_the_publisher(self, rig, toml):
        client = RmClient(rig.proxy(toml).url(), reply_to=new_mailbox())
        client.post(Dialect().message(echo("a"), message_id=new_id(), reply_to=client.reply_to))
        eventually(lambda: client.poll().text, equals="a")

    def test_any_other_number_of_answerers_is_a_fault(self, rig, toml, service, observer):
        proxy = rig.proxy(toml + subscriber("rival", service.url, '"o:Echo"'))
        for message, matches in [(echo("a"), "observer (takes a copy), server, rival"),
                                 (order(1), "observer (takes a copy)"), (amend(1, "a"), "none")]:
            reason = call(proxy.url(), message).fault.reason
            assert "not delivered" in reason and reason.endswith("its matches: " + matches)
        assert not service.requests and not observer.requests

    def test_the_answerer_may_call_back_after_a_kill(self, rig, toml, service):
        service.answer = answers.accept
        proxy = rig.proxy(toml + '[endpoint.server.policy]\nreply_address = "callback"\n')
        ticket = call(proxy.url(), echo("a"), headers=ASYNC).headers["Location"]
        eventually(lambda: proxy.messages("awaiting_reply"))
        proxy.restart(kill=True)
        call_back(service.requests[0])
        assert outcome(ticket).text == "a"

    def test_the_answerer_may_reply_by_correlation(self, rig, toml, observer):
        proxy = rig.proxy(toml + subscriber("pricing", observer.url, '"o:Quote"',
                                            correlate=["order_id"]))
        ticket = publish(proxy, order(1, name="Quote"), headers=ASYNC)
        eventually(lambda: observer.requests)
        assert "is in use" in call(proxy.url(), order(1, name="Quote")).fault.reason
        assert "is missing" in call(proxy.url(), order(None, name="Quote")).fault.reason
        call(proxy.url("/rmproxy/callback/pricing"), order(1, name="Price", text="12"))
        assert outcome(ticket).text == "12"

    def test_a_request_may_follow_a_conversation(self, rig, toml, service):
        service.answer = answers.echo
        proxy = rig.proxy(toml + subscriber("desk", service.url, CONVERSATION,
                                            correlate=["order_id"]))
        ticket = publish(proxy, amend(1, "early"), headers=ASYNC)
        assert call(proxy.url(), order(1)).text == "1"
        assert outcome(ticket).text == "early" and service.texts == ["1", "early"]


def test_route_explains_without_sending(rig, hub):
    proxy = rig.proxy().configure(hub[0])
    result = proxy.command("route", proxy.config, ROOT / "conf/order.xml")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert result.returncode == 0 and lines[-1] == "It would go to billing, north."
    assert {"$order_id 1042", "$city Oslo"} <= {*lines}
    assert "south no its filter $city != 'Oslo' is false" in lines
    assert not (proxy.folder / "data").exists()

    def explain(message, *options):
        (proxy.folder / "message.xml").write_bytes(message)
        result = proxy.command("route", proxy.config, "message.xml", *options)
        return result.stdout + result.stderr
    assert 'conversation with order_id="7"' in explain(plain(amend(7, "a"), "1.2").body)
    assert "Nobody would get it" in explain(plain(order(7)).body, "--to", "south")
    assert "It would go to north." in explain(plain(order(7)).body.decode().encode("utf-16"))
    assert "no [endpoint.north] that publishes" in explain(b"", "--from", "north")
    assert "message.xml: " in explain(order(7).xml.encode())


@pytest.mark.parametrize("subscription, settings, cause", [
    (where("$order_id >"), {}, "not XPath"),
    (where("$town = 'Oslo'"), {}, "there is no [property.town]"),
    (where("$city = Oslo"), {}, "Oslo would look into the message"),
    (where("o:id > 5"), {}, "write a property as $name"),
    ('{ type = "o:Amend", filter = "$city" }', {}, "[property.city] has no alias"),
    ('{ type = "o:Submit", filtre = "$city" }', {}, 'did you mean "filter"'),
    ('{ filter = "$city" }', {}, "type: is missing"),
    ('"x:Submit"', {}, "does not declare the prefix"),
    ('{ type = "o:Submit", conversation = "start" }', {}, "needs the endpoint's correlation set"),
    ('{ type = "o:Amend", conversation = "follow" }', {"correlate": "order_id"}, '"start"')])
def test_check_names_the_line_of_a_bad_subscription(rig, service, subscription, settings, cause):
    toml = WORDS + publisher() + subscriber("billing", service.url, subscription, **settings)
    proxy = rig.proxy().configure(toml)
    result = proxy.command("check", proxy.config)
    line = toml[:toml.index("subscribe =")].count("\n") + 1
    assert result.returncode == 1 and f"rmproxy.toml:{line}:" in result.stderr
    assert cause in result.stderr and len(result.stderr.splitlines()) == 1
