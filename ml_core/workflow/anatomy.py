"""The slow steps behind a person's volumes: segmenting their T1, and reading their other visits."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ml_core.anatomy.structures import has_regional_volumes
from ml_core.findings import (
    Finding,
    InputError,
    Level,
    MachineError,
    Topic,
    bearing_on,
    error,
    warning,
)
from ml_core.io.filenames import stem_of
from ml_core.io.images.scan import read_scan
from ml_core.io.layouts.bids import entities, person_label
from ml_core.io.morphometry.names import NWBV
from ml_core.io.morphometry.stats import images_in, other_visit_folders
from ml_core.io.morphometry.visits import VISIT_LEFT_OUT, other_sessions, person_and_visit, years_of
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.values import Inputs, Modality, Morphometry, Scan
from ml_core.workflow.opening import open_subject

T1_UNUSABLE = "t1_unusable"  # the code of a finding


def measure_volumes(subject: Subject, progress: Progress = SILENT) -> Subject:
    """Do all that `Subject.anatomy` needs: segment the T1, and read or segment the other visits.

    Parameters
    ----------
    subject : Subject
        With a T1, or with morphometry.
    progress : Progress, optional

    Returns
    -------
    Subject
        Its `anatomy` is None if nothing could be measured; its `findings` then say why.
    """
    share = 0.5 if has_unsegmented_t1(subject) else 0.0
    if share:
        subject = with_segmentation(subject, progress.part(0, share))
    if subject.visits is not None or subject.anatomy is None:
        return subject
    return _with_visits(_with_freesurfer_images(subject), progress.part(share, 1))


def has_unsegmented_t1(subject: Subject) -> bool:
    """Whether there is a T1 to measure, and no file of measures that spares it."""
    doubts = bearing_on(subject.findings, [Topic.ANATOMY])
    is_settled = subject.segmentation or any(
        each.level is Level.ERROR or each.code == T1_UNUSABLE for each in doubts
    )
    is_spared = subject.morphometry and has_regional_volumes(subject.morphometry.measures)
    return subject.has_t1 and not is_settled and not is_spared


def with_segmentation(subject: Subject, progress: Progress = SILENT) -> Subject:
    """Raises `MachineError` for a fault of the machine. Any other failure is a finding."""
    from ml_core.anatomy.segmentation import segment

    try:
        t1, remarks = _read_t1(subject)
        segmentation = segment(t1, progress)
    except MachineError:
        raise
    except InputError as cause:
        findings = [error(T1_UNUSABLE, f"The T1 could not be measured: {cause}", Topic.ANATOMY)]
    else:
        subject, findings = replace(subject, segmentation=segmentation), [*segmentation.findings]
        findings += remarks
    if subject.morphometry and NWBV in subject.morphometry.measures:  # which can still be graded
        findings = [_at_most_a_warning(each) for each in findings]
    return subject.with_findings(findings)


def _at_most_a_warning(finding: Finding) -> Finding:
    return replace(finding, level=Level.WARNING) if finding.level is Level.ERROR else finding


def _read_t1(subject: Subject) -> tuple[Scan, list[Finding]]:
    inputs = subject.inputs
    if subject.scan is not None and inputs.t1 in (None, inputs.path):
        path, t1, modality = inputs.path, subject.scan, subject.modality
    else:
        path = inputs.t1 or inputs.path
        t1 = read_scan(path)
        modality = t1.modality
    if modality not in (Modality.T1, Modality.UNKNOWN) and modality is not None:
        raise InputError(f"{t1.name} is a {modality.noun}.")
    named, remarks = entities(stem_of(path)), []
    if named.get("space", "").upper().startswith("MNI"):
        raise InputError(
            f"{t1.name} was warped to a template, which changes its volumes: open the original."
        )
    if t1 is subject.scan and subject.space == "mni":
        message = "This T1 seems fitted to a template, so its millilitres may not be the person's."
        remarks.append(warning("t1_normalised", message, Topic.ANATOMY))
    if not t1.sides_known:
        message = "The T1 does not record which side is left, so only totals are given."
        remarks.append(warning("t1_sides_unknown", message, Topic.ANATOMY))
    return t1, remarks


def _with_freesurfer_images(subject: Subject) -> Subject:
    from ml_core.anatomy.segmentation import Segmentation

    folder = subject.morphometry.folder if subject.morphometry else None
    if subject.segmentation or folder is None or (images := images_in(folder)) is None:
        return subject
    try:
        t1, labels = map(read_scan, images)
    except InputError as cause:
        message = f"FreeSurfer's labels cannot be shown: {cause}"
        return subject.with_findings([warning("labels_not_shown", message)])
    return replace(subject, segmentation=Segmentation(t1, labels))


def _with_visits(subject: Subject, progress: Progress) -> Subject:
    visits, findings = [], []
    for inputs, part in progress.parts(_other_visits(subject)):
        name = _visit_name(inputs.path)
        try:
            visits.append(replace(_read_visit(subject, inputs, part), visit=name))
        except MachineError:
            raise
        except InputError as cause:
            findings.append(warning(VISIT_LEFT_OUT, f"Visit “{name}” is left out: {cause}"))
    return replace(subject, visits=tuple(visits)).with_findings(findings)


def _other_visits(subject: Subject) -> list[Inputs]:
    """Those that the user named, and those beside the files that were measured."""
    inputs, measures = subject.inputs, subject.brain_measures
    own, found = inputs.t1 or inputs.path, []
    if measures and measures.folder:
        own = measures.folder
        found = other_visit_folders(own)
    elif subject.segmentation:
        found = other_sessions(own)
    ages = dict.fromkeys(found if inputs.find_companions else ()) | dict(inputs.visits)
    by_file = {path.resolve(): Inputs(path, age=age) for path, age in ages.items()}
    return [each for path, each in by_file.items() if path != own.resolve()]


def _visit_name(path: Path) -> str:
    stem = path.name if path.is_dir() else stem_of(path)
    return person_and_visit(stem)[1] or stem


def _read_visit(subject: Subject, inputs: Inputs, progress: Progress) -> Morphometry:
    is_of_t1s = subject.brain_measures is not subject.morphometry
    if is_of_t1s:  # or FreeSurfer's volumes of that visit would stand in for ours
        inputs = replace(inputs, without=("morphometry",))
    other = open_subject(inputs, progress.part(0, 0.05), use_cache=False)
    if "t1" not in subject.inputs.same_person and _are_two_people(subject, other):
        raise InputError("its label, name, id or birth date is another person's.")
    if has_unsegmented_t1(other):
        other = with_segmentation(other, progress.part(0.05, 1))
    if other.brain_measures is None or other.anatomy is None:
        errors = (each.message for each in other.findings if each.level is Level.ERROR)
        raise InputError(next(errors, "it holds no volumes."))
    t1 = subject.segmentation.t1 if subject.segmentation else None
    then = other.identity.scan_date
    now = (t1 and t1.identity.scan_date) or subject.identity.scan_date
    years = years_of(then) - years_of(now) if then and now else None
    return replace(other.brain_measures, age=other.age, sex=other.sex, mmse=other.mmse, years=years)


def _are_two_people(subject: Subject, other: Subject) -> bool:
    first, second = subject.identity, other.identity
    pairs = (
        (person_label(subject.inputs.path), person_label(other.inputs.path)),
        (first.name.casefold(), second.name.casefold()),
        (first.birth_date, second.birth_date),
        (subject.dicom_study.get("PatientID"), other.dicom_study.get("PatientID")),
    )
    return any(own and theirs and own != theirs for own, theirs in pairs)
