"""[notify], and the warnings of certificates that are about to expire."""

from datetime import datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs12

from support import answers, call, endpoint, eventually, get, submit
from support.cluster import one_way
from support.reloading import reload

PEM = serialization.Encoding.PEM


@pytest.fixture
def hook(rig):
    return rig.service(answers.accept)


def notify(hook):
    return f'[notify]\nurl = "{hook.origin}/hooks/h1dden"\n'


def changes(hook):
    """Each notice counts once, as it does for a receiver that looks at its id."""
    notices = {request.json["id"]: request.json for request in list(hook.requests)}
    return [f"{change} {problem['id']}" for notice in notices.values()
            for change in ("started", "stopped") for problem in notice[change]]


def test_a_problem_is_told_once_when_it_starts_and_once_when_it_stops(rig, service, hook):
    service.answer = answers.fault("Sender", "no order PO-4711", detail="<card>PO-4711</card>")
    hook.answer = answers.status(500)
    proxy = rig.proxy()
    proxy.environment = {"TOKEN": "t0ken"}
    proxy.configure(one_way(service) + notify(hook) + 'bearer_token = { env = "TOKEN" }').start()
    for _ in range(20):
        call(proxy.url(), submit("PO-4711"))
    eventually(lambda: proxy.api("status")["notice_failure"], equals="it answered HTTP 500")
    assert "HTTP 500" in proxy.command("status").stdout
    hook.answer = answers.accept
    eventually(lambda: proxy.api("status")["notified"])
    first, *repeats = hook.requests
    assert repeats and all(repeat.body == first.body for repeat in repeats)
    assert first.path == "/hooks/h1dden" and first.headers["Authorization"] == "Bearer t0ken"
    assert first.json["started"] == first.json["open"] == [
        {"id": "dead/orders", "kind": "dead", "endpoint": "orders",
         "text": "endpoint orders has dead letters"}]
    assert "Needs attention: endpoint orders has dead letters" in first.json["text"]
    assert b"PO-4711" not in first.body
    shown = proxy.log + proxy.command("check", proxy.config).stdout
    assert "h1dden" not in shown and "t0ken" not in shown

    eventually(lambda: proxy.status()["counts"]["dead"], equals=20)
    proxy.restart(kill=True)
    proxy.api("messages/discard?state=dead", "POST")
    eventually(lambda: changes(hook), equals=["started dead/orders", "stopped dead/orders"])
    assert hook.requests[-1].json["open"] == []


def test_a_cluster_tells_once_and_goes_on_without_the_node_that_told(cluster, service, hook):
    def about_the_pause():
        return [change for change in changes(hook) if "paused" in change]
    oldest, other = cluster.start(one_way(service) + notify(hook), 2)
    other.api("endpoints/orders/pause", "POST")
    for node in (oldest, other):
        eventually(lambda: "paused/orders" in str(node.api("status")["notified"]), timeout=30)
    oldest.stop()
    cluster.settle()
    other.api("endpoints/orders/resume", "POST")
    eventually(about_the_pause, equals=["started paused/orders", "stopped paused/orders"],
               timeout=30)


def test_certificates_that_are_about_to_expire_are_named_until_they_are_replaced(
        rig, service, hook):
    key = rsa.generate_private_key(65537, 2048)
    proxy = rig.proxy()

    def certificate(name, days_left, days_old=365):
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        now = datetime.utcnow()
        return x509.CertificateBuilder(
            subject, subject, key.public_key(), x509.random_serial_number(),
            now - timedelta(days_old), now + timedelta(days_left)).sign(key, hashes.SHA256())

    def write(days_left):
        unlocked = serialization.NoEncryption()
        for name, content in {
            "tls.key": key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, unlocked),
            "tls.pem": certificate("tls", days_left).public_bytes(PEM),
            "partner.pem": certificate("partner", days_left - 6).public_bytes(PEM),
            "ours.p12": pkcs12.serialize_key_and_certificates(
                b"ours", key, certificate("ours", days_left + 1), None, unlocked),
            "ca.pem": b"".join(each.public_bytes(PEM) for each in (
                certificate("renewed", 1), certificate("renewed", 900),
                certificate("short-lived", 5, days_old=1))),
        }.items():
            (proxy.folder / name).write_bytes(content)

    write(days_left=5)
    toml = (endpoint(service.url, ca="ca.pem", client_certificate="tls.pem", client_key="tls.key")
            + '[endpoint.orders.security]\npolicy = "mutual-certificate"\n'
            + 'certificate = "ours.p12"\ntarget_certificate = "partner.pem"\n' + notify(hook))
    status = proxy.configure(toml).start().api("status")
    assert [(each["subject"], each["setting"], each["expired"])
            for each in status["certificates"]] == [
        ("CN=partner", "endpoint.orders.security.target_certificate", True),
        ("CN=tls", "endpoint.orders.client_certificate", False),
        ("CN=ours", "endpoint.orders.security.certificate", False)]
    assert not status["healthy"] and '"CN=tls" in' in proxy.command("status").stdout
    assert b"rmproxy_certificates_expiring 3" in get(proxy.admin_url("/metrics")).body
    eventually(lambda: sorted(change.split("/")[0] for change in changes(hook)),
               equals=["started certificate_expired"] + ["started certificate_expiring"] * 3)

    write(days_left=100)
    assert reload(proxy, toml) is None
    assert proxy.api("status")["healthy"]
    eventually(lambda: hook.requests[-1].json["open"], equals=[])
