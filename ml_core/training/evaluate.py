"""Judge a method under a protocol, and write its figures, predictions and plots."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ml_core.arrays import Array
from ml_core.evaluation import splits
from ml_core.evaluation.baselines import baselines
from ml_core.evaluation.calibration import Calibration
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.metrics import Predictions, point_summary, summary
from ml_core.evaluation.plots import save_plots
from ml_core.evaluation.protocol import Protocol
from ml_core.io.tables.frames import write_table
from ml_core.models.contract import WHOLE, Estimator, Features
from ml_core.progress import SILENT, Progress
from ml_core.training.cross_validation import answered_share, as_shown, cross_validate
from ml_core.training.dataset import Dataset, class_counts

FORMAT_VERSION = 1
_AGE_GROUPS = {"under 11": 0, "11 to 17": 11, "18 to 59": 18, "60 and over": 60}
_HOLDOUT_CALIBRATION_FOLDS = 3


@dataclass(frozen=True, eq=False)
class Evaluation:
    metrics: dict[str, Any]
    predictions: Predictions
    columns: Mapping[str, Array]  # further ones of predictions.csv

    def write(self, folder: Path) -> None:
        people = self.predictions.people
        classes = np.array(people.classes)
        table = people.table.filter(["subject", "run", "site", "age", "sex"]).assign(
            truth=classes[people.labels],
            label=classes[self.predictions.probabilities.argmax(axis=1)],
            weighted_label=classes[self.predictions.scores.argmax(axis=1)],
        )
        table[[f"p_{name}" for name in classes]] = self.predictions.probabilities
        table[[f"score_{name}" for name in classes]] = self.predictions.scores
        text = json.dumps(self.metrics, indent=1, allow_nan=False)
        (folder / "metrics.json").write_text(text, "utf-8")
        write_table(table.assign(**self.columns), folder / "predictions.csv")
        title = f"{self.metrics['model']}, {self.metrics['protocol']}"
        save_plots(self.predictions, folder, title)


def folds_for(
    people: LabelledCohort, protocol: Protocol, count: int, seed: int
) -> list[splits.Fold]:
    match protocol:
        case Protocol.KFOLD | Protocol.PERMUTATION:
            return splits.by_person(people, count, seed)
        case Protocol.HOLDOUT:
            return [splits.holdout(people, seed)]
        case Protocol.SITES:
            return splits.by_site(people)
        case Protocol.PER_SITE:
            return splits.within_sites(people, count, seed)
        case Protocol.EXTERNAL:
            raise ValueError("Scoring a finished model needs no folds.")


def evaluate(
    estimator: Estimator[Features],
    dataset: Dataset[Features],
    protocol: Protocol = Protocol.KFOLD,
    fold_count: int = 10,
    progress: Progress = SILENT,
    folds: Sequence[splits.Fold] = (),
) -> Evaluation:
    """Of people as they are labelled: `cohorts.evaluate_on_cohort` does a permutation's shuffle."""
    seed = estimator.seed
    if protocol is Protocol.PERMUTATION and not folds:
        raise ValueError("These labels were not shuffled.")
    folds = folds or folds_for(dataset.people, protocol, fold_count, seed)
    if protocol is Protocol.HOLDOUT:
        held_out = cross_validate(estimator, dataset, folds, progress.part(0, 0.3))
        calibration = _calibration_within(
            estimator, dataset.take(folds[0].train), progress.part(0.3, 0.95)
        )
        probabilities = calibration.probabilities(held_out.scores)
        predictions = Predictions(held_out.people, held_out.scores, probabilities)
    else:
        held_out = cross_validate(estimator, dataset, folds, progress.part(0, 0.95))
        predictions = held_out.predictions()

    progress(0.95, "Computing intervals")
    people, predictions = held_out.people, as_shown(estimator, predictions, held_out)[WHOLE]
    metrics = {
        **common_metrics(estimator, predictions, protocol.describe(fold_count)),
        "chosen_by_fold": held_out.choices,
        "answered": answered_share(dataset, held_out),
        "further_figures": estimator.further_figures(people, held_out.values)
        | estimator.cohort_figures(dataset.features, dataset.people, progress.part(0.95, 1)),
        "baselines": baselines(dataset.people, folds, seed),
        "left_out": dict(dataset.left_out),
    }
    further = {name: each for name, each in held_out.values.items() if each.ndim == 1}
    return Evaluation(metrics, predictions, {"fold": held_out.folds + 1, **further})


def common_metrics(
    estimator: Estimator[Any], predictions: Predictions, protocol: str
) -> dict[str, Any]:
    people = predictions.people
    return {
        "format_version": FORMAT_VERSION,
        "model": estimator.name,
        "condition": estimator.condition.name,
        "protocol": protocol,
        "settings": asdict(estimator),
        "class_counts": class_counts(people),
        **summary(predictions, estimator.seed),
        "confusion": predictions.confusion(people.weights).tolist(),
        "by_sex": _by_group(predictions, people.text("sex")),
        "by_age": _by_group(predictions, _age_groups(people)),
        "by_site": _by_group(predictions, people.sites),
    }


def _calibration_within(
    estimator: Estimator[Features], train: Dataset[Features], progress: Progress
) -> Calibration:
    folds, _ = splits.for_calibration(train.people, _HOLDOUT_CALIBRATION_FOLDS, estimator.seed)
    inner = cross_validate(estimator, train, folds, progress)
    return Calibration.fit(inner.scores, inner.people.labels, inner.people.weights)


def _age_groups(people: LabelledCohort) -> Array:
    ages = people.numbers("age")
    names = np.array(list(_AGE_GROUPS))[np.digitize(ages, list(_AGE_GROUPS.values())) - 1]
    return np.where(np.isnan(ages), "", names)


def _by_group(predictions: Predictions, groups: Array) -> dict[str, Any]:
    return {
        str(group): point_summary(predictions.take(np.flatnonzero(groups == group)))
        for group in np.unique(groups)
        if group
    }
