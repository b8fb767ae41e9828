"""Maps, traces and the carpet of a run, in one pass over its volumes."""

from dataclasses import dataclass, replace

import numpy as np

from ml_core.arrays import Floats, Integers, Mask
from ml_core.grids import sample_nearest
from ml_core.progress import Progress
from ml_core.quality.masks import find_brain, template_brain
from ml_core.regions import CEREBRAL_REGIONS
from ml_core.signals.template import template, tissue_maps
from ml_core.values import Scan

CARPET_ROWS = 600
PATCH_MM = 24.0
FULL_PATCH = 0.3  # a patch counts if the brain fills this share of it


@dataclass(frozen=True, eq=False)
class Maps:
    """On the scan's grid. `tsnr` is NaN outside `mask`, and everywhere in demeaned data."""

    mean: Floats
    sd: Floats
    tsnr: Floats
    mask: Mask
    has_baseline: bool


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
    maps: Maps | None


def measure_series(values: Floats) -> tuple[Measures, Mask]:
    """Of the regions that vary and have few gaps, and which those are."""
    present = np.isfinite(values)
    usable = (np.fmax.reduce(values) > np.fmin.reduce(values)) & (present.mean(axis=0) >= 0.9)
    signals = values[:, usable].astype(np.float64)
    np.copyto(signals, np.nanmean(signals, axis=0), where=~present[:, usable])
    steps = np.diff(signals, axis=0, prepend=signals[:1])
    cerebral = int(usable[: len(CEREBRAL_REGIONS)].sum())
    bands = (("Cerebrum", cerebral), ("Cerebellum", signals.shape[1] - cerebral))
    count = max(signals.shape[1], 1)
    measures = Measures(
        global_signal=signals.sum(axis=1) / count,
        change=np.sqrt((steps**2).sum(axis=1) / count),
        carpet=_carpet(signals, bands),
        signals=signals,
        maps=None,
    )
    return measures, usable


def measure_scan(scan: Scan, in_mni: bool, progress: Progress) -> Measures:
    brain = find_brain(scan)
    if in_mni and not brain.has_baseline:  # without its mean, brain cannot be told from air
        brain = replace(brain, mask=brain.mask & template_brain(scan.grid_shape, scan.affine))
    # Sums of differences from the first volume stay exact enough in single precision.
    first = np.nan_to_num(scan.volume(0))
    total, squares, absent = (np.zeros_like(first) for _ in range(3))
    inside = np.flatnonzero(_in_memory_order(brain.mask, first))
    rows, bands = _carpet_rows(_in_memory_order(_tissues(scan, in_mni), first)[inside], in_mni)
    patch_of = _in_memory_order(_patches(scan), first)[inside]
    by_patch = np.argsort(patch_of, kind="stable")
    _, starts, sizes = np.unique(patch_of[by_patch], return_index=True, return_counts=True)

    count = scan.volume_count
    carpet, patches = np.empty((count, len(rows))), np.empty((count, len(starts)))
    change = np.zeros(count)
    previous = np.zeros(len(inside), np.float32)
    for index in progress.each(range(count), "Checking quality"):
        offset = scan.volume(index)
        offset -= first
        if scan.stored.dtype.kind == "f" and (missing := np.isnan(offset)).any():
            offset[missing] = 0
            absent += missing
        values = offset.ravel("K").take(inside)
        total += offset
        squares += np.square(offset, out=offset)
        carpet[index], patches[index] = values[rows], np.add.reduceat(values[by_patch], starts)
        change[index] = np.square(values - previous).sum(dtype=float)
        previous = values

    voxels = max(len(inside), 1)
    full = sizes * scan.voxel_mm.prod() >= FULL_PATCH * PATCH_MM**3
    with np.errstate(invalid="ignore", divide="ignore"):
        shift = total / (count - absent)
        sd = np.sqrt(np.maximum(squares / (count - absent) - shift**2, 0))
        tsnr = np.where(brain.mask & (sd > 0) & brain.has_baseline, (first + shift) / sd, np.nan)
    return Measures(
        global_signal=(patches.sum(axis=1) + first[brain.mask].sum(dtype=float)) / voxels,
        change=np.sqrt(change / voxels),
        carpet=_carpet(carpet, bands),
        signals=patches[:, full] / sizes[full],
        maps=Maps(first + shift, sd, tsnr, brain.mask, brain.has_baseline),
    )


def regress_out(signals: Floats, regressors: Floats) -> Floats:
    """What least squares leaves of each column of `signals`."""
    return np.asarray(signals - regressors @ (np.linalg.pinv(regressors) @ signals))


def trends(count: int, degree: int) -> Floats:
    return np.vander(np.linspace(-1, 1, count), degree + 1)


def z_scores(centred: Floats) -> Floats:
    spread = np.sqrt((centred**2).mean(axis=0))
    return np.asarray(centred / np.where(spread > 0, spread, 1))


def _carpet(signals: Floats, bands: tuple[tuple[str, int], ...]) -> Carpet:
    values = z_scores(regress_out(signals, trends(len(signals), 1))).T.astype(np.float32)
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
