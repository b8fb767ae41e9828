"""`evaluate`: figures, predictions and plots, of a method in folds or of a finished model."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from app.cli import common, learning
from ml_core.evaluation.protocol import Protocol
from ml_core.files import written_atomically
from ml_core.findings import InputError
from ml_core.models.registry import MODELS, model_named
from ml_core.training.cohorts import evaluate_on_cohort
from ml_core.training.dataset import read_people
from ml_core.training.evaluate import Evaluation
from ml_core.training.external import evaluate_stored
from ml_core.training.train import two_labels

_HEADLINES = ("auc", "balanced_accuracy", "accuracy", "calibration_error")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL|DIR", help=f"{', '.join(MODELS)}, or a folder from `train`"
    )
    learning.add_arguments(parser)
    parser.add_argument(
        "--protocol",
        type=Protocol,
        choices=list(Protocol),
        help="kfold by default; external, the only one for a folder, scores the model as it is",
    )
    parser.add_argument("--folds", type=common.whole_number_from(2), default=10, metavar="K")


def run(arguments: argparse.Namespace) -> int:
    learning.check_output(arguments)
    is_method = arguments.model.lower() in MODELS and arguments.protocol is not Protocol.EXTERNAL
    with written_atomically(arguments.output) as folder:
        folder.mkdir()
        evaluation = _in_folds(arguments) if is_method else _as_it_is(arguments, folder)
        evaluation.write(folder)
    learning.print_left_out(evaluation.metrics["left_out"])
    _print_figures(evaluation.metrics)
    return 0


def _in_folds(arguments: argparse.Namespace) -> Evaluation:
    estimator = learning.estimator_from(arguments)
    people = read_people(estimator, arguments.cohorts, common.print_findings)
    protocol = arguments.protocol or Protocol.KFOLD
    with common.progress_bar() as progress:
        return evaluate_on_cohort(estimator, people, protocol, arguments.folds, progress)


def _as_it_is(arguments: argparse.Namespace, folder: Path) -> Evaluation:
    name = model_named(arguments.model)
    refits = arguments.protocol not in (None, Protocol.EXTERNAL)
    if refits or arguments.settings or arguments.recipe != "shipped":
        raise InputError("A finished model is scored as it is: it takes no folds or settings.")
    classes, population = two_labels(arguments.classes), arguments.population
    with common.progress_bar() as progress:
        evaluation, model = evaluate_stored(
            name, arguments.cohorts, classes, population, progress, common.print_findings
        )
    if population:
        model.save(folder / "model")
    return evaluation


def _print_figures(metrics: Mapping[str, Any]) -> None:
    print(f"{metrics['model']}, {metrics['n']} people, {metrics['protocol']}")
    for name in (name for name in _HEADLINES if metrics[name] is not None):
        low, high = metrics["intervals"][name]
        print(f"{name:<18} {metrics[name]:.3f} ({low:.3f} to {high:.3f})")
    for group in metrics.get("by_label", {}).values():
        against = f"; AUC against them {group['auc']:.3f}" if group["auc"] is not None else ""
        print(
            f"{group['title']}, {group['n']} people: {group['read_affected']:.0%} read as "
            f"affected, {group['read_unaffected']:.0%} as unaffected{against}"
        )
    if known := metrics.get("training_rows"):
        print(f"{known} rows were in the training data, and count with their held-out answers.")
