"""Asks the built simulator for predictions."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Json = dict[str, Any]
ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "catalogue"


def _ask_one_process(requests: Sequence[Json]) -> list[Json]:
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    done = subprocess.run([ROOT / "build/gputwin-predict"], input=lines, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def ask(requests: Sequence[Json]) -> list[Json]:
    """Answer the requests of predict.cpp, in order, on all cores."""
    processes = max(1, min(os.cpu_count() or 1, len(requests)))
    with ThreadPoolExecutor(processes) as pool:
        parts = list(pool.map(_ask_one_process, [requests[i::processes] for i in range(processes)]))
    return [parts[i % processes][i // processes] for i in range(len(requests))]


def listing(topic: str) -> list[Json]:
    done = subprocess.run([ROOT / "build/gputwin", "list", topic, "--json"], stdout=subprocess.PIPE, check=True)
    entries: list[Json] = json.loads(done.stdout)
    return entries
