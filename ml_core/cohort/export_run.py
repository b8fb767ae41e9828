"""What a worker does to export one run of a study, unless its files are there and current."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import ml_core
from ml_core.cohort import dataset
from ml_core.cohort.denoised import cached_atlas, study_signals
from ml_core.cohort.fingerprint import fingerprint
from ml_core.cohort.outcome import Measures, measures_of
from ml_core.cohort.settings import StudySettings
from ml_core.cohort.signal_files import how_made, write_signal_files
from ml_core.cohort.worker import OTHER_PROGRAM, failure_of
from ml_core.findings import InputError, MachineError
from ml_core.formats import DamagedFile, Format
from ml_core.io.sources import changed, still_there
from ml_core.preprocess.copying import copy_derivatives
from ml_core.preprocess.derivatives import RECORD, note_record
from ml_core.preprocess.naming import Names, t1_entities
from ml_core.scratch import scratch_folder
from ml_core.signals.cleaning import TOO_MUCH_TO_CENSOR
from ml_core.subject import Subject
from ml_core.values import Inputs
from ml_core.workflow.extracting import why_no_signals
from ml_core.workflow.opening import open_subject
from ml_core.workflow.preparing import is_worth_preprocessing, preprocess_subject

IMAGES, SIGNALS = "images", "signals"  # the parts of an export


@dataclass(frozen=True)
class Export:
    """What is asked of every run."""

    study: str  # tells its results from another study's
    root: Path
    parts: tuple[str, ...]
    settings: StudySettings
    atlas_digest: str
    interpolate: bool
    version: str = ml_core.__version__


@dataclass(frozen=True)
class ExportTask:
    inputs: Inputs
    names: Names
    source: str  # the input's name, for the sidecars
    export: Export


@dataclass(frozen=True, slots=True)
class RunRecord:
    """What one part of the export made of a run."""

    study: str = ""
    key: str = ""  # of the input and the settings; empty if the run failed
    files: dataset.Digests = field(default_factory=dict)
    measures: Measures = field(default_factory=Measures)
    problem: str = ""  # why it has no signals, or none that are denoised
    methods: str = ""  # of our preprocessing
    denoised: dict[str, float] = field(default_factory=dict)  # checks, under the study's strategy
    regressors: dict[str, int] = field(default_factory=dict)
    is_uncensored: bool = False  # too many of its volumes were flagged to censor them
    is_refused: bool = False  # it has signals, but the atlas or the strategy does not fit it


_RECORD = Format("exported run", RunRecord)


def export_run(task: ExportTask) -> tuple[RunRecord, bool]:
    """Return the record of the last part, and whether everything was reused. Never raises."""
    try:
        return _export(task)
    except Exception as error:
        return RunRecord(problem=failure_of(error)), False


def _export(task: ExportTask) -> tuple[RunRecord, bool]:
    export, digest, subject = task.export, fingerprint(task.inputs), None
    if export.version != ml_core.__version__:
        raise InputError(OTHER_PROGRAM)
    record = RunRecord()
    for part in export.parts:
        path = _record_path(task, part)
        record, key = _read(path), _key(task, part, digest)
        if record.key == key and dataset.is_intact(export.root, record.files):
            continue
        if record.key != key and record.study not in ("", export.study):
            raise InputError(f"{export.root} holds another study's results: choose another folder.")
        subject = subject or _prepared(task, digest)
        try:
            with scratch_folder(export.root) as staged:
                write = _write_images if part == IMAGES else _write_signals
                made = write(subject, task, staged)
                if made.is_refused:  # its earlier files stay until the settings prove usable
                    return replace(made, study=export.study, key=key), False
                files = dataset.publish(staged, export.root, record.files)
        except OSError as error:
            raise MachineError(f"{export.root} could not be written: {error.strerror}.") from error
        record = replace(made, study=export.study, key=key, files=files)
        _RECORD.write(path, record)
    return record, subject is None


def keep_refusal(task: ExportTask, record: RunRecord) -> None:
    """Store a refused run's record, and remove the tables that other settings gave."""
    path = _record_path(task, SIGNALS)
    dataset.withdraw(task.export.root, _read(path).files)
    _RECORD.write(path, record)


def _record_path(task: ExportTask, part: str) -> Path:
    return task.export.root / ".boldscope" / task.names.of_run("", f"{part}.json").name


def _read(path: Path) -> RunRecord:
    try:
        return _RECORD.read(path)
    except (FileNotFoundError, DamagedFile):
        return RunRecord()


def _key(task: ExportTask, part: str, digest: str) -> str:
    export, settings = task.export, task.export.settings
    facts: list[object] = [export.version, digest, settings.preprocessing]
    if part == SIGNALS:
        facts += [settings.strategy, export.atlas_digest, export.interpolate]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _prepared(task: ExportTask, digest: str) -> Subject:
    """Open the run in MNI space. Preprocessing comes from the cache or the dataset, if it can."""
    export, inputs = task.export, task.inputs
    with suppress(OSError, DamagedFile):  # a large study does not fit in the cache
        note_record(RECORD.read(record := export.root / task.names.record).key, record)
    subject = open_subject(inputs, use_cache=False)
    if SIGNALS not in export.parts or is_worth_preprocessing(subject):
        subject = preprocess_subject(subject, export.settings.preprocessing)
    with still_there(inputs.path):
        if fingerprint(inputs) != digest:
            raise changed(inputs.path)
    return subject


def _write_images(subject: Subject, task: ExportTask, staged: Path) -> RunRecord:
    if subject.derivatives is not None:
        names = replace(task.names, t1=t1_entities(subject.inputs.t1))
        copy_derivatives(subject.derivatives, staged, names)
    return RunRecord(measures=measures_of(subject))


def _write_signals(subject: Subject, task: ExportTask, staged: Path) -> RunRecord:
    """Write the run's tables. If it cannot give any, the record says why."""
    export, strategy = task.export, task.export.settings.strategy
    log = subject.derivatives and subject.derivatives.methods
    methods = log.read_text("utf-8").strip() if log else ""
    record = RunRecord(measures=measures_of(subject), methods=methods)
    atlas = cached_atlas(export.settings, export.atlas_digest)
    try:
        signals = study_signals(subject, atlas, strategy)
    except InputError as error:
        return replace(record, problem=str(error), is_refused=not why_no_signals(subject))
    series, denoising = signals.cleaned, signals.denoising
    sidecar = {"Source": task.source, **how_made(subject, series, strategy, denoising)}
    write_signal_files(subject, series, sidecar, staged, task.names, interpolate=export.interpolate)
    return replace(
        record,
        problem=signals.problem,
        denoised=signals.checks,
        regressors=denoising.regressors,
        is_uncensored=any(each.code == TOO_MUCH_TO_CENSOR for each in series.findings),
    )
