"""The paper's comparison of six classifiers behind rMTFL and PCA."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_fscore_support

from ml_core.arrays import Floats, Integers
from ml_core.evaluation import plots, splits
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.metrics import Predictions, point_summary
from ml_core.findings import InputError
from ml_core.io.tables.frames import write_table
from ml_core.models.severity.classifier import KEPT_VARIANCE, KINDS, Training, principal_axes
from ml_core.models.severity.columns import every_name
from ml_core.models.severity.fitting import GraderFit, fit_grader
from ml_core.models.severity.measures import COVARIATES, BrainMeasures
from ml_core.progress import Progress
from ml_core.training.dataset import Dataset


def compare_classifiers(
    dataset: Dataset[BrainMeasures],
    fold_count: int,
    steps: int,
    seed: int,
    folder: Path,
    progress: Progress,
) -> None:
    """In folds by person, and on one 80/20 split scored with and without its training rows."""
    people, everyone = dataset.people, np.arange(len(dataset.people))
    folds = splits.by_person(people, fold_count, seed)
    split = splits.by_person(people, 5, seed)[0]
    logs = np.empty((len(folds) + 1, len(KINDS), len(people), len(people.classes)))
    for number, (fold, part) in enumerate(progress.parts([*folds, split])):
        fitted = fitted_on(dataset.take(fold.train), seed, part.part(0, 0.5))
        rows = fitted.grader.columns.standardised(dataset.features)
        for kind, name in enumerate(KINDS):
            training = Training(name, steps, seed, balanced=False)
            classifier = fitted.classifier(training, part.part(0.5 if kind == 0 else 1, 1))
            logs[number, kind] = classifier.log_probabilities(rows)
    held_out = np.empty(logs.shape[1:])
    for own, fold in zip(logs, folds, strict=False):
        held_out[:, fold.test] = own[:, fold.test]
    table = [
        *_rows(f"{fold_count} folds by person", people, held_out, everyone),
        *_rows("80/20, the 20% held out", people, logs[-1], split.test),
        *_rows("80/20, training rows included", people, logs[-1], everyone),
    ]
    write_table(pd.DataFrame(table).round(3), folder / "classifiers.csv")
    _draw(people, held_out, folder / "classifiers.png")


def fitted_on(dataset: Dataset[BrainMeasures], seed: int, progress: Progress) -> GraderFit:
    brains = dataset.features
    fitted = fit_grader(every_name(brains), brains, dataset.people, None, seed, progress)
    if fitted is None:
        raise InputError("Too few people have the same brain measures to learn from.")
    return fitted


def describe_reduction(fitted: GraderFit, folder: Path) -> dict[str, Any]:
    """What rMTFL and PCA keep of the whole cohort."""
    weights, rows = fitted.weights, fitted.solver.rows
    names = [*fitted.grader.columns.names, *COVARIATES]
    tasks = [f"task_{number + 1}" for number in range(weights.total.shape[1])]
    table = pd.DataFrame(weights.total.round(4), columns=tasks)
    table.insert(0, "selected", weights.selected)
    table.insert(0, "feature", names)
    write_table(table, folder / "rmtfl.csv")

    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    components = {}
    for label, kept in (("all", np.ones(len(names), bool)), ("selected", weights.selected)):
        variances = np.linalg.svd(rows[:, kept] - rows[:, kept].mean(axis=0), compute_uv=False) ** 2
        shares = variances.cumsum() / variances.sum()
        axes.plot(1 + np.arange(len(shares)), shares, label=f"{label} features ({kept.sum()})")
        components[f"components_of_{label}"] = principal_axes(rows, kept).shape[1]
    axes.axhline(KEPT_VARIANCE, color="0.7", linewidth=1)
    axes.set(xlabel="Principal components", ylabel="Share of the variance")
    axes.legend()
    figure.savefig(folder / "pca.png", dpi=120)
    return {
        "measures": len(fitted.grader.columns.names),
        "tasks": len(tasks),
        "outlying_tasks": int(weights.outlying.any(axis=0).sum()),
        "selected": int(weights.selected.sum()),
    } | components


def _rows(
    protocol: str, people: LabelledCohort, logs: Floats, rows: Integers
) -> Iterator[dict[str, Any]]:
    """The classifiers' own decisions, as in the paper: not weighted by class."""
    for kind, own in zip(KINDS, logs, strict=True):
        predictions = Predictions(people, own, np.exp(own)).take(rows)
        found, tested = point_summary(predictions), predictions.people
        precisions, sensitivities, *_ = precision_recall_fscore_support(
            tested.labels,
            own[rows].argmax(axis=1),
            labels=range(len(people.classes)),
            sample_weight=tested.weights,
            zero_division=np.nan,
        )
        row = {"protocol": protocol, "classifier": kind}
        row |= {name: found[name] for name in ("n", "accuracy", "balanced_accuracy", "auc")}
        row["always_commonest"] = np.bincount(tested.labels, tested.weights).max() / found["n"]
        for measure, values in (("sensitivity", sensitivities), ("precision", precisions)):
            row |= {f"{measure}_{c}": v for c, v in zip(people.classes, values, strict=True)}
        yield row


def _draw(people: LabelledCohort, logs: Floats, path: Path) -> None:
    figure = Figure(figsize=(6.5 * len(KINDS), 10), layout="constrained")
    for (above, below), kind, own in zip(
        figure.subplots(2, len(KINDS)).T, KINDS, logs, strict=True
    ):
        predictions = Predictions(people, own, np.exp(own))
        plots.draw_confusion(above, predictions)
        above.set(title=kind, xlabel="Decision")
        plots.draw_roc(below, predictions)
    figure.savefig(path, dpi=70)
