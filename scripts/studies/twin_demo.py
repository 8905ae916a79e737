"""Usage: twin_demo.py GPUTWIN FOLDER. What scripts/twin-demo runs."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SCENARIOS = ROOT / "scenarios/real"
SHAPED = [str(ROOT / "scripts/shaped-link"), "1gbit"]
TOLERANCE = 0.1


@dataclass(frozen=True)
class Row:
    name: str
    predicted_s: float
    measured_s: float
    slowest_over_fastest: float

    @property
    def error(self) -> float:
        return self.predicted_s / self.measured_s - 1


@dataclass(frozen=True)
class Site:
    """The two cores, and what joins them."""

    gputwin: str
    name: str
    folder: Path
    cluster: Path
    launcher: Sequence[str] = ()

    def _on_hardware(self, *arguments: str) -> None:
        command = [*self.launcher, self.gputwin, *arguments, "--backend", "cpu"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")

    def calibrate(self) -> None:
        print(f"Calibrating over {self.name}", file=sys.stderr)
        self.folder.mkdir(parents=True, exist_ok=True)
        profile = self.folder / "profile.json"
        profile.unlink(missing_ok=True)
        self._on_hardware("calibrate", "measure", "--cluster", str(self.cluster), "-o", str(profile))

    def compare(self, name: str, scenario: str, *overrides: str) -> Row:
        print(f"Running {name} over {self.name}", file=sys.stderr)
        profile = json.dumps([str(self.folder / "profile.json")])
        settings = [f"cluster={self.cluster}", f"cluster.calibration={profile}", *overrides]
        arguments = [str(SCENARIOS / scenario), *(word for setting in settings for word in ("--set", setting))]
        out = str(self.folder / name.replace(", ", "-").replace(" ", "-"))
        self._on_hardware("real", *arguments, "--out", out)
        done = subprocess.run(
            [self.gputwin, "validate", *arguments, out, "--json"], stdout=subprocess.PIPE, check=False
        )
        if done.returncode > 1:
            sys.exit(done.returncode)
        figures = json.loads(done.stdout)
        fastest, slowest = json.loads(Path(out, "result.json").read_text()).get("step_time_range_s", [1, 1])
        return Row(f"{name}, {self.name}", figures["predicted"], figures["measured"], slowest / fastest)

    def start_cost_s(self) -> float:
        """How long a job of one step holds its device beyond that step. Filling its memory is half of that."""
        out = self.folder / "start-cost"
        settings = [f"cluster={self.cluster}", 'jobs.generate.kinds=[{"steps": 1}]']
        overrides = (word for setting in settings for word in ("--set", setting))
        self._on_hardware("real", str(SCENARIOS / "cpu-jobs.json"), *overrides, "--out", str(out))
        measured = json.loads((out / "result.json").read_text())["measured"]
        # Such short jobs seldom meet, so most have the faster core.
        step_s = min(timing["step_time_s"] for timing in measured["timings"])
        return float(statistics.median(job["runs"][0]["time_s"] for job in measured["jobs"]) - step_s)

    def splits(self) -> list[tuple[Row, Row]]:
        """For each plan, the equal split and the balanced one."""
        # On two hosts the second core is a node of its own.
        rename = [
            'training.plan.pipelines.1.stages.0.gpus=["right-0:0"]',
            'training.plan.pipelines.0.stages.0.gpus=["left-0:0"]',
        ]
        return [
            (
                self.compare(f"{title}, equal", f"cpu-{plan}-equal.json"),
                self.compare(
                    f"{title}, balanced",
                    f"cpu-{plan}-balanced.json",
                    *(rename if self.launcher and plan == "data" else []),
                ),
            )
            for plan, title in (("data", "Data parallel"), ("pipeline", "Pipeline"))
        ]


def print_rows(title: str, rows: Sequence[Row]) -> None:
    print(f"| {title} | Predicted | Measured | Error |\n|---|--:|--:|--:|")
    for row in rows:
        print(f"| {row.name} | {row.predicted_s:.3f} s | {row.measured_s:.3f} s | {row.error:+.1%} |")
    print()


def main(gputwin: str, folder: Path) -> int:
    sites = [Site(gputwin, "shared memory", folder / "shared-memory", SCENARIOS / "two-cores.json")]
    probe = subprocess.run([*SHAPED, "true"], capture_output=True, text=True, check=False)
    if probe.returncode == 0:
        sites.append(Site(gputwin, "1 Gb/s", folder / "shaped", ROOT / "scenarios/clusters/two-cpu-hosts.json", SHAPED))
    else:
        print(f"Skipping the shaped link: {probe.stderr.strip()}", file=sys.stderr)
    pairs = []
    for site in sites:
        site.calibrate()
        pairs += site.splits()
    start_cost_s = sites[0].start_cost_s()
    start_cost = f"scheduler.start_cost={start_cost_s}"
    jobs = [
        sites[0].compare(f"20 jobs, {policy}", "cpu-jobs.json", f"scheduler.policy={policy}", start_cost)
        for policy in ("fifo", "srtf")
    ]

    steps = [row for pair in pairs for row in pair]
    print_rows("Step time", steps)
    print_rows("Mean completion time", jobs)
    mean_error = statistics.mean(abs(row.error) for row in steps)
    ordered = sum((a.predicted_s < b.predicted_s) == (a.measured_s < b.measured_s) for a, b in pairs)
    unsteadiness = max(row.slowest_over_fastest for row in steps) - 1
    print(f"Repeats of one step differed by up to {unsteadiness:.0%}; an idle machine keeps that to a few percent.")
    print(f"A job takes {start_cost_s:.3f} s to start.")
    print(f"The steps' mean error is {mean_error:.1%}.")
    print(f"The split predicted to be faster was in {ordered} of {len(pairs)} pairs.")
    good = mean_error <= TOLERANCE and ordered == len(pairs) and all(abs(row.error) <= TOLERANCE for row in jobs)
    if not good:
        print("That misses the 10% that an idle machine should reach; is other work running?", file=sys.stderr)
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]).resolve()))
