"""A T1's brain and its tissue classes. Import this only in a child process."""

import numpy as np
from scipy import ndimage

from ml_core.arrays import Array, Floats
from ml_core.findings import InputError
from ml_core.preprocess.brain_volume import BLURS_MM, DEPTHS_MM
from ml_core.preprocess.brain_volume_placing import placed
from ml_core.preprocess.images import Image, Warp, apply_affine, downsample, smooth_image
from ml_core.preprocess.registration import correct_bias_field, fit_warp
from ml_core.progress import Progress
from ml_core.signals.template import template, tissue_maps
from ml_core.values import Scan

GRID_MM = 1.5
RIM_MM = 6  # registration sees this far beyond the brain: the dark skull, but not the scalp
SHELL_MM = 20  # the outer brain, where wide ventricles do not spoil the likeness to the template
# Below grey matter's brightness, in units of its contrast with white matter: where a voxel starts
# to count as CSF, and where it is all CSF.
CSF_RAMP = (0.3, 1.1)
LEAST_DEEP_CSF = 0.003
WHITE_LEVEL = 180  # in the stored image

GREY_TO_WHITE = (0.3, 0.9)
HEAD_SCALE = (0.65, 1.2)  # against the template, along any axis
MOST_STRETCH = 1.25  # between axes; more is a template squashed into a cropped image
LEAST_LIKENESS = 0.5
MOST_MISSING = 0.05


def measure(t1: Scan, progress: Progress) -> dict[str, Array]:
    """The corrected head, its tissue labels and their affine, the deep CSF, and any problem."""
    progress(0.0, "Finding the brain in the T1")
    head, target = downsample(Image.of(t1), GRID_MM), Image.of(template())
    grey_map, white_map, _, brain_map = tissue_maps()
    depth = _depth(target.with_voxels(brain_map > 0.5))
    head, warp = _normalised(head, target, depth, progress)

    progress(0.85, "Classifying tissues")
    landing = warp.to_moving(target.points())
    warped = head.at(landing)
    grey, white = (float(np.median(warped[core])) for core in (grey_map > 0.8, white_map > 0.9))
    if not GREY_TO_WHITE[0] * white < grey < GREY_TO_WHITE[1] * white:
        raise InputError(f"{t1.name} does not show a whole brain with the contrast of a T1.")
    origins = warp.to_fixed(head.points())
    brain = target.with_voxels(brain_map).at(origins) > 0.5
    own_depth = target.with_voxels(depth).at(origins)
    start, full = (grey - below * (white - grey) for below in CSF_RAMP)
    as_csf = [np.clip((start - smooth_image(head, mm)) / (start - full), 0, 1) for mm in BLURS_MM]
    deep_csf = [[each[own_depth > mm].sum(dtype=float) for each in as_csf] for mm in DEPTHS_MM]
    # Fixed by the template's tissue cores: clustering moves the CSF class into grey matter in a
    # young brain, which has little CSF.
    borders = grey + (white - grey) * np.array([-0.5, 0.5])
    tissues = (brain * (1 + np.digitize(head.voxels, borders))).astype(np.uint8)
    missing = float(np.mean(warped[grey_map > 0.8] < 0.1 * white))
    return {
        "head": np.clip(head.voxels * WHITE_LEVEL / white, 0, 255).astype(np.uint8),
        "tissues": tissues,
        "affine": head.affine,
        "csf_shares": np.maximum(np.array(deep_csf) / brain.sum(), LEAST_DEEP_CSF),
        "problem": np.array(_problem(warp, _likeness(warped, target, depth), missing)),
    }


def _normalised(
    head: Image, target: Image, depth: Floats, progress: Progress
) -> tuple[Image, Warp]:
    """The head without its bias field, and the warp from the template to it."""
    near = depth >= -RIM_MM
    matrix = placed(head, target, near & (depth < SHELL_MM))

    progress(0.15, "Correcting the T1's bias field")
    origins = apply_affine(np.linalg.inv(matrix), head.points())
    own_depth = target.with_voxels(depth + RIM_MM).at(origins) - RIM_MM
    inside = own_depth > 0
    if not (inside & (head.voxels > 0)).any():
        raise InputError("No brain could be found in the T1.")
    head = correct_bias_field(head, inside & (head.voxels > 0.6 * np.median(head.voxels[inside])))

    progress(0.35, "Normalising the T1")
    stripped = head.with_voxels(head.voxels * (own_depth > 1 - RIM_MM))
    return head, fit_warp(target, stripped, matrix, near, (30, 10, 0))


def _depth(brain: Image) -> Floats:
    """Millimetres below the brain's outline; negative outside it."""
    inside, outside = (
        ndimage.distance_transform_edt(side, brain.voxel_mm)
        for side in (brain.voxels, ~brain.voxels)
    )
    return np.asarray(inside - outside, np.float32)


def _likeness(warped: Floats, target: Image, depth: Floats) -> float:
    shell = (depth > -2) & (depth < SHELL_MM)
    return float(np.corrcoef(warped[shell], target.voxels[shell])[0, 1])


def _problem(warp: Warp, likeness: float, missing: float) -> str:
    scales = np.linalg.svd(warp.matrix[:3, :3], compute_uv=False)
    if missing > MOST_MISSING:
        return f"The T1 lacks about {missing:.0%} of the brain, so its volume cannot be judged."
    most, _, least = scales
    is_a_head = HEAD_SCALE[0] < least and most < min(HEAD_SCALE[1], MOST_STRETCH * least)
    if likeness < LEAST_LIKENESS or not is_a_head:
        return "The T1 could not be aligned with the template, so its volume cannot be judged."
    return ""
