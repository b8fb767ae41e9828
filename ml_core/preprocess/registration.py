"""Greedy and N4, in terms of our images and matrices. For a child process only.

Greedy is given files, by plain names in the working folder: that needs no SimpleITK, and no path
has to survive its command line. One thread and a fixed seed make Greedy repeat itself.
"""

import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from enum import StrEnum
from pathlib import Path

import nibabel as nib
import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.findings import InputError, MachineError
from ml_core.preprocess.images import RAS_TO_LPS, Image, apply_affine, smooth_image
from ml_core.preprocess.niimath import run_niimath
from ml_core.preprocess.warp import Warp

BIAS_GRID_MM = 8
BIAS_SPLINE_MM = 200


class Metric(StrEnum):
    MUTUAL_INFORMATION = "NMI"  # between any two contrasts
    LOCAL_CORRELATION = "WNCC 2x2x2"  # within one contrast, whatever the shading


class RegistrationFailed(InputError):
    """The images could not be brought together."""


def correct_bias_field(image: Image, mask: Mask) -> Image:
    """Divide the image by N4's estimate of the coil's shading, fitted within `mask`."""
    mask = mask & (image.voxels > 0)
    if not mask.any() or not np.ptp(image.voxels[mask]):
        return image
    shrink = max(round(BIAS_GRID_MM / image.voxel_mm.mean()), 1)
    operation = (
        f"-n4 -mask mask.nii -shrink {shrink} -iter 30x30x30 -convergence 1e-6 "
        f"-bspline {BIAS_SPLINE_MM} -field field.nii"
    )
    return image.with_voxels(image.voxels / run_niimath(image, operation, "field", mask=mask))


def fit_linear(
    fixed: Image,
    moving: Image,
    region: Mask,
    start: Floats,
    metric: Metric,
    iterations: tuple[int, ...],
    *,
    rigid: bool = False,
) -> Floats:
    """Estimate the matrix from `fixed` to `moving`, within `region` of the fixed image.

    Both lie on upright grids. `iterations` go from coarse to fine, each level twice as fine.
    """
    with _workspace(fixed=fixed, moving=moving, region=fixed.with_voxels(region)):
        np.savetxt("start.mat", start)
        freedoms = 6 if rigid else 12
        _greedy(metric, iterations, f"-a -dof {freedoms} -jitter 0 -ia start.mat -o found.mat")
        return _finite(np.loadtxt("found.mat").reshape(4, 4))


def fit_warp(
    fixed: Image,
    moving: Image,
    region: Mask,
    matrix: Floats,
    metric: Metric,
    iterations: tuple[int, ...],
    stiffness_mm: float,
) -> Warp:
    """Estimate a diffeomorphism before `matrix`, driven by `region` of the upright, fixed image."""
    blur = np.sqrt(np.maximum(fixed.voxel_mm.mean() ** 2 - moving.voxel_mm**2, 0))
    placed = moving.with_voxels(smooth_image(moving, blur)).at(apply_affine(matrix, fixed.points()))
    with _workspace(
        fixed=fixed, moving=fixed.with_voxels(placed), region=fixed.with_voxels(region)
    ):
        steps = f"-s {stiffness_mm / fixed.voxel_mm.mean():.3f}vox 0.6vox -e 0.7"
        _greedy(metric, iterations, f"{steps} -wp 0 -o forward.nii")
        forward = _finite(_read("forward.nii")[:, :, :, 0] * RAS_TO_LPS)
    return Warp(matrix, _components(forward, fixed))


def _greedy(metric: Metric, iterations: tuple[int, ...], options: str) -> None:
    from picsl_greedy import GreedyFloat3D

    common = "-i fixed.nii moving.nii -gm region.nii -threads 1 -seed 1 -V 0"
    levels = "x".join(map(str, iterations))
    GreedyFloat3D().execute(f"{common} -m {metric} -n {levels} {options}")


@contextmanager
def _workspace(**images: Image) -> Iterator[None]:
    """Work in a folder that holds each image under its name.

    Images that do not match give a poor fit and never an exception, so any is the machine's fault.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        for name, image in images.items():
            nib.Nifti1Image(image.voxels.astype(np.float32), image.affine).to_filename(
                f"{name}.nii"
            )
        try:
            yield
        except (RuntimeError, ValueError) as error:
            raise MachineError(
                "Registration stopped, as it does when the temporary folder's disk is full."
            ) from error


def _read(name: str) -> Floats:
    return np.asarray(nib.Nifti1Image.from_bytes(Path(name).read_bytes()).dataobj, np.float32)


def _finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise RegistrationFailed("Registration failed: it found nothing to align.")
    return values


def _components(field: Floats, grid: Image) -> tuple[Image, ...]:
    return tuple(grid.with_voxels(np.ascontiguousarray(field[..., axis])) for axis in range(3))
