"""How much memory a run will take, judged from its header before it is read."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import nibabel as nib
import psutil

from ml_core.findings import BoldscopeError, MachineError
from ml_core.io.access import GIB, check_free_memory
from ml_core.io.filenames import is_image_name
from ml_core.io.sources import files_behind
from ml_core.subject import Subject
from ml_core.values import Inputs

SHARE_FOR_TWO_RUNS = 0.25  # of the computer's memory: the one on screen, and the next
MNI_BYTES_A_VOLUME = 61 * 73 * 61 * 2  # a raw run opens with its preprocessed form, if it has one
WORKER_FOR_TABLES = 1 * GIB
WORKER_FOR_SCANS = 3 * GIB  # with its child, which may segment a T1


def can_read_ahead(shown: Subject | None, following: Inputs) -> bool:
    scans = (shown.scan, shown.original) if shown else ()
    held = sum(scan.stored.nbytes for scan in scans if scan)
    needed = memory_to_open(following.path)
    try:
        check_free_memory(following.path.name, 2 * needed)  # reading needs room of its own
    except MachineError:
        return False
    return bool(held + needed <= SHARE_FOR_TWO_RUNS * psutil.virtual_memory().total)


def memory_for_worker(runs: Iterable[Inputs]) -> int:
    """Enough for the largest of these runs."""
    runs = list(runs)
    scans = [run.path for run in runs if is_image_name(run.path.name) or run.path.is_dir()]
    if not scans:
        return WORKER_FOR_SCANS if any(run.t1 for run in runs) else WORKER_FOR_TABLES
    largest = max(scans, key=_size_on_disk)
    return max(WORKER_FOR_SCANS, WORKER_FOR_TABLES + memory_to_open(largest))


def memory_to_open(path: Path) -> int:
    if is_image_name(path.name):
        with suppress(Exception):  # whatever is wrong with the file, its reader will say
            image: Any = nib.load(path)
            stored = math.prod(image.shape) * image.get_data_dtype().itemsize
            return int(stored + MNI_BYTES_A_VOLUME * math.prod(image.shape[3:]))
    return 4 * _size_on_disk(path)


def _size_on_disk(path: Path) -> int:
    try:
        return sum(file.stat().st_size for file in files_behind(path))
    except (OSError, BoldscopeError):
        return 0
