"""A T1's bias field, brain and warp to the template. Import this only in a child process."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ml_core.arrays import Mask
from ml_core.preprocess.images import Image, transformed
from ml_core.preprocess.registration import bias_corrected, centres_joined, fit_linear, fit_warp
from ml_core.preprocess.warp import Warp
from ml_core.progress import SILENT, Progress
from ml_core.quality.masks import largest_part
from ml_core.signals.atlas import template, tissue_maps

BRIDGE_MM = 5.0  # half the width of the widest bridge from brain to scalp that is cut
TISSUE_RANGE = (0.5, 1.25)  # of white matter's brightness: darker is CSF or bone, brighter is fat


@dataclass(frozen=True, eq=False)
class Anatomy:
    head: Image  # corrected for its bias field
    brain: Mask  # on the grid of `head`
    warp: Warp  # from the template to `head`


def normalise_t1(t1: Image, progress: Progress = SILENT) -> Anatomy:
    """`t1` is a whole head or a bare brain on an upright grid of 1 to 2 mm."""
    progress(0.0, "Correcting the T1's bias field")
    head = bias_corrected(t1, t1.voxels > t1.voxels.mean())
    rough = rough_brain(head)
    head = bias_corrected(head, rough)

    progress(0.25, "Extracting the brain")
    target = Image.of(template())
    template_brain = target.with_voxels(tissue_maps()[3])
    stripped = head.with_voxels(head.voxels * rough)
    everywhere = np.ones_like(rough)
    matrix = fit_linear(target, stripped, everywhere, centres_joined(target, stripped), "Affine")

    # The template has no skull, so the scalp is kept out of sight of the nonlinear fit.
    progress(0.45, "Normalising the T1")
    expected = template_brain.at(transformed(np.linalg.inv(matrix), head.points())) > 0.5
    stripped = head.with_voxels(head.voxels * (rough | _grown(expected, -2, head)))
    region = head.sees(transformed(matrix, target.points()))
    warp = fit_warp(target, stripped, matrix, region, (40, 20, 0))
    return Anatomy(head, template_brain.at(warp.to_fixed(head.points())) > 0.5, warp)


def rough_brain(head: Image) -> Mask:
    """The largest body as bright as brain tissue, once thin bridges to the scalp are cut."""
    body = _grown(head.voxels > head.voxels.mean(), -BRIDGE_MM, head)
    if not body.any():
        return np.asarray(head.voxels > 0)
    white = np.percentile(head.voxels[largest_part(body)], 80)
    tissue = (head.voxels > TISSUE_RANGE[0] * white) & (head.voxels < TISSUE_RANGE[1] * white)
    core = largest_part(_grown(tissue, -BRIDGE_MM, head))
    brain = _grown(core, BRIDGE_MM + 2, head) & tissue
    return np.asarray(ndimage.binary_fill_holes(_grown(_grown(brain, 8, head), -7, head)))


def _grown(mask: Mask, mm: float, grid: Image) -> Mask:
    """Dilated by a ball, or eroded if `mm` is negative."""
    if mm < 0:
        return ~_grown(~mask, -mm, grid)
    return np.asarray(ndimage.distance_transform_edt(~mask, grid.voxel_mm) <= mm)
