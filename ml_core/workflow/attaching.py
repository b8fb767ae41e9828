"""Reads a subject's companions, and withholds those that seem to be another person's."""

from dataclasses import replace

from ml_core.findings import (
    COMPANION_NOT_USED,
    Finding,
    InputError,
    Topic,
    error,
    info,
    other_person,
    warning,
)
from ml_core.io.companions.readers import Owner
from ml_core.io.companions.table import COMPANIONS, Companion
from ml_core.io.sources import Source, still_there
from ml_core.subject import Subject
from ml_core.values import Confounds, Modality, Morphometry
from ml_core.workflow.visit_dates import with_anatomy_visit


def with_companions(subject: Subject, label: str | None) -> Subject:
    """Read each companion of the person with this `sub-` label."""
    for companion in COMPANIONS.values():
        subject = _with_companion(_searched_in_study(subject, companion, label), companion, label)
    return with_anatomy_visit(subject)


def with_measures(subject: Subject, morphometry: Morphometry) -> Subject:
    """Add brain measures, whose age, sex and MMSE fill in what is not known yet."""
    return replace(
        subject,
        morphometry=morphometry,
        age=morphometry.age if subject.age is None else subject.age,
        sex=subject.sex or morphometry.sex,
        mmse=morphometry.mmse if subject.mmse is None else subject.mmse,
    ).with_findings(morphometry.findings)


def _owner(subject: Subject, label: str | None) -> Owner:
    return Owner(
        subject.inputs,
        subject.name,
        label,
        subject.scan,
        subject.volume_count,
        subject.modality,
        subject.age,
        subject.sex,
        subject.mean_fd,
        has_measures=subject.morphometry is not None,
    )


def _searched_in_study(subject: Subject, companion: Companion, label: str | None) -> Subject:
    inputs, name = subject.inputs, companion.name
    is_wanted = inputs.find_companions and name not in (*inputs.without, *inputs.attached)
    is_dicom_run = subject.dicom_study and subject.modality is Modality.BOLD
    if not (is_wanted and is_dicom_run and companion.find_in_study):
        return subject
    with still_there(inputs.path):
        path, findings = companion.find_in_study(_owner(subject, label))
    subject = subject.with_findings(findings)
    if path is None:
        return subject
    return replace(subject, inputs=inputs.attach({name: path}), found=subject.found | {name})


def _with_companion(subject: Subject, companion: Companion, label: str | None) -> Subject:
    """A file that the user named must be readable. One that we found becomes a finding if not."""
    name, owner = companion.name, _owner(subject, label)
    if (path := subject.inputs.attached.get(name)) is None or path == subject.inputs.path:
        return subject
    try:
        reading = companion.read(path, owner)
    except InputError as cause:
        if name not in subject.found:
            raise
        with still_there(path):
            path.lstat()
        level = error if companion.is_essential(owner) else warning
        message = f"The {companion.noun} could not be used: {cause}"
        return _without(subject, name, level(COMPANION_NOT_USED, message, companion.bears_on))
    path = reading.path or path
    topics: tuple[Topic, ...] = (companion.bears_on,) if reading.is_needed else ()
    if reason := reading.other_person:
        code, noun = other_person(name), companion.noun
        if name not in subject.inputs.same_person:
            message = f"The {noun} may be another person's, and was not used: {reason}."
            subject = replace(subject, withheld={**subject.withheld, name: path})
            return _without(subject, name, error(code, message, *topics))
        message = f"As you said, the {noun} counts as this person's, although {reason}."
        subject = subject.with_findings([info(code, message, *topics)])
    subject = replace(
        subject,
        inputs=subject.inputs.attach({name: path}),
        sources={**subject.sources, name: Source.of(path, reading.files, reading.content)},
    ).with_findings(reading.findings)
    match reading.content:
        case Confounds() as confounds:
            return replace(subject, confounds=confounds)
        case Morphometry() as morphometry:
            return with_measures(subject, morphometry)
    return subject


def _without(subject: Subject, name: str, why: Finding) -> Subject:
    return replace(subject, inputs=subject.inputs.attach({name: None})).with_findings([why])
