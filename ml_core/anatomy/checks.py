"""Whether a T1 and its segmentation can bear a measurement. The network labels anything."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ml_core.anatomy.labels import BRAIN_STEM, WHITE_MATTER
from ml_core.anatomy.structures import LATERAL_VENTRICLES
from ml_core.arrays import Array, Floats, Mask
from ml_core.findings import Finding, InputError, Topic, error, warning
from ml_core.values import Scan

COARSEST_MM = 2.5
FIELD_OF_VIEW_MM = (90, 500)
_FIRST_CORTEX = 1000
_NEVER_LOST = ("hippocampus", "cerebral-cortex", "thalamus")
_LEAST_SIDE_SHARE = 0.3  # even a sclerotic hippocampus keeps about half
# Motion leaves ripples that are wider than noise, and narrower than a coil's shading.
_RIPPLE_MM, _SHADING_MM = 3, 9
_PATCH_MM = 5
_PATCH_DEPTH = 0.3  # of the way from white matter to cortex
_LEAST_SOUND_SHARE = 0.03
_SD_PER_MAD = 1.4826
_OWN_AXES = np.eye(3)


@dataclass(frozen=True)
class Limit:
    measure: str
    caution: float
    fail: float  # on the same side of sound images as `caution`, and further out
    code: str
    problem: str

    def is_past(self, value: float, edge: float) -> bool:
        return value > edge if self.fail > self.caution else value < edge


# In the order of causes: a T2 is also "blurred". The validation page has their real ranges.
LIMITS = (
    Limit("brain_ml", 750, 600, "t1_no_brain", "The brain found in it is too small"),
    Limit("brain_ml", 1800, 2100, "t1_no_brain", "The brain found in it is too large"),
    Limit("contrast", 0.08, 0.04, "t1_contrast", "It lacks the contrast of a T1"),
    Limit("cut_cm2", 13, 18, "t1_cropped", "Part of the brain lies outside it"),
    Limit("bare_cm2", 5, 8, "t1_cropped", "Part of the brain is missing from it"),
    Limit("sharpness", 0.23, 0.215, "t1_blurred", "It is blurred"),
    Limit("ripple", 0.075, 0.09, "t1_motion", "It shows ripples, as from motion"),
    Limit("noise", 0.15, 0.22, "t1_noisy", "It is noisy"),
    Limit("certainty", 0.9, 0.88, "t1_uncertain", "The network is unsure of its labels"),
)


def judge(quality: Mapping[str, float], volumes: Mapping[str, float]) -> list[Finding]:
    """A measure past its limit forbids the volumes, and so do two in doubt."""
    doubts: dict[str, str] = {}
    for limit in LIMITS:
        value = quality[limit.measure]
        if limit.is_past(value, limit.fail):
            return [_failure(limit.code, limit.problem)]
        if limit.is_past(value, limit.caution):
            doubts[limit.code] = limit.problem
    sides = ([volumes[f"{side}-{name}"] for side in ("left", "right")] for name in _NEVER_LOST)
    if any(min(pair) < _LEAST_SIDE_SHARE * max(*pair, 1) for pair in sides):
        return [_failure("t1_lopsided", "A structure was found on one side only")]
    if len(doubts) > 1:
        return [_failure("t1_poor_quality", ". ".join(doubts.values()))]
    return [
        warning(
            code, f"The T1 is of doubtful quality, so check its labels. {problem}.", Topic.ANATOMY
        )
        for code, problem in doubts.items()
    ]


def _failure(code: str, problem: str) -> Finding:
    return error(code, f"The T1 could not be measured. {problem}.", Topic.ANATOMY)


def check_image(t1: Scan) -> None:
    """Refuse what is plainly no T1 of a head, before time is spent on it."""
    extent = t1.voxel_mm * t1.grid_shape
    if t1.volume_count > 1:
        raise InputError(f"{t1.name} is a series of {t1.volume_count} volumes, not one T1 image.")
    if t1.voxel_mm.max() > COARSEST_MM:
        raise InputError(
            f"{t1.name} has voxels of {t1.voxel_mm.max():.3g} mm, and volumes need a T1 of "
            f"{COARSEST_MM} mm or finer."
        )
    if extent.min() < FIELD_OF_VIEW_MM[0] or extent.max() > FIELD_OF_VIEW_MM[1]:
        size = " × ".join(f"{side:.0f}" for side in extent)
        raise InputError(f"{t1.name} spans {size} mm, which is not the size of a head.")


def measure_quality(
    image: Array, labels: Array, probabilities: Array, scan_axes: Floats = _OWN_AXES
) -> dict[str, float]:
    """Measure what `LIMITS` judges. The images share a 1 mm grid, with a margin around the brain.

    The rows of `scan_axes` are the directions on that grid along which the scan may be cut off.
    """
    image = image.astype(np.float32)
    white_matter, cortex = np.isin(labels, WHITE_MATTER), labels > _FIRST_CORTEX
    deep = ndimage.binary_erosion(white_matter)
    ventricles = np.isin(labels, LATERAL_VENTRICLES.labels)
    if not (deep.any() and cortex.any() and ventricles.any()):
        return {"brain_ml": 0.0}
    grey, csf = (float(np.median(image[each])) for each in (cortex, ventricles))
    # White matter disease is no fault of the scan, so its patches and their edges are not judged.
    patches = _dark_patches(image, deep, grey)
    sound = deep & ~ndimage.maximum_filter(patches, _PATCH_MM)
    if np.count_nonzero(sound) < _LEAST_SOUND_SHARE * np.count_nonzero(deep):
        sound, patches = deep, np.zeros_like(deep)
    confluent = ndimage.minimum_filter(patches, 3)  # the network takes these for cortex
    judged = (labels > 0) & ~ndimage.maximum_filter(confluent, 3 * _PATCH_MM)
    white = float(np.median(image[sound]))
    contrast = max(abs(white - grey), 1.0)
    fine, coarse = (_local_mean(image, sound, width) for width in (_RIPPLE_MM, _SHADING_MM))
    return {
        "brain_ml": np.count_nonzero(labels) / 1000,
        "contrast": min(white - grey, grey - csf) / max(white, grey, csf, 1.0),
        "sharpness": min(_step(image, white_matter, cortex, axis) for axis in range(3)) / contrast,
        "noise": _SD_PER_MAD * float(np.median(np.abs(image[sound] - fine))) / contrast,
        "ripple": _SD_PER_MAD * float(np.median(np.abs(fine - coarse))) / contrast,
        "certainty": float(probabilities[judged | sound].mean()) / 255,
        "cut_cm2": _flattest_side((labels > 0) & (labels != BRAIN_STEM), scan_axes) / 100,
        "bare_cm2": _bare_faces(white_matter, image < 0.5) / 100,
    }


def _dark_patches(image: Array, deep: Mask, grey: float) -> Mask:
    """Find what small vessel disease leaves in white matter: dark patches, wider than a ripple."""
    smooth, patches = _local_mean(image, deep, _PATCH_MM), deep.copy()
    white = np.percentile(smooth, 85)
    patches[deep] = smooth < white - _PATCH_DEPTH * abs(white - grey)
    return patches


def _local_mean(image: Array, inside: Mask, width: int) -> Array:
    sums, counts = (ndimage.uniform_filter(inside * each, width) for each in (image, np.float32(1)))
    return np.asarray(sums[inside] / counts[inside])


def _step(image: Array, inside: Mask, outside: Mask, axis: int) -> float:
    """Return the mean fall in brightness from a voxel of one tissue to one of the other."""
    image, inside, outside = (np.moveaxis(each, axis, 0) for each in (image, inside, outside))
    falls = image[:-1] - image[1:]
    steps = np.r_[falls[inside[:-1] & outside[1:]], -falls[outside[:-1] & inside[1:]]]
    return float(steps.mean()) if steps.size else 0.0


def _flattest_side(brain: Mask, axes: Floats) -> float:
    """Return the largest area in the two outer slices of any side. A whole brain has little."""
    depths = axes @ np.argwhere(brain).T
    areas = [np.bincount(np.rint(each - each.min()).astype(int)) for each in depths]
    return float(max(each[:2].max() for row in areas for each in (row, row[::-1])))


def _bare_faces(white_matter: Mask, empty: Mask) -> float:
    """White matter lies under cortex, and comes near empty voxels only at a cut of any slant."""
    solid = ndimage.minimum_filter(empty, 3)
    return float(np.count_nonzero(white_matter & ndimage.maximum_filter(solid, 5)))
