"""ANTs, in terms of our images and matrices. Import this only in a child process.

Images here lie on upright grids (see `coarsened`). ANTs is given RAS coordinates as if they were
its own LPS, which it cannot tell apart, so no sign needs changing on the way back.
"""

import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, Literal

import ants
import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.findings import InputError
from ml_core.preprocess.images import Image, Warp, apply_affine

BIAS_GRID_MM = 8
BIAS_SPLINE_MM = 200


class RegistrationFailed(InputError):
    """The images could not be brought together."""


def to_ants(voxels: Floats | Mask, affine: Floats) -> Any:
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    return ants.from_numpy(
        np.ascontiguousarray(voxels, np.float32),
        origin=affine[:3, 3].tolist(),
        spacing=spacing.tolist(),
        direction=affine[:3, :3] / spacing,
    )


def correct_bias_field(image: Image, mask: Mask) -> Image:
    """Divided by N4's estimate of the coil's shading, fitted within `mask`."""
    field = ants.n4_bias_field_correction(
        to_ants(image.voxels, image.affine),
        to_ants(mask & (image.voxels > 0), image.affine),
        shrink_factor=max(round(BIAS_GRID_MM / image.voxel_mm.mean()), 1),
        convergence={"iters": [30, 30, 30], "tol": 1e-6},
        spline_param=BIAS_SPLINE_MM,
        return_bias_field=True,
    )
    return image.with_voxels(image.voxels / field.numpy())


def fit_linear(
    fixed: Image,
    moving: Image,
    in_view: Mask,
    start: Floats,
    kind: Literal["Rigid", "Affine"],
    region: Mask | None = None,
) -> Floats:
    """The matrix from `fixed` to `moving` with the most mutual information.

    Only what is `in_view` of the moving grid counts, and only `region` of the fixed one.
    """
    with _workspace():
        transform = ants.create_ants_transform(matrix=start[:3, :3], translation=start[:3, 3])
        ants.write_transform(transform, "start.mat")
        result = ants.registration(
            to_ants(fixed.voxels, fixed.affine),
            to_ants(moving.voxels, moving.affine),
            kind,
            initial_transform="start.mat",
            outprefix="fit",
            mask=None if region is None else to_ants(region, fixed.affine),
            moving_mask=to_ants(in_view, moving.affine),
            mask_all_stages=True,
            aff_iterations=(200, 60),
            aff_shrink_factors=(4, 2),
            aff_smoothing_sigmas=(2, 1),
            aff_random_sampling_rate=0.25,
        )
        found = ants.read_transform(result["fwdtransforms"][0])
    matrix = np.eye(4)
    matrix[:3, :3] = found.parameters[:9].reshape(3, 3)
    centre = found.fixed_parameters
    matrix[:3, 3] = found.parameters[9:] + centre - matrix[:3, :3] @ centre
    return matrix


def fit_warp(
    fixed: Image, moving: Image, matrix: Floats, region: Mask, iterations: tuple[int, ...]
) -> Warp:
    """SyN after `matrix`, driven by `region` of the fixed grid; `iterations` go coarse to fine."""
    with _workspace():
        ants.registration(
            to_ants(fixed.voxels, fixed.affine),
            to_ants(moving.at(apply_affine(matrix, fixed.points())), fixed.affine),
            "SyNOnly",
            outprefix="fit",
            mask=to_ants(region, fixed.affine),
            reg_iterations=iterations,
        )
        forward, backward = (
            ants.image_read(str(next(Path().glob(f"fit?{name}.nii.gz")))).numpy()
            for name in ("Warp", "InverseWarp")
        )
    return Warp(matrix, _components(forward, fixed), _components(backward, fixed))


@contextmanager
def _workspace() -> Iterator[None]:
    """An empty working folder: ANTs misreads commas and brackets in a path, so it is given none."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        try:
            yield
        except RuntimeError as error:
            raise RegistrationFailed("Registration failed: it found nothing to align.") from error


def _components(field: Floats, grid: Image) -> tuple[Image, ...]:
    return tuple(grid.with_voxels(np.ascontiguousarray(field[..., axis])) for axis in range(3))
