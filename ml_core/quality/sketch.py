"""A few of a run's changes in time, which tell a copy of it from another run.

A sketch survives another name, format, axis order, number type and scale. It shows no anatomy.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ml_core.arrays import Floats, zscore
from ml_core.values import RegionalSeries, Scan

SAME = 0.998  # the correlation above which two sketches are of one run
_PLACES, _MOMENTS = 18, 8
_STEPS_PER_SD = 30


def sketch_of_scan(scan: Scan) -> str:
    """Sum voxels near the middle with their mirror images, so that a flipped copy agrees."""
    last = np.array(scan.grid_shape) - 1
    shares = np.array(list(product((0.32, 0.39, 0.46), (0.32, 0.39, 0.46), (0.35, 0.45))))
    near = np.rint(shares * last).astype(int)
    corners = (np.where(flips, last - near, near) for flips in product((False, True), repeat=3))
    return _sketch(np.sum([scan.scaled(scan.stored[tuple(each.T)]) for each in corners], axis=0).T)


def sketch_of_series(series: RegionalSeries) -> str:
    regions = np.linspace(0, series.values.shape[1] * 3 // 4, _PLACES).astype(int)
    return _sketch(series.values[:, regions])


def first_alike(sketches: Sequence[str]) -> dict[int, int]:
    """Map the index of each sketch that repeats an earlier one to that of the earliest."""
    rows = np.zeros((len(sketches), _PLACES * _MOMENTS), np.float32)
    repeats = {}
    for index, sketch in enumerate(sketches):
        if sketch:
            values = np.frombuffer(bytes.fromhex(sketch), np.int8).astype(float)
            rows[index] = values / np.linalg.norm(values)
            if len(alike := np.flatnonzero(rows[:index] @ rows[index] > SAME)):
                repeats[index] = int(alike[0])
    return repeats


def _sketch(signals: Floats) -> str:
    """Encode time by place. It is empty where too few places change to tell runs apart."""
    if len(signals) < 2:
        return ""
    moments = np.linspace(0, len(signals) - 2, _MOMENTS).astype(int)
    changes = np.nan_to_num(signals[moments + 1] - signals[moments]).astype(float)
    if np.mean(changes != 0) < 0.5:
        return ""
    # Each moment weighs the same, or one jerk would be the whole sketch.
    steps = np.rint(_STEPS_PER_SD * zscore(changes.T)).astype(np.int8)
    return steps.tobytes().hex() if steps.any() else ""
