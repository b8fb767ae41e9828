"""Where the crosshair goes when another subject opens."""

import numpy as np

from app.state.cursor import Point
from ml_core.subject import Subject

POSTERIOR_CINGULATE_MM = (-4.0, -48.0, 28.0)


def same_place(previous: Subject | None, subject: Subject) -> bool:
    """Whether the crosshair means in `subject` what it meant in `previous`."""
    if previous is None:
        return False
    if previous.space == subject.space == "mni":
        return True
    return previous.inputs.path == subject.inputs.path and subject.space != "mni"


def starting_point(subject: Subject) -> Point:
    if subject.scan is None or subject.space == "mni":
        return POSTERIOR_CINGULATE_MM
    x, y, z, _ = subject.scan.affine @ [*np.array(subject.scan.grid_shape) // 2, 1]
    return x, y, z
