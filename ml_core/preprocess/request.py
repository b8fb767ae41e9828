"""Everything that one run's derivatives depend on, and the digest that stands for it."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

import ml_core
from ml_core.findings import Finding, InputError, warning
from ml_core.formats import version_of
from ml_core.io.fieldmaps.reader import FieldMap
from ml_core.io.images.scan import read_scan
from ml_core.io.sources import Source
from ml_core.preprocess.history import History
from ml_core.preprocess.settings import Settings
from ml_core.progress import SILENT, Progress
from ml_core.quality.registration import PROBLEM_FIELD
from ml_core.values import Confounds, Scan

FORMAT_VERSION = version_of("preprocessing record")  # and of the folders around it
_BYTES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Request:
    scan: Scan
    history: History
    t1: Scan | None
    confounds: Confounds | None
    settings: Settings
    sides_confirmed: bool  # by the user, whatever the T1 says
    key: str
    findings: tuple[Finding, ...] = ()  # these may name the user's files, so are never stored
    fieldmap: FieldMap | None = None


def make_request(
    scan: Scan,
    source: Path,
    t1: Source | Path | None,
    settings: Settings,
    confounds: Confounds | None,
    progress: Progress = SILENT,
    *,
    sides_confirmed: bool = False,
    fieldmap: FieldMap | None = None,
) -> Request:
    history = History.of(scan, source)
    with ThreadPoolExecutor(1, "boldscope-digest") as pool:
        digesting = pool.submit(scan_digest, scan, progress)
        head, findings = _read_t1(t1, progress.quiet) if t1 else (None, ())
        head_digest = head and scan_digest(head, progress)
    facts: list[object] = [
        [FORMAT_VERSION, ml_core.__version__, asdict(settings), history],
        [scan.tr, scan.file_axes, scan.slice_axis, scan.slice_times],
        [scan.metadata.get(PROBLEM_FIELD), head and sides_confirmed],
        [digesting.result(), head_digest],
    ]
    if scan.echoes:
        facts.append([scan.metadata["EchoTime"]])
    if fieldmap:
        facts.append(_fieldmap_facts(fieldmap))
    digest = hashlib.sha256(json.dumps(facts, default=str).encode())
    if confounds is not None:
        for values in (confounds.motion, confounds.framewise_displacement):
            digest.update(b"" if values is None else values.tobytes())
    key = key_prefix(scan) + digest.hexdigest()[:32]
    return Request(
        scan, history, head, confounds, settings, sides_confirmed, key, findings, fieldmap
    )


def _fieldmap_facts(fieldmap: FieldMap) -> list[object]:
    scans = filter(None, (*fieldmap.images, fieldmap.magnitude))
    shifts = [shift.tolist() for shift in (fieldmap.run_shift, *fieldmap.shifts)]
    settings = [fieldmap.kind, fieldmap.echo_gap, fieldmap.alike, fieldmap.is_confirmed]
    return [*settings, *shifts, *map(scan_digest, scans)]


def key_prefix(scan: Scan) -> str:
    """Digest the first volume alone, which spares most scans the hashing of the others."""
    return scan_digest(replace(scan, stored=scan.stored[..., :1]))[:12]


def scan_digest(scan: Scan, progress: Progress = SILENT) -> str:
    layout = (scan.stored.shape, scan.stored.dtype.str, scan.slope, scan.intercept)
    digest = hashlib.sha256(repr((layout, scan.affine.tolist(), scan.sides_known)).encode())
    for index in range(scan.volume_count):
        progress.check()
        volume = scan.stored[..., index].T
        for planes in np.array_split(volume, volume.nbytes // _BYTES_AT_ONCE + 1):
            digest.update(np.ascontiguousarray(planes).data)
    return digest.hexdigest()


def _read_t1(given: Source | Path, progress: Progress) -> tuple[Scan | None, tuple[Finding, ...]]:
    try:
        t1 = (
            given.scan(progress)
            if isinstance(given, Source)
            else read_scan(given, progress=progress)
        )
    except InputError as error:
        reason = str(error)
    else:
        if t1.volume_count == 1 and t1.sides_known:
            return t1, ()
        fault = "is a series" if t1.sides_known else "does not record which side is left"
        reason = f"{t1.name} {fault}."
    return None, (warning("t1_not_used", f"The T1 was not used: {reason}"),)
