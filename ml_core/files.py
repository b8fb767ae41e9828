"""Where the program keeps its own files, and how it writes any file."""

import glob
import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from ml_core.findings import InputError

# Found by its place, since a user's own `resources.py` would come before an import of ours.
RESOURCES = Path(__file__).parents[1] / "resources"

_IN_USE = (5, 32)  # Windows' errors for a file that another program has open
_PATIENCE_SECONDS = 3.0


def data_folder() -> Path:
    """Return the folder for settings, logs and private ratings. BOLDSCOPE_HOME moves it."""
    home = os.environ.get("BOLDSCOPE_HOME")
    return Path(home, "data") if home else platformdirs.user_data_path("boldscope", False)


def cache_folder() -> Path:
    """Return the folder for what can be computed again. BOLDSCOPE_HOME moves it."""
    home = os.environ.get("BOLDSCOPE_HOME")
    return Path(home, "cache") if home else platformdirs.user_cache_path("boldscope", False)


def make_private_folder(folder: Path) -> None:
    """Make the folder, and the data folder above it, closed to other accounts if they are new."""
    for each in (data_folder(), folder) if folder.is_relative_to(data_folder()) else (folder,):
        each.mkdir(0o700, parents=True, exist_ok=True)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def refuse_existing(path: Path) -> None:
    """Raise unless `path` is absent, an empty file or an empty folder."""
    if path.exists() and (any(path.iterdir()) if path.is_dir() else path.stat().st_size):
        raise InputError(f"{path} already exists: choose another name, or move it away first.")


def refuse_input(path: Path, inputs: Iterable[Path]) -> None:
    """Raise if `path` is one of these files under any name, even where replacing is allowed."""
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path} is an input, and is never written over.")


def refuse_unwritable(folder: Path) -> None:
    """Raise unless files can be made in `folder`, so that long work is not lost at its end."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder, so nothing can be written in it.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} is read-only: choose another folder.")


@contextmanager
def written_atomically(
    path: Path, *, overwrite: bool = False, private: bool = False
) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` only once it is whole.

    A `private` file is closed to other accounts from its first byte, as is a folder made for it.
    """
    # An empty folder is filled, not replaced: it may be a link, a mount or someone's current one.
    fills = os.path.isdir(path)  # noqa: PTH112 (Path's own tests raise where they may not look)
    # The name ends as the target's does, because libraries pick the format by suffix.
    scratch = (path if fills else path.parent) / _scratch_name(path, uuid.uuid4().hex[:8])
    try:
        if fills or not overwrite:
            refuse_existing(path)
        if private:
            make_private_folder(path.parent)
            scratch.touch(0o600)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        if scratch.is_file():
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        if fills and scratch.is_dir():
            _move_contents(scratch, path)
        else:
            replace_file(scratch, path)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            scratch.unlink()


def replace_file(source: Path, target: Path) -> None:
    """Replace `target`, waiting on Windows while another program reads either file."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            source.replace(target)
            return
        except OSError as error:
            if getattr(error, "winerror", None) not in _IN_USE or time.monotonic() > deadline:
                raise
        time.sleep(0.02)


def unfinished(path: Path) -> list[Path]:
    """List the scratch files of this file's writers, whether they are running or were killed."""
    return list(path.parent.glob(_scratch_name(Path(glob.escape(path.name)), "?" * 8)))


def remove_unfinished(path: Path) -> None:
    """Remove what killed writers of this file left. The caller must be its only writer now."""
    for leftover in unfinished(path):
        with suppress(OSError):
            leftover.unlink()


def _scratch_name(path: Path, mark: str) -> str:
    return f".part-{mark}-{path.name[-50:]}"


def _move_contents(source: Path, folder: Path) -> None:
    names = [entry.name for entry in source.iterdir()]
    for name in names:
        refuse_existing(folder / name)
    for name in names:
        replace_file(source / name, folder / name)
