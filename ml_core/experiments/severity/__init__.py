"""The severity paper's experiments, and the checks of the shipped recipe.

The first cohort needs MMSE scores. What happens to each further one depends on what it holds:
T1 files of the first's people (the calibration of our volumes), scores (all experiments again, and
a test of the first's model), or measures alone (healthy young adults from a current FreeSurfer).
The norms come from the first cohort's unimpaired people.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ml_core.experiments.severity import calibration, norms, published, recipes, synthetic, transfer
from ml_core.io.cohort.table import read_cohort
from ml_core.io.morphometry.names import ADNI_COLUMNS
from ml_core.io.morphometry.reader import table_measures
from ml_core.io.tables.frames import write_table
from ml_core.models.severity.estimator import Severity
from ml_core.models.severity.measures import BrainMeasures
from ml_core.models.stored import Model
from ml_core.progress import Progress
from ml_core.training.dataset import Dataset, class_counts, load_dataset, read_people
from ml_core.training.train import train

FORMAT_VERSION = 1
_MADE_UP = "made_up_adni"
_MADE_UP_FOLDS = 5


@dataclass(frozen=True)
class _Plan:
    shipped: Severity
    paper: Severity
    fold_count: int
    repeats: int


def reproduce(
    cohorts: Sequence[Path], folder: Path, *, quick: bool, seed: int, progress: Progress
) -> None:
    plan = _Plan(Severity(seed), Severity(seed, **Severity.recipes["paper"]), 10, 5)
    if quick:
        plan = _Plan(replace(plan.shipped, steps=(2,)), replace(plan.paper, steps=(10,)), 2, 1)
    first, *others = cohorts
    tables = [read_cohort(path) for path in cohorts]
    parts = [part for _, part in progress.parts(range(len(cohorts) + 2))]
    model = train(plan.shipped.unfitted(), _dataset(plan.shipped, first), parts.pop(0))
    found: dict[str, Any] = {"format_version": FORMAT_VERSION}
    known, young_adults = table_measures(tables[0]), []
    for number, (path, table) in enumerate(zip(cohorts, tables, strict=True), 1):
        own, part = folder / f"{number}_{path.stem}", parts.pop(0)
        own.mkdir()
        if "path" in table and path in others:
            found[own.name] = calibration.write_calibration(table, known, own, part)
        elif "mmse" in table:
            found[own.name] = _with_scores(plan, path, own, part)
            if path in others:
                found[own.name]["model_of_first_cohort"] = _transferred(model, path)
        else:
            young_adults = table_measures(table)
            write_table(transfer.version_shift(known, young_adults), own / "version_shift.csv")
            found[own.name] = transfer.grades(model, young_adults)
    unimpaired = norms.unimpaired_in(tables[0])
    found["norms"] = norms.write_norms(unimpaired, young_adults, folder / "norms.json", seed)
    size = synthetic.PEOPLE // (3 if quick else 1)
    found[_MADE_UP] = _on_made_up(plan, size, folder / _MADE_UP, parts.pop(0))
    (folder / "summary.json").write_text(json.dumps(found, indent=1, allow_nan=False), "utf-8")


def _dataset(estimator: Severity, path: Path) -> Dataset[BrainMeasures]:
    return load_dataset(estimator, read_people(estimator, [path]))


def _transferred(model: Model, path: Path) -> dict[str, Any]:
    assert isinstance(model.estimator, Severity)
    return transfer.on_other_cohort(model.estimator, _dataset(model.estimator, path))


def _with_scores(plan: _Plan, path: Path, folder: Path, progress: Progress) -> dict[str, Any]:
    found = _as_published(plan, _dataset(plan.paper, path), folder, progress.part(0, 0.3))
    every_measure = replace(plan.shipped, portable=False)
    portable, whole = _dataset(plan.shipped, path), _dataset(every_measure, path)
    trials = {
        "shipped": (plan.shipped, portable, plan.repeats),
        "shipped, on every measure": (every_measure, whole, 1),
        "paper": (plan.paper, whole, 1),
    }
    if recipes.has_visits(whole):
        trials["shipped, on every measure, visits pooled"] = (
            every_measure,
            recipes.as_one_task(whole),
            1,
        )
    rows = []
    for name, part in progress.part(0.3, 1).parts(list(trials)):
        estimator, dataset, repeats = trials[name]
        repeated = recipes.cross_validate_recipe(estimator, dataset, plan.fold_count, repeats, part)
        rows += [{"recipe": name} | row for row in repeated]
    write_table(pd.DataFrame(rows).round(3), folder / "recipes.csv")
    return found


def _as_published(
    plan: _Plan, dataset: Dataset[BrainMeasures], folder: Path, progress: Progress
) -> dict[str, Any]:
    seed, [steps] = plan.paper.seed, plan.paper.steps
    published.compare_classifiers(
        dataset, plan.fold_count, steps, seed, folder, progress.part(0, 0.9)
    )
    fitted = published.fitted_on(dataset, seed, progress.part(0.9, 1))
    counts = {"rows": len(dataset.people), "people_by_class": class_counts(dataset.people)}
    return counts | published.describe_reduction(fitted, folder)


def _on_made_up(plan: _Plan, people: int, folder: Path, progress: Progress) -> dict[str, Any]:
    folder.mkdir()
    path = folder / f"{_MADE_UP}.csv"
    write_table(synthetic.synthetic_adni_table(people, plan.paper.seed), path)
    plan = replace(plan, fold_count=min(plan.fold_count, _MADE_UP_FOLDS))
    found = _as_published(plan, _dataset(plan.paper, path), folder, progress)
    selected = set(pd.read_csv(folder / "rmtfl.csv").query("selected")["feature"])
    planted = {ADNI_COLUMNS[name] for name in synthetic.PLANTED}
    return found | {"planted": len(planted), "planted_and_selected": len(planted & selected)}
