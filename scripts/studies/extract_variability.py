#!/usr/bin/env python3
"""Writes catalogue/variability.json: the spread of V100 speeds that PAL's authors measured on Longhorn.

Usage: scripts/studies/extract_variability.py FOLDER
FOLDER holds the *-longhorn-agg.csv of hal-uw/blox-pal.
"""

import csv
import json
import sys
import textwrap
from collections import defaultdict
from pathlib import Path
from statistics import median

# Enough to keep the rare slow runs at about their true frequency.
MOST_VALUES = 1000


def normalised(times: list[float]) -> str:
    middle, count = median(times), min(len(times), MOST_VALUES)
    ordered = sorted(times)
    picked = [round(ordered[int((index + 0.5) * len(times) / count)] / middle, 3) for index in range(count)]
    return "\n".join(textwrap.wrap(json.dumps(picked), 112, subsequent_indent=" " * 8))


def profile(path: Path) -> str:
    by_gpu: dict[str, list[float]] = defaultdict(list)
    with path.open() as file:
        for row in csv.DictReader(file):
            if row["perf"]:
                by_gpu[row["uuid"]].append(float(row["perf"]))
    gpus = normalised([median(runs) for runs in by_gpu.values()])
    runs = normalised([run for runs in by_gpu.values() for run in runs])
    return f'{{\n      "gpus": {gpus},\n      "runs": {runs}}}'


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    names = ["bert", "pagerank", "resnet", "sgemm"]
    body = ",\n    ".join(f'"v100-{name}": {profile(Path(sys.argv[1]) / f"{name}-longhorn-agg.csv")}' for name in names)
    (Path(__file__).parents[2] / "catalogue/variability.json").write_text(
        "// Written by scripts/studies/extract_variability.py from the measurements of hal-uw/blox-pal (MIT licence).\n"
        "// Quantiles of time over the median: of each GPU's median run, and of single runs.\n"
        f'{{\n  "profiles": {{\n    {body}\n  }}\n}}\n'
    )


if __name__ == "__main__":
    main()
