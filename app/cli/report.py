"""`report`: one person's report as a PDF, alone or inside a DICOM object."""

import argparse
import sys

from app.cli import common
from ml_core.cohort.ratings import Grade
from ml_core.findings import InputError
from ml_core.models.conditions import AUTISM
from ml_core.models.registry import MODELS
from ml_core.workflow.classifying import load_model
from ml_core.workflow.opening import open_subject


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_input_arguments(parser)
    common.add_output_argument(parser, "F.pdf|F.dcm")
    common.add_model_argument(parser)
    add = parser.add_argument
    add("--note", default="", metavar="TEXT", help="the reviewer's note")
    add("--rating", type=str.lower, choices=[grade.value for grade in Grade])
    add("--anonymous", action="store_true", help="leave out names, paths and the note")
    add("--quality-only", action="store_true", help="every check and its pictures, and no model")
    add(
        "--radiological",
        action=argparse.BooleanOptionalAction,
        help="draw the person's left on the right (default: for DICOM only)",
    )
    add(
        "--prior",
        type=common.number_between(0.0001, 0.9999),
        default=AUTISM.prior,
        metavar="SHARE",
        help="how common autism is among the people you see (default: %(default)s)",
    )
    common.add_prior_argument(parser)
    add("--overwrite", action="store_true", help="replace the output if it exists")


def run(arguments: argparse.Namespace) -> int:
    inputs, models = common.inputs_from(arguments), common.models_from(arguments)
    output, anonymous = arguments.output, arguments.anonymous
    if output.suffix.lower() not in (".pdf", ".dcm"):
        raise InputError(f"The report is a PDF, so {output} must end in .pdf, or .dcm for DICOM.")
    if arguments.quality_only and arguments.models:
        raise InputError("--quality-only runs no model, so it cannot go with --model.")
    common.check_output(output, inputs, overwrite=arguments.overwrite)
    for folder in (model for model in models if model not in MODELS):
        load_model(folder)  # a damaged folder is bad input

    from PySide6.QtGui import QGuiApplication

    from app.report.contents import Contents
    from app.report.pdf import check_contents, write_report

    with common.progress_bar() as progress:
        subject = open_subject(inputs, progress.part(0, 0.1))
        chosen = arguments.radiological
        contents = Contents(
            subject,
            {},
            note=arguments.note,
            grade=arguments.rating and Grade(arguments.rating),
            anonymous=anonymous,
            quality_only=arguments.quality_only,
            radiological=bool(subject.dicom_study) if chosen is None else chosen,
        )
        check_contents(contents, output)
        priors = {AUTISM.name: arguments.prior} | common.priors_from(arguments)
        contents = contents.analysed(models, priors, progress.part(0.1, 1))
    if QGuiApplication.instance() is None:
        # Only on Linux does Qt find the system's fonts without the system's platform.
        QGuiApplication(["boldscope", *["-platform", "offscreen"] * (sys.platform == "linux")])
    write_report(contents, output, overwrite=arguments.overwrite)
    return 0
