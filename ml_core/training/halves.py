"""Measure a finished model's repeatability on the two halves of its cohort's runs."""

from dataclasses import replace

import numpy as np

from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.repeatability import Repeatability
from ml_core.findings import InputError, Topic
from ml_core.models.stored import Model
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.training.dataset import open_rows
from ml_core.values import RegionalSeries

_MOST_RUNS = 300
_FEWEST_RUNS = 20


def measure_repeatability(
    model: Model, people: LabelledCohort, progress: Progress = SILENT
) -> Repeatability | None:
    """Compare the answers for each run's halves. None if too few are long enough to get one.

    The model was fitted on whole runs, which tell it nothing about how their halves differ.
    """
    estimator = model.estimator
    if estimator.entry.reads is not Topic.RUN:
        return None
    rows = np.random.default_rng(estimator.seed).permutation(people.first_rows)[:_MOST_RUNS]
    probabilities, seconds = [], []
    for _, subject in open_rows(people.take(rows).table, estimator.name, progress):
        if isinstance(subject, InputError) or not (subject.series and subject.series.tr):
            continue
        middle = len(subject.series.values) // 2
        halves = [_part(subject, volumes) for volumes in (slice(middle), slice(middle, None))]
        results = [model.predict(half, explain=False) for half in halves]
        if all(each.run_seconds and each.card is model.card for each in results):
            probabilities.append([each.probability for each in results])
            seconds.append(np.mean([each.run_seconds or 0 for each in results]))
    if len(seconds) < _FEWEST_RUNS:
        return None
    return Repeatability.of_halves(np.array(probabilities), np.array(seconds))


def _part(subject: Subject, volumes: slice) -> Subject:
    """The subject with only these volumes of its regional series."""

    def cut(series: RegionalSeries | None) -> RegionalSeries | None:
        if series is None:
            return None
        censored = None if series.censored is None else series.censored[volumes]
        return replace(series, values=series.values[volumes], censored=censored)

    return replace(
        subject, scan=None, raw_series=cut(subject.raw_series), series=cut(subject.series)
    )
