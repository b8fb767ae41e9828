"""The brain in a BOLD image, and how it lies on the template and the atlas."""

from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.grids import sample_nearest
from ml_core.regions import AAL
from ml_core.signals.template import template, tissue_maps
from ml_core.values import Scan

SAMPLED_VOLUMES = 8
BRIGHT_SHARE = 0.3  # of the image's bright end; low, because coils shade the image
SCALP_MM = 4.0  # bridges thinner than twice this are cut


@dataclass(frozen=True, eq=False)
class Brain:
    mask: Mask
    has_baseline: bool  # false where the mean over time was removed, and the anatomy with it


def find_brain(scan: Scan) -> Brain:
    """From a few volumes, so that the cost does not grow with the run."""
    picks = np.unique(np.linspace(0, scan.volume_count - 1, SAMPLED_VOLUMES).astype(int))
    first = np.nan_to_num(scan.volume(0))
    total, change = np.zeros_like(first), np.zeros_like(first)
    for index in picks:
        volume = np.nan_to_num(scan.volume(index), copy=False)
        total += volume
        change += np.abs(volume - first)
    has_baseline = bool(total.sum(dtype=float) >= change.sum(dtype=float))
    if has_baseline:
        return Brain(brain_mask(total, scan.voxel_mm), has_baseline)
    return Brain(change > 0, has_baseline)


def brain_mask(image: Floats, voxel_mm: Floats) -> Mask:
    """The largest bright body of a BOLD image, less the scalp and eyes, with its holes filled."""
    from scipy import ndimage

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
    from scipy import ndimage

    labels, count = ndimage.label(mask)
    return np.asarray(labels == 1 + np.bincount(labels[mask])[1:].argmax()) if count else mask


def template_brain(shape: tuple[int, ...], affine: Floats) -> Mask:
    brain = tissue_maps()[3] > 0.5
    return np.asarray(sample_nearest(brain, template().affine, shape, affine))


def share_outside(brain: Mask, affine: Floats) -> float:
    """How much of `brain` lies beyond the template's."""
    return int((brain & ~template_brain(brain.shape, affine)).sum()) / max(int(brain.sum()), 1)


def regions_filled(brain: Mask, affine: Floats) -> Floats:
    """The share of each region that `brain` fills. Values alone prove nothing: air has them."""
    voxels = np.bincount(AAL.labels_on(brain.shape, affine)[brain], minlength=AAL.count + 1)
    return np.asarray(voxels[1:] * abs(np.linalg.det(affine)) / AAL.volumes_mm3)
