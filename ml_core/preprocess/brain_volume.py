"""Brain volume from a plain T1, for people who have no FreeSurfer output."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ml_core.arrays import Array, Floats
from ml_core.files import cache_folder, written_atomically
from ml_core.findings import Finding, InputError, info, warning
from ml_core.preprocess.child import run_in_child
from ml_core.progress import SILENT, Progress
from ml_core.values import Scan

TISSUE_NAMES = {1: "CSF", 2: "Grey matter", 3: "White matter"}  # the values of a segmentation
FORMAT_VERSION = 2  # of the cache; raise it when the measurement changes

# CSF is counted below each depth, after each blur, so that `reproduce severity` can compare them.
DEPTHS_MM = (0, 5, 10, 15)
BLURS_MM = (0, 2, 4, 6)
# How dark a sulcus looks depends on the scan's sharpness. Deep spaces, once blurred, hardly do.
DEEP_CSF = (DEPTHS_MM.index(10), BLURS_MM.index(4))

# nWBV against the logarithm of the deep CSF's share, in ten OASIS-1 heads. The error is the upper
# 95% limit of the leave-one-out SD, rounded up. `reproduce severity` measures all three.
NWBV_OFFSET = 0.5985
NWBV_SLOPE = -0.0558
NWBV_ERROR = 0.035

COARSEST_MM = 2.5
FIELD_OF_VIEW_MM = (90, 500)


@dataclass(frozen=True, eq=False)
class BrainVolumes:
    """What a T1 says about atrophy. With a `problem`, the numbers are not to be used."""

    nwbv: float  # on OASIS's scale; inferred from the deep CSF, not added up from the volumes below
    grey_ml: float
    white_ml: float
    csf_ml: float  # within the brain's outline
    t1: Scan  # corrected for its bias field, in the head's own coordinates
    segmentation: Scan  # on the grid of `t1`; 0 or a key of TISSUE_NAMES
    problem: str = ""
    findings: tuple[Finding, ...] = ()
    csf_shares: Floats = field(default_factory=lambda: np.empty((0, 0)))  # by depth and blur


def estimate_brain_volumes(t1: Scan, progress: Progress = SILENT) -> BrainVolumes:
    """Measured in a child process, once for each image. Raises `InputError` for what is no T1."""
    from ml_core.preprocess.derivatives import scan_digest

    _check(t1)
    name = f"{scan_digest(t1, progress)[:32]}-{FORMAT_VERSION}.npz"
    path, findings = cache_folder() / "brain_volumes" / name, []
    try:
        return _volumes(t1, _read(path))
    except (FileNotFoundError, NotADirectoryError):
        pass
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
        message = "The saved measurement of this T1 was damaged, so it was measured again."
        findings.append(info("t1_cache_damaged", message))
    measured = run_in_child(_measure, t1, progress=progress)
    try:
        with written_atomically(path, overwrite=True) as scratch:
            np.savez_compressed(scratch, allow_pickle=False, **measured)
    except InputError as error:
        findings.append(
            warning("t1_not_cached", f"The T1 will be measured anew next time: {error}")
        )
    volumes = _volumes(t1, measured)
    return replace(volumes, findings=(*volumes.findings, *findings))


def _check(t1: Scan) -> None:
    extent = t1.voxel_mm * t1.grid_shape
    if t1.volume_count > 1:
        raise InputError(f"{t1.name} is a series of {t1.volume_count} volumes, not one T1 image.")
    if t1.voxel_mm.max() > COARSEST_MM:
        raise InputError(
            f"{t1.name} has voxels of {t1.voxel_mm.max():.3g} mm, and brain volume needs a T1 "
            f"of {COARSEST_MM} mm or finer."
        )
    if extent.min() < FIELD_OF_VIEW_MM[0] or extent.max() > FIELD_OF_VIEW_MM[1]:
        size = " × ".join(f"{side:.0f}" for side in extent)
        raise InputError(f"{t1.name} spans {size} mm, which is not the size of a head.")


def _measure(t1: Scan, progress: Progress) -> dict[str, Array]:
    from ml_core.preprocess.brain_volume_tissues import measure

    return measure(t1, progress)


def _read(path: Path) -> dict[str, Array]:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        return dict(stored)


def _volumes(t1: Scan, measured: Mapping[str, Array]) -> BrainVolumes:
    head, tissues = (
        Scan(t1.name, measured[part][..., None], measured["affine"], sides_known=t1.sides_known)
        for part in ("head", "tissues")
    )
    voxel_ml = float(head.voxel_mm.prod()) / 1000
    csf, grey, white = (voxel_ml * int((tissues.stored == label).sum()) for label in TISSUE_NAMES)
    nwbv = NWBV_OFFSET + NWBV_SLOPE * float(np.log(measured["csf_shares"][DEEP_CSF]))
    if problem := str(measured["problem"]):
        finding = warning("t1_not_measured", problem)
    else:
        message = (
            "Whole-brain volume is inferred from the ventricles and deep fissures, on a scale "
            "from ten heads of one scanner; hydrocephalus, a cyst or an infarct lowers it too."
        )
        finding = info("t1_nwbv_estimated", message)
    return BrainVolumes(
        nwbv, grey, white, csf, head, tissues, problem, (finding,), measured["csf_shares"]
    )
