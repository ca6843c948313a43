"""Correlation sets: replies that are known by their content."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import RmClient, answers, call, echo, eventually, get, plain, post
from support.envelopes import Body, element
from support.later import ASYNC, example, outcome
from support.message import ORDERS

XMLNS = f'xmlns:o="{ORDERS}"'


def order(number, more=""):
    return Body(f"<o:Submit {XMLNS}>{element('o:id', number)}{more}</o:Submit>", ORDERS + "/Submit")


def branch(name):
    return f"<o:Branch {XMLNS}>{name}</o:Branch>"


def place(proxy, number, at="north", headers=ASYNC, more=""):
    return post(proxy.url(), plain(order(number, more), headers=branch(at)).with_headers(headers))


def confirm(proxy, number, at="north", text="yes"):
    body = Body(f'<Confirmation xmlns="{ORDERS}"><order ref="{number}" branch="{at}"/>'
                f"<text>{text}</text></Confirmation>")
    assert call(proxy.url("/rmproxy/callback/orders"), body).status == 202


def await_reply(response):
    ticket = response.headers["Location"]
    eventually(lambda: get(ticket).json["state"], equals="awaiting_reply")
    return ticket


@pytest.fixture
def toml(service):
    service.answer = answers.accept
    return example("correlation", {9000: service.origin})


def test_the_example_matches_by_all_values_of_the_set(rig, service, toml):
    proxy = rig.proxy(toml)
    orders = [(1, "north"), (1, "south"), (2, "north")]
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(place, proxy, number, at, {}) for number, at in orders]
        eventually(lambda: len(service.requests), equals=3)
        for number, at in reversed(orders):
            confirm(proxy, number, at, f"{number} {at}")
    assert [each.result().text for each in calls] == ["1 north", "1 south", "2 north"]


def test_a_correlation_survives_a_kill(rig, toml):
    proxy = rig.proxy(toml)
    ticket = await_reply(place(proxy, "\n  42 "))
    proxy.restart(kill=True)
    confirm(proxy, 42)
    assert outcome(ticket).text == "yes"


def test_a_large_message_is_correlated_too(rig, toml):
    proxy = rig.proxy(toml)
    ticket = await_reply(place(proxy, 1, more="<o:line/>" * 100_000))
    confirm(proxy, 1, text="y" * 1_000_000)
    assert outcome(ticket).text == "y" * 1_000_000


@pytest.mark.parametrize("number, more, cause", [
    (None, "", "o:id selects nothing"), (" ", "", "o:id is empty"),
    (1, "<o:id>2</o:id>", "o:id selects 2 nodes with different values")])
def test_a_missing_property_gets_a_fault_that_says_so(rig, service, toml, number, more, cause):
    fault = place(rig.proxy(toml), number, more=more).fault
    assert fault.reason == f"not delivered: property order_id is missing: {cause}"
    assert fault.codes == ["Sender"] and not service.requests


def test_values_are_refused_while_in_use_and_free_afterwards(rig, service, toml):
    proxy = rig.proxy(toml)
    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(lambda _: place(proxy, 7), range(8)))
    [accepted] = [response for response in responses if response.status == 202]
    assert all('branch="north" order_id="7" is in use' in response.fault.reason
               for response in responses if response is not accepted)
    first = await_reply(accepted)
    confirm(proxy, 7, text="first")
    second = await_reply(place(proxy, 7))
    confirm(proxy, 7, text="second")
    assert (outcome(first).text, outcome(second).text) == ("first", "second")


def test_a_repeat_by_key_is_no_conflict(rig, service, toml):
    proxy = rig.proxy(toml)
    keyed = ASYNC | {"Idempotency-Key": "k"}
    assert await_reply(place(proxy, 7, headers=keyed)) == await_reply(
        place(proxy, 7, headers=keyed))
    assert len(service.requests) == 1


def test_a_type_with_no_alias_is_not_correlated(rig, service, toml):
    service.answer = answers.echo
    assert call(rig.proxy(toml).url(), echo("a")).text == "a"


def test_a_reply_to_nothing_is_kept_with_the_values_that_were_looked_for(rig, toml):
    proxy = rig.proxy(toml)
    ticket = await_reply(place(proxy, 1))
    confirm(proxy, 99)
    assert get(ticket).status == 202
    eventually(lambda: 'no RelatesTo; branch="north" order_id="99"' in proxy.log)


def test_a_correlation_expires_and_a_late_reply_still_counts(rig, toml):
    proxy = rig.proxy(toml.replace('"7d"', '"200ms"'))
    ticket = place(proxy, 1).headers["Location"]
    reason = outcome(ticket).fault.reason
    assert "outcome unknown" in reason and "correlation_timeout" in reason
    confirm(proxy, 1)
    assert get(ticket).text == "yes"


def test_a_reliable_caller_gets_numbered_replies_and_faults(rig, service, toml, dialect):
    proxy = rig.proxy(toml + 'accept = "reliable"\n')
    service.answer = lambda request: confirm(proxy, 5) or answers.accept(request)
    client = RmClient(proxy.url(), dialect, offer=True).open()
    fault = client.send(order(None), headers=branch("north"))
    assert fault.number == 1 and "property order_id is missing" in fault.fault.reason
    reply = client.send(order(5), headers=branch("north"))
    assert (reply.number, reply.text, reply.relates_to) == (2, "yes", client.message_ids[2])


def test_a_reliable_target_may_answer_by_correlation(rig, partner):
    proxy = rig.proxy(example("correlation", {9000: partner.origin}) + 'send = "reliable"\n')
    ticket = await_reply(place(proxy, 3))
    confirm(proxy, 3)
    assert outcome(ticket).text == "yes"


@pytest.mark.parametrize("old, new, cause", [
    ('= "o:id"', '= "o:id["', "not XPath"),
    ('= "o:id"', '= "x:id"', "prefix that [namespaces] does not declare"),
    ('= "o:id"', '= "o:id[upper-case(.)]"', "no function upper-case()"),
    ('= "o:id"', '= "$body/o:id"', "$body is unknown"),
    ('"o:Submit" = "o:id"', '"x:Submit" = "o:id"', 'prefix of "x:Submit"'),
    ('["branch", "order_id"]', '["order"]', "there is no [property.order]"),
    ("[property.branch]", "[property.action]", "$action is built in")])
def test_check_names_the_line_of_a_mistake(rig, toml, old, new, cause):
    proxy = rig.proxy().configure(toml.replace(old, new))
    line = toml[:toml.index(old)].count("\n") + 1
    result = proxy.command("check", proxy.config)
    assert result.returncode == 1
    assert any(f"rmproxy.toml:{line}:" in each and cause in each
               for each in result.stderr.splitlines()), result.stderr
