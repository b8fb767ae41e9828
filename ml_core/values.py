"""The typed values that readers return. Light to import: numpy only."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ml_core.arrays import Array, Floats, Mask
from ml_core.findings import Finding
from ml_core.regions import AAL, Atlas

if TYPE_CHECKING:
    import pandas as pd
    from nibabel import Nifti1Image
    from nibabel.spatialimages import SpatialImage
    from numpy.typing import DTypeLike

Sex = Literal["F", "M"]
Side = Literal["left", "right"]
Sides = Literal["recorded", "mirrored"]
SliceOrder = Literal[
    "ascending",
    "descending",
    "interleaved-odd",  # 1, 3, 5, … 2, 4, 6, …
    "interleaved-even",  # 2, 4, 6, … 1, 3, 5, …
    "interleaved-descending",  # n, n − 2, … n − 1, n − 3, …
]
Space = Literal["mni", "native", "unknown"]

HEAD_RADIUS_MM = 50.0
# Mean displacements are Power's throughout. One that is given as Jenkinson's is multiplied by this.
POWER_OVER_JENKINSON = 1.75
_COMPANION_FIELDS = ("t1", "confounds", "morphometry")  # those with a field of `Inputs`
_PLACEHOLDER_BIRTH_YEAR = 1901  # anonymisers write 1900-01-01 and the like


class Modality(StrEnum):
    """What an image measures."""

    BOLD = "bold"
    T1 = "t1"
    PERFUSION = "perfusion"
    DIFFUSION = "diffusion"
    PHASE = "phase"
    FIELD_MAP = "field_map"
    OTHER = "other"  # such as T2, FLAIR, CT or PET
    UNKNOWN = "unknown"

    @property
    def noun(self) -> str:
        return _MODALITY_NOUNS[self]


_MODALITY_NOUNS = {
    Modality.BOLD: "BOLD run",
    Modality.T1: "T1 scan",
    Modality.PERFUSION: "perfusion scan",
    Modality.DIFFUSION: "diffusion scan",
    Modality.PHASE: "phase image",
    Modality.FIELD_MAP: "field map",
    Modality.OTHER: "scan of another kind",
    Modality.UNKNOWN: "volume",
}


def _date(text: str) -> date | None:
    try:
        return date.fromisoformat("".join(filter(str.isdigit, text))[:8])
    except ValueError:
        return None


@dataclass(frozen=True, repr=False)  # so that no log or digest can pick it up
class Identity:
    """Who was scanned, and when. For the screen and reports only: never stored.

    Attributes
    ----------
    name, id : str
        The name as people read it: DOE, Jane.
    birth_date, scan_date : date or None
    """

    name: str = ""
    id: str = ""
    birth_date: date | None = None
    scan_date: date | None = None

    def __repr__(self) -> str:
        return "Identity(…)"

    @classmethod
    def from_dicom(cls, name: str, id: str, born: str, scanned: str) -> Identity:
        """Parse a name such as `Doe^Jane`, and dates such as `19510304` or `1951-03-04`."""
        written = next((group for group in name.split("=") if group.strip("^ ")), "")
        family, *given = written.split("^")[:3]
        first_names = " ".join(filter(None, given))
        name = f"{family.upper()}, {first_names}" if family and first_names else family
        birth_date = _date(born)
        is_placeholder = birth_date and birth_date.year <= _PLACEHOLDER_BIRTH_YEAR
        return cls(name or first_names, id, None if is_placeholder else birth_date, _date(scanned))

    def __sub__(self, other: Identity) -> Identity:
        """This one, without the fields that `other` has too."""
        return Identity(**{k: v for k, v in vars(self).items() if v != getattr(other, k)})

    def __or__(self, other: Identity) -> Identity:
        """This one, with its gaps filled from `other`."""
        return Identity(
            self.name or other.name,
            self.id or other.id,
            self.birth_date or other.birth_date,
            self.scan_date or other.scan_date,
        )


@dataclass(frozen=True, eq=False)
class Scan:
    """An image series in its stored type, viewed with its axes nearest to right, front, up.

    Attributes
    ----------
    stored : ndarray of shape (x, y, z, t)
        Unscaled; `volume` gives real values. Each volume is one block of memory.
    affine : ndarray of shape (4, 4)
        From indices of `stored` to RAS millimetres.
    tr : float or None
        In seconds.
    metadata : mapping
        The BIDS sidecar, without identifiers.
    """

    name: str
    stored: Array
    affine: Floats
    slope: float = 1.0
    intercept: float = 0.0
    tr: float | None = None
    sides_known: bool = True
    file_axes: tuple[int, int, int] = (0, 1, 2)  # the axis of `stored` that each file axis became
    file_signs: tuple[int, int, int] = (1, 1, 1)  # -1 where a file axis was reversed
    slice_axis: int | None = None  # axis of `stored` along which slices were acquired
    slice_times: tuple[float, ...] | None = None  # seconds, by index along `slice_axis`
    metadata: Mapping[str, object] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    modality: Modality = Modality.UNKNOWN  # as its name, sidecar or DICOM tags say
    identity: Identity = Identity()
    # Of DICOM only: its Patient and General Study attributes, by keyword. Never stored.
    dicom_study: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Of DICOM only: the SOP class and instance UIDs of its files. Never stored.
    dicom_instances: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    # What it was read from, where its path alone does not say: a DICOM series, or several echoes.
    files: tuple[Path, ...] = field(default=(), repr=False)
    # Of a run whose echoes were combined: reads them again, each time point as (echo, x, y, z).
    echoes: Callable[[], Iterator[Floats]] | None = field(default=None, repr=False)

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

    def to_nibabel(self) -> Nifti1Image:
        """Return the real values as a float32 image, with the TR. One volume gives a 3D image."""
        from ml_core.grids import nifti_image

        values = self.volume(0) if self.volume_count == 1 else self.scaled(self.stored)
        image = nifti_image(values, self.affine, self.tr)
        if not self.sides_known:
            image.set_sform(None, "unknown")
            image.set_qform(None, "unknown")
        return image

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> Array:
        return np.asarray(self.scaled(self.stored), dtype)

    def __repr__(self) -> str:
        shape = " × ".join(map(str, self.stored.shape))
        voxel = " × ".join(f"{mm:.3g}" for mm in self.voxel_mm)
        return f"Scan({self.name!r}, {shape}, voxels of {voxel} mm, tr={self.tr})"


@dataclass(frozen=True, eq=False)
class RegionalSeries:
    """One signal for each region of `atlas`. A region that was not covered is a column of NaN.

    Attributes
    ----------
    values : ndarray of shape (time, region)
    tr : float or None
        In seconds.
    coverage : ndarray or None
        The share of each region that the scan covers.
    censored : ndarray of bool or None
        The volumes that hold interpolated values. `np.asarray` and `to_frame` give NaN for them.
    """

    values: Floats
    tr: float | None = None
    coverage: Floats | None = None
    censored: Mask | None = None
    findings: tuple[Finding, ...] = ()
    atlas: Atlas = AAL
    modality: Modality = Modality.UNKNOWN  # as its name or sidecar says

    @property
    def covered(self) -> Mask:
        return np.asarray(np.isfinite(self.values).all(axis=0))

    def to_frame(self, *, interpolate: bool = False) -> pd.DataFrame:
        """Return a row a volume and a column a region. `interpolate` fills the censored rows."""
        import pandas as pd

        values = self.values.copy() if interpolate else np.asarray(self)
        return pd.DataFrame(values, columns=list(self.atlas.names))

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> Array:
        values = np.array(self.values, dtype)
        if self.censored is not None:
            values[self.censored] = np.nan
        return values

    def __repr__(self) -> str:
        volumes, regions = self.values.shape
        censored = 0 if self.censored is None else self.censored.sum()
        return (
            f"RegionalSeries({volumes} volumes, {censored} censored; {regions} regions of "
            f"{self.atlas.name}, {self.covered.sum()} covered; tr={self.tr})"
        )


@dataclass(frozen=True, eq=False)
class Confounds:
    """Nuisance signals of one run, a row a volume."""

    motion: Floats | None  # trans_x, y, z in mm, then rot_x, y, z in radians
    columns: Mapping[str, Floats] = field(default_factory=dict)  # the rest, by fMRIPrep's names
    findings: tuple[Finding, ...] = ()

    def __repr__(self) -> str:
        motion = "no motion parameters" if self.motion is None else "6 motion parameters"
        return f"Confounds({motion}, {len(self.columns)} other columns)"

    @property
    def framewise_displacement(self) -> Floats | None:
        """Power's measure in millimetres; zero at the first volume."""
        if self.motion is None:
            given = self.columns.get("framewise_displacement")
            return None if given is None else np.nan_to_num(given)
        steps = np.abs(np.diff(self.motion, axis=0, prepend=self.motion[:1]))
        return np.asarray(steps[:, :3].sum(axis=1) + HEAD_RADIUS_MM * steps[:, 3:].sum(axis=1))


class Program(StrEnum):
    """What measured a brain. Each has its own scale."""

    FREESURFER = "freesurfer"  # version 5 or later, or FastSurfer; a table that does not say
    FREESURFER_4 = "freesurfer_4"  # as in OASIS
    SYNTHSEG = "synthseg"
    MINDSNAP = "mindsnap"  # ours, calibrated to FREESURFER_4


@dataclass(frozen=True)
class Scanner:
    """What is known of the scanner behind some brain measures."""

    make: str = ""
    tesla: float | None = None


@dataclass(frozen=True)
class AnatomyVisit:
    """Another visit than the open scan's, from which a person's brain measures come."""

    which: str  # follows "The brain volumes are"
    age: float | None


@dataclass(frozen=True, eq=False)
class Morphometry:
    """One person's brain measures, under names that mean the same whatever wrote the file."""

    name: str
    measures: Mapping[str, float]
    age: float | None = None
    sex: Sex | None = None
    findings: tuple[Finding, ...] = ()
    mmse: float | None = None  # as measured, where the table has it
    program: Program = Program.FREESURFER
    errors: Mapping[str, float] = field(default_factory=dict)  # SD of a measure's logarithm
    visit: str = ""
    years: float | None = None  # of another visit: after the one that is open, by their dates
    other_visits: tuple[Morphometry, ...] = ()  # in the same table
    folder: Path | None = None  # FreeSurfer's, for this visit
    scanner: Scanner | None = None
    day: date | None = field(default=None, repr=False)  # for the screen and reports: never stored

    def __repr__(self) -> str:
        return f"Morphometry({self.name!r}, {len(self.measures)} measures by {self.program.value})"


def path_of(scan: str | os.PathLike[str] | SpatialImage) -> Path:
    """An image that came from no file gets a path with nothing beside it."""
    if isinstance(scan, str | os.PathLike):
        return Path(scan)
    if not hasattr(scan, "get_filename"):
        raise TypeError(f"An input is a path or a nibabel image, not {type(scan).__name__}.")
    return Path(scan.get_filename() or f"{os.sep}nibabel image")


@dataclass(frozen=True)
class Inputs:
    """What to open, and what the user says about it. What is None is looked for beside `path`.

    Parameters
    ----------
    path : str, Path or nibabel image
        A scan, DICOM folder, regional series, morphometry or T1.
    name : str, optional
        What to call the subject; by default, the file's name.
    tr : float, optional
        The repetition time in seconds.
    age : float, optional
        In years.
    sex : {"F", "M"}, optional
    t1, confounds, morphometry : str or Path, optional
        The person's T1, the run's confounds, and FreeSurfer output or a table of brain measures.
    mean_fd : float, optional
        Jenkinson's mean displacement in mm, as ABIDE gives it, where there is no trace.
    row : str, optional
        Which person or visit of a morphometry table.
    series : str, optional
        Which series of a DICOM folder.
    first_side : {"left", "right"}, optional
        The side that is stored first, where the file does not say.
    find_companions : bool, default=True
        Whether to look beside `path` for confounds, a T1, morphometry, age and sex.
    mmse : float, optional
        A measured score, to stand beside the estimate.
    modality : Modality or str, optional
        What the scan is, where its name or header misleads.
    sides : {"recorded", "mirrored"}, optional
        Whether left and right are as the file records them, where that is in doubt.
    same_person : tuple of str
        Companions ("t1", "confounds", "participants"…) that are this person's, whatever they seem.
    without : tuple of str
        Companions to go on without.
    visits : tuple of (path, age or None)
        Further T1s or FreeSurfer folders of this person, with the age at each.
    rejected : tuple of str
        Structures whose labels are wrong, by their keys in `Anatomy.volumes`. They are left out
        of the volumes and the grade.
    identity : Identity, optional
        Comes before what the file says.
    companions : mapping of str to path, optional
        Further companions by name, such as ``{"fieldmap": path}``.
    slice_order : str, optional
        The order in which a raw run's slices were acquired, as `Settings` names it.
    preprocessing : mapping, optional
        The other fields of `Settings` that are not to have their defaults.
    image : nibabel image, optional
        Read in place of the file at `path`.
    """

    path: Path
    name: str | None = None
    tr: float | None = None
    age: float | None = None
    sex: Sex | None = None
    t1: Path | None = None
    confounds: Path | None = None
    morphometry: Path | None = None
    mean_fd: float | None = None
    row: str | None = None
    series: str | None = None
    first_side: Side | None = None
    find_companions: bool = True
    mmse: float | None = None
    modality: Modality | None = None
    sides: Sides | None = None
    same_person: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    visits: tuple[tuple[Path, float | None], ...] = ()
    identity: Identity | None = field(default=None, repr=False)
    companions: tuple[tuple[str, Path], ...] = ()
    slice_order: SliceOrder | None = None
    rejected: tuple[str, ...] = ()
    preprocessing: tuple[tuple[str, Any], ...] = ()
    image: Any = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            object.__setattr__(self, "image", self.path)
        object.__setattr__(self, "path", path_of(self.path))
        for name in _COMPANION_FIELDS:
            if (path := getattr(self, name)) is not None and not isinstance(path, Path):
                object.__setattr__(self, name, Path(path))
        visits = tuple((Path(path), age) for path, age in self.visits or ())
        object.__setattr__(self, "visits", visits)
        further = dict(self.companions or ()).items()
        object.__setattr__(self, "companions", tuple(sorted((n, Path(p)) for n, p in further if p)))
        steps = dict(self.preprocessing or ()).items()
        object.__setattr__(self, "preprocessing", tuple(sorted(steps)))
        for name in ("same_person", "without", "rejected"):
            given = getattr(self, name) or ()
            names = {given} if isinstance(given, str) else set(given)
            object.__setattr__(self, name, tuple(sorted(names)))

    @property
    def attached(self) -> dict[str, Path]:
        """The path of each companion that has one, by name."""
        paths = {name: path for name in _COMPANION_FIELDS if (path := getattr(self, name))}
        return paths | dict(self.companions)

    def attach(self, paths: Mapping[str, Path | None]) -> Inputs:
        """Return a copy with these companions' paths. None removes one."""
        changes: dict[str, Any] = {n: path for n, path in paths.items() if n in _COMPANION_FIELDS}
        further = {name: path for name, path in paths.items() if name not in changes}
        changes["companions"] = dict(self.companions) | further
        return replace(self, **changes)

    @property
    def files(self) -> list[Path]:
        return [self.path, *self.attached.values()]
