"""Registers a run's reference image to MNI space, directly or through a T1, in a child process."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Mask
from ml_core.preprocess.coregistration import CERTAIN_FOLDS, Folds, coregister, template_folds
from ml_core.preprocess.images import Image, apply_affine, crop, dilate, downsample, extend
from ml_core.preprocess.registration import (
    Metric,
    RegistrationFailed,
    correct_bias_field,
    fit_linear,
    fit_warp,
)
from ml_core.preprocess.registration_check import Fit, check_registration
from ml_core.preprocess.t1_registration import T1, T1_WARP_MM, near_brain, normalise_t1, place_t1
from ml_core.preprocess.target import (
    align_centres,
    best_pose,
    bold_template_at,
    template_at,
    template_mask,
)
from ml_core.preprocess.warp import Warp
from ml_core.progress import SILENT, Progress
from ml_core.quality.masks import brain_mask, size_problem
from ml_core.signals.lesions import AFFINE, SHAPE, map_signal
from ml_core.signals.space import template_edges

WARP_MM = 4.0  # a BOLD image holds no finer anatomy to follow
STIFFNESS_MM = 9.0
EXTENDED_MM = 16
LESION_MARGIN_MM = 6.0
MOST_REFITS = 3
MOST_UNSHADINGS = 3  # strong shading hides part of the brain from the first mask
SETTLED_GROWTH = 1.1  # a mask that grows less than this is final

_last_placed: dict[bytes, T1] = {}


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
            result = _through_t1(result, reference, image, t1, progress.part(0.05, 0.8))
        except RegistrationFailed as failure:
            result = replace(result, t1_problem=str(failure))
        if result.t1_warp is not None:
            return result
        progress = progress.part(0.8, 1)
    try:
        return _directly(result, reference, image, progress)
    except RegistrationFailed as failure:
        return replace(result, problem=str(failure))


@cache
def load_templates() -> None:
    """Work out what `normalise` needs of the template, while the run is still being read."""
    template_at(WARP_MM)
    map_signal(np.zeros(SHAPE), np.zeros(SHAPE, bool))
    template_edges()


def load_t1_templates() -> None:
    """Work out the rest of the template that a T1 needs, while that is still being read."""
    near_brain()
    template_at(T1_WARP_MM)
    template_folds()


def place_ahead(t1: Image) -> None:
    """Align the T1 to the template, while the reference is still being made."""
    with suppress(RegistrationFailed):  # `normalise` tries again, and reports it
        _placed(t1)


def extract_brain(reference: Image, lesions: Mask | bool = False) -> tuple[Image, Image]:
    """Return the image without its shading, and its brain mask, less any `lesions`."""
    sound, image = ~np.asarray(lesions), reference
    mask = brain_mask(reference.voxels, reference.voxel_mm)
    for _ in range(MOST_UNSHADINGS):
        image, before = correct_bias_field(image, mask & sound), mask.sum()
        mask = brain_mask(image.voxels, image.voxel_mm)
        if mask.sum() < SETTLED_GROWTH * before:
            break
    return image, image.with_voxels(mask & sound)


def _through_t1(
    result: Normalisation, reference: Image, image: Image, head: Image, progress: Progress
) -> Normalisation:
    progress(0.0, "Aligning the T1 to the template")
    t1 = _placed(head)
    progress(0.3, "Coregistering to the T1")
    run, anatomy = Folds.of(image, result.brain.voxels), Folds.of_t1(t1)
    rigid, folds = coregister(run, anatomy)
    lesions = _lesions(reference, rigid @ t1.matrix)
    if lesions.voxels.any():
        image, brain = extract_brain(reference, lesions.voxels)
        run = Folds.of(image, brain.voxels)
        rigid, folds = coregister(run, anatomy)
    mirrored = coregister(run.mirrored(), anatomy)[1] if folds < CERTAIN_FOLDS else None
    fit = Fit(t1_folds=folds, t1_folds_mirrored=mirrored)
    result = replace(result, fit=fit, t1=t1, coregistration=rigid)
    if not fit.matches_t1:
        return result
    progress(0.6, "Normalising the T1")
    on_t1 = Image(lesions.voxels, np.linalg.inv(rigid) @ lesions.affine)
    t1_warp = normalise_t1(t1, on_t1)
    # Each step is judged by itself. The run's outline is not: dropout and distortion spoil it.
    fit, problem = check_registration(t1.head, t1.head.with_voxels(t1.brain), t1_warp, fit, on_t1)
    if problem:
        return replace(result, t1_problem=problem)
    warp = replace(t1_warp, matrix=rigid @ t1_warp.matrix)
    return replace(result, warp=warp, fit=fit, t1_warp=t1_warp, brain=run.brain)


def _placed(head: Image) -> T1:
    """Return `place_t1` of a head, which is worked out once for the same voxels."""
    key = head.voxels.tobytes() + head.affine.tobytes()
    if key not in _last_placed:
        _last_placed.clear()
        _last_placed[key] = place_t1(head)
    return _last_placed[key]


def _directly(
    result: Normalisation, reference: Image, image: Image, progress: Progress
) -> Normalisation:
    progress(0.1, "Aligning to the template")
    brain, lesions = result.brain, image.with_voxels(np.zeros(image.voxels.shape, bool))
    matrix = _fit_affine(image, brain, lesions, best_pose(template_mask(), brain))
    # A lesion has drawn that fit towards itself, so more of it shows once it is left out.
    for _ in range(MOST_REFITS):
        found = _lesions(reference, matrix)
        if found.voxels.sum() <= SETTLED_GROWTH * lesions.voxels.sum():
            break
        lesions = found.with_voxels(found.voxels | lesions.voxels)
        image, brain = extract_brain(reference, lesions.voxels)
        matrix = _fit_affine(image, brain, lesions, matrix)
    progress(0.4, "Normalising to MNI space")
    target, region = template_at(WARP_MM), _judged(lesions, matrix)
    metric, stripped = Metric.MUTUAL_INFORMATION, _stripped(image, brain)
    warp = fit_warp(target, stripped, region, matrix, metric, (25, 15), STIFFNESS_MM)
    fit, problem = check_registration(image, brain, warp, result.fit, lesions)
    return replace(result, warp=warp, brain=brain, fit=fit, problem=problem)


def _fit_affine(image: Image, brain: Image, lesions: Image, matrix: Floats) -> Floats:
    stripped = _stripped(image, brain)
    upright = downsample(crop(stripped, stripped.voxels != 0, 12), 3.0)
    # Correlation finds its way from further off; mutual information suits any contrast.
    rough = (bold_template_at(WARP_MM), Metric.LOCAL_CORRELATION, (40, 0))
    for target, metric, steps in (
        rough,
        rough,
        (template_at(WARP_MM), Metric.MUTUAL_INFORMATION, (25,)),
    ):
        matrix = fit_linear(target, upright, _judged(lesions, matrix), matrix, metric, steps)
    return matrix


def _stripped(image: Image, brain: Image) -> Image:
    """Return the brain alone, with its last slices carried on beyond the field of view.

    Otherwise a cut would pass for the brain's edge, and the rest be stretched to the template's.
    """
    return extend(image.with_voxels(image.voxels * brain.voxels), EXTENDED_MM)


def _judged(lesions: Image, matrix: Floats) -> Mask:
    """Return the template's voxels that may drive a fit: those in view, and clear of lesions."""
    points = apply_affine(matrix, template_at(WARP_MM).points())
    usable = lesions.sees(points) & (lesions.at(points) < 0.5)
    return np.asarray(ndimage.binary_erosion(usable, border_value=1))


def _lesions(reference: Image, matrix: Floats) -> Image:
    """Find the lesions under an affine from the template, and mask them with a margin."""
    grid = Image(np.empty(SHAPE, bool), matrix @ AFFINE)
    points = grid.points()
    found = grid.with_voxels(map_signal(reference.at(points), reference.sees(points)).lesions)
    if not found.voxels.any():
        return reference.with_voxels(np.zeros(reference.voxels.shape, bool))
    wider = grid.with_voxels(dilate(found, LESION_MARGIN_MM))
    return reference.with_voxels(wider.at(reference.points()) > 0.5)


def _unregistered(brain: Image, problem: str) -> Normalisation:
    """Only centre the image on the template, so that a person can see what it is."""
    return Normalisation(Warp(align_centres(template_mask(), brain)), brain, problem)
