"""The slow steps that a model may need first: preprocessing a raw run, and measuring a T1."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ml_core.findings import InputError, MachineError, Topic, error
from ml_core.io.confounds import read_confounds
from ml_core.models.registry import entry_for
from ml_core.models.screening import MIN_VOLUMES
from ml_core.models.severity.measures import is_child
from ml_core.preprocess.settings import Settings
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.workflow.anatomy import has_unsegmented_t1, with_segmentation
from ml_core.workflow.measuring import with_derivatives


def preprocess_subject(
    subject: Subject,
    settings: Settings | None = None,
    progress: Progress = SILENT,
    output: Path | None = None,
) -> Subject:
    """Always starts from the raw run. The derivatives go to `output`, or else to the cache."""
    from ml_core.preprocess.pipeline import preprocess

    raw, inputs = subject.original or subject.scan, subject.inputs
    if raw is None or raw.volume_count == 1:
        raise InputError(f"{inputs.path.name} is not a BOLD run, so it cannot be preprocessed.")
    if subject.synthetic:
        raise InputError("The demo subject is generated in MNI space: open a real scan instead.")
    derivatives = preprocess(
        raw,
        inputs.path,
        inputs.t1,
        settings or Settings(),
        output,
        progress.part(0, 0.9),
        confounds=read_confounds(inputs.confounds, raw.volume_count) if inputs.confounds else None,
    )
    return with_derivatives(subject, derivatives, progress.part(0.9, 1))


def prepare(subject: Subject, models: Sequence[str], progress: Progress = SILENT) -> Subject:
    """The subject as these models need it; the same object if nothing had to be done.

    A step that fails leaves its reason on the subject, so that the other models still answer.
    """
    kinds = {_kind_of(model) for model in models}
    steps = []
    is_long_enough = subject.volume_count >= MIN_VOLUMES
    if "diagnosis" in kinds and is_long_enough and is_worth_preprocessing(subject):
        steps.append(with_mni_signals)
    if "severity" in kinds and has_unsegmented_t1(subject) and not is_child(subject):
        steps.append(with_t1_volumes)
    if steps:  # a step that failed is tried again
        subject = replace(subject, failures=())
    for step, part in progress.parts(steps):
        subject = step(subject, part)
    return subject


def with_mni_signals(subject: Subject, progress: Progress = SILENT) -> Subject:
    try:
        return preprocess_subject(subject, None, progress)
    except MachineError as fault:
        return with_failure(subject, Topic.RUN, f"The scan could not be preprocessed: {fault}")
    except InputError as refusal:
        return replace(subject, series_problem=f"The scan could not be preprocessed: {refusal}")


def with_failure(subject: Subject, topic: Topic, message: str) -> Subject:
    """The subject after a fault of the machine, which fails each model that rests on `topic`."""
    return replace(subject, failures=(*subject.failures, error("step_failed", message, topic)))


def with_t1_volumes(subject: Subject, progress: Progress = SILENT) -> Subject:
    if not has_unsegmented_t1(subject):  # preprocessing may have found it to be another person's
        return subject
    try:
        return with_segmentation(subject, progress)
    except MachineError as fault:
        return with_failure(subject, Topic.ANATOMY, f"The T1 could not be measured: {fault}")


def _kind_of(model: str) -> str | None:
    try:
        return entry_for(model).kind
    except InputError:  # `classify` reports a damaged model
        return None


def is_worth_preprocessing(subject: Subject) -> bool:
    return subject.needs_preprocessing and not (subject.quality and subject.quality.unusable)
