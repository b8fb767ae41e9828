"""The template as the target of a registration, and where a head starts from."""

from functools import cache
from itertools import product

import numpy as np

from ml_core.arrays import Floats
from ml_core.preprocess.images import Image, apply_affine, crop, downsample, rigid_matrix
from ml_core.signals.template import template, tissue_maps

SPACE = "MNI152NLin2009aSym"
BORDER_MM = 10
# Heads nod much further than they lean or turn. Beyond these, the header is wrong, and then left
# and right may be too, so no fit is looked for.
PITCHES = np.radians(range(-40, 41, 10))
LEANS = np.radians([-20, 0, 20])
POSE_GRID_MM = 10


@cache
def template_at(mm: float) -> Image:
    """The T1 template in larger voxels, with little empty space around it."""
    return _coarse(template().volume(0), mm)


def bold_template_at(mm: float) -> Image:
    """On the same grid, with the tissues about as bright as a BOLD image shows them."""
    grey, white, csf, _ = tissue_maps()
    return _coarse(grey + 0.95 * white + 1.2 * csf, mm)


def _coarse(voxels: Floats, mm: float) -> Image:
    mask = template_mask()
    return downsample(crop(mask.with_voxels(voxels), mask.voxels, BORDER_MM), mm)


@cache
def template_mask() -> Image:
    return Image(tissue_maps()[3] > 0.5, template().affine)


def align_centres(fixed: Image, moving: Image) -> Floats:
    """The shift from the centre of one mask to that of the other."""
    return rigid_matrix(np.r_[_centre(moving) - _centre(fixed), 0, 0, 0], np.zeros(3))


def best_pose(fixed: Image, moving: Image) -> Floats:
    """Of some turns about their joined centres, the one at which two masks overlap most."""
    centre = _centre(fixed)
    shift = _centre(moving) - centre
    step = round(POSE_GRID_MM / fixed.voxel_mm.mean())
    sparse = Image(fixed.voxels[::step, ::step, ::step], fixed.affine @ np.diag([step] * 3 + [1]))
    points = sparse.points()

    def overlap(matrix: Floats) -> float:
        moved = apply_affine(matrix, points)
        found, in_view = moving.at(moved), sparse.voxels & moving.sees(moved)
        return float(found[in_view].sum() / max(found.sum() + in_view.sum(), 1))

    turns = product(PITCHES, LEANS, LEANS)
    return max((rigid_matrix(np.r_[shift, turn], centre) for turn in turns), key=overlap)


def _centre(mask: Image) -> Floats:
    voxels = np.argwhere(mask.voxels if mask.voxels.any() else ~mask.voxels)
    return apply_affine(mask.affine, voxels.mean(axis=0))
