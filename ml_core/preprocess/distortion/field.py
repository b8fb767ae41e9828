"""The magnetic field over a head, and how it displaces an echo-planar image.

Signal from a point x appears at x + field(x) · shift, where `shift` is the image's displacement
for 1 Hz: a vector in millimetres along its phase-encoding direction.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ml_core.arrays import Floats
from ml_core.preprocess.images import Image, apply_affine, smooth_image
from ml_core.preprocess.interpolation import interpolate

STRETCH = (0.25, 3.0)  # beyond these, signal is piled up or spread too thin to be restored
_INVERSION_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Distortion:
    hertz: Image  # at the tissue's true place
    shift: Floats  # millimetres for 1 Hz, along x, y and z
    stretch_fwhm_mm: float = 0.0  # smoothing, so that the field's noise does not pattern the image

    def hertz_at(self, points: Floats) -> Floats:
        """Return the field at millimetre coordinates. Beyond its grid, it is as at the edge."""
        indices = apply_affine(np.linalg.inv(self.hertz.affine), points)
        return interpolate(self.hertz.voxels, indices)

    def displaced(self, points: Floats) -> Floats:
        """Return where the signal from each point appears in the image."""
        shifts: Floats = np.multiply.outer(self.shift.astype(np.float32), self.hertz_at(points))
        return points + shifts

    def restored(self, points: Floats) -> Floats:
        """Return where the signal at each point came from: the inverse of `displaced`."""
        to_indices = np.linalg.inv(self.hertz.affine)
        indices, step = apply_affine(to_indices, points), self._indices_per_hertz()
        hertz = interpolate(self.hertz.voxels, indices)
        for _ in range(_INVERSION_ROUNDS):  # half steps converge even where the field is steep
            hertz += interpolate(self.hertz.voxels, indices - np.multiply.outer(step, hertz))
            hertz /= 2
        return np.asarray(points - np.multiply.outer(self.shift.astype(np.float32), hertz))

    def stretch(self, points: Floats) -> Floats:
        """Return how much the tissue at each point was stretched in the image, and so dimmed."""
        indices = apply_affine(np.linalg.inv(self.hertz.affine), points)
        return interpolate(self._jacobian, indices)

    def corrected(self, image: Image) -> Image:
        """Return the image on its own grid, with its signal put back where it came from."""
        points = image.points()
        indices = apply_affine(np.linalg.inv(image.affine), self.displaced(points))
        # Cubic, since the blur of linear interpolation would by itself worsen the fit to a T1.
        values = ndimage.map_coordinates(image.voxels, indices, np.float32, 3, mode="nearest")
        return image.with_voxels(values.clip(0) * image.holds(indices) * self.stretch(points))

    def millimetres(self) -> Image:
        """Return the displacement, which is positive in the direction of phase encoding."""
        return self.hertz.with_voxels(self.hertz.voxels * float(np.linalg.norm(self.shift)))

    @cached_property
    def _jacobian(self) -> Floats:
        slopes = zip(self._indices_per_hertz(), np.gradient(self.hertz.voxels), strict=True)
        values = np.clip(1 + sum(step * slope for step, slope in slopes), *STRETCH)
        return smooth_image(self.hertz.with_voxels(values), self.stretch_fwhm_mm)

    def _indices_per_hertz(self) -> Floats:
        return np.linalg.solve(self.hertz.affine[:3, :3], self.shift).astype(np.float32)
