"""Digests that say whether an input is still the one that a result or a rating came from."""

import hashlib
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

from ml_core.files import file_digest
from ml_core.findings import BoldscopeError, Finding
from ml_core.io.access import reading
from ml_core.io.companions.search import find_companions
from ml_core.io.fieldmaps.reader import files_of
from ml_core.io.filenames import is_image_name
from ml_core.io.images.echoes import echo_files
from ml_core.io.sources import data_files, files_behind
from ml_core.values import Inputs

READ_IN_FULL_BYTES = 4 * 2**20
SAMPLES = 32
SAMPLE_BYTES = 2**15

# Their order is part of every stored fingerprint. Later companions follow, where there are any.
_FILES = ("path", "t1", "confounds", "morphometry")
# What version 0.1.0 digested with each input.
_SETTINGS_0_1 = (
    "Settings(drop_volumes=5, slice_order=None, slice_reference=0.5, grid='3mm', "
    "smoothing_mm=0.0, qmft=False, unit_range=False, cleaning=CleaningSettings("
    "band_hz=(0.01, 0.1), regress_motion=True, regress_tissues=True, censor_above_mm=0.5))"
)
_FIELDS_0_1 = "name tr age sex t1 confounds morphometry mean_fd row series first_side"


def fingerprint(inputs: Inputs) -> str:
    """Return a digest of the input, its companions, and the facts given or found with it."""
    return fingerprint_of(*find_companions(inputs))


def fingerprint_of(found: Inputs, findings: Sequence[Finding]) -> str:
    """Return the fingerprint of what `find_companions` gave."""
    further = [(name, _stamps(path)) for name, path in found.companions]
    further += [("beside", _stamps(file)) for file in _read_with(found)]
    found = replace(found, companions=())
    given = [each for each in fields(found) if getattr(found, each.name) != each.default]
    facts = {f.name: getattr(found, f.name) for f in given if f.repr and f.name not in _FILES}
    # A list of participants that cannot be read leaves no fact, but forbids an answer.
    doubts = sorted(finding.code for finding in findings if finding.bears_on)
    return _digest(repr((facts, doubts, _companion_stamps(found) + further)))


def _read_with(found: Inputs) -> list[Path]:
    """Return the run's other echoes, and the other parts of its field map."""
    files = echo_files(found.path) if is_image_name(found.path.name) else []
    if (fieldmap := found.attached.get("fieldmap")) and is_image_name(fieldmap.name):
        files += files_of(fieldmap)
    return [file for file in files if file not in found.files]


def fingerprints_0_1(inputs: Inputs) -> set[str]:
    """Return the fingerprints that 0.1.0 gave these files, on POSIX and on Windows."""
    found, _ = find_companions(inputs)
    values = {name: getattr(found, name) for name in (*_FIELDS_0_1.split(), "find_companions")}
    values |= dict.fromkeys(_FILES[1:])
    facts = ", ".join(f"{name}={value!r}" for name, value in values.items())
    stamps = _companion_stamps(found)
    return {
        _digest(f"('0.1.0', {_SETTINGS_0_1}, Inputs(path={kind}Path('.'), {facts}), {stamps!r})")
        for kind in ("Posix", "Windows")
    }


def sampled_digest(inputs: Inputs) -> str:
    """Tells a replaced scan from a copied one, by its size and evenly spread parts of it.

    It is empty for an unreadable file, and for a row of a table, whose other rows may change.
    """
    if inputs.row is not None and inputs.path == (inputs.morphometry or inputs.path):
        return ""
    try:
        with reading(inputs.path):
            return sample_files(sorted(data_files(inputs.path)))[:16]
    except BoldscopeError:
        return ""


def sample_files(files: Sequence[Path]) -> str:
    """Return a digest of the number of files, and of evenly spread parts of some of them."""
    chosen = files[:: max(1, len(files) // SAMPLES)]
    digest = hashlib.sha256(str(len(files)).encode())
    for file in chosen:
        digest.update(_samples(file, max(2, SAMPLES // len(chosen))))
    return digest.hexdigest()


def _samples(path: Path, count: int) -> bytes:
    """Read evenly spread parts. The last holds a gzip file's checksum of all its content."""
    size = path.stat().st_size
    if size <= count * SAMPLE_BYTES:
        return path.read_bytes()
    parts = [str(size).encode()]
    with path.open("rb") as file:
        for index in range(count):
            file.seek(index * (size - SAMPLE_BYTES) // (count - 1))
            parts.append(file.read(SAMPLE_BYTES))
    return b"".join(parts)


def _companion_stamps(found: Inputs) -> list[object]:
    return [(path := getattr(found, name)) and _stamps(path) for name in _FILES]


def _stamps(path: Path) -> list[object]:
    """Describe small inputs by their content, and large ones by their sizes and times."""
    with reading(path):
        files = {file: file.stat() for file in sorted(files_behind(path))}
        if sum(status.st_size for status in files.values()) <= READ_IN_FULL_BYTES:
            return [(file.name, file_digest(file)) for file in files]
        # A copy can carry over the modification time, but not the time of the inode's change.
        return [(f.name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f, s in files.items()]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
