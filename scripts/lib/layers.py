"""Usage: layers.py FILE...

Checks the includes of the given C++ files against the layers of docs/architecture.md.
"""

from __future__ import annotations

import graphlib
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

LAYERS = ("base", "hardware", "workloads", "traces", "formats", "sim", "viz", "real", "calibrate", "study", "cli")
# The programs for a GPU node need no SimGrid, and gputwin itself no CUDA, MPI or OpenGL.
KEPT_OUT = {
    "sim/": ("viz/", "real/", "calibrate/"),
    "real/": ("study/", "cli/", "calibrate/import/", "calibrate/fit/"),
    "calibrate/measure/": ("study/", "cli/", "calibrate/import/", "calibrate/fit/"),
    "viz/viewer/": ("real/", "calibrate/", "study/", "cli/"),
}
# Only this folder may include the headers of such a library.
LIBRARY_HOMES = {
    r"simgrid/|xbt/": "sim/engine/",
    r"cuda|cublas|nccl|nvml": "real/cuda/",
    r"mpi\.h|cblas": "real/cpu/",
    r"imgui|GLFW/|GL/|EGL/": "viz/viewer/ui/",
}


class Include(NamedTuple):
    file: str
    line: int
    header: str
    is_ours: bool


def layer_of(path: str) -> int | None:
    top = path.split("/")[0]
    return LAYERS.index(top) if top in LAYERS else None


def includes_in(file: str) -> Iterator[Include]:
    for number, line in enumerate(Path(file).read_text().splitlines(), 1):
        if found := re.match(r'\s*#\s*include\s*([<"])([^>"]+)', line):
            yield Include(file, number, found[2], found[1] == '"' or layer_of(found[2]) is not None)


def problem_of(include: Include) -> str | None:
    if not include.is_ours:
        homes = (home for pattern, home in LIBRARY_HOMES.items() if re.match(pattern, include.header))
        return next((f"only {home} may include it" for home in homes if not include.file.startswith(home)), None)
    own, used = layer_of(include.file), layer_of(include.header)
    if used is None or own is None or used > own:
        return "a folder may use only those before it"
    for folder, users in KEPT_OUT.items():
        if include.header.startswith(folder) and include.file.startswith(users):
            return f"this folder must build without {folder}"
    return None


def sibling_folders(include: Include) -> tuple[str, str] | None:
    """Gives the two folders at which the paths part, unless one file lies in a parent folder of the other."""
    user, used = PurePosixPath(include.file).parent.parts, PurePosixPath(include.header).parent.parts
    for depth, (one, other) in enumerate(zip(user, used, strict=False), 1):
        if one != other:
            return "/".join(user[:depth]), "/".join(used[:depth])
    return None


def cycle_in(includes: Iterable[Include]) -> list[Include]:
    """Gives one include for each step of a cycle among sibling folders, if there is such a cycle."""
    uses: dict[str, dict[str, Include]] = defaultdict(dict)
    for include in includes:
        if include.is_ours and (folders := sibling_folders(include)):
            uses[folders[0]].setdefault(folders[1], include)
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        cycle: list[str] = error.args[1]
        return [uses[user][used] for used, user in itertools.pairwise(cycle)]
    return []


def main(files: list[str]) -> int:
    includes = [include for file in files if layer_of(file) is not None for include in includes_in(file)]
    problems = [(include, problem) for include in includes if (problem := problem_of(include))]
    problems += [(include, "this is part of a cycle among folders") for include in cycle_in(includes)]
    for include, problem in problems:
        print(f"{include.file}:{include.line}: {include.header}: {problem}")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
