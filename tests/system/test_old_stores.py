"""A store that an earlier version wrote opens, and all that it holds arrives."""

import json
import tarfile

import pytest

from fixtures.make_store import KILLED, LARGE, configuration, write_store
from support import ROOT, RmClient, call, eventually, get, submit

FIXTURES = ROOT / "tests/fixtures"


def start_on(rig, service, partner, file):
    proxy = rig.proxy()
    with tarfile.open(file) as archive:
        archive.extractall(proxy.folder / "data")
    proxy.configure(configuration(service.url, partner.url)).start()
    return proxy


def drain(rig, service, partner, file):
    proxy = start_on(rig, service, partner, file)
    names = json.loads((proxy.folder / "data/names.json").read_text())

    eventually(lambda: sorted(service.texts) == ["call", "first", "keyed", LARGE])
    assert service.texts.index("keyed") < service.texts.index(LARGE)
    eventually(lambda: get(proxy.url(names["ticket"])).status, equals=200)
    assert get(proxy.url(names["ticket"])).text == "call"
    doubtful, = eventually(lambda: proxy.messages("in_doubt"))  # This partner is a new one.
    assert not partner.delivered
    proxy.api(f"messages/{doubtful['id']}/retry", "POST")
    repeat, = eventually(lambda: partner.delivered)
    assert (repeat.text, repeat.message_id) == ("unacknowledged", names["message_id"])

    del service.requests[:]
    call(proxy.url("/plain"), submit("keyed"), headers={"Idempotency-Key": "kept"})
    client = RmClient(proxy.url("/inbound"))
    client.sequence = names["sequence"]
    assert client.send(submit("second"), 2).acks[client.sequence].ranges == [(1, 3)]
    eventually(lambda: service.texts, equals=["second", "past a gap"])
    dead, = proxy.messages("dead")
    proxy.api(f"messages/{dead['id']}/retry", "POST")
    eventually(lambda: service.texts, equals=["second", "past a gap", "dead"])


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("store-*.tar.gz")), ids=lambda f: f.name)
def test_a_kept_store_opens_and_drains(rig, service, partner, file):
    drain(rig, service, partner, file)


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("killed-*.tar.gz")), ids=lambda f: f.name)
def test_a_kept_store_that_was_killed_drains_from_its_redo_log(rig, service, partner, file):
    start_on(rig, service, partner, file)
    eventually(lambda: service.texts, equals=KILLED)


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("*.tar.gz")), ids=lambda f: f.name)
def test_a_kept_store_is_sound_and_is_salvaged_whole(rig, file):
    proxy = rig.proxy()
    with tarfile.open(file) as archive:
        archive.extractall(proxy.folder / "data")
    assert proxy.command("store", "check", "data").returncode == 0
    assert proxy.command("store", "salvage", "data", "new").returncode == 0
    before, after = (proxy.command("store", "export", "--store", name) for name in ["data", "new"])
    assert before.stdout == after.stdout != ""


def test_a_store_of_todays_format_is_kept(rig, service, partner, tmp_path):
    fresh = write_store(rig, tmp_path)
    drain(rig, service, partner, fresh)
    for name in [fresh.name, fresh.name.replace("store", "killed")]:
        assert (FIXTURES / name).exists(), "run tests/fixtures/make_store.py"
