"""Scores of people whom the model had not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats, Integers, Mask
from ml_core.evaluation.calibration import cross_calibrated
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.metrics import Predictions
from ml_core.evaluation.splits import Fold
from ml_core.findings import InputError
from ml_core.models.contract import CannotJudge, Estimator, Features
from ml_core.models.screening import RunCovariates, TrainingRange
from ml_core.models.search import Chosen
from ml_core.progress import SILENT, Progress
from ml_core.training.dataset import Dataset

_UNSEEN_CLASS_MARGIN = 10.0


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The tested rows, in the dataset's order."""

    rows: Integers
    people: LabelledCohort
    folds: Integers
    scores: Floats
    values: Mapping[str, Floats]  # the estimator's `held_out_values`
    in_range: Mask  # whether the fold's training range would have let the model answer
    choices: Sequence[Chosen]  # what each fold's fit chose

    def predictions(self) -> Predictions:
        people = self.people
        probabilities = cross_calibrated(self.scores, people.labels, people.weights, self.folds)
        return Predictions(people, self.scores, probabilities)


def as_shown(
    estimator: Estimator[Features], predictions: Predictions, held_out: HeldOut
) -> dict[str, Predictions]:
    """The probabilities that a user would see at the default prior, by the part that answers."""
    condition, everyone = estimator.condition, predictions.people
    return {
        part: each.at_prior(condition.prior, everyone) if condition.follows_prior else each
        for part, each in estimator.as_shown(predictions, held_out.values).items()
    }


def cross_validate(
    estimator: Estimator[Features],
    dataset: Dataset[Features],
    folds: Sequence[Fold],
    progress: Progress = SILENT,
) -> HeldOut:
    scores, values, in_range, choices = [], [], [], []
    for number, (fold, part) in enumerate(progress.parts(folds), 1):
        part(0, f"Fold {number} of {len(folds)}")
        train, test = dataset.take(fold.train), dataset.take(fold.test)
        fitted = estimator.unfitted()
        seen, people = _classes_present(train.people)
        fitted.fit(train.features, people, part)
        scores.append(_widened(fitted.scores(test.features), seen, len(test.people.classes)))
        values.append(fitted.held_out_values(test.features))
        choices.append(fitted.choices())
        limits = training_range(train)
        in_range += [_is_within(limits, covariates) for covariates in test.covariates]

    rows = np.concatenate([fold.test for fold in folds])
    order = np.argsort(rows, kind="stable")
    return HeldOut(
        rows[order],
        dataset.people.take(rows[order]),
        np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])[order],
        np.concatenate(scores)[order],
        {name: np.concatenate([each[name] for each in values])[order] for name in values[0]},
        np.array(in_range)[order],
        choices,
    )


def training_range(dataset: Dataset[Features]) -> TrainingRange | None:
    known = [covariates for covariates in dataset.covariates if covariates is not None]
    return TrainingRange.of(known) if known else None


def answered_share(dataset: Dataset[Features], held_out: HeldOut) -> float:
    """The share of labelled rows that were readable and within the training range."""
    readable = len(dataset.people) / (len(dataset.people) + len(dataset.left_out))
    return readable * float(held_out.in_range.mean())


def _classes_present(people: LabelledCohort) -> tuple[Integers, LabelledCohort]:
    seen, labels = np.unique(people.labels, return_inverse=True)
    if len(seen) < 2:
        raise InputError("A training fold holds one class only: choose another protocol.")
    return seen, LabelledCohort(
        people.table, labels, tuple(people.classes[label] for label in seen)
    )


def _widened(scores: Floats, seen: Integers, class_count: int) -> Floats:
    """A class that the fold never saw scores far below the others."""
    lowest = scores.min(axis=1, keepdims=True) - _UNSEEN_CLASS_MARGIN
    widened = np.repeat(lowest, class_count, axis=1).astype(float)
    widened[:, seen] = scores
    return widened


def _is_within(limits: TrainingRange | None, covariates: RunCovariates | None) -> bool:
    try:
        if limits and covariates:
            limits.check(covariates)
    except CannotJudge:
        return False
    return not (covariates and covariates.fails)
