"""A first guess at how a head lies, from the shape of its brain alone."""

from itertools import product

import numpy as np

from ml_core.arrays import Floats
from ml_core.preprocess.images import Image, transformed
from ml_core.preprocess.motion import rigid_matrix

# Heads nod much further than they lean or turn. Beyond these, the header is wrong, and then left
# and right may be too, so no fit is looked for.
PITCHES = np.radians(range(-40, 41, 10))
LEANS = np.radians([-20, 0, 20])
_SPARSE = np.s_[..., ::4, ::4, ::4]


def centres_joined(fixed: Image, moving: Image) -> Floats:
    """The shift from the centre of one mask to that of the other."""
    return rigid_matrix(np.r_[_centre(moving) - _centre(fixed), 0, 0, 0], np.zeros(3))


def best_pose(fixed: Image, moving: Image) -> Floats:
    """Of some turns about their joined centres, the one at which two masks overlap most."""
    centre = _centre(fixed)
    shift = _centre(moving) - centre
    points, expected = fixed.points()[_SPARSE], fixed.voxels[_SPARSE]

    def overlap(matrix: Floats) -> float:
        moved = transformed(matrix, points)
        found, in_view = moving.at(moved), expected & moving.sees(moved)
        return float(found[in_view].sum() / max(found.sum() + in_view.sum(), 1))

    turns = product(PITCHES, LEANS, LEANS)
    return max((rigid_matrix(np.r_[shift, turn], centre) for turn in turns), key=overlap)


def _centre(mask: Image) -> Floats:
    voxels = np.argwhere(mask.voxels if mask.voxels.any() else ~mask.voxels)
    return transformed(mask.affine, voxels.mean(axis=0))
