"""`report`: one person's report as a PDF, alone or inside a DICOM object."""

import argparse
import sys
from dataclasses import replace

from app.cli import common
from ml_core.cohort.ratings import Grade
from ml_core.findings import InputError
from ml_core.models.conditions import AUTISM
from ml_core.models.registry import MODELS
from ml_core.report import Draft, Section
from ml_core.workflow.analysis import analyse
from ml_core.workflow.classifying import load_model
from ml_core.workflow.opening import open_subject


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_input_arguments(parser)
    common.add_output_argument(parser, "F.pdf|F.dcm")
    common.add_model_argument(parser)
    add = parser.add_argument
    add(
        "--sections",
        nargs="+",
        action="extend",
        type=str.lower,
        choices=[section.value for section in Section],
        metavar="NAME",
        help=f"from {', '.join(Section)} (default: those that suit the person)",
    )
    add("--indication", default="", metavar="TEXT", help="why the scan was asked for")
    add("--impression", metavar="TEXT", help="the reviewer's words, in place of the program's")
    add("--signed-by", metavar="NAME", help="sign the report under this name")
    add("--note", default="", metavar="TEXT", help="the reviewer's note")
    add("--rating", type=str.lower, choices=[grade.value for grade in Grade])
    add("--anonymous", action="store_true", help="leave out names and free text")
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
    if arguments.quality_only and (arguments.models or arguments.sections):
        raise InputError("--quality-only cannot go with --model or --sections.")
    if arguments.signed_by is not None and not arguments.signed_by.strip():
        raise InputError("--signed-by needs a name.")
    common.check_output(output, inputs, overwrite=arguments.overwrite)
    for folder in (model for model in models if model not in MODELS):
        load_model(folder)  # a damaged folder is bad input

    from PySide6.QtWidgets import QApplication

    from app.report.contents import QUALITY_ONLY, Contents, default_sections, section_of, why_not
    from app.report.document import DICOM_SUFFIX, compose, why_not_dicom

    chosen = QUALITY_ONLY if arguments.quality_only else arguments.sections
    of_models = {section_of(model) for model in arguments.models or ()}
    if chosen and (missing := sorted(of_models - set(chosen))):
        raise InputError(f"--model needs {missing[0]} among --sections.")
    with common.progress_bar() as progress:
        subject = open_subject(inputs, progress.part(0, 0.1))
        if arguments.quality_only and subject.quality is None:
            raise InputError("Quality is measured on a run or a regional series, not on this.")
        is_dicom = output.suffix.lower() == DICOM_SUFFIX
        if is_dicom and (reason := why_not_dicom(subject, anonymous=anonymous)):
            raise InputError(reason)
        if not chosen:
            chosen = set(default_sections(subject))
            if of_models:
                asked = {each for each in of_models if not why_not(each, subject)}
                chosen = chosen - {Section.AUTISM, Section.SEVERITY} | asked
        sections = tuple(each for each in Section if each in chosen)
        radiological = arguments.radiological
        contents = Contents(
            subject,
            {},
            Draft(arguments.indication, arguments.impression, sections=sections),
            note=arguments.note,
            grade=arguments.rating and Grade(arguments.rating),
            anonymous=anonymous,
            radiological=bool(subject.dicom_study) if radiological is None else radiological,
        )
        subject, results = analyse(
            subject,
            contents.wanted(models),
            progress.part(0.1, 1),
            needs=contents.needs,
            priors={AUTISM.name: arguments.prior} | common.priors_from(arguments),
        )
    if QApplication.instance() is None:
        # Only on Linux does Qt find the system's fonts without the system's platform.
        QApplication(
            ["boldscope", *(["-platform", "offscreen"] if sys.platform == "linux" else [])]
        )
    document = compose(replace(contents, subject=subject, results=results), arguments.signed_by)
    document.write(output, overwrite=arguments.overwrite)
    return 0
