"""Digests that say whether an input is still the one that a result came from."""

import hashlib
from dataclasses import replace
from pathlib import Path

import ml_core
from ml_core.io.access import is_folder, reading
from ml_core.io.companions.search import files_behind, find_companions
from ml_core.preprocess.derivatives import file_digest
from ml_core.preprocess.settings import Settings
from ml_core.values import Inputs

READ_IN_FULL_BYTES = 4 * 2**20


def checksum(path: Path) -> str:
    """A file's SHA-256; for a folder, the SHA-256 of its files' in the order of their names."""
    with reading(path):
        if not is_folder(path):
            return file_digest(path)
        digests = "".join(file_digest(file) for file in sorted(files_behind(path)))
    return hashlib.sha256(digests.encode()).hexdigest()


def fingerprint(inputs: Inputs) -> str:
    """Changes with the input, its companions, the facts given with it, settings or program."""
    found, _ = find_companions(inputs)
    paths = (found.path, found.t1, found.confounds, found.morphometry)
    facts = replace(found, path=Path(), t1=None, confounds=None, morphometry=None)
    stamps = [path and _stamps(path) for path in paths]
    described = repr((ml_core.__version__, Settings(), facts, stamps))
    return hashlib.sha256(described.encode()).hexdigest()


def _stamps(path: Path) -> list[object]:
    """Small inputs by content. Reading a study's every scan would take as long as a batch."""
    with reading(path):
        files = {file: file.stat() for file in sorted(files_behind(path))}
        if sum(status.st_size for status in files.values()) <= READ_IN_FULL_BYTES:
            return [(file.name, file_digest(file)) for file in files]
        # A copy can carry over the modification time, but not the time of the inode's change.
        return [(f.name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f, s in files.items()]
