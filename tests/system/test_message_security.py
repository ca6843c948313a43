"""WS-Security between two proxies: every preset, the forms of keys, and what stays secret."""

import base64
import json
import os
import re

import pytest

from support import Body, Message, eventually, plain, post
from support.programs import run
from support.reloading import reload
from support.secured import PASSWORD, edited, part, showing, signed_by, stored_contexts, xmlsec

PRESETS = ["message-certificate", "message-username", "message-anonymous", "transport-certificate",
           "transport-username", "mutual-certificate", "signed"]
BOTH_KINDS = ["mutual-certificate", "message-certificate"]


@pytest.mark.parametrize("version", ["1.0", "1.1", None], ids=["rm1.0", "rm1.1", "plain"])
@pytest.mark.parametrize("preset", PRESETS)
def test_a_call_gets_through_in_either_soap(secured, service, preset, version):
    pair = secured(preset, reliable=bool(version), version=version).start()
    texts = {soap: f"é & <{soap}>" for soap in ("1.1", "1.2")}
    for soap, text in texts.items():
        response = pair.echo(text, soap)
        assert (response.text, response.soap) == (text, soap), response

    assert service.texts == list(texts.values())
    assert not [each for each in service.requests if b"Security" in each.body]
    if not preset.startswith("transport-"):
        calls = pair.tap.sent("/Echo")
        assert [(each.soap, each.rm) for each in calls] == [("1.1", version), ("1.2", version)]
        assert {each.operation for each in calls} == {
            "Echo" if preset == "signed" else "EncryptedData"}


@pytest.mark.parametrize("preset", PRESETS[:4])
def test_a_call_gets_through_without_a_conversation(secured, service, preset):
    pair = secured(preset)
    pair.security["conversation"] = pair.caller_security["conversation"] = False
    assert pair.start().echo("a").text == "a"
    assert service.texts == ["a"] and not stored_contexts(pair.far)


def with_attachment(content):
    include = '<x:Include xmlns:x="http://www.w3.org/2004/08/xop/include" href="cid:file"/>'
    envelope = plain(Body(f'<o:Echo xmlns:o="urn:example:orders"><o:text>{include}</o:text>'
                          "</o:Echo>")).body
    return Message(
        b'--edge\r\nContent-Type: application/xop+xml; type="text/xml"\r\n\r\n%b\r\n'
        b"--edge\r\nContent-ID: <file>\r\n\r\n%b\r\n--edge--\r\n" % (envelope, content),
        {"Content-Type": 'multipart/related; type="application/xop+xml"; boundary=edge; '
                         'start-info="text/xml"', "SOAPAction": '"urn:example:orders/Echo"'})


@pytest.mark.parametrize("preset", [*BOTH_KINDS, "signed"])
def test_an_mtom_attachment_is_protected_with_its_envelope(secured, service, preset):
    content = os.urandom(3000)
    pair = secured(preset, mtom=True).start()
    assert post(pair.near.url(), with_attachment(content)).status == 200

    [ran], [sent] = service.requests, pair.tap.sent("/Echo")
    assert content in ran.parts or base64.b64decode(ran.text) == content
    assert sent.headers.get_content_type() == "multipart/related"
    is_readable = content in sent.body or base64.b64encode(content) in sent.body
    assert is_readable == (preset == "signed")


@pytest.mark.parametrize("preset", BOTH_KINDS)
def test_a_message_of_5_mb_goes_there_and_back(secured, service, preset):
    text = os.urandom(2_500_000).hex()
    is_intact = secured(preset).start().echo(text).text == text and service.texts == [text]
    assert is_intact


@pytest.mark.parametrize("preset", BOTH_KINDS)
def test_acknowledgements_and_replies_go_protected_to_a_callback_address(secured, service, preset):
    pair = secured(preset, acknowledgement_address="callback")
    back = pair.link_back()
    pair.start()
    assert [pair.echo(text).text for text in ("hush-1", "hush-2")] == ["hush-1", "hush-2"]
    assert service.texts == ["hush-1", "hush-2"]
    assert any(each.acks for each in back.requests)
    assert all(b"Timestamp" in each.body and b"hush-" not in each.body for each in back.requests)


@pytest.mark.parametrize("options", [[], ["-legacy"]], ids=["modern", "legacy"])
def test_keys_may_come_in_pkcs12_files(secured, message_keys, tmp_path, options):
    pair = secured("mutual-certificate")
    (tmp_path / "secret").write_text(PASSWORD)
    for name, table in {"alice": pair.security, "service": pair.caller_security}.items():
        identity, file = getattr(message_keys, name), tmp_path / f"{name}.pfx"
        run("openssl", "pkcs12", "-export", *options, "-in", identity.certificate,
            "-inkey", identity.key, "-passout", f"pass:{PASSWORD}", "-out", file)
        table |= {"certificate": str(file), "key": None,
                  "key_password.file": str(tmp_path / "secret")}
    assert pair.start().echo("a").text == "a"


@pytest.mark.parametrize("preset", BOTH_KINDS)
def test_the_services_certificate_changes_on_reload(secured, service, message_keys, preset):
    pair = secured(preset, reliable=False)
    if preset == "message-certificate":
        pair.security["conversation"] = pair.caller_security["conversation"] = False
    assert pair.start().echo("old").text == "old"

    pair.caller_security |= showing(message_keys.bob)
    assert reload(pair.far, pair.far_toml) is None
    assert pair.echo("between").fault
    pair.security["target_certificate"] = message_keys.bob.certificate
    assert reload(pair.near, pair.near_toml) is None
    assert pair.echo("new").text == "new"
    assert service.texts == ["old", "new"]


def all_views(proxy):
    paths = ["status", "causes", "sequences", "endpoints/orders",
             *(f"messages/{each['id']}" for each in proxy.messages(""))]
    return proxy.log + "".join(json.dumps(proxy.api(path)) for path in paths)


@pytest.mark.parametrize("preset", ["message-username", "transport-username", "mutual-certificate"])
def test_secrets_are_neither_on_the_wire_nor_in_any_view(secured, preset):
    pair = secured(preset).start()
    proxies = [pair.near, pair.far]
    for proxy in proxies:
        proxy.api("endpoints/orders/trace", "POST")
    assert pair.echo("confidential").text == "confidential"
    eventually(lambda: all("EchoResponse" in proxy.log for proxy in proxies))

    shown = "".join(map(all_views, proxies))
    keys = list(stored_contexts(pair.far).values())
    assert len(keys) == (preset != "mutual-certificate")
    secrets = [PASSWORD, *(base64.b64encode(key).decode() for key in keys),
               *(key.hex() for key in keys)]
    wire = "".join(each.body.decode() for each in pair.tap.requests + pair.tap.responses)
    assert [each for each in [*secrets, "confidential", "BinarySecret"] if each in wire] == []
    assert [each for each in secrets if each in shown] == []
    assert not re.findall(r"BinarySecret[^<>]*>[\w+/=]{16}", shown)  # Keys are made of these.


def test_xmlsec1_verifies_our_signatures(secured, message_keys):
    pair = secured("signed").start()
    assert pair.echo("é \r\n & x").status == 200
    [call] = [each for each in pair.tap.exchanges if each.request.operation == "Echo"]
    for message, signer in [(call.request, message_keys.alice),
                            (call.response, message_keys.service)]:
        verify = ["--verify", "--pubkey-cert-pem", signer.certificate]
        assert xmlsec(message, *verify).returncode == 0
        assert xmlsec(Message(message.body.replace(b"; x<", b"; y<")), *verify).returncode != 0


def test_we_accept_a_signature_by_xmlsec1(secured, service, message_keys):
    def rewrite(root):
        part(root, "text").text = "é \r\n & theirs"
    pair = secured("signed", exchange="one-way").start()
    request = signed_by(message_keys.alice, edited(pair.intercept("ours"), rewrite))
    assert post(pair.far.url(), request).acks[request.sequence].numbers == {1}
    eventually(lambda: service.texts, equals=["é \r\n & theirs"])
