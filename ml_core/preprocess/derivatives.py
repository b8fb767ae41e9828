"""The files that preprocessing leaves, and how they are found again."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ml_core import cache
from ml_core.files import file_digest
from ml_core.findings import Finding
from ml_core.formats import DamagedFile, Format
from ml_core.io.fieldmaps.reader import FieldMap
from ml_core.io.filenames import full_path
from ml_core.io.sources import Source
from ml_core.preprocess.registration_check import Fit, t1_findings
from ml_core.preprocess.request import Request, key_prefix, make_request
from ml_core.preprocess.settings import Settings
from ml_core.quality.run import Unwarping
from ml_core.values import Confounds, Inputs, Scan, Space

_NOTE = "record.path"  # in a cache entry: where its record lies, if the user named a folder


@dataclass(frozen=True)
class Step:
    """Two 3D images on one grid that show what a step did."""

    name: str  # stable, such as "motion"
    title: str  # for a person, and short; says what the images are
    space: Space
    before: Path
    after: Path


@dataclass(frozen=True)
class _StoredStep:
    title: str
    space: Space


@dataclass(frozen=True)
class _Record:
    """The part of a run's record that is read back. Files are named relative to it."""

    key: str
    dropped_volumes: int
    registration_problem: str
    psnr_db: tuple[float, ...]
    findings: tuple[Finding, ...]
    steps: dict[str, _StoredStep]
    outputs: dict[str, str]  # by role
    sha256: dict[str, str]
    fit: Fit = field(default_factory=Fit)
    dropped_at_end: int = 0
    unwarping: Unwarping | None = None


RECORD = Format("preprocessing record", _Record)


@dataclass(frozen=True)
class Derivatives:
    """One preprocessed run. Images are in MNI space, except those of the early steps."""

    record: Path
    settings: Settings
    bold: Path  # unsmoothed: the source of regional series
    confounds: Path  # fMRIPrep's columns, a row for each volume of `bold`
    mask: Path
    t1: Path | None
    smoothed: Path | None
    denoised: Path | None
    psnr: tuple[float, ...]  # of each denoised volume, in dB
    dropped_volumes: int
    registration_problem: str  # empty unless no model may trust `bold`
    steps: tuple[Step, ...]
    findings: tuple[Finding, ...]
    files: tuple[Path, ...]  # all but the record
    fit: Fit = field(default_factory=Fit)
    dropped_at_end: int = 0  # volumes of noise
    boldref: Path | None = None  # the mean image
    t1_native: Path | None = None  # the T1 in its own space, without the face
    boldref_on_t1: Path | None = None  # the mean image on the grid of `t1_native`
    methods: Path | None = None  # a paragraph for a paper
    t1_to_mni: Path | None = None
    mni_to_t1: Path | None = None
    unwarping: Unwarping | None = None  # what came of a field map
    displacement: Path | None = None  # the distortion that was corrected, in mm
    t2star: Path | None = None  # in seconds, from several echoes

    def __repr__(self) -> str:
        return f"Derivatives({self.bold.name!r} and {len(self.files) - 1} other files)"

    def findings_for(self, inputs: Inputs) -> list[Finding]:
        """Return `findings`, and the doubts about the T1 that `inputs` leaves unsettled."""
        return [*self.findings, *t1_findings(self.fit, inputs)]


def find_derivatives(
    source: Path,
    t1: Source | Path | None,
    settings: Settings,
    scan: Scan,
    *,
    confounds: Confounds | None = None,
    sides_confirmed: bool = False,
    fieldmap: FieldMap | None = None,
) -> Derivatives | None:
    """Find whole derivatives of this input and these settings, wherever they were written."""
    if not cache.has_entry("derivatives", key_prefix(scan)):
        return None
    request = make_request(
        scan, source, t1, settings, confounds, sides_confirmed=sides_confirmed, fieldmap=fieldmap
    )
    found = find_cached(request)
    return found and replace(found, findings=request.findings + found.findings)


def find_cached(request: Request) -> Derivatives | None:
    folder = cache.entry("derivatives", request.key)
    records = list(folder.glob("*/func/*_record.json"))
    with suppress(OSError):
        records.append(Path(os.fsdecode((folder / _NOTE).read_bytes())))
    found = (read_derivatives(record, request.key, request.settings) for record in records)
    return next(filter(None, found), None)


def note_record(key: str, record: Path) -> None:
    """Let the cache find a new record, and make room for it."""
    folder = cache.new_entry("derivatives", key)
    if not record.is_relative_to(folder):
        (folder / _NOTE).write_bytes(os.fsencode(record))
    cache.keep(folder)


def read_derivatives(record: Path, key: str, settings: Settings) -> Derivatives | None:
    """Return None if the record is absent, damaged or of other input, or a file has changed."""
    try:
        content = RECORD.read(record)
        whole = content.key == key and all(
            file_digest(full_path(record.parent / name)) == digest
            for name, digest in content.sha256.items()
        )
        return _from_record(record, content, settings) if whole else None
    except (OSError, KeyError, DamagedFile):
        return None


def _from_record(record: Path, content: _Record, settings: Settings) -> Derivatives:
    outputs = {role: full_path(record.parent / name) for role, name in content.outputs.items()}
    return Derivatives(
        record=record,
        settings=settings,
        bold=outputs["bold"],
        confounds=outputs["confounds"],
        mask=outputs["mask"],
        t1=outputs.get("t1"),
        smoothed=outputs.get("smoothed"),
        denoised=outputs.get("denoised"),
        psnr=content.psnr_db,
        dropped_volumes=content.dropped_volumes,
        registration_problem=content.registration_problem,
        steps=tuple(
            Step(name, step.title, step.space, outputs[f"{name}_before"], outputs[f"{name}_after"])
            for name, step in content.steps.items()
        ),
        findings=content.findings,
        files=tuple(full_path(record.parent / name) for name in content.sha256),
        fit=content.fit,
        dropped_at_end=content.dropped_at_end,
        boldref=outputs.get("boldref"),
        t1_native=outputs.get("t1_native"),
        boldref_on_t1=outputs.get("coregistration_after") if "t1_native" in outputs else None,
        methods=outputs.get("methods"),
        t1_to_mni=outputs.get("t1_to_mni"),
        mni_to_t1=outputs.get("mni_to_t1"),
        unwarping=content.unwarping,
        displacement=outputs.get("displacement"),
        t2star=outputs.get("t2star"),
    )
