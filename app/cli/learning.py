"""What `train` and `evaluate` share: the model, its settings and the cohort."""

import argparse
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from app.cli import common
from ml_core.files import refuse_existing, refuse_unwritable
from ml_core.models.contract import Estimator
from ml_core.training.train import make_estimator


def add_cohort_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cohorts",
        metavar="COHORT",
        type=Path,
        nargs="+",
        help="a table or BIDS folder; rows with the same subject are one person",
    )
    common.add_output_argument(parser, "DIR")
    parser.add_argument("--seed", type=common.whole_number_from(0), default=0, metavar="N")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cohort_arguments(parser)
    parser.add_argument("--population", default="", help="the cohort's name, for the card")
    parser.add_argument(
        "--classes",
        nargs=2,
        default=(),
        metavar=("UNAFFECTED", "AFFECTED"),
        help="any two labels of the column `diagnosis`; other rows are left out",
    )
    parser.add_argument(
        "--recipe", default="shipped", help="shipped (the default), settled or paper"
    )
    parser.add_argument(
        "--set",
        dest="settings",
        metavar="NAME=VALUE",
        type=_setting,
        action="append",
        default=[],
        help="replace one of the recipe's settings; may be repeated",
    )


def check_output(arguments: argparse.Namespace) -> None:
    refuse_existing(arguments.output)
    refuse_unwritable(arguments.output)


def estimator_from(arguments: argparse.Namespace) -> Estimator[Any]:
    name, settings = arguments.model.lower(), dict(arguments.settings)
    return make_estimator(name, arguments.recipe, settings, arguments.seed, arguments.classes)


def print_left_out(left_out: Mapping[str, str]) -> None:
    for row, reason in left_out.items():
        print(f"Left out {row}: {reason}", file=sys.stderr)


def _setting(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text} is not NAME=VALUE")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
