"""Puts MindSnap's volumes on the scale of the FreeSurfer behind the models and norms."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from ml_core.arrays import Floats
from ml_core.files import RESOURCES
from ml_core.io.morphometry.names import HEAD_SIZE

FORMAT_VERSION = 1
HULL = "hull"  # the convex hull of the cerebrum and cerebellum, which gives the head size


@dataclass(frozen=True)
class Line:
    """A structure's volume, both sides together, is `offset_mm3` + `factor` × MindSnap's."""

    factor: float
    offset_mm3: float
    error: float  # SD of the logarithm, in people left out of the fit
    stripping: float = 1.0  # the lines are of stripped brains: their volume over a whole head's
    asymmetry: float = 0.0  # the mean log of left over right, in the people behind the line
    asymmetry_spread: float = 0.0  # its SD, widened for their small number


@cache
def shipped_lines() -> Mapping[str, Line]:
    """Return the lines by measure. `reproduce severity` writes their file."""
    stored = json.loads((RESOURCES / "anatomy" / "calibration.json").read_bytes())
    return {name: Line(**fields) for name, fields in stored["lines"].items()}


def on_line(volume: float | Floats, factor: float, offset_mm3: float) -> Floats:
    """A negative offset takes at most half of a small volume."""
    return np.asarray(np.maximum(factor * volume + offset_mm3, factor * volume / 2))


def calibrate(
    volumes: Mapping[str, float], lines: Mapping[str, Line], *, has_skull: bool
) -> dict[str, float]:
    """Calibrate each volume that has a line. Both sides take the same, which adds no asymmetry."""
    volumes = {**volumes, HEAD_SIZE: volumes[HULL]}
    measures = {}
    for name, line in lines.items():
        parts = [name] if name in volumes else [f"left-{name}", f"right-{name}"]
        factor = line.factor * (line.stripping if has_skull else 1)
        for part in parts:
            measures[part] = float(on_line(volumes[part], factor, line.offset_mm3 / len(parts)))
    return measures
