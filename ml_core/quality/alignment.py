"""How the brain in an MNI-space image lies on the template and the atlas."""

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.regions import REGION_COUNT
from ml_core.signals import atlas


def template_brain(shape: tuple[int, ...], affine: Floats) -> Mask:
    brain = atlas.tissue_maps()[3] > 0.5
    return np.asarray(atlas.sample_nearest(brain, atlas.template().affine, shape, affine))


def share_outside(brain: Mask, affine: Floats) -> float:
    """How much of `brain` lies beyond the template's."""
    return int((brain & ~template_brain(brain.shape, affine)).sum()) / max(int(brain.sum()), 1)


def regions_filled(brain: Mask, affine: Floats) -> Floats:
    """The share of each region that `brain` fills. Values alone prove nothing: air has them."""
    voxels = np.bincount(atlas.labels_on(brain.shape, affine)[brain], minlength=REGION_COUNT + 1)
    return np.asarray(voxels[1:] * abs(np.linalg.det(affine)) / atlas.region_volumes_mm3())
