"""The step from a subject's T1 to their volumes."""

from __future__ import annotations

from dataclasses import replace

from ml_core.anatomy.structures import has_regional_volumes
from ml_core.findings import (
    Finding,
    InputError,
    Level,
    Topic,
    bearing_on,
    error,
    warning,
)
from ml_core.io.filenames import stem_of
from ml_core.io.layouts.bids import entities
from ml_core.io.morphometry.names import NWBV
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.values import Modality, Scan
from ml_core.workflow.sharing import shared
from ml_core.workflow.visit_dates import with_anatomy_visit

T1_UNUSABLE = "t1_unusable"  # the code of a finding


def has_unsegmented_t1(subject: Subject) -> bool:
    """Say whether there is a T1 to measure, and no file of measures that spares it."""
    doubts = bearing_on(subject.findings, [Topic.ANATOMY])
    is_settled = subject.segmentation or any(
        each.level is Level.ERROR or each.code == T1_UNUSABLE for each in doubts
    )
    is_spared = subject.morphometry and has_regional_volumes(subject.morphometry.measures)
    return subject.has_t1 and not is_settled and not is_spared


def with_segmentation(subject: Subject, progress: Progress = SILENT) -> Subject:
    """Measure the T1. A `MachineError` is raised, and any other failure becomes a finding."""
    from ml_core.anatomy.segmentation import segment
    from ml_core.preprocess.request import scan_digest

    try:
        t1, remarks = _read_t1(subject, progress.quiet)
        with shared(("segmentation", scan_digest(t1, progress)), progress) as together:
            segmentation = segment(t1, together)
    except InputError as cause:
        findings = [error(T1_UNUSABLE, f"The T1 could not be measured: {cause}", Topic.ANATOMY)]
    else:
        subject, findings = replace(subject, segmentation=segmentation), [*segmentation.findings]
        findings += remarks
    if subject.morphometry and NWBV in subject.morphometry.measures:  # which can still be graded
        findings = [_at_most_a_warning(each) for each in findings]
    return with_anatomy_visit(subject.with_findings(findings))


def _at_most_a_warning(finding: Finding) -> Finding:
    return replace(finding, level=Level.WARNING) if finding.level is Level.ERROR else finding


def _read_t1(subject: Subject, progress: Progress) -> tuple[Scan, list[Finding]]:
    inputs = subject.inputs
    remarks: list[Finding] = []
    if subject.scan is not None and inputs.t1 in (None, inputs.path):
        path, t1, modality = inputs.path, subject.scan, subject.modality
    else:
        source = subject.sources["t1"]
        path, t1 = source.path, source.scan(progress)
        modality = t1.modality
        remarks += bearing_on(t1.findings, [Topic.ANATOMY])
    if modality not in (Modality.T1, Modality.UNKNOWN) and modality is not None:
        raise InputError(f"{t1.name} is a {modality.noun}.")
    named = entities(stem_of(path))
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
