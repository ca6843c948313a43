"""The check of includes, on small trees that keep or break what their CMakeLists.txt states."""

import subprocess
import sys

import pytest

from support.proxy import ROOT

STATED = """
rmproxy_component(base)
rmproxy_component(store USES rmproxy::base)
rmproxy_component(proxy/net USES rmproxy::base PRIVATELY OpenSSL::SSL)
rmproxy_component(proxy/core HOT LAYERS low high  # Lowest first (as always).
                  FORBIDS base/http.h USES rmproxy::store)
"""
SOUND = {
    "base/http.h": [],
    "base/text.h": [],
    "store/rows.h": ["base/text.h"],
    "store/rows.cpp": ["store/rows.h", "base/http.h"],
    "store/table.h": ["store/rows.h"],
    "store/dump.cpp": ["store/rows.h", "store/table.h"],
    "proxy/net/wire.h": [],
    "proxy/core/low/clock.h": ["base/text.h"],
    "proxy/core/high/lane.h": ["proxy/core/low/clock.h", "store/rows.h"],
    "proxy/core/core.h": ["proxy/core/high/lane.h"],
}


def check(root, tree):
    (root / "CMakeLists.txt").write_text(STATED)
    for name, headers in tree.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("".join(f'#include "{header}"\n' for header in headers))
    done = subprocess.run([sys.executable, ROOT / ".ci/layers.py", root], capture_output=True,
                          text=True, timeout=60)
    return done.returncode, done.stdout


def test_a_sound_tree_passes(tmp_path):
    assert check(tmp_path, SOUND) == (0, "")


@pytest.mark.parametrize("file, headers, complaint", [
    ("store/rows.cpp", ["store/table.h"], "cycle: store/rows -> store/table -> store/rows"),
    ("store/rows_writer.cpp", ["store/rows.h", "store/table.h"], "cycle: store/rows ->"),
    ("store/rows.cpp", ["table.h"], "cycle: store/rows ->"),
    ("proxy/core/core.h", ["proxy/net/wire.h"], "proxy/core does not use proxy/net"),
    ("proxy/core/low/new.h", ["proxy/core/high/lane.h"], "above its layer"),
    ("proxy/core/high/new.h", ["proxy/core/core.h"], "above its layer"),
    ("proxy/core/middle/new.h", [], "none of the LAYERS"),
    ("proxy/stray/new.h", [], "in no component"),
    ("proxy/core/core.h", ["base/http.h"], "FORBIDS base/http.h"),
    ("store/rows.h", ["base/http.h"], "proxy/core/high/lane.h -> store/rows.h -> base/http.h"),
])
def test_one_wrong_include_fails(tmp_path, file, headers, complaint):
    status, output = check(tmp_path, SOUND | {file: headers})
    assert status == 1 and complaint in output
