"""The life of a security context: its issue, renewal and end, and what it survives."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import eventually
from support.secured import context_of, is_submit, stored_contexts

ISSUE = "/RST/SCT"


def counts(pair):
    """Of the contexts and of the sequences that were asked for."""
    return len(pair.tap.sent(ISSUE)), len(pair.tap.sent("/CreateSequence"))


@pytest.mark.parametrize("version", ["1.0", "1.1"])
@pytest.mark.parametrize("preset", ["message-username", "mutual-certificate"])
def test_a_sequence_and_its_context_survive_either_sides_kill(secured, service, preset, version):
    pair = secured(preset, exchange="one-way", version=version).start()
    pair.deliver("a")
    pair.intercept("b")
    pair.near.kill()
    pair.tap.meddle = pair.tap.forward
    pair.near.start()
    pair.deliver("c")
    eventually(lambda: pair.far.status()["backlog"], equals=0)
    pair.far.restart(kill=True)
    pair.deliver("d")

    assert service.texts == ["a", "b", "c", "d"]
    assert counts(pair) == (preset == "message-username", 1)


def test_a_context_and_its_sequence_survive_a_failover(secured, service, cluster):
    pair = secured("message-certificate", exchange="one-way")
    cluster.settings = '[cluster]\nlease = "2s"'
    cluster.start(pair.far_toml, count=2)
    owner, heir = cluster.owner(), cluster.other()
    pair.tap.lead_to(heir.url())
    pair.near.configure(pair.near_toml).start()
    pair.deliver("before")
    eventually(lambda: owner.status()["backlog"], equals=0)
    owner.kill()
    pair.deliver("after")

    assert service.texts == ["before", "after"]
    assert counts(pair) == (1, 1)
    pair.far = heir
    replayed = pair.use_up_resends(pair.tap.sent("/CreateSequence")[0])
    assert "it is a replay" in pair.refusal_of(replayed)[1]


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_keys_are_renewed_under_a_live_sequence(secured, service, version):
    pair = secured("message-certificate", exchange="one-way", version=version)
    pair.caller_security["context_lifetime"] = "1s"
    pair.start().deliver("0")
    texts = ["0"]

    def is_renewed_twice():
        texts.append(str(len(texts)))
        pair.deliver(texts[-1])
        return len(pair.tap.sent("/Renew")) >= 2

    eventually(is_renewed_twice)
    assert service.texts == texts and counts(pair) == (1, 1)
    submits = pair.tap.sent("/Submit")
    assert len({context_of(each) for each in submits}) == 1
    assert len({each.value("//*[local-name() = 'Instance']") for each in submits}) >= 3
    assert "refused" not in pair.far.log


@pytest.mark.parametrize("soap", ["1.1", "1.2"])
def test_a_target_that_lost_its_store_gets_a_new_context_and_sequence(secured, service, soap):
    pair = secured("message-certificate", exchange="one-way", soap=soap).start()
    pair.deliver("before")
    pair.far.stop()
    shutil.rmtree(pair.far.folder / "data")
    pair.far.start()
    pair.deliver("between")
    pair.deliver("after")

    assert service.texts == ["before", "between", "after"]
    first, *_, last = filter(is_submit, pair.tap.requests)
    assert context_of(first) != context_of(last) and first.sequence != last.sequence


@pytest.mark.parametrize("reliable, exchange", [(False, "request-reply"), (True, "one-way")])
def test_concurrent_first_calls_share_one_context(secured, service, reliable, exchange):
    pair = secured("message-certificate", reliable=reliable, exchange=exchange).start()
    pair.tap.delay = 0.02
    texts = [f"{n:02}" for n in range(20)]
    with ThreadPoolExecutor(len(texts)) as pool:
        list(pool.map(pair.submit if reliable else pair.echo, texts))
    eventually(lambda: sorted(service.texts), equals=texts)
    assert len(pair.tap.sent(ISSUE)) == 1


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_context_is_cancelled_once_its_sequence_is_terminated(secured, service, version):
    pair = secured("message-certificate", exchange="one-way", version=version)
    pair.near_settings["sequence"] = "per-exchange"
    pair.start().deliver("a")
    eventually(lambda: pair.tap.sent("/Cancel") and pair.tap.exchanges[-1].response)

    terminate, cancel = pair.tap.exchanges[-2:]
    assert terminate.request.operation == "TerminateSequence"
    assert cancel.response.action.endswith("/RSTR/SCT/Cancel")
    assert pair.refusal_of(pair.tap.sent("/Submit")[0])[0].fault_code == "BadContextToken"
    assert stored_contexts(pair.near) == stored_contexts(pair.far) == {}
