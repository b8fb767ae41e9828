"""The nonlinear transform that a registration finds, and its inverse."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ml_core.arrays import Floats
from ml_core.preprocess.images import Image, apply_affine
from ml_core.preprocess.interpolation import interpolate_each

INVERSE_TOLERANCE_MM = 0.005
MOST_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class Warp:
    """Maps millimetres in the fixed image to the moving one, by a displacement and a matrix."""

    matrix: Floats
    forward: tuple[Image, ...] = ()  # along x, y and z, on the fixed image's grid; or none

    def to_moving(self, points: Floats) -> Floats:
        return apply_affine(self.matrix, _displaced(points, self.forward))

    def to_fixed(self, points: Floats) -> Floats:
        return _displaced(apply_affine(np.linalg.inv(self.matrix), points), self._backward)

    @cached_property
    def _backward(self) -> tuple[Image, ...]:
        """Invert the displacement, by finding the point that it takes to each voxel of its grid."""
        if not self.forward:
            return ()
        grid = self.forward[0]
        targets = grid.points().reshape(3, -1)
        shifts = -np.stack([component.voxels.ravel() for component in self.forward])
        unsettled = np.arange(targets.shape[1])
        for count in range(MOST_ROUNDS):
            target = targets.take(unsettled, axis=1)
            miss = _displaced(target + shifts.take(unsettled, axis=1), self.forward) - target
            # Whole steps overshoot for ever where space is stretched twofold, so later ones shrink.
            shifts[:, unsettled] -= miss / (1 + count / 10)
            unsettled = unsettled[np.abs(miss).max(axis=0) > INVERSE_TOLERANCE_MM]
            if not unsettled.size:
                break
        return tuple(grid.with_voxels(each.reshape(grid.voxels.shape)) for each in shifts)


def _displaced(points: Floats, field: tuple[Image, ...]) -> Floats:
    """Move points by a displacement field, whose edge is repeated beyond its grid."""
    if not field:
        return points
    indices = apply_affine(np.linalg.inv(field[0].affine), points)
    return points + interpolate_each([component.voxels for component in field], indices)
