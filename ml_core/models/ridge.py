"""A linear classifier of two classes for many weak features, whose weights may vary with age.

A person's features count as a deviation from what is usual at their age, scaled to unit length,
so that a short or noisy run cannot earn an extreme score. The least-squares problem is solved
between people instead of between features, which also gives held-out scores in closed form.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import linalg

from ml_core.arrays import Array, Floats
from ml_core.evaluation.people import People
from ml_core.models.choosing import Chosen

_AGE_PENALTY = 0.5
_AGE_UNIT = 0.4  # of log age: half as old again
_PEOPLE_WITH_NO_TREND = 10  # keeps a narrow age range from giving a wild trend


@dataclass(frozen=True)
class Prior:
    """What a fit assumes. The defaults are plain ridge regression."""

    penalty: float
    age_trend: bool = False  # whether what is usual changes with age
    age_share: float = 0.0  # variance of a weight's change in one age unit, against its own
    run_share: float = 1.0  # of the error, by which a person's runs differ; less makes them agree

    @staticmethod
    def among(chosen: Chosen) -> Prior:
        return Prior(**{field.name: chosen[field.name] for field in fields(Prior)})


@dataclass(frozen=True, eq=False)
class Ridge:
    """Features that are NaN, and ages that are NaN, are unknown."""

    ages: Floats  # the training cohort's lowest, mean and highest log age
    usual: Floats  # 2 x features: their value at the mean age, and its change in one age unit
    weights: Floats  # the same two rows; they give scores whose held-out spread is 1
    age_reader: Floats  # weights that estimate an unknown age

    def contributions(self, vectors: Floats, ages: Floats) -> Floats:
        """Each feature's part of each row's score; positive speaks for the second class."""
        estimated = _unit_rows(vectors - self.usual[0]) @ self.age_reader
        log_ages = np.where(np.isnan(ages), self.ages[1] + _AGE_UNIT * estimated, _log(ages))
        terms = _age_terms(log_ages, self.ages)
        return np.asarray(_unit_rows(vectors - terms @ self.usual) * (terms @ self.weights))

    def scores(self, vectors: Floats, ages: Floats) -> Floats:
        return as_two_classes(self.contributions(vectors, ages).sum(axis=1, dtype=float))

    def arrays(self) -> dict[str, Array]:
        return {f"ridge.{name}": array for name, array in vars(self).items()}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array]) -> Ridge:
        return Ridge(*(arrays[f"ridge.{name}"] for name in Ridge.__dataclass_fields__))


class Problem:
    """A training set, to be solved under one prior after another."""

    def __init__(self, vectors: Floats, ages: Floats, people: People, seed: int) -> None:
        from ml_core.evaluation.splits import for_calibration  # answering needs no scikit-learn

        self._vectors, self._people = vectors, people
        self._folds, _ = for_calibration(people, None, seed)
        known = _log(ages[np.isfinite(ages)]) if np.isfinite(ages).any() else np.zeros(1)
        self._span = np.array([known.min(), known.mean(), known.max()])
        self._terms = _age_terms(np.where(np.isnan(ages), self._span[1], _log(ages)), self._span)
        balance = people.weights.sum() / 2 / np.bincount(people.labels, people.weights)
        self._balance = balance[people.labels]
        self._targets = 2.0 * people.labels - 1
        self._products: dict[bool, Floats] = {}

    def held_out(self, prior: Prior) -> Floats:
        """Each row's score with its site left out or, without sites, its fold."""
        return self._held_out(self._inverse(prior))

    def solve(self, prior: Prior) -> Ridge:
        inverse = self._inverse(prior)
        duals = inverse @ self._targets / (self._held_out(inverse).std() or 1.0)
        usual = self._usual(prior.age_trend)
        deviations = _unit_rows(self._vectors - self._terms @ usual)
        weights = (self._weighed_terms(prior).T * duals).astype(np.float32) @ deviations
        age_duals = linalg.solve(
            self._dots(age_trend=False) + _AGE_PENALTY * self._noise(prior),
            self._terms[:, 1],
            assume_a="pos",
        )
        age_reader = age_duals.astype(np.float32) @ _unit_rows(self._vectors - usual[0])
        return Ridge(self._span, usual, weights, age_reader)

    def _held_out(self, inverse: Floats) -> Floats:
        scores = np.empty(len(inverse))
        for fold in self._folds:
            left_out = np.setdiff1d(np.arange(len(inverse)), fold.train)
            unseen = held_out_scores(inverse, self._targets, left_out)
            scores[fold.test] = unseen[np.isin(left_out, fold.test)]
        return scores

    def _inverse(self, prior: Prior) -> Floats:
        kernel = self._dots(prior.age_trend) * (self._weighed_terms(prior) @ self._terms.T)
        return _inverse(kernel + prior.penalty * self._noise(prior) / self._balance)

    def _dots(self, age_trend: bool) -> Floats:
        if age_trend not in self._products:
            deviations = _unit_rows(self._vectors - self._terms @ self._usual(age_trend))
            self._products[age_trend] = deviations @ deviations.T
        return self._products[age_trend]

    def _usual(self, age_trend: bool) -> Floats:
        return self._usual_for_age * np.array([[1], [age_trend]], np.float32)

    @cached_property
    def _usual_for_age(self) -> Floats:
        return _usual_for_age(self._vectors, self._terms, self._people.weights * self._balance)

    def _weighed_terms(self, prior: Prior) -> Floats:
        return np.asarray(self._terms * [1, prior.age_share] / (1 + prior.age_share))

    def _noise(self, prior: Prior) -> Floats:
        person = np.unique(self._people.subjects, return_inverse=True)[1]
        shared = (person[:, None] == person) * (1 - prior.run_share)
        return np.asarray(shared + np.eye(len(person)) * prior.run_share)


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


def _usual_for_age(vectors: Floats, terms: Floats, weights: Floats) -> Floats:
    seen = np.isfinite(vectors)
    weights = weights.astype(np.float32)
    mean = weights @ np.where(seen, vectors, 0) / np.maximum(weights @ seen, 1e-6)
    weighted = terms.T * weights
    normal = weighted @ terms + np.diag([0, _PEOPLE_WITH_NO_TREND])
    usual = np.linalg.solve(normal, weighted @ np.where(seen, vectors, mean))
    return np.asarray(usual, np.float32)


def _log(ages: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(ages, 1.0)))


def _age_terms(log_ages: Floats, span: Floats) -> Floats:
    """A one and the age in age units, which is never carried beyond the training range."""
    lowest, mean, highest = span
    units = (np.clip(log_ages, lowest, highest) - mean) / _AGE_UNIT
    return np.column_stack([np.ones(len(units)), units]).astype(np.float32)


def _unit_rows(deviations: Floats) -> Floats:
    known = np.where(np.isnan(deviations), 0, deviations)
    return np.asarray(known / np.maximum(np.linalg.norm(known, axis=1, keepdims=True), 1e-12))
