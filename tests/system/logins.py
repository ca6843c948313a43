"""What the tests of logins at a target share."""

import glob

import pytest

from support import call, eventually, submit


def waits_because(proxy, words, soap="1.1"):
    assert call(proxy.url(), submit("waits"), soap).status == 202
    eventually(lambda: words in str(proxy.status()))
    assert not proxy.messages("dead")


def clock_off_by(proxy_is_sanitized, offset):
    libraries = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    if not libraries or proxy_is_sanitized:
        pytest.skip("it needs libfaketime, and no sanitizer")
    return {"LD_PRELOAD": libraries[0], "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


def assert_kept_nowhere(proxy, secret):
    assert secret not in str(proxy.api("status"))
    assert not [file for file in proxy.folder.rglob("*")
                if file.is_file() and secret.encode() in file.read_bytes()]
