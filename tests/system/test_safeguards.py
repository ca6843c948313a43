"""Settings that would give credentials away. No host that is named here is ever contacted."""

import pytest

from support import Dialect, Message, answers, call, echo, endpoint, eventually, post, submit
from support.tls import Authority, TlsService

AFAR = "http://partner.invalid/orders"
LOGIN = {"username": "proxy", "password.env": "SECRET"}
KEY = {"add_headers.X-Api-Key.env": "SECRET"}
WIDE = '[server]\nlisten = "0.0.0.0:1"\n'  # Only ever checked.


def wsdl(address, imports=""):
    return f"""<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:t"
        xmlns:t="urn:t" xmlns:s="http://schemas.xmlsoap.org/wsdl/soap/">{imports}
      <message name="M"><part name="p" element="t:M"/></message>
      <portType name="T"><operation name="M"><input message="t:M"/></operation></portType>
      <binding name="B" type="t:T"><s:binding transport="http://schemas.xmlsoap.org/soap/http"/>
        <operation name="M"><input><s:body use="literal"/></input></operation></binding>
      <service name="S"><port name="P" binding="t:B"><s:address location="{address}"/></port>
      </service></definitions>"""


@pytest.fixture
def proxy(rig):
    proxy = rig.proxy()
    proxy.environment["SECRET"] = "s3cr3t"
    (proxy.folder / "afar.wsdl").write_text(wsdl(AFAR))
    return proxy


@pytest.fixture
def secure(rig):
    """Serves by https a WSDL with an http address."""
    authority = Authority(rig.folder)
    service = rig.own(TlsService(authority.issue("service")))
    service.documents["/orders?wsdl"] = wsdl(AFAR)
    service.ca = authority.file
    return service


def complaint(proxy, toml):
    """Empty if the configuration is valid."""
    result = proxy.configure(toml).command("check", proxy.config)
    assert "s3cr3t" not in result.stdout + result.stderr
    return result.stderr if result.returncode else ""


# Plain HTTP

@pytest.mark.parametrize("held", [LOGIN, {}], ids=["ours", "the callers'"])
def test_an_https_wsdl_cannot_send_credentials_to_an_http_address(proxy, secure, held):
    given = {"wsdl": secure.url + "?wsdl", "ca": secure.ca, **held}
    assert "allow_cleartext" in complaint(proxy, endpoint(None, **given))
    assert not complaint(proxy, endpoint(None, allow_cleartext=True, **given))
    assert not complaint(proxy, endpoint(AFAR, **given))


@pytest.mark.parametrize("held", [LOGIN, KEY, {"bearer_token.env": "SECRET"}])
def test_nor_can_a_wsdl_file(proxy, held):
    assert "allow_cleartext" in complaint(proxy, endpoint(None, wsdl="afar.wsdl", **held))


def test_reach_stops_before_it_probes_such_an_address(proxy, service):
    result = proxy.command("reach", "afar.wsdl", "--proxy", service.origin, "--write", "new.toml",
                           "--set", "bearer_token.env=SECRET")
    assert "allow_cleartext" in result.stderr and not service.requests
    assert not (proxy.folder / "new.toml").exists()


def test_a_wsdl_is_fetched_in_the_clear_without_credentials(proxy, service):
    service.answer_to_get = answers.status(401)  # As the outbound proxy, it sees every request.
    given = {"wsdl": AFAR + "?wsdl", "proxy": service.origin, "bearer_token.env": "SECRET", **KEY}
    assert "allow_cleartext" in complaint(proxy, endpoint(None, **given))
    assert service.gets and all("s3cr3t" not in str(each.headers) for each in service.gets)
    complaint(proxy, endpoint(AFAR, **given))
    assert service.gets[-1].headers["Authorization"] == "Bearer s3cr3t"


def test_an_import_from_another_origin_gets_no_credentials(rig, proxy, service):
    other = rig.service()
    other.answer_to_get = answers.status(401)
    imports = f'<import namespace="urn:o" location="{other.url}"/>'
    service.documents["/orders?wsdl"] = wsdl(service.url)
    (proxy.folder / "policy.wsdl").write_text(wsdl(service.url, imports))
    complaint(proxy, endpoint(None, wsdl=service.url + "?wsdl", allow_imports=other.origin,
                              policy={"file": "policy.wsdl"}, **LOGIN, **KEY))
    assert service.gets[0].headers["X-Api-Key"] == "s3cr3t"
    assert [(each.headers["Authorization"], each.headers["X-Api-Key"])
            for each in other.gets] == [(None, None)]


# Strangers

@pytest.mark.parametrize("held", [LOGIN, KEY])
def test_credentials_are_not_lent_to_whoever_reaches_the_listener(proxy, held):
    assert "allow_anonymous" in complaint(proxy, WIDE + endpoint(AFAR, **held))
    for remedy in ({"allow_from": "10.0.0.0/8"}, {"allow_anonymous": True},
                   {"caller.ann.password.env": "SECRET"}):
        assert not complaint(proxy, WIDE + endpoint(AFAR, **held, **remedy))
    assert not complaint(proxy, WIDE + endpoint(AFAR, **{"add_headers.X-Tenant": "7"}))


def test_nor_is_a_client_certificate(rig, proxy):
    ours = Authority(rig.folder).issue("proxy")
    toml = endpoint(AFAR, client_certificate=ours.certificate, client_key=ours.key)
    assert "allow_anonymous" in complaint(proxy, WIDE + toml)


def test_nor_through_a_publisher(proxy):
    billing = endpoint(AFAR, "billing", path=None, subscribe="urn:t#M", allow_from="::1", **LOGIN)
    audit = endpoint(AFAR, "audit", path=None, subscribe="urn:t#M")
    assert "subscriber [endpoint.billing]" in complaint(proxy, WIDE + endpoint(None) + billing)
    for remedy in ({"allow_from": "10.0.0.0/8"}, {"deliver_to": "audit"}):
        assert not complaint(proxy, WIDE + endpoint(None, **remedy) + billing + audit)


# Added and stripped headers

def test_headers_are_added_and_stripped_on_all_that_goes_to_the_target(proxy, partner):
    proxy.configure(endpoint(partner.url, send="reliable", strip_headers=["x-debug"], **KEY,
                             **{"add_headers.X-Tenant": "seven"})).start()
    proxy.api("endpoints/orders/trace", "POST")
    forged = {"x-api-key": "mine", "X_Tenant": "mine", "X-Debug": "mine", "X-Other": "passes"}
    assert call(proxy.url(), echo("a"), headers=forged).text == "a"

    assert partner.received("CreateSequence")
    for request in partner.requests:
        assert (request.headers["X-Api-Key"], request.headers["X-Tenant"]) == ("s3cr3t", "seven")
        assert "mine" not in request.headers.values()
    assert partner.received("Echo")[0].headers["X-Other"] == "passes"
    shown = proxy.log + str(proxy.api("endpoints/orders"))
    stored = b"".join(file.read_bytes() for file in (proxy.folder / "data").glob("rmproxy.db*"))
    assert "SECRET" in shown and "s3cr3t" not in shown and b"s3cr3t" not in stored


def test_they_go_on_a_probe_but_not_to_a_callers_address(rig, proxy, service):
    listener = rig.service(answers.accept)
    proxy.configure(endpoint(service.url, allow_callbacks=listener.origin, **KEY)
                    + endpoint(service.url, "drop", exchange="one-way", **KEY)).start()
    post(proxy.url(), Dialect().message(echo("a"), reply_to=listener.url, message_id="urn:a"))
    assert "X-Api-Key" not in eventually(lambda: listener.requests)[0].headers

    service.script(lambda request: Message(status=502))
    call(proxy.url("/drop"), submit("b"))
    assert eventually(lambda: service.gets)[0].headers["X-Api-Key"] == "s3cr3t"


def test_reach_probes_with_them_and_writes_down_only_where_they_are_kept(proxy, partner):
    result = proxy.command("reach", partner.url + "?apikey=k3y-k3y", "--write", "new.toml",
                           "--set", "add_headers.X-Api-Key.env=SECRET",
                           "--set", "add_headers.X-Tenant=7")
    assert result.returncode == 0 and "k3y" not in result.stdout + result.stderr
    assert {each.headers["X-Api-Key"] for each in partner.requests + partner.gets} == {"s3cr3t"}
    written = (proxy.folder / "new.toml").read_text()
    assert "?apikey=k3y-k3y" in written and "X-Tenant" in written and "s3cr3t" not in written


@pytest.mark.parametrize("line, words", [
    ('add_headers.Content-Length = "1"', "frames the request"),
    ('add_headers.rmproxy_caller = "root"', "the proxy's own"),
    ('strip_headers = ["Host"]', "frames the request"),
    ('add_headers."a b" = "1"', "not a header's name"),
    ('add_headers.X-A = "1\\r\\nX-B: 2"', "one line"),
    ('add_headers = { X-A = "1", x-a = "2" }', "twice"),
    ('add_headers.X-Api-Key = "s3cr3t"', "a secret is not written here"),
    ('add_headers.Authorization.env = "SECRET"\nbearer_token.env = "SECRET"', "only one"),
    ("reply_timeout = 60", 'write "60s"'),
    ('follower_wait = "0"', 'write "0s"'),
])
def test_a_mistake_is_refused_with_its_remedy(proxy, line, words):
    assert words in complaint(proxy, endpoint(AFAR) + line)
