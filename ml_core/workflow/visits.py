"""Reads or segments a person's other visits."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ml_core.findings import (
    InputError,
    Level,
    warning,
)
from ml_core.io.companions.readers import t1_series
from ml_core.io.filenames import stem_of
from ml_core.io.images.scan import read_scan
from ml_core.io.layouts.bids import person_label
from ml_core.io.morphometry.stats import images_in, other_visit_folders
from ml_core.io.morphometry.visits import VISIT_LEFT_OUT, other_sessions, person_and_visit
from ml_core.io.tables.dates import years_between
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.values import Inputs, Morphometry
from ml_core.workflow.opening import open_subject
from ml_core.workflow.segmenting import has_unsegmented_t1, with_segmentation

if TYPE_CHECKING:
    from ml_core.anatomy.segmentation import Segmentation


def with_visits(subject: Subject, progress: Progress = SILENT) -> Subject:
    """Add the other visits, and FreeSurfer's images. Raises `MachineError`."""
    if subject.visits is not None or subject.anatomy is None:
        return subject
    measured = "morphometry" if subject.brain_measures is subject.morphometry else "t1"
    source = subject.sources.get(measured, subject.source)
    # Both are looked for beside the measured files, where another person's may lie by now.
    with source.held() if source else nullcontext():
        return _with_visits(_with_freesurfer_images(subject), progress)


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
    visits: list[Morphometry] = []
    images: dict[str, Segmentation] = {}
    findings = []
    for inputs, part in progress.parts(_other_visits(subject)):
        name = _visit_name(inputs.path)
        source = subject.sources.get(str(inputs.path))
        try:
            with source.held() if source else nullcontext():
                measures, segmentation = _read_visit(subject, inputs, part)
        except InputError as cause:
            findings.append(warning(VISIT_LEFT_OUT, f"Visit “{name}” is left out: {cause}"))
            continue
        name = name if name not in images else f"{name} ({len(visits) + 1})"
        visits.append(replace(measures, visit=name))
        images |= {name: segmentation} if segmentation else {}
    return replace(subject, visits=tuple(visits), visit_images=images).with_findings(findings)


def _other_visits(subject: Subject) -> list[Inputs]:
    """Return the visits that the user named, and those beside the measured files."""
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


def _read_visit(
    subject: Subject, inputs: Inputs, progress: Progress
) -> tuple[Morphometry, Segmentation | None]:
    is_of_t1s = subject.brain_measures is not subject.morphometry
    if is_of_t1s:  # or FreeSurfer's volumes of that visit would stand in for ours
        inputs = replace(inputs, without=("morphometry",))
    inputs = replace(inputs, path=t1_series(inputs.path)[0])  # of a DICOM study, not its run
    other = open_subject(inputs, progress.part(0, 0.05), use_cache=False)
    if "t1" not in subject.inputs.same_person and _are_two_people(subject, other):
        raise InputError("its label, name, id or birth date is another person's.")
    if has_unsegmented_t1(other):
        other = with_segmentation(other, progress.part(0.05, 1))
    if other.brain_measures is None or other.anatomy is None:
        errors = (each.message for each in other.findings if each.level is Level.ERROR)
        raise InputError(next(errors, "it holds no volumes."))
    measures = other.brain_measures
    now = subject.brain_measures and subject.brain_measures.day
    years = years_between(now, measures.day) if now and measures.day else None
    measures = replace(measures, age=other.anatomy_age, sex=other.sex, mmse=other.mmse, years=years)
    return measures, _with_freesurfer_images(other).segmentation


def _are_two_people(subject: Subject, other: Subject) -> bool:
    first, second = subject.identity, other.identity
    pairs = (
        tuple((person_label(each.inputs.path) or "").casefold() for each in (subject, other)),
        (first.name.casefold(), second.name.casefold()),
        (first.birth_date, second.birth_date),
        (subject.dicom_study.get("PatientID"), other.dicom_study.get("PatientID")),
    )
    return any(own and theirs and own != theirs for own, theirs in pairs)
