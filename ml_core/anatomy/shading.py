"""Removes the smooth shading that a head coil leaves in a T1.

The shading is read from the brightest white matter. N4, which evens out every tissue, takes white
matter disease for shading, and leaves much of a strong field in.
"""

import numpy as np

from ml_core.anatomy.pose import Pose
from ml_core.arrays import Array, Floats
from ml_core.preprocess.images import Image, apply_affine
from ml_core.preprocess.interpolation import interpolate
from ml_core.preprocess.target import template_mask
from ml_core.signals.template import tissue_maps

_COSINES = 5  # along each axis of the brain, so the shortest wave is about 8 cm long
_STIFFNESS = (*np.geomspace(0.3, 1e-4, 18), *[1e-4] * 6)  # at each step of the fit
_WHITE_SHARE = 0.6  # the least, in the template, of a place that is sampled
_QUANTILE = 0.8
_DARKEST_WHITE = 0.72  # as a share of the field
_EVEN = 1.1  # a field whose bright part is under this many times its dark part is left in


def remove_shading(head: Image, pose: Pose) -> Image:
    """Divide a head by a smooth field, so that its white matter is equally bright everywhere."""
    pose = pose.seen_from(head.affine)
    white = np.argwhere(tissue_maps()[1] > _WHITE_SHARE)[::2].T.astype(float)
    points = apply_affine(pose.matrix @ template_mask().affine, white)
    values = interpolate(head.voxels, points) * head.holds(points)
    points, values = points[:, values > 0], values[values > 0]
    if not values.size:
        return head
    brain = pose.brain_points()
    first, extent = brain.min(axis=1), np.ptp(brain, axis=1)
    x, y, z = map(_cosines, points, first, extent)
    basis = np.einsum("ni,nj,nk->nijk", x, y, z).reshape(len(values), -1)
    weights = _fit_quantile(basis, np.log(values))
    darkest, dark, bright, brightest = np.percentile(basis @ weights, (0, 2, 98, 100))
    if bright - dark < np.log(_EVEN):
        return head
    x, y, z = map(_cosines, map(np.arange, head.voxels.shape), first, extent)
    logs = np.einsum("xi,yj,zk,ijk->xyz", x, y, z, weights.reshape(3 * [_COSINES]), optimize=True)
    logs = logs.clip(darkest, brightest) - bright  # nothing is known of it beyond the white matter
    return head.with_voxels(head.voxels * np.exp(-logs, dtype=np.float32))


def _cosines(positions: Array, first: float, extent: float) -> Floats:
    """Return the cosine basis along one axis of the brain. It stays level beyond the brain."""
    angles = np.pi * np.clip((positions - first) / extent, 0, 1)
    return np.cos(np.outer(angles, np.arange(_COSINES)), dtype=np.float32)


def _fit_quantile(basis: Floats, logs: Floats) -> Floats:
    """Fit the upper quantile by iteratively reweighted least squares, with a penalty on bending.

    The fit starts stiff and ignores what lies far below it, so it does not sink into an infarct.
    """
    bending = np.square(np.square(np.indices(3 * [_COSINES])).sum(axis=0)).ravel()
    residuals = np.zeros_like(logs)
    for stiffness in _STIFFNESS:
        trust = np.where(residuals > 0, _QUANTILE, 1 - _QUANTILE) / np.maximum(abs(residuals), 0.02)
        weighted = basis.T * (trust * (residuals > np.log(_DARKEST_WHITE))).astype(np.float32)
        penalty = np.diag(stiffness * len(logs) * bending)
        weights = np.linalg.solve(weighted @ basis + penalty, weighted @ logs).astype(np.float32)
        residuals = logs - basis @ weights
    return weights
