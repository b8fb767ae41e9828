"""Gaussian smoothing, and whether a run has had it already."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Mask
from ml_core.preprocess.images import FWHM_PER_SIGMA, Image, smooth_image

SMOOTHED_MM = 4.3  # resampled runs measure 3.5, and raw ones after a 5 mm kernel 4.5


def smoother(covered: Image, fwhm_mm: float) -> Callable[[Floats], Floats]:
    """Smooths a volume within `covered`, so that the zeros around it darken no edge."""
    weight = np.where(covered.voxels, smooth_image(covered, fwhm_mm), np.inf)
    return lambda volume: smooth_image(covered.with_voxels(volume), fwhm_mm) / weight


def is_smoothed(image: Image, brain: Mask) -> bool:
    """Judged by how far the anatomy's slope keeps its sign, which blurring prolongs."""
    inner = ndimage.binary_erosion(brain, iterations=2)
    widths = []
    for axis, mm in enumerate(image.voxel_mm):
        signs = np.moveaxis(np.sign(np.diff(image.voxels, axis=axis, append=0)) * inner, axis, 0)
        products = signs[1:] * signs[:-1]
        # The sine turns agreement of signs into a correlation, and that gives a Gaussian's width.
        correlation = np.sin(np.pi / 2 * products.sum() / max(np.count_nonzero(products), 1))
        widths.append(mm / np.sqrt(-4 * np.log(np.clip(correlation, 1e-6, 0.999))))
    return bool(FWHM_PER_SIGMA * np.mean(widths) > SMOOTHED_MM)
