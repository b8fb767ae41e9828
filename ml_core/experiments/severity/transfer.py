"""A trained model on another cohort, and how far FreeSurfer's versions disagree."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ml_core.evaluation.labelled import LabelledCohort
from ml_core.io.morphometry.names import HEAD_SIZE, with_sides_added
from ml_core.models.result import Status
from ml_core.models.severity import metrics
from ml_core.models.severity.estimator import Severity
from ml_core.models.severity.forecast import band_of
from ml_core.models.severity.measures import OLDER_AGE, PORTABLE, BrainMeasures
from ml_core.models.stored import Model
from ml_core.training.dataset import Dataset
from ml_core.values import Inputs, Morphometry
from ml_core.workflow.opening import morphometry_subject

YOUNG_UNTIL = 27
_LEAST_VOLUME = 1.0


def grades(model: Model, people: Sequence[Morphometry]) -> dict[str, Any]:
    """For a cohort without scores. An abstention counts against the share graded low."""
    results = [model.predict(morphometry_subject(Inputs(Path()), each)) for each in people]
    answered = [result for result in results if result.status is Status.OK]
    shown = Counter(result.label for result in answered)
    return {
        "n": len(results),
        "answered": len(answered),
        "share_graded_low": shown["low"] / len(results),
    }


def on_other_cohort(estimator: Severity, dataset: Dataset[BrainMeasures]) -> dict[str, Any]:
    """For a cohort with scores, in the fitted estimator's own bands: all visits, and the first."""
    people, classes = dataset.people, estimator.classes_
    people = LabelledCohort(people.table, band_of(people.numbers("mmse"), classes), classes)
    values, first = estimator.held_out_values(dataset.features), people.first_rows
    prior = estimator.condition.prior
    at_first = {name: each[first] for name, each in values.items()}
    return {
        "all_visits": metrics.mmse_figures(people, values, prior),
        "first_visits": metrics.mmse_figures(people.take(first), at_first, prior),
    }


def version_shift(trained: Sequence[Morphometry], others: Sequence[Morphometry]) -> pd.DataFrame:
    """Each volume's log ratio to head size in `others`, less that in the first's young adults.

    The shift is in SDs of the first cohort's older adults, among whom the model tells people apart.
    """
    ages = np.array([np.nan if each.age is None else each.age for each in trained])
    first, second = _log_ratios(trained), _log_ratios(others)
    difference = second.mean() - first[ages <= YOUNG_UNTIL].mean()
    table = pd.DataFrame(
        {"ratio": np.exp(difference), "shift_sd": difference / first[ages >= OLDER_AGE].std()}
    ).dropna()
    table["shipped"] = table.index.isin(list(PORTABLE))
    return table.rename_axis("measure").reset_index().sort_values("shift_sd", key=abs).round(2)


def _log_ratios(people: Sequence[Morphometry]) -> pd.DataFrame:
    table = pd.DataFrame([with_sides_added(each.measures) for each in people])
    head = table.get(HEAD_SIZE, np.nan)
    volumes = table.filter(regex=f"^(?!left-|right-|{HEAD_SIZE})").clip(lower=_LEAST_VOLUME)
    return np.log(volumes.div(head, axis=0))
