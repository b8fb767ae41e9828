"""The brain in a BOLD image, and how it lies on the template and the atlas."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Mask
from ml_core.grids import sample_nearest
from ml_core.regions import Atlas
from ml_core.signals.space import sample_moments
from ml_core.signals.template import template, tissue_maps
from ml_core.values import Scan

BRIGHT_SHARE = 0.3  # of the image's bright end; low, because coils shade the image
SCALP_MM = 4.0  # bridges thinner than twice this are cut
BRAIN_ML = (600, 4000)


@dataclass(frozen=True, eq=False)
class Brain:
    mask: Mask
    has_baseline: bool  # false where the mean over time was removed, and the anatomy with it


def find_brain(scan: Scan) -> Brain:
    """Find the brain in a few volumes, so that the cost does not grow with the run."""
    mean, spread, has_baseline = sample_moments(scan)
    return Brain(brain_mask(mean, scan.voxel_mm) if has_baseline else spread > 0, has_baseline)


def brain_mask(image: Floats, voxel_mm: Floats) -> Mask:
    """Return a BOLD image's largest bright body, less the scalp and eyes, with holes filled."""
    bright = image[image > image.mean()]
    if not bright.size:
        return np.zeros(image.shape, bool)
    body = image > BRIGHT_SHARE * np.percentile(bright, 90)
    rounds = int(np.clip(round(SCALP_MM / voxel_mm.mean()), 1, 4))
    core = ndimage.binary_erosion(body, iterations=rounds, border_value=1)
    if not core.any():
        return np.asarray(body)
    grown = ndimage.binary_dilation(largest_part(core), iterations=rounds + 1)
    return np.asarray(ndimage.binary_fill_holes(grown & body))


def largest_part(mask: Mask) -> Mask:
    labels, count = ndimage.label(mask)
    return np.asarray(labels == 1 + np.bincount(labels[mask])[1:].argmax()) if count else mask


def size_problem(brain: Mask, voxel_mm: Floats) -> str:
    """Say why this mask cannot be a whole brain's, or return an empty string."""
    millilitres = brain.sum() * voxel_mm.prod() / 1000
    if millilitres < BRAIN_ML[0]:
        return f"The image holds only {millilitres:.0f} mL of tissue, too little for a whole brain."
    if millilitres > BRAIN_ML[1]:
        return f"The image shows no brain: its bright part measures {millilitres:.0f} mL."
    return ""


def template_brain(shape: tuple[int, ...], affine: Floats) -> Mask:
    brain = tissue_maps()[3] > 0.5
    return np.asarray(sample_nearest(brain, template().affine, shape, affine))


def share_outside(brain: Mask, affine: Floats) -> float:
    """Return the share of `brain` that lies beyond the template's."""
    return int((brain & ~template_brain(brain.shape, affine)).sum()) / max(int(brain.sum()), 1)


def regions_filled(brain: Mask, affine: Floats, atlas: Atlas) -> Floats:
    """Return the share of each region that `brain` fills. Air has values too, so use a mask."""
    voxels = np.bincount(atlas.labels_on(brain.shape, affine)[brain], minlength=atlas.count + 1)
    return np.asarray(voxels[1:] * abs(np.linalg.det(affine)) / atlas.volumes_mm3)
