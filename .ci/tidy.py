"""Usage: tidy.py BUILD_FOLDER [SOURCE_FOLDER...]

Runs clang-tidy on one file for each folder, which includes all of that folder's sources: nearly all
of its time goes to library headers, and this way it reads them once.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ONLY_FOR_GCC = ("-W", "-fprofile", "-flto", "--param")


@dataclass(frozen=True)
class Unit:
    folder: Path
    flags: tuple[str, ...]


def sources_in(file: Path) -> list[Path]:
    """The file itself, or those that CMake has gathered in it."""
    if file.parent.name != "Unity":
        return [file]
    return [Path(name).resolve() for name in re.findall(r'#include "(.*)"', file.read_text())]


def find_units(build: Path, wanted: list[Path]) -> dict[Unit, list[Path]]:
    units: dict[Unit, list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags = tuple(word for word in words[1:words.index("-o")]
                      if not word.startswith(ONLY_FOR_GCC))
        for source in sources_in(Path(entry["file"]).resolve()):
            if not source.is_relative_to(build) and any(map(source.is_relative_to, wanted)):
                sources = units[Unit(source.parent.relative_to(ROOT), flags)]
                if source not in sources:  # Two programs may share it.
                    sources.append(source)
    return units


def check(unit: Unit, sources: list[Path], unity: Path) -> bool:
    unity.write_text("".join(f'#include "{source}"\n' for source in sources))
    ours = "|".join(re.escape(folder.name) for folder in ROOT.iterdir()
                    if folder.is_dir() and not folder.name.startswith("build"))
    start = time.monotonic()
    result = subprocess.run(
        ["clang-tidy-16", "--quiet", f"--config-file={ROOT}/.clang-tidy",
         f"--header-filter=^{re.escape(str(ROOT))}/({ours})/", unity, "--", *unit.flags,
         "-UNDEBUG"],
        capture_output=True, text=True)
    print(f"{unit.folder}: {len(sources)} files, {time.monotonic() - start:.0f} s", flush=True)
    if result.returncode:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build, *wanted = (Path(argument).resolve() for argument in sys.argv[1:])
    units = find_units(build, wanted or [ROOT])
    if not units:
        sys.exit("There are no sources to check.")
    (build / "tidy").mkdir(exist_ok=True)
    unities = [build / "tidy" / f"{index}.cpp" for index in range(len(units))]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(check, units, units.values(), unities))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
