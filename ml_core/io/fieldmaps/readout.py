"""How far, and which way, a field displaces an echo-planar image."""

import re
from collections.abc import Mapping

import numpy as np

from ml_core.arrays import Floats
from ml_core.findings import InputError
from ml_core.io.layouts.bids import seconds_in
from ml_core.values import Scan

READOUT_SECONDS = (0.002, 0.3)
_DIRECTION = re.compile(r"([+-]?)([ijkxyz])([+-]?)")
_OPPOSITE_COSINE = -0.95


def encoding_of(metadata: Mapping[str, object]) -> tuple[int, int] | None:
    """Return the file's axis of phase encoding and its sign, if the sidecar gives them."""
    match = _DIRECTION.fullmatch(str(metadata.get("PhaseEncodingDirection")).strip().lower())
    return match and ("ijkxyz".index(match[2]) % 3, -1 if "-" in match[0] else 1)


def direction_of(scan: Scan) -> Floats | None:
    """Return one voxel's step in the direction of phase encoding, in RAS millimetres."""
    if (encoding := encoding_of(scan.metadata)) is None:
        return None
    axis, sign = encoding
    return np.asarray(scan.affine[:3, scan.file_axes[axis]] * scan.file_signs[axis] * sign)


def shift_per_hertz(scan: Scan, noun: str) -> Floats:
    """Return the displacement that 1 Hz causes, in RAS mm. `noun` names the scan in errors."""
    if (direction := direction_of(scan)) is None:
        given = scan.metadata.get("PhaseEncodingDirection")
        fault = "is not recorded" if given is None else "is none of i, j, k, i-, j- and k-"
        raise InputError(
            f"The PhaseEncodingDirection of {noun} {fault}, so the direction of its distortion is "
            "unknown."
        )
    axis = int(np.abs(np.linalg.solve(scan.affine[:3, :3], direction)).argmax())
    return direction * _readout_seconds(scan, axis, noun)


def are_opposite(first: Floats, second: Floats) -> bool:
    """True if two displacements point against each other."""
    return bool(first @ second < _OPPOSITE_COSINE * np.linalg.norm(first) * np.linalg.norm(second))


def _readout_seconds(scan: Scan, axis: int, noun: str) -> float:
    """Return the total readout time, or else dcm2niix's estimate, which is all that Philips has."""
    for prefix in ("", "Estimated"):
        seconds = seconds_in(scan.metadata, f"{prefix}TotalReadoutTime")
        if spacing := seconds_in(scan.metadata, f"{prefix}EffectiveEchoSpacing", longest=0.01):
            seconds = seconds or spacing * (scan.grid_shape[axis] - 1)
        if seconds and not READOUT_SECONDS[0] <= seconds <= READOUT_SECONDS[1]:
            raise InputError(f"The readout time of {noun}, {seconds:g} s, is not possible.")
        if seconds:
            return seconds
    raise InputError(
        f"The readout time of {noun} (TotalReadoutTime or EffectiveEchoSpacing) is not recorded, "
        "so the size of its distortion is unknown."
    )
