"""Messages that a subscriber publishes again."""

import re

import pytest

from message_box import WORDS, kept, order, publish, publisher, sinks, subscriber, where
from support import Dialect, Message, endpoint, eventually, plain, post
from support.envelopes import new_id
from support.later import outcome
from support.message import ORDERS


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
