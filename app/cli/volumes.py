"""`volumes`: a person's brain volumes and percentiles, from a T1 or morphometry."""

import argparse
from dataclasses import asdict, replace
from pathlib import Path

from app.cli import common
from ml_core.anatomy.summary import describe
from ml_core.findings import InputError, Level, Topic, bearing_on
from ml_core.io.phenotypes import OLDEST_AGE
from ml_core.workflow.anatomy import measure_volumes
from ml_core.workflow.opening import open_subject


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_input_arguments(parser)
    add = parser.add_argument
    add(
        "--visit",
        dest="other_visits",
        nargs=2,
        action="append",
        default=[],
        metavar=("PATH", "AGE"),
        help="another T1 or FreeSurfer folder of this person, and their age then; may be repeated",
    )
    add("--json", action="store_true", help="print JSON")
    add("-o", "--output", type=Path, metavar="F.nii.gz", help="write the T1's labels")
    add("--overwrite", action="store_true", help="replace the output file")


def run(arguments: argparse.Namespace) -> int:
    visits = tuple((Path(path), _age(age)) for path, age in arguments.other_visits)
    inputs, output = replace(common.inputs_from(arguments), visits=visits), arguments.output
    if output:
        if not output.name.lower().endswith((".nii", ".nii.gz")):
            raise InputError(f"The labels are an image, so {output} must end in .nii or .nii.gz.")
        common.check_output(output, inputs, overwrite=arguments.overwrite)
    with common.progress_bar() as progress:
        subject = open_subject(inputs, progress.part(0, 0.03))
        subject = measure_volumes(subject, progress.part(0.03, 1))
    anatomy, segmentation = subject.anatomy, subject.segmentation
    doubts = bearing_on(subject.findings, [Topic.ANATOMY])
    if anatomy is None and not any(each.level is Level.ERROR for each in doubts):
        raise InputError(
            f"{inputs.path.name} has no volumes: give a T1, the output of FreeSurfer, FastSurfer "
            "or SynthSeg, or a table of brain measures."
        )
    if output and segmentation:  # even if it failed, to show why
        segmentation.save(output, overwrite=arguments.overwrite)
    elif output and anatomy:
        raise InputError("These volumes come from a file, so there are no labels to write.")
    findings = dict.fromkeys((*subject.findings, *(anatomy.findings if anatomy else ())))
    if arguments.json:
        measured = anatomy.to_json() if anatomy else {"head_size_ml": None, "volumes": {}}
        person = {"subject": subject.name, "age": subject.age, "sex": subject.sex}
        common.print_json(person | measured | {"findings": list(map(asdict, findings))})
    else:
        print(describe(anatomy) if anatomy else "No volumes can be given.")
        common.print_findings(findings)
    return 0


def _age(text: str) -> float:
    try:
        return common.number_between(0, OLDEST_AGE)(text)
    except (ValueError, argparse.ArgumentTypeError):
        raise InputError(f"--visit takes a path and an age in years, not {text}.") from None
