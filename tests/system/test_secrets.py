"""Secrets in what the proxy shows, and in what it hands over to be used again."""

import json
import os
import pty
import shlex
import subprocess

import pytest

from support import Body, answers, call, endpoint, eventually, get, submit
from support.proxy import BINARY

LOG_IN = Body("<In xmlns='urn:x'><who>ann</who><Pwd>hunter2</Pwd><Iban>DE89</Iban></In>", "a:b")


def all_views(proxy):
    ids = [message["id"] for message in proxy.messages("")]
    paths = ["status", "causes", "endpoints/orders", *(f"messages/{id}" for id in ids)]
    commands = [["status"], ["messages", *ids], ["check", proxy.config]]
    return "\n".join([*(str(proxy.api(path)) for path in paths), proxy.log,
                      *(proxy.command(*command).stdout for command in commands)])


def test_status_prints_the_token_to_a_terminal_only(rig, service):
    proxy = rig.proxy(endpoint(service.url))
    piped = proxy.command("status").stdout
    assert "Status page" in piped and proxy.token not in piped + proxy.log

    ours, theirs = pty.openpty()
    with os.fdopen(ours) as screen, os.fdopen(theirs, "w") as terminal:
        subprocess.run([BINARY, "status"], cwd=proxy.folder, stdout=terminal, timeout=60)
        print("Status page: none", file=terminal, flush=True)  # So that reading ends.
        assert proxy.token in next(line for line in screen if line.startswith("Status page"))


@pytest.mark.parametrize("command", ["reach", "front"])
def test_what_a_quick_start_offers_to_try_sends_the_service_nothing(rig, partner, command):
    proxy = rig.proxy().quick_start(command, partner.url)
    offered = eventually(lambda: proxy.log.partition("Try:\n")[2]).splitlines()
    before = len(partner.requests)
    lines = [shlex.split(line) for line in offered if line.startswith("  ")]
    for program, *arguments in lines:
        subprocess.run([BINARY if program == "rmproxy" else program, *arguments],
                       check=True, capture_output=True, timeout=60)
    assert lines and len(partner.requests) == before and not proxy.messages("")


@pytest.mark.parametrize("exchange", ["one-way", "request-reply"])
def test_a_fault_that_repeats_secrets_shows_none(rig, exchange):
    service = rig.service(answers.fault("Sender", "no ann with hunter2, t0ken, 0urs or k3y-k3y"))
    proxy = rig.proxy()
    proxy.environment["OURS"] = "0urs"
    proxy.configure('[secrets]\nnames = ["iban"]\n' + endpoint(
        service.url + "?apikey=k3y-k3y&v=2", exchange=exchange,
        **{"add_headers.X-Pass.env": "OURS"})).start()
    proxy.api("endpoints/orders/trace", "POST")

    response = call(proxy.url(), LOG_IN, headers={"Authorization": "Bearer t0ken"})
    if exchange == "one-way":
        assert "no ann with (hidden)" in eventually(lambda: proxy.messages("dead"))[0]["cause"]
    else:
        assert "hunter2" in response.fault.reason

    shown = all_views(proxy).replace(proxy.token, "")
    assert "?apikey=(hidden)&v=2" in shown
    assert [each for each in ("hunter2", "t0ken", "0urs", "k3y", "DE89") if each in shown] == []
    assert service.requests[0].path.endswith("k3y-k3y&v=2")


def test_an_export_is_exact_or_says_what_it_left_out(rig, service):
    proxy = rig.proxy(endpoint(service.url, exchange="one-way"))
    call(proxy.url(), LOG_IN)
    call(proxy.url(), submit("harmless"))

    careful = proxy.command("store", "export")
    assert careful.returncode == 1 and "--with-secrets" in careful.stderr
    assert "harmless" in careful.stdout and "<who>" not in careful.stdout
    exact = json.loads(proxy.command("store", "export", "--with-secrets").stdout.splitlines()[0])
    assert "<who>ann</who><Pwd>hunter2</Pwd>" in exact["body"]

    looker = {"Authorization": "Bearer " + proxy.command("token", "--read-only").stdout.strip()}
    assert get(proxy.admin_url(f"/api/messages/{exact['id']}?body=exact"), looker).status == 403
