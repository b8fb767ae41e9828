"""Mean signals of the AAL regions, white matter and ventricles in an MNI scan."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from ml_core.arrays import Array, Floats
from ml_core.findings import Finding, Topic, info, warning
from ml_core.grids import sample_nearest
from ml_core.progress import SILENT, Progress
from ml_core.regions import AAL
from ml_core.signals.template import template, tissue_maps
from ml_core.values import RegionalSeries, Scan

_WHITE_MATTER, _VENTRICLES = AAL.count + 1, AAL.count + 2
_LABEL_COUNT = _VENTRICLES + 1


@dataclass(frozen=True, eq=False)
class MeanSignals:
    regions: RegionalSeries
    tissues: Floats  # time by white matter and ventricles, less any that is out of view


def regional_means(scan: Scan, progress: Progress = SILENT) -> RegionalSeries:
    return mean_signals(scan, progress).regions


def tissue_signals(scan: Scan, progress: Progress = SILENT) -> Floats:
    return mean_signals(scan, progress).tissues


def mean_signals(scan: Scan, progress: Progress = SILENT) -> MeanSignals:
    indices = progress.each(range(scan.volume_count), "Averaging regions")
    return mean_signals_of_stream(scan, map(scan.volume, indices))


def mean_signals_of_stream(grid: Scan, volumes: Iterable[Floats]) -> MeanSignals:
    """Means over covered voxels: those that are ever other than zero. NaN is left out."""
    labels = _labels_with_tissues(grid).ravel(order="F")
    voxels = np.flatnonzero(labels)
    numbers = labels[voxels].astype(np.intp)
    covered = np.zeros(len(voxels), dtype=bool)
    sums, missing = [], []
    for volume in volumes:
        values = volume.ravel(order="F")[voxels]
        absent = ~np.isfinite(values)
        values[absent] = 0
        covered |= values != 0
        sums.append(np.bincount(numbers, values, _LABEL_COUNT))
        missing.append(np.packbits(absent))

    covered_count = np.bincount(numbers[covered], minlength=_LABEL_COUNT)
    counts = np.tile(covered_count, (len(sums), 1))
    for row, bits in zip(counts, missing, strict=True):
        lost = np.unpackbits(bits, count=len(voxels)).view(bool) & covered
        row -= np.bincount(numbers[lost], minlength=_LABEL_COUNT)
    means = np.divide(sums, counts, out=np.full(counts.shape, np.nan), where=counts > 0)

    regions = slice(1, _WHITE_MATTER)
    covered_mm3 = covered_count[regions] * abs(np.linalg.det(grid.affine))
    coverage = np.minimum(covered_mm3 / AAL.volumes_mm3, 1)
    tissues = means[:, _WHITE_MATTER:]
    return MeanSignals(
        RegionalSeries(means[:, regions], grid.tr, coverage),
        tissues[:, np.isfinite(tissues).any(axis=0)],
    )


def _labels_with_tissues(grid: Scan) -> Array:
    labels = AAL.labels_on(grid.grid_shape, grid.affine)
    tissues = sample_nearest(_tissue_cores(), template().affine, grid.grid_shape, grid.affine)
    return np.where(labels > 0, labels, tissues)


@cache
def _tissue_cores() -> Array:
    """Deep white matter and the ventricles, kept well clear of grey matter's signal."""
    _, white, csf, brain = tissue_maps()
    deep = ndimage.minimum_filter(brain, size=15) > 0.5
    cores = np.zeros(white.shape, dtype=np.uint8)
    cores[ndimage.minimum_filter(white, size=3) > 0.9] = _WHITE_MATTER
    cores[deep & (csf > 0.85)] = _VENTRICLES
    return cores


def coverage_findings(series: RegionalSeries) -> tuple[Finding, ...]:
    missing = np.flatnonzero(~series.covered)
    missing_dmn = [AAL.names[index] for index in missing if index in AAL.default_mode]
    findings = []
    if len(missing):
        message = f"{len(missing)} of {AAL.count} regions are out of view or hold no signal."
        findings.append(info("regions_missing", message))
    if missing_dmn:
        message = f"Default mode regions without a signal: {', '.join(missing_dmn)}."
        findings.append(warning("dmn_regions_missing", message, Topic.RUN))
    return tuple(findings)
