"""A voxel grid in millimetres, and true anatomical planes through it, however oblique it is."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from app.state.cursor import Point
from ml_core.arrays import Array, Floats, Integers, Mask

FINE_PIXELS = 200  # along a side; up to here, an oblique plane has two pixels a voxel
MOST_PIXELS = 1024


def plane_axes(axis: int) -> tuple[int, int]:
    """The world axes that run across and up the plane that cuts `axis`."""
    return ((1, 2), (0, 2), (0, 1))[axis]


@dataclass(frozen=True, eq=False)
class Cut:
    """The voxel under each pixel of a plane. Pixels are indexed [across, up]."""

    voxels: tuple[Integers, ...]
    inside: Mask
    corner: Floats  # of the first pixel, in millimetres across and up
    pixel_mm: Floats
    affine: Floats  # from (across, up, 0) to millimetres

    def of(self, volume: Array) -> Array:
        """Arbitrary wherever `inside` is false."""
        return np.asarray(volume[self.voxels])

    @property
    def centres(self) -> Floats:
        """In millimetres, a row for each pixel that is `inside`."""
        return np.asarray(np.argwhere(self.inside) @ self.affine[:3, :2].T + self.affine[:3, 3])


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    matrix: tuple[float, ...]  # the affine, in a form that can be hashed

    @staticmethod
    def of(values: Array, affine: Floats) -> "Grid":
        return _shared(Grid(values.shape[:3], tuple(affine.ravel().tolist())))

    @cached_property
    def affine(self) -> Floats:
        return np.reshape(self.matrix, (4, 4))

    @cached_property
    def inverse(self) -> Floats:
        return np.linalg.inv(self.affine)

    @cached_property
    def bounds(self) -> Floats:
        """The lowest and the highest corner of the box around every voxel."""
        corners = np.array(list(np.ndindex(2, 2, 2))) * self.shape - 0.5
        mm = corners @ self.affine[:3, :3].T + self.affine[:3, 3]
        return np.array([mm.min(axis=0), mm.max(axis=0)])

    @cached_property
    def step_mm(self) -> Floats:
        """How far along each world axis the next voxel lies."""
        return np.asarray(1 / np.abs(self.inverse[:3, :3]).max(axis=0))

    @cached_property
    def is_oblique(self) -> bool:
        steps = np.abs(self.affine[:3, :3])
        return bool(((steps > 1e-4 * steps.max(axis=0)).sum(axis=0) > 1).any())

    def voxel_at(self, mm: Point) -> tuple[int, int, int] | None:
        i, j, k = index = _nearest((self.inverse @ [*mm, 1])[:3])
        return (int(i), int(j), int(k)) if ((index >= 0) & (index < self.shape)).all() else None

    def sample(self, volume: Array, mm: Floats) -> Floats:
        """The value at each row of `mm`; NaN outside."""
        voxels = _nearest(mm @ self.inverse[:3, :3].T + self.inverse[:3, 3])
        nearest = voxels.clip(0, np.subtract(self.shape, 1))
        return np.where((nearest == voxels).all(axis=1), volume[tuple(nearest.T)], np.nan)

    def centre_of(self, voxel: tuple[int, int, int]) -> Floats:
        return np.asarray((self.affine @ [*voxel, 1])[:3])

    def clamp(self, mm: Floats | Point) -> Floats:
        low, high = self.bounds
        return np.asarray(np.clip(mm, low + self.step_mm / 2, high - self.step_mm / 2))

    def cut(self, axis: int, mm: float) -> Cut:
        if not self.is_oblique:
            first, step = self.bounds[0, axis] + self.step_mm[axis] / 2, self.step_mm[axis]
            mm = first + step * float(_nearest((mm - first) / step))
        return _cut(self, axis, mm)


@lru_cache(maxsize=16)
def _shared(grid: Grid) -> Grid:
    """Equal grids become one object, which works out its properties once."""
    return grid


@lru_cache(maxsize=18)
def _cut(grid: Grid, axis: int, mm: float) -> Cut:
    plane = list(plane_axes(axis))
    corner, size = grid.bounds[0, plane], np.ptp(grid.bounds, axis=0)[plane]
    pixel_mm = grid.step_mm[plane]
    if grid.is_oblique:
        pixel_mm = np.clip(size / FINE_PIXELS, pixel_mm.min() / 2, pixel_mm.min())
        pixel_mm = np.maximum(pixel_mm, size / MOST_PIXELS)
    counts = np.maximum(1, np.rint(size / pixel_mm).astype(int))
    pixel_mm = size / counts

    affine = np.zeros((4, 4))
    affine[plane, [0, 1]], affine[plane, 3] = pixel_mm, corner + pixel_mm / 2
    affine[axis, 2:], affine[3, 3] = (1, mm), 1
    across, up = np.ogrid[: counts[0], : counts[1]]
    inside = np.ones(counts, dtype=bool)
    voxels = []
    for row, length in zip((grid.inverse @ affine)[:3], grid.shape, strict=True):
        index = _nearest(row[0] * across + row[3] + row[1] * up)
        voxels.append(index.clip(0, length - 1).astype(np.int32))
        inside &= voxels[-1] == index
    return Cut(tuple(voxels), inside, corner, pixel_mm, affine)


def _nearest(position: Floats) -> Integers:
    # The nudge sends a point on the face between two voxels the same way in every calculation.
    return np.asarray(np.floor(position + 0.5001), dtype=np.intp)
