"""Faults of the stored values: clipping, integers that wrapped round, and ghosts."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Mask
from ml_core.quality.artefacts import Artefacts
from ml_core.quality.masks import Brain
from ml_core.values import Scan

_SAMPLED_PAIRS = 9
_WRAPPING_JUMP = 0.8  # of the whole range of values
_FEWEST_GHOST_VOXELS = 200


@dataclass(frozen=True)
class Intensities:
    """Shares of the brain's voxels, and the ghost's share of the brain's brightness."""

    clipped: float
    wrapped: float
    ghost: float | None  # None if no background is left to show one


def measure_intensities(
    scan: Scan, brain: Brain, mean: Floats, artefacts: Artefacts
) -> Intensities:
    good = np.flatnonzero(artefacts.steady)
    picks = np.unique(np.linspace(0, max(len(good) - 2, 0), _SAMPLED_PAIRS).astype(int))
    at_top, jumps = [], []
    for pick in picks:
        pair = np.nan_to_num(np.stack([scan.volume(index) for index in good[pick : pick + 2]]))
        # A voxel near the limit of its type flickers between the two ends of the range.
        jumps.append(np.count_nonzero(np.abs(pair[-1] - pair[0]) > _WRAPPING_JUMP * np.ptp(pair)))
        inside = pair[0][brain.mask]
        at_top.append(max(int(np.sum(inside == inside.max(initial=-np.inf))) - 1, 0))
    # No magnitude image is far below zero, though interpolation rings a little.
    negative = np.count_nonzero(mean < -0.5 * mean.max()) if brain.has_baseline else 0
    flickering = float(np.median(jumps)) if len(picks) == _SAMPLED_PAIRS else 0
    voxels = max(int(brain.mask.sum()), 1)
    axes = [axis for axis in range(3) if axis != artefacts.slice_axis]
    ghosts = [_ghost(mean, brain.mask, axis) for axis in axes] if brain.has_baseline else []
    return Intensities(
        clipped=float(np.median(at_top)) / voxels,
        wrapped=min(max(flickering, negative) / voxels, 1),
        ghost=max((each for each in ghosts if each is not None), default=None),
    )


def _ghost(mean: Floats, brain: Mask, axis: int) -> float | None:
    """The brightness half a field of view from the brain, above the air's, over the brain's.

    Medians keep the scalp out of it. A strong ghost gets into the mask, so of two voxels half a
    field apart, the far dimmer counts as outside.
    """
    source = np.roll(mean, mean.shape[axis] // 2, axis)
    solid = brain & (mean > 0.6 * source)
    clear = ~ndimage.binary_dilation(solid, iterations=2)
    haunted = np.roll(solid, mean.shape[axis] // 2, axis) & (source > 0)
    ghost, air = clear & haunted, clear & ~haunted
    if min(ghost.sum(), air.sum()) < _FEWEST_GHOST_VOXELS or np.mean(mean[ghost] != 0) < 0.5:
        return None
    return max(float(np.median((mean[ghost] - np.median(mean[air])) / source[ghost])), 0)
