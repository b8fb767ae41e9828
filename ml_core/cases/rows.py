"""What a case's row in the worklist says. Who it is comes from the source, never from the store."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ml_core.cases.case import Case, HeaderPlace
from ml_core.findings import ATTACHMENT_MISSING, BoldscopeError
from ml_core.io.access import folder_entries, reading
from ml_core.io.filenames import stem_of
from ml_core.io.layouts.bids import person_label, read_sidecars, sidecar_identity
from ml_core.io.phenotypes import recorded_age, sex_of
from ml_core.models.result import Result
from ml_core.subject import Subject
from ml_core.values import Identity

if TYPE_CHECKING:
    from ml_core.io.dicom.headers import Header
    from ml_core.io.dicom.series import Series
    from ml_core.io.dicom.studies import Study


def identity_of(case: Case) -> Identity | None:
    """Return who the case is, from one header. None if its input is gone or is another scan."""
    path, typed = case.inputs.path, case.inputs.identity or Identity()
    with suppress(BoldscopeError), reading(path):
        if case.header is not None:
            header = _header_at(path, case.header)
            return typed | header.identity if header else None
        if case.size not in (None, path.stat().st_size):
            return None
        recorded = sidecar_identity(read_sidecars(path)[0]) if path.is_file() else Identity()
        label = person_label(path)
        named = typed | recorded | Identity(id=f"sub-{label}" if label else "")
        own = case.inputs.row or (path.name if path.is_dir() else stem_of(path))
        return named if named.name or named.id else replace(named, name=own)
    return None


def with_dicom_facts(case: Case, series: Series, study: Study) -> Case:
    """Fill in what the headers of a study say, before anything is opened."""
    file, header = series.paths[0], series.header
    position = [entry.name for entry in folder_entries(file.parent)].index(file.name)
    folder = Path(os.path.relpath(file.parent, _folder_of(case.inputs.path)))
    age, _ = recorded_age(header.text("PatientAge"), header.identity)
    is_run = any(each.label == series.label for each in study.runs)
    return replace(
        case,
        header=HeaderPlace(folder.as_posix(), position, _check(header)),
        contents=_contents(is_run=is_run, has_t1=study.t1 is not None),
        age=None if age is None else int(age),
        sex=sex_of(study.sex) or "",
    )


def with_subject_facts(case: Case, subject: Subject) -> Case:
    has_measures = subject.morphometry is not None
    is_one_file = subject.source is not None and subject.source.files == (subject.inputs.path,)
    return replace(
        case,
        contents=_contents(
            is_run=subject.volume_count > 1, has_t1=subject.has_t1, has_measures=has_measures
        ),
        age=None if subject.age is None else int(subject.age),
        sex=subject.sex or "",
        size=subject.source.stamps[0][0] if subject.source and is_one_file else None,
    )


def with_answers(case: Case, subject: Subject, results: Mapping[str, Result]) -> Case:
    """A fault of the machine leaves the case unready, so that it is tried again."""
    answered = {model for model, result in results.items() if result.status != "failed"}
    is_ready = not subject.failures and answered >= {*case.models}
    summary = _summary(subject, results) if is_ready and case.models else ""
    return replace(with_subject_facts(case, subject), is_ready=is_ready, summary=summary)


def _summary(subject: Subject, results: Mapping[str, Result]) -> str:
    """Return the few words that most deserve the reader's eye. They quote no file."""
    from ml_core.workflow.questions import open_questions

    if open_questions(subject) or (subject.volume_count > 1 and not subject.tr):
        return "a question needs your answer"
    if any(each.code == ATTACHMENT_MISSING for each in subject.findings):
        return "an attached file is missing"
    if subject.quality is not None and subject.quality.verdict == "fail":
        return "the run failed its checks"
    volumes = subject.anatomy.volumes.values() if subject.anatomy else ()
    words = {"smaller": "small", "larger": "enlarged"}
    marked = [
        f"{each.structure.title.lower()} {words[each.structure.atrophy]}"
        for each in volumes
        if each.suggests_atrophy and each.structure.atrophy
    ]
    if marked:
        return ", ".join(marked[:2])
    return (
        "" if any(result.probabilities for result in results.values()) or volumes else "no answer"
    )


def _contents(*, is_run: bool, has_t1: bool, has_measures: bool = False) -> str:
    held = {"fMRI": is_run, "T1": has_t1, "brain measures": has_measures}
    return ", ".join(name for name, is_held in held.items() if is_held)


def _folder_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _check(header: Header) -> str:
    names = ("StudyInstanceUID", "PatientID", "PatientName", "PatientBirthDate")
    return hashlib.sha256(repr([header.text(name) for name in names]).encode()).hexdigest()[:16]


def _header_at(path: Path, place: HeaderPlace) -> Header | None:
    """Look where the file was, and then through its folder, to which files may have been added."""
    from ml_core.io.dicom.headers import Header, new_layouts

    files, layouts = folder_entries(_folder_of(path) / place.folder), new_layouts()
    for entry in (*files[place.position : place.position + 1], *files):
        header = Header.read(entry.path, layouts) if entry.is_file() else None
        if header is not None and _check(header) == place.check:
            return header
    return None
