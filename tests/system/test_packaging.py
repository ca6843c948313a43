"""What is installed, by CMake or from the .deb. Nothing outside the test's folder is touched."""

import json
import re
import shutil
import subprocess

import pytest

from support import ROOT, RmClient, echo, eventually, free_port
from support.proxy import BINARY

BUILD = BINARY.parent
pytestmark = pytest.mark.skipif(not (BUILD / "CPackConfig.cmake").exists(),
                                reason="the binary is not in its build folder")


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options)


def install(folder):
    run("cmake", "--install", BUILD, "--prefix", folder / "usr")


def unpack_deb(folder):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder / "deb")
    [package] = (folder / "deb").glob("rmproxy_*.deb")
    assert "libsqlite3" in run("dpkg-deb", "--field", package, "Depends").stdout
    assert "useradd" in run("dpkg-deb", "--info", package, "postinst").stdout
    run("dpkg-deb", "--extract", package, folder)


@pytest.mark.parametrize("put_in", [install, unpack_deb])
def test_what_is_installed_runs_outside_the_checkout(tmp_path, service, put_in):
    put_in(tmp_path)
    for path in ("lib/systemd/system/rmproxy.service", "share/man/man1/rmproxy.1",
                 "share/rmproxy/alerts.yml", "share/doc/rmproxy/operations.md"):
        assert (tmp_path / "usr" / path).is_file()
    binary = tmp_path / "usr/bin/rmproxy"
    for example in ("system.toml", "rmproxy.toml"):
        run(binary, "check", tmp_path / "usr/share/rmproxy" / example)

    def status():
        return subprocess.run([binary, "status", "--json"], cwd=tmp_path,
                              capture_output=True).stdout

    with subprocess.Popen([binary, "front", service.url, "--listen", f"127.0.0.1:{free_port()}",
                           "--admin", "127.0.0.1:0"], cwd=tmp_path) as proxy:
        try:
            url = json.loads(eventually(status))["url"] + "/orders"
            assert RmClient(url, offer=True).open().send(echo("installed")).text == "installed"
        finally:
            proxy.terminate()
    assert proxy.returncode == 0


def test_the_man_page_is_well_formed_and_has_every_command():
    page = ROOT / "docs/rmproxy.1"
    commands = re.findall(r"^  (\w+) ", run(BINARY, "--help").stdout.split("Subcommands:")[1], re.M)
    described = re.findall(r"^\.TP\n(?:\.BI? \"?|\\fB)(\w+)", page.read_text(), re.M)
    assert commands and set(commands) <= set(described)
    if not shutil.which("groff"):
        pytest.skip("groff is not installed")
    assert run("groff", "-man", "-ww", "-z", page).stderr == ""


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_rates_the_unit_as_hardened():
    verdict = run("systemd-analyze", "security", "--offline=true", "--threshold=20",
                  ROOT / "conf/rmproxy.service")
    assert "rmproxy.service:" not in verdict.stderr
