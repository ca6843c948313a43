"""Messages that follow the one that starts their conversation."""

import pytest

from message_box import (CONVERSATION, WORDS, amend, kept, order, publish, publisher, retry, sinks,
                         subscriber)
from support import answers, eventually, get
from support.later import outcome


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
        proxy = rig.proxy(self.toml(desk, follower_wait="200ms")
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
        proxy = rig.proxy(self.toml(desk, correlation_timeout="300ms"))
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
