"""How well a mean BOLD image in MNI space lies on the template."""

from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats
from ml_core.quality.measures import Maps
from ml_core.signals.atlas import sample_nearest, template, tissue_maps


@dataclass(frozen=True)
class Alignment:
    filled: float  # share of the template's brain that has signal
    outside: float  # share of the image's brain that lies beyond the template's


def measure_alignment(maps: Maps, affine: Floats) -> Alignment:
    brain = tissue_maps()[3] > 0.5
    expected = sample_nearest(brain, template().affine, maps.mask.shape, affine).astype(bool)
    voxel_ratio = abs(np.linalg.det(affine[:3, :3]) / np.linalg.det(template().affine[:3, :3]))
    both = int((maps.mask & expected).sum())
    return Alignment(
        float(both * voxel_ratio / brain.sum()), 1 - both / max(int(maps.mask.sum()), 1)
    )
