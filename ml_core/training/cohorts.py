"""Train or judge any model on a cohort: first its members, if it has any, and then itself."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ml_core.evaluation import splits
from ml_core.evaluation.calibration import Calibration
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.protocol import Protocol
from ml_core.models.contract import Estimator
from ml_core.models.stored import Model
from ml_core.progress import SILENT, Progress
from ml_core.training.dataset import Dataset, load_dataset
from ml_core.training.evaluate import Evaluation, evaluate, folds_for
from ml_core.training.halves import measure_repeatability
from ml_core.training.train import make_estimator, train
from ml_core.workflow.classifying import load_model

_ROW = "row of the cohort"
_FOLDS_INSIDE_HOLDOUT = 3


def train_on_cohort(
    estimator: Estimator[Any], people: LabelledCohort, progress: Progress = SILENT, **options: Any
) -> tuple[Model, Dataset[Any]]:
    """Train with the `options` of `train`. Members recall these people's held-out answers."""
    recipes = estimator.member_recipes()
    members_part, reading, training = _stages(progress, recipes)
    members = {}
    for name, part in members_part.parts(list(recipes)):
        if recipe := recipes[name]:
            member = _member(estimator, name, recipe)
            members[name], _ = train_on_cohort(member, people, part, **options | {"recipe": recipe})
        estimator.members_[name] = (members.get(name) or load_model(name)).recall
    dataset = load_dataset(estimator, people, reading)
    model = train(estimator, dataset, training.part(0, 0.95), **options)
    repeatability = measure_repeatability(model, dataset.people, training.part(0.95, 1))
    card = replace(model.card, repeatability=repeatability)
    return replace(model, card=card, members=members), dataset


def evaluate_on_cohort(
    estimator: Estimator[Any],
    people: LabelledCohort,
    protocol: Protocol = Protocol.KFOLD,
    fold_count: int = 10,
    progress: Progress = SILENT,
) -> Evaluation:
    """Everything is fitted afresh in every fold, members too."""
    seed, recipes = estimator.seed, estimator.member_recipes()
    members_part, reading, judging = _stages(progress, recipes)
    if protocol is Protocol.PERMUTATION:
        people = _shuffled(people, (estimator.condition.column, "diagnosis", "cdr"), seed)
    people = replace(people, table=people.table.assign(**{_ROW: np.arange(len(people))}))
    folds = folds_for(people, protocol, fold_count, seed)  # refuses before the cohort is read
    for name, part in members_part.parts(list(recipes)):
        member = _member(estimator, name, recipes[name] or "shipped")
        dataset = load_dataset(member, people, part.part(0, 0.2))
        own = _within(_covering(people, folds, protocol, seed), dataset.people)
        model = train(member, dataset, part.part(0.2, 1), folds=own)
        # Raw scores, since a calibration has seen the labels of the people being tested.
        sizes = np.log(list(model.card.class_counts.values()))
        estimator.members_[name] = replace(model, calibration=Calibration(1, tuple(sizes))).recall
    dataset = load_dataset(estimator, people, reading)
    own = _within(folds, dataset.people)
    return evaluate(estimator, dataset, protocol, fold_count, judging, own)


def _stages(progress: Progress, members: Mapping[str, object]) -> tuple[Progress, ...]:
    own = progress.part(0.9 if members else 0, 1)
    return progress.part(0, 0.9), own.part(0, 0.2), own.part(0.2, 1)


def _member(ensemble: Estimator[Any], name: str, recipe: str) -> Estimator[Any]:
    member = make_estimator(name, recipe, seed=ensemble.seed)
    return replace(member, classes=ensemble.classes, prior=ensemble.prior)


def _shuffled(people: LabelledCohort, outcomes: Sequence[str], seed: int) -> LabelledCohort:
    """Give each person another's label, with the columns that would give their own away."""
    donors = people.take(splits.permute_people(people, seed))
    table = people.table.assign(**donors.table.filter(set(outcomes)))
    return LabelledCohort(table, donors.labels, people.classes)


def _covering(
    people: LabelledCohort, folds: list[splits.Fold], protocol: Protocol, seed: int
) -> list[splits.Fold]:
    """A holdout's training people need held-out answers too, from folds among themselves."""
    if protocol is not Protocol.HOLDOUT:
        return folds
    rows = folds[0].train
    inner, _ = splits.for_calibration(people.take(rows), _FOLDS_INSIDE_HOLDOUT, seed)
    return folds + [splits.Fold(rows[fold.train], rows[fold.test]) for fold in inner]


def _within(folds: Sequence[splits.Fold], readable: LabelledCohort) -> list[splits.Fold]:
    """The cohort's folds among the rows that one model could read."""
    rows = readable.numbers(_ROW)
    own = [
        splits.Fold(*(np.flatnonzero(np.isin(rows, side)) for side in (fold.train, fold.test)))
        for fold in folds
    ]
    return [fold for fold in own if len(fold.test)]
