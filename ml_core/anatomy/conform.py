"""A T1 as MindSnap reads it: 256 voxels of 1 mm along each axis, in FreeSurfer's order."""

import numpy as np
from scipy import ndimage

from ml_core.arrays import Array, Floats
from ml_core.values import Scan

CUBE_MM = 256
# The cube's axes (left, inferior, anterior) as steps along a scan's (right, anterior, superior).
_LIA = np.array([[-1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_WHITE_PERCENTILE = 98


def conform(t1: Scan, size: int = CUBE_MM) -> tuple[Floats, Floats]:
    """The cube, from 0 for black to 255 for its 98th percentile, and its affine.

    The cube keeps the scan's own axes, so that an image of 1 mm is not blurred by interpolation.
    """
    volume = np.nan_to_num(np.ascontiguousarray(t1.volume(0)), copy=False)
    filled = volume[volume != 0]
    black = float(volume.min())
    white = float(np.percentile(filled, _WHITE_PERCENTILE)) if filled.size else black
    volume = (volume - black) * (255 / (white - black or 1))
    voxel_mm = np.round(t1.voxel_mm, 3)
    centre, steps = _centre(volume, size / voxel_mm), _LIA / voxel_mm[:, None]
    for axis, step in enumerate(steps.sum(axis=1)):
        volume = _resample_axis(volume, axis, centre[axis] + step * (np.arange(size) - size // 2))
    to_scan = np.eye(4)
    to_scan[:3, :3], to_scan[:3, 3] = steps, centre - steps @ np.full(3, size // 2)
    return np.ascontiguousarray(volume.transpose(0, 2, 1)), t1.affine @ to_scan


def as_ras(cube: Array, affine: Floats) -> tuple[Array, Floats]:
    """Voxels in the cube's order, viewed along a scan's axes."""
    to_cube = np.eye(4)
    to_cube[:3, :3], to_cube[:2, 3] = _LIA.T, np.array(cube.shape[:2]) - 1
    return cube[::-1, ::-1].transpose(0, 2, 1), affine @ to_cube


def _resample_axis(volume: Floats, axis: int, positions: Floats) -> Floats:
    """Linear interpolation, with zero outside."""
    last = volume.shape[axis] - 1
    below = np.clip(np.floor(positions), 0, last).astype(int)
    inside = (positions >= 0) & (positions <= last)
    others = tuple(each for each in range(3) if each != axis)
    weights = np.array([below + 1 - positions, positions - below], np.float32) * inside
    lower, upper = (np.expand_dims(each, others) for each in weights)
    out = volume.take(below, axis) * lower
    return np.asarray(out + volume.take(np.minimum(below + 1, last), axis) * upper)


def _centre(volume: Floats, reach: Floats) -> Floats:
    """The middle voxel; along an axis that the cube cannot hold, nearer to the head."""
    shape = np.array(volume.shape)
    centre = shape / 2
    if (shape > reach).any() and volume.any():
        head = volume > volume.mean()
        wanted = np.array(ndimage.center_of_mass(head))
        top = np.flatnonzero(head.mean(axis=(0, 1)) > 0.01).max(initial=0)
        wanted[2] = top - 0.42 * reach[2]  # lose the neck, and keep some air above the crown
        slack = np.maximum(shape - reach, 0) / 2
        centre = np.clip(wanted, centre - slack, centre + slack)
    return np.asarray(np.floor(centre))


def normalise_intensity(conformed: Floats) -> Floats:
    cube = np.rint(np.minimum(conformed, 255)).astype(np.uint8)
    low, high = np.percentile(cube, (5, 95))
    # A small brain without its skull fills less than 5% of the cube.
    spread = high - low or cube.max() - low or 1
    return np.asarray((cube.astype(np.float32) - np.float32(low)) / np.float32(spread))
