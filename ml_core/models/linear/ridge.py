"""A linear classifier of two classes for many weak features, whose weights may vary with age.

A person's features count as a deviation from what is usual at their age, scaled to unit length,
so that a short or noisy run cannot earn an extreme score. The least-squares problem is solved
between people instead of between features, which also gives held-out scores in closed form.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import linalg

from ml_core.arrays import Array, Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.models.linear.ages import (
    AGE_UNIT,
    age_terms,
    fit_age_norms,
    log_ages,
    span_of,
    unit_rows,
)
from ml_core.models.search import Chosen

_AGE_PENALTY = 0.5


@dataclass(frozen=True)
class RidgeParams:
    """What a fit assumes. The defaults are plain ridge regression."""

    penalty: float
    age_trend: bool = False  # whether what is usual changes with age
    age_share: float = 0.0  # variance of a weight's change in one age unit, against its own
    run_share: float = 1.0  # of the error, by which a person's runs differ; less makes them agree

    @staticmethod
    def among(chosen: Chosen) -> RidgeParams:
        return RidgeParams(**{field.name: chosen[field.name] for field in fields(RidgeParams)})


@dataclass(frozen=True, eq=False)
class Ridge:
    """Features that are NaN, and ages that are NaN, are unknown."""

    ages: Floats  # the training cohort's lowest, mean and highest log age
    usual: Floats  # 2 x features: their value at the mean age, and its change in one age unit
    weights: Floats  # the same two rows; they give scores whose held-out spread is 1
    age_reader: Floats  # weights that estimate an unknown age

    def contributions(self, vectors: Floats, ages: Floats) -> Floats:
        """Each feature's part of each row's score; positive speaks for the second class."""
        estimated = unit_rows(vectors - self.usual[0]) @ self.age_reader
        logs = np.where(np.isnan(ages), self.ages[1] + AGE_UNIT * estimated, log_ages(ages))
        terms = age_terms(logs, self.ages)
        return np.asarray(unit_rows(vectors - terms @ self.usual) * (terms @ self.weights))

    def scores(self, vectors: Floats, ages: Floats) -> Floats:
        return as_two_classes(self.contributions(vectors, ages).sum(axis=1, dtype=float))

    def arrays(self) -> dict[str, Array]:
        return {f"ridge.{name}": array for name, array in vars(self).items()}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array]) -> Ridge:
        return Ridge(*(arrays[f"ridge.{name}"] for name in Ridge.__dataclass_fields__))


class KernelRidgeSolver:
    """A training set, to be solved under one `RidgeParams` after another.

    The weights come out orthogonal to each of the `ignored` changes of a vector.
    """

    def __init__(
        self,
        vectors: Floats,
        ages: Floats,
        people: LabelledCohort,
        seed: int,
        ignored: Sequence[Floats] = (),
    ) -> None:
        from ml_core.evaluation.splits import for_calibration

        self._vectors, self._people = vectors, people
        changes = np.nan_to_num(np.array(ignored, np.float32).reshape(-1, vectors.shape[1]))
        self._ignored = linalg.orth(changes.T) if len(changes) else changes.T
        self._folds, _ = for_calibration(people, None, seed)
        self._span = span_of(ages)
        self._terms = age_terms(log_ages(ages), self._span)
        balance = people.weights.sum() / 2 / np.bincount(people.labels, people.weights)
        self._balance = balance[people.labels]
        self._targets = 2.0 * people.labels - 1
        self._products: dict[bool, Floats] = {}

    def held_out(self, params: RidgeParams) -> Floats:
        """Each row's score with its site left out or, without sites, its fold."""
        return self._held_out(self._inverse(params))

    def solve(self, params: RidgeParams) -> Ridge:
        inverse = self._inverse(params)
        duals = inverse @ self._targets / (self._held_out(inverse).std() or 1.0)
        usual = self._usual(params.age_trend)
        deviations = self._deviations(params.age_trend)
        weights = (self._weighed_terms(params).T * duals).astype(np.float32) @ deviations
        age_duals = linalg.solve(
            self._dots(age_trend=False) + _AGE_PENALTY * self._noise(params),
            self._terms[:, 1],
            assume_a="pos",
        )
        age_reader = age_duals.astype(np.float32) @ self._deviations(age_trend=False)
        return Ridge(self._span, usual, weights, age_reader)

    def _held_out(self, inverse: Floats) -> Floats:
        scores = np.empty(len(inverse))
        for fold in self._folds:
            left_out = np.setdiff1d(np.arange(len(inverse)), fold.train)
            unseen = held_out_scores(inverse, self._targets, left_out)
            scores[fold.test] = unseen[np.isin(left_out, fold.test)]
        return scores

    def _inverse(self, params: RidgeParams) -> Floats:
        kernel = self._dots(params.age_trend) * (self._weighed_terms(params) @ self._terms.T)
        return _inverse(kernel + params.penalty * self._noise(params) / self._balance)

    def _dots(self, age_trend: bool) -> Floats:
        if age_trend not in self._products:
            deviations = self._deviations(age_trend)
            self._products[age_trend] = deviations @ deviations.T
        return self._products[age_trend]

    def _deviations(self, age_trend: bool) -> Floats:
        deviations = unit_rows(self._vectors - self._terms @ self._usual(age_trend))
        return np.asarray(deviations - deviations @ self._ignored @ self._ignored.T)

    def _usual(self, age_trend: bool) -> Floats:
        return self._usual_for_age * np.array([[1], [age_trend]], np.float32)

    @cached_property
    def _usual_for_age(self) -> Floats:
        return fit_age_norms(self._vectors, self._terms, self._people.weights * self._balance)

    def _weighed_terms(self, params: RidgeParams) -> Floats:
        return np.asarray(self._terms * [1, params.age_share] / (1 + params.age_share))

    def _noise(self, params: RidgeParams) -> Floats:
        person = np.unique(self._people.subjects, return_inverse=True)[1]
        shared = (person[:, None] == person) * (1 - params.run_share)
        return np.asarray(shared + np.eye(len(person)) * params.run_share)


def as_two_classes(log_odds: Floats) -> Floats:
    return np.column_stack([-log_odds / 2, log_odds / 2])


def held_out_scores(inverse: Floats, targets: Floats, left_out: Array) -> Floats:
    """What a fit without these rows says of them, from the inverse of the whole system."""
    block = inverse[np.ix_(left_out, left_out)]
    return np.asarray(targets[left_out] - np.linalg.solve(block, inverse[left_out] @ targets))


def _inverse(positive: Floats) -> Floats:
    """Through the Cholesky factor, which takes under half the time of a general inverse."""
    upper, _ = linalg.lapack.dpotri(linalg.cholesky(positive))
    return np.asarray(upper + np.triu(upper, 1).T)
