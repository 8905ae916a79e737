#!/usr/bin/env python3
"""Fits the curve of speed against power cap to Zeus's measurements, and reports its error on left-out networks.

Usage: scripts/studies/fit_power.py FOLDER [--write]
FOLDER holds the summary_power_*.csv of ml-energy/zeus. --write replaces catalogue/power.json.
"""

import argparse
import csv
import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

# The catalogue's family and idle watts for each file. The RTX 6000 is not in the catalogue; its idle draw is assumed.
CARDS = {"a40": ("A40", 30), "p100": ("P100", 27), "rtx6000": (None, 25), "v100": ("V100", 28)}
BUSY_POWER_SHARE = 0.9


class Point(NamedTuple):
    card: str
    network: str
    allowed: float  # The cap's share of the full draw above idle.
    busy: float  # The job's gpu_busy, from its uncapped draw.
    speed: float  # Over its uncapped speed.


class Curve(NamedTuple):
    exponent: float
    floor_slope: float

    def error(self, point: Point) -> float:
        kernels = min(1.0, float(point.allowed ** (1 / self.exponent)), point.allowed * self.floor_slope)
        return abs(1 / (1 - point.busy + point.busy / kernels) / point.speed - 1)


def read_points(folder: Path, card: str) -> list[Point]:
    setups: dict[tuple[str, ...], dict[float, tuple[float, float]]] = defaultdict(dict)
    with (folder / f"summary_power_{card}.csv").open() as file:
        for row in csv.DictReader(file):
            key = (row["network"], row["dataset"], row["batch_size"], row["optimizer"])
            setups[key][float(row["power_limit"])] = (float(row["time_per_epoch"]), float(row["average_power"]))
    tdp = max(cap for runs in setups.values() for cap in runs)
    idle = CARDS[card][1]
    above_idle = BUSY_POWER_SHARE * tdp - idle
    points = []
    for (network, *_), runs in setups.items():
        if tdp not in runs:
            continue
        time, draw = runs.pop(tdp)
        busy = min(1.0, max(0.0, (draw - idle) / above_idle))
        points += [Point(card, network, (cap - idle) / above_idle, busy, time / run[0]) for cap, run in runs.items()]
    return points


def fit(points: list[Point]) -> Curve:
    curves = [Curve(exponent / 2, slope / 20) for exponent in range(2, 21) for slope in range(20, 41)]
    return min(curves, key=lambda curve: sum(map(curve.error, points)))


def left_out_error(points: list[Point]) -> float:
    errors: list[float] = []
    for network in sorted({point.network for point in points}):
        curve = fit([point for point in points if point.network != network])
        errors += [curve.error(point) for point in points if point.network == network]
    return fmean(errors)


def constants(curve: Curve) -> str:
    return json.dumps({"power_exponent": curve.exponent, "power_floor_slope": curve.floor_slope})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    by_card = {card: read_points(arguments.folder, card) for card in CARDS}
    everything = [point for points in by_card.values() for point in points]
    entries = [f'"*": {constants(fit(everything))}']
    print("| GPU | Points | Exponent | Floor slope | Left-out network | Left-out GPU | Cube law | Cap ignored |")
    print("|---|---|---|---|---|---|---|---|")
    for card, points in by_card.items():
        curve = fit(points)
        others = fit([point for point in everything if point.card != card])
        errors = [
            left_out_error(points),
            fmean(map(others.error, points)),
            fmean(map(Curve(3, 100).error, points)),
            fmean(abs(1 / point.speed - 1) for point in points),
        ]
        shown = " | ".join(f"{error:.1%}" for error in errors)
        print(f"| {card.upper()} | {len(points)} | {curve.exponent:g} | {curve.floor_slope:g} | {shown} |")
        if family := CARDS[card][0]:
            entries.append(f'"{family}": {constants(curve)}')
    if arguments.write:
        body = ",\n    ".join(entries)
        (Path(__file__).parents[2] / "catalogue/power.json").write_text(
            "// Written by scripts/studies/fit_power.py from the measurements of ml-energy/zeus (Apache-2.0).\n"
            f'{{\n  "version": 1,\n  "gpus": {{\n    {body}\n  }}\n}}\n'
        )


if __name__ == "__main__":
    main()
