"""Turns a file's axes to the nearest of right, front and up, without moving a voxel."""

from dataclasses import dataclass, replace

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

from ml_core.arrays import Array, Floats
from ml_core.findings import info, warning
from ml_core.io.images.source import ImageSource
from ml_core.values import Side


def is_invertible(affine: Floats) -> bool:
    return bool(np.isfinite(affine).all() and np.linalg.matrix_rank(affine[:3, :3]) == 3)


def with_first_side(source: ImageSource, first_side: Side | None) -> ImageSource:
    """Apply what the person says about left and right, where the file says nothing."""
    if source.sides_known and first_side is None:
        return source
    if source.sides_known:
        finding = info("side_ignored", "The file records left and right, so its word is used.")
    elif first_side is None:
        message = "The file does not record which side is left: say which side it stores first."
        finding = warning("sides_unknown", message)
    else:
        runs_rightwards = source.affine[0, np.argmax(np.abs(source.affine[0, :3]))] > 0
        mirror = np.diag([1 if runs_rightwards == (first_side == "left") else -1, 1, 1, 1])
        source = replace(source, affine=mirror @ source.affine, sides_known=True)
        finding = info("side_given", f"As you said, the {first_side} side is stored first.")
    return replace(source, findings=(*source.findings, finding))


@dataclass(frozen=True, eq=False)
class Orientation:
    turns: Floats  # for each file axis: the axis that it becomes, and -1 if it is reversed
    affine: Floats  # of the turned array

    @classmethod
    def of(cls, source: ImageSource) -> "Orientation":
        turns = io_orientation(source.affine)
        return cls(turns, source.affine @ inv_ornt_aff(turns, source.grid))

    @property
    def file_axes(self) -> tuple[int, int, int]:
        first, second, third = (int(axis) for axis in self.turns[:, 0])
        return first, second, third

    def reverses(self, file_axis: int) -> bool:
        return bool(self.turns[file_axis, 1] < 0)

    def view(self, volumes: Array) -> Array:
        """A turned (x, y, z, t) view of volumes that lie in memory as the file has them."""
        return np.asarray(apply_orientation(volumes.T, self.turns))
