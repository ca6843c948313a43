"""`rmproxy reload`, and the configurations that a running proxy refuses."""

import json

import pytest

from support import call, echo, endpoint
from support.cluster import one_way
from support.reloading import reload
from support.web import HOST, free_port


@pytest.fixture
def proxy(rig, service):
    return rig.proxy(endpoint(service.url))


def refusal(proxy):
    result = proxy.command("reload")
    assert result.returncode == 1 and "the old settings stay" in result.stderr, result
    assert call(proxy.url(), echo("still")).text == "still"
    return result.stderr


def test_a_reload_says_what_it_changed_and_what_waits_for_a_restart(proxy, service):
    proxy.configure(endpoint(service.url, "added") + '[limits]\nmax_message_size = "1KiB"\n')
    result = proxy.command("reload")
    assert (result.returncode, result.stdout) == (0, (
        "the settings are reloaded, with 1 endpoint; added: added; removed: orders; "
        "only after a restart: [limits] max_message_size\n"))
    assert call(proxy.url("/added"), echo("x" * 2000)).text == "x" * 2000


def test_a_mistake_is_named_and_needs_attention_until_it_is_mended(proxy, service):
    proxy.configure(endpoint(service.url, acept="plain"))
    assert "acept" in refusal(proxy) and proxy.command("status").returncode == 4
    proxy.config.write_text("[endpoint")
    assert "rmproxy.toml:1" in refusal(proxy)
    assert proxy.configure(endpoint(service.url)).command("reload").returncode == 0
    assert proxy.api("status")["healthy"]


def test_an_empty_file_is_refused(proxy):
    assert "no [endpoint.NAME]" in reload(proxy, "")
    proxy.config.write_text("")
    assert "no [endpoint.NAME]" in refusal(proxy)


def test_a_new_listening_address_is_refused_with_all_that_came_with_it(proxy, service):
    address = f"{HOST}:{free_port()}"
    proxy.configure(endpoint(service.url) + endpoint(service.url, "added")
                    + f'[server]\nlisten = "{address}"\npublic_url = "http://{address}"\n')
    assert "[server] listen needs a restart" in refusal(proxy)
    ticket = call(proxy.url(), echo("a"), headers={"Prefer": "respond-async"}).headers["Location"]
    assert ticket.startswith(proxy.url("/")) and call(proxy.url("/added"), echo("a")).status == 404


def test_a_reload_is_of_one_node_and_any_node_shows_its_failure(cluster, service):
    first, second = cluster.start(one_way(service), count=2)
    first.config.write_text(first.config.read_text().replace("exchange", "exchnage"))
    assert first.command("reload").returncode == 1
    assert json.loads(second.command("reload", "--json").stdout)["endpoints"] == 1
    status = second.command("status")
    assert status.returncode == 4 and "exchnage" in status.stdout
