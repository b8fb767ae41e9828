"""Picks the command, and turns its outcome into an exit status."""

import argparse
import gc
import importlib
import multiprocessing
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from app.cli.libraries import configure_libraries, run_without_tidying
from ml_core import __version__
from ml_core.findings import BoldscopeError, ChoiceNeeded, InputError

BAD_INPUT = 2
INTERRUPTED = 130
UNREAD = 141

# Each is a module of this package, imported only when it is run.
COMMANDS = {
    "info": "describe a file: shape, TR, space and findings",
    "signals": "write the regional time series, or their correlations",
    "network": "give the networks' strength and percentile, or write a seed's map",
    "volumes": "measure brain volumes in a T1, or read them, with percentiles",
    "classify": "run the models on one person",
    "preprocess": "take a raw run to MNI space",
    "report": "write one person's report as a PDF",
    "pacs": "search a PACS, fetch a study from it, or send it a report",
    "batch": "measure and classify a whole study",
    "train": "train a model on a cohort",
    "evaluate": "measure a model on people it has not seen",
    "reproduce": "run every experiment of one paper",
}
# These end before garbage can pile up, so they spend no time on it.
_FOR_ONE_PERSON = ("info", "network", "volumes", "classify")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]} (see `{self.prog} --help`).")


def run() -> NoReturn:
    """The entry point of `main.py`, of the installed script and of the frozen application."""
    _replace_missing_streams()
    # A frozen application is also its own interpreter: workers must not open the window again.
    multiprocessing.freeze_support()
    if sys.argv[1:] == ["--serve-child"]:
        from ml_core.preprocess.child import serve

        serve()
        sys.exit(0)
    if sys.argv[1:] and sys.argv[1] in _FOR_ONE_PERSON:
        run_without_tidying(lambda: main(sys.argv[1:]))
    status = main(sys.argv[1:])
    gc.freeze()  # or Python searches every object of torch's for garbage before it exits
    sys.exit(status)


def main(argv: Sequence[str]) -> int:
    configure_libraries()
    try:
        status = _dispatch(argv)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader has had enough, as `head` has
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        return UNREAD
    except ChoiceNeeded as error:
        option = error.field.replace("_", "-")
        return _refuse(f"{error.on_screen.removesuffix('.')} (with --{option}).")
    except BoldscopeError as error:
        return _refuse(str(error))
    except OSError as error:
        if error.filename is None:
            raise
        return _refuse(f"{error.filename} cannot be used: {error.strerror}.")
    except MemoryError:
        return _refuse("There is not enough free memory for this input.")
    except KeyboardInterrupt:
        return INTERRUPTED


def _dispatch(argv: Sequence[str]) -> int:
    if argv and argv[0] in COMMANDS:
        name, argv = argv[0], argv[1:]
        parser = _Parser(f"boldscope {name}", description=COMMANDS[name])
    else:
        name, parser = "view", _window_parser()
    if sys.platform == "win32":
        _load_torch_runtime()
    command = importlib.import_module(f"app.cli.{name}")
    command.add_arguments(parser)
    # argparse cannot intermix where a command has commands of its own.
    arguments = parser.parse_args(argv) if name == "pacs" else parser.parse_intermixed_args(argv)
    if name != "view":  # the window does this once its first slices are on the screen
        from ml_core.scratch import remove_leftovers

        remove_leftovers()
    status: int = command.run(arguments)
    return status


def _load_torch_runtime() -> None:
    """On Windows torch can fail to start after Qt, unless this small part of it came first."""
    import ctypes
    from importlib.util import find_spec

    if (torch := find_spec("torch")) and torch.origin:
        with suppress(OSError):  # torch itself will say what is wrong, if it is ever needed
            ctypes.CDLL(str(Path(torch.origin).parent / "lib" / "c10.dll"))


def _window_parser() -> _Parser:
    listed = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
    parser = _Parser(
        "boldscope",
        description="View resting-state fMRI and run research models on it.",
        epilog=f"commands (each has its own --help):\n{listed}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"boldscope {__version__}")
    return parser


def _refuse(sentence: str) -> int:
    print("boldscope:", *sentence.splitlines(), file=sys.stderr)
    return BAD_INPUT


def _replace_missing_streams() -> None:
    """A windowed build on Windows has none, and libraries write to them regardless."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: PTH123, SIM115
