"""Runs gputwin on a scenario, and reads what that cost from the kernel's accounts."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float
    result: Json

    def __str__(self) -> str:
        return f"{self.cpu_s:.2f} s, {self.peak_mb:.0f} MB"


def run_once(command: Sequence[str]) -> Cost:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        start = os.times().elapsed
        process = subprocess.Popen(command, stdout=out, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        wall_s = os.times().elapsed - start
        out.seek(0)
        log.seek(0)
        if process.returncode != 0:
            sys.exit(f"{' '.join(command)} failed: {log.read()}")
        return Cost(usage.ru_utime + usage.ru_stime, wall_s, usage.ru_maxrss / 1024, json.load(out))


def measure(command: str, scenario: Json, *options: str, runs: int = 3) -> Cost:
    """The run of median CPU time, child processes included. The program is the script's first argument."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "scenario.json"
        path.write_text(json.dumps(scenario))
        costs = [run_once([sys.argv[1], command, str(path), "--json", *options]) for _ in range(runs)]
    median = statistics.median_low(cost.cpu_s for cost in costs)
    return next(cost for cost in costs if cost.cpu_s == median)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"## {title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()
