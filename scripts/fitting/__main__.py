"""Fit the cost constants, cross-validate them, and rewrite fitted.json, validation.json and docs/validation.md."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from . import report
from .constants import Values, profile_of
from .outcomes import Outcome, keep, kept_outcome
from .predictor import DATA, ROOT, Json
from .solver import Fit
from .stages import stages
from .validation import cross_validate, domain_of, in_sample, memory_range, only

ROUNDS = 4
DIGITS = 3


def fit_all(measurements: Path) -> tuple[dict[str, Fit], dict[str, Outcome]]:
    fits: dict[str, Fit] = {}
    outcomes: dict[str, Outcome] = {}
    fixed: Values = {}
    for name, stage in stages(measurements).items():
        if stage is None:
            print(f"Keeping the constants of {name}, since {measurements} has no data/devices", file=sys.stderr)
            outcomes[name] = kept_outcome(name)
        else:
            print(f"Fitting {name} to {len(stage.cases)} cases", file=sys.stderr)
            fit = Fit(stage, fixed)
            values = fit.solve(ROUNDS)
            own = {unknown.constant: values[unknown.constant] for unknown in stage.unknowns}
            fits[name] = fit
            outcomes[name] = Outcome(own, frozenset(fit.informed()))
        fixed |= outcomes[name].values
    return fits, outcomes


def shipped_profile(outcomes: dict[str, Outcome]) -> Json:
    values = {constant: outcome.values[constant] for outcome in outcomes.values() for constant in outcome.informed}
    return profile_of(values, DIGITS)


def device_tables(fits: dict[str, Fit]) -> dict[str, str]:
    """Without their measurements, these tables of the manual stay as they are."""
    if "GEMM" not in fits:
        return {}
    return {
        "resnet": report.error_table(cross_validate(fits["convolutions"]), "GPU"),
        "gemm": report.gemm_table(in_sample(fits["GEMM"])),
    }


def validate(fits: dict[str, Fit]) -> None:
    print("Cross-validating", file=sys.stderr)
    step, memory, collective = (cross_validate(fits[name]) for name in ("step time", "memory", "collectives"))
    peaks = only(memory, "peak_memory_bytes")
    peak_range = memory_range({**peaks.fitted, **peaks.without_subject})
    domains = {"training": {"memory": peak_range, **domain_of(step)}, "collective": domain_of(collective)}
    (DATA / "validation.json").write_text(json.dumps(domains, indent=2) + "\n")
    ranges = [
        "| {} | {} to {} | {} to {} |".format(name, *domain["inside"], *domain["outside"])
        for name, domain in domains.items()
    ]
    report.plot(step, ROOT / "docs/images/validation.png")
    report.fill_in(
        ROOT / "docs/validation.md",
        {
            "step time": report.error_table(step, "Source"),
            "memory": report.error_table(peaks, "Source"),
            "memory range": report.memory_ranges(peak_range, memory_range(peaks.without_source)),
            "fits": report.verdicts(only(memory, "fullness")),
            "collectives": report.error_table(collective, "Cluster"),
            **device_tables(fits),
            "worst": report.worst_table(step.fitted),
            "ranges": "\n".join(["| Workload | Like the measured ones | Otherwise |", "|---|--:|--:|", *ranges]),
        },
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/fit", description=__doc__)
    parser.add_argument("measurements", nargs="?", type=Path, default=ROOT / "measurements")
    parser.add_argument("--check", action="store_true", help="write nothing; fail unless the shipped values result")
    parser.add_argument("--no-validation", action="store_true", help="write only the constants")
    options = parser.parse_args()
    if not (options.measurements / "cases/training.jsonl").is_file():
        parser.error(f"{options.measurements} has no cases/training.jsonl; name the folder of the measurements")

    fits, outcomes = fit_all(options.measurements.resolve())
    profile = shipped_profile(outcomes)
    if options.check:
        same = profile == json.loads((DATA / "fitted.json").read_text())
        print("The fit gives the shipped values." if same else "The fit differs from fitted.json; run scripts/fit.")
        return 0 if same else 1
    (DATA / "fitted.json").write_text(json.dumps(profile, indent=2) + "\n")
    keep(outcomes)
    if not options.no_validation:
        validate(fits)
    return 0


if __name__ == "__main__":
    sys.exit(main())
