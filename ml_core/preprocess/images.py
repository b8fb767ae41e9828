"""Single volumes with their place in the world, and the transforms that move them."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from ml_core.arrays import Array, Floats, Mask
from ml_core.values import Scan

FWHM_PER_SIGMA = 2.3548


@dataclass(frozen=True, eq=False)
class Image:
    voxels: Array
    affine: Floats  # indices to RAS millimetres

    @classmethod
    def of(cls, scan: Scan) -> "Image":
        return cls(np.nan_to_num(scan.volume(0), copy=False), scan.affine)

    @property
    def voxel_mm(self) -> Floats:
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    def points(self) -> Floats:
        """The millimetre coordinates of every voxel: 3, x, y, z."""
        return apply_affine(self.affine, np.indices(self.voxels.shape, dtype=np.float32))

    def at(self, points: Floats) -> Floats:
        """Trilinear values at millimetre coordinates; zero outside the field of view."""
        indices = apply_affine(np.linalg.inv(self.affine), points)
        return np.asarray(interpolate(self.voxels, indices) * self.holds(indices))

    def sees(self, points: Floats) -> Mask:
        """Whether each point lies in the field of view."""
        return self.holds(apply_affine(np.linalg.inv(self.affine), points))

    def holds(self, indices: Floats) -> Mask:
        inside = [
            (axis >= -0.5) & (axis <= size - 0.5)
            for axis, size in zip(indices, self.voxels.shape, strict=True)
        ]
        return np.asarray(np.logical_and.reduce(inside))

    def with_voxels(self, voxels: Array) -> "Image":
        return Image(voxels, self.affine)


def apply_affine(matrix: Floats, points: Floats) -> Floats:
    """A 4×4 matrix applied along the first axis. Not by BLAS, whose rounding varies by thread."""
    x, y, z = points
    return np.stack([a * x + b * y + c * z + d for a, b, c, d in matrix[:3].tolist()])


def interpolate(voxels: Array, indices: Floats) -> Floats:
    return np.asarray(ndimage.map_coordinates(voxels, indices, np.float32, 1, mode="nearest"))


def smooth_image(image: Image, fwhm_mm: float | Floats) -> Floats:
    sigma = fwhm_mm / FWHM_PER_SIGMA / image.voxel_mm
    return np.asarray(
        ndimage.gaussian_filter(image.voxels, sigma, output=np.float32, mode="nearest", truncate=3)
    )


def downsample(image: Image, mm: float) -> Image:
    """On an upright grid of cubes that holds the whole field of view, without aliasing."""
    corners = np.array(list(product(*((0, size - 1) for size in image.voxels.shape)))).T
    world = apply_affine(image.affine, corners.astype(float))
    affine = np.diag([mm, mm, mm, 1.0])
    affine[:3, 3] = world.min(axis=1)
    grid = Image(np.empty((np.ptp(world, axis=1) // mm).astype(int) + 1, bool), affine)
    smooth = smooth_image(image, np.sqrt(np.maximum(mm**2 - image.voxel_mm**2, 0)))
    return grid.with_voxels(image.with_voxels(smooth).at(grid.points()))


@dataclass(frozen=True, eq=False)
class Warp:
    """From millimetres in the fixed image to the moving one: a displacement, then a matrix."""

    matrix: Floats
    forward: tuple[Image, ...] = ()  # along x, y and z, on the fixed image's grid; or none
    backward: tuple[Image, ...] = ()

    def to_moving(self, points: Floats) -> Floats:
        return apply_affine(self.matrix, _displaced(points, self.forward))

    def to_fixed(self, points: Floats) -> Floats:
        return _displaced(apply_affine(np.linalg.inv(self.matrix), points), self.backward)


def _displaced(points: Floats, field: tuple[Image, ...]) -> Floats:
    return points + np.stack([component.at(points) for component in field]) if field else points
