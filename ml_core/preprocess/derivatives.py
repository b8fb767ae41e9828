"""The files that preprocessing leaves, and how they are found again."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

import ml_core
from ml_core.findings import Finding, InputError, Level, Topic
from ml_core.io.filenames import stem_of
from ml_core.io.images.scan import read_scan
from ml_core.preprocess import cache
from ml_core.preprocess.history import History
from ml_core.preprocess.settings import Settings
from ml_core.progress import SILENT, Progress
from ml_core.quality.checks import PROBLEM_FIELD
from ml_core.values import Confounds, Scan, Space

FORMAT_VERSION = 1
RECORD_SUFFIX = "_desc-boldscope_record.json"
CONFOUNDS_SUFFIX = "_desc-confounds_timeseries.tsv"
_CARRIED_FIELDS = ("TaskName", PROBLEM_FIELD)  # from the input's sidecar to the output's


@dataclass(frozen=True)
class Step:
    """Two 3D images on one grid that show what a step did."""

    name: str  # stable, such as "motion"
    title: str  # for a person, and short; says what the images are
    space: Space
    before: Path
    after: Path


@dataclass(frozen=True)
class Fit:
    """How well the run was registered. None is a measure that could not be made."""

    template_overlap: float | None = None  # Dice, of the brain and the template's in view
    template_tissues: float | None = None  # correlation of deep detail with the template's tissues
    t1_folds: float | None = None  # correlation of the run's folds with the T1's
    t1_folds_mirrored: float | None = None  # the same with the run's sides exchanged, if tried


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
    fit: Fit = Fit()
    dropped_at_end: int = 0  # volumes of noise
    boldref: Path | None = None  # the mean image
    t1_native: Path | None = None  # the T1 in its own space, without the face
    boldref_on_t1: Path | None = None  # the mean image on the grid of `t1_native`


def find_derivatives(
    source: Path,
    t1: Path | None,
    settings: Settings,
    scan: Scan,
    *,
    confounds: Confounds | None = None,
) -> Derivatives | None:
    """Whole derivatives of exactly this input and these settings, wherever they were written."""
    name = f"{derivative_stem(source)}{RECORD_SUFFIX}"
    if not cache.may_hold(name):
        return None  # spares most scans the hashing
    key = input_key(source, scan, t1, settings, confounds)
    found = (read_derivatives(record, key, settings) for record in cache.records_for(key, name))
    return next(filter(None, found), None)


def derivative_stem(source: Path) -> str:
    """The start of every derivative's name: the source's, less what describes its processing."""
    name = re.sub(r"_(space|res|desc)-[^_]*|_bold$", "", stem_of(source.absolute()))
    # File systems count a name's length in bytes.
    return re.sub(r"[^\w-]", "", name).encode()[:150].decode(errors="ignore") or "run"


def recorded_settings(settings: Settings) -> dict[str, object]:
    """Those that shape the files. Cleaning is applied to the regional series afterwards."""
    return {name: value for name, value in asdict(settings).items() if name != "cleaning"}


def input_key(
    source: Path,
    scan: Scan,
    t1: Path | None,
    settings: Settings,
    confounds: Confounds | None,
    progress: Progress = SILENT,
) -> str:
    """A digest of everything that the derivatives depend on."""
    facts = [
        [FORMAT_VERSION, ml_core.__version__, source.absolute().name, recorded_settings(settings)],
        [scan.tr, scan.file_axes, scan.slice_axis, scan.slice_times],
        [History.of(scan, source), *(scan.metadata.get(name) for name in _CARRIED_FIELDS)],
        [scan_digest(scan, progress), t1 and _t1_digest(t1, progress)],
    ]
    digest = hashlib.sha256(json.dumps(facts, default=str).encode())
    if confounds is not None:
        for values in (confounds.motion, *confounds.columns.values()):
            digest.update(b"" if values is None else values.tobytes())
    return digest.hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_derivatives(record: Path, key: str, settings: Settings) -> Derivatives | None:
    """None if the record is absent, damaged or of other input, or if a file of it has changed."""
    try:
        content = json.loads(record.read_text("utf-8"))
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(f"{record} was written by a newer boldscope: update this one.")
        whole = content["key"] == key and all(
            file_digest(record.with_name(name)) == digest
            for name, digest in content["sha256"].items()
        )
        return _from_record(record, content, settings) if whole else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _from_record(record: Path, content: dict[str, Any], settings: Settings) -> Derivatives:
    outputs = {role: record.with_name(name) for role, name in content["outputs"].items()}
    return Derivatives(
        record=record,
        settings=settings,
        bold=outputs["bold"],
        confounds=outputs["confounds"],
        mask=outputs["mask"],
        t1=outputs.get("t1"),
        smoothed=outputs.get("smoothed"),
        denoised=outputs.get("denoised"),
        psnr=tuple(content["psnr_db"]),
        dropped_volumes=content["dropped_volumes"],
        registration_problem=content["registration_problem"],
        steps=tuple(
            Step(
                name,
                step["title"],
                step["space"],
                outputs[f"{name}_before"],
                outputs[f"{name}_after"],
            )
            for name, step in content["steps"].items()
        ),
        findings=tuple(
            Finding(
                Level(found["level"]),
                found["code"],
                found["message"],
                tuple(map(Topic, found.get("bears_on", ()))),
            )
            for found in content["findings"]
        ),
        files=tuple(record.with_name(name) for name in content["sha256"]),
    )


def _t1_digest(t1: Path, progress: Progress) -> str:
    try:
        return scan_digest(read_scan(t1, progress=progress.part(0, 0)), progress)
    except InputError as error:
        return str(error)  # the pipeline goes on without it, and says why


def scan_digest(scan: Scan, progress: Progress = SILENT) -> str:
    layout = (scan.stored.shape, scan.stored.dtype.str, scan.slope, scan.intercept)
    digest = hashlib.sha256(repr((layout, scan.affine.tolist(), scan.sides_known)).encode())
    for index in range(scan.volume_count):
        progress.check()
        digest.update(np.ascontiguousarray(scan.stored[..., index].T).data)
    return digest.hexdigest()
