"""Trilinear interpolation, which is much of the work of preprocessing.

It gives the values of scipy's `map_coordinates(order=1, mode="nearest")`, which serves splines of
any order, and so takes twice as long.
"""

from collections.abc import Sequence

import numpy as np

from ml_core.arrays import Array, Floats, Integers

_POINTS_AT_ONCE = 2**16  # their working arrays stay in the processor's cache


def interpolate(voxels: Array, indices: Floats) -> Floats:
    """Interpolate at `indices` of shape (3, ...), repeating the volume's edge beyond it."""
    return np.asarray(interpolate_each([voxels], indices)[0])


def interpolate_each(volumes: Sequence[Array], indices: Floats) -> Floats:
    """Interpolate several volumes of one shape at the same points, and stack the results."""
    # Flattening in the order of the first volume's memory needs no copy of it.
    axes, shape = np.argsort(volumes[0].strides)[::-1], np.array(volumes[0].shape)
    flat = [volume.transpose(axes).ravel() for volume in volumes]
    steps = (shape.prod() // shape[axes].cumprod())[axes.argsort()] * (shape > 1)

    points = np.reshape(indices, (3, -1))
    values = np.empty((len(flat), points.shape[1]), np.float32)
    for start in range(0, points.shape[1], _POINTS_AT_ONCE):
        part = slice(start, start + _POINTS_AT_ONCE)
        corners, fractions = _locate(points[:, part], shape, steps)
        for voxels, row in zip(flat, values, strict=True):
            row[part] = _blend(voxels, corners, fractions, steps.tolist())
    return values.reshape(len(flat), *np.shape(indices)[1:])


def _locate(points: Floats, shape: Integers, steps: Integers) -> tuple[Integers, Floats]:
    """Return the flat index of the first corner of each point's cell, and its place in there."""
    last = (shape[:, None] - 1).astype(np.result_type(points, np.float32))
    inside = np.minimum(np.maximum(points, 0), last)
    low = np.minimum(np.floor(inside), np.maximum(last - 1, 0))
    inside -= low
    return np.einsum("a,an->n", steps, low.astype(np.intp)), inside.astype(float, copy=False)


def _blend(voxels: Array, corners: Integers, fractions: Floats, steps: list[int]) -> Floats:
    """Interpolate between the two faces of each cell, and so on for the axes that are left."""
    if not steps:
        return np.asarray(voxels.take(corners, mode="clip"), float)
    low = _blend(voxels, corners, fractions[1:], steps[1:])
    change = _blend(voxels[steps[0] :], corners, fractions[1:], steps[1:])
    change -= low
    change *= fractions[0]
    low += change
    return low
