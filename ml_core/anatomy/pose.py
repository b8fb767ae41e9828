"""Where the brain lies in a T1, and how it is tilted, from an affine fit of the template."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy import fft, linalg, ndimage

from ml_core.arrays import Floats
from ml_core.preprocess.images import Image, apply_affine, downsample, rigid_matrix
from ml_core.preprocess.interpolation import interpolate
from ml_core.preprocess.target import template_at, template_mask

_GRID_MM = 4
_SHADING_MM = 10  # SD of the neighbourhood whose brightness a voxel is compared with
_PITCHES, _LEANS = np.radians([-30, -10, 10, 30, 50]), np.radians([-25, 0, 25])
_SIZES = (0.85, 1)  # of a brain against the template, which is large
_STARTS, _STEPS = 8, 20
_LEAST_MATCH = 0.35
_LEAST_SPREAD = 0.15  # of the relative brightness, so that noise in the air matches nothing
_SCALES = (0.6, 1.3)  # beyond these, along any direction, the fit has gone astray


@dataclass(frozen=True, eq=False)
class Pose:
    matrix: Floats  # from the template's millimetres to the head's
    match: float  # the correlation of the two

    @property
    def rotation(self) -> Floats:
        return np.asarray(linalg.polar(self.matrix[:3, :3])[0])

    def seen_from(self, affine: Floats) -> "Pose":
        """Return the pose that leads to the voxels of a grid with this affine."""
        return Pose(np.linalg.inv(affine) @ self.matrix, self.match)

    def brain_points(self) -> Floats:
        """Return where the voxels of the template's brain lie in the head, as three rows."""
        mask = template_mask()
        return apply_affine(self.matrix @ mask.affine, np.argwhere(mask.voxels).T.astype(float))

    def brain_on(self, grid: Image) -> Image:
        """Return the template's brain mask, placed on a grid of the head."""
        points = apply_affine(np.linalg.inv(self.matrix), grid.points())
        return grid.with_voxels(template_mask().at(points) > 0.5)


def find_pose(head: Image, near: Pose | None = None) -> Pose | None:
    """Fit the template to a whole head or a stripped brain. Returns None if it does not fit.

    Without a pose to start `near`, the search reaches about 50° from the world's axes.
    """
    image = _relative_brightness(downsample(head, _GRID_MM))
    starts = [near.matrix] if near else _starts(image)
    best = max((_refine(image, start) for start in starts), key=lambda pose: pose.match)
    scales = np.linalg.svd(best.matrix[:3, :3], compute_uv=False)
    fits = best.match > _LEAST_MATCH and _SCALES[0] < scales.min() <= scales.max() < _SCALES[1]
    return best if fits else None


def _relative_brightness(image: Image) -> Image:
    """Divide each voxel by the brightness of the tissue around it, which removes shading.

    Thin bright layers are dimmed first, or the scalp would pass for the brain's edge.
    """
    voxels = ndimage.grey_opening(image.voxels, footprint=ndimage.generate_binary_structure(3, 1))
    sums, squares = (
        ndimage.gaussian_filter(each, _SHADING_MM / _GRID_MM) for each in (voxels, voxels**2)
    )
    around = squares / (sums + np.finfo(np.float32).tiny)
    return image.with_voxels(np.minimum(voxels / (around + (0.03 * around.max() or 1)), 1.2))


@cache
def _template() -> tuple[Image, Image]:
    """Return the template, and the mask in which it is compared: the brain and a dark rim."""
    image = _relative_brightness(template_at(_GRID_MM))
    inside = ndimage.binary_dilation(template_mask().at(image.points()) > 0.5)
    return image, image.with_voxels(inside)


def _starts(image: Image) -> list[Floats]:
    """Try some turns of the template at every shift, and return the matrices that match best."""
    template, mask = _template()
    image = downsample(image, 2 * _GRID_MM)
    grid, centre = image.points(), apply_affine(image.affine, np.array(image.voxels.shape) // 2)
    middle = mask.points()[:, mask.voxels].mean(axis=1)
    template = downsample(template, 2 * _GRID_MM)
    spectra, found = fft.rfftn([image.voxels, image.voxels**2], axes=(1, 2, 3)), []

    def sums_under(kernel: Floats) -> Floats:
        products = spectra * fft.rfftn(fft.ifftshift(kernel)).conj()
        return np.asarray(fft.irfftn(products, kernel.shape, axes=(1, 2, 3)))

    for size, *turn in product(_SIZES, _PITCHES, _LEANS, _LEANS):
        matrix = rigid_matrix(np.r_[centre - middle, turn], middle)
        matrix[:3] = size * matrix[:3] + (1 - size) * np.c_[np.zeros((3, 3)), centre]
        points = apply_affine(np.linalg.inv(matrix), grid)
        inside, values = mask.at(points) > 0.5, template.at(points)
        kernel = inside * (values - values[inside].mean())
        means, squares = sums_under(inside / inside.sum())
        spread = np.sqrt(np.maximum(squares - means**2, _LEAST_SPREAD**2) * inside.sum())
        scores = sums_under(kernel)[0] / (spread * np.linalg.norm(kernel))
        best = np.array(np.unravel_index(scores.argmax(), scores.shape))
        matrix[:3, 3] += apply_affine(image.affine, best) - centre
        found.append((scores.max(), matrix))
    return [matrix for _, matrix in sorted(found, key=lambda each: -each[0])[:_STARTS]]


@cache
def _linear_model() -> tuple[Floats, Floats, Floats]:
    """Return the template's points, their values, and what solves for a small change of pose."""
    template, mask = _template()
    points, values = template.points()[:, mask.voxels], template.voxels[mask.voxels]
    slopes = np.array(np.gradient(template.voxels, _GRID_MM))[:, mask.voxels]
    ones = np.ones_like(values)
    moves = (slopes[:, None] * np.vstack([points, ones])).reshape(12, -1)
    return points, values, np.linalg.pinv(np.vstack([moves, values, ones]).T.astype(float))


def _refine(image: Image, matrix: Floats) -> Pose:
    """Improve the matrix by Gauss-Newton steps (Baker and Matthews' inverse composition)."""
    points, values, solver = _linear_model()
    to_voxels = np.linalg.inv(image.affine)
    for _ in range(_STEPS):
        seen = interpolate(image.voxels, apply_affine(to_voxels @ matrix, points))
        *move, gain, _ = solver @ seen
        if gain < 0.1:  # nothing like a brain lies here
            return Pose(matrix, 0.0)
        matrix = matrix @ np.linalg.inv(np.eye(4) + np.r_[move, np.zeros(4)].reshape(4, 4) / gain)
    return Pose(matrix, float(np.corrcoef(seen, values)[0, 1]))
