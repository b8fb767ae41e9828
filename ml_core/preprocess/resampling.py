"""The one spatial interpolation: head motion and the warp to MNI space, applied together."""

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.preprocess.images import Image, apply_affine, interpolate
from ml_core.preprocess.settings import GridName
from ml_core.progress import SILENT, Progress

# Shape, voxel size and first voxel in millimetres.
_GRIDS = {"3mm": ((61, 73, 61), 3, (-90, -126, -72)), "2mm": ((79, 95, 68), 2, (-78, -112, -50))}
LEAST_TIME_IN_VIEW = 0.9


def mni_grid(name: GridName) -> Image:
    shape, mm, origin = _GRIDS[name]
    affine = np.diag([mm, mm, mm, 1.0])
    affine[:3, 3] = origin
    return Image(np.zeros(shape, np.float32), affine)


def resample(
    run: Floats,
    affine: Floats,
    matrices: Floats,
    points: Floats,
    wanted: Mask,
    progress: Progress = SILENT,
) -> tuple[Floats, Mask]:
    """The run at `points` of the reference, and where it has values; zero elsewhere.

    A voxel that keeps leaving the field of view is left out for good, since its coming and going
    would dwarf any signal.
    """
    points = points[:, wanted]
    field = Image(run[0], affine)
    values = np.zeros((len(run), *wanted.shape), np.float32)
    times_in_view = np.zeros(points.shape[1])
    for index in progress.each(range(len(run)), "Resampling"):
        indices = apply_affine(np.linalg.inv(affine) @ matrices[index], points)
        values[index][wanted] = interpolate(run[index], indices)
        times_in_view += field.holds(indices)
    covered = wanted.copy()
    covered[wanted] = times_in_view >= LEAST_TIME_IN_VIEW * len(run)
    values *= covered
    return values, covered & values.any(axis=0)
