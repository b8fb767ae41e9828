"""The PFT paper's tables, each split by image and by person, with true and shuffled labels."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ml_core.arrays import Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.experiments.pft.classifiers import NEAREST, PLAIN_CNN, classifiers
from ml_core.experiments.summaries import mean_and_sd
from ml_core.findings import InputError
from ml_core.io.tables.frames import write_table
from ml_core.models.contract import CannotJudge
from ml_core.models.pft.estimator import PAPER, PAPER_PEOPLE, Pft
from ml_core.models.pft.leak import LABELLINGS, SPLITS, Classifier, Pictures
from ml_core.models.pft.scalograms import TRANSFORMS
from ml_core.models.pft.vote import balanced_sample
from ml_core.models.screening import refuse_for_training
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.training.dataset import open_rows, read_people

_KEYS = ["transform", "classifier", "protocol", "split", "labels"]
_HOLDOUT = "70/30"
_FOLD_COUNTS = (5, 10, 15, 20)
_QUICK_PEOPLE = 6


def reproduce(
    cohorts: Sequence[Path], folder: Path, *, quick: bool, seed: int, progress: Progress
) -> None:
    """On 41 people of each class, as in the paper, drawn at random."""
    estimator = Pft(seed=seed, **PAPER)
    count, repeats, epochs = (_QUICK_PEOPLE, 1, 2) if quick else (PAPER_PEOPLE, 20, 20)
    people, runs = _sample(estimator, read_people(estimator, cohorts), count, progress.part(0, 0.1))
    pictures = Pictures.of([signals.shape[1] for signals, _ in runs], people.labels)

    rows: list[dict[str, Any]] = []
    for transform, part in progress.part(0.1, 1).parts(list(TRANSFORMS)):
        scalograms = replace(estimator.scalograms, transform=transform)
        passing = part.part(0, 0.5).each(runs, "Passing scalograms through DenseNet")
        maps = np.concatenate([scalograms.maps(*run, SILENT) for run in passing])
        trials = _trials(
            classifiers(maps, epochs, seed), pictures, repeats, seed, part.part(0.5, 1)
        )
        del maps
        rows += [{"transform": transform.upper()} | row for row in trials]

    summary = mean_and_sd(pd.DataFrame(rows), _KEYS)
    write_table(summary.round(4), folder / "summary.csv")
    write_table(pd.DataFrame(rows).round(4), folder / "trials.csv")
    write_table(people.table.filter(["subject", "site", "diagnosis"]), folder / "people.csv")
    _draw(summary[summary["protocol"] == _HOLDOUT], folder / "accuracy.png")


def _sample(
    estimator: Pft, people: LabelledCohort, count: int, progress: Progress
) -> tuple[LabelledCohort, list[tuple[Floats, float]]]:
    """The people drawn among those who can be read, each with their signals and TR."""
    runs = {}
    for row, (_, subject) in enumerate(open_rows(people.table, estimator.name, progress)):
        if isinstance(subject, Subject):
            with suppress(CannotJudge):
                refuse_for_training(subject, estimator.entry.rests_on)
                signals, tr = estimator.signals(subject)
                runs[row] = signals[:, np.isfinite(signals[0])], tr
    readable = np.array(list(runs), dtype=int)
    rows = readable[balanced_sample(people.take(readable), count, estimator.seed)]
    if len(rows) < _QUICK_PEOPLE:
        raise InputError(f"Only {len(runs)} rows can be read, which are too few.")
    return people.take(rows), [runs[row] for row in rows]


def _trials(
    methods: dict[str, Classifier], pictures: Pictures, repeats: int, seed: int, progress: Progress
) -> Iterator[dict[str, Any]]:
    """Every classifier at 70/30, and the paper's best in folds too."""
    fold_counts = [count for count in _FOLD_COUNTS if count <= len(pictures.diagnoses) // 2]
    plans = [(name, None) for name in methods] + [(NEAREST, count) for count in fold_counts]
    conditions = list(product(plans, SPLITS, LABELLINGS))
    for (name, folds), split, labelling in progress.each(conditions, "Comparing classifiers"):
        times = max(repeats // 4, 1) if folds or name == PLAIN_CNN else repeats
        keys = (name, f"{folds} folds" if folds else _HOLDOUT, split, labelling)
        for trial in pictures.trials(split, labelling, times, seed, folds):
            yield dict(zip(_KEYS[1:], keys, strict=True)) | pictures.figures(methods[name], *trial)


def _draw(summary: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    panels = figure.subplots(1, len(TRANSFORMS), sharex=True, sharey=True)
    for axes, (transform, table) in zip(
        panels, summary.groupby("transform", sort=False), strict=True
    ):
        conditions = table.groupby(["split", "labels"], sort=False)
        for index, ((split, labelling), rows) in enumerate(conditions):
            axes.errorbar(
                rows["accuracy_mean"],
                np.arange(len(rows)) + 0.17 * (index - 1.5),
                xerr=rows["accuracy_std"].fillna(0),
                fmt="os^D"[index],
                label=f"split by {split}, {labelling} labels",
            )
        axes.set_yticks(range(len(rows)), rows["classifier"])
        axes.axvline(0.5, color="0.7", linewidth=1, zorder=0)
        axes.set(title=f"{transform} scalograms", xlabel="Accuracy over pictures: mean and SD")
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=120)
