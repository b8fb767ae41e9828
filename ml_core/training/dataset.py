"""A cohort's labels and features, read through the same steps as a single subject."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic

import numpy as np
import pandas as pd

from ml_core.arrays import Integers
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.findings import Finding, InputError
from ml_core.io.cohort.table import inputs_of, read_cohort
from ml_core.io.morphometry.reader import table_measures
from ml_core.models.contract import CannotJudge, Estimator, Features
from ml_core.models.screening import RunCovariates
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.values import Inputs, Morphometry
from ml_core.workflow.opening import morphometry_subject, open_subject
from ml_core.workflow.preparing import prepare

MIN_PEOPLE = 12
MIN_PEOPLE_A_CLASS = 3


@dataclass(frozen=True, eq=False)
class Dataset(Generic[Features]):
    people: LabelledCohort
    features: Sequence[Features]
    vitals: Sequence[RunCovariates | None]
    left_out: Mapping[str, str] = field(default_factory=dict)  # a labelled row's name to why

    def take(self, rows: Integers) -> Dataset[Features]:
        return Dataset(
            self.people.take(rows),
            [self.features[row] for row in rows],
            [self.vitals[row] for row in rows],
        )


def read_people(
    estimator: Estimator[Any],
    cohorts: Sequence[Path],
    on_findings: Callable[[Sequence[Finding]], None] = lambda findings: None,
) -> LabelledCohort:
    """The rows that have a label for this model. Refuses a cohort that it cannot learn from."""
    tables = [read_cohort(path) for path in cohorts]
    for path, table in zip(cohorts, tables, strict=True):
        if estimator.label_column not in table:
            raise InputError(
                f"{path.name} has no column '{estimator.label_column}', "
                f"which {estimator.name} learns from."
            )
    table = pd.concat(tables, ignore_index=True)
    people = _labelled(estimator, table, estimator.labels(table))
    on_findings([finding for each in tables for finding in each.attrs["findings"]])
    return people


def load_dataset(
    estimator: Estimator[Features], people: LabelledCohort, progress: Progress = SILENT
) -> Dataset[Features]:
    """Open every row. One that cannot be read or judged is left out, with its reason."""
    rows = people.table.to_dict("records")
    has_files = "path" in people.table
    measures = [] if has_files else table_measures(people.table)
    kept, features, vitals, left_out = [], [], [], {}
    quiet = progress.quiet
    for index in progress.each(range(len(rows)), "Reading the cohort"):
        try:
            if has_files:
                opened = open_subject(inputs_of(rows[index]), quiet)
                subject = prepare(opened, [estimator.name], quiet)
            else:
                subject = _subject_in_table(rows[index], measures[index])
            features.append(estimator.features(subject, quiet))
        except (CannotJudge, InputError) as reason:
            left_out[f"{rows[index]['subject']} (row {index + 1})"] = str(reason)
        else:
            kept.append(index)
            vitals.append(RunCovariates.of(subject))

    usable = people.take(np.array(kept, dtype=int))
    try:
        usable = _labelled(estimator, usable.table, [people.classes[i] for i in usable.labels])
    except InputError as error:
        [(commonest, _)] = Counter(left_out.values()).most_common(1)
        raise InputError(
            f"Too few people remain, because {len(left_out)} rows cannot be used: {commonest}"
        ) from error
    return Dataset(usable, features, vitals, left_out)


def _subject_in_table(row: Mapping[str, Any], morphometry: Morphometry) -> Subject:
    return morphometry_subject(Inputs(Path(), name=row["subject"]), morphometry)


def _labelled(
    estimator: Estimator[Any], table: pd.DataFrame, labels: Sequence[str | None]
) -> LabelledCohort:
    classes = tuple(name for name in estimator.class_order if name in labels)
    rows = [index for index, label in enumerate(labels) if label is not None]
    indices = np.array([classes.index(label) for label in labels if label is not None], dtype=int)
    people = LabelledCohort(table.iloc[rows].reset_index(drop=True), indices, classes)
    if len(classes) < 2:
        given = f"only {classes[0]}" if classes else "none"
        raise InputError(
            f"{estimator.name} needs two classes or more ({', '.join(estimator.class_order)}), and "
            f"column '{estimator.label_column}' gives {given}."
        )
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
