"""A linear classifier of two classes for many weak features, whose weights vary with age.

A person's features count as a deviation from what is usual at their age, scaled to unit length,
so that a short or noisy run cannot earn an extreme score. The least-squares problem is solved
between people instead of between features, which also gives held-out scores in closed form.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ml_core.arrays import Array, Floats
from ml_core.evaluation.people import People
from ml_core.progress import Progress

PENALTIES = (1.0, 2.0, 4.0)
_TOLERATED_AUC_LOSS = 0.005  # a stronger penalty is worth this much: it steadies the score
_AGE_PENALTY = 0.5
_AGE_UNIT = 0.4  # of log age: half as old again
_AGE_SHARE = 0.4  # prior variance of a weight's change in one age unit, against the weight's own
_PEOPLE_WITH_NO_TREND = 10  # keeps a narrow age range from giving a wild trend
# One person's runs may differ by this share of the error, so the fit makes them agree.
_SHARE_BETWEEN_RUNS = 0.015


@dataclass(frozen=True, eq=False)
class Ridge:
    """Features that are NaN, and ages that are NaN, are unknown."""

    ages: Floats  # the training cohort's lowest, mean and highest log age
    usual: Floats  # 2 x features: their value at the mean age, and its change in one age unit
    weights: Floats  # the same two rows; they give scores whose held-out spread is 1
    age_reader: Floats  # weights that estimate an unknown age
    penalty: Floats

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

    @staticmethod
    def fit(vectors: Floats, ages: Floats, people: People, seed: int, progress: Progress) -> Ridge:
        known = _log(ages[np.isfinite(ages)]) if np.isfinite(ages).any() else np.zeros(1)
        span = np.array([known.min(), known.mean(), known.max()])
        terms = _age_terms(np.where(np.isnan(ages), span[1], _log(ages)), span)
        balance = people.weights.sum() / 2 / np.bincount(people.labels, people.weights)
        balance = balance[people.labels]
        usual = _usual_for_age(vectors, terms, people.weights * balance)

        same_person = people.subjects[:, None] == people.subjects
        noise = same_person * (1 - _SHARE_BETWEEN_RUNS) + np.eye(len(people)) * _SHARE_BETWEEN_RUNS
        plain = _unit_rows(vectors - usual[0])
        age_duals = linalg.solve(
            plain @ plain.T + _AGE_PENALTY * noise, terms[:, 1], assume_a="pos"
        )

        deviations = _unit_rows(vectors - terms @ usual)
        prior = terms * np.array([1, _AGE_SHARE], np.float32) / (1 + _AGE_SHARE)
        kernel = (deviations @ deviations.T) * (prior @ terms.T)
        penalty, duals = _best_fit(kernel, noise / balance, people, seed, progress)
        weights = (prior.T * duals).astype(np.float32) @ deviations
        return Ridge(
            span, usual, weights, age_duals.astype(np.float32) @ plain, np.array([penalty])
        )


def as_two_classes(log_odds: Floats) -> Floats:
    return np.column_stack([-log_odds / 2, log_odds / 2])


def held_out_scores(inverse: Floats, targets: Floats, left_out: Array) -> Floats:
    """What a fit without these rows says of them, from the inverse of the whole system."""
    block = inverse[np.ix_(left_out, left_out)]
    return np.asarray(targets[left_out] - np.linalg.solve(block, inverse[left_out] @ targets))


def _best_fit(
    kernel: Floats, noise: Floats, people: People, seed: int, progress: Progress
) -> tuple[float, Floats]:
    """The strongest penalty that does about as well as any on sites left out, and its solution."""
    from sklearn.metrics import roc_auc_score

    from ml_core.evaluation.splits import for_calibration

    folds, _ = for_calibration(people, None, seed)
    targets = 2.0 * people.labels - 1
    aucs, duals = {}, {}
    for penalty in progress.each(PENALTIES, "Choosing the penalty"):
        inverse = _inverse(kernel + penalty * noise)
        scores = np.empty(len(people))
        for fold in folds:
            left_out = np.setdiff1d(np.arange(len(people)), fold.train)
            unseen = held_out_scores(inverse, targets, left_out)
            scores[fold.test] = unseen[np.isin(left_out, fold.test)]
        aucs[penalty] = roc_auc_score(people.labels, scores, sample_weight=people.weights)
        duals[penalty] = inverse @ targets / (scores.std() or 1.0)
    best = max(each for each in aucs if aucs[each] >= max(aucs.values()) - _TOLERATED_AUC_LOSS)
    return best, duals[best]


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
