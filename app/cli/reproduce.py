"""`reproduce`: every experiment of one paper, or the norms of network strength."""

import argparse
import importlib

from app.cli import common, learning
from ml_core.files import written_atomically

PAPERS = ("mcnne", "pft", "severity", "csldsvr", "networks")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paper", metavar="PAPER", type=str.lower, choices=PAPERS)
    learning.add_cohort_arguments(parser)
    parser.add_argument("--quick", action="store_true", help="a smaller run, to see that it works")


def run(arguments: argparse.Namespace) -> int:
    with written_atomically(arguments.output) as folder, common.progress_bar() as progress:
        folder.mkdir()
        importlib.import_module(f"ml_core.experiments.{arguments.paper}").reproduce(
            arguments.cohorts, folder, quick=arguments.quick, seed=arguments.seed, progress=progress
        )
    print(*sorted(arguments.output.iterdir()), sep="\n")
    return 0
