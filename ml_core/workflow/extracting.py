"""An input's regional series alone, with every finding that led to it."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

from ml_core.files import written_atomically
from ml_core.findings import InputError
from ml_core.io.images.scan import stream_scan
from ml_core.io.kinds import Kind, kind_of
from ml_core.progress import SILENT, Progress
from ml_core.regions import AAL
from ml_core.signals.regional import coverage_findings, mean_signals_of_stream
from ml_core.signals.space import judge_space
from ml_core.subject import Subject
from ml_core.values import Inputs, RegionalSeries
from ml_core.workflow.opening import open_subject


def cleaned_series(inputs: Inputs, progress: Progress = SILENT) -> RegionalSeries:
    """What the models read. A raw scan is preprocessed first."""
    subject = _in_mni_space(inputs, progress)
    return _noted(subject.series, subject)


def raw_series(inputs: Inputs, progress: Progress = SILENT) -> RegionalSeries:
    """Plain means. An MNI scan is read a volume at a time, so its length costs no memory."""
    if kind_of(inputs.path) is Kind.SCAN:
        first, _, volumes = stream_scan(
            inputs.path,
            tr=inputs.tr,
            series=inputs.series,
            first_side=inputs.first_side,
            progress=progress,
        )
        if judge_space(first) == "mni":
            series = mean_signals_of_stream(first, volumes).regions
            return replace(series, findings=first.findings + coverage_findings(series))
    subject = _in_mni_space(inputs, progress)
    return _noted(subject.raw_series, subject)


def write_series(series: RegionalSeries, path: Path, *, overwrite: bool = False) -> None:
    """Time by region under AAL names: commas if the name ends in .csv, and otherwise tabs."""
    cells = np.where(np.isfinite(series.values), np.char.mod("%.9g", series.values), "n/a")
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    with (
        written_atomically(path, overwrite=overwrite) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        csv.writer(file, delimiter=separator, lineterminator="\n").writerows([AAL.names, *cells])


def _in_mni_space(inputs: Inputs, progress: Progress) -> Subject:
    from ml_core.workflow.preparing import is_worth_preprocessing, preprocess_subject

    subject = open_subject(inputs, progress.part(0, 0.2))
    if is_worth_preprocessing(subject):
        subject = preprocess_subject(subject, None, progress.part(0.2, 1))
    if subject.derivatives and subject.derivatives.registration_problem:
        raise InputError(subject.derivatives.registration_problem)
    return subject


def _noted(series: RegionalSeries | None, subject: Subject) -> RegionalSeries:
    if series is None:
        name = subject.inputs.path.name
        cause = subject.series_problem if subject.volume_count > 1 else "It is not a time series."
        raise InputError(f"{name} gives no regional series: {cause[0].lower()}{cause[1:]}")
    return replace(series, findings=subject.findings)
