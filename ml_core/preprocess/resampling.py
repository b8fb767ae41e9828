"""The one spatial interpolation: head motion, distortion and the warp to MNI space together."""

from dataclasses import dataclass, field

import numpy as np

from ml_core.arrays import Array, Floats, Mask
from ml_core.preprocess.images import Image, apply_affine
from ml_core.preprocess.interpolation import interpolate
from ml_core.preprocess.settings import GridName
from ml_core.values import Scan

# Shape, voxel size and first voxel in millimetres.
_GRIDS = {"3mm": ((61, 73, 61), 3, (-90, -126, -72)), "2mm": ((79, 95, 68), 2, (-78, -112, -50))}
LEAST_TIME_IN_VIEW = 0.9
HEADROOM = 1.25  # slice timing overshoots
COARSEST_STEP = (
    5e-4  # of the brain's level; rounding then adds under 0.1% to noise at a tSNR of 300
)
_LARGEST = np.iinfo(np.int16).max


def mni_grid(name: GridName) -> Image:
    shape, mm, origin = _GRIDS[name]
    affine = np.diag([mm, mm, mm, 1.0])
    affine[:3, 3] = origin
    return Image(np.zeros(shape, np.float32), affine)


@dataclass(frozen=True)
class Storage:
    """How the values of a resampled run are kept."""

    dtype: np.dtype[np.generic] = field(default=np.dtype(np.float32))
    slope: float = 1.0

    def stored(self, values: Floats) -> Floats:
        if self.dtype.kind == "f":
            return values
        return np.asarray(np.rint(values / self.slope).clip(-_LARGEST, _LARGEST))

    def blank(self, grid: Image, count: int, tr: float | None) -> Scan:
        """A scan that describes such a run, and takes no memory."""
        stored = np.broadcast_to(np.zeros((), self.dtype), (*grid.voxels.shape, count))
        return Scan("", stored, grid.affine, self.slope, tr=tr)


def storage_for(scan: Scan) -> Storage:
    """Choose 16 bits, which halve a long run's memory, unless a few voxels dwarf the brain."""
    volumes = (scan.stored[..., index] for index in range(scan.volume_count))
    ends = [end.reduce(volume, None) for volume in volumes for end in (np.fmin, np.fmax)]
    peak = np.abs(scan.scaled(np.array(ends))).max()
    middle = np.abs(np.nan_to_num(scan.volume(scan.volume_count // 2)))
    slope = float(np.float32(peak * HEADROOM / _LARGEST))  # as exact as a NIfTI header holds it
    if 0 < slope < COARSEST_STEP * np.percentile(middle, 90):
        return Storage(np.dtype(np.int16), slope)
    return Storage()


class Resampler:
    """Gives each volume at `points` of the reference, on the grid of the mask `wanted`.

    A voxel that keeps leaving the field of view is zero for good, since its coming and going
    would dwarf any signal. `covered` is the mask of the others. `gain` scales each point's value.
    """

    def __init__(
        self,
        reference: Image,
        matrices: Floats,
        points: Floats,
        wanted: Mask,
        storage: Storage,
        gain: Floats | None = None,
    ) -> None:
        self._to_indices, self._storage = np.linalg.inv(reference.affine) @ matrices, storage
        self.covered = wanted & (reference.at(points) != 0)
        self.covered[self.covered] = self._mostly_in_view(reference, points[:, self.covered])
        # In the order of a NIfTI file, which most scans have in memory too.
        self._points = points.transpose(0, 3, 2, 1)[:, self.covered.T]
        self._gain = np.float32(1) if gain is None else gain.T[self.covered.T]
        self._places = np.flatnonzero(self.covered.T)

    def stored(self, volume: Floats, index: int) -> Array:
        indices = apply_affine(self._to_indices[index], self._points)
        result = np.zeros(self.covered.T.shape, self._storage.dtype)
        values = interpolate(volume, indices) * self._gain
        result.ravel()[self._places] = self._storage.stored(values)
        return result.T

    def _mostly_in_view(self, grid: Image, points: Floats) -> Mask:
        """Only the points that motion could take out of view are followed through the run."""
        mean = self._to_indices.mean(axis=0)
        strays = np.abs(self._to_indices - mean).max(axis=0)
        middle, reach = apply_affine(mean, points), apply_affine(strays, np.abs(points))
        kept = grid.holds(middle - reach) & grid.holds(middle + reach)
        doubtful = points[:, ~kept]
        times = sum(grid.holds(apply_affine(matrix, doubtful)) for matrix in self._to_indices)
        kept[~kept] = times >= LEAST_TIME_IN_VIEW * len(self._to_indices)
        return kept
