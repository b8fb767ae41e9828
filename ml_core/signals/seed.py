"""Seed correlation maps. The run is cleaned once, and each seed is then one product."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from nibabel import Nifti1Image
from scipy import ndimage

from ml_core.arrays import Floats, Integers, Mask
from ml_core.findings import InputError
from ml_core.grids import nifti_image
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
        if np.shape(mm) != (3,):
            raise TypeError(f"A seed is three coordinates in millimetres, not {mm!r}.")
        offsets = self.voxel_mm - np.asarray(mm, np.float32)
        in_seed = np.einsum("ij,ij->i", offsets, offsets) <= SEED_RADIUS_MM**2 + 1e-3
        seed = self.signals[:, self.sources[in_seed]].sum(axis=1)
        sizes = self._sizes * np.linalg.norm(seed)
        by_source = seed @ self.signals / np.where(sizes > 0, sizes, np.nan)
        correlation = np.full(self.mask.shape, np.nan, np.float32)
        correlation[self.mask] = np.clip(by_source, -1, 1)[self.sources]
        return correlation

    def to_nibabel(self, mm: Sequence[float] = PCC_MM) -> Nifti1Image:
        """Return the map of `correlate` as an image that is zero outside the brain."""
        correlation, where = self.correlate(mm), " ".join(f"{each:g}" for each in mm)
        if np.isnan(correlation).all():
            raise InputError(
                f"The seed at {where} mm lies outside the brain, or where it has no signal."
            )
        image = nifti_image(np.nan_to_num(correlation), self.affine)
        image.header["descrip"] = f"Pearson's r with a seed at {where} mm"
        return image

    def __repr__(self) -> str:
        sources = "regions" if self.regional else "voxels"
        return f"SeedMapper({self.signals.shape[1]:,} {sources}, on a grid of {self.mask.shape})"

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


def regional_mapper(series: RegionalSeries, *, keep_global: bool = False) -> SeedMapper:
    """Map a clean series, by default less its global signal. A seed is the regions near it."""
    covered = np.flatnonzero(series.covered)
    signals = np.zeros(series.values.shape, np.float32)
    if keep_global:
        values = np.asarray(series)[:, covered]
        values = (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
    else:
        values = weighted_signals(series, covered.tolist(), normalise_volumes=False)
    signals[:, covered] = np.nan_to_num(values)
    grid = template()
    labels = series.atlas.labels_on(grid.grid_shape, grid.affine).astype(np.intp)
    return _mapper(grid.affine, True, labels > 0, labels[labels > 0] - 1, signals)


def _mapper(
    affine: Floats, regional: bool, mask: Mask, sources: Integers, signals: Floats
) -> SeedMapper:
    voxel_mm = (np.argwhere(mask) @ affine[:3, :3].T + affine[:3, 3]).astype(np.float32)
    return SeedMapper(affine, regional, mask, sources, voxel_mm, signals)
