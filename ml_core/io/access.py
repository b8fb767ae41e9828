"""Whether a file can be read at all, and the limits on how much is read."""

import errno
import os
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from ml_core.findings import InputError, MachineError

GIB = 2**30
VOXEL_LIMIT_BYTES = 16 * GIB
TABLE_LIMIT_BYTES = 128 * 2**20

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_OPENING_BYTES = 132  # enough to reach DICOM's signature
_DRIVE_FAULTS = {
    errno.EIO, errno.ENXIO, errno.ENODEV, errno.ESTALE, errno.ENOTCONN, errno.ETIMEDOUT,
    errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETDOWN, errno.ENOMEM, errno.EMFILE,
}  # fmt: skip
_NOT_FETCHED = (
    "is a git-annex pointer, not the data: fetch it with `datalad get` or `git annex get`"
)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what the operating system says about `path` into a sentence."""
    try:
        yield
    except FileNotFoundError as error:
        if path.is_symlink():
            target = str(path.readlink())
            cause = _NOT_FETCHED if "annex" in target else f"links to {target}, which is missing"
            raise InputError(f"{path.name} {cause}.") from error
        raise InputError(f"{error.filename or path} does not exist.") from error
    except PermissionError as error:
        raise InputError(f"You have no permission to read {error.filename or path}.") from error
    except OSError as error:
        kind = MachineError if error.errno in _DRIVE_FAULTS else InputError
        raise kind(f"{path} could not be read: {error.strerror or error}.") from error
    except MemoryError as error:
        raise MachineError(f"{path.name} does not fit in the memory that is free.") from error


def is_folder(path: Path) -> bool:
    """Like `Path.is_dir`, but a path that is missing or closed to us gets its sentence."""
    with reading(path):
        return stat.S_ISDIR(path.stat().st_mode)


def folder_entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, without hidden files such as the `._` twins that macOS leaves."""
    with reading(folder), os.scandir(folder) as entries:
        return sorted((e for e in entries if not e.name.startswith(".")), key=lambda e: e.name)


def files_matching(folder: Path, key_of: Callable[[str], object], key: object) -> list[Path]:
    """What a folder holds whose name has this key. Each run of a large folder asks in turn."""
    with reading(folder):
        status = folder.stat()
    # A second change within one tick of the file system's clock would leave the same times.
    tick = 0.05 if status.st_mtime_ns % 10**9 else 2.0
    is_settled = time.time() - max(status.st_mtime, status.st_ctime) > tick
    stamp = (status.st_dev, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
    names = (_names_by_key if is_settled else _names_by_key.__wrapped__)(folder, key_of, stamp)
    return [folder / name for name in names.get(key, ())]


@lru_cache(maxsize=16)
def _names_by_key(
    folder: Path, key_of: Callable[[str], object], stamp: object
) -> dict[object, list[str]]:
    names = defaultdict(list)
    for entry in folder_entries(folder):
        names[key_of(entry.name)].append(entry.name)
    return names


def walk_files(folder: Path, depth: int) -> Iterator[Path]:
    """The files in a folder, and in its folders down to `depth` levels."""
    for entry in folder_entries(folder):
        if not entry.is_dir():
            yield Path(entry)
        elif depth:
            yield from walk_files(Path(entry), depth - 1)


def read_first_bytes(path: Path) -> bytes:
    """The start of a file, once it is known to hold data rather than a pointer to data."""
    with reading(path):
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):
            what = "a folder" if stat.S_ISDIR(mode) else "a pipe or a device"
            raise InputError(f"{path} is {what}, where a file is needed.")
        with path.open("rb") as file:
            opening = file.read(_OPENING_BYTES)
    if not opening:
        raise InputError(f"{path.name} is empty.")
    if opening.startswith(b"version https://git-lfs"):
        raise InputError(
            f"{path.name} is a Git LFS pointer, not the data: fetch it with `git lfs pull`."
        )
    if opening.lstrip(b"./").startswith((b"annex/objects/", b"git/annex/objects/")):
        raise InputError(f"{path.name} {_NOT_FETCHED}.")
    return opening


def check_table_file(path: Path) -> None:
    read_first_bytes(path)
    with reading(path):
        size = path.stat().st_size
    if size > TABLE_LIMIT_BYTES:
        raise InputError(
            f"{path.name} holds {size >> 20:,} MiB, past the limit of "
            f"{TABLE_LIMIT_BYTES >> 20} MiB for a table or a regional series."
        )


def read_text(path: Path) -> str:
    from charset_normalizer import from_path

    check_table_file(path)
    # With nothing sampled, the first encoding that fits wins. Scoring misreads short UTF-8 tables.
    with reading(path):
        text = from_path(path, steps=1, chunk_size=0, cp_isolation=_ENCODINGS).best()
    if text is None:
        raise InputError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252.")
    return str(text)


def check_voxel_limit(name: str, size: int) -> None:
    if size > VOXEL_LIMIT_BYTES:
        raise InputError(
            f"{name} claims {size / GIB:,.1f} GiB of voxels, past the limit of "
            f"{VOXEL_LIMIT_BYTES // GIB} GiB."
        )


def check_free_memory(name: str, size: int) -> None:
    free = _free_memory()
    if size > free:
        raise MachineError(
            f"{name} needs {size / GIB:.1f} GiB of memory, and only {free / GIB:.1f} GiB is free."
        )


def _free_memory() -> int:
    """What the machine has free, or less inside a container or a cluster job."""
    import psutil

    free = int(psutil.virtual_memory().available)
    membership = Path("/proc/self/cgroup")
    if not membership.exists():
        return free
    group = Path(membership.read_text().rpartition("::/")[2].strip())
    files = [Path("/sys/fs/cgroup", level, "memory.max") for level in (group, *group.parents)]
    caps = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    used = int(psutil.Process().memory_info().rss)
    return min([free, *(int(cap) - used for cap in caps if cap.isdigit())])
