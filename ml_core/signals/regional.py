"""Mean signals of an atlas's regions, and of white matter and CSF, in an MNI scan."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from scipy import ndimage

from ml_core.arrays import Array, Floats, Mask
from ml_core.findings import Finding, Topic, info, warning
from ml_core.grids import sample_nearest
from ml_core.progress import SILENT, Progress
from ml_core.regions import AAL, Atlas
from ml_core.signals.lesions import lesion_mask
from ml_core.signals.template import template, tissue_maps
from ml_core.values import RegionalSeries, Scan

WHITE_MATTER, VENTRICLES = 1, 2
LOST_SHARE = 0.5  # of a region, in a lesion or at its edge


def regional_means(scan: Scan, progress: Progress = SILENT, atlas: Atlas = AAL) -> RegionalSeries:
    indices = progress.each(range(scan.volume_count), "Averaging regions")
    return regional_means_of_stream(scan, map(scan.volume, indices), atlas)


def regional_means_of_stream(
    grid: Scan, volumes: Iterable[Floats], atlas: Atlas = AAL
) -> RegionalSeries:
    """Average each region's voxels that are ever other than zero, leaving out NaN and lesions.

    A region that lies largely in a lesion has no series. `grid` needs only the first volume.
    """
    labels = atlas.labels_on(grid.grid_shape, grid.affine)
    lost = np.r_[False, lesion_shares(grid, atlas) >= LOST_SHARE]
    labels = np.where(lesion_mask(grid) | lost[labels], 0, labels).ravel(order="F")
    voxels = np.flatnonzero(labels)
    regions = labels[voxels].astype(np.intp) - 1
    covered = np.zeros(len(voxels), dtype=bool)
    sums, missing = [], {}
    for index, volume in enumerate(volumes):
        values = volume.ravel(order="F")[voxels]
        if (absent := ~np.isfinite(values)).any():
            values[absent] = 0
            missing[index] = np.packbits(absent)
        covered |= values != 0
        sums.append(np.bincount(regions, values, atlas.count))

    covered_count = np.bincount(regions[covered], minlength=atlas.count)
    counts = np.tile(covered_count, (len(sums), 1))
    for index, bits in missing.items():
        gaps = np.unpackbits(bits, count=len(voxels)).view(bool) & covered
        counts[index] -= np.bincount(regions[gaps], minlength=atlas.count)
    means = np.divide(sums, counts, out=np.full(counts.shape, np.nan), where=counts > 0)
    coverage = np.minimum(covered_count * abs(np.linalg.det(grid.affine)) / atlas.volumes_mm3, 1)
    return RegionalSeries(means, grid.tr, coverage, atlas=atlas)


def lesion_shares(scan: Scan, atlas: Atlas) -> Floats:
    """Return the share of each region that lies in a void or a cavity."""
    labels = atlas.labels_on(scan.grid_shape, scan.affine)[lesion_mask(scan)]
    voxels = np.bincount(labels, minlength=atlas.count + 1)[1:]
    return np.asarray(voxels * abs(np.linalg.det(scan.affine)) / atlas.volumes_mm3)


def tissue_signals(scan: Scan, progress: Progress = SILENT) -> Floats:
    """Return the mean signals of white matter and ventricles, if in view, a column each."""
    columns = []
    for tissue in progress.each((WHITE_MATTER, VENTRICLES), "Averaging tissues"):
        if (voxels := tissue_voxels(scan, tissue)).size:
            means = np.ma.masked_invalid(voxels).mean(axis=1, dtype=float)  # type: ignore[no-untyped-call]
            columns.append(means.filled(np.nan))
    return np.array(columns).reshape(-1, scan.volume_count).T


def tissue_voxels(scan: Scan, *tissues: int) -> Floats:
    """Return the signals of the covered voxels in the cores of these tissues, a column each."""
    voxels = scan.scaled(scan.stored[tissue_mask(scan, *tissues) & ~lesion_mask(scan)]).T
    return voxels[:, np.nan_to_num(voxels).any(axis=0)]


def tissue_mask(grid: Scan, *tissues: int) -> Mask:
    """Return the cores of these tissues, clear of every region, on the grid of an MNI scan."""
    cores = sample_nearest(_tissue_cores(), template().affine, grid.grid_shape, grid.affine)
    return np.asarray(np.isin(cores, tissues) & (AAL.labels_on(grid.grid_shape, grid.affine) == 0))


@cache
def _tissue_cores() -> Array:
    """Label deep white matter and the ventricles, well clear of grey matter's signal."""
    _, white, csf, brain = tissue_maps()
    deep = ndimage.minimum_filter(brain, size=15) > 0.5
    cores = np.zeros(white.shape, dtype=np.uint8)
    cores[ndimage.minimum_filter(white, size=3) > 0.9] = WHITE_MATTER
    cores[deep & (csf > 0.85)] = VENTRICLES
    return cores


def coverage_findings(series: RegionalSeries) -> tuple[Finding, ...]:
    atlas, missing = series.atlas, np.flatnonzero(~series.covered)
    missing_dmn = [atlas.names[index] for index in missing if index in atlas.default_mode]
    findings = []
    if len(missing):
        message = f"{len(missing)} of {atlas.count} regions are out of view or hold no signal."
        findings.append(info("regions_missing", message))
    if missing_dmn:
        message = f"Default mode regions without a signal: {', '.join(missing_dmn)}."
        findings.append(warning("dmn_regions_missing", message, Topic.RUN))
    return tuple(findings)
