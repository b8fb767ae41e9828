"""Folders for unfinished work, which do not outlast a killed process for long.

Each is noted in the cache, under a lock that the system releases when the process ends. So a note
whose lock is free names a leftover.
"""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ml_core.cache import private_folder
from ml_core.files import cache_folder

_NOTES = "scratch"
_PREFIX = ".boldscope-part-"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty private folder in `parent`, or among the system's temporary files."""
    from filelock import FileLock

    remove_leftovers()
    name = uuid.uuid4().hex[:12]
    folder = (parent or Path(tempfile.gettempdir())).absolute() / f"{_PREFIX}{name}"
    with ExitStack() as stack:
        with suppress(OSError):  # a cache that cannot be written must not stop the work
            note = private_folder(_NOTES) / f"{name}.path"
            stack.callback(_forget, note)
            stack.enter_context(FileLock(note.with_suffix(".lock")))
            note.write_bytes(os.fsencode(folder))
        folder.mkdir(0o700)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def remove_leftovers() -> None:
    """Remove what killed jobs left behind. Jobs that are running keep their folders."""
    # Version 0.1.0 kept whole heads there, which nothing reads.
    shutil.rmtree(cache_folder() / "brain_volumes", ignore_errors=True)
    with suppress(OSError):
        for note in (cache_folder() / _NOTES).glob("*.path"):
            _remove_if_abandoned(note)


def _remove_if_abandoned(note: Path) -> None:
    from filelock import FileLock

    with suppress(OSError):  # a lock that is held raises TimeoutError
        with FileLock(note.with_suffix(".lock"), blocking=False):
            folder = Path(os.fsdecode(note.read_bytes()))
            if folder.name == f"{_PREFIX}{note.stem}":
                shutil.rmtree(folder, ignore_errors=True)
        _forget(note)


def _forget(note: Path) -> None:
    for path in (note, note.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()
