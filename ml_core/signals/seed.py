"""Seed correlation maps. The run is cleaned once, and each seed is then one product."""

from collections.abc import Sequence
from dataclasses import dataclass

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
_VOLUMES_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class SeedMapper:
    """Holds a clean signal for each source: a voxel of the brain, or a region of an atlas."""

    affine: Floats
    regional: bool  # the sources are regions, painted on the template's grid
    mask: Mask  # the voxels that show a source
    sources: Integers  # which one each of them shows
    voxel_mm: Floats  # and where each of them lies
    signals: Floats  # source, component; centred

    def correlate(self, mm: Sequence[float] = PCC_MM) -> Floats:
        """Pearson's r with the mean of a sphere around `mm`, on the grid of `affine`.

        NaN outside the brain, and everywhere if the sphere is.
        """
        offsets = self.voxel_mm - np.asarray(mm, np.float32)
        in_seed = np.einsum("ij,ij->i", offsets, offsets) <= SEED_RADIUS_MM**2 + 1e-3
        seed = self.signals[self.sources[in_seed]].sum(axis=0)
        sizes = np.sqrt(np.einsum("ij,ij->i", self.signals, self.signals) * (seed @ seed))
        by_source = self.signals @ seed / np.where(sizes > 0, sizes, np.nan)
        correlation = np.full(self.mask.shape, np.nan, np.float32)
        correlation[self.mask] = np.clip(by_source, -1, 1)[self.sources]
        return correlation


def voxel_mapper(
    scan: Scan, brain: Mask, cleaner: Cleaner, progress: Progress = SILENT
) -> SeedMapper:
    """Cleaning and smoothing commute, so only the few components that are left are smoothed."""
    projection = cleaner.projection().astype(np.float32)
    sigma = _SIGMA_MM / scan.voxel_mm
    [box] = ndimage.find_objects(brain.astype(np.uint8)) or [np.s_[:, :, :]]
    inside = brain[box]
    signals = np.zeros((len(projection), int(inside.sum())), np.float32)
    first = scan.scaled(scan.stored[(*box, int(cleaner.censored.argmin()))][inside])
    starts = range(0, scan.volume_count, _VOLUMES_AT_ONCE)
    for start in progress.part(0, 0.5).each(starts, "Cleaning the run for seed maps"):
        times = slice(start, start + _VOLUMES_AT_ONCE)
        volumes = np.moveaxis(scan.stored[(*box, times)], -1, 0)
        changes = scan.scaled(np.array([volume[inside] for volume in volumes])) - first
        changes[np.isnan(changes)] = 0
        signals += projection[:, times] @ changes
    volume = np.zeros(inside.shape, np.float32)
    for index in progress.part(0.5, 1).each(range(len(signals)), "Smoothing the run for seed maps"):
        volume[inside] = signals[index]
        signals[index] = ndimage.gaussian_filter(volume, sigma, mode="constant")[inside]
    return _mapper(scan.affine, False, brain, np.arange(signals.shape[1]), signals)


def regional_mapper(series: RegionalSeries) -> SeedMapper:
    """From a clean series, less its global signal. A seed is the regions in its sphere."""
    covered = np.flatnonzero(series.covered)
    signals = np.zeros(series.values.shape, np.float32)
    signals[:, covered] = np.nan_to_num(weighted_signals(series, covered.tolist(), evened=False))
    grid = template()
    labels = series.atlas.labels_on(grid.grid_shape, grid.affine).astype(np.intp)
    return _mapper(grid.affine, True, labels > 0, labels[labels > 0] - 1, signals)


def _mapper(
    affine: Floats, regional: bool, mask: Mask, sources: Integers, signals: Floats
) -> SeedMapper:
    voxel_mm = (np.argwhere(mask) @ affine[:3, :3].T + affine[:3, 3]).astype(np.float32)
    return SeedMapper(affine, regional, mask, sources, voxel_mm, np.ascontiguousarray(signals.T))
