"""The private folder where fetched studies lie until they expire."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ml_core.files import data_folder, make_private_folder
from ml_core.findings import MachineError
from ml_core.scratch import scratch_folder

DEFAULT_DAYS = 30
_DAY_SECONDS = 86_400


def inbox_folder() -> Path:
    return data_folder() / "inbox"


@contextmanager
def delivery(name: str) -> Iterator[tuple[Path, Path]]:
    """Yield a folder to fill, and the place in the inbox that it takes if no error is raised."""
    target = inbox_folder() / name
    try:
        make_private_folder(inbox_folder())
        with scratch_folder(inbox_folder()) as scratch:
            (new := scratch / "new").mkdir(0o700)
            yield new, target
            if target.exists():
                target.rename(scratch / "old")
            new.rename(target)
            os.utime(target)
    except OSError as cause:
        raise MachineError(f"{inbox_folder()} could not be written: {cause.strerror}.") from cause


def remove_expired(days: float = DEFAULT_DAYS, in_use: Collection[Path] = ()) -> None:
    """Remove the studies that were fetched more than this many days ago, unless they are in use."""
    for study in _unused(in_use):
        with suppress(OSError):
            if time.time() - study.stat().st_mtime > days * _DAY_SECONDS:
                _remove(study)


def remove_study(path: Path, in_use: Collection[Path] = ()) -> None:
    """Remove the fetched study that this path lies in. A path outside the inbox is left alone."""
    for study in _unused(in_use):
        if path.resolve().is_relative_to(study.resolve()):
            _remove(study)


def _unused(in_use: Collection[Path]) -> list[Path]:
    """Return the studies in which none of these paths lies."""
    used = {folder for path in in_use for folder in (path, *path.parents)}
    studies = (each for each in inbox_folder().glob("[!.]*") if not each.is_symlink())
    return [each for each in studies if each.absolute() not in used]


def _remove(study: Path) -> None:
    """Move the study away first, so that an interruption cannot leave part of it in its place."""
    with scratch_folder(inbox_folder()) as scratch:
        study.rename(scratch / "old")
