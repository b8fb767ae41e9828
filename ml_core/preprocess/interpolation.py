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
    steps = ((shape.prod() // shape[axes].cumprod())[axes.argsort()] * (shape > 1)).tolist()

    points = np.reshape(indices, (3, -1))
    values = np.empty((len(flat), points.shape[1]), np.float32)
    for start in range(0, points.shape[1], _POINTS_AT_ONCE):
        part = slice(start, start + _POINTS_AT_ONCE)
        corners, fractions = _locate(points[:, part], shape.tolist(), steps)
        for voxels, row in zip(flat, values, strict=True):
            row[part] = _blend(voxels, corners, fractions, steps)
    return values.reshape(len(flat), *np.shape(indices)[1:])


def _locate(points: Floats, shape: list[int], steps: list[int]) -> tuple[Integers, list[Floats]]:
    """Return the flat index of the first corner of each point's cell, and its place in there."""
    corners, fractions = np.zeros(points.shape[1], np.intp), []
    for axis, size, step in zip(points, shape, steps, strict=True):
        inside = axis.clip(0, size - 1)
        low = np.floor(inside).clip(0, max(size - 2, 0))
        corners += low.astype(np.intp) * step
        fractions.append((inside - low).astype(float, copy=False))
    return corners, fractions


def _blend(voxels: Array, corners: Integers, fractions: list[Floats], steps: list[int]) -> Floats:
    """Interpolate between the two faces of each cell, and so on for the axes that are left."""
    if not steps:
        return np.asarray(voxels.take(corners, mode="clip"), float)
    low = _blend(voxels, corners, fractions[1:], steps[1:])
    change = _blend(voxels[steps[0] :], corners, fractions[1:], steps[1:])
    change -= low
    change *= fractions[0]
    low += change
    return low
