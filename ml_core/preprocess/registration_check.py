"""Checks that a registration worked, since the optimiser reports success on anything.

A nonlinear fit gives any blob the template's outline, even a head that lies back to front, so the
telling test is whether the ventricles and white matter inside have come to the right places.
"""

from dataclasses import dataclass, replace

import numpy as np

from ml_core.arrays import Floats
from ml_core.findings import SIDES_DOUBTFUL, Finding, Topic, error, other_person, warning
from ml_core.preprocess.images import Image
from ml_core.preprocess.target import template_mask
from ml_core.preprocess.warp import Warp
from ml_core.signals.space import MAX_OFFSET_MM, MIN_EDGE_FIT, MIN_T1_FIT, fit_template, tissue_fit
from ml_core.values import Inputs, Scan

STRETCH = (0.55, 1.35)  # of the template, along any direction
LEAST_OVERLAP = 0.88
LEAST_TISSUE_FIT = 0.25
WEAKEST_T1_FIT = 0.15
LEAD_OVER_MIRROR = 0.1


@dataclass(frozen=True)
class Fit:
    """How well the run was registered. None is a measure that could not be made.

    The template is compared with the image that was fitted to it: the T1, if the way led through
    that, and otherwise the run.
    """

    template_overlap: float | None = None  # Dice, of the brain and the template's in view
    template_tissues: float | None = None  # correlation of deep detail with the template's tissues
    template_offset: float | None = None  # how far a shift, turn or stretch would move it, in mm
    t1_folds: float | None = None  # correlation of the run's folds with the T1's
    t1_folds_mirrored: float | None = None  # the same with the run's sides exchanged

    @property
    def mirrors_t1(self) -> bool:
        return not self.matches_t1 and _stands_out(self.t1_folds_mirrored, self.t1_folds)

    @property
    def matches_t1(self) -> bool:
        return _stands_out(self.t1_folds, self.t1_folds_mirrored)


def check_registration(
    image: Image, brain: Image, warp: Warp, fit: Fit, lesions: Image | None = None
) -> tuple[Fit, str]:
    """Measure `warp`, from the template to `image`, and say why it failed if it did.

    What the mask `lesions` covers counts as out of view.
    """
    mask = template_mask()
    grid = Image(mask.voxels[::2, ::2, ::2], mask.affine @ np.diag([2, 2, 2, 1]))
    points = warp.to_moving(grid.points())
    sound = True if lesions is None else lesions.at(points) < 0.5
    expected, found = grid.voxels & image.sees(points) & sound, (brain.at(points) > 0.5) & sound
    overlap = float(2 * (expected & found).sum() / max(expected.sum() + found.sum(), 1))
    values = image.at(points) * sound
    tissues = tissue_fit(values * found / values[found].mean()) if found.any() else 0.0
    outline = fit_template(Scan("", values[..., None], grid.affine))
    if not is_head_shaped(warp.matrix):
        cause = "it stretched the template beyond the shape of any head"
    elif overlap < LEAST_OVERLAP:
        cause = f"the brain and the template overlap by only {overlap:.0%}"
    elif tissues < LEAST_TISSUE_FIT:
        cause = (
            "the image has no ventricles or white matter where the template has them, as with a "
            "phantom or a wrongly oriented head"
        )
    elif outline.edge_fit < MIN_EDGE_FIT:
        cause = "the brain's outline does not fit the template's"
    elif outline.offset_mm > MAX_OFFSET_MM:
        cause = "a small shift or turn would fit the template better"
    else:
        cause = ""
    measured = replace(
        fit,
        template_overlap=round(overlap, 4),
        template_tissues=round(tissues, 4),
        template_offset=round(outline.offset_mm, 2),
    )
    return measured, cause and f"Registration failed: {cause}."


def is_head_shaped(matrix: Floats) -> bool:
    """Return whether the template is still a head's shape after `matrix`, and has its sides."""
    stretches = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    in_range = stretches.min() >= STRETCH[0] and stretches.max() <= STRETCH[1]
    return bool(in_range and np.linalg.det(matrix) > 0)


def _stands_out(folds: float | None, other_way: float | None) -> bool:
    """Return whether a likeness of folds is beyond chance, which the other way round samples.

    A run with little contrast is a weak likeness of its own T1, but a weaker one of any other.
    """
    folds, other_way = folds or 0, other_way or 0
    is_weak_but_clear = folds >= WEAKEST_T1_FIT and folds - other_way >= LEAD_OVER_MIRROR
    return is_weak_but_clear or (folds >= MIN_T1_FIT and folds >= other_way)


def t1_findings(fit: Fit, inputs: Inputs) -> list[Finding]:
    """Return the doubts about a T1 that does not match, unless `inputs` settles them."""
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
    return [error(other_person("t1"), message, Topic.ANATOMY)]
