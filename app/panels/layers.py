"""The images, maps and outlines that can be shown for a subject, by name.

Each entry makes its layer when called, which may read files: call it in the background.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from app.panels import tissues
from app.panels.results import region_maps
from app.state.display import BaseImage, MapOverlay, Outline
from ml_core.arrays import Floats, Mask
from ml_core.findings import InputError
from ml_core.preprocess.derivatives import Step
from ml_core.signals.template import template, tissue_maps
from ml_core.subject import Subject
from ml_core.values import Scan, Space

MEAN_IMAGE = "Mean over time"
SD_MAP = "Standard deviation"
TSNR_MAP = "Temporal SNR"
SEED_MAP = "Seed correlation"
MASK_OUTLINE, TEMPLATE_OUTLINE, T1_OUTLINE = "Mask", "Template", "T1"
OUTLINE_COLOURS = {MASK_OUTLINE: "#f0e442", TEMPLATE_OUTLINE: "#ff6b57", T1_OUTLINE: "#b44cff"}


def images(subject: Subject) -> dict[str, Callable[[], BaseImage]]:
    found: dict[str, Callable[[], BaseImage]] = {}
    scan, derivatives = subject.scan, subject.derivatives
    if scan is not None and subject.quality and subject.quality.maps:
        mean = Scan(MEAN_IMAGE, subject.quality.maps.mean[..., None], scan.affine)
        mean = replace(mean, sides_known=scan.sides_known)
        found[MEAN_IMAGE] = partial(BaseImage, MEAN_IMAGE, mean, subject.space)
    if scan is not None and derivatives is not None:
        if subject.original is not None:
            raw = subject.original
            kept = replace(raw, stored=raw.stored[..., derivatives.dropped_volumes :])
            found["Raw run"] = partial(BaseImage, "Raw run", kept, "native")
        found |= {step.title: partial(_step, step) for step in derivatives.steps}
        runs = {"Smoothed run": derivatives.smoothed, "Denoised run": derivatives.denoised}
        found |= {name: partial(_run, name, path, scan) for name, path in runs.items() if path}
        if derivatives.t1 is not None:
            found["T1 in MNI space"] = partial(_file, "T1 in MNI space", derivatives.t1, "mni")
    if subject.brain_volumes is not None:
        found[tissues.T1_IMAGE] = partial(tissues.t1_image, subject.brain_volumes)
    if scan is not None and subject.space == "mni":
        found["MNI template"] = lambda: BaseImage("MNI template", template(), "mni")
    return found


def on_scan(subject: Subject, shown: BaseImage | None) -> bool:
    """Whether the shown image lies where the subject's scan does."""
    return shown is None or shown.name == MEAN_IMAGE or shown.space == subject.space == "mni"


def maps(subject: Subject, shown: BaseImage | None) -> dict[str, Callable[[], MapOverlay]]:
    """Those that fit the shown image."""
    found: dict[str, Callable[[], MapOverlay]] = {}
    quality, scan = subject.quality, subject.scan
    if subject.brain_volumes and shown and shown.name == tissues.T1_IMAGE:
        found[tissues.TISSUE_MAP] = partial(tissues.tissue_map, subject.brain_volumes)
    if quality is None or not on_scan(subject, shown):
        return found
    if scan is not None and (voxels := quality.maps) is not None:
        found[SD_MAP] = partial(_voxel_map, SD_MAP, voxels.sd, voxels.mask, scan)
        if quality.median_tsnr is not None:
            found[TSNR_MAP] = partial(_voxel_map, TSNR_MAP, voxels.tsnr, voxels.mask, scan)
    if quality.coverage is not None:
        found[region_maps.COVERAGE_MAP] = partial(region_maps.coverage_map, quality.coverage)
    return found


def outlines(subject: Subject, shown: BaseImage | None) -> dict[str, Callable[[], Outline]]:
    """Those that fit the shown image."""
    found: dict[str, Callable[[], Outline]] = {}
    scan, quality, derivatives = subject.scan, subject.quality, subject.derivatives
    if scan is None or not on_scan(subject, shown):
        return found
    if quality and quality.maps:
        found[MASK_OUTLINE] = partial(_outline, MASK_OUTLINE, quality.maps.mask, scan.affine)
    if subject.space == "mni":
        found[TEMPLATE_OUTLINE] = _template_outline
    if derivatives is not None and (warped := derivatives.t1) is not None:
        found[T1_OUTLINE] = lambda: _t1_outline(_read(warped))
    elif subject.inputs.t1 is not None:
        found[T1_OUTLINE] = partial(_given_t1_outline, subject.inputs.t1, subject.space)
    return found


def _read(path: Path) -> Scan:
    from ml_core.io.images.scan import read_scan

    return read_scan(path)


def _file(name: str, path: Path, space: Space) -> BaseImage:
    return BaseImage(name, _read(path), space)


def _step(step: Step) -> BaseImage:
    return BaseImage(step.title, _read(step.after), step.space, _read(step.before))


def _run(name: str, path: Path, before: Scan) -> BaseImage:
    return BaseImage(name, _read(path), "mni", before)


def _voxel_map(name: str, values: Floats, mask: Mask, scan: Scan) -> MapOverlay:
    inside = np.where(mask, values, np.float32("nan"))
    known = inside[np.isfinite(inside)]
    top = float(f"{np.percentile(known, 98):.2g}") if known.size else 1.0
    return MapOverlay(name, inside, scan.affine, (0, top), opacity=0.9)


def _outline(name: str, labels: Mask, affine: Floats) -> Outline:
    return Outline(name, labels.astype(np.uint8), affine, OUTLINE_COLOURS[name])


def _template_outline() -> Outline:
    """The brain's surface and the ventricles, which a BOLD image shows too."""
    from scipy import ndimage

    grey, white, _, _ = tissue_maps()
    tissue = ndimage.gaussian_filter(grey + white, 0.8) > 0.5
    return _outline(TEMPLATE_OUTLINE, tissue, template().affine)


def _given_t1_outline(path: Path, space: Space) -> Outline:
    from ml_core.signals.space import judge_space

    t1 = _read(path)
    if (judge_space(t1) == "mni") != (space == "mni"):
        raise InputError(f"{path.name} is not in the scan’s space, so its outline would mislead.")
    return _t1_outline(t1)


def _t1_outline(t1: Scan) -> Outline:
    """The edge of the brightest of three kinds of tissue, which in a T1 is white matter."""
    from scipy import ndimage
    from scipy.cluster.vq import kmeans

    image = ndimage.gaussian_filter(np.nan_to_num(t1.volume(0)), 0.8 / t1.voxel_mm)
    # The middle of the head holds no scalp, whose fat is brighter than white matter.
    head = image > image.mean()
    centre = np.array(ndimage.center_of_mass(head))
    half = 45 / t1.voxel_mm
    box = tuple(slice(max(0, int(c - h)), int(c + h)) for c, h in zip(centre, half, strict=True))
    sample = image[box][::2, ::2, ::2].ravel()
    means = np.sort(kmeans(sample, np.percentile(sample, (5, 40, 85)))[0])
    return _outline(T1_OUTLINE, image > means[-2:].mean(), t1.affine)
