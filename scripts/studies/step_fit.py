#!/usr/bin/env python3
"""Usage: step_fit.py GPUTWIN MEASUREMENTS. How far one measured step carries to the other runs of its set."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]
FITTED = Path(__file__).resolve().parents[2] / "catalogue/fitted.json"
MOST_RUNS = 20


def run(case: Json, profiles: list[Any], folder: Path, *words: str) -> Json:
    scenario = case["scenario"]
    path = folder / "scenario.json"
    path.write_text(json.dumps({**scenario, "cluster": {**scenario["cluster"], "calibration": profiles}}))
    done = subprocess.run([sys.argv[1], *words, str(path), "--json"], capture_output=True, check=True)
    answer: Json = json.loads(done.stdout)
    return answer


def measured_s(case: Json) -> float:
    return float(case["expect"]["step_time_s"])


def errors(cases: list[Json], folder: Path) -> list[float]:
    """Before and after a fit to the run of median time, starting from the constants common to all frameworks."""
    generic = {"frameworks": {"*": json.loads(FITTED.read_text())["frameworks"]["*"]}}
    others = sorted(cases, key=measured_s)
    known = others.pop(len(others) // 2)
    others = others[:: -(-len(others) // MOST_RUNS)]
    profile = folder / f"{known['set']}.json"
    run(known, [generic], folder, "calibrate", "fit", "--step-time", str(measured_s(known)), "-o", str(profile))
    return [
        statistics.mean(abs(run(case, used, folder, "run")["step_time_s"] / measured_s(case) - 1) for case in others)
        for used in ([generic], [generic, str(profile)])
    ]


def main() -> None:
    sets: dict[str, list[Json]] = {}
    for line in (Path(sys.argv[2]) / "cases/training.jsonl").read_text().splitlines():
        case = json.loads(line)
        if "layer_profile" not in case["scenario"]["training"]:
            sets.setdefault(case["set"], []).append(case)
    print("| Set | Before | After |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, cases in sorted(sets.items()):
            before, after = errors(cases, Path(folder))
            print(f"| {name} | {before:.1%} | {after:.1%} |", flush=True)


if __name__ == "__main__":
    main()
