"""The proxy carries SAML assertions to a target: from an STS, from a file, and from its callers."""

import base64
import hashlib
import time

import pytest
from lxml import etree

from logins import assert_kept_nowhere, waits_because
from support import (Body, Dialect, Message, answers, call, corpus, echo, endpoint, eventually,
                     plain, post, submit)
from support.envelopes import fault_xml
from support.reloading import reload
from support.saml import assertion
from support.secured import PASSWORD, part, xmlsec

TRUST = "http://docs.oasis-open.org/ws-sx/ws-trust/200512"
WSSE = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"
ISSUED = (f'<sp:IssuedToken><sp:RequestSecurityTokenTemplate xmlns:t="{TRUST}">'
          f'<t:KeyType>{TRUST}/Bearer</t:KeyType><t:Claims Dialect="urn:roles"/>'
          "</sp:RequestSecurityTokenTemplate></sp:IssuedToken>")
SAML = "<sp:SamlToken/>"


def nested(name, content):
    return f"<sp:{name}><wsp:Policy>{content}</wsp:Policy></sp:{name}>"


OVER_TLS = nested("TransportBinding", "<sp:IncludeTimestamp/>")
SIGNING = nested("AsymmetricBinding", nested("InitiatorToken", "<sp:X509Token/>")
                 + nested("RecipientToken", "<sp:X509Token/>") + "<sp:IncludeTimestamp/>")


def refusal(reason="not you"):
    xml = fault_xml("1.2", "Sender", reason, "w:FailedAuthentication")
    response = plain(Body(xml), "1.2", declarations=f' xmlns:w="{WSSE}"')
    response.status = 500
    return response


def subject_of(request):
    return request.envelope.findtext(".//{*}NameID")


@pytest.fixture
def sts(rig):
    """Its n-th assertion is about "holder-n"."""
    def issue(request):
        password = part(request.envelope, "Password").text
        if password != PASSWORD:
            return refusal(f"{password} will not do")
        token = assertion(f"holder-{len(service.requests)}", service.seconds)
        return Dialect().message(Body(
            f'<t:RequestSecurityTokenResponse xmlns:t="{TRUST}"><t:RequestedSecurityToken>{token}'
            f"</t:RequestedSecurityToken><t:RequestedProofToken><t:BinarySecret>{'A' * 43}="
            "</t:BinarySecret></t:RequestedProofToken></t:RequestSecurityTokenResponse>",
            TRUST + "/RSTR/Issue"))
    service = rig.service(issue)
    service.seconds = 3600
    return service


@pytest.fixture
def start(rig):
    def started(target, token, binding=OVER_TLS, group="SignedSupportingTokens", **settings):
        policy = rig.folder / "policy.xml"
        policy.write_text(
            '<wsp:Policy xmlns:wsp="http://www.w3.org/ns/ws-policy" '
            'xmlns:sp="http://docs.oasis-open.org/ws-sx/ws-securitypolicy/200702">'
            f"{binding}{nested(group, token)}</wsp:Policy>")
        proxy = rig.proxy()
        proxy.environment = {"RIGHT": PASSWORD, "WRONG": "guess-1"}
        return proxy.configure(endpoint(target.url, allow_cleartext=True,
                                        **{"security.policy": str(policy)}, **settings)).start()
    return started


def asking(sts, secret="RIGHT"):
    return {"sts.url": sts.url, "sts.policy": "transport-username", "sts.username": "alice",
            "sts.password.env": secret}


def from_file(rig, text):
    (file := rig.folder / "assertion.xml").write_text(text)
    return {"security.assertion": str(file)}


def showing(keys):
    return {"security.certificate": keys.alice.certificate, "security.key": keys.alice.key,
            "security.target_certificate": keys.service.certificate}


def with_assertion(body, text):
    return plain(body, headers=f'<w:Security xmlns:w="{WSSE}">{text}</w:Security>')


def test_one_issued_token_serves_a_sequence_and_is_kept_nowhere(partner, sts, start):
    proxy = start(partner, ISSUED, send="reliable", **asking(sts))
    assert [call(proxy.url(), echo(text)).text for text in "abc"] == list("abc")

    assert partner.received("CreateSequence")
    assert set(map(subject_of, partner.requests)) == {"holder-1"}
    [asked] = sts.requests
    assert asked.action == TRUST + "/RST/Issue"
    assert part(part(asked.envelope, "AppliesTo"), "Address").text == partner.url
    assert part(asked.envelope, "Claims").get("Dialect") == "urn:roles"
    assert_kept_nowhere(proxy, "holder-1")
    assert_kept_nowhere(proxy, PASSWORD)


def test_an_issued_token_is_replaced_before_it_expires(service, sts, start):
    sts.seconds = 1.5
    proxy = start(service, ISSUED, **asking(sts))
    assert call(proxy.url(), echo("first")).status == 200
    time.sleep(1.4)
    assert call(proxy.url(), echo("second")).status == 200
    first, second = map(subject_of, service.requests)
    assert first != second


def test_a_refused_token_is_replaced_once(service, sts, start):
    proxy = start(service, ISSUED, **asking(sts))
    service.script(lambda request: refusal())
    assert call(proxy.url(), echo("again")).text == "again"
    service.answer = lambda request: refusal()
    assert "the target refused our IssuedToken" in call(proxy.url(), echo("never")).fault.reason
    assert list(map(subject_of, service.requests)) == [f"holder-{n}" for n in (1, 2, 2, 3)]


def test_an_outage_of_the_sts_is_one_of_the_target(service, sts, start):
    sts.down()
    proxy = start(service, ISSUED, exchange="one-way", **asking(sts))
    waits_because(proxy, "cannot get a token from the STS")
    assert not service.requests
    sts.up()
    eventually(lambda: service.texts, equals=["waits"])


def test_a_wrong_password_at_the_sts_is_named_and_hidden(service, sts, start):
    proxy = start(service, ISSUED, exchange="one-way", **asking(sts, "WRONG"))
    waits_because(proxy, "the password is wrong")
    assert_kept_nowhere(proxy, "guess-1")
    assert not reload(proxy, proxy.config.read_text().replace("WRONG", "RIGHT"))
    eventually(lambda: service.texts, equals=["waits"])


def test_an_sts_whose_clock_differs_is_named(service, sts, start):
    sts.answer = lambda request: refusal().with_headers({"Date": "Mon, 01 Jan 2001 00:00:00 GMT"})
    waits_because(start(service, ISSUED, exchange="one-way", **asking(sts)), "our clock or the STS")


def test_an_answer_without_a_token_is_named(service, sts, start):
    sts.answer = lambda request: Message("<html/>", {"Content-Type": "text/html"})
    waits_because(start(service, ISSUED, exchange="one-way", **asking(sts)), "is not believed")


def test_a_fault_that_repeats_our_bearer_assertion_gives_away_no_usable_copy(rig, service, start,
                                                                             message_keys):
    signed = assertion("proxy", issuer=message_keys.bob)
    value = part(etree.fromstring(signed), "SignatureValue").text.split()[0]
    service.answer = lambda request: refusal(f"signature {value} is unwelcome")
    proxy = start(service, SAML, **from_file(rig, signed))

    reason = call(proxy.url(), echo("hello")).fault.reason

    assert "is unwelcome" in reason and value not in reason
    assert_kept_nowhere(proxy, value)


def test_messages_wait_for_the_file_to_hold_a_current_assertion(rig, service, start):
    proxy = start(service, SAML, exchange="one-way", **from_file(rig, assertion("old", -1)))
    waits_because(proxy, "our SAML assertion expired at")
    from_file(rig, assertion("new"))
    assert not reload(proxy, proxy.config.read_text())
    eventually(lambda: list(map(subject_of, service.requests)), equals=["new"])


@pytest.mark.parametrize("takes_callers, subject", [(True, "ann"), (False, "proxy")])
def test_a_caller_s_assertion_goes_only_where_it_is_allowed(rig, partner, start, takes_callers,
                                                            subject):
    proxy = start(partner, SAML, send="reliable", **from_file(rig, assertion("proxy")),
                  **{"security.caller_assertions": takes_callers})
    assert post(proxy.url(), with_assertion(echo("hers"), assertion("ann"))).text == "hers"
    assert call(proxy.url(), echo("nobody's")).text == "nobody's"
    assert list(map(subject_of, partner.received("Echo"))) == [subject, "proxy"]
    assert subject_of(partner.received("CreateSequence")[0]) == "proxy"


def test_a_message_without_a_usable_assertion_holds_up_no_other(service, start):
    proxy = start(service, SAML, exchange="one-way", **{"security.caller_assertions": True})
    for message in (plain(submit("none")), with_assertion(submit("old"), assertion("ann", -1)),
                    with_assertion(submit("good"), assertion("ann"))):
        assert post(proxy.url(), message).status == 202
    eventually(lambda: service.texts, equals=["good"])
    causes = str(proxy.messages("dead"))
    assert "has no SAML assertion" in causes and "its SAML assertion expired" in causes


def verifies(request, parent, signer):
    path = f"//*[local-name() = '{parent}']/*[local-name() = 'Signature']"
    return xmlsec(request, "--verify", "--id-attr:ID", "Assertion", "--node-xpath", path,
                  "--enabled-key-data", "rsa", "--pubkey-cert-pem",
                  signer.certificate).returncode == 0


def test_the_holder_of_an_assertion_endorses_with_its_key(rig, service, message_keys, start):
    ours, issuer = message_keys.alice, message_keys.bob
    proxy = start(service, SAML, OVER_TLS, "EndorsingSupportingTokens", **showing(message_keys),
                  **from_file(rig, assertion("alice", holder=ours, issuer=issuer)))
    assert call(proxy.url(), echo("held")).text == "held"

    [request] = service.requests
    assert verifies(request, "Assertion", issuer) and verifies(request, "Security", ours)
    assert not verifies(request, "Security", issuer)


def test_a_caller_s_assertion_is_signed_and_keeps_its_issuer_s_signature(rig, message_keys, start):
    target, issuer = rig.service(answers.accept), message_keys.bob
    proxy = start(target, SAML, SIGNING, exchange="one-way", **showing(message_keys),
                  **{"security.caller_assertions": True})
    signed = etree.fromstring(assertion("ann", issuer=issuer))
    header = f'<Security xmlns="{WSSE}">{etree.tostring(signed, encoding=str)}</Security>'
    assert post(proxy.url(), plain(submit("vouched"), headers=header)).status == 202

    [request] = eventually(lambda: target.requests)
    assert verifies(request, "Assertion", issuer)
    dereferenced = etree.tostring(signed, method="c14n", exclusive=True).replace(
        b" ", b' xmlns="" ', 1)
    assert request.values("//*[*/*[contains(@Algorithm, '#STR-Transform')]]/*[last()]") == [
        base64.b64encode(hashlib.sha1(dereferenced).digest()).decode()]


@pytest.mark.parametrize("file, port, header", [
    ("wsdl/peppol-start-2.0.wsdl", None,
     "BinarySecurityToken Assertion SecurityTokenReference Signature"),
    ("secured/nhin/NhinSubscription.wsdl", "NotificationConsumerPort", "Assertion Signature"),
    ("wsdl/wcf-secure-wholesaler.wsdl", None, "EncryptedKey DerivedKeyToken DerivedKeyToken "
     "Assertion DerivedKeyToken ReferenceList EncryptedData Signature")],
    ids=["peppol", "nhin", "wcf"])
def test_a_real_partner_s_wsdl_gets_its_token(rig, sts, message_keys, file, port, header):
    target, proxy = rig.service(lambda request: Message(status=503)), rig.proxy()
    proxy.environment = {"RIGHT": PASSWORD}
    source = asking(sts) if "wcf" in file else from_file(rig, assertion("alice"))
    proxy.configure(endpoint(target.url, wsdl=str(corpus() / file), wsdl_port=port,
                             exchange="one-way", allow_cleartext=True, **showing(message_keys),
                             **source)).start()
    assert call(proxy.url(), submit("first")).status == 202

    security = part(eventually(lambda: target.requests)[0].envelope, "Security")
    assert [etree.QName(each).localname for each in security] == ["Timestamp", *header.split()]
    assert part(security, "Assertion").get("ID") in [
        each.text for each in security.iter("{*}KeyIdentifier")]
