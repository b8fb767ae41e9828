"""From what a person asks to open to a `Subject`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ml_core.findings import Finding, InputError, Topic, warning
from ml_core.io.companions.search import find_companions
from ml_core.io.confounds import read_confounds
from ml_core.io.filenames import stem_of
from ml_core.io.images.scan import read_scan
from ml_core.io.kinds import Kind, kind_of
from ml_core.io.layouts.bids import entities
from ml_core.io.morphometry.reader import read_morphometry
from ml_core.io.phenotypes import sex_of
from ml_core.io.series import read_series
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.values import Inputs, Morphometry, Scan

T = TypeVar("T")

_READING_SHARE = 0.7


def open_subject(
    inputs: Inputs,
    progress: Progress = SILENT,
    on_first_volume: Callable[[Scan], None] | None = None,
    *,
    use_cache: bool = True,
) -> Subject:
    """Read a scan, regional series or morphometry with its companions, and measure it.

    With `use_cache`, a raw scan comes back preprocessed if the cache holds exactly that work.
    """
    subject = _read(inputs, progress.part(0, _READING_SHARE), on_first_volume)
    # Imported only now, so that scipy does not load ahead of the first slices.
    from ml_core.workflow.measuring import add_signals_and_quality

    return add_signals_and_quality(subject, progress.part(_READING_SHARE, 1), use_cache=use_cache)


def _read(
    inputs: Inputs,
    progress: Progress,
    on_first_volume: Callable[[Scan], None] | None,
) -> Subject:
    name = _name(inputs)
    match kind_of(inputs.path):
        case Kind.COHORT:
            raise InputError(f"{inputs.path} holds a study, not one person: use `batch` for it.")
        case Kind.MORPHOMETRY:
            morphometry = read_morphometry(inputs.path, inputs.row, inputs.name)
            found, findings = find_companions(replace(inputs, morphometry=inputs.path))
            return morphometry_subject(found, morphometry).with_findings(findings)
        case Kind.SERIES:
            series = read_series(inputs.path, inputs.tr)
            subject = Subject(name, inputs, space="mni", tr=series.tr, raw_series=series)
            return _with_companions(subject.with_findings(series.findings))
        case Kind.SCAN:
            scan = read_scan(
                inputs.path,
                tr=inputs.tr,
                series=inputs.series,
                first_side=inputs.first_side,
                progress=progress,
                on_first_volume=on_first_volume,
            )
            return _with_companions(
                Subject(name, inputs, scan, tr=scan.tr).with_findings(scan.findings)
            )


def morphometry_subject(inputs: Inputs, morphometry: Morphometry) -> Subject:
    return _with_person(Subject(inputs.name or morphometry.name, inputs), morphometry)


def _with_companions(subject: Subject) -> Subject:
    asked = subject.inputs
    found, notes = find_companions(asked)
    findings = [*notes, *_task_findings(subject)]

    def read(given: Path | None, path: Path | None, reader: Callable[[Path], T]) -> T | None:
        """A companion that the person named must be readable; one that we found need not be."""
        try:
            return None if path is None else reader(path)
        except InputError as error:
            if given is not None:
                raise
            findings.append(warning("companion_not_used", f"A companion was not used: {error}"))
            return None

    confounds = read(
        asked.confounds, found.confounds, lambda path: read_confounds(path, subject.volume_count)
    )
    morphometry = read(
        asked.morphometry,
        found.morphometry,
        lambda path: read_morphometry(path, found.row, _person_id(asked)),
    )
    if asked.t1 is not None and kind_of(asked.t1) is not Kind.SCAN:
        raise InputError(f"{asked.t1.name} was given as the T1, but it is not an image.")
    used = replace(
        found,
        confounds=found.confounds if confounds else None,
        morphometry=found.morphometry if morphometry else None,
    )
    subject = replace(subject, inputs=used, confounds=confounds, mean_fd=used.mean_fd)
    findings += confounds.findings if confounds else ()
    return _with_person(subject.with_findings(findings), morphometry)


def _with_person(subject: Subject, morphometry: Morphometry | None) -> Subject:
    """What the person gave, or the study lists, comes before what a file's header says."""
    header = subject.scan.metadata if subject.scan else {}
    ages = (subject.inputs.age, morphometry and morphometry.age, header.get("PatientAge"))
    sex = subject.inputs.sex or (morphometry and morphometry.sex)
    return replace(
        subject,
        morphometry=morphometry,
        age=next((float(age) for age in ages if isinstance(age, int | float)), None),
        sex=sex or sex_of(str(header.get("PatientSex"))),
    ).with_findings(morphometry.findings if morphometry else ())


def _name(inputs: Inputs) -> str:
    path = inputs.path.absolute()
    return inputs.name or (path.name if path.is_dir() else stem_of(path))


def _person_id(inputs: Inputs) -> str:
    """The id under which a table would list this person."""
    name = _name(inputs)
    label = entities(name).get("sub")
    return f"sub-{label}" if label else name


def _task_findings(subject: Subject) -> list[Finding]:
    stated = subject.scan.metadata.get("TaskName") if subject.scan else None
    task = str(stated or entities(stem_of(subject.inputs.path)).get("task", ""))
    if not task or "rest" in task.lower() or subject.volume_count < 2:
        return []
    message = f"This run is a task ({task}), and the autism models were trained on rest."
    return [warning("task_run", message, Topic.RUN)]
