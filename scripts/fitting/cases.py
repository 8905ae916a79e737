"""Measurements, each with the request that predicts it."""

from __future__ import annotations

import csv
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .constants import ANY, Constant, architecture_of, family_of, profile_of
from .predictor import Json, ask

Vector = NDArray[np.float64]

GEMM_GPUS = {
    "NVIDIA A100-SXM4-80GB": "A100-SXM4-80GB",
    "NVIDIA A100 80GB PCIe": "A100-PCIe-80GB",
    "NVIDIA A100-PCIE-40GB": "A100-PCIe-40GB",
    "NVIDIA H100 80GB HBM3": "H100-SXM5-80GB",
    "NVIDIA H200": "H200-SXM5-141GB",
    "NVIDIA B200": "B200",
    "NVIDIA GB200": "GB200",
    "NVIDIA L40S": "L40S",
    "NVIDIA L4": "L4",
    "V100": "V100-SXM2-16GB",
    "Tesla V100-PCIE-32GB": "V100-PCIe-32GB",
    "T4": "T4",
    "Tesla T4": "T4",
    "P100": "P100-PCIe-16GB",
    "Tesla P100-PCIE-16GB": "P100-PCIe-16GB",
}
# The fp8 rows include the casts of an inference kernel, so they say little about training.
GEMM_PRECISIONS = {"bfloat16": "bf16", "fp16": "fp16", "fp32": "fp32"}
ZEUS_GPUS = {"p100": "P100-PCIe-16GB", "v100": "V100-PCIe-32GB", "a40": "A40"}
IMAGENET_SAMPLES = 1_281_167


@dataclass(frozen=True, eq=False)
class Case:
    id: str
    set: str
    source: str
    # Cases of one model, or of one cluster for collectives, are left out together.
    subject: str
    request: Json
    figure: str
    measured: Vector
    # The (section, target) of each constant that can bear on it.
    targets: frozenset[tuple[str, str]]

    @property
    def cluster(self) -> Json:
        cluster: Json = self.request.get("scenario", self.request)["cluster"]
        return cluster

    @property
    def estimates_kernels(self) -> bool:
        """A run with measured layer times says nothing about our estimates for its GPUs."""
        return "layer_profile" not in self.request.get("scenario", {}).get("training", {})

    def depends_on(self, constant: Constant) -> bool:
        return constant.target == ANY or (constant.section, constant.target) in self.targets


def _targets(cluster: Json, framework: str = "") -> frozenset[tuple[str, str]]:
    families = {family_of(group["gpu"]) for group in cluster["nodes"]}
    targets = {("gpus", name) for name in families | {architecture_of(family) for family in families}}
    if "network" in cluster:
        targets.add(("networks", cluster["network"]["kind"]))
    return frozenset(targets | {("frameworks", framework)})


def _gemm_rows(folder: Path) -> Iterator[tuple[str, str, list[int], float]]:
    for path in sorted(folder.glob("*.csv")):
        with path.open() as file:
            for row in csv.DictReader(file):
                gpu, precision = GEMM_GPUS.get(row["gpu"]), GEMM_PRECISIONS.get(row.get("dtype", "fp32"))
                shape = [int(row.get(side, 1)) for side in "mnkb"]
                # Training has no GEMM as thin as their vector products, and runs no batched ones in fp32.
                if gpu and precision and min(shape[:3]) >= 64 and row.get("op") != "bmm":
                    yield gpu, precision, shape, float(row["ms"]) / 1e3


def has_device_tables(measurements: Path) -> bool:
    return (measurements / "data/devices").is_dir()


def gemm_cases(measurements: Path) -> list[Case]:
    tables: dict[tuple[str, str], list[tuple[list[int], float]]] = defaultdict(list)
    for gpu, precision, shape, time in _gemm_rows(measurements / "data/devices/gemm"):
        tables[gpu, precision].append((shape, time))
    cases = []
    for (gpu, precision), rows in sorted(tables.items()):
        cluster = {"nodes": [{"gpu": gpu}]}
        request = {"cluster": cluster, "precision": precision, "gemms": [shape for shape, _ in rows]}
        name = f"{family_of(gpu)} {precision}"
        times = np.array([time for _, time in rows])
        cases.append(Case(f"{gpu} {precision}", name, gpu, gpu, request, "times_s", times, _targets(cluster)))
    return cases


def scenario_cases(measurements: Path, figure: str) -> list[Case]:
    """The cases that have measured this key of the result."""
    cases = []
    for name in ("training", "memory", "collectives"):
        for line in (measurements / "cases" / f"{name}.jsonl").read_text().splitlines():
            case = json.loads(line)
            if figure not in case["expect"]:
                continue
            scenario = case["scenario"]
            training = scenario.get("training", {})
            if isinstance(training.get("layer_profile"), str):
                training["layer_profile"] = str(measurements / "cases" / training["layer_profile"])
            source = case["source"].split()[0]
            subject = f"{source} hidden {training['model']['hidden']}" if training else source
            measured = np.atleast_1d(np.array(case["expect"][figure], dtype=np.float64))
            targets = _targets(scenario["cluster"], training.get("framework", ""))
            cases.append(
                Case(case["id"], case["set"], source, subject, {"scenario": scenario}, figure, measured, targets)
            )
    return cases


def _resnet_steps(devices: Path) -> Iterator[tuple[str, int, float]]:
    """GPU, batch and step time, at each GPU's default power limit."""
    for name, gpu in ZEUS_GPUS.items():
        with (devices / f"zeus/summary_power_{name}.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if (row["dataset"], row["network"]) == ("imagenet", "resnet50")]
        limit = max(int(row["power_limit"]) for row in rows)
        for row in rows:
            if int(row["power_limit"]) == limit:
                batch = int(row["batch_size"])
                yield gpu, batch, float(row["time_per_epoch"]) * batch / IMAGENET_SAMPLES
    with (devices / "migperf/A100-80g/train/cv/cv_train.csv").open() as file:
        for row in csv.DictReader(file):
            if (row["model_name"], row["mig_profile"]) == ("resnet50", "7g.80gb") and float(row["latency"]) > 0:
                yield "A100-SXM4-80GB", int(row["batch_size"]), float(row["latency"]) / 1e3


def resnet_cases(measurements: Path) -> list[Case]:
    cases = []
    for gpu, batch, time in _resnet_steps(measurements / "data/devices"):
        cluster = {"nodes": [{"gpu": gpu}]}
        # PyTorch runs fp32 convolutions in tf32 wherever it can.
        precision = "tf32" if architecture_of(family_of(gpu)) == "ampere" else "fp32"
        training = {"model": "resnet-50", "global_batch": batch, "micro_batch": batch, "precision": precision}
        request = {"scenario": {"cluster": cluster, "training": {**training, "framework": "ddp"}}}
        targets = _targets(cluster, "ddp")
        cases.append(
            Case(f"{gpu} {batch}", family_of(gpu), gpu, gpu, request, "step_time_s", np.array([time]), targets)
        )
    return cases


def memory_cases(measurements: Path) -> list[Case]:
    """Measured peaks; and every timed run, of which it is known that it fitted."""
    timed = [
        replace(case, set=f"{case.set}, fitted in memory", figure="fullness", measured=np.ones(1))
        for case in scenario_cases(measurements, "step_time_s")
    ]
    cases = scenario_cases(measurements, "peak_memory_bytes") + timed
    return [replace(case, request={**case.request, "memory_only": True}) for case in cases]


def _with_profile(case: Case, profile: Json) -> Json:
    """Only the entries that bear on the case, which keeps requests short."""
    own = {
        section: {name: entry for name, entry in entries.items() if case.depends_on(Constant(section, name, ""))}
        for section, entries in profile.items()
        if section != "version"
    }
    cluster = {**case.cluster, "calibration": [own]}
    if "scenario" in case.request:
        return {**case.request, "scenario": {**case.request["scenario"], "cluster": cluster}}
    return {**case.request, "cluster": cluster}


def _figure(case: Case, answer: Json) -> Vector:
    value = [point["time_s"] for point in answer["points"]] if case.figure == "points" else answer[case.figure]
    if case.figure == "fullness":
        value = max(value, 1)
    return np.atleast_1d(np.array(value, dtype=np.float64))


def predict(cases: Sequence[Case], values: Mapping[Constant, float]) -> list[Vector]:
    profile = profile_of(values)
    answers = ask([_with_profile(case, profile) for case in cases])
    return [_figure(case, answer) for case, answer in zip(cases, answers, strict=True)]
