"""Builds the CXF and Metro peers and drives them: one JVM for each, however many cases run."""

import hashlib
import itertools
import os
import shutil
import subprocess
import threading
from concurrent.futures import Future
from pathlib import Path
from urllib.parse import urlencode
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build" / "interop"
# Tests are short, so compiling hard and collecting in parallel cost more than they save.
FRUGAL = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto"]


class PeerFailed(Exception):
    """A peer reported that it could not do what it was asked."""


def version(stack):
    return ElementTree.parse(HERE / stack / "pom.xml").findtext(".//{*}stack.version")


def build(stack):
    """Returns the class path, after fetching and compiling whatever has changed."""
    out = BUILD / stack
    pom = HERE / stack / "pom.xml"
    sources = sorted([*(HERE / "java").glob("*.java"), *(HERE / stack).glob("*.java")])
    libraries = made_from([pom], out / "lib", [
        "mvn", "-B", "-q", "-Dstyle.color=never", "-f", pom, "dependency:copy-dependencies",
        f"-DoutputDirectory={out / 'lib'}"])
    classes = made_from([pom, *sources], out / "classes", [
        "javac", *(f"-J{flag}" for flag in FRUGAL), "-proc:none", "-XDignore.symbol.file",
        "-cp", libraries / "*", "-d", out / "classes", *sources])
    return f"{classes}:{libraries / '*'}"


def made_from(inputs, folder, command):
    """Runs the command that fills the folder, unless it has run for these very inputs."""
    stamp = folder / hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    if not stamp.exists():
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.run(command, check=True, stdout=2,
                       env={"MAVEN_OPTS": " ".join(FRUGAL), **os.environ})
        stamp.touch()
    return folder


class Jvm:
    """A running peer. Its commands are described in java/Peer.java; any thread may give them."""

    def __init__(self, stack, log, flags=FRUGAL):
        command = ["java", *flags, "-XX:+DisplayVMOutputToStderr", "-cp", build(stack),
                   f"interop.{stack.title()}Peer"]
        with open(log, "w") as errors:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                            stderr=errors, text=True, cwd=Path(log).parent)
        self._ids = itertools.count()
        self._answers = {}
        self._writing = threading.Lock()
        threading.Thread(target=self._read_answers, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.wait()

    def start(self, command, **options):
        """Returns a Future that fails with PeerFailed if the command does."""
        answer = Future()
        with self._writing:
            number = next(self._ids)
            self._answers[number] = answer
            print(number, command, urlencode(options), file=self.process.stdin, flush=True)
        return answer

    def _read_answers(self):
        for line in self.process.stdout:
            number, _, outcome = line.strip().partition(" ")
            answer = self._answers.pop(int(number))
            if outcome == "OK":
                answer.set_result(None)
            else:
                answer.set_exception(PeerFailed(outcome.removeprefix("FAIL ")))
        for answer in list(self._answers.values()):
            answer.set_exception(ChildProcessError("the JVM ended"))
