"""Score a finished model on another cohort, as a user would run it. Nothing is refitted."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ml_core.arrays import Array
from ml_core.evaluation.card import ExternalRecord, Group
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.metrics import Predictions, summary
from ml_core.evaluation.protocol import Protocol
from ml_core.findings import InputError, MachineError
from ml_core.models import registry
from ml_core.models.conditions import CONDITIONS, label_title
from ml_core.models.result import INCONCLUSIVE, Result, Status
from ml_core.models.stored import Model
from ml_core.progress import SILENT, Progress
from ml_core.training.dataset import OnFindings, counted, open_rows, read_tables, with_labels
from ml_core.training.evaluate import Evaluation, common_metrics
from ml_core.training.train import describe_population
from ml_core.workflow.classifying import classify, load_model

_MOST_GROUPS = 12  # more labels than these are free text


def evaluate_stored(
    name: str,
    cohorts: Sequence[Path],
    classes: tuple[str, ...] = (),
    population: str = "",
    progress: Progress = SILENT,
    on_findings: OnFindings = lambda findings: None,
) -> tuple[Evaluation, Model]:
    """The figures, and the model with them added to its card.

    `classes` are the two labels of `diagnosis` that the headline figures compare. People with any
    other label are answered too, and reported as groups of their own.
    """
    model = load_model(name)
    condition = model.estimator.condition
    whole = CONDITIONS.get(condition.name, condition)  # for a cohort that has no subtypes
    if model.classes[0] != condition.unaffected:
        raise InputError(f"This model never saw the class {condition.unaffected}.")
    columns = ("diagnosis",) if classes else (condition.column, whole.column)
    table, findings = read_tables(cohorts, *columns)
    on_findings(findings)
    if classes or condition.column not in table:
        classes = classes or whole.classes
        labels = replace(model.estimator, classes=classes).labels(table)
    else:
        classes, labels = model.classes, model.estimator.labels(table)
    if len(set(classes) & set(labels)) < 2:
        raise InputError(
            f"The cohort needs two or more of {', '.join(classes)}; it holds {counted(labels)}."
        )
    others = sorted(set(filter(None, labels)) - set(classes))
    everyone = with_labels(table, labels, (*classes, *others[: _MOST_GROUPS - len(classes)]))
    results, left_out = _answers(name, everyone.table, progress)
    people = everyone.take(np.array(list(results), dtype=int))
    answers = list(results.values())
    compared = np.flatnonzero(people.labels < len(classes))
    if len(set(people.labels[compared])) < 2:
        reason = next(iter(left_out.values()))
        raise InputError(f"Too few people remain, because {len(left_out)} got no answer: {reason}")

    own = replace(people.take(compared), classes=classes)
    predictions = _predictions(own, [answers[row] for row in compared])
    groups = [
        _group(people, answers, label, len(classes), model.estimator.seed)
        for label in np.unique(people.labels)
    ]
    record = ExternalRecord(
        describe_population(people, population), len(people) / len(everyone), tuple(groups)
    )
    metrics = common_metrics(model.estimator, predictions, Protocol.EXTERNAL.describe(0)) | {
        "model_version": registry.model_version(name),
        "answered": record.answered,
        "training_rows": sum(each.held_out for each in answers),
        "by_label": {group.label: asdict(group) for group in groups},
        "left_out": left_out,
    }
    readings = np.array([answers[row].reading for row in compared])
    kept = tuple(each for each in model.card.external if each.population != record.population)
    members = {m: load_model(at) for m, at in registry.members_of(name).items() if at != m}
    carded = replace(model, card=replace(model.card, external=(*kept, record)), members=members)
    return Evaluation(metrics, predictions, {"reading": readings}), carded


def _answers(
    name: str, table: pd.DataFrame, progress: Progress
) -> tuple[dict[int, Result], dict[str, str]]:
    """The answers by row, and why each other row has none."""
    results, left_out = {}, {}
    for index, (row, subject) in enumerate(open_rows(table, name, progress)):
        if isinstance(subject, InputError):
            left_out[row] = str(subject)
            continue
        [result] = classify(subject, name, progress.quiet, explain=False)
        if not result.is_final:
            raise MachineError(result.reason)
        if result.status is Status.OK:
            results[index] = result
        else:
            left_out[row] = result.reason
    return results, left_out


def _predictions(people: LabelledCohort, results: Sequence[Result]) -> Predictions:
    """With two classes, the condition in any form against its absence."""
    shown, balanced = (
        np.array([list(each.probabilities.values()) for each in results]),
        np.array([each.probability_at(0.5) for each in results], dtype=float),
    )
    if len(people.classes) == 2:
        shown = np.column_stack([shown[:, 0], 1 - shown[:, 0]])
        return Predictions(people, _logs(np.column_stack([1 - balanced, balanced])), shown)
    card = results[0].card
    assert card is not None
    return Predictions(people, _logs(shown / list(card.class_counts.values())), shown)


def _logs(values: Array) -> Array:
    return np.asarray(np.log(np.maximum(values, 1e-12)))


def _group(
    people: LabelledCohort, results: Sequence[Result], label: int, class_count: int, seed: int
) -> Group:
    rows = np.flatnonzero(people.labels == label)
    first = next(iter(results[0].probabilities))
    said = np.array([(results[row].label, results[row].reading) for row in rows])
    is_affected = (said != first) & (said != INCONCLUSIVE)
    shares = np.average(np.c_[is_affected, said[:, 1] == first], 0, people.weights[rows])
    name = people.classes[label]
    group = Group(name, label_title(name), len(set(people.subjects[rows])), *shares.tolist())
    if 0 < label < class_count:
        return group
    affected = (people.labels > 0) & (people.labels < class_count)
    both = np.flatnonzero(affected | (people.labels == label))
    pair = LabelledCohort(people.take(both).table, affected[both].astype(int), (name, ""))
    found = summary(_predictions(pair, [results[row] for row in both]), seed)
    return replace(group, auc=found["auc"], auc_interval=tuple(found["intervals"]["auc"]))
