"""A T1 as MindSnap reads it: 256 voxels of 1 mm along each axis, in FreeSurfer's order."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ml_core.anatomy.pose import Pose, find_pose
from ml_core.anatomy.shading import remove_shading
from ml_core.arrays import Array, Box, Floats
from ml_core.preprocess.images import Image
from ml_core.values import Scan

CUBE_MM = 256
# The cube's axes (left, inferior, anterior) as steps along a scan's (right, anterior, superior).
_LIA = np.array([[-1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_WHITE_PERCENTILE = 98
# Real heads lie from 0° to 25° further back than the template's. The network is used to those, so
# it is spared the blur of resampling unless a head lies further from their middle.
_USUAL_POSE = Rotation.from_euler("x", 12, degrees=True)
_MOST_TILT_DEGREES = 14
_BETTER_MATCH = 0.02
_MARGIN_MM = 12  # around the template's brain, of the box that is labelled


@dataclass(frozen=True, eq=False)
class Conformed:
    cube: Floats  # from 0 for black to 255 for its 98th percentile
    affine: Floats  # to the scan's millimetres
    box: Box  # holds the brain
    pose: Pose | None  # from the template to the cube's voxels; None if no brain was found
    scan_axes: Floats  # the scan's own three axes, as rows of steps through the cube
    tilt_degrees: float = 0.0  # by how much the head was straightened


def conform(t1: Scan, size: int = CUBE_MM) -> Conformed:
    """Resample a T1 to the network's cube, with its shading removed and a tilted head upright."""
    # These millimetres follow the scan's own axes, so that an image of 1 mm needs no interpolation.
    head = Image(_from_black(t1), np.diag([*np.round(t1.voxel_mm, 3), 1]))
    pose = find_pose(head)
    if pose and (even := remove_shading(head, pose)) is not head:
        # Strong shading draws the fit towards the bright part, so both are estimated again.
        again = find_pose(even, near=pose)
        if again and again.match > pose.match + _BETTER_MATCH:
            pose, even = again, remove_shading(head, again)
        head = even
    filled = head.voxels[head.voxels > 0]
    white = float(np.percentile(filled, _WHITE_PERCENTILE)) if filled.size else 1.0
    head = head.with_voxels(head.voxels * np.float32(255 / white))
    turn = Rotation.from_matrix(pose.rotation) * _USUAL_POSE.inv() if pose else Rotation.identity()
    tilt = float(np.degrees(turn.magnitude()))
    if pose and tilt > _MOST_TILT_DEGREES:
        steps, middle = turn.as_matrix() @ _LIA, pose.brain_points().mean(axis=1)
        to_head = from_matvec(steps, middle - steps @ np.full(3, size // 2))
        cube = _turned(head, to_head, size, _box(pose.seen_from(to_head), size))
    else:
        (cube, to_head), tilt = _along_own_axes(head, size), 0.0
    pose = pose and pose.seen_from(to_head)
    box = _box(pose, size) if pose else _head_box(cube)
    affine = t1.affine @ np.linalg.inv(head.affine) @ to_head
    return Conformed(cube, affine, box, pose, to_head[:3, :3], tilt)


def _from_black(t1: Scan) -> Floats:
    """Return the voxels with the air at zero, whatever a few stray ones hold."""
    volume = np.nan_to_num(np.ascontiguousarray(t1.volume(0)), copy=False)
    darkest, dark = np.percentile(volume[::3, ::3, ::3], (1, 40))
    # Negative values are ringing or faults, unless the whole image is shifted, as z-scores are.
    volume -= darkest if dark < 0 else max(darkest, 0)
    return np.maximum(volume, 0, out=volume)


def _along_own_axes(head: Image, size: int) -> tuple[Floats, Floats]:
    """Return the cube, and the matrix from its voxels to the head's millimetres."""
    volume, voxel_mm = head.voxels, head.voxel_mm
    centre, steps = _centre(volume, size / voxel_mm), _LIA / voxel_mm[:, None]
    for axis, step in enumerate(steps.sum(axis=1)):
        volume = _resample_axis(volume, axis, centre[axis] + step * (np.arange(size) - size // 2))
    to_voxels = from_matvec(steps, centre - steps @ np.full(3, size // 2))
    return np.ascontiguousarray(volume.transpose(0, 2, 1)), head.affine @ to_voxels


def _turned(head: Image, to_head: Floats, size: int, box: Box) -> Floats:
    """Resample the head, with cubic splines in the `box` so that the brain stays sharp."""
    to_voxels = np.linalg.inv(head.affine) @ to_head
    cube = ndimage.affine_transform(head.voxels, to_voxels, output_shape=(size,) * 3, order=1)
    from_box = to_voxels @ from_matvec(np.eye(3), [side.start for side in box])
    sharp = ndimage.affine_transform(head.voxels, from_box, output_shape=cube[box].shape)
    cube[box] = np.maximum(sharp, 0) * (cube[box] > 0)  # splines ring in empty space
    return np.asarray(cube)


def _box(pose: Pose, size: int) -> Box:
    points = pose.brain_points()
    ends = np.c_[points.min(axis=1) - _MARGIN_MM, points.max(axis=1) + _MARGIN_MM]
    return tuple(slice(start, stop) for start, stop in ends.clip(0, size).astype(int).tolist())


def _head_box(cube: Floats) -> Box:
    [box] = ndimage.find_objects((cube >= cube.mean()).view(np.uint8))
    return widened(box, _MARGIN_MM, len(cube))


def widened(box: Box, by: int, size: int = CUBE_MM) -> Box:
    return tuple(slice(max(side.start - by, 0), min(side.stop + by, size)) for side in box)


def as_ras(cube: Array, affine: Floats) -> tuple[Array, Floats]:
    """View voxels that are in the cube's order along a scan's axes."""
    to_cube = np.eye(4)
    to_cube[:3, :3], to_cube[:2, 3] = _LIA.T, np.array(cube.shape[:2]) - 1
    return cube[::-1, ::-1].transpose(0, 2, 1), affine @ to_cube


def _resample_axis(volume: Floats, axis: int, positions: Floats) -> Floats:
    """Interpolate linearly, with zero outside."""
    last = volume.shape[axis] - 1
    below = np.clip(np.floor(positions), 0, last).astype(int)
    inside = (positions >= 0) & (positions <= last)
    others = tuple(each for each in range(3) if each != axis)
    weights = np.array([below + 1 - positions, positions - below], np.float32) * inside
    lower, upper = (np.expand_dims(each, others) for each in weights)
    out = volume.take(below, axis) * lower
    return np.asarray(out + volume.take(np.minimum(below + 1, last), axis) * upper)


def _centre(volume: Floats, reach: Floats) -> Floats:
    """Return the middle voxel, moved towards the head along an axis that is too long."""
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
