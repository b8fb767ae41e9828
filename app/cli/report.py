"""`report`: one person's report as a PDF."""

import argparse
import sys

from app.cli import common
from app.cli.classify import classified
from ml_core.cohort.ratings import Grade
from ml_core.findings import InputError
from ml_core.models.conditions import AUTISM


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_input_arguments(parser)
    common.add_output_argument(parser, "F.pdf")
    common.add_model_argument(parser)
    add = parser.add_argument
    add("--note", default="", metavar="TEXT", help="the reviewer's note")
    add("--rating", type=str.lower, choices=[grade.value for grade in Grade])
    add("--anonymous", action="store_true", help="leave out names, paths and the note")
    add("--radiological", action="store_true", help="draw the person's left on the right")
    add(
        "--prior",
        type=common.number_between(0.0001, 0.9999),
        default=AUTISM.prior,
        metavar="SHARE",
        help="how common autism is among the people you see (default: %(default)s)",
    )
    add("--overwrite", action="store_true", help="replace the output if it exists")


def run(arguments: argparse.Namespace) -> int:
    inputs, models = common.inputs_from(arguments), common.models_from(arguments)
    if arguments.output.suffix.lower() != ".pdf":
        raise InputError(f"The report is a PDF, so {arguments.output} must end in .pdf.")
    common.check_output(arguments.output, inputs, overwrite=arguments.overwrite)
    subject, results = classified(inputs, models)

    from PySide6.QtGui import QGuiApplication

    from app.report.contents import Contents
    from app.report.pdf import write_report

    if QGuiApplication.instance() is None:
        # Only on Linux does Qt find the system's fonts without the system's platform.
        QGuiApplication(["boldscope", *["-platform", "offscreen"] * (sys.platform == "linux")])
    contents = Contents(
        subject,
        dict(zip(models, results, strict=True)),
        note=arguments.note,
        grade=arguments.rating and Grade(arguments.rating),
        anonymous=arguments.anonymous,
        prior=arguments.prior,
        radiological=arguments.radiological,
    )
    write_report(contents, arguments.output, overwrite=arguments.overwrite)
    return 0
