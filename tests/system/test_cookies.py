"""A cookie belongs to the client that it was set for."""

import uuid

import pytest

from support import RmClient, echo, endpoint, eventually, submit
from support.users import Accounts, Browser, basic, bearer


def behind_two_proxies(rig, service, **settings):
    far = rig.proxy(endpoint(service.url, accept="reliable", **settings))
    return rig.proxy(endpoint(far.url(), send="reliable", **settings))


def setting_on_creation(rig, cookie):
    partner = rig.rm_server()
    partner.answer = lambda request: partner.handle(request).with_headers(
        {"Set-Cookie": cookie} if request.kind == "CreateSequence" else {})
    return partner


@pytest.mark.parametrize("name", ["PHPSESSID", "who"])
def test_users_of_one_host_keep_their_own_cookies_on_a_sequence(rig, name):
    url = behind_two_proxies(rig, rig.service(Accounts(name))).url()
    ann, bob, stranger = Browser(), Browser(), Browser()
    ann.call(url, "login ann")
    bob.call(url, "login bob")
    assert [each.call(url, "who").text for each in (ann, bob, stranger)] == ["ann", "bob", "nobody"]


def test_a_session_that_a_control_exchange_opens_is_given_to_no_user(rig):
    partner = setting_on_creation(rig, "JSESSIONID=open-to-all")
    url = rig.proxy(endpoint(partner.url, send="reliable")).url()
    Browser().call(url, "anybody")
    Browser().call(url, "ann", {"Rmproxy-Session": "ann"})
    assert [request.headers["Cookie"] for request in partner.delivered] == [
        None, "JSESSIONID=open-to-all"]


def test_a_cookie_that_a_control_exchange_renews_stays_its_users(rig):
    partner = setting_on_creation(rig, "who=ann-renewed")
    url = rig.proxy(endpoint(partner.url, send="reliable")).url()
    Browser().call(url, "ann", {"Cookie": "who=ann"})
    Browser().call(url, "stranger")
    assert [request.headers["Cookie"] for request in partner.delivered] == ["who=ann", None]


@pytest.mark.parametrize("attributes", ["", "; Path=/", "; Path=/orders; HttpOnly",
                                        "; Domain=erp.example; Path=/orders; Secure"])
def test_a_cookie_comes_back_to_its_own_service_and_to_no_other(rig, attributes):
    service, other = rig.service(Accounts(attributes=attributes)), rig.service()
    proxy = rig.proxy(endpoint(service.url, "front") + endpoint(service.url, "side")
                      + endpoint(other.url, "other"))
    ann = Browser()
    ann.call(proxy.url("/front"), "login ann")
    assert [ann.call(proxy.url(path), "who").text for path in ("/front", "/side")] == ["ann", "ann"]
    ann.call(proxy.url("/other"), "who")
    assert other.requests[0].headers["Cookie"] is None


def test_a_call_with_no_reply_still_sets_its_cookie(rig):
    url = rig.proxy(endpoint(rig.service(Accounts()).url)).url()
    ann = Browser()
    assert ann.call(url, submit("login ann")).status == 202
    assert ann.call(url, "who").text == "ann"


def test_an_rm_caller_is_given_the_cookie_of_a_reply(rig):
    url = rig.proxy(endpoint(rig.service(Accounts(attributes="; Path=/orders")).url, "front",
                             accept="reliable")).url("/front")
    client, jar = RmClient(url, offer=True).open(), Browser()
    texts = [client.absorb(jar.post(url, client.message(echo(text)))).text
             for text in ("login ann", "who")]
    assert texts == ["ann", "ann"]


def test_a_sequence_of_one_way_messages_keeps_its_own_cookie_also_across_a_restart(rig):
    accounts = Accounts()
    proxy = rig.proxy(endpoint(rig.service(accounts).url, accept="reliable"))
    ann, stranger = RmClient(proxy.url()).open(), RmClient(proxy.url()).open()
    ann.send(submit("login ann"))
    eventually(lambda: accounts.ran)
    proxy.restart()
    ann.send(submit("ann's"))
    stranger.send(submit("stranger's"))
    eventually(lambda: sorted(accounts.ran[1:]),
               equals=[("ann's", "ann"), ("stranger's", "nobody")])


def test_a_sequence_from_another_proxy_keeps_no_users_cookie(rig):
    accounts = Accounts()
    url = behind_two_proxies(rig, rig.service(accounts), exchange="one-way").url()
    Browser().call(url, submit("login ann"))
    Browser().call(url, submit("stranger's"))
    eventually(lambda: accounts.ran[1:], equals=[("stranger's", "nobody")])


def cookies_seen_by(partner):
    return [request.headers["Cookie"] for request in partner.delivered]


@pytest.mark.parametrize("cookie, first, second", [
    ("who=ann", {"Cookie": "remember=ann"}, {}),
    ("identity=ann", {"X-Api-Key": "ann"}, {}),
    ("JSESSIONID=1", basic("application"), basic("application"))])
def test_what_one_users_credentials_earn_is_lent_to_no_other(rig, cookie, first, second):
    partner = setting_on_creation(rig, cookie)
    url = rig.proxy(endpoint(partner.url, send="reliable")).url()
    Browser().call(url, "ann", first)
    Browser().call(url, "stranger", second)
    assert cookies_seen_by(partner)[1] is None


def test_a_sequence_stays_at_its_node_whatever_a_client_was_told(rig):
    partner = setting_on_creation(rig, "SERVERID=a")
    url = rig.proxy(endpoint(partner.url, send="reliable")).url()
    Browser().call(url, "ann", {"Cookie": "who=ann"})
    Browser().call(url, "bob", {"Cookie": "SERVERID=b; who=bob"})
    assert cookies_seen_by(partner) == ["who=ann; SERVERID=a", "SERVERID=a; who=bob"]


@pytest.mark.parametrize("name, sequences", [("cart-1", 2), (str(uuid.uuid4()), 1)],
                         ids=["guessable", "secret"])
def test_only_a_secret_name_opens_a_session_to_another_token(rig, partner, name, sequences):
    url = rig.proxy(endpoint(partner.url, send="reliable", session=True)).url()
    for user in ("ann", "bob"):
        Browser().call(url, user, bearer(user) | {"Rmproxy-Session": name})
    assert len({request.sequence for request in partner.delivered}) == sequences


def test_a_callers_sequence_keeps_the_cookie_of_an_rm_target(rig, partner):
    partner.answer = lambda request: partner.handle(request).with_headers(
        {"Set-Cookie": "who=ann"} if request.text == "login" else {})
    proxy = rig.proxy(endpoint(partner.url, accept="reliable", send="reliable", exchange="one-way"))
    ann, stranger = RmClient(proxy.url()).open(), RmClient(proxy.url()).open()
    for count, (client, text) in enumerate([(ann, "login"), (ann, "hers"), (stranger, "other")]):
        client.send(submit(text))
        eventually(lambda: len(proxy.messages("delivered")), equals=count + 1)
    assert cookies_seen_by(partner) == [None, "who=ann", None]


def test_a_sequence_from_a_publisher_keeps_no_users_cookie(rig):
    accounts = Accounts()
    far = rig.proxy(endpoint(rig.service(accounts).url, accept="reliable", exchange="one-way"))
    url = rig.proxy('[namespaces]\no = "urn:example:orders"\n' + endpoint(None, exchange="one-way")
                    + endpoint(far.url(), "out", path=None, send="reliable",
                               subscribe=["o:Submit"])).url()
    Browser().call(url, submit("login ann"))
    Browser().call(url, submit("stranger's"))
    eventually(lambda: accounts.ran[1:], equals=[("stranger's", "nobody")])
