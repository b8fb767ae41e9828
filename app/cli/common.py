"""What the commands share: the options of an INPUT, progress, and printing."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TextIO, get_args

from ml_core.files import refuse_existing, refuse_input, refuse_unwritable
from ml_core.findings import Finding
from ml_core.io.companions.table import COMPANIONS, companion_names
from ml_core.io.phenotypes import BEST_MMSE, OLDEST_AGE, sex_of
from ml_core.models.conditions import IMPAIRMENT
from ml_core.models.registry import MODELS, model_named
from ml_core.progress import Progress
from ml_core.subject import Subject
from ml_core.values import Inputs, Modality, Sides


def add_input_arguments(parser: argparse.ArgumentParser, *, several: bool = False) -> None:
    parser.add_argument(
        "path",
        metavar="INPUT",
        type=Path,
        nargs="*" if several else None,
        help="a scan, DICOM folder, regional series, morphometry or T1",
    )
    add = parser.add_argument_group("about the input").add_argument
    add("--tr", type=number_between(0.01, 60), metavar="SECONDS", help="the repetition time")
    add("--age", type=number_between(0, OLDEST_AGE), metavar="YEARS")
    add("--sex", type=lambda text: sex_of(text) or text, choices=("F", "M"))
    add("--mmse", type=number_between(0, BEST_MMSE), metavar="SCORE", help="a measured MMSE")
    add("--mean-fd", type=number_between(0, 100), metavar="MM", help="mean motion, if no confounds")
    for each in COMPANIONS.values():
        add(f"--{each.name}", type=Path, metavar="PATH", help=each.help)
    add("--row", help="which person or visit of a morphometry table")
    add("--series", help="which series of a DICOM folder")
    add(
        "--first-side",
        type=str.lower,
        choices=("left", "right"),
        help="the side that is stored first, for a file that does not say",
    )
    add(
        "--sides",
        type=str.lower,
        choices=get_args(Sides),
        help="whether left and right are as the file records them, where that is in doubt",
    )
    add(
        "--modality",
        type=str.lower,
        choices=(Modality.BOLD.value, Modality.T1.value),
        help="what the scan is, where its name or header misleads",
    )
    add(
        "--same-person",
        action="store_const",
        const=companion_names(),
        help="the T1 and the other companions are this person's, whatever they seem",
    )
    add(
        "--without",
        type=str.lower,
        choices=companion_names(),
        action="append",
        help="go on without this companion; may be repeated",
    )
    add(
        "--no-companions",
        dest="find_companions",
        action="store_false",
        help="do not look beside the input for companions, age or sex",
    )


def inputs_from(arguments: argparse.Namespace, path: Path | None = None) -> Inputs:
    given = {each.name: getattr(arguments, each.name, None) for each in fields(Inputs)}
    inputs = Inputs(**given | {"path": path or arguments.path})  # type: ignore[arg-type]
    return inputs.attach({name: getattr(arguments, name) for name in COMPANIONS})


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        dest="models",
        metavar="NAME|DIR",
        type=model_named,
        action="append",
        help=f"{', '.join(MODELS)}, or a folder from `train`; may be repeated (default: all)",
    )


def models_from(arguments: argparse.Namespace) -> list[str]:
    return list(dict.fromkeys(arguments.models or MODELS))


def add_prior_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--impaired-prior",
        type=number_between(0.001, 0.999),
        default=IMPAIRMENT.prior,
        metavar="SHARE",
        help="the share of the people you see whose MMSE is under 25 (default: %(default)s)",
    )


def priors_from(arguments: argparse.Namespace) -> dict[str, float]:
    return {IMPAIRMENT.name: arguments.impaired_prior}


def add_output_argument(parser: argparse.ArgumentParser, metavar: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=metavar)


def check_output(output: Path, inputs: Inputs, *, overwrite: bool) -> None:
    """Refuse before any work is done. Even `overwrite` never replaces an input."""
    if output.exists():
        from ml_core.io.companions.search import find_companions

        refuse_input(output, find_companions(inputs)[0].files)
    if not overwrite:
        refuse_existing(output)
    refuse_unwritable(output.parent)


def number_between(lowest: float, highest: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = float(text)
        if not lowest <= value <= highest:
            raise argparse.ArgumentTypeError(f"{text} is not between {lowest:g} and {highest:g}")
        return value

    return number


def whole_number_from(lowest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < lowest:
            raise argparse.ArgumentTypeError(f"{text} is less than {lowest}")
        return int(text)

    return whole_number


@contextmanager
def progress_bar(*, time_left: bool = True) -> Iterator[Progress]:
    """A bar on stderr. It waits a moment, so that bad input is answered by one sentence alone."""
    from tqdm import tqdm

    is_terminal = sys.stderr.isatty()
    with tqdm(
        total=1,
        bar_format="{desc} {percentage:3.0f}% |{bar:20}| {elapsed}"
        + (", {remaining} left" if time_left else ""),
        delay=1 if is_terminal else 5,
        mininterval=0.2 if is_terminal else 2,
        miniters=0,
        leave=False,
        ascii=not is_terminal or None,
    ) as bar:

        def show(fraction: float, message: str) -> None:
            bar.set_description_str(message, refresh=False)
            bar.update(max(0.0, min(fraction, 1.0) - bar.n))

        yield Progress(show)


def print_findings(findings: Iterable[Finding], file: TextIO | None = None) -> None:
    for finding in findings:
        print(f"{finding.level}: {finding.message}", file=file or sys.stderr)


def print_questions(subject: Subject, file: TextIO | None = None) -> None:
    """The options that settle whatever forbids an answer."""
    from ml_core.workflow.questions import open_questions

    for question in open_questions(subject):
        answers = (f"{answer.option} ({answer.label})" for answer in question.answers)
        print("To settle it:", " or ".join(answers), file=file or sys.stderr)


def print_json(content: object) -> None:
    print(json.dumps(content, indent=1, allow_nan=False))
