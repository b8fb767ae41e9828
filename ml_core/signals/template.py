"""The MNI template and its tissue maps."""

from functools import cache

import numpy as np

from ml_core.arrays import Floats
from ml_core.grids import shipped_image
from ml_core.values import Scan


def template() -> Scan:
    """The skull-stripped 2 mm T1 template (ICBM 2009a symmetric), from 0 to 255."""
    voxels, affine = shipped_image("template", "t1")
    return Scan("MNI template", voxels[..., None], affine)


@cache
def tissue_maps() -> tuple[Floats, Floats, Floats, Floats]:
    """Shares of grey matter, white matter, CSF and brain on the template's grid."""
    grey, white, brain = (
        shipped_image("template", name)[0] / np.float32(255) for name in ("grey", "white", "brain")
    )
    return grey, white, np.clip(brain - grey - white, 0, 1), brain
