"""From what the user asks to open to a `Subject`."""

from __future__ import annotations

import atexit
import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack, get_args

import nibabel as nib
from nibabel.spatialimages import SpatialImage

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
from ml_core.io.access import is_folder
from ml_core.io.companions import people
from ml_core.io.companions.search import NOUNS, find_companions
from ml_core.io.confounds import read_confounds
from ml_core.io.filenames import stem_of
from ml_core.io.images.scan import read_scan
from ml_core.io.kinds import Kind, holds_dicom, kind_of
from ml_core.io.layouts.bids import entities, person_label
from ml_core.io.morphometry.reader import read_morphometry
from ml_core.io.phenotypes import BEST_MMSE, OLDEST_AGE, recorded_age, sex_of
from ml_core.io.series import read_series
from ml_core.progress import SILENT, Progress
from ml_core.scratch import scratch_folder
from ml_core.subject import Subject
from ml_core.values import (
    Companion,
    Identity,
    Inputs,
    Modality,
    Morphometry,
    Scan,
    Sex,
    Side,
    Sides,
    path_of,
)

_READING_SHARE = 0.7
_HIGHEST = {"age": OLDEST_AGE, "mmse": BEST_MMSE, "mean_fd": math.inf}
_ALLOWED = {
    "sex": get_args(Sex),
    "first_side": get_args(Side),
    "sides": get_args(Sides),
    "modality": tuple(Modality),
    "same_person": get_args(Companion),
    "without": get_args(Companion),
}


class Options(TypedDict, total=False):
    """The fields of `Inputs`, as a script may give them."""

    name: str | None
    tr: float | None
    age: float | None
    sex: str | None
    mmse: float | None
    t1: str | Path | SpatialImage | None
    confounds: str | Path | None
    morphometry: str | Path | None
    mean_fd: float | None
    row: str | None
    series: str | int | None
    first_side: Side | None
    sides: Sides | None
    modality: str | None
    same_person: Companion | Sequence[Companion]
    without: Companion | Sequence[Companion]
    identity: Identity | None
    visits: Sequence[tuple[str | Path, float | None]]
    find_companions: bool
    companions: Mapping[str, str | Path]


def open_subject(
    inputs: str | Path | SpatialImage | Inputs,
    progress: Progress = SILENT,
    on_first_volume: Callable[[Scan], None] | None = None,
    *,
    use_cache: bool = True,
    **options: Unpack[Options],
) -> Subject:
    """Read one person's scan, regional series or morphometry with its companions, and measure it.

    Parameters
    ----------
    inputs : str, Path, nibabel image or Inputs
        What to open. An image that was loaded from a file has that file's sidecar and companions.
    progress : Progress, optional
        Hears how far the work is, and can cancel it.
    on_first_volume : callable, optional
        Gets a one-volume `Scan` while the rest is still on disk.
    use_cache : bool, default=True
        Return a raw run preprocessed, if the cache holds exactly that work.
    **options
        Any field of `Inputs`, such as ``tr=2``, ``age=30`` or ``t1="anat.nii.gz"``. `t1` may be a
        nibabel image.

    Returns
    -------
    Subject
        With its quality and, if it is in MNI space, its regional series. Every repair, guess and
        doubt is in its `findings`.

    Raises
    ------
    InputError
        If the input cannot be used. `ChoiceNeeded`, if it holds several series or people.

    Examples
    --------
    >>> subject = open_subject("sub-01_task-rest_bold.nii.gz", age=12)  # doctest: +SKIP
    """
    subject = _read(_as_inputs(inputs, options), progress.part(0, _READING_SHARE), on_first_volume)
    # Imported only now, so that scipy does not load ahead of the first slices.
    from ml_core.workflow.measuring import add_signals_and_quality

    return add_signals_and_quality(subject, progress.part(_READING_SHARE, 1), use_cache=use_cache)


def _as_inputs(given: str | Path | SpatialImage | Inputs, options: Options) -> Inputs:
    """With the checks that the command line makes of its options."""
    fields: dict[str, Any] = dict(options)
    if not isinstance(t1 := fields.get("t1"), str | os.PathLike | None):
        fields["t1"] = _as_file(t1)
    fields |= {
        name: str(fields[name]) for name in ("row", "series") if fields.get(name) is not None
    }
    inputs = replace(given, **fields) if isinstance(given, Inputs) else Inputs(given, **fields)  # type: ignore[arg-type]
    inputs = replace(inputs, sex=sex_of(str(inputs.sex)) or inputs.sex)
    for name, highest in _HIGHEST.items():
        if (value := getattr(inputs, name)) is not None and not 0 <= value <= highest:
            raise InputError(f"{name} is {value:g}, and must be between 0 and {highest:g}.")
    for name, allowed in _ALLOWED.items():
        value = getattr(inputs, name)
        if not {*(value if isinstance(value, tuple) else [value])} <= {None, *allowed}:
            raise InputError(f"{name} is {value!r}, and must be one of {', '.join(allowed)}.")
    return inputs


def _as_file(image: SpatialImage) -> Path:
    """The steps that use a T1 read it from a file, which lasts until the program ends."""
    with ExitStack() as stack:
        path = stack.enter_context(scratch_folder()) / f"{stem_of(path_of(image))}.nii"
        nib.Nifti1Image.from_image(image).to_filename(path)
        atexit.register(stack.pop_all().close)
    return path


def _read(
    inputs: Inputs,
    progress: Progress,
    on_first_volume: Callable[[Scan], None] | None,
) -> Subject:
    name = _name(inputs)
    match kind_of(inputs.path) if inputs.image is None else Kind.SCAN:
        case Kind.COHORT:
            raise InputError(f"{inputs.path} holds a study, not one person: use `batch` for it.")
        case Kind.MORPHOMETRY:
            morphometry = read_morphometry(inputs.path, inputs.row, inputs.name)
            found, findings = find_companions(replace(inputs, morphometry=inputs.path))
            subject = morphometry_subject(found, morphometry).with_findings(findings)
            return _with_own_t1(subject, entities(morphometry.name).get("sub"))
        case Kind.SERIES:
            series = read_series(inputs.path, inputs.tr, inputs.sides)
            subject = Subject(name, inputs, space="mni", tr=series.tr, raw_series=series)
            return _with_companions(subject.with_findings(series.findings))
        case Kind.SCAN:
            scan = read_scan(
                inputs.path if inputs.image is None else inputs.image,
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
    subject = _with_own_row(subject)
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
    return _with_own_t1(_with_dicom_t1(subject), label)


def _with_own_row(subject: Subject) -> Subject:
    """A cohort's row that is labelled for one person may point at the file of another."""
    inputs = subject.inputs
    label = entities((inputs.name or "").partition(" ")[0]).get("sub")
    if people.other_label(label, inputs.path) is None:
        return subject
    code = OTHER_PERSON["participants"]
    message = (
        f"The table's row is labelled sub-{label}, and its file sub-{person_label(inputs.path)}."
    )
    if inputs.age is None or "participants" in inputs.same_person:
        return subject.with_findings([warning(code, message, Topic.RUN)])
    if "participants" in inputs.without:
        return replace(subject, inputs=replace(inputs, age=None, sex=None, mmse=None))
    return subject.with_findings([error(code, message, Topic.AGE)])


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
    reason = people.other_person_measured(label, age, sex, morphometry, inputs.morphometry)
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


def _with_dicom_t1(subject: Subject) -> Subject:
    """The T1 series in the run's own DICOM folder, or in a folder that was given as the T1."""
    inputs, study = subject.inputs, subject.dicom_study
    is_searched = inputs.find_companions and "t1" not in inputs.without
    if inputs.t1 is None and not (is_searched and study and subject.modality is Modality.BOLD):
        return subject
    if inputs.t1 is not None and not (is_folder(inputs.t1) and holds_dicom(inputs.t1)):
        return subject
    from ml_core.io.dicom.series import find_series, t1_in

    if inputs.t1 is not None and len(find_series(inputs.t1)) == 1:
        return subject
    series = t1_in(inputs.t1) if inputs.t1 else t1_in(inputs.path, study)
    if series is None:
        return subject
    finding = info("t1_found", f"The T1 is DICOM series {series.number}.")
    return replace(subject, inputs=replace(inputs, t1=series.files[0].path)).with_findings(
        [finding]
    )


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
