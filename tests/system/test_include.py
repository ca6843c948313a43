"""A folder of endpoint files."""

import pytest

from support import call, echo, endpoint


@pytest.fixture
def proxy(rig, service):
    """Not yet started."""
    proxy = rig.proxy().configure('include = "endpoints"\n' + endpoint(service.url, "main"))
    (proxy.folder / "endpoints").mkdir()
    return proxy


def test_files_come_and_go_with_a_reload_and_their_paths_start_beside_them(proxy, service):
    folder = proxy.folder / "endpoints"
    (folder / "token.txt").write_text("s3cret\n")
    (folder / "a.toml").write_text(
        endpoint(service.url, "a") + 'bearer_token = { file = "token.txt" }\n')
    for ignored in (".a.toml", "a.toml~", "a.toml.dpkg-old"):
        (folder / ignored).write_text("no TOML")
    proxy.start()
    assert call(proxy.url("/a"), echo("a")).text == "a"
    assert service.requests[0].headers["Authorization"] == "Bearer s3cret"

    (folder / "a.toml").unlink()
    (proxy.folder / "elsewhere").write_text(endpoint(service.url, "b"))
    (folder / "b.toml").symlink_to("../elsewhere")
    assert "added: b; removed: a" in proxy.command("reload").stdout
    assert call(proxy.url("/b"), echo("b")).text == "b"

    (folder / "b.toml").write_text("")
    refused = proxy.command("reload")
    assert refused.returncode == 1 and "b.toml: it has no [endpoint.NAME]" in refused.stderr
    assert call(proxy.url("/b"), echo("still")).text == "still"


def test_each_mistake_is_named_with_its_file(proxy, service):
    folder = proxy.folder / "endpoints"
    for name, text in {"syntax": "\n[endpoint", "twice": endpoint(service.url, "main"),
                       "global": "[log]\nlevel = 'off'", "nested": "include = 'more'",
                       "key": endpoint(service.url, "key", expire_after="soon"),
                       "path": endpoint(service.url, "other", path="/main")}.items():
        (folder / f"{name}.toml").write_text(text)
    result = proxy.command("check", proxy.config)
    assert result.returncode == 1
    for finding in ("syntax.toml:2: ",
                    f"twice.toml:1: [endpoint.main]: that name is taken at {proxy.config}:2",
                    "global.toml:1: log: an included file holds only", "nested.toml:1: include: ",
                    "key.toml:4: [endpoint.key] expire_after: ",
                    "path.toml:2: [endpoint.other] path: /main is taken"):
        assert f"{folder}/{finding}" in result.stderr


def test_a_missing_folder_or_a_misplaced_include_is_refused(proxy, service):
    (proxy.folder / "endpoints").rmdir()
    assert "rmproxy.toml:1: include: cannot list" in proxy.command("check", proxy.config).stderr
    proxy.configure(endpoint(service.url, include="endpoints"))
    assert "include: belongs at the top" in proxy.command("check", proxy.config).stderr
