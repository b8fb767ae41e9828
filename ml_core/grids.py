"""The images that ship with the program, and nearest-voxel sampling between grids."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from ml_core.arrays import Array, Floats, Integers
from ml_core.files import RESOURCES

if TYPE_CHECKING:
    from nibabel import Nifti1Image


@cache
def shipped_image(folder: str, name: str) -> tuple[Array, Floats]:
    """Read-only voxels and their affine."""
    import nibabel as nib

    image = nib.Nifti1Image.from_filename(RESOURCES / folder / f"{name}.nii.gz")
    voxels = np.asarray(image.dataobj)
    voxels.flags.writeable = False
    return voxels, np.asarray(image.affine)


def nifti_image(
    voxels: Array, affine: Floats, tr: float | None = None, space: str = "aligned"
) -> Nifti1Image:
    """Make an image in millimetres and seconds, with both of its forms set."""
    import nibabel as nib

    image = nib.Nifti1Image(voxels, affine)
    image.set_sform(affine, space)
    image.set_qform(affine, space)
    image.header.set_xyzt_units("mm", "sec")
    if voxels.ndim == 4:
        image.header["pixdim"][4] = tr or 0
    return image


def sample_nearest(
    volume: Array, affine: Floats, shape: tuple[int, ...], target_affine: Floats
) -> Array:
    """`volume` on another grid, by nearest voxel; zero outside it."""
    to_source = np.linalg.inv(affine) @ target_affine
    grid = np.ogrid[: shape[0], : shape[1], : shape[2]]
    inside = np.ones(shape[:3], dtype=bool)
    indices = []
    for row, size in zip(to_source[:3], volume.shape, strict=True):
        position = sum(step * axis for step, axis in zip(row, grid, strict=False) if step)
        index = _nearest(position + row[3])
        inside &= (index >= 0) & (index < size)
        indices.append(np.clip(index, 0, size - 1))
    return np.where(inside, volume[tuple(indices)], volume.dtype.type(0))


def _nearest(position: Floats) -> Integers:
    # The nudge sends exact ties the same way whichever order the file stored its axes in.
    return np.asarray(np.floor(position + 0.5 + 1e-4), dtype=np.intp)
