"""Where derivatives are kept when no folder is named, and notes of those that lie elsewhere."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ml_core.files import cache_folder, written_atomically
from ml_core.findings import InputError

LIMIT_BYTES = 20 * 2**30
_NOTE_SUFFIX = ".elsewhere"


def folder_for(key: str) -> Path:
    return _root() / key


def may_hold(record_name: str) -> bool:
    return any(_root().glob(f"*/{record_name}*"))


def records_for(key: str, record_name: str) -> list[Path]:
    """Where a record may lie. Looking counts as a use, which keeps the entry in the cache."""
    records = [folder_for(key) / record_name]
    with suppress(OSError):
        os.utime(folder_for(key))
        records.append(Path(os.fsdecode(_note(key, record_name).read_bytes())))
    return records


def remember(key: str, record: Path) -> None:
    """Note where a new record lies, and make room. A cache that fails costs only time."""
    with suppress(OSError, InputError):
        if record.parent != folder_for(key):
            with written_atomically(_note(key, record.name), overwrite=True) as scratch:
                scratch.write_bytes(os.fsencode(record))
        total = 0
        for folder in sorted(_root().iterdir(), key=lambda entry: -entry.stat().st_mtime):
            total += sum(file.stat().st_size for file in folder.rglob("*"))
            if total > LIMIT_BYTES and folder.name != key:
                shutil.rmtree(folder)


def _root() -> Path:
    return cache_folder().absolute() / "derivatives"


def _note(key: str, record_name: str) -> Path:
    return folder_for(key) / f"{record_name}{_NOTE_SUFFIX}"
