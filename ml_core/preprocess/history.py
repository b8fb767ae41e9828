"""What was done to a run before it reached us, so that no step is done twice."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.io.filenames import SPM_PREFIX, stem_of
from ml_core.io.layouts.bids import entities
from ml_core.values import Scan

_CONVERTED_NAME = re.compile(r"sub-|f[A-Za-z0-9]+-\d{4}-\d{5}-")  # as BIDS or SPM's import gives it
_REALIGNED_NAME = re.compile(r"_mcf(_|$)|^filtered_func_data|\.volreg|desc-(preproc|smooth)")
STRIPPED_SIZE = 1.6  # a loose brain mask, as a multiple of the brain


@dataclass(frozen=True)
class History:
    """The steps that the name and the sidecar declare."""

    discarded_volumes: int
    slice_timed: bool
    realigned: bool
    smoothed: bool
    template: str  # the BIDS label of its space, should the run prove to be in MNI space

    @classmethod
    def of(cls, scan: Scan, source: Path) -> "History":
        stem = stem_of(source)
        letters = _spm_letters(source)
        discarded = scan.metadata.get("NumberOfVolumesDiscardedByUser")
        kinds = scan.metadata.get("ImageType")
        return cls(
            discarded_volumes=max(discarded, 0) if isinstance(discarded, int) else 0,
            slice_timed="a" in letters or scan.metadata.get("SliceTimingCorrected") is True,
            realigned=bool(
                set(letters) & set("ruw")
                or _REALIGNED_NAME.search(stem)
                or (isinstance(kinds, list) and "MOCO" in kinds)
            ),
            smoothed="s" in letters or entities(stem).get("desc", "").startswith("smooth"),
            template=match[0]
            if (match := re.search(r"(?<=_space-)MNI[A-Za-z0-9]*", stem))
            else "MNI",
        )


def _spm_letters(source: Path) -> str:
    """Return the SPM prefix, if the name without it is genuine: `rest` starts that way too."""
    stem = stem_of(source)
    endings = {source.name.removeprefix(stem), ".nii", ".nii.gz", ".img"}

    def is_borne_out(name: str) -> bool:
        beside = (f"rp_{name}.txt", *(name + ending for ending in endings))
        return bool(_CONVERTED_NAME.match(name)) or any(
            os.path.lexists(source.parent / each) for each in beside
        )

    for length in reversed(range(len(stem))):
        if SPM_PREFIX.fullmatch(stem[:length]) and is_borne_out(stem[length:]):
            return stem[:length]
    return ""


def is_skull_stripped(image: Floats, brain: Mask) -> bool:
    """Return whether the non-zero voxels barely exceed the brain. Scanners leave the scalp."""
    return bool(np.count_nonzero(image) < min(STRIPPED_SIZE * brain.sum(), 0.9 * image.size))
