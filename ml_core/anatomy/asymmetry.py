"""Finds a large abnormality on one side of a brain, by comparing the brain with its mirror image.

The network labels a tumour or an old infarct as if it were anatomy, and is no less sure of it.
"""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from ml_core.anatomy.labels import WHITE_MATTER, largest_part
from ml_core.anatomy.pose import find_pose
from ml_core.anatomy.structures import LATERAL_VENTRICLES
from ml_core.arrays import Array, Floats
from ml_core.findings import Finding, Topic, warning
from ml_core.preprocess.images import Image, apply_affine
from ml_core.preprocess.interpolation import interpolate
from ml_core.preprocess.target import template_mask
from ml_core.signals.template import template

_LEAST_ML = 8
_BLUR_MM = 3  # the SD that hides the folds of the cortex, which differ between the sides
_SLACK = 5  # in the template's voxels of 2 mm: the width within which the other side is searched
_UNLIKE = 0.12  # as a share of white matter's brightness
_EDGE = 4  # voxels of the template, which may lie outside a sound brain


def measure_asymmetry(image: Array, labels: Array) -> dict[str, float]:
    """Measure the largest patch that is darker or brighter than all near its mirror image.

    Both have voxels of 1 mm, along axes that run to the right, the front and the top.
    """
    white = image[np.isin(labels, WHITE_MATTER)]
    # The mirror plane must be exact, and in an old head the scalp draws the template outwards.
    brain = Image(image * ndimage.maximum_filter(labels > 0, 3), np.eye(4))
    if not white.size or (pose := find_pose(brain)) is None:
        return {}
    mask = template_mask()
    points = apply_affine(pose.matrix, mask.points())
    # Fluid is left out in the ventricles, since one is often much the wider.
    ventricles = np.isin(labels, LATERAL_VENTRICLES.labels)
    filled = np.where(ventricles, 1, image / max(np.percentile(white, 75), 1))
    seen = interpolate(ndimage.gaussian_filter(filled, _BLUR_MM, output=np.float32), points)
    mirrored = seen[::-1]  # the template is symmetric about its middle plane
    darker = seen < ndimage.minimum_filter(mirrored, _SLACK) - _UNLIKE
    brighter = seen > ndimage.maximum_filter(mirrored, _SLACK) + _UNLIKE
    odd = (darker | brighter) & ndimage.binary_erosion(mask.voxels, iterations=_EDGE)
    half = len(odd) // 2
    patch = largest_part((odd | odd[::-1])[:half])
    if not patch.any():
        return {}
    usual = _usual_brightness(seen)[:half][patch].mean()
    left, right = (abs(each[:half][patch].mean() - usual) for each in (seen, mirrored))
    voxel_ml = abs(np.linalg.det(pose.matrix @ mask.affine)) / 1000
    return {
        "one_sided_ml": float(np.count_nonzero(patch) * voxel_ml),
        "one_sided_left": float((left - right) / (left + right)),
    }


def _usual_brightness(seen: Floats) -> Floats:
    """Return the template, blurred and scaled as this brain is."""
    usual, brain = (
        ndimage.gaussian_filter(template().volume(0), _BLUR_MM / 2),
        template_mask().voxels,
    )
    slope = seen[brain].std() / usual[brain].std()
    return np.asarray(np.median(seen[brain]) + slope * (usual - np.median(usual[brain])))


def one_sided_findings(quality: Mapping[str, float], *, sides_known: bool) -> list[Finding]:
    """Name the side only where one is plainly further from the template than the other."""
    if quality.get("one_sided_ml", 0) < _LEAST_ML:
        return []
    lean, side = quality["one_sided_left"], "one side"
    if sides_known and abs(lean) > 1 / 3:
        side = "the left side" if lean > 0 else "the right side"
    message = (
        f"A large abnormality on {side}, such as a tumour, infarct or cavity, may have spoilt "
        "the labels and volumes."
    )
    return [warning("t1_one_sided", message, Topic.ANATOMY)]
