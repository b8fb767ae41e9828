"""Finds the parts of a brain that give no BOLD signal: voids, and cavities filled with fluid.

A void, as from metal, a bleed or air, is far darker than the tissue around it. A cavity is
brighter, and has a sharp edge. Coils shade an image by more than that, so the shading is taken out.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Mask
from ml_core.grids import sample_nearest
from ml_core.regions import AAL
from ml_core.signals.space import sample_moments
from ml_core.signals.template import template, tissue_maps
from ml_core.values import Scan

# The grid in MNI space on which lesions are looked for.
VOXEL_MM = 3.0
SHAPE = (61, 73, 61)
AFFINE = np.array([[3.0, 0, 0, -90], [0, 3, 0, -126], [0, 0, 3, -72], [0, 0, 0, 1]])

AIR = 0.08  # of the brain's bright end
DARK, BRIGHT = 0.4, 1.15  # of the brightness that the shading leads one to expect
# A cavity's brightness just inside its edge over that just outside: any, and a featureless one.
SHARP_EDGE, FAINT_EDGE = 1.35, 1.15
FEATURELESS = 0.6  # of the fine detail in the rest of the brain
UNEVEN = 0.2  # real runs depart from that brightness by 0.05 to 0.09, in the median
THINNEST_MM = 15.0  # sulci, vessels and the gaps that distortion leaves at the rim are thinner
SMALLEST_CORE_ML = 0.3  # of voxels that far from both sides, as a ball of 7 mL has
VENTRICLE_MARGIN_MM = 12.0  # age widens the ventricles by about this much
# Where any EPI may lose its signal: ellipsoids' centres and half widths, in the right hemisphere.
DROPOUT_MM = (
    ((0, 36, -24), (42, 44, 26)),  # above the frontal and sphenoid sinuses
    ((54, -24, -30), (30, 38, 24)),  # above the ear
    ((22, 0, -40), (36, 34, 24)),  # the floor of the temporal lobe, and the pons
)
_DEGREE = 4
_FITTED_VOXELS = 4000
_LAG = 3  # voxels between the two of a pair


@dataclass(frozen=True, eq=False)
class SignalMap:
    """Masks on the grid of `SHAPE` and `AFFINE`."""

    lit: Mask  # the brain that has signal
    lesions: Mask
    dropout: Mask  # the brain in view that ordinary runs may lose to the sinuses and ears

    @property
    def lesion_ml(self) -> float:
        return _millilitres(self.lesions)


_BY_SCAN: WeakKeyDictionary[Scan, SignalMap] = WeakKeyDictionary()


def signal_map(scan: Scan) -> SignalMap:
    """Map an MNI run's signal. All masks are empty if it shows no brain's anatomy."""
    if scan not in _BY_SCAN:
        mean, _, has_baseline = sample_moments(scan)
        to_scan = np.linalg.inv(scan.affine) @ AFFINE
        image = ndimage.affine_transform(mean * has_baseline, to_scan, output_shape=SHAPE, order=1)
        _BY_SCAN[scan] = map_signal(image, _between(image != 0))
    return _BY_SCAN[scan]


def lesion_mask(scan: Scan) -> Mask:
    """Return an MNI run's lesions on its own grid, with the voxels that their edges run through."""
    if not (lesions := signal_map(scan).lesions).any():
        return np.zeros(scan.grid_shape, bool)
    wider = ndimage.binary_dilation(lesions)
    wider |= ndimage.binary_dilation(wider, iterations=3, mask=~_anatomy().brain)
    return np.asarray(sample_nearest(wider, AFFINE, scan.grid_shape, scan.affine))


def map_signal(image: Floats, in_view: Mask) -> SignalMap:
    """Map the signal of a mean BOLD image that lies on the grid of `SHAPE` and `AFFINE`."""
    anatomy, nothing = _anatomy(), np.zeros(SHAPE, bool)
    brain = anatomy.brain & in_view
    tissue = brain & (image > max(AIR * np.percentile(image[anatomy.brain], 90), 0))
    tissue = ndimage.binary_erosion(tissue, iterations=2)
    if tissue.sum() < 2 * _FITTED_VOXELS:
        return SignalMap(nothing, nothing, nothing)
    relative = image / _shading(image, tissue)
    lit = brain & (relative > DARK)
    # A simulation that paints regions has no tissue between them, or none of one brightness.
    spread = np.median(np.abs(relative[tissue] - 1))
    if lit[anatomy.white & brain].sum() < (anatomy.white & brain).sum() / 3 or spread > UNEVEN:
        return SignalMap(nothing, nothing, nothing)
    voids = _bodies(brain & ~lit, anatomy.dropout)
    bright = _bodies(brain & (relative > BRIGHT), anatomy.fluid)
    cavities = [part for part in bright if _is_cavity(relative, part, lit)]
    lesions = np.any([nothing, *voids, *cavities], axis=0)
    return SignalMap(lit & ~lesions, lesions, brain & anatomy.dropout & ~lesions)


def _shading(image: Floats, tissue: Mask) -> Floats:
    """Estimate the brightness of sound tissue everywhere, as a polynomial in the logarithm.

    It is fitted to the differences between nearby voxels. A cavity of any size spoils only the few
    that cross its edge, and the robust fit ignores those.
    """
    anatomy, logs = _anatomy(), np.log(image, out=np.zeros(SHAPE), where=tissue).ravel()
    rows, sample = np.cumsum(anatomy.brain) - 1, np.flatnonzero(tissue)
    sample = sample[:: len(sample) // _FITTED_VOXELS]
    strides = _LAG * np.array([SHAPE[1] * SHAPE[2], SHAPE[2], 1])
    pairs = np.stack([np.repeat(sample, 3), (sample[:, None] + strides).ravel()])
    first, second = pairs[:, tissue.ravel()[pairs[1]]]
    design = (anatomy.terms[rows[second]] - anatomy.terms[rows[first]]).astype(float)
    residual = differences = logs[second] - logs[first]
    for _ in range(4):
        scale = 3 * np.median(np.abs(residual)) + 1e-3
        weighted = design.T / (1 + (residual / scale) ** 2) ** 2
        factors = np.linalg.lstsq(weighted @ design, weighted @ differences)[0]
        residual = differences - design @ factors
    field = anatomy.terms @ factors.astype(np.float32)
    fitted = field[rows[sample]]
    field = field.clip(fitted.min(), fitted.max()) + np.median(logs[sample] - fitted)
    shading = np.ones(SHAPE, np.float32)
    shading[anatomy.brain] = np.exp(field)
    return shading


def _bodies(mask: Mask, ordinary: Mask) -> list[Mask]:
    """Return the thick parts of `mask` that reach well beyond where such parts are `ordinary`."""
    ball = _ball(THINNEST_MM / 2)
    cores = ndimage.binary_erosion(mask, ball, mask=mask)
    if _millilitres(cores & ~ordinary) < SMALLEST_CORE_ML:
        return []
    labels, count = ndimage.label(ndimage.binary_dilation(cores, ball, mask=mask))
    parts = (labels == number for number in range(1, count + 1))
    return [
        ndimage.binary_dilation(part, iterations=2, mask=mask)
        for part in parts
        if _millilitres(part & cores & ~ordinary) >= SMALLEST_CORE_ML
    ]


def _is_cavity(relative: Floats, part: Mask, lit: Mask) -> bool:
    """Tell fluid from tissue that shading or distortion has brightened."""
    edge, grain = _edge_contrast(relative, part, lit), np.abs(ndimage.laplace(relative))
    inside, elsewhere = (ndimage.binary_erosion(each, iterations=2) for each in (part, lit & ~part))
    is_featureless = np.median(grain[inside]) < FEATURELESS * np.median(grain[elsewhere])
    return edge > (FAINT_EDGE if is_featureless else SHARP_EDGE)


def _edge_contrast(relative: Floats, part: Mask, lit: Mask) -> float:
    """Compare the second layer of voxels inside an edge with the second outside, in the brain."""
    inner = ndimage.binary_erosion(part | ~lit, border_value=1)
    inside = part & inner & ~ndimage.binary_erosion(inner, border_value=1)
    near = ndimage.binary_dilation(part)
    outside = ndimage.binary_dilation(near) & ~near & ndimage.binary_erosion(lit)
    if not inside.any() or not outside.any():
        return 0.0
    return float(np.median(relative[inside]) / np.median(relative[outside]))


def _between(mask: Mask) -> Mask:
    """Return the voxels that have some of `mask` on both sides along an axis.

    A hole has, and the zeros beyond the end of the field of view have not.
    """
    sides = [
        np.logical_or.accumulate(mask, axis)
        & np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis)
        for axis in range(3)
    ]
    return np.asarray(np.any(sides, axis=0))


def _ball(radius_mm: float) -> Mask:
    reach = int(radius_mm / VOXEL_MM)
    offsets = np.indices((2 * reach + 1,) * 3) - reach
    return np.asarray(np.linalg.norm(offsets, axis=0) * VOXEL_MM <= radius_mm)


def _millilitres(mask: Mask) -> float:
    return float(mask.sum() * VOXEL_MM**3 / 1000)


@dataclass(frozen=True, eq=False)
class _Anatomy:
    brain: Mask
    white: Mask  # the white matter that no region reaches
    dropout: Mask
    fluid: Mask  # where sound brains may hold much: around the ventricles, and in the cisterns
    terms: Floats  # those of a polynomial in space, for each voxel of `brain`


@cache
def _anatomy() -> _Anatomy:
    white, csf, brain = (
        sample_nearest(share, template().affine, SHAPE, AFFINE) > 0.5 for share in tissue_maps()[1:]
    )
    x, y, z = (VOXEL_MM * np.indices(SHAPE).T + AFFINE[:3, 3]).T
    dropout = [
        ((abs(x) - cx) / a) ** 2 + ((y - cy) / b) ** 2 + ((z - cz) / c) ** 2 < 1
        for (cx, cy, cz), (a, b, c) in DROPOUT_MM
    ]
    ventricles = csf & ndimage.binary_erosion(brain, iterations=8)
    ventricles &= (abs(x) > 4) & (abs(x) < 34) & (z > 0) & (z < 32)
    cisterns = (abs(x) < 18) & (y > -75) & (z < 6)
    fluid = cisterns | ndimage.binary_dilation(ventricles, _ball(VENTRICLE_MARGIN_MM), mask=brain)
    u, v, w = (np.vander(mm[brain] / 80, _DEGREE + 1, True).T for mm in (x, y + 18, z - 10))
    powers = (each for each in product(range(_DEGREE + 1), repeat=3) if 0 < sum(each) <= _DEGREE)
    terms = np.stack([u[i] * v[j] * w[k] for i, j, k in powers], axis=1, dtype=np.float32)
    white &= AAL.labels_on(SHAPE, AFFINE) == 0
    return _Anatomy(brain, white, np.any(dropout, axis=0), fluid, terms)
