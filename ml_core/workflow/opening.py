"""From what the user asks to open to a `Subject`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ml_core.findings import (
    COMPANION_NOT_USED,
    NOT_BOLD,
    OTHER_PERSON,
    Finding,
    InputError,
    MachineError,
    Topic,
    error,
    info,
    warning,
)
from ml_core.io.companions import people
from ml_core.io.companions.search import NOUNS, find_companions
from ml_core.io.confounds import read_confounds
from ml_core.io.filenames import stem_of
from ml_core.io.images.scan import read_scan
from ml_core.io.kinds import Kind, kind_of
from ml_core.io.layouts.bids import entities, person_label
from ml_core.io.morphometry.reader import read_morphometry
from ml_core.io.phenotypes import recorded_age, sex_of
from ml_core.io.series import read_series
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.values import Companion, Inputs, Modality, Morphometry, Scan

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
            subject = morphometry_subject(found, morphometry).with_findings(findings)
            return _with_own_t1(subject, entities(morphometry.name).get("sub"))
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
                sides=inputs.sides,
                progress=progress,
                on_first_volume=on_first_volume,
            )
            return _with_companions(
                Subject(name, inputs, scan, tr=scan.tr).with_findings(scan.findings)
            )


def morphometry_subject(inputs: Inputs, morphometry: Morphometry) -> Subject:
    name = inputs.name or morphometry.name
    subject = Subject(name, inputs, age=inputs.age, sex=inputs.sex, mmse=inputs.mmse)
    return _with_measures(subject, morphometry)


def _with_companions(subject: Subject) -> Subject:
    """What the user gave comes first, then the study's list, the header, and the brain measures."""
    asked = subject.inputs
    found, findings = find_companions(asked)
    header = subject.scan.metadata if subject.scan else {}
    age = found.age
    if age is None and subject.scan:
        age, doubts = recorded_age(header.get("PatientAge"), subject.scan.identity)
        findings += tuple(doubts)
    subject = replace(
        subject,
        inputs=replace(found, age=asked.age, sex=asked.sex, mmse=asked.mmse),
        age=age,
        sex=found.sex or sex_of(str(header.get("PatientSex"))),
        mmse=found.mmse,
        mean_fd=found.mean_fd,
    ).with_findings([*findings, *_modality_findings(subject), *_task_findings(subject)])
    label = person_label(asked.path) or entities(asked.name or "").get("sub")
    subject = _with_confounds(subject, label, was_named=asked.confounds is not None)
    subject = _with_morphometry(subject, label, was_named=asked.morphometry is not None)
    return _with_own_t1(subject, label)


def _with_confounds(subject: Subject, label: str | None, *, was_named: bool) -> Subject:
    """A file that the user named must be readable. One that we found forbids an answer if not."""
    if (path := subject.inputs.confounds) is None:
        return subject
    try:
        confounds = read_confounds(path, subject.volume_count)
    except InputError as cause:
        if was_named or isinstance(cause, MachineError):
            raise
        message = f"The confounds could not be used: {cause}"
        if subject.mean_fd is not None:
            return _without(subject, "confounds", warning(COMPANION_NOT_USED, message, Topic.RUN))
        return _without(subject, "confounds", error(COMPANION_NOT_USED, message, Topic.RUN))
    checked = _unless_another_persons(
        subject, "confounds", people.other_label(label, path), Topic.RUN
    )
    if checked.inputs.confounds is None:
        return checked
    return replace(checked, confounds=confounds).with_findings(confounds.findings)


def _with_morphometry(subject: Subject, label: str | None, *, was_named: bool) -> Subject:
    inputs = subject.inputs
    if inputs.morphometry is None:
        return subject
    person = f"sub-{label}" if label else subject.name
    try:
        morphometry = read_morphometry(inputs.morphometry, inputs.row, person)
    except InputError as cause:
        if was_named or isinstance(cause, MachineError):
            raise
        message = f"The brain measures were not used: {cause}"
        return _without(subject, "morphometry", warning(COMPANION_NOT_USED, message, Topic.ANATOMY))
    # What the user typed corrects the table, and so cannot contradict it.
    age = subject.age if inputs.age is None else None
    sex = subject.sex if inputs.sex is None else None
    reason = people.other_person_measured(label, age, sex, morphometry)
    checked = _unless_another_persons(subject, "morphometry", reason, Topic.ANATOMY)
    return checked if checked.inputs.morphometry is None else _with_measures(checked, morphometry)


def _with_measures(subject: Subject, morphometry: Morphometry) -> Subject:
    return replace(
        subject,
        morphometry=morphometry,
        age=morphometry.age if subject.age is None else subject.age,
        sex=subject.sex or morphometry.sex,
        mmse=morphometry.mmse if subject.mmse is None else subject.mmse,
    ).with_findings(morphometry.findings)


def _with_own_t1(subject: Subject, label: str | None) -> Subject:
    if (path := subject.inputs.t1) is None or path == subject.inputs.path:
        return subject
    if kind_of(path) is not Kind.SCAN:
        raise InputError(f"{path.name} was given as the T1, but it is not an image.")
    reason = people.other_label(label, path)
    if reason is None and subject.scan:
        reason = people.other_patient(subject.scan.identity, path)
    # With brain measures at hand, no answer needs the T1.
    topics = () if subject.morphometry else (Topic.ANATOMY,)
    return _unless_another_persons(subject, "t1", reason, *topics)


def _unless_another_persons(
    subject: Subject, companion: Companion, reason: str | None, *bears_on: Topic
) -> Subject:
    """Withhold a companion that seems to be someone else's, until the user says that it is not."""
    if reason is None:
        return subject
    code, noun = OTHER_PERSON[companion], NOUNS[companion]
    if companion in subject.inputs.same_person:
        message = f"As you said, the {noun} counts as this person's, although {reason}."
        return subject.with_findings([info(code, message, *bears_on)])
    message = f"The {noun} may be another person's, and was not used: {reason}."
    withheld = {**subject.withheld, companion: getattr(subject.inputs, companion)}
    finding = error(code, message, *bears_on)
    return _without(replace(subject, withheld=withheld), companion, finding)


def _without(subject: Subject, companion: Companion, why: Finding) -> Subject:
    cleared: dict[str, Any] = {companion: None}
    return replace(subject, inputs=replace(subject.inputs, **cleared)).with_findings([why])


def _name(inputs: Inputs) -> str:
    path = inputs.path.absolute()
    return inputs.name or (path.name if path.is_dir() else stem_of(path))


def _modality_findings(subject: Subject) -> list[Finding]:
    modality = subject.modality
    if subject.volume_count < 2 or modality is None or modality is Modality.BOLD:
        return []
    message = f"This is a {modality.noun}, not a BOLD run: it can be viewed, but not judged."
    return [error(NOT_BOLD, message, Topic.RUN)]


def _task_findings(subject: Subject) -> list[Finding]:
    stated = subject.scan.metadata.get("TaskName") if subject.scan else None
    task = str(stated or entities(stem_of(subject.inputs.path)).get("task", ""))
    if not task or "rest" in task.lower() or subject.volume_count < 2:
        return []
    message = f"This run is a task ({task}), and the models were trained on rest."
    return [warning("task_run", message, Topic.RUN)]
