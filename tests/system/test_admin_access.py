"""Who may use the admin listener."""

import http.client
import os
import signal
import ssl
import subprocess
from contextlib import closing

import pytest

from support import endpoint, eventually
from support.proxy import BINARY


@pytest.fixture
def proxy(rig, service):
    return rig.proxy(endpoint(service.url) + '[admin]\nhosts = ["ops.example"]\n')


def ask(proxy, path, token=None, method="GET", **headers):
    """The response's status and headers. Any Host header goes to the same loopback port."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if token is not None:
        headers["Authorization"] = f"Bearer {token}"
    with closing(http.client.HTTPConnection("127.0.0.1", proxy.admin_port)) as connection:
        connection.request(method, path, headers=headers)
        return connection.getresponse()


def test_only_health_and_metrics_are_open(proxy):
    assert [ask(proxy, path).status for path in ("/healthz", "/metrics")] == [200, 200]
    for path in ("/", "/api", "/api/status", "//api/messages", "/%61pi/status"):
        for token in (None, "", "wrong", proxy.token[:-1]):
            assert ask(proxy, path, token).status == 401, (path, token)
        assert ask(proxy, path, proxy.token).status == 200
    assert ask(proxy, f"/api/status?token={proxy.token}").status == 401


def test_the_login_link_sets_no_cookie_and_the_page_may_load_nothing_foreign(proxy):
    response = ask(proxy, f"/?token={proxy.token}")
    assert response.status == 200 and "Set-Cookie" not in response.headers
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert proxy.token not in proxy.log


def test_the_read_only_token_looks_but_does_not_act(proxy):
    token = proxy.command("token", "--read-only").stdout.strip()
    assert ask(proxy, "/api/messages", token).status == 200
    posts = [route["path"] for route in proxy.api("")["routes"] if route["method"] == "POST"]
    assert posts and {ask(proxy, path, token, "POST").status for path in posts} == {403}


@pytest.mark.parametrize("headers", [
    {"Origin": "http://other.example"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"},
    {"Sec_Fetch_Site": "cross-site"}, {"Sec_Fetch_Site": "same-site"},
])
def test_another_sites_request_is_refused_even_with_the_token(proxy, headers):
    assert ask(proxy, "/api/endpoints/orders/pause", proxy.token, "POST", **headers).status == 403
    assert proxy.api("status")["endpoints"][0]["paused"] is False


def test_a_name_that_is_not_ours_is_refused(proxy):
    for path in ("/", "/metrics", "/api/status"):
        for host, status in (("rebound.example", 403), ("127.0.0.1.rebound.example", 403),
                             ("OPS.example:81", 200), ("localhost", 200), ("[::1]:81", 200)):
            assert ask(proxy, path, proxy.token, Host=host).status == status, (path, host)


def test_the_token_file_is_private_and_a_reload_reads_a_new_one(proxy):
    old = proxy.token
    assert len(old) >= 32 and proxy.token_file.stat().st_mode & 0o777 == 0o600
    proxy.token_file.write_bytes(b"\xef\xbb\xbfchosen-by-hand\r\n")
    proxy.token_file.chmod(0o644)
    os.kill(proxy.pid, signal.SIGHUP)
    eventually(lambda: ask(proxy, "/api/status", "chosen-by-hand").status, equals=200)
    assert ask(proxy, "/api/status", old).status == 401
    assert proxy.token_file.stat().st_mode & 0o777 == 0o600


def test_an_empty_token_file_stops_the_start(rig, service):
    proxy = rig.proxy().configure(endpoint(service.url))
    proxy.token_file.write_text("\n")
    result = proxy.command("run", proxy.config)
    assert result.returncode == 1 and "delete the file" in result.stdout + result.stderr


def issue_certificate(folder):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=x",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out",
                    "cert.pem"], cwd=folder, check=True, capture_output=True)
    return (folder / "cert.pem").read_text()


def test_a_reload_renews_both_listeners_certificates_and_the_commands_trust_them(rig, service):
    def served():
        return [ssl.get_server_certificate(("127.0.0.1", port))
                for port in (proxy.port, proxy.admin_port)]

    proxy = rig.proxy()
    first = issue_certificate(proxy.folder)
    tls = 'certificate = "cert.pem"\nkey = "key.pem"\n'
    proxy.configure(f"{endpoint(service.url)}[server]\n{tls}[admin]\n{tls}")
    with subprocess.Popen([BINARY, "run", proxy.config]) as process:
        try:
            eventually(lambda: proxy.command("status").returncode, equals=0)
            assert served() == [first, first]
            second = issue_certificate(proxy.folder)
            process.send_signal(signal.SIGHUP)
            eventually(served, equals=[second, second])
            assert "https://127.0.0.1" in proxy.command("status").stdout
        finally:
            process.terminate()


def test_a_large_request_without_the_admin_token_is_refused_before_its_end(proxy):
    with closing(http.client.HTTPConnection("127.0.0.1", proxy.admin_port, timeout=15)) as link:
        link.request("POST", "/api/messages/1/resend", b"x" * 100_000,
                     {"Content-Length": "10000000", "Content-Type": "application/xml"})
        assert link.getresponse().status == 413
