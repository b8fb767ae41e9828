"""The recipes against each other, and rMTFL's tasks against one pooled task."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ml_core.evaluation import splits
from ml_core.evaluation.metrics import point_summary
from ml_core.io.morphometry.names import NWBV
from ml_core.io.morphometry.table import visits_of
from ml_core.models.contract import WHOLE
from ml_core.models.severity.estimator import Severity
from ml_core.models.severity.measures import BrainMeasures
from ml_core.models.severity.metrics import CORRELATION
from ml_core.progress import Progress
from ml_core.training.cross_validation import as_shown, cross_validate
from ml_core.training.dataset import Dataset

_KEPT = ("n", "balanced_accuracy", "auc", "calibration_error")


def cross_validate_recipe(
    estimator: Severity,
    dataset: Dataset[BrainMeasures],
    fold_count: int,
    repeats: int,
    progress: Progress,
) -> Iterator[dict[str, Any]]:
    """A row for each drawing of the folds."""
    regional = np.flatnonzero([set(brain.inputs) != {NWBV} for brain in dataset.features])
    for repeat, part in progress.parts(range(repeats)):
        seeded = replace(estimator, seed=estimator.seed + repeat)
        folds = splits.by_person(dataset.people, fold_count, seeded.seed)
        held_out = cross_validate(seeded, dataset, folds, part)
        found = point_summary(as_shown(seeded, held_out.predictions(), held_out)[WHOLE])
        row = {"seed": seeded.seed} | {name: found[name] for name in _KEPT}
        row |= seeded.further_figures(held_out.people, held_out.values)
        if len(regional):
            values = {name: each[regional] for name, each in held_out.values.items()}
            own = seeded.further_figures(held_out.people.take(regional), values)
            row |= {"rows_with_more_than_nwbv": len(regional), "their_r": own[CORRELATION]}
        yield row


def has_visits(dataset: Dataset[BrainMeasures]) -> bool:
    return len(set(visits_of(dataset.people.table))) > 1


def as_one_task(dataset: Dataset[BrainMeasures]) -> Dataset[BrainMeasures]:
    """Without its visits and CDR, rMTFL is a plain lasso on the pooled rows."""
    table = dataset.people.table.filter(["subject", "age", "mmse"])
    return replace(dataset, people=replace(dataset.people, table=table))
