"""Fitting a grader, and judging it on the people whom each of its members had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ml_core.arrays import Floats
from ml_core.evaluation import splits
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.models.severity import rmtfl
from ml_core.models.severity.classifier import Classifier, Training
from ml_core.models.severity.columns import Columns, common_names, has_most
from ml_core.models.severity.forecast import SCORES
from ml_core.models.severity.grader import Grader, Member, index_parts
from ml_core.models.severity.measures import BrainMeasures
from ml_core.models.severity.scale import Scale
from ml_core.models.severity.tasks import PENALTIES, Penalty, RmtflSolver
from ml_core.progress import Progress

FOLDS = 5
MIN_PEOPLE = 6


@dataclass(frozen=True)
class FeatureSettings:
    """How a cohort's columns are taken and selected. The defaults are the paper's."""

    logarithms: bool = False  # of the measures
    cdr_task: bool = True
    penalties: tuple[Penalty, ...] = PENALTIES  # of rMTFL, to choose from


@dataclass(frozen=True, eq=False)
class GraderFit:
    grader: Grader
    solver: RmtflSolver
    folds: Sequence[splits.Fold]
    penalty: Penalty

    @cached_property
    def weights(self) -> rmtfl.Weights:
        """On every row, under the penalty that the folds chose."""
        return self.solver.solve(np.arange(len(self.solver.rows)), [self.penalty])[0]

    @property
    def objective(self) -> float:
        """The mean log chance that the held-out forecasts gave to each person's own MMSE."""
        people = self.solver.people
        own = np.round(people.numbers("mmse")).astype(int)
        chances = self._held_out_chances()[np.arange(len(own)), own]
        return float(np.average(np.log(chances), weights=people.weights))

    def classifier(self, training: Training, progress: Progress) -> Classifier:
        """The published pipeline: one rMTFL, one PCA and one classifier on every row."""
        rows, people = self.solver.rows, self.solver.people
        return training.fit(rows, self.weights.selected, people, progress)

    def _held_out_chances(self) -> Floats:
        """Each fold under a scale fitted on the others."""
        rows, people = self.solver.rows, self.solver.people
        index = _held_out_index(self.grader.members, self.folds, rows)
        chances = np.zeros((len(rows), len(SCORES)))
        for fold in self.folds:
            scale = _scale(index[fold.train], people.take(fold.train))
            chances[fold.test] = scale.chances(index[fold.test])
        return chances


def fit_grader(
    candidates: Sequence[str],
    brains: Sequence[BrainMeasures],
    people: LabelledCohort,
    training: Training | None,
    seed: int,
    progress: Progress,
    settings: FeatureSettings = FeatureSettings(),
) -> GraderFit | None:
    """On the rows that have most of these measures; None if they are too few.

    Without `training`, the index is rMTFL's prediction alone.
    """
    names = common_names(brains, candidates)
    kept = np.flatnonzero([has_most(brain, names) for brain in brains])
    brains, people = [brains[row] for row in kept], people.take(kept)
    if len(people.first_rows) < MIN_PEOPLE or len(set(people.labels)) < 2:
        return None
    unimpaired = (people.labels == 0) & ~(people.numbers("cdr") > 0)
    columns = Columns.fit(names, brains, unimpaired | ~unimpaired.any(), settings.logarithms)
    solver = RmtflSolver(columns.standardised(brains), people, settings.cdr_task)
    largest_class = int(np.bincount(people.labels[people.first_rows]).max())
    folds = splits.by_person(people, min(FOLDS, largest_class), seed)
    penalty, solutions = solver.best(settings.penalties, folds, progress.part(0, 0.2))
    members = []
    for number, (fold, part) in enumerate(progress.part(0.2, 1).parts(folds)):
        weights = solutions[number]
        rows, classifier = solver.rows[fold.train], None
        if training:
            own = replace(training, seed=seed + number)
            classifier = own.fit(rows, weights.selected, people.take(fold.train), part)
        members.append(_blended(solver.pooled(weights), classifier, rows))
    scale = _scale(_held_out_index(members, folds, solver.rows), people)
    return GraderFit(Grader(columns, members, scale), solver, folds, penalty)


def _blended(weights: Floats, classifier: Classifier | None, rows: Floats) -> Member:
    """Each part of the index counts alike, in units of its own spread."""
    parts = index_parts(weights, classifier, rows)
    factors = 1 / (parts.shape[1] * np.maximum(parts.std(axis=0), 1e-9))
    return Member(weights, classifier, np.array([-parts.mean(axis=0) @ factors, *factors]))


def _held_out_index(
    members: Sequence[Member], folds: Sequence[splits.Fold], rows: Floats
) -> Floats:
    index = np.empty(len(rows))
    for member, fold in zip(members, folds, strict=True):
        index[fold.test] = member.index(rows[fold.test])
    return index


def _scale(index: Floats, people: LabelledCohort) -> Scale:
    return Scale.fit(index, people.numbers("mmse"), people.weights)
