"""PostgreSQL as a store: its contract, moving to it, and a database that will not do."""

import os
import subprocess

from support import RmClient, eventually, submit
from support.cluster import one_way
from support.proxy import BINARY


def test_the_store_contract_holds_on_postgresql(postgres):
    program = BINARY.parent / "tests/store_tests"
    assert program.exists(), f"{program} is missing; build the target 'store_tests'"
    result = subprocess.run([program, "--gtest_filter=Postgres*"], capture_output=True, text=True,
                            env=os.environ | {"RMPROXY_TEST_POSTGRES": postgres.url}, timeout=200)
    assert result.returncode == 0, result.stdout
    assert "OK ] Postgres/Contract" in result.stdout and "SKIPPED" not in result.stdout


def test_migrate_moves_sequences_and_a_backlog(rig, postgres, service):
    service.down()
    toml = one_way(service, accept="reliable")
    proxy = rig.proxy(toml)
    client = RmClient(proxy.url()).open()
    texts = ["1", "x" * 1_000_000, *map(str, range(3, 101))]
    for number, text in enumerate(texts, 1):
        if number != 99:
            client.send(submit(text), number)
    assert "first set [store] url" in proxy.command("store", "migrate").stderr
    proxy.configure(f'[store]\nurl = "{postgres.url}"\n' + toml)
    assert "in use" in proxy.command("store", "migrate").stderr
    proxy.stop()
    assert "rmproxy store migrate" in proxy.command("run", proxy.config).stderr

    assert "moved 99 messages" in proxy.command("store", "migrate").stdout
    old = proxy.folder / "data/rmproxy.db"
    old.with_suffix(".db.migrated").rename(old)  # As if it had been cut short after its commit.
    assert "moved 99 messages" in proxy.command("store", "migrate").stdout
    service.up()
    proxy.start()
    assert client.send(submit("99"), 99).acks[client.sequence].ranges == [(1, 100)]
    eventually(lambda: service.texts, equals=texts)

    second = rig.proxy(toml)
    second.stop()
    second.configure(f'[store]\nurl = "{postgres.url}"\n' + toml)
    assert "nodes are running" in second.command("store", "migrate").stderr
    proxy.stop()
    assert "use an empty one" in second.command("store", "migrate").stderr


def test_an_unfit_database_is_refused_without_showing_the_password(cluster, postgres, service):
    node, = cluster.start(one_way(service))
    node.stop()
    shown = node.command("check", node.config).stdout
    assert f"postgresql://rmproxy@127.0.0.1:{postgres.port}/postgres" in shown

    def refusal():
        result = node.command("run", node.config)
        assert result.returncode == 1 and postgres.password not in result.stderr + shown
        return result.stderr
    postgres.sql("UPDATE format SET version = 99")
    assert "run the newer rmproxy" in refusal()
    postgres.stop()
    assert "Connection refused" in refusal()
    postgres.start("fsync=off")
    assert "set fsync = on" in refusal()
    node.config.write_text(node.config.read_text().replace("/postgres", "/postgres?no=such"))
    assert "write it as postgresql://" in refusal()
