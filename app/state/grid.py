"""A voxel grid in millimetres, and true anatomical planes through it, however oblique it is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from app.state.cursor import Point
from ml_core.arrays import Array, Floats, Integers, Mask

FINE_PIXELS = 200  # along a side; up to here, an oblique plane has two pixels a voxel
MOST_PIXELS = 512
FRACTION_BITS = 16  # positions are added as integers, which is three times as fast
NEAREST = 0.5001  # sends a point on the face between two voxels the same way in every calculation


def plane_axes(axis: int) -> tuple[int, int]:
    """The world axes that run across and up the plane that cuts `axis`."""
    return ((1, 2), (0, 2), (0, 1))[axis]


def transformed(matrix: Floats, points: Array | Point) -> Floats:
    """One point, or a row for each, through a 4 by 4 affine."""
    return np.asarray(np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3])


@dataclass(frozen=True, eq=False)
class Cut:
    """The voxel under each pixel of a plane. Pixels are indexed [across, up]."""

    of: Callable[[Array], Array]  # takes the plane from a volume; arbitrary wherever `outside`
    outside: Mask | None  # the pixels that miss an oblique grid
    corner: Floats  # of the first pixel, in millimetres across and up
    pixel_mm: Floats


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    matrix: tuple[float, ...]  # the affine, in a form that can be hashed

    @staticmethod
    def of(values: Array, affine: Floats) -> "Grid":
        return _shared(Grid(values.shape[:3], tuple(affine.ravel().tolist())))

    def moved_by(self, matrix: Floats) -> "Grid":
        return _shared(Grid(self.shape, tuple((matrix @ self.affine).ravel().tolist())))

    @cached_property
    def affine(self) -> Floats:
        return np.reshape(self.matrix, (4, 4))

    @cached_property
    def inverse(self) -> Floats:
        return np.linalg.inv(self.affine)

    @cached_property
    def bounds(self) -> Floats:
        """The lowest and the highest corner of the box around every voxel."""
        mm = transformed(self.affine, np.array(list(np.ndindex(2, 2, 2))) * self.shape - 0.5)
        return np.array([mm.min(axis=0), mm.max(axis=0)])

    @cached_property
    def step_mm(self) -> Floats:
        """How far along each world axis the next voxel lies."""
        return np.asarray(1 / np.abs(self.inverse[:3, :3]).max(axis=0))

    @cached_property
    def is_oblique(self) -> bool:
        steps = np.abs(self.affine[:3, :3])
        return bool(((steps > 1e-4 * steps.max(axis=0)).sum(axis=0) > 1).any())

    @cached_property
    def straightening(self) -> Floats:
        """Turns the world so that planes follow the grid's own slices. It never mirrors."""
        if not self.is_oblique:
            return np.eye(4)
        from nibabel.orientations import io_orientation

        straight, sizes = np.diag([0.0, 0, 0, 1]), np.linalg.norm(self.affine[:3, :3], axis=0)
        for own, (axis, sign) in enumerate(io_orientation(self.affine)):
            straight[int(axis), own] = sign * sizes[own]
        middle = (np.array(self.shape) - 1) / 2
        straight[:3, 3] = transformed(self.affine, middle) - straight[:3, :3] @ middle
        return np.asarray(straight @ self.inverse)

    def levels(self, axis: int) -> Floats:
        """Where each slice across `axis` lies, from the lowest."""
        low, high = self.bounds[:, axis]
        return np.arange(low + self.step_mm[axis] / 2, high, self.step_mm[axis])

    def voxel_at(self, mm: Point | Floats) -> tuple[int, int, int] | None:
        i, j, k = index = _nearest(transformed(self.inverse, mm))
        return (int(i), int(j), int(k)) if ((index >= 0) & (index < self.shape)).all() else None

    def sample(self, volume: Array, mm: Floats) -> Floats:
        """The value at each row of `mm`; NaN outside."""
        voxels = _nearest(transformed(self.inverse, mm))
        nearest = voxels.clip(0, np.subtract(self.shape, 1))
        return np.where((nearest == voxels).all(axis=1), volume[tuple(nearest.T)], np.nan)

    def clamp(self, mm: Floats | Point) -> Floats:
        low, high = self.bounds
        return np.asarray(np.clip(mm, low + self.step_mm / 2, high - self.step_mm / 2))

    def cut(self, axis: int, mm: float) -> Cut | None:
        """None where the plane misses the grid. Planes through the same voxels are one object."""
        if self.is_oblique:
            low, high = self.bounds[:, axis]
            return _oblique_cut(self, axis, mm) if low < mm < high else None
        own = self._own_axes[axis]
        index = int(_nearest(self.inverse[own, axis] * mm + self.inverse[own, 3]))
        return _straight_cut(self, axis, index) if 0 <= index < self.shape[own] else None

    @cached_property
    def _own_axes(self) -> list[int]:
        """For each world axis, the axis of a straight grid that runs along it."""
        return [int(own) for own in np.abs(self.affine[:3, :3]).argmax(axis=1)]


@lru_cache(maxsize=32)
def _shared(grid: Grid) -> Grid:
    """Equal grids become one object, which works out its properties once."""
    return grid


@lru_cache(maxsize=1024)
def _straight_cut(grid: Grid, axis: int, index: int) -> Cut:
    plane, own = list(plane_axes(axis)), grid._own_axes
    directions = (slice(None, None, int(np.sign(grid.affine[each, own[each]]))) for each in plane)
    order = tuple(own[each] for each in (*plane, axis))
    part: tuple[slice | int, ...] = (*directions, index)

    def take(volume: Array) -> Array:
        return volume.transpose(order)[part]

    return Cut(take, None, grid.bounds[0, plane], grid.step_mm[plane])


@lru_cache(maxsize=18)
def _oblique_cut(grid: Grid, axis: int, mm: float) -> Cut:
    plane = list(plane_axes(axis))
    corner, size = grid.bounds[0, plane], np.ptp(grid.bounds, axis=0)[plane]
    finest = grid.step_mm[plane].min()
    pixel_mm = np.maximum(np.clip(size / FINE_PIXELS, finest / 2, finest), size / MOST_PIXELS)
    counts = np.maximum(1, np.rint(size / pixel_mm).astype(int))
    pixel_mm = size / counts

    affine = np.zeros((4, 4))  # from (across, up, 0) to millimetres
    affine[plane, [0, 1]], affine[plane, 3] = pixel_mm, corner + pixel_mm / 2
    affine[axis, 2:], affine[3, 3] = (1, mm), 1
    outside = np.zeros(counts, dtype=bool)
    voxels = []
    for row, length in zip((grid.inverse @ affine)[:3], grid.shape, strict=True):
        starts, steps = (
            row[0] * np.arange(counts[0]) + row[3] + NEAREST,
            row[1] * np.arange(counts[1]),
        )
        index = np.add.outer(
            *(np.rint(each * 2**FRACTION_BITS).astype(np.int32) for each in (starts, steps))
        )
        index >>= FRACTION_BITS
        outside |= index.view(np.uint32) >= length  # and negative ones, which wrap round
        voxels.append(index)
    return Cut(partial(_gather, voxels), outside, corner, pixel_mm)


def _gather(voxels: list[Array], volume: Array) -> Array:
    """`volume[voxels]`, from the one block of memory that a turned volume is a view of."""
    signs = [-1 if stride < 0 else 1 for stride in volume.strides]
    order = np.argsort(np.abs(volume.strides))[::-1].tolist()
    block = np.ascontiguousarray(
        volume[tuple(slice(None, None, s) for s in signs)].transpose(order)
    )
    steps = dict(zip(order, (block.shape[1] * block.shape[2], block.shape[2], 1), strict=True))
    first = sum(steps[axis] * (volume.shape[axis] - 1) for axis in order if signs[axis] < 0)
    offsets = first + sum(signs[axis] * steps[axis] * voxels[axis] for axis in order)
    return np.asarray(block.ravel().take(offsets, mode="clip"))


def _nearest(position: Floats) -> Integers:
    return np.asarray(np.floor(position + NEAREST), dtype=np.intp)
