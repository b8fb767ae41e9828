"""Finds an input's case by its content, so that it survives a move and never joins another scan."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ml_core.cases.case import Case, Digest
from ml_core.cases.rows import with_dicom_facts
from ml_core.cases.store import CaseStore
from ml_core.cohort.fingerprint import sample_files
from ml_core.decisions import Decisions
from ml_core.findings import (
    ATTACHMENT_MISSING,
    BoldscopeError,
    Finding,
    InputError,
    MachineError,
    Topic,
    warning,
)
from ml_core.io.access import reading
from ml_core.io.companions.readers import t1_series
from ml_core.io.companions.search import find_companions
from ml_core.io.companions.table import COMPANIONS
from ml_core.io.filenames import ARRAY_SUFFIXES, TEXT_SUFFIXES, full_path, is_image_name, suffix_of
from ml_core.io.images.scan import files_of_run
from ml_core.io.kinds import is_dicom
from ml_core.io.sources import Source, data_files, stamp
from ml_core.pacs.inbox import inbox_folder
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.values import Inputs

if TYPE_CHECKING:
    from ml_core.io.dicom.series import Series

_KEY_LENGTH = 32


def cases_in(
    store: CaseStore,
    inputs: Inputs,
    progress: Progress = SILENT,
    *,
    models: Sequence[str] = (),
    every_run: bool = False,
) -> list[Case]:
    """Return the stored or new case of an input, or of each DICOM study. Nothing is written.

    Options in `inputs` come before what a case remembers. DICOM comes from a clinic, so a new
    case of it asks for `models` at once. Where the one study has several runs, `ChoiceNeeded` is
    raised, unless `every_run` is to be a case.
    """
    inputs = Decisions(inputs).with_paths(Path.absolute).inputs or inputs
    if not is_dicom(inputs.path):
        return [_recalled(store, Case(_key_of_file(store, inputs), Decisions(inputs)))]
    from ml_core.io.dicom.studies import studies_in

    studies = studies_in(inputs.path, progress)
    if inputs.series is not None or (len(studies) == 1 and (studies[0].default or not every_run)):
        chosen = [(inputs, _series_of(inputs))]
    else:  # options such as an age cannot be meant for each of several
        usable = (each for study in studies for each in study.runs or filter(None, [study.t1]))
        chosen = [(Inputs(inputs.path, series=each.label), each) for each in usable]
    cases: list[Case] = []
    for own, series in progress.each(chosen[::-1], "Adding to the worklist"):
        [study] = (each for each in studies if any(s.label == series.label for s in each.series))
        is_usable = any(each and each.label == series.label for each in (*study.runs, study.t1))
        new = Case(
            _key_of_series(own, series), Decisions(own), models=(*models,) if is_usable else ()
        )
        # The first is added last, so that the list, newest first, shows them by name.
        cases.insert(0, _recalled(store, with_dicom_facts(new, series, study)))
    return cases or cases_in(store, replace(inputs, series=_series_of(inputs).label))


def reopened(store: CaseStore, key: str) -> Case:
    """Return a case of the worklist, once its input is known to be the same scan still."""
    case = store.read(key)
    if case is None:
        raise InputError("This case has been forgotten.")
    inputs = case.inputs
    with suppress(InputError):
        if not is_dicom(inputs.path):
            if _key_of_file(store, inputs) == key:
                return case
        elif series := _series_with_key(inputs, key):
            return replace(case, decisions=replace(case.decisions, inputs=series))
    if inputs.path.is_relative_to(inbox_folder()):
        raise MachineError(
            "This case’s study has left the inbox: fetch it from the PACS again, and the case "
            "opens as it was left."
        )
    raise MachineError(
        "This case’s scan is no longer where it was: put its disc or drive back, or open it from "
        "its new place."
    )


def usable_inputs(case: Case) -> tuple[Inputs, list[Finding]]:
    """Return a case's inputs without any attached file that is gone or has changed, and say so."""
    inputs, findings = case.inputs, []
    for name, path in _attachments(inputs).items():
        if name not in case.attached or _holds(path, case.attached[name]):
            continue
        if companion := COMPANIONS.get(name):
            noun, topic = companion.noun, companion.bears_on
            inputs = replace(inputs.attach({name: None}), without=(*inputs.without, name))
        else:
            noun, topic = "visit", Topic.ANATOMY
            inputs = replace(inputs, visits=tuple(v for v in inputs.visits if v[0] != path))
        message = (
            f"The {noun} that was attached to this case is missing or has changed, so the answers "
            "are without it: put it back, or attach it again."
        )
        findings.append(warning(ATTACHMENT_MISSING, message, topic))
    return inputs, findings


def with_digests(case: Case, subject: Subject) -> Case:
    """Return the case with the digests of the subject's input and of what the user attached."""
    known = {name: _digest_of(source) for name, source in subject.sources.items()}
    attached = {
        name: digest
        for name in _attachments(case.inputs)
        if (digest := known.get(name) or case.attached.get(name))
    }
    if (source := subject.source) is None:
        return replace(case, attached=attached)
    # For DICOM or a folder, the samples in the case's key are enough.
    digest = _digest_of(source) if _is_one_file(source.path) else Digest()
    return replace(case, digest=digest, sha256=source.sha256, attached=attached)


def with_decisions(case: Case, changes: Mapping[str, Any], subject: Subject | None) -> Case:
    """Change some of a case's decisions. New inputs come with the `subject` that they opened."""
    decisions = replace(case.decisions, **changes)
    if "report" in changes:
        decisions = replace(decisions, report=decisions.report.over(case.decisions.report))
        case = replace(case, report_status=decisions.report.status)
    if "inputs" not in changes or (inputs := decisions.inputs) is None:
        return replace(case, decisions=decisions)
    if subject:  # the dialog gives back what the header says, with what was typed
        inputs = replace(inputs, identity=subject.as_typed(inputs.identity))
    decisions = replace(decisions, inputs=replace(inputs, find_companions=True))
    is_ready = case.is_ready and replace(inputs, identity=case.inputs.identity) == case.inputs
    case = replace(case, decisions=decisions.with_paths(Path.absolute), is_ready=is_ready)
    return with_digests(case, subject) if subject else case


def t1_of(case: Case) -> Path:
    """Return a path that opens the case's T1."""
    inputs, _ = usable_inputs(case)
    if inputs.t1 != case.inputs.t1:
        raise InputError("The T1 that was attached to the earlier study is missing or has changed.")
    if inputs.t1 is None and case.header is not None:
        from ml_core.io.dicom.studies import t1_in

        if series := t1_in(inputs.path, _series_of(inputs).header.study):
            return series.paths[0]
    return find_companions(inputs)[0].t1 or inputs.path


def _recalled(store: CaseStore, new: Case) -> Case:
    """Return the stored case at its input's present place and with its options, or else `new`."""
    given = new.inputs
    if (stored := store.read(new.key)) is None:
        return replace(new, added=time.time())
    moved = _moved(stored, given.path)
    options: dict[str, Any] = {
        each.name: value
        for each in fields(given)
        if each.name not in ("path", "companions")
        and (value := getattr(given, each.name)) != each.default
    }
    options["series"] = given.series
    inputs = replace(moved.inputs, **options).attach(given.attached)
    inputs = replace(inputs, without=tuple({*inputs.without} - given.attached.keys()))
    return replace(
        moved,
        decisions=replace(moved.decisions, inputs=inputs),
        attached={n: each for n, each in moved.attached.items() if n not in given.attached},
        is_ready=moved.is_ready and replace(inputs, series=moved.inputs.series) == moved.inputs,
        header=new.header,
    )


def _moved(case: Case, path: Path) -> Case:
    """Follow each attached file to the input's new place, if the same content lies there."""
    old, places = case.inputs.path, {}
    for name, file in _attachments(case.inputs).items() if old != path else ():
        with suppress(ValueError):  # on Windows, it lay on another drive
            beside = Path(os.path.normpath(path / os.path.relpath(file, old)))
            if name in case.attached and _holds(beside, case.attached[name]):
                places[file] = beside
    places[old] = path
    attached = {str(places.get(Path(name), name)): each for name, each in case.attached.items()}
    decisions = case.decisions.with_paths(lambda each: places.get(each, each))
    return replace(case, decisions=decisions, attached=attached)


def _attachments(inputs: Inputs) -> dict[str, Path]:
    """Return the files that the user attached, under their keys in `Subject.sources`."""
    named = {name: path for name, path in inputs.attached.items() if path != inputs.path}
    return named | {str(path): path for path, _ in inputs.visits}


def _is_one_file(path: Path) -> bool:
    return is_image_name(path.name) or suffix_of(path) in (*ARRAY_SUFFIXES, *TEXT_SUFFIXES)


def _digest_of(source: Source) -> Digest:
    """A file speaks for those that were read with it, such as other echoes or a magnitude."""
    if _is_one_file(source.path) and (own := full_path(source.path)) in source.files:
        index = source.files.index(own)
        return Digest(source.digests[index], _hash(repr((source.stamps[index],))))
    return Digest(source.sha256, _hash(repr(source.stamps)))


def _holds(path: Path, digest: Digest) -> bool:
    try:
        with reading(path):
            files = [path] if _is_one_file(path) else sorted(t1_series(path)[1] or data_files(path))
            is_untouched = _hash(repr(tuple(map(stamp, files)))) == digest.stamp
        return is_untouched or Source.of(path, files).sha256 == digest.sha256
    except BoldscopeError:
        return False


def _key_of_file(store: CaseStore, inputs: Inputs) -> str:
    """Return the key of a file's case, which is the same for every echo of a run.

    Samples tell scans apart at once. A copy that was edited between them needs its SHA-256.
    """
    choice = inputs.row if inputs.morphometry in (None, inputs.path) else None
    with reading(inputs.path):
        echoes = files_of_run(inputs.path) if is_image_name(inputs.path.name) else [inputs.path]
        key = _hash(f"{sample_files(sorted(data_files(echoes[0])))} {choice} {inputs.series}")
    stored = store.read(key, with_report=False)
    if stored is None or not stored.digest.stamp:
        return key
    if any(_holds(echo, stored.digest) for echo in echoes):  # that of the echo last opened
        return key
    return _hash(f"{key} {Source.of(echoes[0]).sha256}")


def _series_of(inputs: Inputs) -> Series:
    from ml_core.io.dicom.folders import find_series
    from ml_core.io.dicom.studies import choose

    found = find_series(inputs.path)
    named = [
        each for each in found if inputs.series and inputs.series.startswith(each.label + " / ")
    ]
    return named[0] if named else choose(inputs.path, found, inputs.series)


def _series_with_key(inputs: Inputs, key: str) -> Inputs | None:
    """A series' label can change when other people's are added to its folder."""
    from ml_core.io.dicom.folders import find_series

    with suppress(InputError):
        if _key_of_series(inputs, _series_of(inputs)) == key:
            return inputs
    for series in find_series(inputs.path):
        if _key_of_series(relabelled := replace(inputs, series=series.label), series) == key:
            return relabelled
    return None


def _key_of_series(inputs: Inputs, series: Series) -> str:
    part = (
        (inputs.series or "").removeprefix(series.label) if " / " in (inputs.series or "") else ""
    )
    ordered: Sequence[Path] = [
        file.path for file in sorted(series.files, key=lambda f: (f.instance or 0, f.position))
    ]
    with reading(inputs.path):
        return _hash(sample_files(ordered) + part)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:_KEY_LENGTH]
