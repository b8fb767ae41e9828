"""Single volumes with their place in the world, and moving them between grids."""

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
        return transformed(self.affine, np.indices(self.voxels.shape, dtype=np.float32))

    def at(self, points: Floats) -> Floats:
        """Trilinear values at millimetre coordinates; zero outside the field of view."""
        indices = transformed(np.linalg.inv(self.affine), points)
        return np.asarray(interpolated(self.voxels, indices) * self.holds(indices))

    def sees(self, points: Floats) -> Mask:
        """Whether each point lies in the field of view."""
        return self.holds(transformed(np.linalg.inv(self.affine), points))

    def holds(self, indices: Floats) -> Mask:
        inside = [
            (axis >= -0.5) & (axis <= size - 0.5)
            for axis, size in zip(indices, self.voxels.shape, strict=True)
        ]
        return np.asarray(np.logical_and.reduce(inside))

    def with_voxels(self, voxels: Array) -> "Image":
        return Image(voxels, self.affine)


def transformed(matrix: Floats, points: Floats) -> Floats:
    """A 4×4 matrix applied along the first axis. Not by BLAS, whose rounding varies by thread."""
    x, y, z = points
    return np.stack([a * x + b * y + c * z + d for a, b, c, d in matrix[:3].tolist()])


def interpolated(voxels: Array, indices: Floats) -> Floats:
    return np.asarray(ndimage.map_coordinates(voxels, indices, np.float32, 1, mode="nearest"))


def blurred(image: Image, fwhm_mm: float | Floats) -> Floats:
    sigma = fwhm_mm / FWHM_PER_SIGMA / image.voxel_mm
    return np.asarray(
        ndimage.gaussian_filter(image.voxels, sigma, output=np.float32, mode="nearest", truncate=3)
    )


def coarsened(image: Image, mm: float) -> Image:
    """On an upright grid of cubes that holds the whole field of view, without aliasing."""
    corners = np.array(list(product(*((0, size - 1) for size in image.voxels.shape)))).T
    world = transformed(image.affine, corners.astype(float))
    affine = np.diag([mm, mm, mm, 1.0])
    affine[:3, 3] = world.min(axis=1)
    grid = Image(np.empty((np.ptp(world, axis=1) // mm).astype(int) + 1, bool), affine)
    smooth = blurred(image, np.sqrt(np.maximum(mm**2 - image.voxel_mm**2, 0)))
    return grid.with_voxels(image.with_voxels(smooth).at(grid.points()))
