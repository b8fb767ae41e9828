"""Whether a registration worked. An optimiser reports success on anything."""

from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats
from ml_core.preprocess.images import Image
from ml_core.signals.atlas import tissue_maps

STRETCH = (0.6, 1.35)  # of the template, along any direction
LEAST_OVERLAP = 0.8


@dataclass(frozen=True)
class Fit:
    overlap: float  # Dice's coefficient of the two brains, within the field of view


def measure_fit(image: Image, brain: Image, points: Floats) -> Fit:
    """`points` says where each voxel of the template lies in `image`."""
    expected = (tissue_maps()[3] > 0.5) & image.sees(points)
    found = brain.at(points) > 0.5
    return Fit(2 * (expected & found).sum() / max(expected.sum() + found.sum(), 1))


def registration_problem(image: Image, brain: Image, points: Floats, matrix: Floats) -> str:
    stretches = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    if stretches.min() < STRETCH[0] or stretches.max() > STRETCH[1]:
        return "Registration failed: it stretched the template beyond the shape of any head."
    fit = measure_fit(image, brain, points)
    if fit.overlap < LEAST_OVERLAP:
        return f"Registration failed: the brain and the template overlap by only {fit.overlap:.0%}."
    return ""
