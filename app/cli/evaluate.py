"""`evaluate`: figures, predictions and plots under a protocol."""

import argparse

from app.cli import common, learning
from ml_core.evaluation.protocol import Protocol
from ml_core.models.consensus.estimator import Consensus
from ml_core.training.dataset import load_dataset, read_people
from ml_core.training.evaluate import evaluate, folds_for
from ml_core.training.stacking import evaluate_consensus

_HEADLINES = ("auc", "balanced_accuracy", "accuracy", "calibration_error")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    learning.add_arguments(parser)
    parser.add_argument("--protocol", type=Protocol, choices=list(Protocol), default=Protocol.KFOLD)
    parser.add_argument("--folds", type=common.whole_number_from(2), default=10, metavar="K")


def run(arguments: argparse.Namespace) -> int:
    estimator = learning.estimator_from(arguments)
    people = read_people(estimator, arguments.cohorts, common.print_findings)
    protocol, folds = arguments.protocol, arguments.folds
    folds_for(people, protocol, folds, estimator.seed)  # refuses before the cohort is read
    with common.progress_bar() as progress:
        if isinstance(estimator, Consensus):
            evaluation, dataset = evaluate_consensus(estimator, people, protocol, folds, progress)
        else:
            dataset = load_dataset(estimator, people, progress.part(0, 0.2))
            evaluation = evaluate(estimator, dataset, protocol, folds, progress.part(0.2, 1))
    evaluation.save(arguments.output)
    learning.print_left_out(dataset)
    metrics = evaluation.metrics
    print(f"{metrics['model']}, {metrics['n']} people, {metrics['protocol']}")
    for name in (name for name in _HEADLINES if metrics[name] is not None):
        low, high = metrics["intervals"][name]
        print(f"{name:<18} {metrics[name]:.3f} ({low:.3f} to {high:.3f})")
    return 0
