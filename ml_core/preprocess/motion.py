"""Rigid head motion by Gauss–Newton least squares.

The inverse compositional form takes its derivatives from the reference alone, so they are worked
out once, and an iteration costs one interpolation at a few thousand points.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ml_core.arrays import Floats
from ml_core.preprocess.images import Image, apply_affine, rigid_matrix, smooth_image
from ml_core.preprocess.interpolation import interpolate
from ml_core.preprocess.parallel import map_volumes
from ml_core.progress import SILENT, Progress
from ml_core.quality.masks import brain_mask

SMOOTHING_FWHM_MM = 5.0
POINTS = 16_000
MOST_ITERATIONS = 60
CONVERGED_MM = 0.005
LEVER_MM = 80.0  # turns radians into millimetres at the edge of the brain
FURTHEST_TURN = 0.45  # radians; a coil leaves no room for more, so the search has lost its way
REFERENCE_VOLUMES = 15
STRETCH = 8  # volumes in a row for one thread
LEAST_USABLE = 0.25  # share of the points


@dataclass(frozen=True, eq=False)
class Motion:
    matrices: Floats  # from millimetres in the reference to millimetres in each volume
    centre: Floats  # of the brain, about which `parameters` turn

    @property
    def parameters(self) -> Floats:
        """A row for each volume, as `rigid_matrix` takes it."""
        shifts = [apply_affine(matrix, self.centre) - self.centre for matrix in self.matrices]
        return np.hstack([shifts, Rotation.from_matrix(self.matrices[:, :3, :3]).as_euler("xyz")])


class Realigner:
    """Finds where the head of the reference lies in other volumes on the same grid."""

    def __init__(self, reference: Image) -> None:
        self._grid = reference
        smooth = smooth_image(reference, SMOOTHING_FWHM_MM)
        brain = brain_mask(reference.voxels, reference.voxel_mm)
        self.centre = apply_affine(reference.affine, np.argwhere(brain).mean(axis=0))

        slopes = np.stack(np.gradient(smooth))
        steepness = np.square(slopes).sum(axis=0) * ndimage.binary_dilation(brain, iterations=2)
        steepness *= self._weights(np.indices(smooth.shape, float)) >= 1
        steepest = np.argsort(steepness, axis=None, kind="stable")[-2 * POINTS :]
        indices = np.unravel_index(np.sort(steepest)[::2], smooth.shape)

        self._points = apply_affine(reference.affine, np.array(indices, float))
        self._values = smooth[indices].astype(float)
        by_index: Floats = np.array([slope[indices] for slope in slopes])
        gradient = np.einsum("ji,jn->in", np.linalg.inv(reference.affine)[:3, :3], by_index)
        turning = np.cross(self._points - self.centre[:, None], gradient, axis=0) / LEVER_MM
        # The last unknown is a change of brightness, which would otherwise pass for movement.
        self._jacobian = np.vstack([gradient, turning, self._values])
        self._hessian = np.einsum("in,jn->ij", self._jacobian, self._jacobian)

    def locate(self, volume: Floats, start: Floats) -> Floats:
        """The 4×4 matrix from millimetres in the reference to millimetres in `volume`."""
        smooth = smooth_image(self._grid.with_voxels(volume), SMOOTHING_FWHM_MM)
        to_indices = np.linalg.inv(self._grid.affine)
        matrix = start
        for _ in range(MOST_ITERATIONS):
            indices = apply_affine(to_indices @ matrix, self._points)
            step = self._step(interpolate(smooth, indices), self._weights(indices))
            if step is None:
                return start
            matrix = matrix @ np.linalg.inv(rigid_matrix(step, self.centre))
            if max(*np.abs(step[:3]), *np.abs(step[3:]) * LEVER_MM) < CONVERGED_MM:
                break
        return matrix if Rotation.from_matrix(matrix[:3, :3]).magnitude() < FURTHEST_TURN else start

    def _step(self, values: Floats, weights: Floats) -> Floats | None:
        """None for a volume with nothing to align."""
        if (missing := np.isnan(values)).any():
            values, weights = np.where(missing, 0, values), weights * ~missing
        brightness = (weights * values).sum()
        if brightness <= 0 or weights.mean() < LEAST_USABLE:
            return None
        residual = values * ((weights * self._values).sum() / brightness) - self._values
        leaving = self._jacobian[:, weights < 1]
        lost = np.einsum("in,jn->ij", leaving * (1 - weights[weights < 1]), leaving)
        slope = np.einsum("in,n->i", self._jacobian, weights * residual)
        step = np.linalg.lstsq(self._hessian - lost, slope)[0]
        return np.asarray(step[:6] / np.repeat([1, LEVER_MM], 3))

    def _weights(self, indices: Floats) -> Floats:
        """Fading to zero at the outermost slices, where smoothing has had to invent data."""
        margins = [
            np.minimum(axis, size - 1 - axis)
            for axis, size in zip(indices, self._grid.voxels.shape, strict=True)
        ]
        return np.asarray(np.clip(np.minimum.reduce(margins) - 0.5, 0, 1))


def reference_image(picks: Sequence[Image], progress: Progress = SILENT) -> Image:
    """The mean of volumes from all through a run, at the head's mean position in them."""
    stack = np.stack([pick.voxels for pick in picks])
    unusual = np.abs(stack - stack.mean(axis=0)).sum(axis=(1, 2, 3))
    typical = picks[int(unusual.argmin())]
    motion = estimate_motion(lambda index: stack[index], len(picks), typical, progress)
    back = np.linalg.inv(rigid_matrix(motion.parameters.mean(axis=0), motion.centre))

    def aligned(index: int) -> Floats:
        return realign_volume(picks[index], motion.matrices[index] @ back)

    total = sum(map_volumes(aligned, len(picks), progress.quiet, ""))
    return typical.with_voxels(np.asarray(total / np.float32(len(picks))))


def estimate_motion(
    volume: Callable[[int], Floats], count: int, reference: Image, progress: Progress = SILENT
) -> Motion:
    """Where the head of `reference` lies in each volume. NaN marks voxels not to be trusted."""
    realigner = Realigner(reference)

    def stretch(number: int) -> list[Floats]:
        """Each volume starts from the one before, but not across threads, whose order varies."""
        matrices: list[Floats] = [np.eye(4)]
        for index in range(count)[number * STRETCH : (number + 1) * STRETCH]:
            matrices.append(realigner.locate(volume(index), matrices[-1]))
        return matrices[1:]

    found = map_volumes(stretch, math.ceil(count / STRETCH), progress, "Estimating head motion")
    return Motion(np.concatenate(list(found)), realigner.centre)


def realign_volume(volume: Image, matrix: Floats) -> Floats:
    """The volume on its own grid, with the head put back where it lies in the reference."""
    by_index = np.linalg.inv(volume.affine) @ matrix @ volume.affine
    indices = np.indices(volume.voxels.shape, float, sparse=True)
    return interpolate(volume.voxels, apply_affine(by_index, indices))
