"""`signals`: the regional time series as a table."""

import argparse

from app.cli import common
from ml_core.findings import InputError
from ml_core.workflow.extracting import cleaned_series, raw_series, write_series

_TEXT_SUFFIXES = (".tsv", ".csv", ".txt")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_input_arguments(parser)
    common.add_output_argument(parser, "F.tsv")
    parser.add_argument("--raw", action="store_true", help="plain means of every volume")
    parser.add_argument("--overwrite", action="store_true", help="replace the output file")


def run(arguments: argparse.Namespace) -> int:
    inputs = common.inputs_from(arguments)
    if arguments.output.suffix.lower() not in _TEXT_SUFFIXES:
        raise InputError(
            f"The table is text, so {arguments.output} must end in .tsv, .csv or .txt."
        )
    common.check_output(arguments.output, inputs, overwrite=arguments.overwrite)
    with common.progress_bar() as progress:
        series = (raw_series if arguments.raw else cleaned_series)(inputs, progress)
    write_series(series, arguments.output, overwrite=arguments.overwrite)
    common.print_findings(series.findings)
    return 0
