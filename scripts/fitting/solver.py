"""Robust least squares on the logarithm of the error, with each constant drawn towards its assumed value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .cases import Case, Vector, predict
from .constants import ANY, Constant, Values, has_own_assumption, scaled

DIFFERENCE_STEP = 0.03
LARGEST_STEP = 0.7


@dataclass(frozen=True)
class Unknown:
    """The logarithm of a factor on a constant. One for ANY also moves the values of the single targets."""

    constant: Constant
    # The standard deviation of that logarithm, before the data are seen.
    spread: float


@dataclass(frozen=True)
class Stage:
    """Constants that are fitted together, and to what."""

    cases: Sequence[Case]
    unknowns: Sequence[Unknown]
    # Errors beyond this count in proportion to their size, not to its square.
    noise: float
    # How many independent measurements a set of n cases is worth: this times the square root of n.
    evidence: float


class Fit:
    """One stage, on top of the constants that earlier stages have fixed."""

    def __init__(self, stage: Stage, fixed: Mapping[Constant, float]) -> None:
        self.stage = stage
        self.fixed = dict(fixed)
        self.spreads = np.array([unknown.spread for unknown in stage.unknowns])
        self.point = np.zeros(len(stage.unknowns))
        self.slopes: dict[Case, Vector] = {}

    def values(self, point: Vector) -> Values:
        logs = {unknown.constant: float(log) for unknown, log in zip(self.stage.unknowns, point, strict=True)}
        values = dict(self.fixed)
        for constant, log in logs.items():
            inherits = constant.target != ANY and not has_own_assumption(constant)
            values[constant] = scaled(constant, log + (logs.get(constant.pooled(), 0) if inherits else 0))
        return values

    def errors(self, cases: Sequence[Case], point: Vector) -> list[Vector]:
        predictions = predict(cases, self.values(point))
        return [np.log(predicted / case.measured) for case, predicted in zip(cases, predictions, strict=True)]

    def solve(self, rounds: int) -> Values:
        """Gauss-Newton, measuring the slopes anew in each round."""
        for _ in range(rounds):
            self._measure_slopes()
            self.point = self.refine(self.stage.cases, steps=3)
        return self.values(self.point)

    def informed(self) -> list[Constant]:
        """The constants on which some case depends."""
        moves = np.any(np.abs(np.vstack(list(self.slopes.values()))) > 1e-6, axis=0)
        return [unknown.constant for unknown, moved in zip(self.stage.unknowns, moves, strict=True) if moved]

    def refine(self, cases: Sequence[Case], steps: int) -> Vector:
        """The best point for these cases alone, starting from the last one and keeping its slopes."""
        sizes = Counter(case.set for case in cases)
        weights = np.concatenate(
            [
                np.full(case.measured.size, self.stage.evidence / sizes[case.set] ** 0.5 / case.measured.size)
                for case in cases
            ]
        )
        slopes = np.vstack([self.slopes[case] for case in cases])
        point, reach = self.point, LARGEST_STEP
        errors = np.concatenate(self.errors(cases, point))
        # What these cases say nothing about goes straight back to its assumed value.
        point = np.where(np.any(slopes != 0, axis=0), point, 0)
        for _ in range(steps):
            trial = point + self._step(point, errors, slopes, weights, reach)
            trial_errors = np.concatenate(self.errors(cases, trial))
            if self._loss(trial, trial_errors, weights) < self._loss(point, errors, weights):
                point, errors = trial, trial_errors
            else:
                reach = float(np.abs(trial - point).max()) / 3
        return point

    def _loss(self, point: Vector, errors: Vector, weights: Vector) -> float:
        misfit = 2 * weights * (np.sqrt(1 + (errors / self.stage.noise) ** 2) - 1)
        return float(misfit.sum() + ((point / self.spreads) ** 2).sum())

    def _step(self, point: Vector, errors: Vector, slopes: Vector, weights: Vector, reach: float) -> Vector:
        """Minimise the loss of the linearised model by reweighting, damped until the step is within reach."""
        damping = 0.0
        while True:
            step = np.zeros_like(point)
            for _ in range(20):
                robust = weights / self.stage.noise / np.hypot(self.stage.noise, errors + slopes @ step)
                curvature = slopes.T @ (robust[:, None] * slopes) + np.diag((1 + damping) / self.spreads**2)
                step = -np.linalg.solve(curvature, slopes.T @ (robust * errors) + point / self.spreads**2)
            if np.abs(step).max() <= reach + 1e-9:
                return step
            damping = 2 * damping + 0.5

    def _measure_slopes(self) -> None:
        cases, unknowns = self.stage.cases, self.stage.unknowns
        base = dict(zip(cases, self.errors(cases, self.point), strict=True))
        self.slopes = {case: np.zeros((case.measured.size, len(unknowns))) for case in cases}
        for batch in self._independent_batches():
            moved = self.point.copy()
            moved[batch] -= DIFFERENCE_STEP
            owners = {case: index for index in batch for case in cases if case.depends_on(unknowns[index].constant)}
            for (case, index), errors in zip(owners.items(), self.errors(list(owners), moved), strict=True):
                self.slopes[case][:, index] = (base[case] - errors) / DIFFERENCE_STEP
        self._derive_pooled_slopes()

    def _children(self, index: int) -> list[int]:
        pooled = self.stage.unknowns[index].constant
        return [
            other
            for other, unknown in enumerate(self.stage.unknowns)
            if other != index and unknown.constant.pooled() == pooled
        ]

    def _independent_batches(self) -> list[list[int]]:
        """Unknowns that share no case are moved in one go."""
        batches: list[tuple[list[int], set[Case]]] = []
        for index, unknown in enumerate(self.stage.unknowns):
            if self._children(index):
                continue
            own = {case for case in self.stage.cases if case.depends_on(unknown.constant)}
            batch = next((batch for batch in batches if not batch[1] & own), None)
            if batch is None:
                batches.append(batch := ([], set()))
            batch[0].append(index)
            batch[1].update(own)
        return [indices for indices, _ in batches]

    def _derive_pooled_slopes(self) -> None:
        """Every target in the cases has an unknown of its own, so the pooled one acts only through those."""
        for index in range(len(self.stage.unknowns)):
            children = self._children(index)
            heirs = [child for child in children if not has_own_assumption(self.stage.unknowns[child].constant)]
            for slopes in self.slopes.values() if children else ():
                slopes[:, index] = slopes[:, heirs].sum(axis=1)
