"""Reads a user's atlas: a label image in MNI space, with an optional table of names."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation, ornt_transform
from nibabel.spatialimages import SpatialImage

from ml_core.arrays import Array, Floats
from ml_core.findings import Finding, InputError, info, warning
from ml_core.grids import sample_nearest, shipped_image
from ml_core.io.filenames import stem_of
from ml_core.io.images.formats import open_image
from ml_core.io.images.scan import read_scan
from ml_core.io.tables.cells import Rows, column_key, read_rows
from ml_core.regions import AAL, Atlas
from ml_core.values import path_of

MOST_REGIONS = 5000
_LEAST_IN_BRAIN = 0.7
# Headings, the likeliest first.
_NUMBER_HEADINGS = ("index", "labelid", "roilabel", "id", "roiid", "number", "no", "value", "label")
_NAME_HEADINGS = ("name", "roiname", "labelname", "regionname", "label", "region", "node", "roi")
_WHOLE_NUMBER = re.compile(r"(\d+)(?:[.,]0{0,2})?")
_BACKGROUND = ("background", "unknown", "none")
_LEFT = re.compile(r"(?<![a-z])(left|lh|l)(?![a-z])")
_DEFAULT_MODE = re.compile(r"default|(?<![a-z])dmn", re.IGNORECASE)


def read_atlas(image: Path | str | SpatialImage, names: Path | str | None = None) -> Atlas:
    """Read an atlas whose regions are the labels in an image, in rising order.

    Parameters
    ----------
    image : path or nibabel image
        A 3D image of whole numbers in MNI space, on any grid. Zero is the background.
    names : path, optional
        A table of label numbers and names, or a list with a name for each label. Without it,
        a region is named by its number.

    Returns
    -------
    Atlas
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
    _check_has_regions(labels, path)
    _check_in_mni_space(labels, affine, path)

    file_labels = tuple(map(int, numbers))
    named, findings = _read_names(Path(names), file_labels) if names else ({}, [])
    plain = [named.get(number, str(number)) for number in file_labels]
    repeats = Counter(plain)
    unique = tuple(
        f"{name}_{number}" if repeats[name] > 1 else name
        for name, number in zip(plain, file_labels, strict=True)
    )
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


def _read_labels(image: Path | str | SpatialImage) -> tuple[Array, Floats]:
    """With its axes as the file has them, so that a tie between voxels falls as in nilearn."""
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


def _check_has_regions(labels: Array, path: Path) -> None:
    """A scan stored as integers has whole numbers too, but its neighbours seldom share one."""
    both = (labels[1:] > 0) & (labels[:-1] > 0)
    if 3 * np.sum(both & (labels[1:] == labels[:-1])) < both.sum():
        raise InputError(f"{path.name} is not a label image: its values form no regions.")


def _check_in_mni_space(labels: Array, affine: Floats, path: Path) -> None:
    brain, brain_affine = shipped_image("template", "brain")
    share = np.mean(sample_nearest(brain, brain_affine, labels.shape, affine)[labels > 0] > 0)
    if share < _LEAST_IN_BRAIN:
        raise InputError(
            f"{path.name} is not in MNI space: only {share:.0%} of it lies in the template's brain."
        )


def _read_names(path: Path, labels: tuple[int, ...]) -> tuple[dict[int, str], list[Finding]]:
    rows = [row for row in read_rows(path) if not row[0].startswith("#") or _has_heading(row)]
    table = _numbered_rows(rows, labels, path)
    if table is None:
        return _listed_names(path, labels), []
    if labels[0] - 1 in table and sorted(table) == [label - 1 for label in labels]:
        message = f"{path.name} counts from {labels[0] - 1}, so one was added to its numbers."
        return {number + 1: name for number, name in table.items()}, [info("atlas_names", message)]
    unnamed, absent = [n for n in labels if n not in table], len(table.keys() - {0, *labels})
    # A colour table may list every structure, but an atlas's own numbers its regions 1, 2, 3…
    is_larger_sibling = (
        labels[-1] == len(labels) and 3 * absent > len(table) and labels[-1] + 1 in table
    )
    if 2 * len(unnamed) > len(labels) or is_larger_sibling:
        raise InputError(
            f"{path.name} names {len(table)} labels, and the image has {len(labels)}, of which "
            f"{len(labels) - len(unnamed)} are among them: it belongs to another atlas."
        )
    findings = []
    if unnamed:
        message = f"{path.name} has no name for {len(unnamed)} labels, such as {unnamed[0]}."
        findings.append(warning("atlas_labels_unnamed", message))
    if absent:
        message = f"{absent} labels that {path.name} names are not in the image."
        findings.append(warning("atlas_labels_absent", message))
    return table, findings


def _numbered_rows(rows: Rows, labels: tuple[int, ...], path: Path) -> dict[int, str] | None:
    """Names by label, or None if the rows are not numbered."""
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    numeric = [
        column
        for column in range(width)
        if 2 * sum(_number(row[column]) is not None for row in rows) >= len(rows)
    ]
    top = next((row for row in rows if _has_heading(row) and sum(map(bool, row)) > 1), [])
    keys = [column_key(cell) for cell in top]
    if top:
        rows = rows[rows.index(top) + 1 :]
    textual = [c for c in range(width) if c not in numeric and any(row[c] for row in rows)]
    if not numeric or not textual:
        return None
    # A table may number its rows as well as its labels.
    matches = {c: len({_number(row[c]) for row in rows}.intersection(labels)) for c in numeric}
    complete = [column for column in numeric if matches[column] == len(labels)]
    number_at = _column(keys, _NUMBER_HEADINGS, complete or numeric)
    name_at = _column(keys, _NAME_HEADINGS, textual)
    table: dict[int, str] = {}
    for row in rows:
        number = _number(row[number_at])
        # Without headings, a name may have been split at its spaces.
        words = [row[name_at]] if top else _words_from(row, name_at)
        name = " ".join(words)
        if number is not None and name and table.setdefault(number, name) != name:
            raise InputError(f"{path.name} gives label {number} two names.")
    return table


def _words_from(row: list[str], start: int) -> list[str]:
    words = []
    for cell in row[start:]:
        if not cell or _number(cell) is not None:
            break
        words.append(cell)
    return words


def _listed_names(path: Path, labels: tuple[int, ...]) -> dict[int, str]:
    """A name a line, for the labels in order."""
    rows = [row for row in read_rows(path) if not row[0].startswith("#")]
    headings = [index for index, row in enumerate(rows[:5]) if _has_heading(row)]
    if headings:
        keys, rows = [column_key(cell) for cell in rows[headings[-1]]], rows[headings[-1] + 1 :]
        if len(keys) > 1:
            column = _column(keys, _NAME_HEADINGS, list(range(len(keys))))
            rows = [row[column : column + 1] for row in rows]
    names = [" ".join(filter(None, row)) for row in rows]
    if len(names) == len(labels) + 1 and names[0].casefold() in _BACKGROUND:
        names = names[1:]
    if len(names) == labels[-1]:
        return {label: names[label - 1] for label in labels}
    if len(names) != len(labels):
        raise InputError(
            f"{path.name} lists {len(names)} names, but the image has {len(labels)} labels: "
            "give a column of label numbers beside the names."
        )
    return dict(zip(labels, names, strict=True))


def _has_heading(row: list[str]) -> bool:
    keys = set(map(column_key, row))
    return not keys.isdisjoint(_NUMBER_HEADINGS + _NAME_HEADINGS) and all(
        _number(cell) is None for cell in row
    )


def _column(keys: list[str], headings: tuple[str, ...], candidates: list[int]) -> int:
    """The candidate with the likeliest heading, or else the first."""
    headed = (c for heading in headings for c in candidates if keys[c : c + 1] == [heading])
    return next(headed, candidates[0])


def _number(cell: str) -> int | None:
    return int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(cell)) else None


def _pairs(names: tuple[str, ...]) -> tuple[tuple[int, int], ...]:
    """Regions whose names differ only in their side."""
    index_of = {name.casefold(): index for index, name in enumerate(names)}
    right = {"left": "right", "lh": "rh", "l": "r"}
    twins = {
        index: _LEFT.sub(lambda side: right[side[0]], name) for name, index in index_of.items()
    }
    return tuple(
        (index, index_of[twin])
        for index, twin in twins.items()
        if index_of.get(twin, index) != index
    )


def _is_default_mode(name: str) -> bool:
    return bool(_DEFAULT_MODE.search(name)) or name in {AAL.names[i] for i in AAL.default_mode}
