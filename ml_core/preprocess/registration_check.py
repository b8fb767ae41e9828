"""Whether a registration worked. The optimiser reports success on anything.

A nonlinear fit gives any blob the template's outline, even a head that lies back to front, so the
telling test is whether the ventricles and white matter inside have come to the right places.
"""

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.preprocess.images import Image, smooth_image
from ml_core.signals.space import judge_space, tissue_fit
from ml_core.signals.template import template, tissue_maps
from ml_core.values import Scan

STRETCH = (0.55, 1.35)  # of the template, along any direction
LEAST_OVERLAP = 0.88
LEAST_TISSUE_FIT = 0.25
LEAST_LIKENESS = 0.3
_FOLDS_MM = (4.0, 12.0)  # the sizes of detail in which one person's cortex differs from another's


def registration_problem(image: Image, brain: Image, points: Floats, matrix: Floats) -> str:
    """`points` says where each voxel of the template lies in `image`; `matrix` roughly so."""
    stretches = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    if stretches.min() < STRETCH[0] or stretches.max() > STRETCH[1]:
        return "Registration failed: it stretched the template beyond the shape of any head."
    whole = Scan("", image.at(points)[..., None], template().affine)
    points = points[:, ::2, ::2, ::2]
    expected = (tissue_maps()[3][::2, ::2, ::2] > 0.5) & image.sees(points)
    found = brain.at(points) > 0.5
    overlap = 2 * (expected & found).sum() / max(expected.sum() + found.sum(), 1)
    if overlap < LEAST_OVERLAP:
        return f"Registration failed: the brain and the template overlap by only {overlap:.0%}."
    values = image.at(points) * found
    if tissue_fit(values / values[found].mean()) < LEAST_TISSUE_FIT:
        return (
            "Registration failed: the image has no ventricles or white matter where the template "
            "has them, as with a phantom or a wrongly oriented head."
        )
    if judge_space(whole) != "mni":
        return "Registration failed: a small shift or turn would fit the template better."
    return ""


def fold_similarity(first: Image, second: Image, inside: Mask) -> float:
    """How alike the folds of two images on one grid are, whatever their contrasts: 0 to 1."""
    fine, broad = _FOLDS_MM
    a, b = (
        (smooth_image(image, fine) - smooth_image(image, broad))[inside]
        for image in (first, second)
    )
    if not a.any() or not b.any():
        return 0.0
    return abs(float(np.corrcoef(a, b)[0, 1]))
