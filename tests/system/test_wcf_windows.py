"""wsHttpBinding and wsDualHttpBinding as they come, with a Windows login, against a model."""

import socket

import pytest

from logins import assert_kept_nowhere, clock_off_by, waits_because
from support import (Dialect, Message, answers, call, echo, endpoint, eventually, free_port, stays,
                     submit)
from support.kerberos import PASSWORD, REALM
from support.reloading import reload
from support.wcf import logout, notify
from support.wcf.calling import Caller
from support.web import HOST

windows = pytest.importorskip("support.wcf.windows")

ALICE, NTLM_USER = f"alice@{REALM}", "EXAMPLE\\alice"
QUICK = {"base_retransmission_interval": 200}
each_binding = pytest.mark.parametrize("contract", ["request-reply", "duplex"])


@pytest.fixture
def host(rig, realm, monkeypatch):
    for name, value in realm.acceptor_environment().items():
        monkeypatch.setenv(name, value)

    def start(contract="request-reply", rm="1.0", **settings):
        return rig.own(windows.WindowsService(contract, Dialect(rm), **settings))
    return start


@pytest.fixture
def caller_of(rig, realm):
    def start(service, username="alice", secret="RIGHT", environment=None, **settings):
        own = realm.environment("proxy") | {"RIGHT": PASSWORD, "WRONG": "guess-1"}
        return Caller(rig, service, environment=own | (environment or {}), username=username,
                      **{"password.env": secret}, **settings)
    return start


def sent(service, ending):
    return [request for request in service.requests if request.action.endswith(ending)]


@each_binding
@pytest.mark.parametrize("rm, negotiates, user, legs", [
    ("1.0", True, ALICE, 1), ("1.1", True, NTLM_USER, 2), ("1.0", False, ALICE, 0)],
    ids=["spnego", "ntlm", "ticket"])
def test_a_name_and_a_password_are_all_that_it_takes(host, caller_of, contract, rm, negotiates,
                                                     user, legs):
    service = host(contract, rm, negotiates=negotiates, using_session=True)
    caller = caller_of(service, user)

    calls = [caller.start(echo(name), name) for name in ("ann", "bob", "cy")]

    assert [each.result().text for each in calls] == ["ann", "bob", "cy"]
    assert service.users == [user] * 3
    assert len(sent(service, "/Issue")) == legs
    assert service.insecure == service.ledger.faults == []
    assert not any(b"urn:example:orders\"" in request.body or request.headers["Authorization"]
                   for request in service.requests)
    assert_kept_nowhere(caller.proxy, PASSWORD)


def test_a_keytab_logs_in_too(realm, host, caller_of):
    service = host()
    caller = caller_of(service, "robot", None, keytab=str(realm.folder / "robot.keytab"))
    assert caller.call(echo("hello")).text == "hello"
    assert service.users == [f"robot@{REALM}"]


def test_reach_needs_only_the_address_and_the_login(rig, realm, host):
    service, proxy = host(), rig.proxy()
    proxy.environment = realm.environment("proxy") | {"RIGHT": PASSWORD}
    proxy.quick_start("reach", service.url, "--set", "username=alice",
                      "--set", "password.env=RIGHT")
    assert call(proxy.url(), echo("hello"), "1.2").text == "hello"
    assert service.users == [ALICE]


def test_a_duplex_service_calls_back_across_a_kill_and_its_cancel_is_answered(rig, host, caller_of):
    service, listener = host("duplex", using_session=True), rig.service(answers.accept)
    caller = caller_of(service, callback_target=listener.url)
    assert caller.call(echo("subscribe"), "ann").text == "subscribe"
    caller.proxy.restart(kill=True)

    service.sessions[0].call_back(notify("news"))
    eventually(lambda: listener.texts, equals=["news"])
    assert len(service.users) == 1
    assert caller.call(logout("bye"), "ann").text == "bye"

    answer = eventually(lambda: [each for each in service.opened
                                 if each.action.endswith("/RSTR/SCT/Cancel")])[0]
    assert [answer.relates_to] == [each.message_id for each in service.posted
                                   if each.action.endswith("/Cancel")]
    assert service.insecure == caller.proxy.messages("unmatched") == []


@each_binding
def test_a_session_is_renewed_under_the_login(host, caller_of, contract):
    service = host(contract, session_seconds=1.0, using_session=True)
    caller = caller_of(service)

    def has_renewed():
        assert caller.call(echo("again")).text == "again"
        return sent(service, "/Renew")
    eventually(has_renewed)

    assert len(service.users) == len(service.sessions) == 1
    assert service.insecure == []


@each_binding
def test_a_recycled_service_gets_a_new_login(host, caller_of, contract):
    service = host(contract, using_session=True)
    caller = caller_of(service, policy=QUICK)
    assert caller.call(echo("before")).text == "before"
    service.recycle()

    caller.call(echo("may be left in doubt"))
    caller.call(echo("is told of the loss at the latest"))

    assert caller.call(echo("after")).text == "after"
    assert len(sent(service, "/RST/Issue")) == 2


@pytest.mark.parametrize("contract, user, words", [
    ("request-reply", "alice", "cannot log in as alice: the password is wrong"),
    ("duplex", NTLM_USER, "the password is wrong, or the user unknown")])
def test_a_wrong_password_is_named_and_tried_once(realm, host, caller_of, contract, user, words):
    service = host(contract, using_session=True)
    before = realm.count("PREAUTH_FAILED")
    caller = caller_of(service, user, "WRONG", policy=QUICK)
    caller.post(submit("too"), session="ann")
    waits_because(caller.proxy, words, "1.2")
    stays(lambda: realm.count("PREAUTH_FAILED") - before + len(service.insecure), equals=1)
    assert_kept_nowhere(caller.proxy, "guess-1")

    assert not reload(caller.proxy, caller.proxy.config.read_text().replace("WRONG", "RIGHT"))

    eventually(lambda: sorted(service.ledger.texts), equals=["too", "waits"])


@pytest.mark.parametrize("negotiates, settings, words", [
    (True, {"username": "nobody"}, "it is an unknown principal"),
    (False, {"service_principal": "host/nowhere"}, f"host/nowhere@{REALM} is an unknown principal"),
    (False, {"username": "lapsed"}, "the password has expired"),
    (True, {"service_principal": "HTTP/elsewhere"}, "check service_principal"),
    (False, {"service_principal": "HTTP/elsewhere"}, "check service_principal")])
def test_what_is_wrong_with_a_login_is_named(host, caller_of, negotiates, settings, words):
    service = host(negotiates=negotiates)
    waits_because(caller_of(service, **settings).proxy, words, "1.2")
    assert service.opened == []


def test_a_clock_that_is_off_is_named(rig, host, caller_of):
    skewed = clock_off_by(rig.proxy().is_sanitized, "+20m")
    waits_because(caller_of(host(), environment=skewed).proxy, "our clock or the target", "1.2")


def test_a_silent_kdc_holds_up_no_other_secured_endpoint(rig, realm, host):
    service, proxy = host(), rig.proxy()
    login = {"wsdl": service.url + "?wsdl", "password.env": "RIGHT", "policy": QUICK}
    with socket.create_server((HOST, port := free_port())) as kdc:
        proxy.environment = realm.environment("silent", kdc_port=port) | {"RIGHT": PASSWORD}
        proxy.configure(endpoint(None, username="alice", **login)
                        + endpoint(None, name="ntlm", username=NTLM_USER, **login)).start()
        assert call(proxy.url(), submit("waits"), "1.2").status == 202
        kdc.settimeout(20)
        with kdc.accept()[0]:
            assert call(proxy.url("/ntlm"), echo("hello"), "1.2").text == "hello"
    eventually(lambda: "no KDC answers" in str(proxy.status()))


def test_a_token_with_a_wrong_authenticator_is_not_used(host, caller_of):
    service = host(spoils_authenticator=True)
    waits_because(caller_of(service).proxy, "its authenticator does not fit", "1.2")
    assert not sent(service, "/RST/SCT")


def test_a_duplex_service_that_cannot_reach_us_is_named(rig, realm, host):
    service, proxy = host("duplex"), rig.proxy()
    proxy.environment = realm.environment("proxy") | {"RIGHT": PASSWORD}
    nowhere = f"http://{HOST}:{free_port()}/callback"
    proxy.configure(endpoint(None, wsdl=service.url + "?wsdl", username="alice",
                             policy=QUICK | {"acknowledgement_address": nowhere},
                             **{"password.env": "RIGHT"})).start()
    waits_because(proxy, f"posted no answer to {nowhere}", "1.2")
    proxy.kill()  # To stop, it would wait for its next attempt.


@pytest.mark.parametrize("is_first_leg", [True, False], ids=["fault", "outage"])
def test_trouble_in_the_handshake_is_not_taken_for_a_wrong_password(host, caller_of, is_first_leg):
    service = host()
    if is_first_leg:
        fault = service.dialect.fault("wsa:ActionNotSupported", "not yet")
        service.script(lambda request: fault, lambda request: fault)
    else:
        service.script(service.handle, lambda request: Message(status=503))
    caller = caller_of(service, NTLM_USER, policy=QUICK)
    caller.post(submit("patient"))
    eventually(lambda: service.ledger.texts, equals=["patient"])
