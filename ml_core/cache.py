"""Work that is kept to be used again: private to the user, and within one limit.

An entry is a folder. Its names and contents hold no face and no identifier.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Literal, get_args

from ml_core.files import cache_folder

Kind = Literal["derivatives", "anatomy"]

LIMIT_BYTES = 20 * 2**30
_CLEARED = (*get_args(Kind), "studies")
_MARK = ".used-for-"
_owner = ContextVar("owner", default="")


def private_folder(name: str) -> Path:
    """A folder of the cache that no other account can enter."""
    folder = cache_folder().absolute() / name
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)
    with suppress(OSError):  # some file systems have no modes
        folder.chmod(0o700)
    return folder


def entry(kind: Kind, key: str) -> Path:
    """Where an entry lies, if it exists. Asking counts as a use, which keeps it in the cache."""
    folder = cache_folder().absolute() / kind / key
    with suppress(OSError):
        os.utime(folder)
        _mark(folder)
    return folder


def has_entry(kind: Kind, prefix: str) -> bool:
    """Whether any key starts so."""
    try:
        return any((cache_folder() / kind).glob(f"{prefix}*"))
    except OSError:
        return False


def new_entry(kind: Kind, key: str) -> Path:
    """The entry's folder, ready to be written in. Call `keep` once it is filled."""
    folder = private_folder(kind) / key
    folder.mkdir(0o700, exist_ok=True)
    _mark(folder)
    return folder


@contextmanager
def used_for(digest: str) -> Iterator[None]:
    """Mark the entries that this thread uses meanwhile as those of the input with this digest."""
    token = _owner.set(_owner.get() or digest)  # a visit's entries belong to the visited case
    try:
        yield
    finally:
        _owner.reset(token)


def forget(digest: str) -> None:
    """Remove every entry that was used for the input with this digest."""
    for mark in list(cache_folder().glob(f"*/*/{_MARK}{digest}")) if digest else ():
        shutil.rmtree(mark.parent)


def _mark(folder: Path) -> None:
    if digest := _owner.get():
        (folder / f"{_MARK}{digest}").touch(0o600)


def keep(folder: Path) -> None:
    """Make a filled entry private, and drop those used longest ago until all fit the limit."""
    with suppress(OSError):
        for path in folder.rglob("*"):
            path.chmod(0o700 if path.is_dir() else 0o600)
    entries = [each for kind in get_args(Kind) for each in folder.parents[1].glob(f"{kind}/*")]
    total = 0
    for each in sorted(entries, key=lambda each: (each != folder, -_last_use(each))):
        total += _size(each)
        if total > LIMIT_BYTES and each != folder:
            shutil.rmtree(each, ignore_errors=True)


def cache_size() -> int:
    """The bytes that `clear_cache` would free."""
    return sum(_size(cache_folder() / name) for name in _CLEARED)


def clear_cache() -> int:
    """Remove everything that was computed from people's scans, and return the bytes freed."""
    before = cache_size()
    for name in _CLEARED:
        shutil.rmtree(cache_folder() / name, ignore_errors=True)
    return before - cache_size()


def _last_use(folder: Path) -> float:
    try:
        return folder.stat().st_mtime
    except OSError:  # another process has dropped it
        return 0.0


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).stat().st_size
    return total
