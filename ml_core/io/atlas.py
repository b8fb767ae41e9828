"""Reads a user's atlas: a label image in MNI space, with an optional table of names."""

import re
from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation, ornt_transform
from nibabel.spatialimages import SpatialImage

from ml_core.arrays import Array, Floats
from ml_core.findings import Finding, InputError
from ml_core.io.atlas_names import names_in_order, read_names
from ml_core.io.atlas_space import LEFT, check_regions, check_sides, check_space
from ml_core.io.filenames import stem_of
from ml_core.io.images.formats import open_image
from ml_core.io.images.scan import read_scan
from ml_core.regions import AAL, Atlas
from ml_core.values import path_of

MOST_REGIONS = 5000
_DEFAULT_MODE = re.compile(r"default|(?<![a-z])dmn", re.IGNORECASE)


def read_atlas(
    image: Path | str | SpatialImage, names: Path | str | Sequence[str] | None = None
) -> Atlas:
    """Read an atlas whose regions are the labels in an image, in rising order.

    Parameters
    ----------
    image : path or nibabel image
        A 3D image of whole numbers in MNI space, on any grid. Zero is the background.
    names : path or sequence of str, optional
        A table of label numbers and names, or a list with a name for each label. Without it,
        a region is named by its number.

    Returns
    -------
    Atlas

    Raises
    ------
    InputError
        If the image is mirrored, shifted, interpolated or in another space, or the names do not
        fit it.
    """
    path = path_of(image)
    voxels, affine = _read_labels(image)
    numbers = np.unique(voxels[voxels > 0])
    if not 0 < len(numbers) <= MOST_REGIONS:
        raise InputError(
            f"{path.name} holds {len(numbers):,} labels, and an atlas has 1 to {MOST_REGIONS:,}."
        )
    labels = np.searchsorted(numbers, voxels, side="right").astype(np.uint16)
    labels.flags.writeable = False
    check_regions(labels, path.name)
    check_space(labels, affine, path.name)

    file_labels = tuple(map(int, numbers))
    named: dict[int, str] = {}
    findings: list[Finding] = []
    if isinstance(names, str | PathLike):
        named, findings = read_names(Path(names), file_labels)
    elif names is not None:
        named = names_in_order(list(map(str, names)), file_labels, "The sequence")
    plain = [" ".join(named.get(number, str(number)).split()) for number in file_labels]
    repeats = Counter(plain)
    unique = tuple(
        f"{name}_{number}" if repeats[name] > 1 else name
        for name, number in zip(plain, file_labels, strict=True)
    )
    check_sides(unique, labels, affine, path.name)
    titles = {name: f"Region {name}" if name.isdecimal() else name for name in unique}
    titles |= {n: title for n, title in zip(AAL.names, AAL.titles, strict=True) if n in titles}
    return Atlas(
        stem_of(path),
        unique,
        tuple(titles.values()),
        image=lambda: (labels, affine),
        pairs=_pairs(unique),
        default_mode=tuple(index for index, name in enumerate(unique) if _is_default_mode(name)),
        file_labels=file_labels,
        findings=tuple(findings),
    )


def as_atlas(atlas: Atlas | Path | str | SpatialImage) -> Atlas:
    """Read a label image, unless it is an atlas already or the name "aal"."""
    if isinstance(atlas, Atlas):
        return atlas
    if not isinstance(atlas, str | PathLike | SpatialImage):
        kind = type(atlas).__name__
        raise TypeError(f"An atlas is a path, a nibabel image or an Atlas, not {kind}.")
    return AAL if str(atlas).lower() == "aal" else read_atlas(atlas)


def _read_labels(image: Path | str | SpatialImage) -> tuple[Array, Floats]:
    """Read the labels in the file's own axis order, so that ties fall as in nilearn."""
    scan, path = read_scan(image), path_of(image)
    if scan.volume_count > 1:
        raise InputError(f"{path.name} has {scan.volume_count} volumes, and an atlas is one.")
    if not scan.sides_known:
        raise InputError(f"{path.name} does not record which side is left, as an atlas must.")
    values = np.nan_to_num(scan.stored[..., 0] * np.float64(scan.slope) + scan.intercept)
    whole = np.rint(values)
    if whole.min() < 0 or np.abs(values - whole).max() > 0.05:  # a scale factor leaves a little
        raise InputError(
            f"{path.name} is not a label image: it holds fractions or negative numbers."
        )
    stored = image if isinstance(image, SpatialImage) else open_image(path)
    turns = ornt_transform(io_orientation(scan.affine), io_orientation(stored.affine))
    return apply_orientation(whole, turns), scan.affine @ inv_ornt_aff(turns, whole.shape)


def _pairs(names: tuple[str, ...]) -> tuple[tuple[int, int], ...]:
    """Pair the regions whose names differ only in their side."""
    index_of = {name.casefold(): index for index, name in enumerate(names)}
    right = {"left": "right", "lh": "rh", "l": "r"}
    twins = {index: LEFT.sub(lambda side: right[side[0]], name) for name, index in index_of.items()}
    return tuple(
        (index, index_of[twin])
        for index, twin in twins.items()
        if index_of.get(twin, index) != index
    )


def _is_default_mode(name: str) -> bool:
    return bool(_DEFAULT_MODE.search(name)) or name in {AAL.names[i] for i in AAL.default_mode}
