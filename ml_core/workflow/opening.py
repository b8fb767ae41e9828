"""From what the user asks to open to a `Subject`."""

from __future__ import annotations

import atexit
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, get_args

import nibabel as nib
from nibabel.spatialimages import SpatialImage

from ml_core import cache
from ml_core.anatomy.structures import STRUCTURES
from ml_core.arrays import Floats
from ml_core.findings import (
    NOT_BOLD,
    BoldscopeError,
    Finding,
    InputError,
    Topic,
    error,
    other_person,
    warning,
)
from ml_core.io.access import reading
from ml_core.io.companions import people
from ml_core.io.companions.readers import t1_series
from ml_core.io.companions.search import find_companions
from ml_core.io.companions.table import COMPANIONS, PARTICIPANTS, companion_names
from ml_core.io.filenames import stem_of
from ml_core.io.images.scan import read_scan
from ml_core.io.kinds import Kind, kind_of
from ml_core.io.layouts.bids import entities, person_label
from ml_core.io.morphometry.reader import read_morphometry
from ml_core.io.phenotypes import BEST_MMSE, OLDEST_AGE, recorded_age, sex_of
from ml_core.io.series import read_series
from ml_core.io.sources import Source, Stamp, changed, stamp, still_there
from ml_core.progress import SILENT, Progress
from ml_core.scratch import scratch_folder
from ml_core.subject import Subject
from ml_core.values import (
    Identity,
    Inputs,
    Modality,
    Morphometry,
    Scan,
    Sex,
    Side,
    Sides,
    SliceOrder,
    path_of,
)
from ml_core.workflow.attaching import with_companions, with_measures

if TYPE_CHECKING:
    import pandas as pd

_READING_SHARE = 0.7
_HIGHEST = {"age": OLDEST_AGE, "mmse": BEST_MMSE, "mean_fd": math.inf}
_ALLOWED = {
    "sex": get_args(Sex),
    "first_side": get_args(Side),
    "sides": get_args(Sides),
    "slice_order": get_args(SliceOrder),
    "modality": tuple(Modality),
    "rejected": tuple(each.key for each in STRUCTURES),
}


class Options(TypedDict, total=False):
    """The fields of `Inputs`, as a script may give them."""

    name: str | None
    tr: float | None
    age: float | None
    sex: str | None
    mmse: float | None
    t1: str | Path | SpatialImage | None
    confounds: str | Path | pd.DataFrame | None
    fieldmap: str | Path | None
    morphometry: str | Path | None
    mean_fd: float | None
    row: str | None
    series: str | int | None
    first_side: Side | None
    sides: Sides | None
    modality: str | None
    same_person: str | Sequence[str]
    without: str | Sequence[str]
    rejected: str | Sequence[str]
    identity: Identity | None
    visits: Sequence[tuple[str | Path, float | None]]
    slice_order: SliceOrder | None
    preprocessing: Mapping[str, object]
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
        nibabel image, and `confounds` a DataFrame with fMRIPrep's column names.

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
    asked = _as_inputs(inputs, options)
    with reading(asked.path):
        before = stamp(asked.path) if asked.image is None else None
    try:
        subject = _read(asked, progress.part(0, _READING_SHARE), on_first_volume)
    except InputError:
        if before is not None:
            with still_there(asked.path):
                stamp(asked.path)
        raise
    subject = _with_sources(subject, before)
    # Imported only now, so that scipy does not load ahead of the first slices.
    from ml_core.workflow.measuring import add_signals_and_quality

    with cache.used_for(subject.sha256):
        return add_signals_and_quality(
            subject, progress.part(_READING_SHARE, 1), use_cache=use_cache
        )


def _as_inputs(given: str | Path | SpatialImage | Inputs, options: Options) -> Inputs:
    """Combine the input with its options, and check them as the command line does."""
    fields: dict[str, Any] = dict(options)
    if unknown := fields.keys() - Options.__annotations__.keys() - COMPANIONS.keys():
        known = ", ".join(Options.__annotations__)
        raise TypeError(f"open_subject has no option {min(unknown)}: it takes {known}.")
    for name in fields.keys() & COMPANIONS.keys():
        if not isinstance(fields[name], str | os.PathLike | None):
            fields[name] = _as_file(name, fields[name])
    for name in ("tr", *_HIGHEST):
        if not isinstance(fields.get(name), Real | None):
            raise TypeError(f"{name} is a number, not {type(fields[name]).__name__}.")
    fields |= {
        name: str(fields[name]) for name in ("row", "series") if fields.get(name) is not None
    }
    paths = {name: fields.pop(name) for name in COMPANIONS if name in fields}
    inputs = replace(given, **fields) if isinstance(given, Inputs) else Inputs(given, **fields)  # type: ignore[arg-type]
    inputs = replace(inputs.attach(paths), sex=sex_of(str(inputs.sex)) or inputs.sex)
    for name, highest in _HIGHEST.items():
        if (value := getattr(inputs, name)) is not None and not 0 <= value <= highest:
            raise InputError(f"{name} is {value:g}, and must be between 0 and {highest:g}.")
    settled = dict.fromkeys(("same_person", "without"), companion_names())
    for name, allowed in (_ALLOWED | settled).items():
        value = getattr(inputs, name)
        if not {*(value if isinstance(value, tuple) else [value])} <= {None, *allowed}:
            raise InputError(f"{name} is {value!r}, and must be one of {', '.join(allowed)}.")
    return inputs


def _as_file(name: str, value: Any) -> Path:
    """Save a companion's image or table as a file that lasts until the program ends."""
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        if name == "confounds" and hasattr(value, "columns"):
            value = value.rename(columns=lambda each: each if isinstance(each, str) else f"V{each}")
            value.to_csv(path := folder / "confounds.tsv", sep="\t", na_rep="n/a", index=False)
        elif name == "t1" and isinstance(value, SpatialImage):
            path = folder / f"{stem_of(path_of(value))}.nii"
            nib.Nifti1Image.from_image(value).to_filename(path)
        else:
            other = {"confounds": " or a DataFrame", "t1": " or a nibabel image"}.get(name, "")
            raise TypeError(f"{name} is a path{other}, not {type(value).__name__}.")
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
            others = [name for name, each in COMPANIONS.items() if each.of_runs_only]
            subject = replace(subject, inputs=found.attach(dict.fromkeys(others)))
            return with_companions(subject, entities(morphometry.name).get("sub"))
        case Kind.SERIES:
            series = read_series(inputs.path, inputs.tr, inputs.sides)
            subject = Subject(name, inputs, space="mni", tr=series.tr, raw_series=series)
            return _with_facts(subject.with_findings(series.findings))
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
            return _with_facts(Subject(name, inputs, scan, tr=scan.tr).with_findings(scan.findings))


def morphometry_subject(inputs: Inputs, morphometry: Morphometry) -> Subject:
    name = inputs.name or morphometry.name
    subject = Subject(name, inputs, age=inputs.age, sex=inputs.sex, mmse=inputs.mmse)
    return with_measures(subject, morphometry)


def _with_facts(subject: Subject) -> Subject:
    """Add companions, age and sex: as given, else from the study's list, header or measures."""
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
        found=frozenset(found.attached.keys() - asked.attached.keys()),
    ).with_findings([*findings, *_modality_findings(subject), *_task_findings(subject)])
    label = person_label(asked.path) or entities(asked.name or "").get("sub")
    return with_companions(subject, label)


def _with_own_row(subject: Subject) -> Subject:
    """A cohort's row that is labelled for one person may point at the file of another."""
    inputs = subject.inputs
    label = entities((inputs.name or "").partition(" ")[0]).get("sub")
    if people.other_label(label, inputs.path) is None:
        return subject
    code = other_person(PARTICIPANTS)
    message = (
        f"The table's row is labelled sub-{label}, and its file sub-{person_label(inputs.path)}."
    )
    if inputs.age is None or PARTICIPANTS in inputs.same_person:
        return subject.with_findings([warning(code, message, Topic.RUN)])
    if PARTICIPANTS in inputs.without:
        return replace(subject, inputs=replace(inputs, age=None, sex=None, mmse=None))
    return subject.with_findings([error(code, message, Topic.AGE)])


def _with_sources(subject: Subject, before: Stamp | None) -> Subject:
    """Take the digests last, so that a drive that went away during the search is noticed."""
    inputs, visits = subject.inputs, {}
    for path, _ in inputs.visits:
        with suppress(BoldscopeError):  # reading the visit says what is wrong with it
            visits[str(path)] = Source.of(path, t1_series(path)[1])
    source = None
    if before is not None:
        source = Source.of(inputs.path, subject.scan.files if subject.scan else ())
        with still_there(inputs.path):
            if inputs.path.is_file() and stamp(inputs.path) != before:
                raise changed(inputs.path)
        if subject.scan and (echoes := subject.scan.echoes):
            scan = replace(subject.scan, echoes=partial(_held_to, source, echoes))
            subject = replace(subject, scan=scan)
    return replace(subject, source=source, sources={**subject.sources, **visits})


def _held_to(source: Source, read: Callable[[], Iterator[Floats]]) -> Iterator[Floats]:
    with source.held():
        yield from read()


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
