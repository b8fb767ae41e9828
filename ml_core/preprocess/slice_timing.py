"""Moves every slice's signal to one moment of the TR."""

from collections.abc import Callable

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.values import SliceOrder

REACH = 5  # volumes on each side
_LAGS = np.arange(-REACH, REACH + 1)


def slice_fractions(order: SliceOrder, count: int) -> Floats:
    """When each slice was acquired, as a share of the TR, if they follow each other evenly."""
    slices = np.arange(count)
    sequences = {
        "ascending": slices,
        "descending": slices[::-1],
        "interleaved-odd": np.r_[slices[::2], slices[1::2]],
        "interleaved-even": np.r_[slices[1::2], slices[::2]],
        "interleaved-descending": np.r_[slices[::-2], slices[-2::-2]],
    }
    return np.argsort(sequences[order]) / count


class SliceTiming:
    """Windowed sinc interpolation in time, which never reaches across a flagged volume.

    So a jerk or a spike stays in its own volume, which is left as it was acquired.
    """

    def __init__(self, axis: int, fractions: Floats, reference: float, flagged: Mask) -> None:
        distances = _LAGS[:, None] - (reference - fractions)
        weights = np.sinc(distances) * np.sinc(distances / REACH) * (np.abs(distances) < REACH)
        weights = (weights / weights.sum(axis=0)).astype(np.float32)
        self._weights = np.moveaxis(weights[:, :, None, None], 1, axis + 1)
        self._bounds = np.r_[-1, np.flatnonzero(flagged), len(flagged)]

    def corrected(self, volume: Callable[[int], Floats], index: int) -> Floats:
        after = np.searchsorted(self._bounds, index)
        if self._bounds[after] == index:
            return volume(index)
        first, count = (
            self._bounds[after - 1] + 1,
            self._bounds[after] - self._bounds[after - 1] - 1,
        )
        # Mirrored at both ends of the stretch of good volumes, so that neither rings.
        place = (index - first + _LAGS) % (2 * count)
        sources = first + np.minimum(place, 2 * count - 1 - place)
        total = np.zeros_like(volume(index))
        for source, weights in zip(sources.tolist(), self._weights, strict=True):
            total += volume(source) * weights
        return total
