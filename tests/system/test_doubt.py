"""A one-way message that may have run: what is done with it, and how such doubt is kept rare."""

import pytest

from support import ROOT, answers, endpoint, eventually, get, stays
from targets import QUICK, becomes, counts, ends_with, flags, forward, numbered, queue, send

WSDL = ROOT / "wsdl/orders.wsdl"


def assurances(proxy):
    wsdl = get(proxy.url("/orders?wsdl")).body.decode()
    assert "RMAssertion" in wsdl
    return [name for name in ("ExactlyOnce", "AtLeastOnce", "AtMostOnce") if name in wsdl]


def test_an_order_that_was_read_and_dropped_is_not_sent_again_unasked(rig):
    service = rig.service(answers.drop)
    proxy = forward(rig, service, accept="either", wsdl=str(WSDL))
    send(proxy, "a")
    [kept] = eventually(lambda: proxy.messages("in_doubt"))
    proxy.restart(kill=True)
    stays(lambda: service.texts, equals=["a"], seconds=1)
    assert assurances(proxy) == [] and proxy.status()["health"] != "ok"

    service.answer = answers.accept
    proxy.api(f"messages/{kept['id']}/retry", "POST")
    ends_with(proxy, delivered=1)
    assert flags(service) == [None, "1"]


@pytest.mark.parametrize("settings, stated", [
    ({}, []),
    ({"in_doubt": "hold"}, ["ExactlyOnce"]),
    ({"policy": {"delivery_assurance": "ExactlyOnce"}}, ["ExactlyOnce"]),
    ({"send": "reliable"}, ["ExactlyOnce"]),
    ({"exchange": "request-reply"}, ["ExactlyOnce"]),
    ({"in_doubt": "repeat"}, ["AtLeastOnce"]),
    ({"policy": {"delivery_assurance": "AtLeastOnce"}}, ["AtLeastOnce"]),
    ({"policy": {"delivery_assurance": "AtMostOnce"}}, ["AtMostOnce"]),
], ids=str)
def test_the_wsdl_states_the_assurance_that_is_given(rig, service, settings, stated):
    proxy = rig.proxy(endpoint(service.url, accept="reliable", wsdl=str(WSDL), **settings))
    assert assurances(proxy) == stated


def test_set_aside_can_be_asked_for_whatever_the_policy_says(rig, service):
    service.script(answers.drop)
    proxy = forward(rig, service, in_doubt="set-aside",
                    policy={"delivery_assurance": "AtLeastOnce"})
    send(proxy, "1", "2")
    ends_with(proxy, delivered=1, in_doubt=1)
    assert service.texts == ["1", "2"]


def test_stop_on_failure_stops_the_lane_at_a_doubt(rig, service):
    service.script(answers.drop)
    proxy = forward(rig, service, stop_on_failure=True)
    send(proxy, "1", "2")
    becomes(proxy, "blocked")
    stays(lambda: service.texts, equals=["1"])


def test_repeat_repeats_with_a_flag(rig, service):
    service.script(answers.drop, answers.drop)
    proxy = forward(rig, service, in_doubt="repeat", policy=QUICK)
    send(proxy, "1", "2")
    ends_with(proxy, delivered=2)
    assert (service.texts, flags(service)) == (["1", "1", "1", "2"], [None, "1", "2", None])


def test_a_kill_during_a_delivery_sets_it_aside(rig, service):
    service.script(answers.Stall())
    proxy = forward(rig, service)
    send(proxy, "1", "2", "3")
    eventually(lambda: service.texts)
    proxy.restart(kill=True)
    ends_with(proxy, delivered=2, in_doubt=1)
    assert service.texts == ["1", "2", "3"]


def test_after_a_doubt_nothing_is_sent_until_a_probe_is_answered(rig, service):
    service.script(answers.drop)
    service.answer_to_get = answers.drop
    proxy = forward(rig, service, policy=QUICK)
    queue(proxy, numbered(5))
    eventually(lambda: len(service.gets) >= 3)
    assert service.texts == ["0"]
    service.answer_to_get = None
    ends_with(proxy, delivered=4, in_doubt=1)


def test_a_target_that_drops_every_order_is_given_few_until_an_operator_retries(rig):
    service = rig.service(answers.drop)
    proxy = forward(rig, service)
    queue(proxy, numbered(30))
    eventually(lambda: counts(proxy)[2] >= 6, timeout=30)
    stays(lambda: len(service.requests) <= 7, seconds=2)
    times = [request.time for request in service.requests]
    assert times[5] - times[3] > 2.5

    service.answer = answers.accept
    proxy.api("endpoints/orders/retry", "POST")
    eventually(lambda: service.texts, equals=numbered(30))


def test_a_one_way_message_outwaits_the_reply_timeout(rig):
    service = rig.service(answers.after(1))
    proxy = forward(rig, service, reply_timeout="200ms")
    send(proxy, "a")
    ends_with(proxy, delivered=1)
    assert service.texts == ["a"]


def test_the_delivery_timeout_leaves_a_doubt(rig):
    service = rig.service(answers.Stall())
    proxy = forward(rig, service, delivery_timeout="2s")
    send(proxy, "a")
    ends_with(proxy, in_doubt=1)
    stays(lambda: service.texts, equals=["a"])


def test_a_slow_delivery_shows_well_before_its_timeout(rig):
    service = rig.service(stall := answers.Stall())
    proxy = forward(rig, service, delivery_timeout="12s")
    send(proxy, "a")
    becomes(proxy, "slow")
    assert proxy.status()["slow_since"] and "slow" in proxy.command("status").stdout

    stall.release()
    ends_with(proxy, delivered=1)
    becomes(proxy, "ok")
    assert not proxy.status().get("slow_since")
