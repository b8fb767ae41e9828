"""`train`: a calibrated model with its card, from a cohort."""

import argparse
from pathlib import Path

from app.cli import common, learning
from ml_core.models.registry import MODELS
from ml_core.training.cohorts import train_on_cohort
from ml_core.training.dataset import read_people
from ml_core.training.shifts import shifted_pairs
from ml_core.training.terms import TERMS, UNSTATED_TERMS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=str.lower, choices=MODELS)
    learning.add_arguments(parser)
    parser.add_argument(
        "--terms",
        default=UNSTATED_TERMS,
        help=f"the data's terms, for the card: a sentence, or one of {', '.join(TERMS)}",
    )
    parser.add_argument(
        "--drawings",
        type=common.whole_number_from(1),
        default=1,
        metavar="N",
        help="without sites, how often the folds behind the record are drawn",
    )
    parser.add_argument(
        "--shift-scan",
        dest="shift_scans",
        type=Path,
        action="append",
        metavar="SCAN",
        help="any BOLD run: the model ignores what shifting its atlas changes; may be repeated",
    )


def run(arguments: argparse.Namespace) -> int:
    learning.check_output(arguments)
    estimator = learning.estimator_from(arguments)
    people = read_people(estimator, arguments.cohorts, common.print_findings)
    with common.progress_bar() as progress:
        if scans := arguments.shift_scans:
            estimator.ignore_shifts(shifted_pairs(scans, estimator.name, progress.part(0, 0)))
        model, dataset = train_on_cohort(
            estimator,
            people,
            progress,
            recipe=arguments.recipe + (", with changes" if arguments.settings else ""),
            cohort_name=arguments.population,
            terms=TERMS.get(arguments.terms, arguments.terms),
            drawings=arguments.drawings,
        )
    model.save(arguments.output)
    learning.print_left_out(dataset.left_out)
    print(model.card.record.sentence())
    return 0
