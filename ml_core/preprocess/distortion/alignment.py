"""Rigid alignment of an undistorted head with a distorted one of any contrast.

Within each small block of the brain, one image is taken to be a straight-line function of the
other, rising or falling. Gauss–Newton steps reduce what those lines leave unexplained.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Integers, Mask
from ml_core.findings import InputError
from ml_core.preprocess.distortion.field import Distortion
from ml_core.preprocess.images import Image, apply_affine, rigid_matrix, smooth_image
from ml_core.preprocess.interpolation import interpolate_each
from ml_core.preprocess.motion import LEVER_MM
from ml_core.preprocess.target import align_centres
from ml_core.quality.masks import largest_part

SHADING_FWHM_MM = 40.0
# Of the local brightness. White matter is dark in a spin-echo image, and the skull is darker still.
TISSUE_SHARE = 0.35
TISSUE_SHARE_WITH_SCALP = 0.6
SCALP_MM = 7.0  # bridges thinner than twice this are cut
OUTLINE_FWHM_MM = 12.0
DETAIL_FWHM_MM = 4.0
BLOCK_MM = 20.0
RIM_MM = 4.0  # the brain's edge shows distortion best, so the fit looks this far beyond it
POINTS = 12_000
MOST_STEPS = 20
LONGEST_STEP_MM = 5.0
CONVERGED_MM = 0.03


@dataclass(frozen=True, eq=False)
class Head:
    """An image without the coil's shading, in which tissue is about 1; and its brain."""

    image: Image
    brain: Mask

    @classmethod
    def of(cls, image: Image, *, has_scalp: bool = False) -> "Head":
        """Find the brain. A gradient-echo image `has_scalp`; echo-planar ones suppress its fat."""
        lit = image.voxels > 0.1 * np.percentile(image.voxels, 98)
        if not lit.any():
            raise InputError("it shows no head.")
        total, share = (
            smooth_image(image.with_voxels(each), SHADING_FWHM_MM)
            for each in (image.voxels * lit, lit)
        )
        # Far from the head, the level tends to the head's mean.
        level = (total + 0.01 * image.voxels[lit].mean()) / (share + 0.01)
        flat = np.clip(image.voxels / level, 0, 2)
        tissue = flat > (TISSUE_SHARE_WITH_SCALP if has_scalp else TISSUE_SHARE)
        mm = image.voxel_mm
        core = largest_part(ndimage.distance_transform_edt(tissue, mm) > SCALP_MM)
        if not core.any():
            raise InputError("it shows no head.")
        near = ndimage.distance_transform_edt(~core, mm) <= SCALP_MM + mm.min() / 2
        return cls(image.with_voxels(flat), ndimage.binary_fill_holes(near & tissue))

    @property
    def mask(self) -> Image:
        return self.image.with_voxels(self.brain)

    def mirrored(self) -> "Head":
        return Head(
            Image(self.image.voxels, np.diag([-1, 1, 1, 1]) @ self.image.affine), self.brain
        )

    @cached_property
    def outline(self) -> Image:
        return self.image.with_voxels(smooth_image(self.mask, OUTLINE_FWHM_MM))

    @cached_property
    def detail(self) -> Image:
        return self.image.with_voxels(smooth_image(self.image, DETAIL_FWHM_MM))

    @cached_property
    def region(self) -> Mask:
        distance = ndimage.distance_transform_edt(~self.brain, self.image.voxel_mm)
        return np.asarray(distance <= RIM_MM)


@dataclass(frozen=True, eq=False)
class Alignment:
    matrix: Floats  # from millimetres in the fixed head to the moving one, without its distortion
    similarity: float  # the local correlation of the two, whatever its sign: 0 to 1


def align(
    fixed: Head, moving: Head, distortion: Distortion | None, start: Floats | None = None
) -> Alignment:
    """Find where `fixed` lies in `moving`, whose `distortion` is given in the fixed frame.

    Without a `start`, it tries the headers' alignment and that of the two outlines.
    """
    starts = [np.eye(4) if start is None else start]
    if start is None:
        outline = _Fit(fixed.outline, fixed.outline.voxels > 0.05, moving.outline, distortion, 1e3)
        starts.append(outline.best_from(align_centres(fixed.mask, moving.mask)).matrix)
    detail = _Fit(fixed.detail, fixed.region, moving.detail, distortion, BLOCK_MM)
    return max(map(detail.best_from, starts), key=lambda found: found.similarity)


class _Fit:
    """Compares two images at an even sample of the voxels in a region of the fixed one."""

    def __init__(
        self, fixed: Image, region: Mask, moving: Image, distortion: Distortion | None, block: float
    ) -> None:
        chosen = np.random.default_rng(0).permutation(np.flatnonzero(region))[:POINTS]
        indices = np.unravel_index(np.sort(chosen), region.shape)
        self._points = points = apply_affine(fixed.affine, np.array(indices, float))
        self._values, self._centre = fixed.voxels[indices], points.mean(axis=1)
        cells = ((points - points.min(axis=1, keepdims=True)) // block).astype(int)
        self._blocks = np.ravel_multi_index(tuple(cells), cells.max(axis=1) + 1)
        self._offsets = distortion.displaced(points) - points if distortion else 0.0
        self._moving, self._slopes = moving, np.gradient(moving.voxels)

    def best_from(self, matrix: Floats) -> Alignment:
        similarity, step = self._evaluate(matrix)
        for _ in range(MOST_STEPS):
            if np.linalg.norm(step) < CONVERGED_MM:
                break
            tried = matrix @ rigid_matrix(step / np.repeat([1, LEVER_MM], 3), self._centre)
            found, next_step = self._evaluate(tried)
            if found > similarity:
                matrix, similarity, step = tried, found, next_step
            else:
                step = step / 3
        return Alignment(matrix, similarity)

    def _evaluate(self, matrix: Floats) -> tuple[float, Floats]:
        """Return the similarity under `matrix`, and the step that should raise it."""
        to_indices = np.linalg.inv(self._moving.affine)
        indices = apply_affine(to_indices, apply_affine(matrix, self._points) + self._offsets)
        seen = self._moving.holds(indices)
        if seen.mean() < 0.25:
            return 0.0, np.zeros(6)
        images = (self._moving.voxels, *self._slopes)
        found, *slopes = interpolate_each(images, indices[:, seen])
        gradient = (to_indices @ matrix)[:3, :3].T @ slopes
        arms = (self._points[:, seen] - self._centre[:, None]) / LEVER_MM
        rows = np.vstack([found, self._values[seen], gradient, np.cross(arms, gradient, axis=0)])
        centred, gains = _local_regression(rows, self._blocks[seen])
        left = centred[1:] - gains * centred[0]
        design = left[1:] * gains[0]
        step = np.linalg.lstsq(design @ design.T, design @ left[0])[0]
        step *= LONGEST_STEP_MM / max(float(np.linalg.norm(step)), LONGEST_STEP_MM)
        explained = 1 - np.square(left[0]).sum() / max(np.square(centred[1]).sum(), 1e-30)
        return float(np.sqrt(max(explained, 0))), step


def _local_regression(rows: Floats, blocks: Integers) -> tuple[Floats, Floats]:
    """Return the rows less their means in each block, and the later rows' slopes on the first."""

    def sums(values: Floats) -> Floats:
        return np.array([np.bincount(blocks, row) for row in values])

    rows = rows - (sums(rows) / np.maximum(np.bincount(blocks), 1))[:, blocks]
    products = sums(rows * rows[0])
    return rows, (products[1:] / (products[0] + 1e-3 * products[0].mean() + 1e-30))[:, blocks]
