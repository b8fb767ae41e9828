"""The result of a registration, as a function of coordinates."""

from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats
from ml_core.preprocess.images import Image, transformed


@dataclass(frozen=True, eq=False)
class Warp:
    """From millimetres in the fixed image to the moving one: a displacement, then a matrix."""

    matrix: Floats
    forward: tuple[Image, ...] = ()  # along x, y and z, on the fixed image's grid; or none
    backward: tuple[Image, ...] = ()

    def to_moving(self, points: Floats) -> Floats:
        return transformed(self.matrix, _displaced(points, self.forward))

    def to_fixed(self, points: Floats) -> Floats:
        return _displaced(transformed(np.linalg.inv(self.matrix), points), self.backward)


def _displaced(points: Floats, field: tuple[Image, ...]) -> Floats:
    return points + np.stack([component.at(points) for component in field]) if field else points
