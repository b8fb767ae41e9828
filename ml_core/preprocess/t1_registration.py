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
    apply_affine,
    crop,
    dilate,
    downsample,
    resampled,
    rigid_matrix,
    smooth_image,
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
from ml_core.preprocess.warp import Warp

T1_WARP_MM = 3.0
RIM_MM = 4.0
SHADING_FWHM_MM = 40.0
CROWN_MM = 100.0  # this much of the top of a head is brain, whatever the length of neck below
START_PITCHES = np.radians([0, -20, 20])
LEAST_TEMPLATE_CORRELATION = 0.45  # real T1s reach 0.6 to 0.8, and BOLD images 0.4
STIFFNESS_MM = 5.0
CAVITY_SHARE = 0.45  # of the template's brightness; anything darker is not taken for shading
FLUID_SHARE = 0.6  # of the brain's usual brightness in a T1


@dataclass(frozen=True, eq=False)
class T1:
    head: Image  # corrected for its bias field; the brain and its rim, so without a face
    brain: Mask  # on the grid of `head`
    matrix: Floats  # from the template to `head`


def place_t1(t1: Image) -> T1:
    """Find the brain of a head, or a bare brain, that lies on an upright grid of about 2 mm."""
    matrix, shading = _fit_template(downsample(t1, 4.0))
    on_template = apply_affine(np.linalg.inv(matrix), t1.points())
    near = t1.with_voxels(near_brain().at(on_template) > 0.5)
    t1, near = (crop(image, near.voxels, RIM_MM) for image in (t1, near))
    t1 = t1.with_voxels(t1.voxels / resampled(shading, t1).voxels)
    brain = template_mask().at(apply_affine(np.linalg.inv(matrix), t1.points())) > 0.5
    head = correct_bias_field(t1, brain & (t1.voxels > t1.voxels[brain].mean() / 2))
    return T1(head.with_voxels(head.voxels * near.voxels), brain, matrix)


def normalise_t1(t1: T1, lesions: Image) -> Warp:
    """Warp the template to the T1, without being drawn into the run's `lesions`, a mask."""
    target, head = template_at(T1_WARP_MM), _without_cavities(t1, lesions)
    in_view = head.sees(apply_affine(t1.matrix, target.points()))
    region = (near_brain().at(target.points()) > 0) & in_view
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


def _fit_template(t1: Image) -> tuple[Floats, Image]:
    """Return the affine from the template, and the T1's shading, which would bend that fit.

    The best of a few starts is taken, since a head may be bent far forward or back.
    """
    target, metric = template_at(4.0), Metric.LOCAL_CORRELATION
    points, centre = target.points(), _crown_centre(target)
    near, brain = (mask.at(points) > 0.5 for mask in (near_brain(), template_mask()))

    def detail(values: Floats) -> Floats:
        broad = smooth_image(target.with_voxels(values * brain), SHADING_FWHM_MM)
        broad /= np.maximum(smooth_image(target.with_voxels(brain), SHADING_FWHM_MM), 1e-3)
        return np.asarray(values[brain] / np.maximum(broad[brain], 1e-20))

    def correlation(matrix: Floats) -> float:
        values = detail(t1.at(apply_affine(matrix, points)))
        if not (is_head_shaped(matrix) and values.std()):
            return 0.0
        return float(np.corrcoef(values, detail(target.voxels))[0, 1])

    shift = _crown_centre(t1) - centre
    starts = (rigid_matrix(np.r_[shift, pitch, 0, 0], centre) for pitch in START_PITCHES)
    matrix = max(
        (fit_linear(target, t1, near, s, metric, (60, 0)) for s in starts), key=correlation
    )
    for iterations in ((20, 0), (20,)):
        even = t1.with_voxels(t1.voxels / _shading(t1, matrix).voxels)
        matrix = fit_linear(target, even, near, matrix, metric, iterations)
    if correlation(matrix) < LEAST_TEMPLATE_CORRELATION:
        raise RegistrationFailed("It does not look like a T1-weighted head.")
    return matrix, _shading(t1, matrix)


def _shading(t1: Image, matrix: Floats) -> Image:
    """Estimate the T1's broad brightness over the template's. N4 alone leaves too much of it."""
    points = apply_affine(np.linalg.inv(matrix), t1.points())
    brain = ndimage.binary_erosion(template_mask().at(points) > 0.5) & (t1.voxels > 0)
    shading = np.ones(brain.shape, np.float32)
    if not brain.any():
        return t1.with_voxels(shading)

    expected = template_at(4.0).at(points).clip(1)
    for _ in range(3):  # each round takes out part of a steep slope
        ratio = t1.voxels / shading / expected
        ratio /= np.median(ratio[brain])
        tissue = brain & (ratio > CAVITY_SHARE)
        found, usual = (
            smooth_image(t1.with_voxels(each * expected * tissue), SHADING_FWHM_MM)
            for each in (ratio, 1)
        )
        shading *= (found + 0.1) / (usual + 0.1)  # far from any tissue, that is 1
    return t1.with_voxels(shading)


@cache
def near_brain() -> Image:
    return template_mask().with_voxels(dilate(template_mask(), RIM_MM))


def _crown_centre(image: Image) -> Floats:
    bright = ndimage.binary_opening(image.voxels > image.voxels.mean())
    if not bright.any():
        raise RegistrationFailed("It shows no head.")
    points = image.points()[:, bright].astype(float)
    return np.asarray(points[:, points[2] > points[2].max() - CROWN_MM].mean(axis=1))
