"""What a proxy under WS-Security must not believe, be it a request or a response."""

import copy
import glob
import json
import re

import pytest
from lxml import etree

from support import Dialect, Message, answers, eventually, post, stays, submit
from support.message import RM
from support.secured import (ID, context_of, edited, is_submit, part, showing, signed_by,
                             signed_with, stored_contexts, without_security)

BOTH_KINDS = ["mutual-certificate", "message-certificate"]
each_kind = pytest.mark.parametrize("preset", BOTH_KINDS)


def shape(response):
    return response.status, re.sub(rb"urn:uuid:[-0-9a-f]+", b"", response.body)


def assert_refused(pair, request, cause):
    """With the very fault that it would get if it had no Security header."""
    response, logged = pair.refusal_of(request)
    assert re.search(cause, logged)
    assert response.fault_code == "InvalidSecurity" and not response.acks
    bare = Dialect.of(request).message(submit("bare"), message_id=request.message_id)
    assert shape(response) == shape(pair.refusal_of(bare)[0])


def assert_status_names(proxy, cause):
    eventually(lambda: re.search(cause, json.dumps(proxy.status())))


def garble(element, at):
    text = element.text
    element.text = text[:at] + ("B" if text[at] == "A" else "A") + text[at + 1:]


def twin(element, keeps_id=False):
    made = copy.deepcopy(element)
    if not keeps_id:
        for each in made.iter():
            each.attrib.pop(ID, None)
            each.attrib.pop("Id", None)
    return made


def setting(name, text):
    return lambda root: setattr(part(root, name), "text", text)


def moving(name, into, keeps_id=False):
    """The signed element goes out of sight, and another takes its place."""
    def edit(root):
        signed = part(root, name)
        forged = twin(signed, keeps_id)
        if name == "Body":
            forged[:] = [etree.fromstring(submit("forged").xml)]
        else:
            part(forged, "MessageNumber").text = "2"
        signed.addnext(forged)
        is_wrapped = into == "Wrapper"
        (etree.SubElement(part(root, "Header"), "{urn:x}Wrapper") if is_wrapped
         else part(root, into)).append(signed)
    return edit


def repeating(name, keeps_id=False):
    return lambda root: part(root, name).addprevious(twin(part(root, name), keeps_id))


def adding(name, beside):
    return lambda root: etree.SubElement(
        part(root, "Header"), etree.QName(etree.QName(part(root, beside)).namespace, name))


def removing(name):
    return lambda root: part(root, name).getparent().remove(part(root, name))


def in_the_clear(root):
    part(root, "Body")[:] = [etree.fromstring(submit("forged").xml)]


MISPLACED = "is not its Body, a header or a token"
FORGERIES = [
    (setting("MessageNumber", "2"), "its Sequence was changed"),
    (setting("To", "http://127.0.0.1/other"), "its To was changed"),
    (setting("Expires", "2099-01-01T00:00:00Z"), "its Timestamp was changed"),
    (lambda root: part(root, "Body").set("extra", "1"), "its Body was changed"),
    (in_the_clear, f"its Body was changed|{MISPLACED}"),
    (moving("Body", into="Wrapper"), MISPLACED),
    (moving("Body", into="Wrapper", keeps_id=True), f"its Body was changed|{MISPLACED}"),
    (moving("Body", into="Header"), f"its Body is not signed|{MISPLACED}"),
    (moving("Body", into="Security"), f"Security header holds Body|{MISPLACED}"),
    (moving("Sequence", into="Wrapper"), MISPLACED),
    (moving("Sequence", into="Wrapper", keeps_id=True), "its Sequence was changed"),
    (moving("Sequence", into="Security"), "Security header holds Sequence"),
    (repeating("Sequence", keeps_id=True), "two of its elements have the Id"),
    (repeating("Sequence"), "its Sequence is not signed"),
    (repeating("Action"), "its Action is not signed"),
    (repeating("Security"), "two Security headers"),
    (repeating("Timestamp"), "a second Timestamp"),
    (adding("FaultTo", beside="Action"), "its FaultTo is not signed"),
    (adding("SequenceAcknowledgement", beside="Sequence"), "Acknowledgement is not signed"),
    (removing("Sequence"), MISPLACED),
    (removing("Timestamp"), "no Timestamp"),
    (removing("Security"), "no Security header"),
]
OF_CIPHERTEXT = [
    (lambda root, at=at: garble(part(part(root, "Body"), "CipherValue"), at), "changed")
    for at in (0, 40, -30, -6)  # The IV, the text, the padding's block before, and its own.
] + [(lambda root: garble(part(root, "CipherValue"), 10), "changed|not wrapped for our")]
OF_SIGNATURES = [
    (setting("text", "forged"), "its Body was changed"),
    (lambda root: garble(part(root, "SignatureValue"), 5), "a signature was changed"),
    (lambda root: garble(part(root, "DigestValue"), 5), "a signature was changed"),
    (repeating("Signature"), "two primary signatures"),
    (removing("Signature"), "it is not signed"),
]


@pytest.mark.parametrize("soap", ["1.1", "1.2"])
@pytest.mark.parametrize("preset", [*BOTH_KINDS, "signed"])
def test_a_changed_or_rewrapped_request_never_runs(secured, service, preset, soap):
    pair = secured(preset, exchange="one-way", soap=soap).start()
    genuine = pair.intercept("genuine")
    for edit, cause in FORGERIES + (OF_SIGNATURES if preset == "signed" else OF_CIPHERTEXT):
        assert_refused(pair, edited(genuine, edit), cause)
    assert not service.requests

    untouched = edited(genuine, lambda root: None)
    assert post(pair.far.url(), untouched).acks[genuine.sequence].numbers == {1}
    eventually(lambda: service.texts, equals=["genuine"])


OF_ENDORSEMENTS = [
    (setting("Expires", "2099-01-01T00:00:00Z"), "its Timestamp was changed"),
    (lambda root: garble(part(root, "SignatureValue"), 5), "a signature was changed"),
    (repeating("Timestamp"), "a second Timestamp"),
    (removing("Timestamp"), "no Timestamp"),
    (removing("Signature"), "not signed with the key of a security context|not endorsed"),
]


@pytest.mark.parametrize("preset, conversation", [
    ("transport-username", True), ("transport-certificate", True),
    ("transport-certificate", False)])
def test_under_tls_a_request_needs_its_endorsement(secured, service, preset, conversation):
    pair = secured(preset, exchange="one-way").end_tls_before_tap()
    pair.security["conversation"] = pair.caller_security["conversation"] = conversation
    genuine = pair.start().intercept("genuine")
    forgeries = [(edited(genuine, edit), cause) for edit, cause in OF_ENDORSEMENTS]
    forgeries.append((genuine.with_headers({"X-Forwarded-Proto": "http"}), "not come over TLS"))
    if not conversation:
        forgeries.append((edited(genuine, setting("To", "https://other")), "its To was changed"))
    for forged, cause in forgeries:
        assert_refused(pair, forged, cause)
    assert not service.requests

    assert post(pair.far.url(), genuine).acks[genuine.sequence].numbers == {1}
    eventually(lambda: service.texts, equals=["genuine"])


@pytest.mark.parametrize("name", ["Body", "Sequence", "To", "Timestamp"])
def test_a_valid_signature_that_leaves_out_a_part_is_refused(secured, service, message_keys, name):
    def leave_out(root):
        info = part(root, "SignedInfo")
        info.remove(info.find(f"*[@URI='#{part(root, name).get(ID)}']"))
    pair = secured("signed", exchange="one-way").start()
    request = signed_by(message_keys.alice, edited(pair.intercept("a"), leave_out))
    assert_refused(pair, request, f"its {name} is not signed")
    assert not service.requests


def test_a_signed_request_that_is_not_encrypted_is_refused(secured, service):
    pair = secured("mutual-certificate", reliable=False, exchange="one-way")
    pair.security["policy"] = "signed"
    assert_refused(pair, pair.start().intercept_first(), "its Body is not encrypted")
    assert not service.requests


@each_kind
def test_a_replay_is_refused_even_after_a_kill(secured, service, preset):
    pair = secured(preset, reliable=False).start()
    assert pair.echo("once").text == "once"
    request = pair.tap.requests[-1]
    assert_refused(pair, request, "it is a replay")
    pair.far.restart(kill=True)
    assert_refused(pair, request, "it is a replay")
    assert pair.echo("next").text == "next"
    assert service.texts == ["once", "next"]


@each_kind
def test_a_replay_in_a_sequence_does_not_run_again(secured, service, preset):
    pair = secured(preset, exchange="one-way").start()
    pair.deliver("once")
    for request in pair.tap.requests:
        assert_refused(pair, pair.use_up_resends(request), "it is a replay")
    pair.far.restart(kill=True)
    assert_refused(pair, pair.use_up_resends(pair.tap.sent("/CreateSequence")[0]), "it is a replay")
    post(pair.far.url(), pair.tap.sent("/Submit")[0])
    pair.deliver("next")
    assert service.texts == ["once", "next"]


@pytest.mark.parametrize("preset", ["signed", "message-certificate"])
def test_a_response_played_back_as_a_request_is_refused(secured, service, preset):
    pair = secured(preset, reliable=False).start()
    assert pair.echo("a").text == "a"
    assert_refused(pair, pair.tap.responses[-1], "a message of our own")
    assert service.texts == ["a"]


@each_kind
def test_a_request_played_back_as_its_response_is_not_believed(secured, service, preset):
    pair = secured(preset, reliable=False).start()
    assert pair.echo("a").text == "a"
    pair.tap.meddle = lambda request: Message(request.body, request.headers.items())
    assert "not believed" in pair.echo("b").fault.reason


def shift_clock(proxy, offset):
    libraries = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    if not libraries or proxy.is_sanitized:
        pytest.skip("it needs libfaketime, and no sanitizer")
    proxy.environment = {"LD_PRELOAD": libraries[0], "FAKETIME": offset,
                         "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


@pytest.mark.parametrize("offset, cause", [("+1h", "it has expired"), ("-1h", "from the future")])
@each_kind
def test_a_request_from_another_time_is_refused(secured, service, preset, offset, cause):
    pair = secured(preset, exchange="one-way")
    shift_clock(pair.far, offset)
    assert_refused(pair, pair.start().intercept_first(), cause + ".*clock")
    assert not service.requests


@each_kind
def test_a_response_from_another_time_is_not_believed(secured, service, preset):
    pair = secured(preset, exchange="one-way")
    shift_clock(pair.far, "+1h")
    pair.caller_security["clock_tolerance"] = "2h"
    pair.start().submit("a")
    assert_status_names(pair.near, "from the future.*clock")
    assert not service.requests and pair.waiting() == 1


@pytest.mark.parametrize("signer, cause", [("stranger", "CN=alice.* ca"), ("bob", "caller")])
@each_kind
def test_a_signer_who_is_not_trusted_is_refused(secured, service, message_keys, preset, signer,
                                                cause):
    pair = secured(preset, exchange="one-way")
    pair.far_settings["caller.alice.subject"] = "CN=alice,O=Example"
    pair.security |= showing(getattr(message_keys, signer))
    assert_refused(pair, pair.start().intercept_first(), cause)

    pair.near.stop()
    pair.tap.meddle = pair.tap.forward
    pair.another_near(message_keys.alice)
    pair.deliver("alice's")
    assert service.texts == ["alice's"]


@each_kind
def test_an_expired_certificate_is_refused(secured, service, message_keys, preset):
    pair = secured(preset, exchange="one-way")
    pair.security |= showing(message_keys.for_a_day)
    shift_clock(pair.far, "+36h")
    pair.caller_security["clock_tolerance"] = "48h"
    assert_refused(pair, pair.start().intercept_first(), "CN=for-a-day.* is valid only from")
    assert not service.requests


@pytest.mark.parametrize("conversation", [True, False])
def test_a_wrong_password_is_refused(secured, service, tmp_path, conversation):
    pair = secured("message-username", exchange="one-way")
    (tmp_path / "wrong").write_text("not-the-password")
    pair.near_settings["password.file"] = str(tmp_path / "wrong")
    pair.security["conversation"] = pair.caller_security["conversation"] = conversation
    assert_refused(pair, pair.start().intercept_first(), "password")
    assert not service.requests and "not-the-password" not in pair.far.log + pair.near.log


def test_a_key_wrapped_for_another_certificate_is_refused(secured, service, message_keys):
    pair = secured("message-certificate", exchange="one-way")
    pair.security["target_certificate"] = message_keys.bob.certificate
    assert_refused(pair, pair.start().intercept_first(), "not wrapped for our certificate")
    assert not service.requests


def test_an_answer_by_another_than_target_certificate_is_not_believed(secured, service,
                                                                      message_keys):
    pair = secured("mutual-certificate", exchange="one-way")
    pair.security["target_certificate"] = message_keys.bob.certificate
    pair.start().submit("a")
    assert_status_names(pair.near, "target_certificate")
    assert not service.requests and pair.waiting() == 1


def unsigned_ack(request, earlier):
    dialect = Dialect.of(request)
    return dialect.message(dialect.control("SequenceAcknowledgement"),
                           dialect.ack(request.sequence, [1, 2]))


def widened_ack(request, earlier):
    return edited(earlier, lambda root: part(root, "AcknowledgementRange").set("Upper", "2"))


def added_ack(request, earlier):
    def add(root):
        repeating("SequenceAcknowledgement")(root)
        part(root, "AcknowledgementRange").set("Upper", "2")
    return edited(earlier, add)


@pytest.mark.parametrize("forge, cause", [(unsigned_ack, "no Security header"),
                                          (widened_ack, "was changed"),
                                          (added_ack, "is not signed")])
@each_kind
def test_a_forged_acknowledgement_loses_no_message(secured, service, preset, forge, cause):
    pair = secured(preset, exchange="one-way").start()
    pair.deliver("first")
    sent, earlier = pair.tap.sent("/Submit")[0], pair.tap.responses[-1]
    pair.tap.meddle = lambda request: forge(sent, earlier)
    pair.submit("second")
    assert_status_names(pair.near, cause)
    assert pair.waiting() == 1

    pair.tap.meddle = pair.tap.forward
    eventually(lambda: service.texts, equals=["first", "second"])


def test_an_acknowledgement_of_another_sequence_loses_no_message(secured, service, message_keys):
    pair = secured("mutual-certificate", exchange="one-way").start()
    pair.deliver("first")
    earlier = pair.tap.responses[-1]
    pair.near.kill()
    pair.another_near(message_keys.alice)
    pair.tap.meddle = lambda request: earlier if is_submit(request) else pair.tap.forward(request)
    pair.submit("second")
    eventually(lambda: len(pair.tap.sent("/Submit")) > 2)

    pair.tap.meddle = pair.tap.forward
    eventually(lambda: service.texts, equals=["first", "second"])


@each_kind
def test_a_caller_gets_no_forged_or_swapped_reply(secured, preset):
    pair = secured(preset, reliable=False).start()
    assert pair.echo("first").text == "first"
    earlier = pair.tap.responses[-1]

    def garbled(request):
        return edited(pair.tap.forward(request),
                      lambda root: garble(part(part(root, "Body"), "CipherValue"), 40))

    for meddle, cause in [(answers.echo, "no Security header"), (garbled, "changed"),
                          (lambda request: without_security(pair.tap.forward(request)), "Security"),
                          (lambda request: earlier, "reply to another request")]:
        pair.tap.meddle = meddle
        response = pair.echo("second")
        assert response.fault and cause in response.fault.reason, response


def test_a_forged_acknowledgement_at_the_callback_address_is_refused(secured, service):
    pair = secured("mutual-certificate", exchange="one-way", acknowledgement_address="callback")
    pair.link_back()
    request = pair.start().intercept("a")
    dialect = Dialect.of(request)
    forged = dialect.message(dialect.control("SequenceAcknowledgement"),
                             dialect.ack(request.sequence, [1]))
    response = post(pair.near.url("/rmproxy/callback/orders"), forged)
    assert response.fault_code == "InvalidSecurity"
    stays(pair.waiting, equals=1, seconds=0.1)

    pair.tap.meddle = pair.tap.forward
    eventually(lambda: service.texts, equals=["a"])


def test_a_caller_cannot_write_to_anothers_sequence(secured, service, message_keys):
    pair = secured("signed", exchange="one-way").start()
    alices = pair.intercept("alice's")
    bobs = signed_by(message_keys.bob, edited(alices, setting("text", "bob's")))
    response = post(pair.far.url(), bobs)
    assert response.fault and not response.acks

    assert post(pair.far.url(), alices).acks[alices.sequence].numbers == {1}
    eventually(lambda: service.texts, equals=["alice's"])


def terminating(sequence, create):
    """A CreateSequence is made into a TerminateSequence, which has yet to be signed."""
    body = Dialect.of(create).control("TerminateSequence",
                                      f"<rm:Identifier>{sequence}</rm:Identifier>")

    def edit(root):
        part(root, "Action").text = body.action
        part(root, "Body")[:] = Dialect.of(create).message(body).find("s:Body/*")
    return edited(create, edit).with_headers({"SOAPAction": f'"{body.action}"'})


def test_a_caller_cannot_use_anothers_context_or_its_sequence(secured, service, message_keys):
    pair = secured("message-certificate", exchange="one-way").start()
    pair.deliver("alice's")
    pair.another_near(message_keys.bob)
    pair.deliver("bob's")
    alices, bobs = pair.tap.sent("/CreateSequence")
    keys = stored_contexts(pair.far)
    alices_key, bobs_key = keys[context_of(alices)], keys[context_of(bobs)]
    pair.far.start()
    sequence = pair.tap.sent("/Submit")[0].sequence

    def create_for_alice(root):
        part(part(root, "Body"), "Reference").set("URI", context_of(alices))
        part(root, "MessageID").text += "0"

    assert_refused(pair, signed_with(bobs_key, terminating(sequence, alices)),
                   "not made with the key that it names")
    created = post(pair.far.url(), signed_with(bobs_key, edited(bobs, create_for_alice)))
    planted = created.value("s:Body/*/rm:Identifier") or "urn:refused"
    for key, request, outcome in [
            (bobs_key, terminating(sequence, bobs), "fault"),
            (alices_key, terminating(planted, alices), "fault"),
            (alices_key, terminating(sequence, alices), "TerminateSequenceResponse")]:
        assert post(pair.far.url(), signed_with(key, request)).action == f"{RM['1.1']}/{outcome}"
