"""With no command: open the window."""

import argparse
import re
from pathlib import Path

from app.cli.common import add_input_arguments, add_model_argument, inputs_from
from ml_core.findings import InputError
from ml_core.io.companions.table import COMPANIONS

_OF_ONE_PERSON = ("age", "sex", "mean_fd", "row", "mmse", "same_person")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser, several=True)
    parser.add_argument("--demo", action="store_true", help="open a synthetic subject")
    parser.add_argument(
        "--workspace",
        type=str.lower,
        choices=("review", "anatomy", "quality"),
        help="open in this workspace, not in the one that suits the input",
    )
    parser.add_argument(
        "--overlay",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="lay these images over the scan, each placed by its affine",
    )
    parser.add_argument("--classify", action="store_true", help="run the models at once")
    add_model_argument(parser)
    parser.add_argument(
        "--screenshot", type=Path, metavar="F.png", help="wait until idle, save a picture and quit"
    )
    parser.add_argument("--size", type=_size, metavar="WxH", help="the window's size in pixels")


def run(arguments: argparse.Namespace) -> int:
    from app.launch import run_window

    given = [
        name for name in (*_OF_ONE_PERSON, *COMPANIONS) if getattr(arguments, name) is not None
    ]
    if given and len(arguments.path) > 1:
        raise InputError(
            f"--{given[0].replace('_', '-')} describes one person, but several inputs were named."
        )
    if arguments.demo and arguments.path:
        raise InputError("Open either the demo or an input, not both.")
    alone = None if arguments.demo else arguments.morphometry or arguments.t1
    paths = arguments.path or ([alone] if alone else [])
    if arguments.overlay and not (paths or arguments.demo):
        if len(arguments.overlay) == 1:
            raise InputError("Name a scan to lay the image over.")
        paths = [arguments.overlay.pop()]  # as in: --overlay MAP SCAN
    return run_window(
        [inputs_from(arguments, path) for path in paths],
        demo=arguments.demo,
        classify=arguments.classify,
        screenshot=arguments.screenshot,
        size=arguments.size,
        models=arguments.models or (),
        workspace=arguments.workspace,
        overlays=arguments.overlay,
    )


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{3,4})[x×](\d{3,4})", text.lower())):
        raise argparse.ArgumentTypeError(f"{text} is not a size such as 1366x768")
    return int(match[1]), int(match[2])
