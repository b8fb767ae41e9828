"""An input's regional series, connectivity or seed map as a file, with the findings behind it."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np

from ml_core.arrays import Floats
from ml_core.files import written_atomically
from ml_core.findings import NOT_BOLD, InputError
from ml_core.io.images.scan import stream_scan
from ml_core.io.kinds import Kind, kind_of
from ml_core.io.tables.cells import as_text
from ml_core.progress import SILENT, Progress
from ml_core.quality.verdict import CheckLevel, Picture
from ml_core.regions import AAL, Atlas
from ml_core.signals.cleaning import MODELS_STRATEGY, Strategy
from ml_core.signals.connectivity import correlation_matrix
from ml_core.signals.regional import coverage_findings, regional_means_of_stream
from ml_core.signals.space import judge_space
from ml_core.subject import Subject
from ml_core.values import Inputs, Modality, RegionalSeries
from ml_core.workflow.denoising import atlas_series, denoise_series
from ml_core.workflow.opening import open_subject


def cleaned_series(
    subject: Subject,
    progress: Progress = SILENT,
    atlas: Atlas = AAL,
    strategy: Strategy = MODELS_STRATEGY,
) -> RegionalSeries:
    """Return the denoised series with every finding behind it."""
    raw = atlas_series(subject, atlas, progress)
    return with_findings(denoise_series(subject, raw, strategy), subject)


def raw_series(inputs: Inputs, progress: Progress = SILENT, atlas: Atlas = AAL) -> RegionalSeries:
    """Return plain means. An MNI scan is read a volume at a time, so its length costs no memory."""
    if kind_of(inputs.path) is Kind.SCAN:
        first, _, volumes = stream_scan(
            inputs.path,
            tr=inputs.tr,
            series=inputs.series,
            first_side=inputs.first_side,
            sides=inputs.sides,
            progress=progress,
        )
        if first.modality in (Modality.BOLD, Modality.UNKNOWN) and judge_space(first) == "mni":
            series = regional_means_of_stream(first, volumes, atlas)
            findings = first.findings + atlas.findings + coverage_findings(series)
            return replace(series, findings=findings)
    subject = open_in_mni_space(inputs, progress)
    return with_findings(replace(atlas_series(subject, atlas), findings=()), subject)


def write_series(
    series: RegionalSeries, path: Path, *, interpolate: bool = False, overwrite: bool = False
) -> None:
    """Write time by region. Censored volumes are `n/a`, unless `interpolate` fills them."""
    values = series.values if interpolate else np.asarray(series)
    _write_table([_names(series), *_cells(values)], path, overwrite)


def write_connectivity(
    series: RegionalSeries, path: Path, *, corner: str = "region", overwrite: bool = False
) -> None:
    """Write Pearson's r, with the regions' names along the top and down the side."""
    names, cells = _names(series), _cells(correlation_matrix(series))
    rows = ([name, *row] for name, row in zip(names, cells, strict=True))
    _write_table([[corner, *names], *rows], path, overwrite)


def write_mni_image(image: nib.Nifti1Image, path: Path, *, overwrite: bool = False) -> None:
    image.set_sform(image.affine, "mni")
    image.set_qform(image.affine, "mni")
    with written_atomically(path, overwrite=overwrite) as scratch:
        image.to_filename(scratch)


def open_in_mni_space(inputs: Inputs, progress: Progress = SILENT) -> Subject:
    """Open a run, preprocess it if it is raw, and refuse it if it has no regional signals."""
    from ml_core.workflow.preparing import is_worth_preprocessing, preprocess_subject

    subject = open_subject(inputs, progress.part(0, 0.2))
    if is_worth_preprocessing(subject):
        subject = preprocess_subject(subject, None, progress.part(0.2, 1))
    if cause := why_no_signals(subject):
        cause = cause[0].lower() + cause[1:]
        raise InputError(f"{inputs.path.name} gives no regional signals: {cause}")
    return subject


def why_no_signals(subject: Subject) -> str:
    """Say why a prepared run has no regional signals. Empty if it has them."""
    causes = [finding.message for finding in subject.findings if finding.code == NOT_BOLD]
    if subject.series is None or subject.quality is None:
        causes.append(
            subject.series_problem if subject.volume_count > 1 else "It is not a time series."
        )
    else:
        failed = (check for check in subject.quality.checks if check.level is CheckLevel.FAIL)
        causes += [check.message for check in failed if check.picture is Picture.TEMPLATE]
    return causes[0] if causes else ""


def with_findings(series: RegionalSeries, subject: Subject) -> RegionalSeries:
    """Attach the findings of the input and of this series, less those of the models' series."""
    assert subject.series is not None
    of_models = subject.series.findings + coverage_findings(subject.series)
    of_input = tuple(finding for finding in subject.findings if finding not in of_models)
    own = series.atlas.findings + series.findings + coverage_findings(series)
    return replace(series, findings=of_input + own)


def _names(series: RegionalSeries) -> list[str]:
    return [str(as_text(name)) for name in series.atlas.names]


def _cells(values: Floats) -> list[list[str]]:
    row = " ".join(["%.9g"] * values.shape[1])
    return [(row % tuple(each)).replace("nan", "n/a").split() for each in values.tolist()]


def _write_table(rows: Iterable[Sequence[str]], path: Path, overwrite: bool) -> None:
    """Write with commas if the name ends in .csv, and otherwise tabs."""
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    with (
        written_atomically(path, overwrite=overwrite) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)
