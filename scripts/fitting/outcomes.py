"""What the stages that need the tables of single devices gave, kept for a fit that lacks those tables."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

from .constants import Constant, Values
from .predictor import ROOT

KEPT = ROOT / "measurements/device-fit.json"
DEVICE_STAGES = ("GEMM", "convolutions")


@dataclass(frozen=True)
class Outcome:
    values: Values
    # Only the constants on which some case depends are shipped.
    informed: frozenset[Constant]


def kept_outcome(stage: str) -> Outcome:
    rows = [(Constant(*name.split("/")), row) for name, row in json.loads(KEPT.read_text())[stage].items()]
    return Outcome(
        {constant: row["value"] for constant, row in rows},
        frozenset(constant for constant, row in rows if row["informed"]),
    )


def keep(outcomes: Mapping[str, Outcome]) -> None:
    """Every digit is kept, so that the later stages start from the same point."""
    stages = []
    for stage in DEVICE_STAGES:
        rows = ",\n".join(
            f'    "{constant.section}/{constant.target}/{constant.name}": '
            + json.dumps({"value": value, "informed": constant in outcomes[stage].informed})
            for constant, value in sorted(outcomes[stage].values.items())
        )
        stages.append(f'  "{stage}": {{\n{rows}\n  }}')
    KEPT.write_text("{\n" + ",\n".join(stages) + "\n}\n")
