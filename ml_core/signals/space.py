"""Whether a scan is in MNI space, judged by its fit to the template. Headers often lie.

The test leans strict: an MNI scan taken for a native one is only registered again, whereas
the opposite mistake would read signals from the wrong regions.
"""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Integers, Mask
from ml_core.io.filenames import stem_of
from ml_core.io.layouts.bids import entities
from ml_core.regions import AAL
from ml_core.signals.template import template, tissue_maps
from ml_core.values import Scan, Space

MAX_OFFSET_MM = 3.0  # a voxel of the usual grid
MIN_EDGE_FIT = 0.4
MIN_T1_FIT = 0.2  # a person's own T1 reaches 0.44 to 0.58, and others' 0.13 at most
MIN_TISSUE_FIT = 0.2
MIN_EDGE_FIT_WITHOUT_CONTRAST = 0.7  # a brain's mask reaches 0.75, the best ellipsoid 0.62
_FEWEST_POINTS = 4000  # a seventh of the brain
_SAMPLED_VOLUMES = 8
_COARSE, _COARSE_MM = np.s_[::2, ::2, ::2], 4
_ABOVE_DROPOUT_MM = -10  # lower down, EPI loses signal, and its outline is not the brain's
_EPI_TOP_MM = -1.0  # how high a well-normalised EPI seems to lie: its top fades a little early
_MNI152 = re.compile(r"mni(152\w*)?", re.IGNORECASE)


@dataclass(frozen=True)
class TemplateFit:
    offset_mm: float  # how far the brain's voxels lie from where they would fit best, as RMS
    edge_fit: float  # correlation with the template's edges, at that best place
    lines_up: bool  # as it lies, the tissues match, or at least the outline does closely


def judge_space(scan: Scan, fit: TemplateFit | None = None) -> Space:
    """MNI if the image lies along the template's axes, and has its place, size and anatomy."""
    if not scan.sides_known:
        return "unknown"
    if not is_axis_aligned(scan):  # a header that was turned, or the scanner's own
        return "native"
    fit = fit or fit_template(scan)
    return "mni" if fit.lines_up and fit.offset_mm <= MAX_OFFSET_MM else "native"


def is_axis_aligned(scan: Scan) -> bool:
    return bool(np.allclose(scan.affine[:3, :3] / scan.voxel_mm, np.eye(3), atol=1e-3))


def claims_mni(scan: Scan, path: Path) -> bool:
    """Return whether the name says MNI. The header's code is no claim, as programs copy it."""
    stem = stem_of(path)
    if space := entities(stem).get("space"):
        return bool(_MNI152.fullmatch(space))
    # Elsewhere in a name, MNI may be the site, so the grid has to bear it out.
    is_resampled = is_axis_aligned(scan) and np.ptp(scan.voxel_mm) < 1e-3
    return bool(is_resampled and any(map(_MNI152.fullmatch, re.split(r"[_.]", stem)[1:])))


def sample_moments(scan: Scan) -> tuple[Floats, Floats, bool]:
    """The mean and SD of a few volumes, and whether the run still has its baseline."""
    indices = np.unique(np.linspace(0, scan.volume_count - 1, _SAMPLED_VOLUMES).astype(int))
    volumes = np.nan_to_num(np.stack([scan.volume(index) for index in indices]), copy=False)
    mean, spread = volumes.mean(axis=0), volumes.std(axis=0)
    return mean, spread, bool(np.abs(mean).sum(dtype=float) >= spread.sum(dtype=float))


def fit_template(scan: Scan) -> TemplateFit:
    """Demeaned data have only the size of their signal to go by, and its outline."""
    mean, spread, has_baseline = sample_moments(scan)
    if has_baseline:
        return _fit(*_on_template(np.abs(mean), scan.affine), has_baseline=True)
    anatomies = (spread, (spread > 0).astype(np.float32))
    fits = (_fit(*_on_template(each, scan.affine), has_baseline=False) for each in anatomies)
    return max(fits, key=lambda fit: (fit.lines_up, fit.edge_fit))


def _fit(image: Floats, in_view: Mask, *, has_baseline: bool) -> TemplateFit:
    expected, _, near_brain = template_edges()
    edges, judged = _detail(image, in_view, 1.0, 2.5), near_brain & in_view
    outline_fit = _multiple_correlation(expected[judged], edges[judged])
    lines_up = outline_fit >= MIN_EDGE_FIT_WITHOUT_CONTRAST or tissue_fit(image) >= MIN_TISSUE_FIT
    # Zeros well inside the brain are where the field of view ended, not the brain's edge.
    unscanned = (image == 0) & ndimage.binary_erosion(near_brain, iterations=3)
    judged &= ~ndimage.binary_dilation(unscanned, iterations=4)
    if has_baseline:
        heights = template().affine[2, 3] + _COARSE_MM * np.arange(image.shape[2])
        judged &= heights > _ABOVE_DROPOUT_MM
    points = np.argwhere(judged)[::2]
    if len(points) < _FEWEST_POINTS or not outline_fit:
        return TemplateFit(0.0, 0.0, False)

    brain = _movements(np.argwhere(_coarse_maps()["brain"] > 0.5)[::20])
    rigid, _ = _align(edges, points, np.zeros(6))  # alone at first, since it reaches further
    amounts, edge_fit = _align(edges, points, np.r_[rigid, 0, 0, 0])
    amounts[2] -= has_baseline * _EPI_TOP_MM / _COARSE_MM
    moves = [np.tensordot(amounts[:6], brain[:6], 1)]
    if has_baseline:  # without it, a loose mask looks like a large brain
        moves.append(np.tensordot(amounts[6:], brain[6:], 1))
    offset = max(np.sqrt(np.square(move).sum(axis=1).mean()) for move in moves)
    return TemplateFit(float(_COARSE_MM * offset), edge_fit, lines_up)


def _align(edges: Floats, points: Integers, start: Floats) -> tuple[Floats, float]:
    """The amounts of `_movements` that fit best, by robust Gauss-Newton steps, and the fit."""
    expected, gradients, _ = template_edges()
    design = np.column_stack([expected[tuple(points.T)], np.ones(len(points))])
    gradients, inverse = gradients[tuple(points.T)], np.linalg.pinv(design)
    movements, amounts = _movements(points)[: len(start)], start.copy()
    for _ in range(12):
        moved = points + np.tensordot(amounts, movements, 1)
        found = ndimage.map_coordinates(edges, moved.T, order=1)
        weights = inverse @ found
        residual = design @ weights - found
        slopes = np.einsum("mpa,pa->pm", movements, gradients @ weights[:-1])
        slopes -= design @ (inverse @ slopes)
        trust = 1 / np.hypot(residual, 1.5 * np.median(np.abs(residual)) + 1e-9)
        step = np.linalg.lstsq(slopes * trust[:, None], residual * trust)[0]
        amounts += step
        if np.abs(np.tensordot(step, movements, 1)).max() < 0.05:
            break
    return amounts, _multiple_correlation(design, found)


def _movements(points: Integers) -> Floats:
    """Movement, point, axis: small shifts along, turns about and stretches along each axis."""
    arms, axes = points - np.array(_coarse_maps()["brain"].shape) / 2, np.eye(3)[:, None]
    return np.concatenate([axes * np.ones_like(arms), np.cross(axes, arms), axes * arms])


def tissue_fit(image: Floats) -> float:
    """Deep in the brain, where the bright rim and dropouts of EPI do not reach."""
    maps = _coarse_maps()
    deep = ndimage.binary_erosion((image != 0) & (maps["brain"] > 0.5), iterations=3)
    tissues = [_detail(maps[name], deep, 0.7, 1.5)[deep] for name in ("t1", "grey", "white")]
    return _multiple_correlation(np.column_stack(tissues), _detail(image, deep, 0.7, 1.5)[deep])


def _multiple_correlation(design: Floats, target: Floats) -> float:
    """Regression lets each tissue be bright or dark, so any MR contrast can fit."""
    if len(target) < _FEWEST_POINTS or target.std() < 1e-5:
        return 0.0
    predicted = design @ np.linalg.lstsq(design, target - target.mean())[0]
    return float(np.corrcoef(predicted, target)[0, 1])


def _on_template(anatomy: Floats, affine: Floats) -> tuple[Floats, Mask]:
    """The image on the coarse grid, from 0 to 1, and its field of view."""
    if anatomy.any():
        anatomy = np.minimum(anatomy / np.percentile(anatomy[anatomy > 0], 98), 1)

    to_scan = np.linalg.inv(affine) @ template().affine @ np.diag([2, 2, 2, 1])
    shape = _coarse_maps()["brain"].shape
    image, in_view = (
        ndimage.affine_transform(volume, to_scan, output_shape=shape, order=1)
        for volume in (anatomy, np.ones_like(anatomy))
    )
    return image, in_view > 0.5


def _detail(volume: Floats, inside: Mask, fine: float, broad: float) -> Floats:
    """Band-pass in space, blind to whatever lies outside."""
    weight = inside.astype(np.float32)
    sharp, blurred = (
        ndimage.gaussian_filter(volume * weight, sigma)
        / np.maximum(ndimage.gaussian_filter(weight, sigma), 1e-6)
        for sigma in (fine, broad)
    )
    return np.asarray((sharp - blurred) * weight)


@cache
def _coarse_maps() -> dict[str, Floats]:
    t1 = template()
    grey, white, _, brain = tissue_maps()
    regions = (AAL.labels_on(t1.grid_shape, t1.affine) > 0).astype(np.float32)
    maps = {"t1": t1.volume(0), "grey": grey, "white": white, "brain": brain, "aal": regions}
    return {name: ndimage.uniform_filter(volume, 3)[_COARSE] for name, volume in maps.items()}


@cache
def template_edges() -> tuple[Floats, Floats, Mask]:
    """The edges of each map, their gradients (x, y, z, axis, map), and where the brain is near."""
    maps = _coarse_maps()
    everywhere = np.ones(maps["brain"].shape, dtype=bool)
    edges = np.stack([_detail(volume, everywhere, 1.0, 2.5) for volume in maps.values()], axis=-1)
    gradients = np.stack(np.gradient(edges, axis=(0, 1, 2)), axis=-2)
    return edges, gradients, ndimage.binary_dilation(maps["brain"] > 0.5)
