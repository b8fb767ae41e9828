"""Single volumes with their place in the world, and the transforms that move them."""

from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
from scipy import ndimage

from ml_core.arrays import Array, Floats, Integers, Mask
from ml_core.preprocess.interpolation import interpolate
from ml_core.values import Scan

FWHM_PER_SIGMA = 2.3548
RAS_TO_LPS = np.array([-1, -1, 1], np.float32)  # ITK's programs count to the left and back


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
        """Return the millimetre coordinates of every voxel, in the shape (3, x, y, z)."""
        return _on_grid(self.affine, self.voxels.shape)

    def at(self, points: Floats) -> Floats:
        """Interpolate at millimetre coordinates, giving zero outside the field of view."""
        indices = apply_affine(np.linalg.inv(self.affine), points)
        return np.asarray(interpolate(self.voxels, indices) * self.holds(indices))

    def sees(self, points: Floats) -> Mask:
        """Return whether each point lies in the field of view."""
        return self.holds(apply_affine(np.linalg.inv(self.affine), points))

    def holds(self, indices: Floats) -> Mask:
        inside = [
            (axis >= -0.5) & (axis <= size - 0.5)
            for axis, size in zip(indices, self.voxels.shape, strict=True)
        ]
        return np.asarray(np.logical_and.reduce(inside))

    def with_voxels(self, voxels: Array) -> "Image":
        return Image(voxels, self.affine)


def apply_affine(matrix: Floats, points: Floats | tuple[Floats, ...]) -> Floats:
    """Apply a 4×4 matrix along the first axis, without BLAS, whose rounding varies by thread."""
    x, y, z = points
    moved = np.empty((3, *np.broadcast(x, y, z).shape), np.result_type(x, 1.0))
    for axis, (a, b, c, d) in enumerate(matrix[:3].tolist()):
        np.add(a * x + b * y + c * z, d, out=moved[axis, ...])
    return moved


def _on_grid(matrix: Floats, shape: tuple[int, ...]) -> Floats:
    """Apply a matrix to the indices of every voxel of a grid."""
    return apply_affine(matrix, np.indices(shape, np.float32, sparse=True))


def rigid_matrix(parameters: Floats, centre: Floats) -> Floats:
    """Turn about `centre` by the last three (radians about x, then y, then z), then shift."""
    matrix = np.eye(4)
    for axis, angle in enumerate(parameters[3:]):
        plane, cos, sin = [(axis + 1) % 3, (axis + 2) % 3], np.cos(angle), np.sin(angle)
        matrix[plane] = np.array([[cos, -sin], [sin, cos]]) @ matrix[plane]
    matrix[:3, 3] = parameters[:3] + centre - matrix[:3, :3] @ centre
    return matrix


def resampled(image: Image, grid: Image) -> Image:
    """Resample the image onto another grid, repeating its edge beyond its own."""
    indices = _on_grid(np.linalg.inv(image.affine) @ grid.affine, grid.voxels.shape)
    return grid.with_voxels(interpolate(image.voxels, indices))


def smooth_image(image: Image, fwhm_mm: float | Floats) -> Floats:
    sigma = fwhm_mm / FWHM_PER_SIGMA / image.voxel_mm
    return np.asarray(
        ndimage.gaussian_filter(image.voxels, sigma, output=np.float32, mode="nearest", truncate=3)
    )


def downsample(image: Image, mm: float) -> Image:
    """Resample onto an upright grid of cubes that holds the whole view, without aliasing."""
    image = _binned(image, mm)
    corners = np.array(list(product(*((0, size - 1) for size in image.voxels.shape)))).T
    world = apply_affine(image.affine, corners.astype(float))
    affine = np.diag([mm, mm, mm, 1.0])
    affine[:3, 3] = world.min(axis=1)
    grid = Image(np.empty((np.ptp(world, axis=1) // mm).astype(int) + 1, bool), affine)
    smooth = smooth_image(image, np.sqrt(np.maximum(mm**2 - image.voxel_mm**2, 0)))
    return grid.with_voxels(image.with_voxels(smooth).at(grid.points()))


def downsample_scan(scan: Scan, mm: float) -> Image:
    """Downsample a scan's first volume, without making a full-sized copy of it."""
    binned = _binned(Image(scan.stored[..., 0], scan.affine), mm)
    return downsample(binned.with_voxels(np.nan_to_num(scan.scaled(binned.voxels))), mm)


def _binned(image: Image, mm: float) -> Image:
    """Average blocks of voxels well under `mm` wide, which spares a T1 most of its smoothing."""
    factors = np.maximum(mm / image.voxel_mm / 1.4, 1).astype(int)
    if (factors == 1).all():
        return image
    # One layer of blocks at a time, so that no large array is made on the way.
    axis = int(np.abs(image.voxels.strides).argmax())
    binned = np.empty_like(image.voxels, np.float32, shape=image.voxels.shape // factors)
    starts = np.arange(1, binned.shape[axis]) * factors[axis]
    layers = [_block_means(layer, factors) for layer in np.split(image.voxels, starts, axis)]
    to_fine = np.diag([*factors, 1.0])
    to_fine[:3, 3] = (factors - 1) / 2
    return Image(np.concatenate(layers, axis, out=binned), image.affine @ to_fine)


def _block_means(voxels: Array, factors: Integers) -> Floats:
    voxels = voxels.astype(np.float32)
    for axis, factor in reversed(list(enumerate(factors.tolist()))):
        rows = np.moveaxis(voxels, axis, 0)[: voxels.shape[axis] // factor * factor]
        total = reduce(np.add, (rows[start::factor] for start in range(factor)))
        voxels = np.moveaxis(total, 0, axis)
    return np.asarray(voxels / np.float32(factors.prod()))


def crop(image: Image, mask: Mask, margin_mm: float) -> Image:
    """Cut out the box around `mask`, with as much of a margin as the image has."""
    if not mask.any():
        return image
    margin = np.ceil(margin_mm / image.voxel_mm).astype(int)
    box = ndimage.find_objects(mask.view(np.uint8))[0]
    first = np.maximum([side.start for side in box] - margin, 0)
    affine = image.affine.copy()
    affine[:3, 3] = apply_affine(image.affine, first.astype(float))
    last = [side.stop for side in box] + margin
    return Image(image.voxels[tuple(map(slice, first, last))], affine)


def extend(image: Image, mm: float) -> Image:
    """Repeat the outermost voxels for that far on every side."""
    margin = np.ceil(mm / image.voxel_mm).astype(int)
    affine = image.affine.copy()
    affine[:3, 3] = apply_affine(image.affine, -margin.astype(float))
    return Image(np.pad(image.voxels, margin[:, None], "edge"), affine)


def dilate(mask: Image, mm: float) -> Mask:
    return np.asarray(ndimage.distance_transform_edt(~mask.voxels, mask.voxel_mm) <= mm)
