"""A T1's bias field, brain and warp to the template. Import this only in a child process.

The template has no skull. So each fit looks only at the template's brain and the dark rim around
it, and the T1's brain is whatever the template's lands on. Thresholds would not do: bright marrow
joins brain to scalp in some heads, and dark cortex falls away in others.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Mask
from ml_core.preprocess.images import Image, Warp, apply_affine, downsample
from ml_core.preprocess.registration import (
    RegistrationFailed,
    correct_bias_field,
    fit_linear,
    fit_warp,
)
from ml_core.progress import SILENT, Progress
from ml_core.signals.template import template, tissue_maps

RIM_MM = 4.0
WARP_MM = 3.0
CROWN_MM = 100.0  # this much of the top of a head is brain, whatever the length of neck below


@dataclass(frozen=True, eq=False)
class Anatomy:
    head: Image  # corrected for its bias field
    brain: Mask  # on the grid of `head`
    warp: Warp  # from the template to `head`


def normalise_t1(t1: Image, progress: Progress = SILENT) -> Anatomy:
    """`t1` is a whole head or a bare brain on an upright grid of about 2 mm."""
    progress(0.0, "Aligning the T1 to the template")
    target = Image.of(template())
    brain = target.with_voxels(tissue_maps()[3])
    outside = ndimage.distance_transform_edt(brain.voxels < 0.5, target.voxel_mm)
    near = target.with_voxels(outside <= RIM_MM)
    start = np.eye(4)
    start[:3, 3] = _crown_centre(t1) - _crown_centre(target)
    everywhere = np.ones(t1.voxels.shape, bool)
    matrix = fit_linear(target, t1, everywhere, start, "Affine", near.voxels)

    progress(0.25, "Correcting the T1's bias field")
    on_template = apply_affine(np.linalg.inv(matrix), t1.points())
    expected = brain.at(on_template) > 0.5
    brightness = t1.voxels[expected].sum() / max(expected.sum(), 1)
    head = correct_bias_field(t1, expected & (t1.voxels > brightness / 2))

    progress(0.4, "Normalising the T1")
    stripped = head.with_voxels(head.voxels * near.at(on_template))
    coarse = downsample(target, WARP_MM)
    region = (near.at(coarse.points()) > 0) & head.sees(apply_affine(matrix, coarse.points()))
    warp = fit_warp(coarse, stripped, matrix, region, (40, 15))
    return Anatomy(head, brain.at(warp.to_fixed(head.points())) > 0.5, warp)


def _crown_centre(image: Image) -> Floats:
    bright = ndimage.binary_opening(image.voxels > image.voxels.mean(), iterations=2)
    if not bright.any():
        raise RegistrationFailed("It shows no head.")
    points = image.points()[:, bright].astype(float)
    return np.asarray(points[:, points[2] > points[2].max() - CROWN_MM].mean(axis=1))
