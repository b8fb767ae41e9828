"""Whether a scan is in MNI space, judged by its fit to the template. Headers often lie.

The test leans strict: an MNI scan taken for a native one is only registered again, whereas
the opposite mistake would read signals from the wrong regions.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Mask
from ml_core.regions import AAL
from ml_core.signals.template import template, tissue_maps
from ml_core.values import Scan, Space

MIN_TISSUE_FIT = 0.2
MIN_EDGE_FIT_WITHOUT_CONTRAST = 0.7  # a brain's mask reaches 0.75, the best ellipsoid 0.62
_MIN_SHARE_IN_VIEW = 0.15
_SAMPLED_VOLUMES = 8
_COARSE = np.s_[::2, ::2, ::2]  # 4 mm


def judge_space(scan: Scan) -> Space:
    """MNI if no small move improves the fit, and the tissues or at least the outline line up."""
    if not scan.sides_known:
        return "unknown"
    fits = any(_fits(*_on_template(image, scan.affine)) for image in _anatomies(scan))
    return "mni" if fits else "native"


def _fits(image: Floats, in_view: Mask) -> bool:
    edges = _detail(image, in_view, 1.0, 2.5)
    fit = _edge_fit(edges, in_view)
    lines_up = fit >= MIN_EDGE_FIT_WITHOUT_CONTRAST or tissue_fit(image) >= MIN_TISSUE_FIT
    return lines_up and all(_edge_fit(moved, in_view) < fit for moved in _small_moves(edges))


def _edge_fit(edges: Floats, in_view: Mask) -> float:
    template_edges, near_brain = _template_edges()
    judged = near_brain & in_view
    return _multiple_correlation(template_edges[judged], edges[judged])


def tissue_fit(image: Floats) -> float:
    """Deep in the brain, where the bright rim and dropouts of EPI do not reach."""
    maps = _coarse_maps()
    deep = ndimage.binary_erosion((image != 0) & (maps["brain"] > 0.5), iterations=3)
    tissues = [_detail(maps[name], deep, 0.7, 1.5)[deep] for name in ("t1", "grey", "white")]
    return _multiple_correlation(np.column_stack(tissues), _detail(image, deep, 0.7, 1.5)[deep])


def _multiple_correlation(design: Floats, target: Floats) -> float:
    """Regression lets each tissue be bright or dark, so any MR contrast can fit."""
    too_little = len(target) < _MIN_SHARE_IN_VIEW * _coarse_maps()["brain"].sum()
    if too_little or target.std() < 1e-5:
        return 0.0
    predicted = design @ np.linalg.lstsq(design, target - target.mean())[0]
    return float(np.corrcoef(predicted, target)[0, 1])


def _small_moves(volume: Floats) -> Iterator[Floats]:
    """The volume 8 mm along, and 8° about, each axis."""
    for axis in range(3):
        for sign in (1, -1):
            yield np.roll(volume, 2 * sign, axis)
            plane = ((axis + 1) % 3, (axis + 2) % 3)
            yield ndimage.rotate(volume, 8 * sign, plane, reshape=False, order=1)


def _anatomies(scan: Scan) -> tuple[Floats, ...]:
    """The mean image or, for demeaned data, the size of the signal and where there is any."""
    indices = np.unique(np.linspace(0, scan.volume_count - 1, _SAMPLED_VOLUMES).astype(int))
    volumes = np.nan_to_num(np.stack([scan.volume(index) for index in indices]), copy=False)
    mean, spread = volumes.mean(axis=0), volumes.std(axis=0)
    if np.abs(mean).sum() > spread.sum():
        return (np.abs(mean),)
    return spread, (spread > 0).astype(np.float32)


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
def _template_edges() -> tuple[Floats, Mask]:
    maps = _coarse_maps()
    everywhere = np.ones(maps["brain"].shape, dtype=bool)
    edges = [_detail(volume, everywhere, 1.0, 2.5) for volume in maps.values()]
    return np.stack(edges, axis=-1), ndimage.binary_dilation(maps["brain"] > 0.5)
