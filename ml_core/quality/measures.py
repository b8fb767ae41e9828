"""Maps, traces and the carpet of a run, in one pass over its volumes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ml_core.arrays import Floats, Integers, Mask, zscore
from ml_core.grids import sample_nearest
from ml_core.progress import Progress
from ml_core.quality.artefacts import Artefacts, find_artefacts, find_unsteady
from ml_core.quality.intensities import Intensities, measure_intensities
from ml_core.quality.masks import find_brain, template_brain
from ml_core.quality.sketch import sketch_of_scan, sketch_of_series
from ml_core.regions import AAL, CEREBRAL_REGIONS
from ml_core.signals.cleaning import usable_regions
from ml_core.signals.nuisance import detrend
from ml_core.signals.template import template, tissue_maps
from ml_core.values import RegionalSeries, Scan

CARPET_ROWS = 600
PATCH_MM = 24.0
FULL_PATCH = 0.3  # a patch counts if the brain fills this share of it


@dataclass(frozen=True, eq=False)
class Maps:
    """Over the steady volumes. `tsnr` is NaN outside `mask`, and everywhere in demeaned data."""

    mean: Floats
    sd: Floats
    tsnr: Floats
    mask: Mask
    has_baseline: bool
    affine: Floats
    slice_axis: int

    @cached_property
    def median_tsnr(self) -> float | None:
        known = self.tsnr[np.isfinite(self.tsnr)]
        return float(np.median(known)) if known.size else None


@dataclass(frozen=True, eq=False)
class Carpet:
    values: Floats  # row, time; z-scores after removing each row's straight line
    bands: tuple[tuple[str, int], ...]  # name and number of rows, from the first row on


@dataclass(frozen=True, eq=False)
class Measures:
    global_signal: Floats
    change: Floats  # root mean square difference from the volume before; zero at the first
    carpet: Carpet
    signals: Floats  # time, place: mean signals of regions, or of cubes of brain
    artefacts: Artefacts
    maps: Maps | None = None
    intensities: Intensities | None = None
    sketch: str = ""  # tells a copy of the run from another run


def measure_series(series: RegionalSeries) -> Measures:
    """Measure the series of the regions that are usable."""
    usable = usable_regions(series)
    signals = series.values[:, usable].astype(np.float64)
    np.copyto(signals, np.nanmean(signals, axis=0), where=~np.isfinite(signals))
    steps = np.diff(signals, axis=0, prepend=signals[:1])
    bands = [("Regions", signals.shape[1])]
    if series.atlas is AAL:
        cerebral = int(usable[: len(CEREBRAL_REGIONS)].sum())
        bands = [("Cerebrum", cerebral), ("Cerebellum", signals.shape[1] - cerebral)]
    count = max(signals.shape[1], 1)
    return Measures(
        global_signal=signals.sum(axis=1) / count,
        change=np.sqrt((steps**2).sum(axis=1) / count),
        carpet=_carpet(signals, tuple(bands)),
        signals=signals,
        artefacts=find_unsteady(signals, has_baseline=bool((signals >= 0).all())),
        sketch=sketch_of_series(series),
    )


def measure_scan(scan: Scan, in_mni: bool, progress: Progress) -> Measures:
    brain = find_brain(scan)
    if in_mni and not brain.has_baseline:  # without its mean, brain cannot be told from air
        brain = replace(brain, mask=brain.mask & template_brain(scan.grid_shape, scan.affine))
    artefacts = find_artefacts(scan, brain, progress.part(0, 0.2), resampled=in_mni)
    steady = artefacts.steady
    # Sums of differences from one volume stay exact enough in single precision.
    first = np.nan_to_num(scan.volume(int(steady.argmax())))
    total, squares, absent = (np.zeros_like(first) for _ in range(3))
    inside = np.flatnonzero(_in_memory_order(brain.mask, first))
    patch_of = _in_memory_order(_patches(scan), first)[inside]
    _, sizes = np.unique(patch_of, return_counts=True)
    rows, bands = _carpet_rows(_in_memory_order(_tissues(scan, in_mni), first)[inside], in_mni)
    in_carpet, inside = inside[rows], inside[np.argsort(patch_of, kind="stable")]
    starts = np.cumsum(sizes) - sizes

    count = scan.volume_count
    carpet, patches = np.empty((count, len(rows))), np.empty((count, len(starts)))
    change, previous = np.zeros(count), None
    for index in progress.part(0.2, 1).each(range(count), "Checking quality"):
        offset = scan.volume(index)
        offset -= first
        if scan.stored.dtype.kind == "f" and (missing := np.isnan(offset)).any():
            offset[missing] = 0
            absent += missing & steady[index]
        flat = offset.ravel("K")
        values = flat.take(inside)
        carpet[index], patches[index] = flat.take(in_carpet), np.add.reduceat(values, starts)
        if previous is not None:
            change[index] = np.square(values - previous).sum(dtype=float)
        previous = values
        if steady[index]:
            total += offset
            squares += np.square(offset, out=offset)

    voxels = max(len(inside), 1)
    full = sizes * scan.voxel_mm.prod() >= FULL_PATCH * PATCH_MM**3
    with np.errstate(invalid="ignore", divide="ignore"):
        shift = total / (steady.sum() - absent)
        mean = first + shift
        sd = np.sqrt(np.maximum(squares / (steady.sum() - absent) - shift**2, 0))
        tsnr = np.where(brain.mask & (sd > 0) & brain.has_baseline, mean / sd, np.nan)
    carpet[~steady] = carpet[steady].mean(axis=0)  # or they would flatten every other volume
    return Measures(
        global_signal=(patches.sum(axis=1) + first[brain.mask].sum(dtype=float)) / voxels,
        change=np.sqrt(change / voxels),
        carpet=_carpet(carpet, bands),
        signals=patches[:, full] / sizes[full],
        artefacts=artefacts,
        maps=Maps(
            mean, sd, tsnr, brain.mask, brain.has_baseline, scan.affine, artefacts.slice_axis
        ),
        intensities=measure_intensities(scan, brain, np.nan_to_num(mean), artefacts),
        sketch=sketch_of_scan(scan),
    )


def _carpet(signals: Floats, bands: tuple[tuple[str, int], ...]) -> Carpet:
    values = zscore(detrend(signals)).T.astype(np.float32)
    return Carpet(values, tuple(band for band in bands if band[1]))


def _in_memory_order(volume: Mask | Integers, like: Floats) -> Integers:
    """Flattened as `like.ravel("K")` is, which needs no copy."""
    laid_out = np.empty_like(like, dtype=np.int32)
    laid_out[...] = volume
    return laid_out.ravel("K")


def _tissues(scan: Scan, in_mni: bool) -> Integers:
    if not in_mni:
        return np.zeros(scan.grid_shape, np.int8)
    grey, white, csf, _ = tissue_maps()
    likeliest = np.where(csf > np.maximum(grey, white), 2, white > grey).astype(np.int8)
    return np.asarray(sample_nearest(likeliest, template().affine, scan.grid_shape, scan.affine))


def _carpet_rows(tissue: Integers, in_mni: bool) -> tuple[Integers, tuple[tuple[str, int], ...]]:
    """An even sample of the brain's voxels, sorted by tissue."""
    rows = np.linspace(0, len(tissue) - 1, min(CARPET_ROWS, len(tissue))).astype(int)
    names = ("Grey matter", "White matter", "CSF") if in_mni else ("Brain",)
    counts = np.bincount(tissue[rows], minlength=len(names)).tolist()
    return rows[np.argsort(tissue[rows], kind="stable")], tuple(zip(names, counts, strict=True))


def _patches(scan: Scan) -> Integers:
    i, j, k = (
        (np.arange(size) * mm // PATCH_MM).astype(np.int32)
        for size, mm in zip(scan.grid_shape, scan.voxel_mm, strict=True)
    )
    return np.asarray((i[:, None, None] * (j[-1] + 1) + j[:, None]) * (k[-1] + 1) + k)
