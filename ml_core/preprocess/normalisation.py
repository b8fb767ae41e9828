"""From a run's reference image to MNI space, directly or through a T1. For a child process."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Mask
from ml_core.findings import Finding, info, warning
from ml_core.preprocess.anatomy import Anatomy, normalise_t1
from ml_core.preprocess.images import Image, Warp, apply_affine, downsample
from ml_core.preprocess.motion import rigid_matrix
from ml_core.preprocess.registration import (
    RegistrationFailed,
    correct_bias_field,
    fit_linear,
    fit_warp,
)
from ml_core.preprocess.registration_check import (
    LEAST_LIKENESS,
    fold_similarity,
    registration_problem,
)
from ml_core.progress import SILENT, Progress
from ml_core.quality.masks import brain_mask, size_problem
from ml_core.signals.template import template, tissue_maps

# Heads nod much further than they lean or turn. Beyond these, the header is wrong, and then left
# and right may be too, so no fit is looked for.
PITCHES = np.radians(range(-40, 41, 10))
LEANS = np.radians([-20, 0, 20])
_SPARSE = np.s_[..., ::4, ::4, ::4]


def align_centres(fixed: Image, moving: Image) -> Floats:
    """The shift from the centre of one mask to that of the other."""
    return rigid_matrix(np.r_[_centre(moving) - _centre(fixed), 0, 0, 0], np.zeros(3))


def best_pose(fixed: Image, moving: Image) -> Floats:
    """Of some turns about their joined centres, the one at which two masks overlap most."""
    centre = _centre(fixed)
    shift = _centre(moving) - centre
    points, expected = fixed.points()[_SPARSE], fixed.voxels[_SPARSE]

    def overlap(matrix: Floats) -> float:
        moved = apply_affine(matrix, points)
        found, in_view = moving.at(moved), expected & moving.sees(moved)
        return float(found[in_view].sum() / max(found.sum() + in_view.sum(), 1))

    turns = product(PITCHES, LEANS, LEANS)
    return max((rigid_matrix(np.r_[shift, turn], centre) for turn in turns), key=overlap)


def _centre(mask: Image) -> Floats:
    voxels = np.argwhere(mask.voxels if mask.voxels.any() else ~mask.voxels)
    return apply_affine(mask.affine, voxels.mean(axis=0))


WORKING_MM = 2.0
WARP_MM = 4.0  # a BOLD image holds no finer anatomy to follow


@dataclass(frozen=True, eq=False)
class Normalisation:
    warps: tuple[Warp, ...]  # from the template to the reference, applied in this order
    brain: Image  # the brain of the reference, as a mask
    problem: str
    anatomy: Anatomy | None = None  # if the way led through a T1
    findings: tuple[Finding, ...] = ()

    def to_reference(self, points: Floats) -> Floats:
        for warp in self.warps:
            points = warp.to_moving(points)
        return points


@dataclass(frozen=True, eq=False)
class _Bold:
    head: Image  # on an upright grid, and corrected for its bias field
    brain: Mask
    in_view: Mask

    @property
    def stripped(self) -> Image:
        return self.head.with_voxels(self.head.voxels * self.brain)


def normalise(reference: Image, t1: Image | None, progress: Progress = SILENT) -> Normalisation:
    """Through the T1 if that works, and else directly. A failure is a `problem`, not an error."""
    progress(0.0, "Extracting the brain")
    rough = reference.with_voxels(brain_mask(reference.voxels, reference.voxel_mm))
    if problem := size_problem(rough.voxels, reference.voxel_mm):
        return _unregistered(rough, problem)
    even = correct_bias_field(reference, rough.voxels)
    brain = even.with_voxels(brain_mask(even.voxels, even.voxel_mm))
    head = downsample(even, WORKING_MM)
    bold = _Bold(head, brain.at(head.points()) > 0.5, reference.sees(head.points()))

    findings: tuple[Finding, ...] = ()
    if t1 is not None:
        try:
            return _through_t1(bold, brain, even, t1, progress.part(0.05, 0.8))
        except RegistrationFailed as failure:
            message = f"The T1 was not used, and may be another person's. {failure}"
            findings = (warning("t1_not_used", message),)
        progress = progress.part(0.8, 1)
    try:
        direct = _directly(bold, brain, even, progress)
    except RegistrationFailed as failure:
        direct = _unregistered(brain, str(failure))
    return replace(direct, findings=findings + direct.findings)


def _through_t1(
    bold: _Bold, brain: Image, even: Image, t1: Image, progress: Progress
) -> Normalisation:
    anatomy = normalise_t1(downsample(t1, WORKING_MM), progress.part(0, 0.8))
    progress(0.8, "Coregistering to the T1")
    target = anatomy.head.with_voxels(anatomy.head.voxels * anatomy.brain)
    start = best_pose(target.with_voxels(anatomy.brain), brain)
    rigid = Warp(fit_linear(target, bold.stripped, bold.in_view, start, "Rigid"))
    points = rigid.to_moving(target.points())
    inside = ndimage.binary_erosion(anatomy.brain & (brain.at(points) > 0.5), iterations=4)
    if fold_similarity(anatomy.head, target.with_voxels(even.at(points)), inside) < LEAST_LIKENESS:
        raise RegistrationFailed("Its folds do not match those of the run.")
    found = info("normalised", "The run was coregistered to the T1, and normalised through it.")
    result = _checked(Normalisation((anatomy.warp, rigid), brain, "", anatomy, (found,)), even)
    if result.problem:
        raise RegistrationFailed(result.problem)
    return result


def _directly(bold: _Bold, brain: Image, even: Image, progress: Progress) -> Normalisation:
    progress(0.1, "Aligning to the template")
    target = Image.of(template())
    start = best_pose(_template_brain(), brain)
    matrix = fit_linear(target, bold.stripped, bold.in_view, start, "Affine")
    progress(0.4, "Normalising to MNI space")
    target = downsample(target, WARP_MM)
    region = even.sees(apply_affine(matrix, target.points()))
    warp = fit_warp(target, bold.stripped, matrix, region, (40, 20))
    found = info("normalised", "The run was normalised straight to the MNI template.")
    return _checked(Normalisation((warp,), brain, "", findings=(found,)), even)


def _template_brain() -> Image:
    return Image(tissue_maps()[3] > 0.5, template().affine)


def _checked(result: Normalisation, even: Image) -> Normalisation:
    points = result.to_reference(Image.of(template()).points())
    matrix = np.linalg.multi_dot([np.eye(4), *(warp.matrix for warp in result.warps[::-1])])
    problem = registration_problem(even, result.brain, points, matrix)
    return replace(result, problem=problem, findings=() if problem else result.findings)


def _unregistered(brain: Image, problem: str) -> Normalisation:
    """Merely centred on the template, so that a person can see what the image is."""
    return Normalisation((Warp(align_centres(_template_brain(), brain)),), brain, problem)
