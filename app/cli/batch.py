"""`batch`: quality and the models' answers for every run of a study."""

import argparse
import sys
from pathlib import Path

from app.cli import common, studies
from ml_core.cohort.batch import run_batch
from ml_core.cohort.folder import QUALITY, RESULTS
from ml_core.cohort.study import read_study
from ml_core.findings import InputError
from ml_core.models.result import RESEARCH_NOTICE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cohort", metavar="COHORT", type=Path, help="a BIDS folder, a folder of scans, or a table"
    )
    common.add_output_argument(parser, "DIR")
    common.add_model_argument(parser)
    common.add_prior_argument(parser)
    parser.add_argument("--quality-only", action="store_true", help="run no model")
    studies.add_worker_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    studies.check_workers(arguments)
    if arguments.quality_only and arguments.models:
        raise InputError("--quality-only runs no model, so it cannot go with --model.")
    study = read_study(arguments.cohort)
    with common.progress_bar(time_left=False) as progress:
        summary = run_batch(
            study,
            arguments.output,
            [] if arguments.quality_only else common.models_from(arguments),
            progress,
            priors=common.priors_from(arguments),
            scheduler=arguments.scheduler,
            workers=arguments.workers,
        )
    common.print_findings(summary.findings)
    if summary.qc_fc:
        print(summary.qc_fc.sentence(), file=sys.stderr)
    counts, table = summary.counts, QUALITY if arguments.quality_only else RESULTS
    print(
        f"{counts}: see {arguments.output / table}. {RESEARCH_NOTICE}",
        file=sys.stderr,
    )
    return studies.SOME_FAILED if counts.failed else 0
