"""`network`: a seed correlation map, by default of the default mode network."""

import argparse

from app.cli import common
from ml_core.findings import InputError
from ml_core.regions import PCC_MM
from ml_core.workflow.extracting import write_seed_map


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_input_arguments(parser)
    common.add_output_argument(parser, "F.nii.gz")
    parser.add_argument(
        "--seed",
        type=common.number_between(-200, 200),
        nargs=3,
        metavar=("X", "Y", "Z"),
        default=PCC_MM,
        help="its centre in MNI millimetres (default: the posterior cingulate)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the output file")


def run(arguments: argparse.Namespace) -> int:
    inputs, output = common.inputs_from(arguments), arguments.output
    if not output.name.lower().endswith((".nii", ".nii.gz")):
        raise InputError(f"The map is a NIfTI image, so {output} must end in .nii.gz or .nii.")
    common.check_output(output, inputs, overwrite=arguments.overwrite)
    with common.progress_bar() as progress:
        findings = write_seed_map(
            inputs, arguments.seed, output, progress, overwrite=arguments.overwrite
        )
    common.print_findings(findings)
    return 0
