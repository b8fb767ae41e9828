"""Train a model: judge it on people it has not seen, calibrate it, then fit it on everyone."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ml_core import __version__
from ml_core.evaluation import splits
from ml_core.evaluation.calibration import Calibration
from ml_core.evaluation.card import Card
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.metrics import record_of
from ml_core.findings import InputError
from ml_core.io.phenotypes import decode_phenotypes
from ml_core.models.contract import WHOLE, Estimator, Features, estimator_class
from ml_core.models.recognition import TrainingRows
from ml_core.models.registry import folder_of, read_manifest
from ml_core.models.result import INCONCLUSIVE
from ml_core.models.search import Chosen
from ml_core.models.stored import Model, affected_log_odds
from ml_core.progress import SILENT, Progress
from ml_core.training.cross_validation import (
    HeldOut,
    answered_share,
    as_shown,
    cross_validate,
    training_range,
)
from ml_core.training.dataset import Dataset, class_counts
from ml_core.training.terms import UNSTATED_TERMS

SETTLED = "settled"  # the recipe that takes over the shipped model's choices, with no search
_SEEDS = 2**31


def make_estimator(
    name: str,
    recipe: str = "shipped",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    classes: Sequence[str] = (),
) -> Estimator[Any]:
    """An unfitted estimator with a recipe's settings, less those that `settings` replaces.

    `classes` are two labels of `diagnosis`, the unaffected first, in place of the model's own.
    """
    method = estimator_class(name)
    recipes = dict.fromkeys([*method.recipes, SETTLED])
    if recipe not in recipes:
        raise InputError(f"{name} has no recipe '{recipe}'; it has {', '.join(recipes)}.")
    known = [field.name for field in fields(method) if field.name != "classes"]
    if unknown := set(settings or ()) - set(known):
        raise InputError(f"{name} has no setting '{min(unknown)}'; it has {', '.join(known)}.")
    own = method.recipes[recipe] if recipe in method.recipes else _settled(name)
    estimator = method(**{"seed": seed, "classes": two_labels(classes), **own})
    changes = {
        key: _like(getattr(estimator, key), value, key) for key, value in (settings or {}).items()
    }
    estimator = replace(estimator, **changes)
    if not isinstance(estimator.seed, int) or not 0 <= estimator.seed < _SEEDS:
        raise InputError(f"The seed must be a whole number from 0 to {_SEEDS - 1}.")
    if not 0 <= estimator.prior < 1:
        raise InputError("The setting prior takes a share of people, under 1.")
    if classes and estimator.entry.condition.graded:
        raise InputError(f"{name} grades a score, so it takes no --classes.")
    return estimator


def two_labels(classes: Sequence[str]) -> tuple[str, ...]:
    """Read typed labels as a cohort's are, so that `HC` and `Autism` are `control` and `asd`."""
    typed = {"diagnosis": [each.strip() for each in classes]}
    decoded = decode_phenotypes(typed, "--classes").columns["diagnosis"]
    labels = tuple((each or "").casefold() for each in decoded)
    if labels and not len(labels) == len(set(labels) - {"", INCONCLUSIVE}) == 2:
        raise InputError(f"Two different classes are needed, not {' and '.join(classes)}.")
    return labels


def _settled(name: str) -> dict[str, Any]:
    chosen = read_manifest(folder_of(name))["chosen"]
    return {setting: (value,) for setting, value in chosen.items()}


def _like(current: object, value: object, setting: str) -> Any:
    """Convert `value` to the type that this setting has."""
    if isinstance(current, tuple):
        values = value if isinstance(value, list | tuple) else [value]
        if not values:
            raise InputError(f"The setting {setting} needs one value or more.")
        return tuple(_like(current[0], each, setting) for each in values)
    if isinstance(current, float) and type(value) is int:
        return float(value)
    is_finite = not isinstance(value, float) or np.isfinite(value)
    if type(current) is not type(value) or not is_finite:
        wanted, given = json.dumps(current), json.dumps(value, default=repr)
        raise InputError(f"The setting {setting} takes a value like {wanted}, not {given}.")
    return value


def train(
    estimator: Estimator[Features],
    dataset: Dataset[Features],
    progress: Progress = SILENT,
    *,
    recipe: str = "shipped",
    cohort_name: str = "",
    terms: str = UNSTATED_TERMS,
    drawings: int = 1,
    folds: Sequence[splits.Fold] = (),
) -> Model:
    """Folds of people are drawn `drawings` times, and the record pools them all."""
    people, seed = dataset.people, estimator.seed
    if not estimator.condition.prior:
        estimator.prior = round(people.base_rate, 3)
    drawn, protocol = splits.for_calibration(people, estimator.calibration_folds, seed, drawings)
    folds = folds or drawn
    judged = len(folds) / (len(folds) + 1)
    held_out = cross_validate(estimator, dataset, folds, progress.part(0, judged))
    estimator.fit(dataset.features, people, progress.part(judged, 1))
    figures = (
        {"Share of rows answered": answered_share(dataset, held_out)}
        | estimator.further_figures(held_out.people, held_out.values)
        | estimator.cohort_figures(dataset.features, people, progress.part(1, 1))
        | _agreement(estimator.choices(), held_out.choices)
    )
    population = describe_population(people, cohort_name)
    records = {
        part: record_of(each, population, protocol, seed, graded=estimator.condition.graded)
        for part, each in as_shown(estimator, held_out.predictions(), held_out).items()
    }
    card = Card(
        model=estimator.name,
        title=estimator.entry.title,
        recipe=recipe,
        method=estimator.method(),
        limits=estimator.limits,
        terms=terms,
        class_counts=class_counts(people),
        record=records.pop(WHOLE),
        program_version=__version__,
        further_figures=figures,
        partial_records=records,
    )
    tested = held_out.people
    distances = affected_log_odds(held_out.scores)
    return Model(
        estimator,
        people.classes,
        Calibration.fit(held_out.scores, tested.labels, tested.weights),
        training_range(dataset),
        {
            name: np.percentile(distances[tested.labels == label], np.arange(1, 100))
            for label, name in enumerate(people.classes)
        },
        card,
        _training_rows(dataset, held_out, estimator.remembered),
    )


def _training_rows(
    dataset: Dataset[Any], held_out: HeldOut, remembered: Sequence[str]
) -> TrainingRows | None:
    rows, first = np.unique(held_out.rows, return_index=True)
    sketches = [each for row in rows if (each := dataset.sketches[row]) is not None]
    first = first[[dataset.sketches[row] is not None for row in rows]]
    values = {name: held_out.values[name][first] for name in remembered}
    return TrainingRows(np.array(sketches), held_out.scores[first], values) if sketches else None


def _agreement(final: Chosen, by_fold: Sequence[Chosen]) -> dict[str, float]:
    return {
        f"Share of folds that also chose {name} = {json.dumps(value)}": float(
            np.mean([each.get(name) == value for each in by_fold])
        )
        for name, value in final.items()
    }


def describe_population(people: LabelledCohort, cohort_name: str = "") -> str:
    persons = people.take(people.first_rows)
    parts = [cohort_name] if cohort_name else []
    if len(sites := set(persons.sites) - {""}) > 1:
        parts.append(f"{len(sites)} sites")
    if np.isfinite(ages := persons.numbers("age")).any():
        parts.append(f"ages {np.nanmin(ages):.0f} to {np.nanmax(ages):.0f}")
    if len(sexes := [sex for sex in persons.text("sex") if sex]):
        parts.append(f"{sexes.count('F') / len(sexes):.0%} female")
    return ", ".join(parts) or "the training cohort"
