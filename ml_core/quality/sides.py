"""Whether the left and right columns of an AAL series were exchanged.

AAL's left and right regions differ in shape, so everyone's connectivity is lopsided in the same
way. That shows exchanged columns. It cannot show a mirrored image, whose regions keep their shapes.
"""

from functools import cache

import numpy as np

from ml_core.arrays import Floats, zscore
from ml_core.files import RESOURCES
from ml_core.regions import AAL, CEREBRAL_REGIONS
from ml_core.signals.connectivity import correlations, to_edges
from ml_core.signals.nuisance import detrend
from ml_core.values import RegionalSeries

_LEAST_LIKENESS = 0.3
_BEYOND_CHANCE = 0.4
_TWINS = np.array(CEREBRAL_REGIONS) ^ 1
_RIDGE = 0.2


def log_connectivity(values: Floats) -> Floats:
    """The cerebrum's correlations by their matrix logarithm, off the diagonal.

    A region that is missing takes its twin with it.
    """
    correlation = correlations(RegionalSeries(detrend(values)), CEREBRAL_REGIONS)
    sizes, axes = np.linalg.eigh(np.nan_to_num(correlation + 0 * _exchanged(correlation)))
    return np.asarray((axes * np.log(sizes + _RIDGE)) @ axes.T * (1 - np.eye(len(sizes))))


def asymmetry(values: Floats) -> float | None:
    """1 for ABIDE's mean, and -1 for it exchanged. None if the series is too unlike it to tell."""
    own, (lopsided, usual) = log_connectivity(values), _usual_patterns()
    value = float(2 * np.sum(own * lopsided) / np.sum(lopsided**2))
    likeness = np.mean(_beyond_distance(own) * usual)
    return value if likeness >= _LEAST_LIKENESS or abs(value) >= _BEYOND_CHANCE else None


@cache
def _usual_patterns() -> tuple[Floats, Floats]:
    usual = usual_log_connectivity()
    return usual - _exchanged(usual), _beyond_distance(usual)


def _beyond_distance(matrix: Floats) -> Floats:
    """What nearness does not explain, as z-scores: a simulation has little of a brain's."""
    edges, nearness = to_edges(matrix + _exchanged(matrix)), _nearness()
    return zscore(edges - nearness @ (edges @ nearness))


@cache
def _nearness() -> Floats:
    """An orthonormal basis of smooth functions of each edge's length, with the sides folded."""
    folded = AAL.centres[: len(CEREBRAL_REGIONS)].copy()
    folded[:, 0] = np.abs(folded[:, 0])
    lengths = np.linalg.norm(folded[:, None] - folded, axis=-1)
    mm = to_edges(lengths + _exchanged(lengths))[:, None] / 2
    widths_mm = np.array([8, 15, 22, 30, 45, np.inf])
    return np.asarray(np.linalg.qr(np.exp(-((mm / widths_mm) ** 2))).Q)


def usual_log_connectivity() -> Floats:
    """The mean of `log_connectivity` over ABIDE's DPARSF and C-PAC series."""
    return np.asarray(np.load(RESOURCES / "quality" / "abide_log_connectivity.npy"), float)


def _exchanged(matrix: Floats) -> Floats:
    return np.asarray(matrix[np.ix_(_TWINS, _TWINS)])
