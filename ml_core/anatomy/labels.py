"""MindSnap's classes as FreeSurfer's labels, and the volumes that they add up to."""

from functools import cache

import numpy as np
from scipy import ndimage, spatial

from ml_core.anatomy.calibration import HULL
from ml_core.anatomy.structures import BRAIN, HIPPOCAMPUS, LATERAL_VENTRICLES, TEMPORAL_HORNS
from ml_core.arrays import Array, Mask
from ml_core.files import RESOURCES
from ml_core.io.morphometry.names import measure_name

BRAIN_STEM = 16
WHITE_MATTER = (2, 41)
FLUID = (4, 5, 14, 15, 24, 43, 44)
_HORN_REACH_MM = 6
_NUCLEI = (10, 11, 12, 13, 17, 18, 26, 28, 49, 50, 51, 52, 53, 54, 58, 60)
_ISLAND_SHARE = 0.1  # of the main part; a shrunken hippocampus may be in two large ones


@cache
def label_names() -> dict[int, str]:
    """Return FreeSurfer's number and name of each class, in the network's order."""
    lines = (RESOURCES / "mindsnap" / "labels.tsv").read_text("utf-8").splitlines()[1:]
    return {int(number): name for number, name in map(str.split, lines)}


def as_labels(classes: Array) -> Array:
    return np.array(list(label_names()), np.int16)[classes]


def class_of(label: int) -> int:
    return list(label_names()).index(label)


def remove_islands(labels: Array) -> None:
    """Unlabel, in place, the specks of a deep nucleus that lie apart from it."""
    boxes = ndimage.find_objects(labels, max(_NUCLEI))
    for label in _NUCLEI:
        if box := boxes[label - 1]:
            parts, _ = ndimage.label(labels[box] == label, np.ones((3, 3, 3)))
            sizes = np.bincount(parts.ravel())
            labels[box][(parts > 0) & (sizes < _ISLAND_SHARE * sizes[1:].max())[parts]] = 0


def largest_part(mask: Mask) -> Mask:
    parts, count = ndimage.label(mask)
    if count < 2:
        return mask
    return np.asarray(parts == 1 + np.bincount(parts[mask])[1:].argmax())


def complete_temporal_horns(image: Array, labels: Array) -> dict[str, float]:
    """Grow each horn, in `labels`, into the fluid beside it. Returns its voxels of fluid.

    MindSnap leaves most of a wide horn unlabelled, and takes grey voxels into a narrow one, which
    would hide atrophy. So a voxel counts by how dark it is.
    """
    hippocampi, ventricles = (np.isin(labels, s.labels) for s in (HIPPOCAMPUS, LATERAL_VENTRICLES))
    if not (hippocampi.any() and ventricles.any()):
        return {}
    grey, fluid = float(np.median(image[hippocampi])), float(np.percentile(image[ventricles], 25))
    share = np.clip((np.float32(grey) - image) / np.float32(max(grey - fluid, 1)), 0, 1)
    dark, voxels = share > 0.5, {}
    for side, label in zip(("left", "right"), TEMPORAL_HORNS.labels, strict=True):
        horn = labels == label
        room = dark & (horn | (labels == 0))
        horn |= ndimage.binary_dilation(horn & dark, iterations=_HORN_REACH_MM, mask=room)
        labels[horn] = label
        voxels[f"{side}-{TEMPORAL_HORNS.measure}"] = float(share[horn].sum())
    return voxels


def count_voxels(labels: Array) -> dict[str, float]:
    """Count each structure under its name in `Morphometry.measures`, and the hull."""
    counts = np.bincount(labels.ravel(), minlength=max(label_names()) + 1)
    volumes = {"left-cerebral-cortex": 0.0, "right-cerebral-cortex": 0.0}
    for number, name in label_names().items():
        if name.startswith("ctx-"):
            _, hemisphere, region = name.split("-")
            volumes[f"{hemisphere}_{region}_volume"] = counts[number]
            volumes[f"{'left' if hemisphere == 'lh' else 'right'}-cerebral-cortex"] += counts[
                number
            ]
        elif measure := measure_name(name):
            volumes[measure] = counts[number]
    # How much of the stem an image holds depends on where the neck was cut.
    brain = (labels > 0) & (labels != BRAIN_STEM)
    volumes[HULL] = _hull_voxels(brain)
    volumes[BRAIN.measure] = np.count_nonzero(brain) - counts[list(FLUID)].sum()
    return {name: float(volume) for name, volume in volumes.items()}


def _hull_voxels(mask: Mask) -> float:
    rows = np.argwhere(mask.any(axis=2))
    lines = mask[rows[:, 0], rows[:, 1]]
    ends = lines.argmax(axis=1), mask.shape[2] - 1 - lines[:, ::-1].argmax(axis=1)
    try:
        return float(spatial.ConvexHull(np.vstack([np.c_[rows, end] for end in ends])).volume)
    except (spatial.QhullError, ValueError):  # nothing, or a flat speck
        return 0.0
