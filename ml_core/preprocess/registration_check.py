"""Whether a registration worked. The optimiser reports success on anything.

A nonlinear fit gives any blob the template's outline, even a head that lies back to front, so the
telling test is whether the ventricles and white matter inside have come to the right places.
"""

from dataclasses import dataclass, replace

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.findings import OTHER_PERSON, SIDES_DOUBTFUL, Finding, Topic, error, warning
from ml_core.preprocess.images import Image, Warp, smooth_image
from ml_core.preprocess.target import template_mask
from ml_core.signals.space import MIN_T1_FIT, fit_template, tissue_fit
from ml_core.values import Inputs, Scan

STRETCH = (0.55, 1.35)  # of the template, along any direction
LEAST_OVERLAP = 0.88
LEAST_TISSUE_FIT = 0.25
FURTHEST_OFFSET_MM = 5.0
_FOLDS_MM = (3.0, 8.0)  # the sizes of detail in which one person's cortex differs from another's


@dataclass(frozen=True)
class Fit:
    """How well the run was registered. None is a measure that could not be made."""

    template_overlap: float | None = None  # Dice, of the brain and the template's in view
    template_tissues: float | None = None  # correlation of deep detail with the template's tissues
    t1_folds: float | None = None  # correlation of the run's folds with the T1's
    t1_folds_mirrored: float | None = None  # the same with the run's sides exchanged

    @property
    def mirrors_t1(self) -> bool:
        return (self.t1_folds_mirrored or 0) > max(self.t1_folds or 0, MIN_T1_FIT)

    @property
    def matches_t1(self) -> bool:
        return (self.t1_folds or 0) >= MIN_T1_FIT and not self.mirrors_t1


def check_registration(image: Image, brain: Image, warp: Warp, fit: Fit) -> tuple[Fit, str]:
    """`fit` with the measures of `warp`, from the template to `image`; and why it failed, if so."""
    mask = template_mask()
    grid = Image(mask.voxels[::2, ::2, ::2], mask.affine @ np.diag([2, 2, 2, 1]))
    points = warp.to_moving(grid.points())
    expected, found = grid.voxels & image.sees(points), brain.at(points) > 0.5
    overlap = float(2 * (expected & found).sum() / max(expected.sum() + found.sum(), 1))
    values = image.at(points)
    tissues = tissue_fit(values * found / values[found].mean()) if found.any() else 0.0
    if not is_head_shaped(warp.matrix):
        cause = "it stretched the template beyond the shape of any head"
    elif overlap < LEAST_OVERLAP:
        cause = f"the brain and the template overlap by only {overlap:.0%}"
    elif tissues < LEAST_TISSUE_FIT:
        cause = (
            "the image has no ventricles or white matter where the template has them, as with a "
            "phantom or a wrongly oriented head"
        )
    elif fit_template(Scan("", values[..., None], grid.affine)).offset_mm > FURTHEST_OFFSET_MM:
        cause = "a small shift or turn would fit the template better"
    else:
        cause = ""
    measured = replace(fit, template_overlap=round(overlap, 4), template_tissues=round(tissues, 4))
    return measured, cause and f"Registration failed: {cause}."


def is_head_shaped(matrix: Floats) -> bool:
    """Whether the template is still a head's shape after `matrix`, and has its sides."""
    stretches = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    in_range = stretches.min() >= STRETCH[0] and stretches.max() <= STRETCH[1]
    return bool(in_range and np.linalg.det(matrix) > 0)


def fold_similarity(first: Image, second: Image, inside: Mask) -> float:
    """How alike the folds of two images on one grid are, whatever their contrasts: 0 to 1."""
    fine, broad = _FOLDS_MM
    a, b = (
        (smooth_image(image, fine) - smooth_image(image, broad))[inside]
        for image in (first, second)
    )
    if not a.any() or not b.any():
        return 0.0
    return round(abs(float(np.corrcoef(a, b)[0, 1])), 4)


def t1_findings(fit: Fit, inputs: Inputs) -> list[Finding]:
    """What a T1 that does not match forbids, until the user's word in `inputs` settles it."""
    if fit.t1_folds is None or fit.matches_t1:
        return []
    if fit.mirrors_t1:
        doubt = (
            f"The run matches the T1 only as its mirror image (r {fit.t1_folds_mirrored:.2f}, "
            f"against {fit.t1_folds:.2f} as it is shown)"
        )
        if inputs.sides is None:
            message = f"{doubt}, so one of the two has left and right exchanged."
            return [error(SIDES_DOUBTFUL, message, Topic.RUN, Topic.ANATOMY)]
        message = f"{doubt}: since the run's sides are confirmed, the T1's are exchanged."
        return [error("t1_mirrored", message, Topic.ANATOMY)]
    doubt = f"The T1's folds do not match the run's (r {fit.t1_folds:.2f})"
    if "t1" in inputs.same_person:
        message = f"{doubt}, so the run was normalised without it; it is said to be this person's."
        return [warning("t1_not_used", message, Topic.ANATOMY)]
    message = f"{doubt}: it may be another person's, and the run was normalised without it."
    return [error(OTHER_PERSON["t1"], message, Topic.ANATOMY)]
