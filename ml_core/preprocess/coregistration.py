"""Rigid coregistration of a BOLD image to a T1, by the folds of the cortex.

Dropout, distortion and shading spoil a run's outline and its broad brightness, and so mislead
mutual information by millimetres. The folds well inside the brain are spared. A band-pass leaves
little else, and their correlation then has one sharp peak, which only the same person's T1 reaches.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats, Mask
from ml_core.preprocess.images import Image, apply_affine, rigid_matrix, smooth_image
from ml_core.preprocess.interpolation import interpolate_each
from ml_core.preprocess.motion import LEVER_MM
from ml_core.preprocess.t1_registration import T1
from ml_core.preprocess.target import best_pose
from ml_core.signals.template import template

# Each band is the FWHM of the detail that is kept, and of the blur that is taken from it.
BANDS_MM = {"coarse": (8.0, 20.0), "fine": (3.0, 12.0), "folds": (3.0, 8.0)}
OUTLINE_FWHM_MM = 12.0
RIM_MM = 8.0  # this much of the brain's edge is left out
CORTEX_MM = 18.0  # deeper down, the ventricles make any two heads alike
MIDLINE_MM = 8.0  # and so does the fissure between the hemispheres
CLIP_SD = 1.5  # so that a vessel, a dropout or a lesion's edge weighs no more than a fold
SEARCH_POINTS = 3000
FINAL_POINTS = 20_000
FEWEST_POINTS = 500
LONGEST_STEP_MM = 3.0
MOST_STEPS = 20
CONVERGED_MM = 0.05
CERTAIN_FOLDS = 0.3  # over twice what another head, or a mirror image, reaches
SAME_PEAK = 0.01  # two starts whose folds differ by less have found one peak
# The outline is least sure of the height, the phase-encoding direction and the nod of a head.
NUDGES = np.diag([0, 7, 7, 0.1, 0, 0])[1:4]


@dataclass(frozen=True, eq=False)
class Folds:
    """A brain's band-passed images, as the fit compares them."""

    depth: Image  # millimetres from the brain's edge; zero outside it
    bands: dict[str, Image]  # those of `BANDS_MM`, and the blurred mask as "outline"
    to_template: Floats | None = None  # known for a T1

    @classmethod
    def of(cls, image: Image, brain: Mask) -> "Folds":
        mask, inside = image.with_voxels(brain), image.with_voxels(image.voxels * brain)
        widths = {OUTLINE_FWHM_MM}.union(*BANDS_MM.values())
        shares = {mm: smooth_image(mask, mm) for mm in widths}
        blurred = {mm: smooth_image(inside, mm) / np.maximum(shares[mm], 1e-3) for mm in widths}
        bands = {"outline": image.with_voxels(shares[OUTLINE_FWHM_MM])}
        for name, (sharp, broad) in BANDS_MM.items():
            # Detail is a share of the local brightness, which cancels the coil's shading.
            lit, detail = brain & (blurred[broad] > 0), np.zeros(brain.shape, np.float32)
            detail[lit] = blurred[sharp][lit] / blurred[broad][lit] - 1
            limit = CLIP_SD * 1.4826 * np.median(np.abs(detail[lit])) if lit.any() else 0
            bands[name] = image.with_voxels(detail.clip(-limit, limit))
        depth = ndimage.distance_transform_edt(brain, image.voxel_mm).astype(np.float32)
        return cls(image.with_voxels(depth), bands)

    @classmethod
    def of_t1(cls, t1: T1) -> "Folds":
        return replace(cls.of(t1.head, t1.brain), to_template=np.linalg.inv(t1.matrix))

    @property
    def brain(self) -> Image:
        return self.depth.with_voxels(self.depth.voxels > 0)

    @cached_property
    def gradients(self) -> dict[str, tuple[Floats, ...]]:
        return {name: tuple(np.gradient(band.voxels)) for name, band in self.bands.items()}

    def mirrored(self) -> "Folds":
        """Return the same brain with left and right exchanged."""
        affine = np.diag([-1, 1, 1, 1]) @ self.depth.affine
        bands = {name: Image(band.voxels, affine) for name, band in self.bands.items()}
        return Folds(Image(self.depth.voxels, affine), bands)


def coregister(run: Folds, t1: Folds) -> tuple[Floats, float]:
    """Return the rigid matrix from the T1 to the run, and `fold_similarity` under it.

    Each start is followed to its peak. The peaks are compared by the cortex alone, in a band and
    at points that were not optimised. The search ends early once two starts reach one high peak.
    """
    outline = _Points(run, "outline", run.bands["outline"].voxels > 0.02, SEARCH_POINTS)
    by_outline = outline.fit(t1, best_pose(run.brain, t1.brain))
    nudges = (rigid_matrix(nudge, outline.centre) for nudge in (*NUDGES, *-NUDGES))
    starts = [np.eye(4), by_outline, *(by_outline @ nudge for nudge in nudges)]

    deep = run.depth.voxels > RIM_MM
    coarse, fine = (_Points(run, band, deep, SEARCH_POINTS) for band in ("coarse", "fine"))
    # Where the header is nearly right, the coarse band could only lead away from it.
    near = chain(starts[:2], (coarse.fit(t1, start) for start in starts))
    best, highest = by_outline, -1.0
    for peak in (fine.fit(t1, start) for start in near):
        folds = fold_similarity(run, t1, np.linalg.inv(peak))
        is_confirmed = folds >= CERTAIN_FOLDS and abs(folds - highest) < SAME_PEAK
        if folds > highest:
            best, highest = peak, folds
        if is_confirmed:
            break
    matrix = np.linalg.inv(_Points(run, "folds", deep, FINAL_POINTS).fit(t1, best))
    return matrix, fold_similarity(run, t1, matrix)


def fold_similarity(run: Folds, t1: Folds, matrix: Floats) -> float:
    """Return how alike the folds are, from 0 to 1, where `matrix` takes the T1 to the run.

    It is a partial correlation: what the template shows is in any brain, and so does not count.
    """
    assert t1.to_template is not None
    deep = run.depth.voxels > RIM_MM
    points = apply_affine(np.linalg.inv(matrix) @ run.depth.affine, np.argwhere(deep).T * 1.0)
    depth, in_mni = t1.depth.at(points), apply_affine(t1.to_template, points)
    cortex = (depth > RIM_MM) & (depth < CORTEX_MM) & (np.abs(in_mni[0]) > MIDLINE_MM)
    if cortex.sum() < FEWEST_POINTS:
        return 0.0
    both = np.c_[run.bands["folds"].voxels[deep], t1.bands["folds"].at(points)][cortex]
    usual = np.c_[template_folds().at(in_mni[:, cortex]), np.ones(len(both))]
    own = both - usual @ np.linalg.lstsq(usual, both)[0]
    return round(abs(float(np.corrcoef(own.T)[0, 1])), 4) if own.std(axis=0).all() else 0.0


@cache
def template_folds() -> Image:
    image = Image.of(template())
    sharp, broad = (smooth_image(image, mm) for mm in BANDS_MM["folds"])
    return image.with_voxels(sharp - broad)


class _Points:
    """An even sample of the run's own voxels in one band, so that only the T1 is interpolated."""

    def __init__(self, run: Folds, band: str, region: Mask, most: int) -> None:
        self._band, image = band, run.bands[band]
        indices = np.random.default_rng(0).permutation(np.argwhere(region))[:most]
        indices = indices[np.lexsort(indices.T[::-1])].T
        self._points = apply_affine(image.affine, indices)
        self._values = image.voxels[tuple(indices)].astype(float)
        self.centre = self._points.mean(axis=1) if indices.size else np.zeros(3)

    def fit(self, t1: Folds, matrix: Floats) -> Floats:
        """Refine a matrix from the run to the T1, by Gauss–Newton steps on their correlation.

        The T1's contrast is regressed on the run's at each step, so either sign of it fits.
        """
        points, values, moving = self._points, self._values, t1.bands[self._band]
        if self._band != "outline":
            inside = t1.depth.at(apply_affine(matrix, points)) > RIM_MM
            points, values = points[:, inside], values[inside]
        if len(values) < FEWEST_POINTS:
            return matrix
        values, arms = values - values.mean(), (points - self.centre[:, None]) / LEVER_MM
        images = (moving.voxels, *t1.gradients[self._band])
        for _ in range(MOST_STEPS):
            to_indices = np.linalg.inv(moving.affine) @ matrix
            indices = apply_affine(to_indices, points)
            found, *slopes = interpolate_each(images, indices)
            gradient = to_indices[:3, :3].T @ slopes
            design = np.vstack([found, gradient, np.cross(arms, gradient, axis=0)])
            design -= design.mean(axis=1, keepdims=True)
            gain, *moves = np.linalg.lstsq(design @ design.T, design @ values)[0]
            if not gain:
                break
            step = np.array(moves) / gain
            length = float(np.linalg.norm(step))
            step *= LONGEST_STEP_MM / max(length, LONGEST_STEP_MM)
            matrix = matrix @ rigid_matrix(step / np.repeat([1, LEVER_MM], 3), self.centre)
            if length < CONVERGED_MM:
                break
        return matrix
