"""Lays a known field over a real run, and writes each kind of field map that would measure it.

None of the product's code is used, so that this can judge it.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ml_core.arrays import Floats, Mask

KINDS = ("phasediff", "phases", "hertz", "pair", "runs")
READOUT = 0.04
ECHO_TIMES = (0.00492, 0.00738)
# Over the sinuses and the ear canals: RAS mm from the brain's centre, SD in mm, relative height.
_HILLS = (((0, 50, -20), 28, 1.0), ((-48, 0, -35), 22, -0.7), ((48, 0, -35), 22, -0.6))
_SUBSAMPLES = 4


@dataclass(frozen=True, eq=False)
class Planted:
    """A run, encoded along j-, whose brain is displaced by up to `peak_mm`."""

    volumes: Floats  # without the planted distortion
    affine: Floats
    peak_mm: float = 12.0
    movement: tuple[float, ...] = (2, -2, 3, 3, -1, 2)  # before the field map: mm, then degrees

    @classmethod
    def on(cls, run: Path, count: int | None = None) -> "Planted":
        image = nib.Nifti1Image.from_filename(run)
        return cls(np.asarray(image.dataobj[..., :count], np.float32), image.affine)

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self.volumes.mean(axis=3))

    @cached_property
    def brain(self) -> Mask:
        bright = self.mean > 0.3 * np.percentile(self.mean, 98)
        return np.asarray(ndimage.binary_opening(bright, iterations=3))

    @cached_property
    def _points(self) -> Floats:
        return np.asarray(apply_affine(self.affine, np.indices(self.mean.shape).T).swapaxes(0, 2))

    @cached_property
    def hertz(self) -> Floats:
        offsets = self._points - self._points[self.brain].mean(axis=0)
        shape = 0.25 * offsets[..., 2] / 70 + 0.15 * offsets[..., 1] / 80
        for place, sd, height in _HILLS:
            shape += height * np.exp(-np.square(offsets - place).sum(axis=3) / (2 * sd**2))
        peak = np.abs(shape[self.brain]).max() * READOUT * np.linalg.norm(self.affine[:3, 1])
        return np.asarray(shape * self.peak_mm / peak, np.float32)

    def true_and_seen(self) -> tuple[Floats, Floats]:
        """Return where the brain's voxels are, and where the run shows them, as (3, n) mm."""
        true = self._points[self.brain].T
        return true, true - np.outer(self.affine[:3, 1], self.hertz[self.brain] * READOUT)

    def write_run(self, root: Path) -> Path:
        volumes = [_distorted(each.T, -self.hertz * READOUT) for each in self.volumes.T]
        return self._save(root, "func/task-rest_dir-AP_bold", np.stack(volumes, 3), _epi("j-"))

    def write_fieldmap(self, root: Path, kind: str) -> Path:
        """Write a field map of the head after it has moved, with noise and another contrast."""
        rng, hertz, head = np.random.default_rng(1), self._moved(self.hertz), self._moved(self.mean)
        level = float(self.mean[self.brain].mean())
        unlike = level * (head.clip(0) / level) ** 0.7

        def noise() -> Floats:
            return rng.normal(0, level / 60, head.shape)

        if kind == "runs":
            voxels = np.stack([_distorted(head, hertz * READOUT) + noise() for _ in range(3)], 3)
            return self._save(root, "func/task-rest_dir-PA_bold", voxels, _epi("j"))
        if kind == "pair":
            for name, sign in (("AP", -1), ("PA", 1)):
                voxels = np.abs(_distorted(unlike, sign * hertz * READOUT) + noise())
                sidecar = _epi("j" if sign > 0 else "j-") | {"EchoTime": 0.06}
                path = self._save(root, f"fmap/dir-{name}_epi", voxels, sidecar)
            return path
        coil = self._points[..., 0] / 50  # a phase that both echoes share
        first, second = (
            unlike * np.exp(1j * (2 * np.pi * hertz * time + coil)) + noise() + 1j * noise()
            for time in ECHO_TIMES
        )
        self._save(root, "fmap/magnitude" + ("" if kind == "hertz" else "1"), np.abs(first), {})
        if kind == "hertz":
            errors = rng.normal(0, 2, head.shape)
            return self._save(root, "fmap/fieldmap", hertz + errors, {"Units": "Hz"})
        if kind == "phasediff":
            times = dict(zip(("EchoTime1", "EchoTime2"), ECHO_TIMES, strict=True))
            return self._save(
                root, "fmap/phasediff", np.angle(second / first) / np.pi * 4096, times
            )
        self._save(root, "fmap/phase2", np.angle(second), {"EchoTime": ECHO_TIMES[1]})
        return self._save(root, "fmap/phase1", np.angle(first), {"EchoTime": ECHO_TIMES[0]})

    def _moved(self, voxels: Floats) -> Floats:
        centre, matrix = self._points[self.brain].mean(axis=0), np.eye(4)
        matrix[:3, :3] = Rotation.from_euler("xyz", self.movement[3:], degrees=True).as_matrix()
        matrix[:3, 3] = centre - matrix[:3, :3] @ centre + self.movement[:3]
        by_index = np.linalg.inv(self.affine) @ matrix @ self.affine
        return np.asarray(ndimage.affine_transform(voxels, by_index, order=2, mode="nearest"))

    def _save(self, root: Path, name: str, voxels: Floats, sidecar: object) -> Path:
        folder, stem = name.split("/")
        path = root / "sub-01" / folder / f"sub-01_{stem}.nii"
        path.parent.mkdir(parents=True, exist_ok=True)
        image = nib.Nifti1Image(voxels.astype(np.float32), self.affine)
        image.header["pixdim"][4] = 2
        image.to_filename(path)
        path.with_suffix(".json").write_text(json.dumps(sidecar))
        return path


def _epi(direction: str) -> dict[str, object]:
    timing = {"RepetitionTime": 2, "EchoTime": 0.03, "TotalReadoutTime": READOUT}
    return {"PhaseEncodingDirection": direction, **timing}


def _distorted(voxels: Floats, shifts: Floats) -> Floats:
    """Drop each part of each voxel's signal where `shifts`, in voxels along j, takes it."""
    x, y, z = voxels.shape
    fine = ndimage.zoom(shifts, (1, _SUBSAMPLES, 1), order=1, mode="nearest", grid_mode=True)
    starts = np.arange(y * _SUBSAMPLES)[:, None] / _SUBSAMPLES + fine
    bins = np.floor(starts).astype(int)
    spill = np.clip((starts - bins) * _SUBSAMPLES + 1 - _SUBSAMPLES, 0, 1)
    signal = np.repeat(voxels, _SUBSAMPLES, axis=1) / _SUBSAMPLES
    lines = np.arange(x)[:, None, None] * y * z + np.arange(z)
    total = sum(
        np.bincount((lines + to % y * z).ravel(), (signal * share).ravel(), voxels.size)
        for to, share in ((bins, 1 - spill), (bins + 1, spill))
    )
    return np.reshape(total, voxels.shape).astype(np.float32)


def mean_error(true: Floats, found: Floats) -> float:
    """Return the mean distance between two sets of points, less a shift of the whole head."""
    errors = found - true
    return float(np.linalg.norm(errors - errors.mean(axis=1, keepdims=True), axis=0).mean())
