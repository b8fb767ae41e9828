"""Refuses a label image whose regions cannot lie where it says. docs/matrices.md has the limits."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage

from ml_core.arrays import Array, Floats, Mask
from ml_core.findings import InputError
from ml_core.grids import sample_nearest, shipped_image
from ml_core.regions import AAL

LEFT = re.compile(r"(?<![a-z])(left|lh|l)(?![a-z])")
_RIGHT = re.compile(r"(?<![a-z])(right|rh|r)(?![a-z])")
_LEAST_IN_BRAIN = 0.7
_FEW_REGIONS_ML = 50  # too little outline to place
_WHOLE_BRAIN_ML = 900
_LEAST_FIT = 0.25  # of an outline with the template's
_MOST_SHIFT_MM = 5
_LEAST_GAIN = 0.1  # in that fit, for a shift to count
_MOST_STRAYS = 0.02  # of the labelled voxels
_MIRRORED = -0.06  # correlation with AAL's asymmetry
_MIDLINE_MM = 5


def check_regions(labels: Array, name: str) -> None:
    """Refuse a scan stored as integers, and labels that were resampled like a picture."""
    both = (labels[1:] > 0) & (labels[:-1] > 0)
    if 3 * np.sum(both & (labels[1:] == labels[:-1])) < both.sum():
        raise InputError(
            f"{name} is not a label image, or was interpolated: its values form no regions."
        )
    # Interpolation leaves lone voxels whose number lies between those of their neighbours.
    padded, is_lone, is_between = np.pad(labels, 1), labels > 0, np.zeros(labels.shape, bool)
    for axis in range(3):
        before, after = (np.roll(padded, step, axis)[1:-1, 1:-1, 1:-1] for step in (1, -1))
        is_lone &= (labels != before) & (labels != after)
        is_between |= (before < labels) == (labels < after)
    strays = np.count_nonzero(is_lone & is_between)
    if strays > max(_MOST_STRAYS * np.count_nonzero(labels), 3 * int(labels.max())):
        raise InputError(
            f"{name} was interpolated, so its borders hold the numbers of other regions: "
            "resample it by nearest neighbour, or give it on its own grid."
        )


def check_space(labels: Array, affine: Floats, name: str) -> None:
    """Refuse labels whose outline is shifted, mirrored or of another space."""
    brain, grid = shipped_image("template", "brain")
    share = np.mean(sample_nearest(brain, grid, labels.shape, affine)[labels > 0] > 0)
    if share < _LEAST_IN_BRAIN:
        raise InputError(
            f"{name} is not in MNI space: only {share:.0%} of it lies in the template's brain."
        )
    mask = sample_nearest(labels > 0, affine, brain.shape, grid)
    voxel_mm = grid[0, 0]
    if (millilitres := mask.sum() * voxel_mm**3 / 1000) < _FEW_REGIONS_ML:
        return
    fit, best_fit, shift = _outline_fit(mask)
    distance = voxel_mm * float(np.linalg.norm(shift))
    if best_fit > max(_LEAST_FIT, fit) + _LEAST_GAIN and distance > _MOST_SHIFT_MM:
        raise InputError(
            f"{name} is shifted: its outline lies {distance:.0f} mm from where it fits the MNI "
            "template. Check its origin."
        )
    if millilitres < _WHOLE_BRAIN_ML:
        return
    if fit < _LEAST_FIT:
        raise InputError(f"{name} is not in MNI space: its outline is not the template's.")
    if _shared_asymmetry(mask, AAL.labels_on(brain.shape, grid) > 0) < _MIRRORED:
        raise InputError(
            f"{name} is mirrored: its outline is lopsided the opposite way to the MNI brain, so "
            "left and right are exchanged."
        )


def check_sides(names: Sequence[str], labels: Array, affine: Floats, name: str) -> None:
    """Refuse an atlas in which regions that are named for one side lie on the other."""
    folded = [each.casefold() for each in names]
    named = np.array([bool(_RIGHT.search(each)) - bool(LEFT.search(each)) for each in folded])
    voxels = np.nonzero(labels)
    x = affine[0, :3] @ np.array(voxels) + affine[0, 3]
    centres = np.bincount(labels[voxels], x)[1:] / np.bincount(labels[voxels])[1:]
    judged = (named != 0) & (np.abs(centres) > _MIDLINE_MM)
    wrong = np.flatnonzero(judged & (named * centres < 0))
    if 4 * len(wrong) > judged.sum():
        raise InputError(
            f"{name} is mirrored, or its names are in another order: {len(wrong)} regions lie on "
            f"the other side than their names say, such as {names[wrong[0]]}."
        )


def _outline_fit(mask: Mask) -> tuple[float, float, Floats]:
    """Correlate the edges with a tissue's: as they lie, at best, and that best shift in voxels."""

    def edges(volume: Array) -> Array:
        spectrum = fft.rfftn(volume.astype(np.float32))
        fine, broad = (ndimage.fourier_gaussian(spectrum, s, mask.shape[2]) for s in (1, 4))
        return np.asarray((fine - broad) / np.linalg.norm(fft.irfftn(fine - broad, mask.shape)))

    own = edges(mask)
    tissues = (edges(shipped_image("template", name)[0]) for name in ("grey", "white", "brain"))
    fits = np.max([fft.irfftn(own * each.conj(), mask.shape) for each in tissues], axis=0)
    best, size = np.array(np.unravel_index(fits.argmax(), fits.shape)), np.array(fits.shape)
    return float(fits[0, 0, 0]), float(fits.max()), (best + size // 2) % size - size // 2


def _shared_asymmetry(mask: Mask, reference: Mask) -> float:
    """Correlate the left-right differences of two outlines, less what a sideways shift explains."""

    def asymmetry(inside: Mask) -> Floats:
        smooth = ndimage.gaussian_filter(inside.astype(np.float32), 1)
        difference = (smooth - smooth[::-1]).ravel()
        slope = np.gradient(smooth + smooth[::-1], axis=0).ravel()
        return np.asarray(difference - slope * (slope @ difference) / (slope @ slope))

    own, theirs = asymmetry(mask), asymmetry(reference)
    # Scaled by the reference at least, so that a nearly symmetric atlas gives nearly zero.
    return float(own @ theirs / np.sqrt(max(own @ own, theirs @ theirs / 4) * (theirs @ theirs)))
