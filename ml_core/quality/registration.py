"""What the sidecar of a run that boldscope normalised says about its registration."""

import zlib

import numpy as np

from ml_core.arrays import Array, Floats
from ml_core.values import Scan

PROBLEM_FIELD = "RegistrationProblem"  # why it failed
OFFSET_FIELD = "RegistrationOffset"  # or else how far from the template it left the brain, in mm
CHECKSUM_FIELD = "RegistrationChecksum"  # ties that figure to the image


def registration_fields(offset_mm: float, first: Array, affine: Floats) -> dict[str, object]:
    """Return the sidecar's fields for a registered run, whose first stored volume is `first`."""
    return {OFFSET_FIELD: offset_mm, CHECKSUM_FIELD: _checksum(first, affine)}


def registered_offset(scan: Scan) -> float | None:
    """Return the offset that was measured in registering this run, unless it was moved since."""
    offset, checksum = (scan.metadata.get(name) for name in (OFFSET_FIELD, CHECKSUM_FIELD))
    if isinstance(offset, int | float) and checksum == _checksum(scan.stored[..., 0], scan.affine):
        return float(offset)
    return None


def _checksum(volume: Array, affine: Floats) -> str:
    numbers = np.concatenate([volume.ravel(), affine.ravel()]) + 0.0  # -0.0 becomes 0.0
    return f"{zlib.crc32(numbers.astype('<f4').tobytes()):08x}"
