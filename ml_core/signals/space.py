"""Whether a scan is in MNI space, judged by its fit to the template. Headers often lie."""

from functools import cache

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Mask
from ml_core.signals import atlas
from ml_core.values import Scan, Space

MIN_FIT = 0.5
_MIN_SHARE_IN_VIEW = 0.3
_SAMPLED_VOLUMES = 8
_STEP = 2  # template voxels a sample: 4 mm
_PROBE_SHIFTS = [sign * 2 * axis for axis in np.eye(3, dtype=int) for sign in (1, -1)]


def judge_space(scan: Scan) -> Space:
    if not scan.sides_known:
        return "unknown"
    return "mni" if template_fit(scan) >= MIN_FIT else "native"


def template_fit(scan: Scan) -> float:
    """The share of the image's edges that the template's tissues explain, in any contrast.

    It is zero if the image would fit better 8 mm to some side.
    """
    affine = atlas.template().affine @ np.diag([_STEP, _STEP, _STEP, 1])
    maps, near_brain = _template_edges()

    def on_template(volume: Floats) -> Floats:
        to_scan = np.linalg.inv(scan.affine) @ affine
        return np.asarray(
            ndimage.affine_transform(volume, to_scan, output_shape=near_brain.shape, order=1)
        )

    in_view = on_template(np.ones(scan.grid_shape, dtype=np.float32)) > 0.99
    judged = near_brain & ndimage.binary_erosion(in_view, border_value=1)
    if judged.sum() < _MIN_SHARE_IN_VIEW * near_brain.sum():
        return 0.0

    edges = _edges(on_template(_anatomy(scan)))
    basis = np.linalg.qr(maps[judged])[0]

    def explained(image: Floats) -> float:
        values = image[judged] - image[judged].mean()
        total = float(values @ values)
        return float(np.sum((values @ basis) ** 2)) / total if total > 0 else 0.0

    fit = explained(edges)
    shifted = max(explained(np.roll(edges, shift, (0, 1, 2))) for shift in _PROBE_SHIFTS)
    return fit if fit > shifted else 0.0


def _anatomy(scan: Scan) -> Floats:
    """The mean image or, for demeaned data, which has none, where the signal varies."""
    indices = np.unique(np.linspace(0, scan.volume_count - 1, _SAMPLED_VOLUMES).astype(int))
    volumes = np.nan_to_num(np.stack([scan.volume(index) for index in indices]), copy=False)
    mean, spread = volumes.mean(axis=0), volumes.std(axis=0)
    image = mean if np.abs(mean).sum() > spread.sum() else spread
    ceiling = np.percentile(np.abs(image[image != 0]), 90) if image.any() else 1.0
    return np.asarray(np.clip(image / ceiling, -1, 1))


def _edges(volume: Floats) -> Floats:
    return np.asarray(ndimage.gaussian_filter(volume, 1.0) - ndimage.gaussian_filter(volume, 2.5))


@cache
def _template_edges() -> tuple[Floats, Mask]:
    template = atlas.template()
    grey, white, _, brain = atlas.tissue_maps()
    regions = (atlas.labels_on(template.grid_shape, template.affine) > 0).astype(np.float32)
    coarse = [
        ndimage.uniform_filter(volume, 3)[::_STEP, ::_STEP, ::_STEP]
        for volume in (template.volume(0), grey, white, brain, regions)
    ]
    near_brain = ndimage.binary_dilation(coarse[3] > 0.5)
    return np.stack([_edges(volume) for volume in coarse], axis=-1), near_brain
