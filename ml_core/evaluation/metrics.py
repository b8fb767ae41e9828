"""Figures of merit of held-out predictions. Every person counts once, whatever their rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ml_core.arrays import Floats, Integers
from ml_core.evaluation.card import CHANCE_AUC, Record
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.leans import measure_leans
from ml_core.evaluation.priors import class_ratios, reweighted
from ml_core.evaluation.zone import Zone, side_rates

_BOOTSTRAPS = 500
_CALIBRATION_BINS = 10


@dataclass(frozen=True, eq=False)
class Predictions:
    people: LabelledCohort
    scores: Floats  # raw; the largest is the class-weighted decision
    probabilities: Floats  # calibrated
    class_weights: Floats | None = None  # make the people stand for a group with another prior

    def take(self, rows: Integers) -> Predictions:
        people, scores = self.people.take(rows), self.scores[rows]
        return Predictions(people, scores, self.probabilities[rows], self.class_weights)

    @cached_property
    def weights(self) -> Floats:
        by_class = 1 if self.class_weights is None else self.class_weights[self.people.labels]
        return self.people.weights * by_class

    def at_prior(self, prior: float, trained_on: LabelledCohort) -> Predictions:
        """Reweight the predictions for a group in which this share of people are affected."""
        return replace(
            self,
            probabilities=reweighted(self.probabilities, trained_on.base_rate, prior),
            class_weights=class_ratios(len(self.people.classes), self.people.base_rate, prior),
        )

    @property
    def judged_classes(self) -> range:
        """The classes to judge against the rest. Of two, one is enough."""
        count = len(self.people.classes)
        return range(1, 2) if count == 2 else range(count)

    def confusion(self, weights: Floats) -> Floats:
        """The confusion matrix: true class by class-weighted decision."""
        count = len(self.people.classes)
        cells = self.people.labels * count + self.scores.argmax(axis=1)
        return np.asarray(np.bincount(cells, weights, count**2), float).reshape(count, count)

    def roc(self, label: int, weights: Floats) -> tuple[Floats, Floats] | None:
        """False and true positive rates of one class against the rest, if both occur."""
        positive = self.people.labels == label
        if not (weights[positive].any() and weights[~positive].any()):
            return None
        # scikit-learn's roc_curve would sort again in each of the bootstrap's draws.
        false, true = (
            np.r_[0, np.bincount(self._ranks[label], weights * side).cumsum()]
            for side in (~positive, positive)
        )
        return false / false[-1], true / true[-1]

    @cached_property
    def _ranks(self) -> list[Integers]:
        """For each class, the rows' places from its highest score down. Ties share one."""
        rankings = special.log_softmax(self.scores, axis=1).T
        return [np.unique(-each, return_inverse=True)[1] for each in rankings]

    def reliability(self, label: int, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """For each occupied tenth of the scale: mean probability, observed share and weight."""
        stated = self.probabilities[:, label]
        bins = np.minimum((stated * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
        mass, said, seen = (
            np.asarray(np.bincount(bins, weights * values), float)
            for values in (1.0, stated, self.people.labels == label)
        )
        used = mass > 0
        return said[used] / mass[used], seen[used] / mass[used], mass[used] / mass.sum()


def compute_metrics(predictions: Predictions, weights: Floats) -> dict[str, float]:
    """Sensitivity, specificity and precision set every other class against the first.

    A figure that these rows do not define is NaN.
    """
    confusion = predictions.confusion(weights)
    sizes = confusion.sum(axis=1)
    judged = list(predictions.judged_classes)
    curves = [curve for label in judged if (curve := predictions.roc(label, weights))]
    gaps = [predictions.reliability(label, weights) for label in judged]
    truth = np.eye(len(sizes))[predictions.people.labels]
    squared_errors = ((predictions.probabilities - truth)[:, judged] ** 2).sum(axis=1)
    shown_correct = predictions.probabilities.argmax(axis=1) == predictions.people.labels
    return {
        "accuracy": _ratio(np.trace(confusion), sizes.sum()),
        "balanced_accuracy": float(np.mean(np.diag(confusion)[sizes > 0] / sizes[sizes > 0])),
        "sensitivity": _ratio(confusion[1:, 1:].sum(), sizes[1:].sum()),
        "specificity": _ratio(confusion[0, 0], sizes[0]),
        "precision": _ratio(confusion[1:, 1:].sum(), confusion[:, 1:].sum()),
        "auc": _ratio(sum(map(area_under, curves)), len(curves)),
        "calibrated_accuracy": float(np.average(shown_correct, weights=weights)),
        "brier": float(np.average(squared_errors, weights=weights)),
        "calibration_error": float(np.mean([mass @ abs(said - seen) for said, seen, mass in gaps])),
    }


def point_summary(predictions: Predictions) -> dict[str, Any]:
    """`n` and the figures, with None for any that is undefined, as JSON needs."""
    found = compute_metrics(predictions, predictions.weights)
    defined = {name: None if np.isnan(value) else value for name, value in found.items()}
    return {"n": len(predictions.people.first_rows)} | defined


def summary(predictions: Predictions, seed: int = 0) -> dict[str, Any]:
    """`point_summary` with 95% intervals from resampling people."""
    names, person = np.unique(predictions.people.subjects, return_inverse=True)
    draws = np.random.default_rng(seed).multinomial(
        len(names), np.full(len(names), 1 / len(names)), _BOOTSTRAPS
    )
    weights = predictions.weights
    resampled = [compute_metrics(predictions, weights * draw[person]) for draw in draws]
    found, intervals = point_summary(predictions), {}
    for name in resampled[0]:
        values = np.array([each[name] for each in resampled if not np.isnan(each[name])])
        if name == "calibration_error":
            # Resampling adds noise, which only ever widens the gaps, so that bias is removed.
            values = np.maximum(values - np.median(values) + found[name], 0)
        intervals[name] = np.percentile(values, [2.5, 97.5]).tolist() if len(values) else None
    return found | {"intervals": intervals}


def record_of(
    predictions: Predictions, population: str, protocol: str, seed: int = 0, *, graded: bool = False
) -> Record:
    """The record for a card. A grade has neither a zone nor leans, and is judged as shown."""
    found = summary(predictions, seed)
    shown = predictions.probabilities, predictions.people.labels, predictions.weights
    record = Record(
        n=found["n"],
        population=population,
        protocol=protocol,
        auc=found["auc"],
        auc_interval=tuple(found["intervals"]["auc"]),
        balanced_accuracy=found["balanced_accuracy"],
        balanced_accuracy_interval=tuple(found["intervals"]["balanced_accuracy"]),
        calibration_error=found["calibration_error"],
        sensitivity=found["sensitivity"],
        specificity=found["specificity"],
    )
    if graded:
        sensitivity, specificity = side_rates(shown[0].argmax(axis=1), *shown[1:])
        return replace(record, sensitivity=sensitivity, specificity=specificity)
    zone = Zone.fit(*shown) if record.above_chance else None
    return replace(record, zone=zone, leans=measure_leans(*shown))


def area_under(curve: tuple[Floats, Floats]) -> float:
    false_rate, true_rate = curve
    return float(np.diff(false_rate) @ (true_rate[1:] + true_rate[:-1]) / 2)


def auc_of(people: LabelledCohort, scores: Floats) -> float:
    """The AUC of every other class against the first, among the rows that have a score."""
    known = np.flatnonzero(np.isfinite(scores))
    two_sided = np.column_stack([-scores, scores])[known]
    sides = LabelledCohort(people.table, np.minimum(people.labels, 1)[known], people.classes[:2])
    curve = Predictions(sides, two_sided, two_sided).roc(1, people.weights[known])
    return area_under(curve) if curve else CHANCE_AUC


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else float("nan")
