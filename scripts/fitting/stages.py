"""Which constants are fitted to which measurements, and how far each may stray."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .cases import Case, gemm_cases, has_device_tables, memory_cases, resnet_cases, scenario_cases
from .constants import ANY, Constant, architecture_of
from .solver import Stage, Unknown

# (section, constant, spread of the value for every target, spread of each measured target about that).
# With a first spread of 0, what one target shows changes nothing for the others.
Table = Sequence[tuple[str, str, float, float]]

GEMM: Table = [
    ("gpus", "tensor_gemm_share", 0.1, 0.3),
    ("gpus", "tensor_gemm_depth", 1.0, 0.7),
    ("gpus", "tensor_gemm_tail", 0.5, 0.5),
    ("gpus", "fp32_gemm_share", 0.1, 0.3),
    ("gpus", "fp32_gemm_depth", 1.0, 0.7),
    ("gpus", "fp32_gemm_tail", 0.5, 0.5),
    ("gpus", "gemm_memory_share", 0.1, 0.1),
    ("gpus", "kernel_latency", 0.3, 0.2),
]
COLLECTIVES: Table = [
    ("gpus", "link_share", 0.1, 0.05),
    ("gpus", "switch_reduction_share", 0.1, 0),
    ("gpus", "hop_latency_factor", 0.5, 0.3),
    ("gpus", "hop_overhead", 0.7, 0.7),
    ("gpus", "collective_latency", 0.7, 0),
    ("gpus", "collective_ramp", 0.7, 0.2),
    ("gpus", "latency_overlap", 0.5, 0),
    ("networks", "bandwidth_share", 0, 0.03),
    ("networks", "tree_share", 0.1, 0.05),
    ("networks", "hop_latency", 0, 0.7),
]
STEP_TIME: Table = [
    ("gpus", "sustained_share", 0, 0.12),
    ("gpus", "fp8_share", 0.15, 0),
    ("gpus", "memory_share", 0, 0.08),
    ("gpus", "vendor_flash_share", 0, 0.2),
    ("gpus", "flash1_share", 0, 0.4),
    ("gpus", "flash_head_overhead", 0.7, 0),
    ("gpus", "staged_pcie_share", 0, 0.3),
    ("gpus", "staging_wait", 0, 1.0),
    ("networks", "loaded_share", 0.12, 0),
    ("networks", "host_rate", 0, 0.3),
    ("networks", "connection_rate", 0, 0.4),
    ("frameworks", "elementwise_factor", 0.3, 0.3),
    ("frameworks", "softmax_factor", 0.3, 0.2),
    ("frameworks", "loss_factor", 0.4, 0.3),
    ("frameworks", "optimizer_factor", 0.4, 0.4),
    ("frameworks", "launch_time", 0.3, 0.6),
    ("frameworks", "collective_launch_time", 0.5, 0.6),
    ("frameworks", "pass_overhead", 0.7, 0.7),
    ("frameworks", "step_overhead", 0.5, 0.6),
    ("frameworks", "collective_skew", 0.7, 0.6),
    ("frameworks", "collective_share", 0.15, 0.12),
    ("frameworks", "overlap_slowdown", 0.4, 0.4),
    ("frameworks", "jitter", 0.5, 0.5),
]
CONVOLUTIONS: Table = [("gpus", "convolution_share", 0.4, 0), ("gpus", "fp32_convolution_share", 0.4, 0)]
MEMORY: Table = [
    ("frameworks", "activation_factor", 0.1, 0.2),
    ("frameworks", "logit_copies", 0.3, 0.4),
    ("frameworks", "buffer_factor", 0.3, 0.7),
    ("frameworks", "allocator_slack", 0, 0.5),
    ("frameworks", "workspace", 0.3, 0.5),
]
ONLY_TCP = {"host_rate", "connection_rate"}
# Every GPU of these architectures is the same chip, so what training shows of one holds for the others.
ONE_CHIP = {"hopper", "blackwell"}


def _targets(section: str, cases: Sequence[Case]) -> list[str]:
    if section == "gpus":
        cases = [case for case in cases if case.estimates_kernels]
    names = {name for case in cases for own_section, name in case.targets if own_section == section and name}
    if section != "gpus":
        return sorted(names)
    families = {name for name in names if architecture_of(name) != name}
    if cases[0].figure == "times_s":
        return sorted(families)
    return sorted({architecture_of(name) if architecture_of(name) in ONE_CHIP else name for name in families})


def _unknowns(table: Table, cases: Sequence[Case]) -> list[Unknown]:
    unknowns = []
    for section, name, pooled_spread, own_spread in table:
        if pooled_spread:
            unknowns.append(Unknown(Constant(section, ANY, name), pooled_spread))
        if own_spread:
            targets = ["ethernet"] if name in ONLY_TCP else _targets(section, cases)
            unknowns += [Unknown(Constant(section, target, name), own_spread) for target in targets]
    return unknowns


def _stage(table: Table, cases: Sequence[Case], noise: float, evidence: float) -> Stage:
    return Stage(cases, _unknowns(table, cases), noise, evidence)


def stages(measurements: Path) -> dict[str, Stage | None]:
    """Each stage builds on those before it. One whose measurements are absent is None."""
    gemm = convolutions = None
    if has_device_tables(measurements):
        gemm = _stage(GEMM, gemm_cases(measurements), noise=0.05, evidence=100)
        convolutions = _stage(CONVOLUTIONS, resnet_cases(measurements), noise=0.05, evidence=4)
    return {
        "GEMM": gemm,
        "collectives": _stage(COLLECTIVES, scenario_cases(measurements, "points"), noise=0.05, evidence=10),
        "step time": _stage(STEP_TIME, scenario_cases(measurements, "step_time_s"), noise=0.03, evidence=4),
        "convolutions": convolutions,
        "memory": _stage(MEMORY, memory_cases(measurements), noise=0.03, evidence=4),
    }
