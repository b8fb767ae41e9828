"""`batch`: quality and the models' answers for every run of a study."""

import argparse
import sys
from pathlib import Path

from app.cli import common
from ml_core.cohort.batch import run_batch
from ml_core.cohort.folder import RESULTS
from ml_core.cohort.study import read_study
from ml_core.findings import InputError
from ml_core.models.result import RESEARCH_NOTICE

SOME_FAILED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cohort", metavar="COHORT", type=Path, help="a BIDS folder, a folder of scans, or a table"
    )
    common.add_output_argument(parser, "DIR")
    common.add_model_argument(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask cluster")
    parser.add_argument(
        "--workers",
        type=common.whole_number_from(1),
        metavar="N",
        help="local worker processes (default: one a core, as far as memory allows)",
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.scheduler is not None and arguments.workers:
        raise InputError("--workers sizes the local cluster, so it cannot go with --scheduler.")
    study = read_study(arguments.cohort)
    with common.progress_bar(time_left=False) as progress:
        summary = run_batch(
            study,
            arguments.output,
            common.models_from(arguments),
            progress,
            scheduler=arguments.scheduler,
            workers=arguments.workers,
        )
    common.print_findings(summary.findings)
    counts = summary.counts
    print(
        f"{counts.computed:,} computed, {counts.reused:,} reused, {counts.failed:,} failed: "
        f"see {arguments.output / RESULTS}. {RESEARCH_NOTICE}",
        file=sys.stderr,
    )
    return SOME_FAILED if counts.failed else 0
