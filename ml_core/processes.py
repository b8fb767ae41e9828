"""Starts the other programs that boldscope runs: its own child process, niimath and dcm2niix."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

Stream = int | IO[bytes] | None

# One thread never spins while it waits for another, and its sums come out the same to the last bit.
ONE_THREAD = {
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
}


def start_program(
    command: Sequence[str],
    *,
    stdin: Stream = None,
    stdout: Stream = None,
    stderr: Stream = None,
    cwd: str | Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> "subprocess.Popen[bytes]":
    """Start a program on one thread, without a console window, adding `environment` to ours.

    A stream that is not given goes to the null device, because a built program on Windows has no
    valid streams to hand down.
    """
    return subprocess.Popen(
        command,
        stdin=stdin or subprocess.DEVNULL,
        stdout=stdout or subprocess.DEVNULL,
        stderr=stderr or subprocess.DEVNULL,
        cwd=cwd,
        env={**os.environ, **ONE_THREAD, **(environment or {})},
        creationflags=vars(subprocess).get("CREATE_NO_WINDOW", 0),
    )
