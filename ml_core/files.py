"""Where the program keeps its own files, and how it writes any file."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from ml_core.findings import InputError


def data_folder() -> Path:
    """Settings, logs, and ratings of read-only studies. BOLDSCOPE_HOME moves it."""
    home = os.environ.get("BOLDSCOPE_HOME")
    return Path(home, "data") if home else platformdirs.user_data_path("boldscope", False)


def cache_folder() -> Path:
    """Whatever can be made again, such as preprocessed runs. BOLDSCOPE_HOME moves it."""
    home = os.environ.get("BOLDSCOPE_HOME")
    return Path(home, "cache") if home else platformdirs.user_cache_path("boldscope", False)


def refuse_existing(path: Path) -> None:
    """Raise unless `path` is absent, an empty file or an empty folder."""
    if path.exists() and (any(path.iterdir()) if path.is_dir() else path.stat().st_size):
        raise InputError(f"{path} already exists: choose another name, or move it away first.")


@contextmanager
def written_atomically(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` only once it is whole."""
    # The name ends as the target's does, because libraries pick the format by suffix.
    scratch = path.parent / f".part-{uuid.uuid4().hex[:8]}-{path.name}"
    try:
        if not overwrite:
            refuse_existing(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        if scratch.is_file():
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        elif path.is_dir():
            path.rmdir()
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror or error}.") from error
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        elif scratch.exists():
            scratch.unlink()
