"""Fails on an include cycle between modules, or an include that CMakeLists.txt does not allow.

Usage: layers.py [ROOT]

cmake/components.cmake says what USES, LAYERS and FORBIDS mean. A module is NAME.h with NAME.cpp. A
source with no header of its own is part of the module that it includes first, if their names
begin with the same word.
"""

import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

PRODUCT = ("base", "policy", "store", "proxy")
KEYWORDS = ("HOT", "LAYERS", "FORBIDS", "USES", "PRIVATELY")

Graph = Mapping[str, list[str]]


@dataclass
class Component:
    folder: str
    uses: list[str]
    layers: list[str]
    forbids: list[str]

    @property
    def target(self) -> str:
        return "rmproxy::" + PurePosixPath(self.folder).name

    def layer_of(self, file: str) -> str:
        """Empty for a file at the top."""
        parts = PurePosixPath(file).relative_to(self.folder).parts
        return parts[0] if len(parts) > 1 else ""


def read_components(root: Path) -> Iterator[Component]:
    text = re.sub(r"#.*", "", (root / "CMakeLists.txt").read_text())
    for call in re.findall(r"rmproxy_component\((.*?)\)", text, re.DOTALL):
        folder, *words = call.split()
        lists: dict[str, list[str]] = defaultdict(list)
        keyword = ""
        for word in words:
            if word in KEYWORDS:
                keyword = word
            else:
                lists[keyword].append(word)
        yield Component(folder, lists["USES"], lists["LAYERS"], lists["FORBIDS"])


def read_includes(root: Path) -> Graph:
    """Each of the product's files, with those of them that it includes."""
    files = {path.relative_to(root).as_posix(): path for top in PRODUCT
             for path in sorted((root / top).rglob("*")) if path.suffix in (".h", ".cpp")}
    known = {path.resolve(): file for file, path in files.items()}

    def included_by(path: Path) -> Iterator[str]:
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.MULTILINE):
            places = ((folder / name).resolve() for folder in (path.parent, root))
            yield from [known[place] for place in places if place in known][:1]

    return {file: list(included_by(path)) for file, path in files.items()}


def paths_from(start: str, graph: Graph) -> dict[str, list[str]]:
    """A shortest path to all that `start` reaches, which is itself only if it is on a cycle."""
    paths: dict[str, list[str]] = {}
    queue = deque([[start]])
    while queue:
        path = queue.popleft()
        for step in graph.get(path[-1], []):
            if step not in paths:
                paths[step] = [*path, step]
                queue.append(paths[step])
    return paths


def module_of(file: str, includes: Graph) -> str:
    def first_word(name: str) -> str:
        return PurePosixPath(name).stem.split("_")[0]

    name = file.rpartition(".")[0]
    first = next(iter(includes[file]), file)
    is_part = name + ".h" not in includes and first_word(first) == first_word(file)
    return first.rpartition(".")[0] if is_part else name


def cycles(includes: Graph) -> Iterator[str]:
    modules: dict[str, list[str]] = defaultdict(list)
    for file, headers in includes.items():
        module = module_of(file, includes)
        modules[module] += sorted({module_of(header, includes) for header in headers} - {module})
    reported: set[str] = set()
    for module in modules:
        cycle = paths_from(module, modules).get(module)
        if cycle and module not in reported:
            reported.update(cycle)
            yield "an include cycle: " + " -> ".join(cycle)


def breaches(components: list[Component], includes: Graph) -> Iterator[str]:
    uses = {component.target: component.uses for component in components}
    homes = {file: component for component in components for file in includes
             if file.startswith(component.folder + "/")}
    for component in components:
        for header in component.forbids:
            if header not in includes:
                yield f"{component.folder} FORBIDS {header}, which does not exist"
    for file, headers in includes.items():
        home = homes.get(file)
        if home is None:
            yield f"{file} is in no component"
            continue
        order = [*home.layers, ""]
        layer = home.layer_of(file)
        if home.layers and layer not in order:
            yield f"{file} is in none of the LAYERS of {home.folder}"
        above = order[order.index(layer) + 1:] if layer in order else []
        for header in headers:
            other = homes.get(header, home)
            if other is not home and other.target not in paths_from(home.target, uses):
                yield f"{file} includes {header}, but {home.folder} does not use {other.folder}"
            elif homes.get(header) is home and home.layer_of(header) in above:
                yield f"{file} includes {header}, which is above its layer"
        for header, path in paths_from(file, includes).items():
            # Only where the path leaves the component, since that is the include to remove.
            if header in home.forbids and (len(path) == 2 or homes.get(path[1]) is not home):
                yield f"{home.folder} FORBIDS {header}: " + " -> ".join(path)


def main() -> int:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    includes = read_includes(root)
    problems = [*cycles(includes), *breaches(list(read_components(root)), includes)]
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
