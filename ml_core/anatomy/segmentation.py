"""A T1's labels and calibrated volumes, made once for each image."""

import json
import threading
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

from ml_core import cache
from ml_core.anatomy import checks
from ml_core.anatomy.alignment import hippocampal_turn
from ml_core.anatomy.asymmetry import measure_asymmetry, one_sided_findings
from ml_core.anatomy.calibration import calibrate, shipped_lines
from ml_core.anatomy.conform import Conformed, as_ras, conform, normalise_intensity, widened
from ml_core.anatomy.labels import (
    BRAIN_STEM,
    as_labels,
    class_of,
    complete_temporal_horns,
    count_voxels,
    largest_part,
    remove_islands,
)
from ml_core.anatomy.structures import Structure
from ml_core.arrays import Array, Box, Floats, Mask
from ml_core.files import written_atomically
from ml_core.findings import Finding, InputError, Level, info, warning
from ml_core.grids import sample_nearest
from ml_core.io.access import check_free_memory
from ml_core.io.morphometry.visits import person_and_visit
from ml_core.progress import SILENT, Progress
from ml_core.values import Morphometry, Program, Scan

FORMAT_VERSION = 4  # of the cache; raise it when the labels or their measures change
MEMORY_BYTES = 2 * 2**30  # enough for a usual brain
_BYTES_A_VOXEL = 2 * 24 * 4  # of the box: two copies of the network's channels
_FILE = "labels.npz"
_TISSUE = 40  # of 255
_HEAD_TO_BRAIN = 1.5  # the least that a scalp, face and neck add
_MARGIN = 4  # voxels around the brain
_WIDER_BOX = 20  # voxels
_LABELLING = threading.Lock()  # one T1 at a time, since each takes every core and much memory

Point = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A T1 with its labels, which are ours or those of a FreeSurfer folder."""

    t1: Scan
    labels: Scan  # FreeSurfer's numbers, on a grid of their own
    morphometry: Morphometry | None = None  # what we measured; None if a check failed
    findings: tuple[Finding, ...] = ()

    def place_of(self, structure: Structure, side: int = 0) -> Point | None:
        """Return the millimetres of a voxel in the middle of its left (0) or right (1) part."""
        labels = structure.labels
        if structure.paired:
            labels = labels[side::2]
        voxels = np.argwhere(np.isin(self._coarse, labels))
        if not len(voxels):
            return None
        nearest = voxels[np.square(voxels - np.median(voxels, axis=0)).sum(axis=1).argmin()]
        x, y, z, _ = (self.labels.affine @ [*2 * nearest, 1]).tolist()
        return x, y, z

    def brain(self) -> Scan:
        """Return the T1 on the labels' grid, with nothing outside the brain, and so no face."""
        t1, labels = self.t1, self.labels
        voxels = sample_nearest(t1.volume(0), t1.affine, labels.grid_shape, labels.affine)
        inside = ndimage.maximum_filter(labels.stored[..., 0] > 0, 3)
        for axis in range(3):  # the fluid between its parts
            inside = ndimage.minimum_filter1d(ndimage.maximum_filter1d(inside, 15, axis), 15, axis)
        return replace(labels, stored=(voxels * inside)[..., None], sides_known=t1.sides_known)

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write the labels as NIfTI, voxel for voxel on the T1 as its file stores it."""
        t1, labels = self.t1, self.labels
        on_t1 = sample_nearest(labels.stored[..., 0], labels.affine, t1.grid_shape, t1.affine)
        flips = np.sign(t1.stored.strides[:3])  # a scan is a view of the file's order
        image = nib.Nifti1Image(on_t1.astype(np.int16), t1.affine)
        image = image.as_reoriented(np.c_[np.argsort(t1.file_axes), flips])
        image.header.set_intent("label")
        image.header.set_xyzt_units("mm")
        with written_atomically(path, overwrite=overwrite) as scratch:
            image.to_filename(scratch)

    @cached_property
    def hippocampal_turn(self) -> Floats | None:
        return hippocampal_turn(self.labels)

    @cached_property
    def _coarse(self) -> Array:
        return np.ascontiguousarray(self.labels.stored[::2, ::2, ::2, 0])


def segment(t1: Scan, progress: Progress = SILENT) -> Segmentation:
    """Label a whole head or a stripped brain. Raises `InputError` for what is plainly no T1."""
    stored, findings = _cached(t1, progress)
    measures = json.loads(str(stored["measures"]))
    findings = [*checks.judge(measures["quality"], measures["volumes"]), *findings]
    findings += one_sided_findings(measures["quality"], sides_known=t1.sides_known)
    if tilt := measures["tilt_degrees"]:
        findings.append(info("t1_straightened", f"The T1's head was straightened by {tilt:.0f}°."))
    image = Scan(t1.name, stored["labels"][..., None], stored["affine"], sides_known=t1.sides_known)
    found = Segmentation(t1, image, None, tuple(findings))
    if any(finding.level is Level.ERROR for finding in findings):
        return found
    lines = shipped_lines()
    morphometry = Morphometry(
        t1.name,
        calibrate(measures["volumes"], lines, has_skull=measures["has_skull"]),
        program=Program.MINDSNAP,
        visit=person_and_visit(t1.name)[1],
        errors={name: line.error for name, line in lines.items()},
    )
    return replace(found, morphometry=morphometry)


def raw_volumes(t1: Scan, progress: Progress = SILENT) -> dict[str, float] | None:
    """Return the uncalibrated volumes in mm³, with `has_skull`; or None if a check fails."""
    measures = json.loads(str(_cached(t1, progress)[0]["measures"]))
    findings = checks.judge(measures["quality"], measures["volumes"])
    if any(finding.level is Level.ERROR for finding in findings):
        return None
    return {**measures["volumes"], "has_skull": measures["has_skull"]}


def _cached(t1: Scan, progress: Progress) -> tuple[Mapping[str, Array], list[Finding]]:
    """The cache holds labels and numbers only, so neither a face nor a name."""
    from ml_core.preprocess.request import scan_digest

    checks.check_image(t1)
    key = f"{scan_digest(t1, progress)[:32]}-{FORMAT_VERSION}"
    try:
        with (cache.entry("anatomy", key) / _FILE).open("rb") as file, np.load(file) as stored:
            return {name: stored[name] for name in ("labels", "affine", "measures")}, []
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
        pass  # absent or damaged
    made = _label(t1, progress)
    try:
        folder = cache.new_entry("anatomy", key)
        with written_atomically(folder / _FILE, overwrite=True) as scratch:
            np.savez_compressed(scratch, allow_pickle=False, **made)
        cache.keep(folder)
    except (InputError, OSError):
        message = "The cache could not be written, so this T1 will be segmented anew next time."
        return made, [warning("t1_not_cached", message)]
    return made, []


def _label(t1: Scan, progress: Progress) -> dict[str, Array]:
    while not _LABELLING.acquire(timeout=0.1):
        progress(0, "Waiting for another T1")
    try:
        check_free_memory("Segmenting the T1", MEMORY_BYTES)
        progress(0, "Straightening the T1")
        head = conform(t1)
        if not head.cube.any():
            raise InputError(f"{t1.name} is blank.")
        classes, probabilities = _predict(head, progress.part(0.1, 0.92))
        progress(0.93, "Checking the segmentation")
        return _measure(head, classes, probabilities)
    finally:
        _LABELLING.release()


def _predict(head: Conformed, progress: Progress) -> tuple[Array, Array]:
    """Label the brain, and do so again in a wider box if it reaches the edge of the first."""
    from ml_core.anatomy import mindsnap

    cube, box = normalise_intensity(head.cube), head.box
    while True:
        check_free_memory("Segmenting the T1", MEMORY_BYTES // 4 + _BYTES_A_VOXEL * cube[box].size)
        classes, probabilities = mindsnap.predict(cube, box, progress)
        classes *= largest_part(classes > 0)
        # The brain stem leaves any box, and is not measured.
        needed = widened(_box_around((classes > 0) & (classes != class_of(BRAIN_STEM))), 1)
        pairs = list(zip(box, needed, strict=True))
        if not classes.any() or all(a.start <= b.start and b.stop <= a.stop for a, b in pairs):
            return classes, probabilities
        wider = zip(box, widened(needed, _WIDER_BOX), strict=True)
        box = tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in wider)


def _box_around(mask: Mask) -> Box:
    [box] = ndimage.find_objects(mask.view(np.uint8)) or [(slice(0, 1),) * 3]
    return tuple(box)


def _measure(head: Conformed, classes: Array, probabilities: Array) -> dict[str, Array]:
    box = widened(_box_around(classes > 0), _MARGIN)
    image, labels = head.cube[box], as_labels(classes[box])
    affine = head.affine @ nib.affines.from_matvec(np.eye(3), [each.start for each in box])
    remove_islands(labels)
    quality = checks.measure_quality(image, labels, probabilities[box], head.scan_axes)
    quality |= measure_asymmetry(as_ras(image, affine)[0], as_ras(labels, affine)[0])
    horns, voxel_mm3 = complete_temporal_horns(image, labels), abs(float(np.linalg.det(affine)))
    volumes = {name: n * voxel_mm3 for name, n in (count_voxels(labels) | horns).items()}
    tissue = np.count_nonzero(head.cube > _TISSUE)
    measures = {
        "volumes": volumes,
        "quality": quality,
        "has_skull": bool(tissue > _HEAD_TO_BRAIN * np.count_nonzero(labels)),
        "tilt_degrees": head.tilt_degrees,
    }
    labels, affine = as_ras(labels, affine)
    return {"labels": labels, "affine": affine, "measures": np.array(json.dumps(measures))}
