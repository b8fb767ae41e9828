"""`network`: the strength of a person's networks, and a seed correlation map."""

import argparse
import sys
from pathlib import Path

from app import wording
from app.cli import common
from ml_core.findings import InputError
from ml_core.regions import PCC_MM
from ml_core.signals.cleaning import STRATEGIES
from ml_core.workflow.denoising import seed_mapper
from ml_core.workflow.extracting import open_in_mni_space, write_mni_image
from ml_core.workflow.networks import measure_networks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_input_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the strengths as JSON")
    parser.add_argument("-o", "--output", type=Path, metavar="F.nii.gz", help="write a seed's map")
    parser.add_argument(
        "--seed",
        type=common.number_between(-200, 200),
        nargs=3,
        metavar=("X", "Y", "Z"),
        help="the map's seed, in MNI millimetres (default: the posterior cingulate)",
    )
    parser.add_argument("--strategy", type=str.lower, choices=STRATEGIES, help="to denoise the map")
    parser.add_argument("--overwrite", action="store_true", help="replace the output file")


def run(arguments: argparse.Namespace) -> int:
    inputs, output = common.inputs_from(arguments), arguments.output
    if output is None and (arguments.seed or arguments.strategy):
        raise InputError("--seed and --strategy change only the map, so name its file with -o.")
    if output is not None:
        if not output.name.lower().endswith((".nii", ".nii.gz")):
            raise InputError(f"The map is a NIfTI image, so {output} must end in .nii.gz or .nii.")
        common.check_output(output, inputs, overwrite=arguments.overwrite)
    with common.progress_bar() as progress:
        subject = open_in_mni_space(inputs, progress.part(0, 0.9))
        if output is not None:
            mapper = seed_mapper(subject, progress.part(0.9, 1), strategy=arguments.strategy)
            image = mapper.to_nibabel(arguments.seed or PCC_MM)
            write_mni_image(image, output, overwrite=arguments.overwrite)
    common.print_findings(subject.findings)
    if output is not None and not arguments.json:
        return 0
    networks = measure_networks(subject)
    if networks.reason:
        print(f"No network could be measured. {networks.reason}", file=sys.stderr)
    for result in networks.by_name.values():
        if not arguments.json:
            print(wording.network_sentence(result))
        elif result.reason:
            print(f"{result.network.title}: no percentile. {result.reason}", file=sys.stderr)
    if arguments.json:
        common.print_json(networks.to_json())
    return 0
