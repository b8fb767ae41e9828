"""Turns and shifts that follow from a brain's labels, for viewing it."""

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation

from ml_core.anatomy.labels import BRAIN_STEM, FLUID
from ml_core.anatomy.structures import HIPPOCAMPUS
from ml_core.arrays import Floats
from ml_core.findings import InputError
from ml_core.values import Scan

_LEAST_STRUCTURES = 6
_LARGE_MM3 = 3000  # larger structures weigh no more, since their middles are no better known


def align_visits(moving: Scan, fixed: Scan) -> Floats:
    """Return the rigid move that lays one visit's labels on another's, by their middles.

    The ventricles take no part, since they change most.
    """
    theirs, ours = _middles(moving), _middles(fixed)
    shared = sorted((theirs.keys() & ours.keys()) - {*FLUID, BRAIN_STEM})
    if len(shared) < _LEAST_STRUCTURES:
        raise InputError("the two visits have too few labels in common to be aligned.")
    weights = np.array([min(ours[label][1], theirs[label][1], _LARGE_MM3) for label in shared])
    source, target = (np.array([each[label][0] for label in shared]) for each in (theirs, ours))
    start, end = (np.average(each, axis=0, weights=weights) for each in (source, target))
    turn = Rotation.align_vectors(target - end, source - start, weights)[0].as_matrix()
    return np.asarray(from_matvec(turn, end - turn @ start))


def hippocampal_turn(labels: Scan) -> Floats | None:
    """Return the turn after which coronal planes cut both hippocampi across their long axis."""
    sides = [np.argwhere(labels.stored[::2, ::2, ::2, 0] == each) for each in HIPPOCAMPUS.labels]
    if min(map(len, sides)) < 2:
        return None
    left, right = (apply_affine(labels.affine, 2 * voxels) for voxels in sides)
    across = right.mean(axis=0) - left.mean(axis=0)
    across /= np.linalg.norm(across)
    points = np.vstack([side - side.mean(axis=0) for side in (left, right)])
    points -= np.outer(points @ across, across)
    along = np.linalg.svd(points, full_matrices=False)[2][0]
    along *= np.sign(along[1]) or 1
    turn, middle = np.array([across, along, np.cross(across, along)]), np.r_[left, right].mean(0)
    return np.asarray(from_matvec(turn, middle - turn @ middle))


def _middles(labels: Scan) -> dict[int, tuple[Floats, float]]:
    """Return each label's centre in millimetres, and its volume in mm³."""
    voxels = np.nonzero(labels.stored[..., 0])
    values = labels.stored[..., 0][voxels].astype(int)
    counts = np.bincount(values)
    sums = np.column_stack([np.bincount(values, axis) for axis in voxels])
    voxel_mm3 = float(np.prod(labels.voxel_mm))
    return {
        label: (apply_affine(labels.affine, sums[label] / counts[label]), counts[label] * voxel_mm3)
        for label in np.flatnonzero(counts).tolist()
    }
