"""`train`: a calibrated model with its card, from a cohort."""

import argparse

from app.cli import common, learning
from ml_core.models.consensus.estimator import Consensus
from ml_core.training.dataset import load_dataset, read_people
from ml_core.training.stacking import train_consensus
from ml_core.training.terms import TERMS, UNSTATED_TERMS
from ml_core.training.train import train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    learning.add_arguments(parser)
    parser.add_argument("--population", default="", help="the cohort's name, for the card")
    parser.add_argument(
        "--terms",
        default=UNSTATED_TERMS,
        help=f"the data's terms, for the card: a sentence, or one of {', '.join(TERMS)}",
    )


def run(arguments: argparse.Namespace) -> int:
    estimator = learning.estimator_from(arguments)
    people = read_people(estimator, arguments.cohorts, common.print_findings)
    card = {
        "recipe": f"{arguments.recipe}, with changes" if arguments.settings else arguments.recipe,
        "cohort_name": arguments.population,
        "terms": TERMS.get(arguments.terms, arguments.terms),
    }
    with common.progress_bar() as progress:
        if isinstance(estimator, Consensus):
            model, dataset = train_consensus(estimator, people, progress, **card)
        else:
            dataset = load_dataset(estimator, people, progress.part(0, 0.2))
            model = train(estimator, dataset, progress.part(0.2, 1), **card)
    model.save(arguments.output)
    learning.print_left_out(dataset)
    print(model.card.record.sentence())
    return 0
