"""Registration of a T1 to the template. For a child process only.

The template has no skull. So each fit looks only at the template's brain and the dark rim around
it, and the T1's brain is whatever the template's lands on. Thresholds would not do: bright marrow
joins brain to scalp in some heads, and dark cortex falls away in others.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Mask
from ml_core.preprocess.images import (
    Image,
    Warp,
    apply_affine,
    crop,
    dilate,
    downsample,
    rigid_matrix,
)
from ml_core.preprocess.registration import (
    Metric,
    RegistrationFailed,
    correct_bias_field,
    fit_linear,
    fit_warp,
)
from ml_core.preprocess.registration_check import is_head_shaped
from ml_core.preprocess.target import template_at, template_mask

RIM_MM = 4.0
CROWN_MM = 100.0  # this much of the top of a head is brain, whatever the length of neck below
START_PITCHES = np.radians([0, -20, 20])
LEAST_TEMPLATE_CORRELATION = 0.4  # sharp heads reach 0.6 to 0.8
STIFFNESS_MM = 5.0
FLUID_SHARE = 0.6  # of the brain's usual brightness in a T1


@dataclass(frozen=True, eq=False)
class T1:
    head: Image  # corrected for its bias field; the brain and its rim, so without a face
    brain: Mask  # on the grid of `head`
    matrix: Floats  # from the template to `head`


def place_t1(t1: Image) -> T1:
    """Find the brain of a head, or a bare brain, that lies on an upright grid of about 2 mm."""
    matrix = _fit_template(downsample(t1, 4.0))
    on_template = apply_affine(np.linalg.inv(matrix), t1.points())
    near = t1.with_voxels(_near_brain().at(on_template) > 0.5)
    t1, near = (crop(image, near.voxels, RIM_MM) for image in (t1, near))
    brain = template_mask().at(apply_affine(np.linalg.inv(matrix), t1.points())) > 0.5
    head = correct_bias_field(t1, brain & (t1.voxels > t1.voxels[brain].mean() / 2))
    return T1(head.with_voxels(head.voxels * near.voxels), brain, matrix)


def normalise_t1(t1: T1, lesions: Image) -> Warp:
    """Warp the template to the T1, without being drawn into the run's `lesions`, a mask."""
    target, head = template_at(3.0), _without_cavities(t1, lesions)
    in_view = head.sees(apply_affine(t1.matrix, target.points()))
    region = (_near_brain().at(target.points()) > 0) & in_view
    metric = Metric.LOCAL_CORRELATION
    return fit_warp(target, head, region, t1.matrix, metric, (30, 20, 8), STIFFNESS_MM)


def _without_cavities(t1: T1, lesions: Image) -> Image:
    """Fill the lesions with the other hemisphere, if the T1 too lacks tissue there.

    Merely masking them would leave the tissue around them with little but the affine to go by.
    """
    if not lesions.voxels.any():
        return t1.head
    head, points = t1.head, t1.head.points()
    inside = lesions.at(points) > 0.5
    dark = head.voxels < FLUID_SHARE * np.median(head.voxels[t1.brain & ~inside])
    if dark[t1.brain & inside].sum() <= (t1.brain & inside).sum() / 3:
        return head
    mirror = t1.matrix @ np.diag([-1, 1, 1, 1]) @ np.linalg.inv(t1.matrix)
    return head.with_voxels(np.where(inside, head.at(apply_affine(mirror, points)), head.voxels))


def _fit_template(t1: Image) -> Floats:
    """Fit an affine from the best of a few starts, since a head may be bent forward or back."""
    target, metric = template_at(4.0), Metric.LOCAL_CORRELATION
    points, centre = target.points(), _crown_centre(target)
    near, brain = (mask.at(points) > 0.5 for mask in (_near_brain(), template_mask()))

    def correlation(matrix: Floats) -> float:
        values = t1.at(apply_affine(matrix, points[:, brain]))
        if not (is_head_shaped(matrix) and values.std()):
            return 0.0
        return float(np.corrcoef(values, target.voxels[brain])[0, 1])

    shift = _crown_centre(t1) - centre
    starts = (rigid_matrix(np.r_[shift, pitch, 0, 0], centre) for pitch in START_PITCHES)
    rough = max((fit_linear(target, t1, near, s, metric, (60, 0)) for s in starts), key=correlation)
    matrix = fit_linear(target, t1, near, rough, metric, (20,))
    if correlation(matrix) < LEAST_TEMPLATE_CORRELATION:
        raise RegistrationFailed("It does not look like a T1-weighted head.")
    return matrix


@cache
def _near_brain() -> Image:
    return template_mask().with_voxels(dilate(template_mask(), RIM_MM))


def _crown_centre(image: Image) -> Floats:
    bright = ndimage.binary_opening(image.voxels > image.voxels.mean())
    if not bright.any():
        raise RegistrationFailed("It shows no head.")
    points = image.points()[:, bright].astype(float)
    return np.asarray(points[:, points[2] > points[2].max() - CROWN_MM].mean(axis=1))
