"""The MNI template, its tissue maps and the AAL atlas, on any grid."""

from functools import cache

import nibabel as nib
import numpy as np

import resources
from ml_core.arrays import Array, Floats, Integers
from ml_core.regions import REGION_COUNT
from ml_core.values import Scan


@cache
def _image(folder: str, name: str) -> tuple[Array, Floats]:
    image = nib.Nifti1Image.from_filename(resources.ROOT / folder / f"{name}.nii.gz")
    voxels = np.asarray(image.dataobj)
    voxels.flags.writeable = False
    return voxels, np.asarray(image.affine)


def template() -> Scan:
    """The skull-stripped 2 mm T1 template (ICBM 2009a symmetric), from 0 to 255."""
    voxels, affine = _image("template", "t1")
    return Scan("MNI template", voxels[..., None], affine)


@cache
def tissue_maps() -> tuple[Floats, Floats, Floats, Floats]:
    """Shares of grey matter, white matter, CSF and brain on the template's grid."""
    grey, white, brain = (
        _image("template", name)[0] / np.float32(255) for name in ("grey", "white", "brain")
    )
    return grey, white, np.clip(brain - grey - white, 0, 1), brain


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


def labels_on(shape: tuple[int, ...], affine: Floats) -> Array:
    """Each voxel's AAL number (a region's index plus one), or 0."""
    return sample_nearest(*_image("atlas", "aal"), shape, affine)


def region_at(mm: Floats | tuple[float, float, float]) -> int | None:
    """The index of the region at these MNI coordinates."""
    point = np.eye(4)
    point[:3, 3] = mm
    number = int(labels_on((1, 1, 1), point).item())
    return number - 1 if number else None


@cache
def _region_voxels() -> list[Floats]:
    scan = template()
    labels = labels_on(scan.grid_shape, scan.affine)
    voxels = np.argwhere(labels)
    numbers = labels[tuple(voxels.T)]
    mm = voxels @ scan.affine[:3, :3].T + scan.affine[:3, 3]
    return [mm[numbers == index + 1] for index in range(REGION_COUNT)]


@cache
def region_centres() -> Floats:
    """For each region, the point inside it that lies nearest to its centre of mass."""
    return np.array(
        [mm[np.linalg.norm(mm - mm.mean(axis=0), axis=1).argmin()] for mm in _region_voxels()]
    )


@cache
def region_volumes_mm3() -> Floats:
    return np.array([len(mm) * template().voxel_mm.prod() for mm in _region_voxels()])
