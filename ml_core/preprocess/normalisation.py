"""Registers a run's reference image to MNI space, directly or through a T1, in a child process."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Mask
from ml_core.preprocess.coregistration import Folds, coregister
from ml_core.preprocess.images import Image, Warp, apply_affine, crop, downsample, extend
from ml_core.preprocess.registration import (
    Metric,
    RegistrationFailed,
    correct_bias_field,
    fit_linear,
    fit_warp,
)
from ml_core.preprocess.registration_check import Fit, check_registration
from ml_core.preprocess.t1_registration import T1, normalise_t1, place_t1
from ml_core.preprocess.target import (
    align_centres,
    best_pose,
    bold_template_at,
    template_at,
    template_mask,
)
from ml_core.progress import SILENT, Progress
from ml_core.quality.masks import brain_mask, size_problem

WARP_MM = 4.0  # a BOLD image holds no finer anatomy to follow
STIFFNESS_MM = 9.0
EXTENDED_MM = 16


@dataclass(frozen=True, eq=False)
class Normalisation:
    warp: Warp  # from the template to the reference
    brain: Image  # the brain of the reference, as a mask
    problem: str = ""
    fit: Fit = field(default_factory=Fit)
    t1: T1 | None = None  # with `coregistration`, whenever the two were compared
    coregistration: Floats | None = None  # from the T1 to the reference
    t1_warp: Warp | None = None  # from the template to the T1, if the way led through it
    t1_problem: str = ""  # why it did not, unless `fit` shows that the two do not match


def normalise(reference: Image, t1: Image | None, progress: Progress = SILENT) -> Normalisation:
    """Register through the T1 if that works, and else directly. A failure sets `problem`."""
    progress(0.0, "Extracting the brain")
    image, brain = extract_brain(reference)
    result = _unregistered(brain, size_problem(brain.voxels, brain.voxel_mm))
    if result.problem:
        return result
    if t1 is not None:
        try:
            result = _through_t1(result, image, t1, progress.part(0.05, 0.8))
        except RegistrationFailed as failure:
            result = replace(result, t1_problem=str(failure))
        if result.t1_warp is not None:
            return result
        progress = progress.part(0.8, 1)
    try:
        return _checked(result, image, _fit_directly(image, result.brain, progress))
    except RegistrationFailed as failure:
        return replace(result, problem=str(failure))


def extract_brain(reference: Image) -> tuple[Image, Image]:
    """Return the image without its shading, and its brain mask."""
    image = correct_bias_field(reference, brain_mask(reference.voxels, reference.voxel_mm))
    return image, image.with_voxels(brain_mask(image.voxels, image.voxel_mm))


def _through_t1(
    result: Normalisation, image: Image, head: Image, progress: Progress
) -> Normalisation:
    progress(0.0, "Aligning the T1 to the template")
    t1 = place_t1(head)
    progress(0.3, "Coregistering to the T1")
    run, anatomy = Folds.of(image, result.brain.voxels), Folds.of_t1(t1)
    rigid, folds = coregister(run, anatomy)
    _, mirrored = coregister(run.mirrored(), anatomy)
    fit = Fit(t1_folds=folds, t1_folds_mirrored=mirrored)
    result = replace(result, fit=fit, t1=t1, coregistration=rigid)
    if not fit.matches_t1:
        return result
    progress(0.6, "Normalising the T1")
    t1_warp = normalise_t1(t1)
    # Each step is judged by itself. The run's outline is not: dropout and distortion spoil it.
    fit, problem = check_registration(t1.head, t1.head.with_voxels(t1.brain), t1_warp, fit)
    if problem:
        return replace(result, t1_problem=problem)
    warp = replace(t1_warp, matrix=rigid @ t1_warp.matrix)
    return replace(result, warp=warp, fit=fit, t1_warp=t1_warp)


def _fit_directly(image: Image, brain: Image, progress: Progress) -> Warp:
    progress(0.1, "Aligning to the template")
    target, metric = template_at(WARP_MM), Metric.MUTUAL_INFORMATION
    # Where the field of view cuts the brain, the cut must not pass for the brain's edge, or the
    # rest is stretched to the template's. So the last slice is carried on, and is not judged.
    stripped = extend(image.with_voxels(image.voxels * brain.voxels), EXTENDED_MM)
    upright = downsample(crop(stripped, stripped.voxels != 0, 12), 3.0)

    def in_view(matrix: Floats) -> Mask:
        seen = image.sees(apply_affine(matrix, target.points()))
        return np.asarray(ndimage.binary_erosion(seen, border_value=1))

    # Correlation finds its way from further off; mutual information suits any contrast.
    matrix, rough = best_pose(template_mask(), brain), bold_template_at(WARP_MM)
    for _ in range(2):
        region = in_view(matrix)
        matrix = fit_linear(rough, upright, region, matrix, Metric.LOCAL_CORRELATION, (40, 0))
    matrix = fit_linear(target, upright, in_view(matrix), matrix, metric, (25,))
    progress(0.4, "Normalising to MNI space")
    return fit_warp(target, stripped, in_view(matrix), matrix, metric, (25, 15), STIFFNESS_MM)


def _checked(result: Normalisation, image: Image, warp: Warp) -> Normalisation:
    fit, problem = check_registration(image, result.brain, warp, result.fit)
    return replace(result, warp=warp, fit=fit, problem=problem)


def _unregistered(brain: Image, problem: str) -> Normalisation:
    """Only centre the image on the template, so that a person can see what it is."""
    return Normalisation(Warp(align_centres(template_mask(), brain)), brain, problem)
