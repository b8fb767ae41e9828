"""rMTFL on a cohort: which scores are its tasks, and how strongly it selects features."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ml_core.arrays import Floats, Integers
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.splits import Fold
from ml_core.io.morphometry.table import visits_of
from ml_core.models.severity import rmtfl
from ml_core.progress import Progress

# λ₁ as a share of the one that would drop every feature, and λ₂ as a share of the one at which a
# task turns outlier only if it holds more than its even part of the misfit.
Penalty = tuple[float, float]
PENALTIES = tuple(product((0.3, 0.1, 0.03, 0.01), (1.0, 0.3)))
LEAST_PENALTY = (0.01, 1.0)
MIN_TASK_ROWS = 10
_TOLERANCE = 1e-4


def targets_of(people: LabelledCohort, cdr_task: bool = True) -> Floats:
    """Rows by tasks, standardised, higher for the healthier; NaN where a task lacks the row.

    The tasks are the MMSE at each time point, rare ones pooled, or with one visit MMSE and CDR.
    """
    mmse = _standardised(people.numbers("mmse"))
    _, visit, sizes = np.unique(visits_of(people.table), return_inverse=True, return_counts=True)
    visit = np.where(sizes[visit] >= MIN_TASK_ROWS, visit, -1)
    if len(time_points := np.unique(visit)) > 1:
        return np.where(visit[:, None] == time_points, mmse[:, None], np.nan)
    cdr = people.numbers("cdr")
    if cdr_task and len(np.unique(cdr[np.isfinite(cdr)])) > 1:
        return np.column_stack([mmse, -_standardised(cdr)])
    return mmse[:, None]


class RmtflSolver:
    """Solves rMTFL on subsets of one cohort's rows."""

    def __init__(self, rows: Floats, people: LabelledCohort, cdr_task: bool) -> None:
        self.rows = rows
        self.people = people
        self.targets = targets_of(people, cdr_task)

    def solve(self, among: Integers, penalties: Sequence[Penalty]) -> list[rmtfl.Weights]:
        tasks = rmtfl.Tasks.of(self.rows[among], self.targets[among], self.people.weights[among])
        features, task_count = tasks.products.shape
        largest, even = tasks.emptying_penalty(), np.sqrt(features / task_count)
        return [
            rmtfl.solve(tasks, rows * largest, rows * largest * even * columns, _TOLERANCE)
            for rows, columns in penalties
        ]

    def pooled(self, weights: rmtfl.Weights) -> Floats:
        """One weight a feature: the tasks' mean, by their size."""
        sizes = self.people.weights @ np.isfinite(self.targets)
        return np.asarray(weights.total @ sizes / sizes.sum())

    def best(
        self, penalties: Sequence[Penalty], folds: Sequence[Fold], progress: Progress
    ) -> tuple[Penalty, list[rmtfl.Weights]]:
        """The penalty with the least held-out squared error, and each fold's solution under it."""
        solutions = [self.solve(f.train, penalties) for f in progress.each(folds, "Fitting rMTFL")]
        errors = np.zeros(len(penalties))
        for fold, path in zip(folds, solutions, strict=True):
            for step, weights in enumerate(path):
                misses = self.rows[fold.test] @ weights.total - self.targets[fold.test]
                errors[step] += self.people.weights[fold.test] @ np.nansum(misses**2, axis=1)
        chosen = int(errors.argmin())
        return penalties[chosen], [path[chosen] for path in solutions]


def _standardised(values: Floats) -> Floats:
    return np.asarray((values - np.nanmean(values)) / (np.nanstd(values) or 1.0))
