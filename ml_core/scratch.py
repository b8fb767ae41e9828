"""Folders for unfinished work, which do not outlast a killed process for long.

Each is noted in the cache, beside a marker that names its process and computer. Only that computer
can tell that the process has ended, so nodes that share a cache leave each other's folders alone.
"""

import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ml_core.cache import private_folder
from ml_core.files import cache_folder

_NOTES = "scratch"
_PREFIX = ".boldscope-part-"
_LONGEST_JOB_SECONDS = 14 * 24 * 3600


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield an empty private folder in `parent`, or among the system's temporary files."""
    from filelock import SoftFileLock

    remove_leftovers()
    name = uuid.uuid4().hex[:12]
    folder = (parent or Path(tempfile.gettempdir())).absolute() / f"{_PREFIX}{name}"
    with ExitStack() as stack:
        with suppress(OSError):  # a cache that cannot be written must not stop the work
            note = private_folder(_NOTES) / f"{name}.note"
            stack.callback(_forget, note)
            stack.enter_context(SoftFileLock(note.with_suffix(".lock")))
            note.write_bytes(os.fsencode(folder))
        folder.mkdir(0o700)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def remove_leftovers() -> None:
    """Remove what killed jobs left behind. Jobs that are running keep their folders."""
    # Version 0.1.0 kept whole heads there, which nothing reads.
    shutil.rmtree(cache_folder() / "brain_volumes", ignore_errors=True)
    notes = cache_folder() / _NOTES
    with suppress(OSError):
        for note in (*notes.glob("*.note"), *notes.glob("*.path")):
            with suppress(OSError):  # a marker that is held raises TimeoutError
                _remove_if_abandoned(note)


def _remove_if_abandoned(note: Path) -> None:
    from filelock import SoftFileLock

    # The ".path" notes of 0.2.0 name no computer, and a node may never come back.
    if time.time() - note.stat().st_mtime < _LONGEST_JOB_SECONDS:
        if note.suffix == ".path":
            return
        with SoftFileLock(note.with_suffix(".lock"), blocking=False):
            pass
    folder = Path(os.fsdecode(note.read_bytes()))
    if folder.name == f"{_PREFIX}{note.stem}":
        shutil.rmtree(folder, ignore_errors=True)
    _forget(note)


def _forget(note: Path) -> None:
    for path in (note, note.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()
