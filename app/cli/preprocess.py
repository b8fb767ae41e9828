"""`preprocess`: a raw run, or every run of a study, to BIDS derivatives."""

import argparse
from dataclasses import replace

from app.cli import common, studies
from ml_core.cohort.settings import read_settings
from ml_core.preprocess.settings import PRESETS, SLICE_ORDERS
from ml_core.workflow.preparing import preprocess_subject

_SETTINGS = ("drop_volumes", "slice_order", "grid", "smoothing_mm", "qmft")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_input_arguments(parser)
    common.add_output_argument(parser, "DIR")
    add = parser.add_argument_group("steps (each option overrides the preset)").add_argument
    add("--preset", choices=PRESETS, help="the steps of one paper")
    add("--drop-volumes", type=int, metavar="N", help="how many to drop from the start")
    add("--slice-order", choices=SLICE_ORDERS, help="in place of the scan's slice times, if any")
    add("--grid", choices=("3mm", "2mm"), help="the voxel size in MNI space")
    add("--smoothing", dest="smoothing_mm", type=float, metavar="MM", help="the kernel's FWHM")
    add("--qmft", action=argparse.BooleanOptionalAction, help="write a denoised run too")
    studies.add_worker_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    given = {name: value for name in _SETTINGS if (value := getattr(arguments, name)) is not None}
    if studies.is_study(arguments):
        stored = read_settings(arguments.path)
        steps = stored.preprocessing
        if arguments.preset:
            steps = replace(PRESETS[arguments.preset], slice_order=steps.slice_order)
        changed = replace(stored, preprocessing=replace(steps, **given))
        return studies.export(arguments, changed, signals=False)
    settings = replace(PRESETS[arguments.preset or "default"], **given)
    with common.progress_bar() as progress:
        inputs = common.inputs_from(arguments)
        subject = preprocess_subject(inputs, settings, progress, arguments.output)
    assert subject.derivatives and subject.quality
    common.print_findings(subject.with_findings(subject.quality.reasons).findings)
    print(subject.derivatives.bold, subject.derivatives.confounds, sep="\n")
    return 0
