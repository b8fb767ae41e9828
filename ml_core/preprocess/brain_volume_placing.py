"""Where the template's brain lies in a whole head, before any skull is stripped.

The template has no skull, so its own outline limits what is compared. Stripping the head by
intensity first would fail where bright marrow bridges scalp and brain.
"""

from itertools import product

import numpy as np
from scipy import ndimage, optimize

from ml_core.arrays import Floats, Mask
from ml_core.findings import InputError
from ml_core.preprocess.images import Image, apply_affine, downsample, smooth_image
from ml_core.preprocess.motion import rigid_matrix

GRID_MM = 3
BLUR_MM = 5
POINTS = 6000
CROWN_MM = 70
USUAL_SCALE = 0.93  # the template is larger than most heads
PITCHES = range(-40, 41, 10)  # degrees
SHIFTS_MM = (-10, 0, 10)
SCALP_MM = (4, 12, 20)
STARTS = 3


def placed(head: Image, target: Image, near: Mask) -> Floats:
    """The shift, turn and three scales from template to head with the best correlation `near`."""
    coarse = downsample(head, GRID_MM)
    body = ndimage.binary_opening(coarse.voxels > coarse.voxels.mean())
    if not body.any():
        raise InputError("The T1 shows no head.")
    coarse = coarse.with_voxels(smooth_image(coarse, BLUR_MM))
    sample = np.random.default_rng(0).choice(int(near.sum()), POINTS, replace=False)
    points, expected = (
        target.points()[:, near][:, sample],
        smooth_image(target, BLUR_MM)[near][sample],
    )
    expected = (expected - expected.mean()) / expected.std()
    centre = points.mean(axis=1, dtype=float)
    brain_top = _crown(target, target.voxels > target.voxels.mean())
    origin = _crown(coarse, body) - USUAL_SCALE * (brain_top - centre)

    def matrix(pose: Floats) -> Floats:
        """Millimetres, degrees and percent, so that a step of one is alike in each."""
        scales = USUAL_SCALE + pose[6:] / 100
        scaling = np.diag([*scales, 1])
        scaling[:3, 3] = -scales * centre
        turn = rigid_matrix(np.r_[origin + pose[:3], np.radians(pose[3:6])], np.zeros(3))
        return np.asarray(turn @ scaling)

    def misfit(pose: Floats) -> float:
        found = coarse.at(apply_affine(matrix(pose), points))
        return -float(np.mean(found * expected) / max(found.std(), 1e-30))

    guesses = [
        np.array([0, forward, -scalp, pitch, 0, 0, 0, 0, 0], float)
        for forward, scalp, pitch in product(SHIFTS_MM, SCALP_MM, PITCHES)
    ]
    fits = (
        optimize.minimize(misfit, guess, method="Powell", options={"xtol": 0.05, "ftol": 1e-3})
        for guess in sorted(guesses, key=misfit)[:STARTS]
    )
    return matrix(min(fits, key=lambda fit: fit.fun).x)


def _crown(grid: Image, body: Mask) -> Floats:
    """The top of a head, over the middle of its vault: neck and shoulders do not move it."""
    points = apply_affine(grid.affine, np.argwhere(body).T.astype(float))
    top = np.percentile(points[2], 99.8)
    return np.array([*points[:2, points[2] > top - CROWN_MM].mean(axis=1), top])
