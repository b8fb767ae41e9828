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
from ml_core.models.contract import Estimator, Features
from ml_core.models.registry import MODELS, folder_of, read_manifest
from ml_core.models.search import Chosen
from ml_core.models.stored import Model, affected_log_odds, cohort_key
from ml_core.progress import SILENT, Progress
from ml_core.training.cross_validation import answered_share, cross_validate, training_range
from ml_core.training.dataset import Dataset, class_counts
from ml_core.training.terms import UNSTATED_TERMS

SETTLED = "settled"  # the recipe that takes over the shipped model's choices, with no search
_SEEDS = 2**31


def make_estimator(
    name: str, recipe: str = "shipped", settings: Mapping[str, Any] | None = None, seed: int = 0
) -> Estimator[Any]:
    """An unfitted estimator with a recipe's settings, less those that `settings` replaces."""
    estimator_class = MODELS[name].estimator_class()
    recipes = dict.fromkeys([*estimator_class.recipes, SETTLED])
    if recipe not in recipes:
        raise InputError(f"{name} has no recipe '{recipe}'; it has {', '.join(recipes)}.")
    known = [field.name for field in fields(estimator_class)]
    if unknown := set(settings or ()) - set(known):
        raise InputError(f"{name} has no setting '{min(unknown)}'; it has {', '.join(known)}.")
    own = estimator_class.recipes[recipe] if recipe in estimator_class.recipes else _settled(name)
    estimator = estimator_class(**{"seed": seed, **own})
    changes = {
        key: _like(getattr(estimator, key), value, key) for key, value in (settings or {}).items()
    }
    estimator = replace(estimator, **changes)
    if not isinstance(estimator.seed, int) or not 0 <= estimator.seed < _SEEDS:
        raise InputError(f"The seed must be a whole number from 0 to {_SEEDS - 1}.")
    return estimator


def _settled(name: str) -> dict[str, Any]:
    chosen = read_manifest(folder_of(name))["chosen"]
    return {setting: (value,) for setting, value in chosen.items()}


def _like(current: object, value: object, setting: str) -> Any:
    """`value` as the type that this setting has."""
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
) -> Model:
    people = dataset.people
    folds, protocol = splits.for_calibration(people, estimator.calibration_folds, estimator.seed)
    judged = len(folds) / (len(folds) + 1)
    held_out = cross_validate(estimator, dataset, folds, progress.part(0, judged))
    estimator.fit(dataset.features, people, progress.part(judged, 1))

    population = describe_population(people, cohort_name)
    card = Card(
        model=estimator.name,
        title=MODELS[estimator.name].title,
        recipe=recipe,
        method=estimator.method(),
        limits=estimator.limits,
        terms=terms,
        class_counts=class_counts(people),
        record=record_of(held_out.predictions(), population, protocol, estimator.seed),
        program_version=__version__,
        further_figures={"Share of rows answered": answered_share(dataset, held_out)}
        | estimator.further_figures(people, held_out.values)
        | estimator.cohort_figures(dataset.features, people, progress.part(1, 1))
        | _agreement(estimator.choices(), held_out.choices),
    )
    distances = affected_log_odds(held_out.scores)
    return Model(
        estimator,
        people.classes,
        Calibration.fit(held_out.scores, people.labels, people.weights),
        training_range(dataset),
        {
            name: np.percentile(distances[people.labels == label], np.arange(1, 100))
            for label, name in enumerate(people.classes)
        },
        card,
        {cohort_key(people): held_out.scores},
    )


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
