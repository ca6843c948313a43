"""The proxy as the secured side: in front of a plain service, or behind a plain caller."""

import base64
import json
import random
import time

from support import Body, Service, echo, endpoint, eventually, kerberos, plain, post, saml, submit
from support.envelopes import orders_body
from support.message import ORDERS
from support.tls import Identity

from .. import product
from ..parties import in_background
from ..product import INCLUDE, TIMERS, with_attachment
from . import third_parties
from .keys import CLIENT_SUBJECT, USER, key_file
from .trial import LIMIT_SECONDS

PRESETS = {"sc-x509": "message-certificate", "sc-user": "message-username",
           "asym": "mutual-certificate", "tls-user": "transport-username",
           "tls-x509": "transport-certificate"}


def _table(name, settings):
    return f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n"
                                   for key, value in settings.items())


def _identity(owner):
    return {"certificate": key_file(f"{owner}.pem"), "key": key_file(f"{owner}.key")}


def _suiting(peer, case):
    """The settings that this peer needs in either role."""
    if peer == "metro" and case.variant == "Basic256Sha256":
        return {"signature": "sha1"}
    return {"encrypt_all_signatures": True} if peer == "cxf" and not case.over_tls else {}


def _token_source(trial):
    """The tables or settings that follow [endpoint.orders.security]."""
    case, file = trial.case, trial.folder / "token-source"
    if case.token == "saml":
        signers = ({"holder": Identity(**_identity("client")),
                    "issuer": Identity(**_identity("sts"))} if case.kind != "asym-saml" else {})
        file.write_text(saml.assertion(USER, **signers))
        return f'assertion = "{file}"\n'
    if case.token != "issued":
        return ""
    file.write_text(third_parties.sts_wsdl(case, trial.sts_url))
    login = (_identity("client") if case.variant == "sts-x509"
             else {"username": USER, "password.file": key_file("password")})
    return _table("endpoint.orders.sts", {
        "url": trial.sts_url, "policy": str(file), "target_certificate": key_file("sts.pem"),
        **login})


def calling(case, url, peer, timers=None):
    """The configuration toward the secured service at `url`. Its WSDL gives the policy."""
    settings = {"ca": key_file("ca.pem")} if case.over_tls else {}
    security = _suiting(peer, case)
    if case.by_password:
        settings |= {"username": USER, "password.file": key_file("password")}
    if case.by_windows:
        settings |= {"username": USER, "password.env": "WINDOWS_PASSWORD"}
    if case.by_certificate:
        security |= _identity("client")
    if not (case.over_tls or case.token_gives_key):
        security["target_certificate"] = key_file("service.pem")
    if peer == "cxf":
        security["uses_sequence_str"] = False
    return (endpoint(url, wsdl=url + "?wsdl", policy=timers, **settings)
            + (_table("endpoint.orders.security", security) if security else ""))


def serving(case, url, peer, folder, **settings):
    """The configuration in front of the plain service at `url`. Its files go into `folder`."""
    security = _suiting(peer, case)
    if case.variant or case.kind not in PRESETS:
        (folder / "policy.wsdl").write_text(case.wsdl(url))
        security["policy"] = str(folder / "policy.wsdl")
    else:
        security["policy"] = PRESETS[case.kind]
    if not case.over_tls:
        security |= _identity("service")
    if not case.by_password:
        security["ca"] = key_file("ca.pem")
    if case.variant == "renewal":
        security["context_lifetime"] = f"{case.context_seconds}s"
    caller = ({"password.file": key_file("password")} if case.by_password
              else {"subject": CLIENT_SUBJECT})
    # A client that builds from the published WSDL would otherwise wait 20 s to resend.
    policy = TIMERS | {"version": case.dialect.rm, "base_retransmission_interval": 2000}
    wsdl = case.unsecured.write_wsdl(folder / "plain.wsdl", url, reliable=False)
    return (endpoint(url, accept="reliable" if case.reliable else "plain", wsdl=str(wsdl),
                     public_wsdl=True, policy=policy if case.reliable else None, **settings)
            + _table("endpoint.orders.caller_security", security)
            + _table(f"endpoint.orders.caller.{USER}", caller))


def _data(message):
    """Encryption takes an attachment into the Body, so it may come out in either form."""
    if message.find("s:Body/*/o:data/*"):
        return message.parts[1]
    return base64.b64decode(message.value("s:Body/*/o:data") or "")


def _answer(request):
    if request.operation != "EchoBinary":
        return product.plain_answer(request)
    xml = f'<o:EchoBinaryResponse xmlns:o="{ORDERS}">{INCLUDE}</o:EchoBinaryResponse>'
    return with_attachment(plain(Body(xml), request.soap), _data(request))


def _call(url, case, number):
    """Sends one message as a plain client would, and checks the answer."""
    text, soap = f"plain-{number}", case.dialect.soap
    if case.exchange == "mtom":
        data, body = random.Random(text).randbytes(8192), orders_body("EchoBinary", text)
        body = Body(body.xml.replace("</o:text>", "</o:text>" + INCLUDE), body.action)
        response = post(url, with_attachment(plain(body, soap), data), LIMIT_SECONDS)
        right = response.operation == "EchoBinaryResponse" and _data(response) == data
    elif case.exchange == "oneway" or (case.exchange == "mixed" and number % 2):
        response = post(url, plain(submit(text), soap), LIMIT_SECONDS)
        right = response.status == 202
    else:
        # A default namespace changes the digest of a signed assertion.
        scope = ' xmlns="urn:example:unused"' * (case.kind == "asym-saml" and number == 4)
        response = post(url, plain(echo(text), soap, declarations=scope), LIMIT_SECONDS)
        right = response.operation == "EchoResponse" and response.text == text
    assert right, f"{text} was answered with {response.fault or response!r:.300}"


class Product(product.Product):
    def serve(self, trial):
        case, service = trial.case, Service(_answer)
        trial.cleanup.callback(service.down)
        trial.delivered = lambda: service.texts
        settings = {}
        if case.link == "restart":
            settings["in_doubt"] = "repeat"
            trial.delivered = lambda: product.first_deliveries(service)
        server = {"public_url": trial.wire.origin} | (_identity("service") if case.over_tls else {})
        product.new_proxy(trial, trial.port).configure(
            _table("server", server)
            + serving(case, service.url, trial.client.name, trial.folder, **settings)).start()

    def call(self, trial):
        case = trial.case
        proxy = product.new_proxy(trial)
        if case.by_windows:
            proxy.environment = (third_parties.realm().environment(f"proxy-{trial.port}")
                                 | {"WINDOWS_PASSWORD": kerberos.PASSWORD})
        toml = calling(case, trial.wire.url, trial.server.name, TIMERS if case.reliable else None)
        proxy.configure(toml + _token_source(trial)).start()

        def converse():
            for number in range(1, trial.count + 1):
                _call(proxy.url(), case, number)
                # Calls and one-way messages need not share a sequence, and so have no common order.
                eventually(lambda: number in trial.numbers, timeout=LIMIT_SECONDS)
                eventually(lambda: not trial.wire.awaits_restart(number), timeout=LIMIT_SECONDS)
                if number < trial.count:
                    time.sleep(case.pause)
        return in_background(converse)
