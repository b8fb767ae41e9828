"""The field from a gradient-echo field map."""

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Mask
from ml_core.findings import InputError
from ml_core.preprocess.images import Image, smooth_image
from ml_core.preprocess.niimath import run_niimath

SMOOTHING_FWHM_MM = 3.0
OUTSIDE_FWHM_MM = 10.0


def unwrapped_hertz(phase: Image, magnitude: Floats, brain: Mask, echo_gap: float) -> Image:
    """Return the field in `brain`, from the radians that built up in `echo_gap` seconds."""
    operation = "-romeo magnitude.nii -k mask.nii -no-phase-rescale -no-mask-out"
    radians = run_niimath(phase, operation, magnitude=magnitude, mask=brain)
    return phase.with_voxels(radians / np.float32(2 * np.pi * echo_gap))


def cleaned(hertz: Image, brain: Mask) -> Image:
    """Remove the field's noise at the brain's edge, and carry it on smoothly beyond that."""
    if not brain.any():
        raise InputError("it holds no values within the brain.")
    nearest = ndimage.distance_transform_edt(~brain, hertz.voxel_mm, False, True)
    filled = hertz.voxels[tuple(nearest)]
    core = ndimage.binary_erosion(brain, border_value=1)
    filled = np.where(core, filled, ndimage.median_filter(filled, 3))[tuple(nearest)]
    filled = np.where(brain, filled, smooth_image(hertz.with_voxels(filled), OUTSIDE_FWHM_MM))
    return hertz.with_voxels(smooth_image(hertz.with_voxels(filled), SMOOTHING_FWHM_MM))
