#!/usr/bin/env python3
"""Usage: viewer.py GPUTWIN. What the viewer needs to load and draw 5 million spans on 1,000 lanes."""

from __future__ import annotations

import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import Json, print_table, run_once

GPUS = 250
LANES = ("compute", "activations out", "activations in", "data-parallel")
SPANS_IN_A_LANE = 5000
PERIOD_US = 1000


def span_event(gpu: int, lane: int, index: int, chance: random.Random) -> str:
    """As gputwin writes it. Each GPU sends to the next."""
    start = (index + 0.2 * chance.random()) * PERIOD_US
    times = f'"pid":{gpu + 1},"tid":{gpu * len(LANES) + lane},"ts":{start:.3f},"dur":{chance.uniform(50, 790):.3f}'
    if lane == 0:
        kind = "backward" if index % 2 else "forward"
        details = f'"critical":{"true" if index % GPUS == gpu else "false"},"launch_s":0.0001,"shape":"8192x14336x4096"'
        return f'{{"ph":"X","name":"{kind} {index // 2}","cat":"{kind}",{times},"args":{{{details}}}}}'
    details = '"args":{"critical":false,"bytes":67108864,"waited_for":"node-0:0"}'
    if lane == len(LANES) - 1:
        return f'{{"ph":"X","name":"all_reduce","cat":"data-parallel",{times},{details}}}'
    sends = lane == 1
    flow = f'"bind_id":"{(gpu + sends) * SPANS_IN_A_LANE + index:#x}","flow_{"out" if sends else "in"}":true'
    return f'{{"ph":"X","name":"send_recv","cat":"pipeline",{times},{flow},{details}}}'


def events() -> Iterator[str]:
    chance = random.Random(1)
    for gpu in range(GPUS):
        about = f'"name":"node-{gpu // 8}:{gpu % 8} H100","node":"node-{gpu // 8}"'
        yield f'{{"ph":"M","name":"process_name","pid":{gpu + 1},"args":{{{about}}}}}'
        for lane, name in enumerate(LANES):
            place = f'"pid":{gpu + 1},"tid":{gpu * len(LANES) + lane}'
            yield f'{{"ph":"M","name":"thread_name",{place},"args":{{"name":"{name}"}}}}'
            yield from (span_event(gpu, lane, index, chance) for index in range(SPANS_IN_A_LANE))


def write_timeline(path: Path) -> None:
    with path.open("w") as file:
        file.write(f'{{"gputwin":{{"version":1,"gpus":{GPUS}}},"traceEvents":[\n')
        file.writelines(f"{',' if index else ''}{event}\n" for index, event in enumerate(events()))
        file.write("]}\n")


def worst(zooms: list[Json], key: str) -> str:
    return f"{max(zoom[key] for zoom in zooms) * 1000:.1f} ms"


def rows(path: Path) -> Iterator[list[str]]:
    for width, height in [(1920, 1080), (3840, 2160)]:
        scale = ["--scale", str(width // 1920), "--width", "1920", "--height", "1080"]
        cost = run_once([sys.argv[1], "view", str(path), "--time-frames", *scale])
        zooms = cost.result["lanes"] + cost.result["folded_nodes"]
        loading = [f"{cost.result['load_s']:.1f} s", f"{cost.peak_mb:.0f} MB"]
        yield [f"{width} x {height}", *loading, worst(zooms, "median_s"), worst(zooms, "longest_s")]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        timeline = Path(folder) / "large.json"
        write_timeline(timeline)
        title = f"Viewer, on a file of {timeline.stat().st_size / 1e6:.0f} MB"
        print_table(title, ["Window", "Loading", "Memory", "A frame, at the worst zoom", "The longest"], rows(timeline))
