"""Which volumes head motion spoils, and a person's motion among that of ABIDE's participants.

ABIDE publishes Jenkinson's displacement, which is smaller than Power's for the same movement.
"""

from functools import cache

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.files import RESOURCES
from ml_core.signals.cleaning import FD_LIMIT_MM

JERK_MM = 2.0
SPHERE_RADIUS_MM = 80.0


def moved_volumes(displacement: Floats, limit_mm: float = FD_LIMIT_MM) -> Mask:
    """Mark the volumes over the limit, and around a jerk one before and two after (Power 2012).

    The head may have started to move a volume earlier, and its spins take seconds to recover.
    """
    around = np.convolve(displacement > max(JERK_MM, limit_mm), np.ones(4))[1:-2] > 0
    return np.asarray((displacement > limit_mm) | around)


def jenkinson_displacement(motion: Floats) -> Floats:
    """Root mean square movement within a sphere since the volume before; zero at the first."""
    squares = np.diff(motion, axis=0, prepend=motion[:1]) ** 2
    turning = 2 / 5 * SPHERE_RADIUS_MM**2 * squares[:, 3:].sum(axis=1)
    return np.asarray(np.sqrt(squares[:, :3].sum(axis=1) + turning))


def motion_percentile(jenkinson_fd: float) -> float:
    """The share of ABIDE's participants, in percent, whose mean displacement is smaller."""
    percentiles, millimetres = abide_quantiles()
    return float(np.interp(jenkinson_fd, millimetres, percentiles))


@cache
def abide_quantiles() -> Floats:
    """Two rows: percentiles, and ABIDE's mean displacement at each in millimetres."""
    return np.loadtxt(RESOURCES / "quality" / "abide_mean_fd.tsv", skiprows=1, unpack=True)
