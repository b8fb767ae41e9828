"""An image whose header has been read and whose voxels have not."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ml_core.arrays import Array, Floats
from ml_core.findings import Finding
from ml_core.io.images.timing import SliceTiming, TimeStep
from ml_core.values import Identity, Modality

# Given one (z, y, x) array a volume, fills and yields each in turn. The caller owns the memory,
# so the same code loads a whole run without a copy, or streams it through a single buffer.
Filler = Callable[[Iterable[Array]], Iterator[Array]]


@dataclass(frozen=True, eq=False)
class ImageSource:
    """An opened image, described in the order of the file's own axes."""

    name: str
    grid: tuple[int, int, int]
    volume_count: int
    dtype: np.dtype[Any]
    affine: Floats
    fill: Filler
    slope: float = 1.0
    intercept: float = 0.0
    sides_known: bool = True
    time_step: TimeStep = field(default_factory=TimeStep)
    slice_axis: int = 2
    slice_timing: SliceTiming | None = None
    metadata: Mapping[str, object] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    mirrored_affine: Floats | None = None  # a qform that mirrors the sform
    modality: Modality = Modality.UNKNOWN
    identity: Identity = field(default_factory=Identity)
    dicom_study: Mapping[str, str] = field(default_factory=dict, repr=False)
    dicom_instances: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    files: tuple[Path, ...] = field(default=(), repr=False)  # where its path alone does not say
    echoes: "tuple[ImageSource, ...]" = ()  # those that `fill` combines, the earliest first

    def with_findings(self, *findings: Finding) -> "ImageSource":
        return replace(self, findings=(*self.findings, *findings))

    @property
    def volume_bytes(self) -> int:
        return math.prod(self.grid) * self.dtype.itemsize

    def empty_volumes(self, count: int) -> Array:
        return np.empty((count, *self.grid[::-1]), self.dtype)
