"""A folder of numbered 3D volumes, as SPM and fslsplit leave them, read as one series."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median_low

import numpy as np

from ml_core.arrays import Array
from ml_core.findings import Finding, InputError, Topic, info, warning
from ml_core.io.access import check_voxel_limit, folder_entries
from ml_core.io.filenames import full_path, image_names
from ml_core.io.images.formats import open_image
from ml_core.io.images.source import ImageSource
from ml_core.io.images.timing import TimeStep
from ml_core.progress import Progress

_NUMBER = re.compile(r"[0-9]+")
_NAMES_A_PERSON = re.compile(r"(sub|subj|subject|patient|participant)[-_ ]?$", re.IGNORECASE)
_ANATOMY = re.compile(r"t[12]w|mprage|anat|^t1", re.IGNORECASE)
_REALIGNED_MM = 20.0  # SPM records head motion by rewriting each volume's affine


def numbered_runs(folder: Path) -> dict[str, dict[int, Path]]:
    """Each run of numbered volumes, under a name such as `vol*.nii`, in numeric order."""
    alike = defaultdict(list)
    for name in image_names([entry.name for entry in folder_entries(folder)]):
        if _NUMBER.search(name) and not _ANATOMY.search(name):
            alike[tuple(_NUMBER.split(name))].append(name)
    runs = {
        label: {number: folder / name for number, name in sorted(numbered)}
        for words, names in alike.items()
        for label, numbered in _split_by_counter(words, names).items()
    }
    return {label: files for label, files in runs.items() if _is_run(files)}


def _split_by_counter(words: Sequence[str], names: list[str]) -> dict[str, list[tuple[int, str]]]:
    """The number that takes the most values counts volumes; the others tell runs apart."""
    numbers = [_NUMBER.findall(name) for name in names]
    variety = [
        0 if _NAMES_A_PERSON.search(word) else len(set(column))
        for word, column in zip(words, zip(*numbers, strict=True), strict=False)
    ]
    last = max(range(len(variety)), key=lambda place: (variety[place], place))
    if variety[last] < 2:
        return {}
    # SPM's DICOM import writes the count twice.
    counts = [
        len({(row[place], row[last]) for row in numbers}) == size == variety[last]
        for place, size in enumerate(variety)
    ]
    runs = defaultdict(list)
    for name, row in zip(names, numbers, strict=True):
        shown = ["*" if counter else number for number, counter in zip(row, counts, strict=True)]
        label = "".join(word + number for word, number in zip(words, [*shown, ""], strict=True))
        runs[label].append((int(row[last]), name))
    return runs


def _is_run(files: dict[int, Path]) -> bool:
    """Evenly numbered single volumes. Scattered numbers are people's ids."""
    steps = [later - earlier for earlier, later in pairwise(files)]
    if not steps or (len(steps) < 5 and min(steps) > 1):
        return False
    if steps.count(min(steps)) < 0.75 * len(steps):
        return False
    for file in list(files.values())[:3]:
        try:
            return open_image(file).volume_count == 1
        except InputError:
            continue  # it gets its sentence when it is read
    return False


def open_volumes(folder: Path, files: dict[int, Path], progress: Progress) -> ImageSource:
    paths = list(files.values())
    parts = [open_image(path) for path in progress.each(paths, "Reading headers")]
    first = parts[0]
    for part in parts:
        moved = np.abs(part.affine - first.affine)
        turned = moved[:3, :3].max() > 0.5 * np.abs(first.affine[:3, :3]).max()
        if (
            (part.grid, part.volume_count) != (first.grid, 1)
            or turned
            or moved.max() > _REALIGNED_MM
        ):
            raise InputError(
                f"{part.name} is not a single volume on the grid of {first.name}, "
                "so the folder is not one series."
            )
    message = f"Joined {len(parts)} volumes, {paths[0].name} to {paths[-1].name}, in numeric order."
    source = replace(
        first,
        name=full_path(folder).name,
        volume_count=len(parts),
        fill=partial(_fill, parts, False),
        time_step=_shared_step(parts),
        findings=(*first.findings, info("volumes_joined", message), *_gaps(list(files))),
    )
    if len({(part.dtype, part.slope, part.intercept) for part in parts}) > 1:
        fill = partial(_fill, parts, True)
        source = replace(source, dtype=np.dtype(np.float32), slope=1.0, intercept=0.0, fill=fill)
    check_voxel_limit(source.name, source.volume_bytes * source.volume_count)
    return source


def _shared_step(parts: list[ImageSource]) -> TimeStep:
    """fslsplit leaves the TR in each volume. Most other programs leave a 1 with no meaning."""
    steps = {part.time_step for part in parts}
    step = steps.pop()
    return TimeStep() if steps or step.value == 1 or step.unit == "unknown" else step


def _gaps(numbers: list[int]) -> list[Finding]:
    step = median_low(later - earlier for earlier, later in pairwise(numbers))
    gaps = [earlier for earlier, later in pairwise(numbers) if later - earlier > step]
    if not gaps:
        return []
    message = f"The numbering skips after volume {gaps[0]}, so later times may be too early."
    return [warning("volumes_missing", message, Topic.RUN)]


def _fill(parts: list[ImageSource], rescale: bool, volumes: Iterable[Array]) -> Iterator[Array]:
    for part, volume in zip(parts, volumes, strict=False):
        (stored,) = part.fill(part.empty_volumes(1))
        volume[...] = stored * part.slope + part.intercept if rescale else stored
        yield volume
