"""A cohort's labels and features, read through the same steps as a single subject."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic

import numpy as np
import pandas as pd

from ml_core.arrays import Floats, Integers
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.findings import Finding, InputError, MachineError, info, warning
from ml_core.io.cohort.table import inputs_of, read_cohort
from ml_core.io.morphometry.reader import table_measures
from ml_core.models.contract import CannotJudge, Estimator, Features
from ml_core.models.screening import RunCovariates, refuse_for_training
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.values import Inputs
from ml_core.workflow.opening import morphometry_subject, open_subject
from ml_core.workflow.preparing import prepare

MIN_PEOPLE = 12
MIN_PEOPLE_A_CLASS = 3
_LABELS_NAMED = 5

OnFindings = Callable[[Sequence[Finding]], None]


@dataclass(frozen=True, eq=False)
class Dataset(Generic[Features]):
    people: LabelledCohort
    features: Sequence[Features]
    covariates: Sequence[RunCovariates | None]
    sketches: Sequence[Floats | None]
    left_out: Mapping[str, str] = field(default_factory=dict)  # a labelled row's name to why

    def take(self, rows: Integers) -> Dataset[Features]:
        return Dataset(
            self.people.take(rows),
            [self.features[row] for row in rows],
            [self.covariates[row] for row in rows],
            [self.sketches[row] for row in rows],
        )


def read_tables(cohorts: Sequence[Path], *columns: str) -> tuple[pd.DataFrame, list[Finding]]:
    """The cohorts as one table. Each must have one of these columns of labels."""
    tables = [read_cohort(path) for path in cohorts]
    for path, table in zip(cohorts, tables, strict=True):
        if not set(columns) & set(table):
            raise InputError(f"{path.name} has no column '{columns[0]}', which holds the labels.")
    # Which labels are unknown depends on the model, so the reader's guess at that is dropped.
    guesses = ("diagnosis_not_understood", "subtype_not_understood")
    findings = [f for table in tables for f in table.attrs["findings"] if f.code not in guesses]
    return pd.concat(tables, ignore_index=True), findings


def read_people(
    estimator: Estimator[Any],
    cohorts: Sequence[Path],
    on_findings: OnFindings = lambda findings: None,
) -> LabelledCohort:
    """The rows that have a label for this model. Refuses a cohort that it cannot learn from."""
    table, findings = read_tables(cohorts, estimator.condition.column)
    labels = estimator.labels(table)
    people = _labelled(estimator, table, labels)
    on_findings(findings + _rows_left_out(estimator, labels))
    return people


def _rows_left_out(estimator: Estimator[Any], labels: Sequence[str | None]) -> list[Finding]:
    condition, findings = estimator.condition, []
    if others := [each for each in labels if each and each not in condition.classes]:
        message = (
            f"{len(others)} rows were left out, whose {condition.column} is none of "
            f"{', '.join(condition.classes)}: {counted(others)}."
        )
        advice = " To learn other labels, name two with --classes."
        findings.append(
            info("other_labels", message)
            if estimator.classes
            else warning("other_labels", message + advice)
        )
    if blank := sum(not each for each in labels):
        findings.append(info("no_label", f"{blank} rows without {condition.column} were left out."))
    return findings


def counted(labels: Sequence[str | None]) -> str:
    """The commonest labels, each with its number of rows."""
    counts = Counter(filter(None, labels)).most_common()
    named = [f"“{label}” ({count})" for label, count in counts[:_LABELS_NAMED]]
    return ", ".join(named + (["and others"] if len(counts) > _LABELS_NAMED else [])) or "no label"


def open_rows(
    table: pd.DataFrame, model: str, progress: Progress
) -> Iterator[tuple[str, Subject | InputError]]:
    """Each row's name, and its subject as the model needs it or why it cannot be read."""
    rows = table.to_dict("records")
    measures = None if "path" in table else table_measures(table)
    for index, row in enumerate(progress.each(rows, "Reading the cohort")):
        name = f"{row['subject']} (row {index + 1})"
        try:
            if measures is None:
                opened = open_subject(inputs_of(row), progress.quiet)
                subject = prepare(opened, [model], progress.quiet)
            else:
                subject = morphometry_subject(Inputs(Path(), name=row["subject"]), measures[index])
        except InputError as error:
            yield name, error
            continue
        if subject.failures:  # or a full disk would quietly shrink the cohort
            raise MachineError(subject.failures[0].message)
        yield name, subject


def load_dataset(
    estimator: Estimator[Features], people: LabelledCohort, progress: Progress = SILENT
) -> Dataset[Features]:
    """Open every row. One that cannot be read or judged is left out, with its reason."""
    kept, features, covariates, sketches, left_out = [], [], [], [], {}
    for index, (name, subject) in enumerate(open_rows(people.table, estimator.name, progress)):
        try:
            if isinstance(subject, InputError):
                raise subject
            refuse_for_training(subject, estimator.entry.rests_on)
            features.append(estimator.features(subject, progress.quiet))
        except (CannotJudge, InputError) as reason:
            left_out[name] = str(reason)
        else:
            kept.append(index)
            covariates.append(RunCovariates.of(subject))
            sketches.append(estimator.sketch(subject))

    usable = people.take(np.array(kept, dtype=int))
    try:
        usable = _labelled(estimator, usable.table, [people.classes[i] for i in usable.labels])
    except InputError as error:
        [(commonest, _)] = Counter(left_out.values()).most_common(1)
        raise InputError(
            f"Too few people remain, because {len(left_out)} rows cannot be used: {commonest}"
        ) from error
    return Dataset(usable, features, covariates, sketches, left_out)


def with_labels(
    table: pd.DataFrame, labels: Sequence[str | None], classes: tuple[str, ...]
) -> LabelledCohort:
    """The rows whose label is one of the classes."""
    rows = [index for index, label in enumerate(labels) if label in classes]
    indices = np.array([classes.index(label) for label in labels if label in classes], dtype=int)
    return LabelledCohort(table.iloc[rows].reset_index(drop=True), indices, classes)


def _labelled(
    estimator: Estimator[Any], table: pd.DataFrame, labels: Sequence[str | None]
) -> LabelledCohort:
    condition = estimator.condition
    classes = tuple(name for name in condition.classes if name in labels)
    if len(classes) < 2:
        given = f"only {classes[0]}" if classes else "none"
        raise InputError(
            f"{estimator.name} needs two classes or more ({', '.join(condition.classes)}), and "
            f"column '{condition.column}' gives {given} of them. It holds {counted(labels)}."
        )
    people = with_labels(table, labels, classes)
    if (count := len(people.first_rows)) < MIN_PEOPLE:
        raise InputError(f"{count} labelled people are too few: at least {MIN_PEOPLE} are needed.")
    for name, size in class_counts(people).items():
        if size < MIN_PEOPLE_A_CLASS:
            raise InputError(
                f"Too few people are in class {name}: {size}, and each class needs "
                f"{MIN_PEOPLE_A_CLASS}."
            )
    return people


def class_counts(people: LabelledCohort) -> dict[str, int]:
    return {
        name: len(set(people.subjects[people.labels == label]))
        for label, name in enumerate(people.classes)
    }
