"""Publishing, subscriptions, conversations and loops."""

import os
import re
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support import (ROOT, Dialect, Message, RmClient, answers, call, echo, endpoint, eventually,
                     get, plain, post, stays)
from support.envelopes import Body, element, new_id, new_mailbox
from support.later import ASYNC, call_back, example, outcome
from support.message import ORDERS
from support.web import TransportError

FLAG = "Rmproxy-Redelivery"
WORDS = f"""
[namespaces]
o = "{ORDERS}"
[property.order_id]
"o:Submit" = "o:id"
"o:Quote" = "o:id"
"o:Price" = "o:id"
"o:Amend" = "o:order"
"o:Close" = "o:order"
[property.city]
"o:Submit" = "o:shipTo/o:city"
"""
CONVERSATION = """{ type = "o:Submit", conversation = "start" },
    { type = "o:Amend", conversation = "follow" }, { type = "o:Close", conversation = "end" }"""


def body(name, content, text):
    return Body(f'<o:{name} xmlns:o="{ORDERS}">{content}{element("o:text", text)}</o:{name}>',
                f"{ORDERS}/{name}")


def order(number, city="Oslo", name="Submit", text=None):
    return body(name, f"{element('o:id', number)}<o:shipTo>{element('o:city', city)}</o:shipTo>",
                text or number)


def amend(number, text, name="Amend"):
    return body(name, element("o:order", number), text)


def publisher(name="orders", **settings):
    return endpoint(None, name, **{"exchange": "one-way"} | settings)


def subscriber(name, url, subscriptions='"o:Submit"', policy=None, **settings):
    table = endpoint(url, name, policy, path=None, **settings)
    return table.replace("\n", f"\nsubscribe = [{subscriptions}]\n", 1)


def where(condition):
    return f'{{ type = "o:Submit", filter = "{condition}" }}'


def publish(proxy, message, path="/orders", headers=None):
    response = call(proxy.url(path), message, headers=headers)
    assert response.status == 202, response
    return response.headers["Location"]


def sinks(rig, count):
    return [rig.service(answers.accept) for _ in range(count)]


def in_store(proxy, query):
    proxy.stop()
    with closing(sqlite3.connect(proxy.folder / "data/rmproxy.db")) as store:
        value = store.execute(query).fetchone()[0]
    proxy.start()
    return value


def kept(proxy, state, count=1):
    eventually(lambda: len(proxy.messages(state)), equals=count)
    return proxy.messages(state)


def retry(proxy, message):
    proxy.api(f"messages/{message['id']}/retry", "POST")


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
        + subscriber("large", large.url, where("$order_id mod 1000 >= 50"))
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
        eventually(lambda: service.requests)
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


class TestFollowers:
    @pytest.fixture
    def desk(self, rig):
        return rig.service(answers.accept)

    def toml(self, desk, **settings):
        return (WORDS + publisher() + publisher("other")
                + subscriber("desk", desk.url, CONVERSATION, correlate=["order_id"], **settings))

    def test_they_wait_for_their_start_across_a_kill_and_hold_up_nobody(self, rig, desk):
        [audit] = sinks(rig, 1)
        proxy = rig.proxy(self.toml(desk) + subscriber("audit", audit.url, '"o:Amend"'))
        tickets = [publish(proxy, amend(1, text), "/other") for text in "ab"]
        eventually(lambda: audit.texts, equals=["a", "b"])
        assert get(tickets[0]).status == 202
        proxy.restart()
        proxy.restart(kill=True)
        publish(proxy, order(1), headers={"Authorization": "Basic YTph"})
        publish(proxy, amend(1, "c"), "/other")
        eventually(lambda: (desk.texts, audit.texts), equals=(list("1abc"), list("abc")))
        assert outcome(tickets[0]).json["state"] == "delivered"

    def test_a_conversation_keeps_its_order_across_callers(self, rig, desk):
        desk.down()
        proxy = rig.proxy(self.toml(desk))
        for n, message in enumerate([order(1), *(amend(1, text) for text in "abcde")]):
            publish(proxy, message, headers={"Authorization": f"Bearer {n}"})
        desk.up()
        eventually(lambda: desk.texts, equals=list("1abcde"))

    def test_one_that_waits_too_long_is_kept_and_can_be_routed_again(self, rig, desk):
        [audit] = sinks(rig, 1)
        proxy = rig.proxy(self.toml(desk, follower_wait=200)
                          + subscriber("audit", audit.url, '"o:Amend"'))
        publish(proxy, amend(1, "a"))
        [message] = kept(proxy, "unmatched")
        assert 'order_id="1" started within follower_wait' in message["cause"]
        publish(proxy, order(1))
        retry(proxy, message)
        eventually(lambda: desk.texts, equals=["1", "a"])
        assert audit.texts == ["a"]

    def test_one_that_was_discarded_stays_so(self, rig, desk):
        proxy = rig.proxy(self.toml(desk))
        publish(proxy, amend(1, "a"))
        proxy.api(f"messages/{kept(proxy, 'waiting')[0]['id']}/discard", "POST")
        publish(proxy, order(1))
        outcome(publish(proxy, amend(1, "b")))
        assert desk.texts == ["1", "b"]

    def test_a_silent_conversation_times_out(self, rig, desk):
        proxy = rig.proxy(self.toml(desk, correlation_timeout=300))
        publish(proxy, order(1))
        eventually(lambda: 'order_id="1" has timed out' in proxy.log)
        proxy.restart()
        publish(proxy, amend(1, "a"))
        kept(proxy, "waiting")
        assert desk.texts == ["1"]

    def test_conversations_and_followers_are_bounded(self, rig, desk):
        proxy = rig.proxy("[limits]\nmax_conversations = 1\nmax_held_messages = 1\n"
                          + self.toml(desk))
        for message in [order(1), order(2), order(1), amend(3, "a"), amend(3, "b")]:
            publish(proxy, message)
        assert "max_conversations" in kept(proxy, "dead")[0]["cause"]
        assert "max_held_messages" in kept(proxy, "unmatched")[0]["cause"]
        eventually(lambda: desk.texts, equals=["1", "1"])


class TestLoops:
    WAYS = {
        "as received": lambda got: got,
        "envelope alone": lambda got: Message(got.body, {"Content-Type": "text/xml"}),
        "related": lambda got: Dialect().message(order(2), message_id=new_id(),
                                                 relates_to=got.message_id),
        "trail": lambda got: plain(order(2)).with_headers(
            {"Rmproxy-Trail": got.headers["Rmproxy-Trail"]}),
    }

    @pytest.mark.parametrize("way", WAYS)
    def test_a_subscriber_that_republishes_ends_after_one_round(self, rig, service, way):
        proxy = rig.proxy("[retention]\nhistory_messages = 0\n" + WORDS + publisher()
                          + subscriber("parrot", service.url))
        service.answer = lambda got: post(proxy.url(), self.WAYS[way](got))
        for n in range(3):
            publish(proxy, order(n))
        for message in kept(proxy, "unmatched", 3):
            assert "parrot: the message has passed through it before" in message["cause"]
        assert service.texts == ["0", "1", "2"]

    def test_a_message_is_recognised_after_a_kill(self, rig, service):
        proxy = rig.proxy(WORDS + publisher() + subscriber("parrot", service.url))
        outcome(publish(proxy, order(1)))
        proxy.restart(kill=True)
        post(proxy.url(), self.WAYS["envelope alone"](service.requests[0]))
        kept(proxy, "unmatched")

    def test_a_returning_message_still_reaches_the_next_stage(self, rig):
        check, ship = sinks(rig, 2)
        proxy = rig.proxy(WORDS + publisher() + publisher("checked")
                          + subscriber("check", check.url)
                          + subscriber("ship", ship.url, where("$source = 'checked'")))
        check.answer = lambda got: post(proxy.url("/checked"), got)
        publish(proxy, order(1))
        [shipped] = eventually(lambda: ship.requests)
        hops = shipped.headers.get_all("Rmproxy-Trail")[0].split(", ")
        assert [hop.partition("@")[0] for hop in hops] == ["check", "ship"]
        assert check.texts == ["1"]

    def test_at_the_hop_limit_it_is_a_dead_letter_that_shows_its_trail(self, rig):
        proxy = rig.proxy()
        proxy.configure("[limits]\nmax_hops = 3\n" + WORDS + "".join(
            publisher(f"p{n}", deliver_to=f"s{n}") + subscriber(f"s{n}", proxy.url(f"/p{n + 1}"))
            for n in range(5))).start()
        publish(proxy, order(1), "/p0")
        [dead] = kept(proxy, "dead")
        assert dead["endpoint"] == "p3"
        assert re.search(r"max_hops.* trail is s0@\w+, s1@\w+, s2@\w+$", dead["cause"])

    def test_a_loop_through_another_proxy_ends_though_the_names_are_the_same(self, rig):
        one, two = rig.proxy(), rig.proxy()
        for proxy, other in [(one, two), (two, one)]:
            proxy.configure(WORDS + publisher(accept="either")
                            + subscriber("peer", other.url(), send="reliable")).start()
        publish(one, order(1))
        kept(one, "unmatched")
        assert two.api("routing")["subscriptions"][0]["matched"] == 1

    def test_check_reports_the_cycles_that_it_can_see(self, rig, service):
        proxy = rig.proxy()

        def warnings(toml):
            proxy.configure(WORDS + publisher() + toml)
            result = proxy.command("check", proxy.config)
            assert result.returncode == 0, result.stderr
            return (result.stdout + result.stderr).replace(ORDERS + "#", "")
        assert "cycle, Submit -> back -> Submit" in warnings(
            subscriber("back", proxy.url("/relay")) + endpoint(proxy.url("/orders/"), "relay"))
        chain = subscriber("a", service.url, emits=["o:Amend"])
        assert "a cycle" not in warnings(chain + subscriber("b", service.url, '"o:Amend"'))
        assert "cycle, Submit -> a -> Amend -> b -> Submit" in warnings(
            chain + subscriber("b", service.url, '"o:Amend"', emits=["o:Submit"]))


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
