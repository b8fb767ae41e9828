"""The typed values that readers return. Light to import: numpy only."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from ml_core.arrays import Array, Floats, Mask
from ml_core.findings import Finding
from ml_core.regions import AAL, Atlas

Sex = Literal["F", "M"]
Side = Literal["left", "right"]
Space = Literal["mni", "native", "unknown"]

HEAD_RADIUS_MM = 50.0


@dataclass(frozen=True, eq=False)
class Scan:
    """An image series in its stored type, viewed with its axes nearest to right, front, up."""

    name: str
    stored: Array  # x, y, z, t; each volume is one block of memory
    affine: Floats  # indices of `stored` to RAS millimetres
    slope: float = 1.0
    intercept: float = 0.0
    tr: float | None = None  # seconds
    sides_known: bool = True
    file_axes: tuple[int, int, int] = (0, 1, 2)  # the axis of `stored` that each file axis became
    slice_axis: int | None = None  # axis of `stored` along which slices were acquired
    slice_times: tuple[float, ...] | None = None  # seconds, by index along `slice_axis`
    metadata: Mapping[str, object] = field(default_factory=dict)  # the BIDS sidecar
    findings: tuple[Finding, ...] = ()

    @property
    def grid_shape(self) -> tuple[int, int, int]:
        x, y, z, _ = self.stored.shape
        return x, y, z

    @property
    def volume_count(self) -> int:
        return int(self.stored.shape[3])

    @property
    def voxel_mm(self) -> Floats:
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    def scaled(self, stored: Array) -> Floats:
        """Real values, as a new float32 array, of any part of `stored`. Infinities become NaN."""
        values = stored.astype(np.float32)
        if (self.slope, self.intercept) != (1.0, 0.0):
            values *= self.slope
            values += self.intercept
        if stored.dtype.kind == "f":
            values[np.isinf(values)] = np.nan
        return values

    def volume(self, index: int) -> Floats:
        return self.scaled(self.stored[..., index])


@dataclass(frozen=True, eq=False)
class RegionalSeries:
    """One signal for each region of `atlas`. A region that was not covered is a column of NaN."""

    values: Floats  # time, region
    tr: float | None = None
    coverage: Floats | None = None  # share of each region that the scan covers, where known
    censored: Mask | None = None  # volumes that cleaning replaced by interpolation
    findings: tuple[Finding, ...] = ()
    atlas: Atlas = AAL

    @property
    def covered(self) -> Mask:
        return np.asarray(np.isfinite(self.values).all(axis=0))


@dataclass(frozen=True, eq=False)
class Confounds:
    """Nuisance signals of one run, a row a volume."""

    motion: Floats | None  # trans_x, y, z in mm, then rot_x, y, z in radians
    columns: Mapping[str, Floats] = field(default_factory=dict)  # the rest, by fMRIPrep's names
    findings: tuple[Finding, ...] = ()

    @property
    def framewise_displacement(self) -> Floats | None:
        """Power's measure in millimetres; zero at the first volume."""
        if self.motion is None:
            given = self.columns.get("framewise_displacement")
            return None if given is None else np.nan_to_num(given)
        steps = np.abs(np.diff(self.motion, axis=0, prepend=self.motion[:1]))
        return np.asarray(steps[:, :3].sum(axis=1) + HEAD_RADIUS_MM * steps[:, 3:].sum(axis=1))


@dataclass(frozen=True, eq=False)
class Morphometry:
    """One person's brain measures, under names that mean the same whatever wrote the file."""

    name: str
    measures: Mapping[str, float]
    age: float | None = None
    sex: Sex | None = None
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Inputs:
    """What a person asks to open. Whatever is None is looked for beside `path`."""

    path: Path  # a scan, DICOM folder, regional series, morphometry or a T1
    name: str | None = None
    tr: float | None = None
    age: float | None = None
    sex: Sex | None = None
    t1: Path | None = None
    confounds: Path | None = None
    morphometry: Path | None = None
    mean_fd: float | None = None  # for a series whose motion is known only as a mean
    row: str | None = None  # which person or visit of a morphometry table
    series: str | None = None  # which series of a DICOM folder
    first_side: Side | None = None  # the side stored first, where the file does not say
    find_companions: bool = True

    @property
    def files(self) -> list[Path]:
        return [each for each in (self.path, self.t1, self.confounds, self.morphometry) if each]
