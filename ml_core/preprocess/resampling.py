"""The one spatial interpolation: head motion and the warp to MNI space, applied together."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.preprocess.images import Image, apply_affine, interpolate
from ml_core.preprocess.parallel import map_volumes
from ml_core.preprocess.settings import GridName
from ml_core.progress import SILENT, Progress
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


def storage_for(scan: Scan) -> Storage:
    """16 bits halve a long run's memory, and serve unless a few voxels dwarf the brain."""
    volumes = (scan.stored[..., index] for index in range(scan.volume_count))
    ends = [end.reduce(volume, None) for volume in volumes for end in (np.fmin, np.fmax)]
    peak = np.abs(scan.scaled(np.array(ends))).max()
    middle = np.abs(np.nan_to_num(scan.volume(scan.volume_count // 2)))
    slope = float(np.float32(peak * HEADROOM / _LARGEST))  # as exact as a NIfTI header holds it
    if 0 < slope < COARSEST_STEP * np.percentile(middle, 90):
        return Storage(np.dtype(np.int16), slope)
    return Storage()


def resample(
    volume: Callable[[int], Image],
    matrices: Floats,
    points: Floats,
    wanted: Image,
    storage: Storage,
    progress: Progress = SILENT,
) -> tuple[Scan, Mask]:
    """The run at `points` of the reference, on the grid of the mask `wanted`; and where it has
    values. It is zero elsewhere.

    A voxel that keeps leaving the field of view is left out for good, since its coming and going
    would dwarf any signal.
    """
    inside = wanted.voxels.T
    points = points.transpose(0, 3, 2, 1)[:, inside]
    stored = np.zeros((len(matrices), *inside.shape), storage.dtype)

    def fill(index: int) -> tuple[Mask, Mask]:
        image = volume(index)
        indices = apply_affine(np.linalg.inv(image.affine) @ matrices[index], points)
        values = storage.stored(interpolate(image.voxels, indices))
        stored[index][inside] = values
        return image.holds(indices), values != 0

    times_in_view, has_signal = np.zeros(points.shape[1], np.int32), np.zeros(points.shape[1], bool)
    for in_view, nonzero in map_volumes(fill, len(matrices), progress, "Resampling"):
        times_in_view += in_view
        has_signal |= nonzero
    covered = inside.copy()
    covered[inside] = has_signal & (times_in_view >= LEAST_TIME_IN_VIEW * len(matrices))
    stored[:, inside & ~covered] = 0
    return Scan("", stored.T, wanted.affine, storage.slope), covered.T
