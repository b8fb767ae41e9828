"""Gaussian smoothing, and how smooth a run is already."""

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.preprocess.images import FWHM_PER_SIGMA, Image, blurred
from ml_core.progress import SILENT, Progress

SAMPLED_PAIRS = 12


def smooth(run: Floats, covered: Image, fwhm_mm: float, progress: Progress = SILENT) -> None:
    """Smooth `run` in place within `covered`, so that the zeros around it darken no edge."""
    weight = np.where(covered.voxels, blurred(covered, fwhm_mm), np.inf)
    for index in progress.each(range(len(run)), "Smoothing"):
        run[index] = blurred(covered.with_voxels(run[index]), fwhm_mm) / weight


def scale_to_unit_range(run: Floats) -> None:
    run -= run.min()
    run /= run.max() or 1


def sampled_changes(run: Floats) -> Floats:
    """Differences between neighbouring volumes from all through the run: nearly pure noise."""
    picks = np.unique(np.linspace(0, len(run) - 2, SAMPLED_PAIRS).astype(int))
    return np.asarray(run[picks + 1] - run[picks])


def smoothness_mm(run: Floats, brain: Mask, voxel_mm: Floats) -> float:
    """FWHM of the kernel that would make white noise as smooth as the run's (Forman 1995)."""
    # Signs alone, so that a few vessels cannot outweigh the rest; the sine turns their
    # agreement back into a correlation.
    signs = np.sign(sampled_changes(run)) * brain
    widths = []
    for axis, mm in enumerate(voxel_mm):
        along = np.moveaxis(signs, axis + 1, 0)
        products = along[1:] * along[:-1]
        correlation = np.sin(np.pi / 2 * products.sum() / max(np.count_nonzero(products), 1))
        widths.append(mm * FWHM_PER_SIGMA / np.sqrt(-4 * np.log(np.clip(correlation, 1e-6, 0.999))))
    return float(np.mean(widths))
