"""Seed correlation maps. The run is cleaned once, and each seed is then one product."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Integers, Mask
from ml_core.progress import SILENT, Progress
from ml_core.regions import PCC_MM
from ml_core.signals.cleaning import Cleaner
from ml_core.signals.connectivity import weighted_signals
from ml_core.signals.template import template
from ml_core.values import RegionalSeries, Scan

SEED_RADIUS_MM = 6.0
SMOOTHING_MM = 6.0
_SIGMA_MM = SMOOTHING_MM / np.sqrt(8 * np.log(2))


@dataclass(frozen=True, eq=False)
class SeedMapper:
    """Holds a clean signal for each source: a voxel of the brain, or a region of an atlas."""

    affine: Floats
    regional: bool  # the sources are regions, painted on the template's grid
    mask: Mask  # the voxels that show a source
    sources: Integers  # which one each of them shows
    voxel_mm: Floats  # and where each of them lies
    signals: Floats  # component, source; centred

    def correlate(self, mm: Sequence[float] = PCC_MM) -> Floats:
        """Pearson's r with the mean of a sphere around `mm`, on the grid of `affine`.

        NaN outside the brain, and everywhere if the sphere is.
        """
        offsets = self.voxel_mm - np.asarray(mm, np.float32)
        in_seed = np.einsum("ij,ij->i", offsets, offsets) <= SEED_RADIUS_MM**2 + 1e-3
        seed = self.signals[:, self.sources[in_seed]].sum(axis=1)
        sizes = self._sizes * np.linalg.norm(seed)
        by_source = seed @ self.signals / np.where(sizes > 0, sizes, np.nan)
        correlation = np.full(self.mask.shape, np.nan, np.float32)
        correlation[self.mask] = np.clip(by_source, -1, 1)[self.sources]
        return correlation

    @cached_property
    def _sizes(self) -> Floats:
        return np.asarray(np.sqrt(np.einsum("ij,ij->j", self.signals, self.signals)))


def voxel_mapper(
    scan: Scan, brain: Mask, cleaner: Cleaner, progress: Progress = SILENT
) -> SeedMapper:
    """Cleaning and smoothing commute, so only the few components that are left are smoothed."""
    projection = cleaner.projection().astype(np.float32)
    # Transposed, to z, y, x: files hold their voxels in that order, and reading it is faster.
    [box] = ndimage.find_objects(brain.T.astype(np.uint8)) or [np.s_[:, :, :]]
    inside, run = brain.T[box], scan.stored.T[(slice(None), *box)]
    signals = np.empty((len(projection), int(inside.sum())), np.float32)
    starts = np.r_[0, np.cumsum(inside.sum(axis=(1, 2)))]
    for z in progress.part(0, 0.5).each(range(len(inside)), "Cleaning the run for seed maps"):
        changes = scan.scaled(run[:, z].reshape(len(run), -1).compress(inside[z].ravel(), axis=1))
        changes -= changes[cleaner.censored.argmin()].copy()  # so that single precision is enough
        changes[np.isnan(changes)] = 0
        np.matmul(projection, changes, out=signals[:, starts[z] : starts[z + 1]])

    # A matrix product along each axis is several times faster than scipy's filter.
    along_z, along_y, along_x = (
        ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), _SIGMA_MM / mm, mode="constant")
        for size, mm in zip(inside.shape, scan.voxel_mm[::-1], strict=True)
    )
    volume = np.zeros(inside.shape, np.float32)
    for index in progress.part(0.5, 1).each(range(len(signals)), "Smoothing the run for seed maps"):
        volume[inside] = signals[index]
        signals[index] = np.tensordot(along_z, along_y @ volume @ along_x, 1)[inside]
    sources = np.cumsum(brain.T).reshape(brain.T.shape).T[brain] - 1
    return _mapper(scan.affine, False, brain, sources, signals)


def regional_mapper(series: RegionalSeries) -> SeedMapper:
    """From a clean series, less its global signal. A seed is the regions in its sphere."""
    covered = np.flatnonzero(series.covered)
    signals = np.zeros(series.values.shape, np.float32)
    signals[:, covered] = np.nan_to_num(
        weighted_signals(series, covered.tolist(), normalise_volumes=False)
    )
    grid = template()
    labels = series.atlas.labels_on(grid.grid_shape, grid.affine).astype(np.intp)
    return _mapper(grid.affine, True, labels > 0, labels[labels > 0] - 1, signals)


def _mapper(
    affine: Floats, regional: bool, mask: Mask, sources: Integers, signals: Floats
) -> SeedMapper:
    voxel_mm = (np.argwhere(mask) @ affine[:3, :3].T + affine[:3, 3]).astype(np.float32)
    return SeedMapper(affine, regional, mask, sources, voxel_mm, signals)
