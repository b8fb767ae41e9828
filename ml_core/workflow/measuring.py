"""A subject's space, regional series and quality, from the scan or its derivatives."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ml_core.findings import Finding, InputError, Level, Topic, bearing_on, info
from ml_core.io.confounds import read_confounds
from ml_core.io.fieldmaps.reader import FieldMap
from ml_core.io.images.scan import read_scan
from ml_core.preprocess.derivatives import Derivatives, find_derivatives
from ml_core.preprocess.history import History, is_skull_stripped
from ml_core.preprocess.images import Image
from ml_core.preprocess.registration_check import Fit
from ml_core.preprocess.settings import Settings
from ml_core.progress import SILENT, Progress
from ml_core.quality.assessment import assess
from ml_core.quality.masks import brain_mask
from ml_core.quality.measures import measure_scan
from ml_core.quality.registration import registered_offset
from ml_core.quality.run import Context, Unwarping
from ml_core.signals.regional import coverage_findings, regional_means
from ml_core.signals.space import (
    TemplateFit,
    claims_mni,
    fit_template,
    is_axis_aligned,
    judge_space,
)
from ml_core.subject import Subject
from ml_core.values import Space
from ml_core.workflow.denoising import denoise_series

SPACE_PROBLEMS: dict[Space, str] = {
    "native": "The scan is not in MNI space, so it has no atlas signals until it is preprocessed.",
    "unknown": "The file does not say which side is left, so no region can be named.",
}
_ONE_VOLUME = "This is a single volume, and this model needs a BOLD run or a regional series."


def add_signals_and_quality(
    subject: Subject, progress: Progress = SILENT, *, use_cache: bool = True
) -> Subject:
    """Add what can be computed from the files as they were read."""
    if (scan := subject.scan) is None:
        return subject if subject.raw_series is None else with_signals(subject, progress)
    progress(0, "Comparing with the template")
    # A run that claims MNI space is held to its claim, not quietly normalised again.
    claimed = scan.sides_known and scan.volume_count > 1 and claims_mni(scan, subject.inputs.path)
    fit = fit_template(scan) if claimed or is_axis_aligned(scan) else None
    subject = replace(subject, space="mni" if claimed else judge_space(scan, fit))
    if subject.volume_count == 1:
        return replace(subject, series_problem=_ONE_VOLUME)
    if use_cache and subject.needs_preprocessing and (cached := _cached_derivatives(subject)):
        return with_derivatives(subject, cached, progress)
    return with_signals(subject, progress.part(0.1, 1), fit)


def with_derivatives(
    subject: Subject, derivatives: Derivatives, progress: Progress = SILENT
) -> Subject:
    """The subject with its preprocessed run in place of the raw one, or of an earlier attempt."""
    scan = read_scan(derivatives.bold, tr=subject.tr, progress=progress.part(0, 0.4))
    subject = replace(
        _without_derived_findings(subject),
        scan=scan,
        space="mni",
        original=subject.original or subject.scan,
        derivatives=derivatives,
        confounds=read_confounds(derivatives.confounds, scan.volume_count),
    )
    return with_signals(subject, progress.part(0.4, 1))


def with_signals(
    subject: Subject, progress: Progress = SILENT, fit: TemplateFit | None = None
) -> Subject:
    """Add the regional series, raw and cleaned, and the checks. `fit` saves fitting it again."""
    subject = _without_derived_findings(subject)
    scan, raw, measures = subject.scan, subject.raw_series, None
    if scan is not None and subject.space == "mni":
        with ThreadPoolExecutor(1, "boldscope-regions") as pool:
            averaging = pool.submit(regional_means, scan, progress.quiet)
            measures = measure_scan(scan, True, progress.part(0, 0.7))
        raw, progress = averaging.result(), progress.part(0.7, 1)
        if registered_offset(scan) is None:  # our own registration was judged as it was made
            fit = fit or fit_template(scan)
    context = _context(subject, fit if subject.space == "mni" else None, progress.quiet)
    quality = assess(
        scan,
        subject.space,
        raw,
        subject.confounds,
        subject.inputs.mean_fd,
        progress,
        context,
        measures,
    )
    if (
        subject.quality is not None and subject.quality.limits
    ):  # a lab's limits outlast preprocessing
        quality = quality.with_limits(subject.quality.limits)
    # Whether a bare series is a brain's is judged against each model's own training cohort.
    unusable = "" if scan is None else quality.unusable
    subject = replace(
        subject,
        raw_series=raw,
        series_problem=unusable or SPACE_PROBLEMS.get(subject.space, ""),
        quality=quality,
        mean_fd=quality.mean_fd,
    )
    subject = replace(subject, series=raw and denoise_series(subject, raw))
    return subject.with_findings(_derived_findings(subject))


def _context(subject: Subject, fit: TemplateFit | None, progress: Progress) -> Context:
    derivatives, acquired = subject.derivatives, None
    if subject.original is not None and subject.quality is not None:
        acquired = subject.quality.acquired  # measured when the raw run was opened
    elif subject.original is not None:
        acquired = measure_scan(subject.original, False, progress)
    doubts = bearing_on(subject.findings + tuple(_preprocessing_findings(subject)), [Topic.RUN])
    return Context(
        template_fit=fit,
        registration_problem=derivatives.registration_problem if derivatives else "",
        has_t1=subject.inputs.t1 is not None,
        t1_fit=derivatives.fit.t1_folds if derivatives else None,
        has_fieldmap="fieldmap" in subject.sources,
        unwarping=_unwarping(subject),
        acquired=acquired,
        processed=_came_processed(subject),
        dropped_volumes=derivatives.dropped_volumes if derivatives else 0,
        sides_settled=subject.inputs.sides is not None,
        errors=tuple(doubt for doubt in doubts if doubt.level is Level.ERROR),
    )


def _unwarping(subject: Subject) -> Unwarping | None:
    """Return what came of the run's field map, which may have been put aside as it was opened."""
    was_found = "fieldmap" in (*subject.found, *subject.withheld) or any(
        finding.code == "fieldmap_ambiguous" for finding in subject.findings
    )
    if was_found and "fieldmap" not in subject.sources:
        return Unwarping(problem="it could not be read.")
    return subject.derivatives.unwarping if subject.derivatives else None


def _came_processed(subject: Subject) -> bool:
    if (given := subject.original or subject.scan) is None:
        return False
    history, made = History.of(given, subject.inputs.path), subject.derivatives
    in_mni = made.fit == Fit() and not made.registration_problem if made else subject.space == "mni"
    if in_mni or history.realigned or history.smoothed or history.slice_timed:
        return True
    first = Image.of(given)
    return is_skull_stripped(first.voxels, brain_mask(first.voxels, first.voxel_mm))


def fieldmap_of(subject: Subject) -> FieldMap | None:
    source = subject.sources.get("fieldmap")
    return source.content if source and isinstance(source.content, FieldMap) else None


def _cached_derivatives(subject: Subject) -> Derivatives | None:
    assert subject.scan is not None
    path, t1 = subject.inputs.path, subject.sources.get("t1")
    try:
        return find_derivatives(
            path,
            t1,
            Settings.of(subject.inputs),
            subject.scan,
            confounds=subject.confounds,
            sides_confirmed=subject.inputs.sides is not None,
            fieldmap=fieldmap_of(subject),
        )
    except InputError:  # a newer release's record is reported when preprocessing needs it
        return None


def _without_derived_findings(subject: Subject) -> Subject:
    stale = _derived_findings(subject)
    return replace(subject, findings=tuple(each for each in subject.findings if each not in stale))


def _preprocessing_findings(subject: Subject) -> list[Finding]:
    return subject.derivatives.findings_for(subject.inputs) if subject.derivatives else []


def _derived_findings(subject: Subject) -> list[Finding]:
    findings = _preprocessing_findings(subject)
    if subject.space == "native":
        findings.append(info("not_in_mni_space", SPACE_PROBLEMS["native"]))
    if subject.series is not None:
        findings += subject.series.findings + coverage_findings(subject.series)
    if subject.quality is not None:
        findings += bearing_on(subject.quality.reasons, [Topic.RUN])
    return findings
