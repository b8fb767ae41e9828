"""Streams the bytes of an image into memory, and says why when they are not all there."""

import bz2
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import numpy as np
from isal import igzip, isal_zlib

from ml_core.arrays import Array
from ml_core.findings import InputError
from ml_core.io.access import read_first_bytes, reading

_STEP_BYTES = 4 * 2**20
_SIGNATURES = {".gz": b"\x1f\x8b", ".mgz": b"\x1f\x8b", ".bz2": b"BZh"}
_BEST_GZIP_RATIO = 1032
_CORRUPT = (zlib.error, cast(type[Exception], isal_zlib.error), gzip.BadGzipFile)


def check_compression(path: Path) -> None:
    opening, suffix = read_first_bytes(path), path.suffix.lower()
    if suffix == ".zst":
        raise InputError(f"{path.name} is compressed with Zstandard: unpack it with `unzstd`.")
    if not opening.startswith(_SIGNATURES.get(suffix, b"")):
        raise InputError(
            f"{path.name} is named {suffix} but is not compressed that way: "
            "rename it without that ending."
        )
    if suffix in (".nii", ".hdr", ".mgh") and opening.startswith(_SIGNATURES[".gz"]):
        raise InputError(f"{path.name} is gzip-compressed but not named so: add .gz to its name.")


def check_length(path: Path, needed: int) -> None:
    """Refuse, before any memory is set aside, a file too short for what its header claims."""
    with reading(path):
        size = path.stat().st_size
    suffix = path.suffix.lower()
    if suffix != ".bz2" and needed > size * (_BEST_GZIP_RATIO if suffix in _SIGNATURES else 1):
        raise InputError(
            f"{path.name} is truncated: its header claims {needed:,} bytes, "
            f"and the file holds {size:,}."
        )


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Like `reading`, for a file that may be compressed."""
    with reading(path):
        try:
            yield
        except EOFError as error:
            raise InputError(
                f"{path.name} is truncated: it ends before its last volume does."
            ) from error
        except _CORRUPT as error:
            raise InputError(f"{path.name} is damaged: its compressed data is corrupt.") from error


def open_bytes(path: Path) -> io.BufferedIOBase:
    suffix = path.suffix.lower()
    if suffix == ".bz2":
        return bz2.BZ2File(path)
    if suffix in _SIGNATURES:
        return cast(io.BufferedIOBase, igzip.IGzipFile(path, "rb"))  # type: ignore[no-untyped-call]
    return path.open("rb")


def fill_from_file(
    path: Path, offset: int, swapped: bool, volumes: Iterable[Array]
) -> Iterator[Array]:
    """Read consecutive volumes. Not memory-mapped: a file that shrank would kill the process."""
    with decoding(path), open_bytes(path) as file:
        file.seek(offset)
        for volume in volumes:
            _read_exactly(file, volume.reshape(-1).view(np.uint8).data)
            yield volume.byteswap(inplace=True) if swapped else volume
        file.read(_STEP_BYTES)  # a gzip checksum is compared only at the end of the stream


def _read_exactly(file: io.BufferedIOBase, target: memoryview) -> None:
    done = 0
    while done < len(target):
        count = file.readinto(target[done : done + _STEP_BYTES])
        if not count:
            raise EOFError
        done += count
