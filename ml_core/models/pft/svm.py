"""The paper's linear SVM, on all of a person's pictures at once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from ml_core.arrays import Array, Floats, Integers
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.models.linear.ages import unit_rows

_LARGEST_Z = 3.0
_INNER_FOLDS = 4


@dataclass(frozen=True, eq=False)
class Svm:
    """Features are [person, region, channel], and NaN for a region with no signal."""

    mean: Floats
    spread: Floats
    weights: Floats
    bias: Floats

    def by_region(self, features: Floats) -> Floats:
        """Each region's part of each person's score."""
        parts = _deviations(features, self.mean, self.spread) * self.weights
        return np.asarray(parts.reshape(features.shape).sum(axis=2, dtype=float))

    def scores(self, features: Floats) -> Floats:
        return np.asarray(self.by_region(features).sum(axis=1) + self.bias)

    def arrays(self) -> dict[str, Array]:
        return {f"svm.{name}": array for name, array in vars(self).items()}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array]) -> Svm:
        return Svm(*(arrays[f"svm.{field.name}"] for field in fields(Svm)))


class SvmSolver:
    """A training set, to be solved at one cost after another."""

    def __init__(self, features: Floats, people: LabelledCohort, seed: int) -> None:
        known = np.ma.masked_invalid(_centred(features))  # type: ignore[no-untyped-call]
        self._mean = known.mean(axis=0).filled(0).astype(np.float32)
        self._spread = known.std(axis=0).filled(1).astype(np.float32) + 1e-6
        self._vectors = _deviations(features, self._mean, self._spread)
        self._kernel = (self._vectors @ self._vectors.T).astype(float)
        self._people, self._seed = people, seed

    def held_out(self, cost: float) -> Floats:
        """Each row's score with its group of sites left out or, without sites, its fold."""
        from ml_core.evaluation.splits import for_calibration

        scores = np.empty(len(self._people))
        for fold in for_calibration(self._people, _INNER_FOLDS, self._seed)[0]:
            support, duals, bias = self._fit(fold.train, cost)
            scores[fold.test] = self._kernel[np.ix_(fold.test, support)] @ duals + bias
        return scores

    def solve(self, cost: float) -> Svm:
        """Scaled to a spread of 1, so that folds that chose other costs can share a calibration."""
        support, duals, bias = self._fit(np.arange(len(self._people)), cost)
        scale = (self._kernel[:, support] @ duals).std() or 1.0
        weights = (duals / scale).astype(np.float32) @ self._vectors[support]
        return Svm(self._mean, self._spread, weights, bias / scale)

    def _fit(self, rows: Integers, cost: float) -> tuple[Integers, Floats, Floats]:
        from sklearn.svm import SVC

        labels, weights = self._people.labels[rows], self._people.weights[rows]
        balanced = weights * weights.sum() / 2 / np.bincount(labels, weights)[labels]
        machine = SVC(C=cost, kernel="precomputed")
        machine.fit(self._kernel[np.ix_(rows, rows)], labels, sample_weight=balanced)
        return rows[machine.support_], machine.dual_coef_[0], machine.intercept_


def _centred(features: Floats) -> Floats:
    """Less the person's mean picture, which shows the scanner and pipeline more than the brain."""
    return np.asarray(features - np.nanmean(features, axis=1, keepdims=True))


def _deviations(features: Floats, mean: Floats, spread: Floats) -> Floats:
    standard = np.clip((_centred(features) - mean) / spread, -_LARGEST_Z, _LARGEST_Z)
    return unit_rows(standard.reshape(len(features), -1))
