"""Builds and runs images with buildah, with no daemon and no registry."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any, Iterable
from unittest import SkipTest

from .programs import run

# What the Dockerfile, apt, dpkg and the package's scripts call.
_TOOLS = ("sh", "true", "rm", "chmod", "install", "getent", "useradd", "nologin", "apt-get",
          "dpkg", "dpkg-deb", "dpkg-split", "tar", "diff", "ldconfig", "start-stop-daemon",
          "/usr/lib/apt/methods/file", "/usr/lib/apt/methods/copy")
_DATA = ("/etc/login.defs", "/usr/share/dpkg/cputable", "/usr/share/dpkg/tupletable")
_FOLDERS = ("tmp", "etc/apt/apt.conf.d", "etc/apt/preferences.d", "etc/apt/sources.list.d",
            "var/cache/apt/archives/partial", "var/lib/apt/lists/partial", "var/log/apt",
            "var/lib/dpkg/info", "var/lib/dpkg/updates")


def make_debian_root(root: Path, program: Path, packages: Iterable[str]) -> None:
    """Just enough of this machine's Debian to install a package: apt, the libraries that `program`
    needs, and a record that `packages` are installed, so that apt fetches nothing."""
    path = os.environ["PATH"] + ":/usr/sbin"
    tools = [shutil.which(name, path=path) or name for name in _TOOLS]
    linked = subprocess.run(["ldd", program, *tools], capture_output=True, text=True).stdout
    for folder in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / folder).mkdir(parents=True)
        (root / folder).symlink_to(f"usr/{folder}")
    for folder in _FOLDERS:
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    for file in {*tools, *_DATA, *re.findall(r"(/\S+) \(0x", linked)}:
        (root / file[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file[1:])
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "var/lib/dpkg/status").write_text("".join(
        f"Package: {name}\nStatus: install ok installed\nVersion: 99:1\nArchitecture: all\n"
        "Maintainer: -\nDescription: -\n\n" for name in packages))


class Buildah:
    """Keeps its images in `folder`. Containers share this machine's loopback."""

    def __init__(self, folder: Path) -> None:
        if not shutil.which("buildah"):
            raise SkipTest("buildah is not installed")
        if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "--uts", "true"],
                                               capture_output=True).returncode != 0:
            raise SkipTest("running a container needs root, with the right to mount")
        self._folder = folder
        self._command = ["buildah", "--storage-driver=vfs", f"--root={folder}/images",
                         f"--runroot={folder}/run"]

    def __call__(self, *arguments: object) -> str:
        return run(*self._command, *arguments).strip()

    def import_image(self, name: str, root: Path) -> None:
        container = self("from", "scratch")
        self("add", "--quiet", container, root, "/")
        trial = subprocess.run(self.run_command(container, [], "/bin/true"),
                               capture_output=True, text=True)
        if trial.returncode != 0:  # Nothing of the product is in it yet.
            raise SkipTest(f"this machine does not let buildah run a container: {trial.stderr}")
        self("commit", "--quiet", "--rm", container, name)

    def settings_of(self, image: str) -> Any:
        return json.loads(self("inspect", "--type", "image", image))["OCIv1"]["config"]

    def create(self, image: str) -> str:
        """Without the image's own volumes: buildah 1.28 chooses by chance between such a one and
        a volume that is mounted in its place."""
        container = self("from", "--pull-never", image)
        for volume in self.settings_of(image)["Volumes"]:
            self("config", f"--volume={volume}-", container)
        return container

    def run_command(self, container: str, volumes: Iterable[str], *command: str) -> list[str]:
        return [*self._command, "run", "--isolation", "chroot",
                *(f"--volume={volume}" for volume in volumes), container, "--", *command]

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
