"""Turns a file's axes to the nearest of right, front and up, without moving a voxel."""

from dataclasses import dataclass, replace

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

from ml_core.arrays import Array, Floats
from ml_core.findings import FORMS_MIRRORED, Topic, error, info, warning
from ml_core.io.images.source import ImageSource
from ml_core.values import Side, Sides


def is_invertible(affine: Floats) -> bool:
    return bool(np.isfinite(affine).all() and np.linalg.matrix_rank(affine[:3, :3]) == 3)


def with_sides(source: ImageSource, first_side: Side | None, sides: Sides | None) -> ImageSource:
    """Apply what the user says about left and right."""
    if not source.sides_known:
        return _with_first_side(source, first_side)
    if source.mirrored_affine is not None:
        return _with_chosen_form(source, source.mirrored_affine, first_side, sides)
    if first_side is not None:
        message = "The file records left and right, so its word is used."
        source = source.with_findings(info("side_ignored", message))
    if sides != "mirrored":
        return source
    axis, flip = _across(source.affine), np.eye(4)
    flip[axis, [axis, 3]] = -1, source.grid[axis] - 1
    finding = info("side_given", "As you said, left and right were exchanged.")
    return replace(source, affine=source.affine @ flip).with_findings(finding)


def _across(affine: Floats) -> int:
    """The file's axis that lies nearest to left–right."""
    return int(np.flatnonzero(io_orientation(affine)[:, 0] == 0)[0])


def _side_stored_first(affine: Floats) -> Side:
    return "left" if affine[0, _across(affine)] > 0 else "right"


def _with_first_side(source: ImageSource, first_side: Side | None) -> ImageSource:
    if first_side is None:
        message = "The file does not record which side is left: say which side it stores first."
        return source.with_findings(warning("sides_unknown", message))
    mirror = np.diag([1 if _side_stored_first(source.affine) == first_side else -1, 1, 1, 1])
    finding = info("side_given", f"As you said, the {first_side} side is stored first.")
    return replace(source, affine=mirror @ source.affine, sides_known=True).with_findings(finding)


def _with_chosen_form(
    source: ImageSource, qform: Floats, first_side: Side | None, sides: Sides | None
) -> ImageSource:
    """One of two forms that mirror each other is wrong, and nothing in the file says which."""
    by_sform = _side_stored_first(source.affine)
    if sides is None and first_side is None:
        message = (
            "The sform and qform are mirror images, so left and right are in doubt: say which is "
            f"right. The sform, which is shown, has the {by_sform} side stored first."
        )
        return source.with_findings(error(FORMS_MIRRORED, message, Topic.RUN, Topic.ANATOMY))
    is_sform = sides == "recorded" if sides else first_side == by_sform
    message = f"As you said, the {'sform' if is_sform else 'qform'} is used, not its mirror image."
    source = source if is_sform else replace(source, affine=qform)
    return source.with_findings(info("side_given", message))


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

    @property
    def file_signs(self) -> tuple[int, int, int]:
        first, second, third = (int(sign) for sign in self.turns[:, 1])
        return first, second, third

    def reverses(self, file_axis: int) -> bool:
        return bool(self.turns[file_axis, 1] < 0)

    def view(self, volumes: Array) -> Array:
        """A turned (x, y, z, t) view of volumes that lie in memory as the file has them."""
        return np.asarray(apply_orientation(volumes.T, self.turns))
