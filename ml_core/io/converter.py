"""Runs dcm2niix, so that it can be cancelled and writes only where it is told to."""

import re
import subprocess
from pathlib import Path

from ml_core.findings import InputError
from ml_core.progress import Progress

_POLL_SECONDS = 0.05
_ERROR = re.compile(r"^(?:Error: ?|Unable to )(.+)$", re.MULTILINE)


def run_dcm2niix(
    folder: Path, target: str, output: Path, options: list[str], progress: Progress
) -> str:
    """Run on `target` inside `folder`, and return what it printed."""
    import dcm2niix

    # `-g i` ignores the person's own defaults file. Working inside the folder keeps its name off
    # the command line, where dcm2niix mangles long names and, on Windows, accents.
    command = [dcm2niix.bin, "-g", "i", "-o", str(output), *options, f"./{target}"]
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise InputError(f"dcm2niix could not be started in {folder}: {error.strerror}.") from error
    with process:
        try:
            return _output_of(process, progress)
        finally:
            process.kill()


def _output_of(process: subprocess.Popen[bytes], progress: Progress) -> str:
    while True:
        progress.check()
        try:
            return process.communicate(timeout=_POLL_SECONDS)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            continue


def first_error(log: str) -> str:
    match = _ERROR.search(log)
    return match[0].removeprefix("Error:").strip(" .\r") if match else "it found no image"
