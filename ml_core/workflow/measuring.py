"""A subject's space, regional series and quality, from the scan or its derivatives."""

from dataclasses import replace

import numpy as np

from ml_core.arrays import Floats
from ml_core.findings import Finding, InputError, info
from ml_core.io.confounds import read_confounds
from ml_core.io.images.scan import read_scan
from ml_core.preprocess.derivatives import Derivatives, find_derivatives
from ml_core.preprocess.settings import Settings
from ml_core.progress import SILENT, Progress
from ml_core.quality.assessment import assess
from ml_core.signals.cleaning import clean
from ml_core.signals.regional import coverage_findings, mean_signals
from ml_core.signals.space import judge_space
from ml_core.subject import Subject
from ml_core.values import Confounds, Space

SPACE_PROBLEMS: dict[Space, str] = {
    "native": "The scan is not in MNI space, so it has no atlas signals until it is preprocessed.",
    "unknown": "The file does not say which side is left, so no region can be named.",
}
_ONE_VOLUME = "This is a single volume, and this model needs a BOLD run or a regional series."
_TISSUE_COLUMNS = ("white_matter", "csf")


def add_signals_and_quality(
    subject: Subject, progress: Progress = SILENT, *, use_cache: bool = True
) -> Subject:
    """Add what can be computed from the files as they were read."""
    if subject.scan is None:
        return subject if subject.raw_series is None else with_signals(subject, progress)
    progress(0, "Comparing with the template")
    subject = replace(subject, space=judge_space(subject.scan))
    if subject.volume_count == 1:
        return replace(subject, series_problem=_ONE_VOLUME)
    if use_cache and subject.needs_preprocessing and (cached := _cached_derivatives(subject)):
        return with_derivatives(subject, cached, progress)
    return with_signals(subject, progress.part(0.1, 1))


def with_derivatives(
    subject: Subject, derivatives: Derivatives, progress: Progress = SILENT
) -> Subject:
    """The subject with its preprocessed run in place of the raw one, or of an earlier attempt."""
    scan = read_scan(derivatives.bold, tr=subject.tr, progress=progress.part(0, 0.4))
    stale = _derived_findings(subject)
    subject = replace(
        subject,
        scan=scan,
        space="mni",
        original=subject.original or subject.scan,
        derivatives=derivatives,
        confounds=read_confounds(derivatives.confounds, scan.volume_count),
        findings=tuple(finding for finding in subject.findings if finding not in stale),
    )
    return with_signals(subject, progress.part(0.4, 1))


def with_signals(subject: Subject, progress: Progress = SILENT) -> Subject:
    scan, raw, derivatives = subject.scan, subject.raw_series, subject.derivatives
    tissues = _given_tissue_signals(subject.confounds)
    if scan is not None and subject.space == "mni":
        means = mean_signals(scan, progress.part(0, 0.4))
        raw, tissues = means.regions, means.tissues if tissues is None else tissues
    quality = assess(
        scan,
        subject.space,
        raw,
        subject.confounds,
        subject.inputs.mean_fd,
        progress.part(0.4, 1),
        registration_problem=derivatives.registration_problem if derivatives else "",
    )
    cleaning = (derivatives.settings if derivatives else Settings()).cleaning
    # Whether a bare series is a brain's is judged against each model's own training cohort.
    unusable = "" if scan is None else quality.unusable
    subject = replace(
        subject,
        raw_series=raw,
        series=raw and clean(raw, tissues, subject.confounds, cleaning),
        series_problem=unusable or SPACE_PROBLEMS.get(subject.space, ""),
        quality=quality,
        mean_fd=quality.mean_fd,
    )
    return subject.with_findings(_derived_findings(subject))


def _cached_derivatives(subject: Subject) -> Derivatives | None:
    assert subject.scan is not None
    path, t1 = subject.inputs.path, subject.inputs.t1
    try:
        return find_derivatives(path, t1, Settings(), subject.scan, confounds=subject.confounds)
    except InputError:  # a newer release's record is reported when preprocessing needs it
        return None


def _given_tissue_signals(confounds: Confounds | None) -> Floats | None:
    """A pipeline's own masks fit the person better than the template's."""
    if confounds is None or not all(name in confounds.columns for name in _TISSUE_COLUMNS):
        return None
    return np.column_stack([confounds.columns[name] for name in _TISSUE_COLUMNS])


def _derived_findings(subject: Subject) -> list[Finding]:
    findings = list(subject.derivatives.findings if subject.derivatives else ())
    if subject.space == "native":
        findings.append(info("not_in_mni_space", SPACE_PROBLEMS["native"]))
    if subject.series is not None:
        findings += subject.series.findings + coverage_findings(subject.series)
    return findings
