"""Figures of merit of held-out predictions. Every person counts once, whatever their rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from sklearn.metrics import auc, roc_curve

from ml_core.arrays import Floats, Integers
from ml_core.evaluation.card import Record
from ml_core.evaluation.labelled import LabelledCohort

_BOOTSTRAPS = 500
_CALIBRATION_BINS = 10


@dataclass(frozen=True, eq=False)
class Predictions:
    people: LabelledCohort
    scores: Floats  # raw; the largest is the class-weighted decision
    probabilities: Floats  # calibrated

    def take(self, rows: Integers) -> Predictions:
        return Predictions(self.people.take(rows), self.scores[rows], self.probabilities[rows])

    @property
    def judged_classes(self) -> range:
        """With two classes, each one against the rest says the same, so one is enough."""
        count = len(self.people.classes)
        return range(1, 2) if count == 2 else range(count)

    def confusion(self, weights: Floats) -> Floats:
        """True class by class-weighted decision."""
        count = len(self.people.classes)
        cells = self.people.labels * count + self.scores.argmax(axis=1)
        return np.asarray(np.bincount(cells, weights, count**2), float).reshape(count, count)

    def roc(self, label: int, weights: Floats) -> tuple[Floats, Floats] | None:
        """False and true positive rates of one class against the rest, if both occur."""
        positive = self.people.labels == label
        if not (weights[positive].any() and weights[~positive].any()):
            return None
        ranking = special.log_softmax(self.scores, axis=1)[:, label]
        false_rate, true_rate, _ = roc_curve(positive, ranking, sample_weight=weights)
        return false_rate, true_rate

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
        "auc": _ratio(sum(auc(*curve) for curve in curves), len(curves)),
        "calibrated_accuracy": float(np.average(shown_correct, weights=weights)),
        "brier": float(np.average(squared_errors, weights=weights)),
        "calibration_error": float(np.mean([mass @ abs(said - seen) for said, seen, mass in gaps])),
    }


def point_summary(predictions: Predictions) -> dict[str, Any]:
    """`n` and the figures, with None for any that is undefined, as JSON needs."""
    found = compute_metrics(predictions, predictions.people.weights)
    defined = {name: None if np.isnan(value) else value for name, value in found.items()}
    return {"n": len(predictions.people.first_rows)} | defined


def summary(predictions: Predictions, seed: int = 0) -> dict[str, Any]:
    """`point_summary` with 95% intervals from resampling people."""
    names, person = np.unique(predictions.people.subjects, return_inverse=True)
    draws = np.random.default_rng(seed).multinomial(
        len(names), np.full(len(names), 1 / len(names)), _BOOTSTRAPS
    )
    weights = predictions.people.weights
    resampled = [compute_metrics(predictions, weights * draw[person]) for draw in draws]
    intervals = {}
    for name in resampled[0]:
        values = [each[name] for each in resampled if not np.isnan(each[name])]
        intervals[name] = np.percentile(values, [2.5, 97.5]).tolist() if values else None
    return point_summary(predictions) | {"intervals": intervals}


def record_of(predictions: Predictions, population: str, protocol: str, seed: int = 0) -> Record:
    found = summary(predictions, seed)
    return Record(
        n=found["n"],
        population=population,
        protocol=protocol,
        auc=found["auc"],
        auc_interval=tuple(found["intervals"]["auc"]),
        balanced_accuracy=found["balanced_accuracy"],
        balanced_accuracy_interval=tuple(found["intervals"]["balanced_accuracy"]),
        calibration_error=found["calibration_error"],
    )


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else float("nan")
