"""Rigid head motion by Gauss–Newton least squares.

The inverse compositional form takes its derivatives from the reference alone, so they are worked
out once, and an iteration costs one interpolation at a few thousand points.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ml_core.arrays import Floats
from ml_core.preprocess.images import Image, apply_affine, interpolate, smooth_image
from ml_core.progress import SILENT, Progress
from ml_core.quality.masks import brain_mask

SMOOTHING_FWHM_MM = 5.0
POINTS = 16_000
MOST_ITERATIONS = 60
CONVERGED_MM = 0.002
LEVER_MM = 80.0  # turns radians into millimetres at the edge of the brain
FURTHEST_TURN = 0.45  # radians; a coil leaves no room for more, so the search has lost its way
REFERENCE_VOLUMES = 15


@dataclass(frozen=True, eq=False)
class Motion:
    reference: Image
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
        brightness = (weights * values).sum()
        if brightness <= 0:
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


def rigid_matrix(parameters: Floats, centre: Floats) -> Floats:
    """Turn about `centre` by the last three (radians about x, then y, then z), then shift."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", parameters[3:]).as_matrix()
    matrix[:3, 3] = parameters[:3] + centre - matrix[:3, :3] @ centre
    return matrix


def align_run(run: Floats, affine: Floats, progress: Progress = SILENT) -> Motion:
    """Relative to the head's mean position, from which the volumes need the least interpolation."""
    reference = _reference_image(run, affine, progress.part(0, 0.15))
    motion = estimate_motion(run, reference, progress.part(0.15, 1))
    back = np.linalg.inv(rigid_matrix(motion.parameters.mean(axis=0), motion.centre))
    centred = reference.with_voxels(realign_volume(reference, back))
    return Motion(centred, motion.matrices @ back, motion.centre)


def _reference_image(run: Floats, affine: Floats, progress: Progress) -> Image:
    """The mean of volumes from all through the run, aligned to the most typical of them."""
    picks = run[np.unique(np.linspace(0, len(run) - 1, REFERENCE_VOLUMES).astype(int))]
    unusual = np.abs(picks - np.median(picks, axis=0)).sum(axis=(1, 2, 3))
    typical = Image(picks[unusual.argmin()], affine)
    matrices = estimate_motion(picks, typical, progress).matrices
    aligned = [
        realign_volume(Image(v, affine), matrix) for v, matrix in zip(picks, matrices, strict=True)
    ]
    return Image(np.mean(aligned, axis=0), affine)


def estimate_motion(run: Floats, reference: Image, progress: Progress = SILENT) -> Motion:
    """Where the head of `reference` lies in each volume of `run` (time first)."""
    realigner = Realigner(reference)
    matrices: list[Floats] = [np.eye(4)]
    for index in progress.each(range(len(run)), "Estimating head motion"):
        matrices.append(realigner.locate(run[index], matrices[-1]))
    return Motion(reference, np.array(matrices[1:]), realigner.centre)


def realign_volume(volume: Image, matrix: Floats) -> Floats:
    """The volume on its own grid, with the head put back where it lies in the reference."""
    by_index = np.linalg.inv(volume.affine) @ matrix @ volume.affine
    return np.asarray(ndimage.affine_transform(volume.voxels, by_index, order=1, mode="nearest"))
