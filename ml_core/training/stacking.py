"""Train and judge the consensus, whose features are its members' held-out scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ml_core.arrays import Floats
from ml_core.evaluation import splits
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.protocol import Protocol
from ml_core.findings import InputError
from ml_core.models import registry
from ml_core.models.consensus.estimator import MEMBERS, Consensus
from ml_core.models.consensus.members import MemberLogOdds, log_odds_of
from ml_core.models.contract import Estimator
from ml_core.models.stored import Model, affected_log_odds, cohort_key
from ml_core.progress import SILENT, Progress
from ml_core.training.cross_validation import cross_validate
from ml_core.training.dataset import Dataset, load_dataset
from ml_core.training.evaluate import Evaluation, evaluate, folds_for
from ml_core.training.train import make_estimator, train

_ROW = "row of the consensus"
_FOLDS_INSIDE_HOLDOUT = 3


def train_consensus(
    estimator: Consensus, people: LabelledCohort, progress: Progress = SILENT, **card: str
) -> tuple[Model, Dataset[MemberLogOdds]]:
    """`card` is passed to `train`. Shipped members must have been trained on these very rows."""
    people = _numbered(people)
    members, datasets, log_odds = {}, [], []
    for name, part in _each_member(progress):
        if estimator.shipped_members:
            model = Model.load(registry.folder_of(name))
            dataset = load_dataset(model.estimator, people, part)
        else:
            member = make_estimator(name, estimator.member_recipe, seed=estimator.seed)
            dataset = load_dataset(member, people, part.part(0, 0.2))
            card_of_member = card | {"recipe": estimator.member_recipe}
            model = members[name] = train(member, dataset, part.part(0.2, 1), **card_of_member)
        scores = model.held_out.get(cohort_key(dataset.people))
        if scores is None:
            raise InputError(
                f"The shipped {name} was trained on other rows than these: give its cohorts in "
                "the same order, or leave shipped_members off."
            )
        datasets.append(dataset)
        probabilities = model.calibration.probabilities(scores)
        log_odds.append((dataset.people, log_odds_of(probabilities, model.card)))
    opinions = _opinions(people, datasets, log_odds)
    model = train(estimator, opinions, progress.part(0.95, 1), **card)
    return replace(model, members=members, training_range=None), opinions


def evaluate_consensus(
    estimator: Consensus,
    people: LabelledCohort,
    protocol: Protocol = Protocol.KFOLD,
    fold_count: int = 10,
    progress: Progress = SILENT,
) -> tuple[Evaluation, Dataset[MemberLogOdds]]:
    """Every member is fitted afresh in every fold."""
    seed, described = estimator.seed, protocol.describe(fold_count)
    people = _numbered(people)
    if protocol is Protocol.PERMUTATION:
        # Shuffled before the members learn, or a leak in one of them would not show.
        people = replace(people, labels=people.labels[splits.permute_people(people, seed)])
        protocol = Protocol.KFOLD

    members = [make_estimator(name, estimator.member_recipe, seed=seed) for name in MEMBERS]
    datasets = [
        load_dataset(member, people, part)
        for member, (_, part) in zip(members, _each_member(progress.part(0, 0.2)), strict=True)
    ]
    readable = _opinions(people, datasets, []).people
    folds = folds_for(readable, protocol, fold_count, seed)
    if protocol is Protocol.HOLDOUT:
        rows = folds[0].train
        inner, _ = splits.for_calibration(readable.take(rows), _FOLDS_INSIDE_HOLDOUT, seed)
        folds += [splits.Fold(rows[fold.train], rows[fold.test]) for fold in inner]
    parts = _each_member(progress.part(0.2, 1))
    scores = [
        _held_out(member, dataset, readable, folds, part)
        for member, dataset, (_, part) in zip(members, datasets, parts, strict=True)
    ]
    opinions = _opinions(people, datasets, scores)
    evaluation = evaluate(estimator, opinions, protocol, fold_count, progress.part(0.95, 1))
    return replace(evaluation, metrics=evaluation.metrics | {"protocol": described}), opinions


def _held_out(
    member: Estimator[Any],
    dataset: Dataset[Any],
    readable: LabelledCohort,
    folds: Sequence[splits.Fold],
    progress: Progress,
) -> tuple[LabelledCohort, Floats]:
    """Raw scores, since a calibration would have seen the labels of the people being tested."""
    numbers, own = readable.numbers(_ROW), dataset.people.numbers(_ROW)
    own_folds = [
        splits.Fold(*(np.flatnonzero(np.isin(own, numbers[r])) for r in (fold.train, fold.test)))
        for fold in folds
    ]
    tested = cross_validate(member, dataset, [f for f in own_folds if len(f.test)], progress)
    return tested.people, affected_log_odds(tested.scores)


def _opinions(
    people: LabelledCohort,
    datasets: Sequence[Dataset[Any]],
    scores: Sequence[tuple[LabelledCohort, Floats]],
) -> Dataset[MemberLogOdds]:
    """The rows that any member could read."""
    table = np.full((len(people), len(MEMBERS)), np.nan)
    for column, (scored, values) in enumerate(scores):
        table[scored.numbers(_ROW).astype(int), column] = values
    vitals = {
        int(row): each
        for dataset in datasets
        for row, each in zip(dataset.people.numbers(_ROW), dataset.vitals, strict=True)
    }
    rows = sorted(vitals)
    left_out: Mapping[str, str] = {
        row: reason
        for row, reason in datasets[0].left_out.items()
        if all(row in dataset.left_out for dataset in datasets)
    }
    opinions = [MemberLogOdds(table[row]) for row in rows]
    return Dataset(people.take(np.array(rows)), opinions, [vitals[row] for row in rows], left_out)


def _numbered(people: LabelledCohort) -> LabelledCohort:
    """Members leave different rows out; this column says which row is which."""
    return replace(people, table=people.table.assign(**{_ROW: np.arange(len(people))}))


def _each_member(progress: Progress) -> list[tuple[str, Progress]]:
    return list(progress.part(0, 0.95).parts(MEMBERS))
