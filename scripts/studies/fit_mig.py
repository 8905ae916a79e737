#!/usr/bin/env python3
"""Fits the speed of a MIG slice to MISO's measurements, and checks it on MIGPerf's, which the fit does not see.

Usage: scripts/studies/fit_mig.py FOLDER [--write]
FOLDER holds miso/ and migperf/. --write replaces catalogue/slice_speeds.json.
"""

import argparse
import csv
import json
import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

# By compute slices, the memory slots of eight.
WIDTHS = {1: 1, 2: 2, 3: 4, 4: 4, 7: 8}
# The 40 GB files name a slice by its memory. They do not say which 20 GB slice it is; 4g is assumed.
SLICES_BY_MEMORY = {5: 1, 10: 2, 20: 4, 40: 7}
CHECKS = {
    "A100-80g/train/cv/cv_train.csv": "resnet",
    "A100-80g/train/nlp/nlp_train.csv": "bert",
    "A100-40g/finetune_moco/moco_finetune.csv": "resnet",
    "A100-40g/finetune_vit/vit_finetune.csv": "transformer",
}


class Point(NamedTuple):
    job_class: str
    compute: float
    memory: float
    speed: float  # Over that on the 7g slice.


class Law(NamedTuple):
    compute: float
    memory: float

    def error(self, point: Point) -> float:
        return abs(math.pow(point.compute, self.compute) * math.pow(point.memory, self.memory) / point.speed - 1)


def points_of(runs: Iterable[tuple[str, str, int, float]]) -> list[Point]:
    """Each run is a class, a set-up, its compute slices and its time."""
    setups: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for job_class, setup, slices, time in runs:
        if time > 0:
            setups[job_class, setup][slices] = time
    return [
        Point(job_class, slices / 7, WIDTHS[slices] / 8, times[7] / time)
        for (job_class, _), times in setups.items()
        for slices, time in times.items()
        if 7 in times and slices < 7
    ]


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return list(csv.DictReader(file))


def migperf_points(path: Path, job_class: str) -> list[Point]:
    def slices(row: dict[str, str]) -> int:
        return int(row["mig_profile"][0]) if "mig_profile" in row else SLICES_BY_MEMORY[int(row["mig"])]

    return points_of(
        (job_class, f"{row['batch_size']} {row.get('seq_length')}", slices(row), float(row["latency"]))
        for row in rows_of(path)
    )


def fit(points: list[Point]) -> Law:
    laws = [Law(compute / 50, memory / 50) for compute in range(51) for memory in range(51 - compute)]
    return min(laws, key=lambda law: sum(map(law.error, points)))


def print_row(name: str, points: list[Point], own: Law, general: Law) -> None:
    errors = " | ".join(f"{fmean(map(law.error, points)):.0%}" for law in (own, general, Law(1, 0)))
    print(f"| {name} | {len(points)} | {errors} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    points = points_of(
        (row["model"], row["batch_size"], int(row["profile"][0]), float(row["median_iter_s"]))
        for row in rows_of(arguments.folder / "miso/a100_40gb_iteration_times.csv")
    )
    laws = {"*": fit(points)}
    print("| Data | Points | With its class | Without a class | In proportion to the slice |\n|---|---|---|---|---|")
    for job_class in sorted({point.job_class for point in points}):
        own = [point for point in points if point.job_class == job_class]
        laws[job_class] = fit(own)
        print_row(f"MISO {job_class}", own, laws[job_class], fit([point for point in points if point not in own]))
    for name, job_class in CHECKS.items():
        checked = migperf_points(arguments.folder / "migperf" / name, job_class)
        print_row(f"MIGPerf {Path(name).stem}, as {job_class}", checked, laws[job_class], laws["*"])
    if arguments.write:
        body = ",\n  ".join(f'"{name}": {json.dumps(law._asdict())}' for name, law in laws.items())
        (Path(__file__).parents[2] / "catalogue/slice_speeds.json").write_text(
            "// Written by scripts/studies/fit_mig.py from the measurements of boringlee24/socc22-miso (MIT licence).\n"
            "// By class of job: the powers of a slice's parts of the card whose product is its speed.\n"
            f"{{\n  {body}\n}}\n"
        )


if __name__ == "__main__":
    main()
