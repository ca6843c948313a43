"""The Dockerfile, from a package of the binary under test, and the Kubernetes example."""

import os
import re
import shutil
from contextlib import closing

import pytest

from support import ROOT, call, endpoint, eventually, free_port, get, submit
from support.containers import Buildah, make_debian_root
from support.programs import Program, run
from support.proxy import BINARY
from support.web import is_listening

CPACK_CONFIG = BINARY.parent / "CPackConfig.cmake"
STORE = "/var/lib/rmproxy"


def build_image(buildah, folder):
    context = folder / "context"
    context.mkdir()
    run("cpack", "--config", CPACK_CONFIG, "-B", folder / "deb",
        "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=gzip")
    [package] = (folder / "deb").glob("rmproxy_*.deb")
    for file in (package, ROOT / "Dockerfile", ROOT / ".dockerignore"):
        shutil.copy(file, context)
    needed = re.findall(r"(?:^|, )([^\s,]+)", run("dpkg-deb", "--field", package, "Depends"))
    make_debian_root(folder / "root", BINARY, [*needed, "ca-certificates", "gss-ntlmssp"])
    buildah.import_image("base", folder / "root")
    shutil.rmtree(folder / "root")
    buildah("build", "--isolation=chroot", "--pull-never", "--build-arg=BASE=base",
            "--build-arg=PACKAGE=prebuilt", "--tag=rmproxy", context)


@pytest.mark.skipif(not CPACK_CONFIG.exists(), reason="the binary is not in its build folder")
def test_a_new_container_sends_a_partner_what_the_last_one_left_on_the_volume(rig, partner):
    if rig.proxy().is_sanitized:
        pytest.skip("an image is not made of a build with sanitizers")
    folder = rig.folder
    buildah = rig.adopt(closing(Buildah(folder / "buildah")))
    build_image(buildah, folder)
    image = buildah.settings_of("rmproxy")
    assert image["User"] == "10001:10001" and STORE in image["Volumes"]

    volume, endpoints, config = folder / "volume", folder / "endpoints", folder / "rmproxy.toml"
    volume.mkdir()
    os.chown(volume, 10001, 10001)
    endpoints.mkdir()
    (endpoints / "orders.toml").write_text(
        endpoint(partner.url, send="reliable", exchange="one-way"))
    mounts = [f"{volume}:{STORE}", f"{endpoints}:/etc/rmproxy/endpoints:ro"]

    # The image's own configuration, but for its addresses: this test keeps to loopback.
    container = buildah.create("rmproxy")
    assert partner.url in run(*buildah.run_command(
        container, mounts, *image["Entrypoint"], "check", image["Cmd"][-1]))
    port, admin_port = free_port(), free_port()
    config.write_text((ROOT / "conf/container/rmproxy.toml").read_text()
                      .replace("0.0.0.0:8080", f"127.0.0.1:{port}")
                      .replace("0.0.0.0:8081", f"127.0.0.1:{admin_port}"))
    assert "0.0.0.0" not in config.read_text()
    mounts.append(f"{config}:{image['Cmd'][-1]}:ro")

    def start(log):
        proxy = rig.program(Program(folder / log, *buildah.run_command(
            container, mounts, *image["Entrypoint"], *image["Cmd"])))
        proxy.wait_for_port(admin_port)
        assert get(f"http://127.0.0.1:{admin_port}/healthz").status == 200
        return proxy

    def order(text):
        assert call(f"http://127.0.0.1:{port}/orders", submit(text)).status == 202

    def operate(*words):
        return run(*buildah.run_command(container, mounts, "rmproxy", *words))

    first = start("first.log")
    order("one")
    eventually(lambda: partner.texts, equals=["one"])
    operate("pause", "orders")
    order("two")
    first.stop()  # buildah kills what it runs.
    eventually(lambda: not is_listening(admin_port))
    buildah("rm", container)
    assert (volume / "data/rmproxy.db").stat().st_uid == 10001

    container = buildah.create("rmproxy")
    start("second.log")
    assert partner.texts == ["one"]
    operate("resume", "orders")
    order("three")
    eventually(lambda: partner.texts, equals=["one", "two", "three"])


def check_against_model(models, kind, value, where):
    """The models are generated from Kubernetes' OpenAPI, and refuse to lack a required field."""
    if item := re.fullmatch(r"list\[(.+)\]|dict\(str, (.+)\)", kind):
        assert isinstance(value, list if item[1] else dict), where
        for each in value if item[1] else value.values():
            check_against_model(models, item[1] or item[2], each, where)
    elif model := getattr(models, kind, None):
        fields = {key: name for name, key in model.attribute_map.items()}
        assert set(value) <= set(fields), f"{where} has an unknown field"
        for key, each in value.items():
            check_against_model(models, model.openapi_types[fields[key]], each, f"{where}.{key}")
        model(**{fields[key]: each for key, each in value.items()})
    else:
        assert kind in (type(value).__name__, "object"), where


def test_the_kubernetes_example_fits_the_api_and_its_configuration_is_sound(tmp_path):
    models = pytest.importorskip("kubernetes.client.models")
    yaml = pytest.importorskip("yaml")
    text = (ROOT / "conf/container/kubernetes.yaml").read_text()
    objects = {each["kind"]: each for each in yaml.safe_load_all(text)}
    for kind, each in objects.items():
        check_against_model(models, "V1" + kind, each, kind)
    with pytest.raises(AssertionError, match="unknown field"):
        check_against_model(models, "V1Service", {"spec": {"port": 1}}, "Service")

    config = tmp_path / "rmproxy.toml"
    config.write_text(objects["ConfigMap"]["data"]["rmproxy.toml"])
    assert f"{STORE}/data" in run(BINARY, "check", config)
