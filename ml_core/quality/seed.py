"""Correlation of every voxel with the one under the crosshair."""

import numpy as np

from ml_core.arrays import Floats
from ml_core.progress import SILENT, Progress
from ml_core.quality.masks import find_brain
from ml_core.values import Scan

VOXELS_AT_ONCE = 8192


class SeedMapper:
    """Holds the brain's voxels as unit vectors without trend, so that a map is one product.

    Building it reads the whole run: do that in the background.
    """

    def __init__(self, scan: Scan, progress: Progress = SILENT) -> None:
        self._scan = scan
        self._mask = find_brain(scan).mask
        self._units = np.empty((scan.volume_count, int(self._mask.sum())), np.float32)
        for index in progress.each(range(scan.volume_count), "Preparing seed maps"):
            self._units[index] = scan.scaled(scan.stored[..., index][self._mask])
        for start in range(0, self._units.shape[1], VOXELS_AT_ONCE):
            progress.check()
            part = self._units[:, start : start + VOXELS_AT_ONCE]
            part[:] = _unit_vectors(part)

    def correlate(self, i: int, j: int, k: int) -> Floats:
        """Pearson's r on the scan's grid; NaN outside the brain, and for a seed that is flat."""
        seed = _unit_vectors(self._scan.scaled(self._scan.stored[i, j, k])[:, None])[:, 0]
        correlation = np.full(self._mask.shape, np.nan, np.float32)
        correlation[self._mask] = np.clip(seed @ self._units, -1, 1)
        return correlation


def _unit_vectors(signals: Floats) -> Floats:
    """Columns less their straight line, of length one. A flat column becomes NaN."""
    ramp = np.linspace(-1, 1, len(signals), dtype=np.float32)[:, None]
    with np.errstate(invalid="ignore", divide="ignore"):
        centred = signals - signals[0]
        centred -= centred.mean(axis=0)
        centred -= ramp * (ramp.T @ centred / (ramp**2).sum())
        return np.asarray(centred / np.linalg.norm(centred, axis=0))
