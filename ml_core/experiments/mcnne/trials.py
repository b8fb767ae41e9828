"""Which variants of MCNNE are trained on whom."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ml_core.arrays import Integers
from ml_core.evaluation import splits
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.models.mcnne.estimator import Mcnne, RunSpectra
from ml_core.models.mcnne.grid import IMAGE_SHAPES
from ml_core.models.mcnne.network import HIDDEN_UNITS
from ml_core.models.mcnne.settings import IMAGE_SETTINGS, PAPER
from ml_core.models.mcnne.training import PUBLISHED_RATES
from ml_core.progress import Progress
from ml_core.training.dataset import MIN_PEOPLE, Dataset, load_dataset

CHILDREN, EVERYONE = "ages 5 to 10", "all ages"
MIXTURE, UNPRETRAINED, FUSED = "mixture", "mixture, no pretraining", "fused"
SIMPLE = {f"simple CNN, {count} filters": count for count in HIDDEN_UNITS}
_CHILD_AGES = (5, 11)
_PEOPLE_TIMES_EPOCHS = 11_000  # a large cohort gets the updates of 220 people's 50 epochs
_QUICK: dict[str, Any] = {"epochs": (5,), "pretraining_images": 600, "pretraining_epochs": 1}

Variants = tuple[tuple[str, Mapping[str, Any]], ...]  # a name, and changes to the settings


@dataclass(frozen=True, eq=False)
class Trial:
    """One fold of variants that read the same images, and so share one pretraining.

    Where the recipe leaves settings open, the first variant chooses them for all.
    """

    recipe: str
    population: str
    estimator: Mcnne
    variants: Variants
    dataset: Dataset[RunSpectra]
    number: int
    fold: splits.Fold

    def scores(self, progress: Progress) -> pd.DataFrame:
        """Each tested row's scores, above zero for autism: of every axis, and fused."""
        train, test = self.dataset.take(self.fold.train), self.dataset.take(self.fold.test)
        first = self.estimator.unfitted()
        pretrained = first.pretrain(train.features, train.people, progress.part(0, 0.2))
        settled: dict[str, Any] = {name: (first.chosen_[name],) for name in IMAGE_SETTINGS}
        tables = []
        for name, changes in progress.part(0.2, 1).each(self.variants, "Comparing variants"):
            variant = replace(self.estimator, **settled, **changes)
            start = pretrained if variant.pretraining_images else {}
            variant.fine_tune(start, train.features, train.people, progress.quiet)
            settled = {name: (value,) for name, value in variant.chosen_.items()}
            single = variant.held_out_values(test.features)
            table = {
                "recipe": self.recipe,
                "population": self.population,
                "variant": name,
                "optimiser": variant.optimiser,
                "fold": self.number + 1,
                "subject": test.people.subjects,
                "asd": test.people.labels,
                FUSED: np.diff(variant.scores(test.features))[:, 0],
            }
            tables.append(
                pd.DataFrame(table | {axis: single[f"{axis}_asd"] - 0.5 for axis in IMAGE_SHAPES})
            )
        return pd.concat(tables)


def planned_trials(
    people: LabelledCohort, quick: bool, seed: int, progress: Progress
) -> list[Trial]:
    """The comparisons are made on children, or on everyone if the cohort has too few."""
    paper = Mcnne(seed=seed, **PAPER | (_QUICK if quick else {}))
    has_children = np.bincount(people.labels[_children(people)], minlength=2).min() >= MIN_PEOPLE
    main = CHILDREN if has_children else EVERYONE
    shipped = Mcnne(seed=seed)
    alone: Variants = ((MIXTURE, {}),)
    published = _variants(PUBLISHED_RATES, frozen_without_pretraining=False)
    # Its whitening is fitted to the convolutions as they are, so they must not move.
    ours = _variants(dict.fromkeys(PUBLISHED_RATES, shipped.rate), frozen_without_pretraining=True)
    readings: list[tuple[str, Mcnne, dict[str, Variants]]] = [
        ("paper", paper, {EVERYONE: alone if quick else published, main: published}),
        ("shipped", shipped, {EVERYONE: ours, main: ours}),
        ("paper", replace(paper, view=("first",)), {main: (("first slices", {}),)}),
        ("paper", replace(paper, peak="position"), {main: (("position of the peak", {}),)}),
    ]
    trials = []
    for (recipe, estimator, by_population), part in progress.parts(readings):
        everyone = load_dataset(estimator, people, part)
        for population, variants in by_population.items():
            dataset = (
                everyone.take(_children(everyone.people)) if population == CHILDREN else everyone
            )
            most = max(1, _PEOPLE_TIMES_EPOCHS // len(dataset.people))
            bounded = replace(estimator, epochs=tuple(min(n, most) for n in estimator.epochs))
            folds = splits.by_person(dataset.people, 5 if quick else 10, seed)
            trials += [
                Trial(recipe, population, bounded, variants, dataset, *numbered)
                for numbered in enumerate(folds)
            ]
    return trials


def _children(people: LabelledCohort) -> Integers:
    ages = people.numbers("age")
    return np.flatnonzero((ages >= _CHILD_AGES[0]) & (ages < _CHILD_AGES[1]))


def _variants(rates: Mapping[str, float], *, frozen_without_pretraining: bool) -> Variants:
    networks: dict[str, dict[str, Any]] = {
        MIXTURE: {},
        **{name: {"filters": (count,)} for name, count in SIMPLE.items()},
        UNPRETRAINED: {"pretraining_images": 0, "frozen": frozen_without_pretraining},
    }
    return tuple(
        (name, changes | {"optimiser": optimiser, "rate": rate})
        for optimiser, rate in rates.items()
        for name, changes in networks.items()
    )
