"""The slow steps that a model may need first: preprocessing a raw run, and measuring a T1."""

from dataclasses import replace
from pathlib import Path

from ml_core.findings import InputError, MachineError, Topic, error
from ml_core.io.confounds import read_confounds
from ml_core.models.registry import Models, entry_for, model_names
from ml_core.models.screening import MIN_VOLUMES
from ml_core.models.severity.measures import is_child
from ml_core.preprocess.settings import Settings
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.values import Modality
from ml_core.workflow.measuring import with_derivatives
from ml_core.workflow.segmenting import has_unsegmented_t1, with_segmentation


def preprocess_subject(
    subject: Subject,
    settings: Settings | None = None,
    progress: Progress = SILENT,
    output: str | Path | None = None,
) -> Subject:
    """Take a BOLD run to MNI space, always from the run as it was opened.

    Parameters
    ----------
    subject : Subject
        From `open_subject`. Its T1 is used, if it has one.
    settings : Settings, optional
        By default, those that the shipped models expect.
    progress : Progress, optional
        Hears how far the work is, and can cancel it.
    output : str or Path, optional
        The BIDS derivatives dataset to write in; by default, the cache.

    Returns
    -------
    Subject
        With the MNI run as `scan`, the raw one as `original`, and the files as `derivatives`.

    Raises
    ------
    InputError
        If the run cannot be preprocessed; a `MachineError` if the disk or memory is the cause.
    """
    from ml_core.preprocess.pipeline import preprocess

    raw, inputs = subject.original or subject.scan, subject.inputs
    if raw is None or raw.volume_count == 1 or subject.modality is not Modality.BOLD:
        raise InputError(f"{inputs.path.name} is not a BOLD run, so it cannot be preprocessed.")
    if subject.synthetic:
        raise InputError("The demo subject is generated in MNI space: open a real scan instead.")
    derivatives = preprocess(
        raw,
        inputs.path,
        inputs.t1,
        settings or Settings(),
        None if output is None else Path(output),
        progress.part(0, 0.9),
        confounds=read_confounds(inputs.confounds, raw.volume_count) if inputs.confounds else None,
    )
    return with_derivatives(replace(subject, failures=()), derivatives, progress.part(0.9, 1))


def prepare(subject: Subject, models: Models = None, progress: Progress = SILENT) -> Subject:
    """Do the slow steps that models need: preprocess a raw run, and measure a T1.

    A step that fails leaves its reason on the subject, so that the other models still answer.

    Parameters
    ----------
    subject : Subject
        From `open_subject`.
    models : str, Path or sequence of them, optional
        Names of shipped models or folders of trained ones; by default, all that are shipped.
    progress : Progress, optional
        Hears how far the work is, and can cancel it.

    Returns
    -------
    Subject
        Ready for `classify`; the same object if nothing had to be done.
    """
    read = {_topic_read_by(model) for model in model_names(models)}
    steps = []
    wants_signals = Topic.RUN in read and subject.volume_count >= MIN_VOLUMES
    # Only the coregistration can show that a T1 is another person's.
    checks_t1 = Topic.ANATOMY in read and subject.inputs.t1 is not None
    if (wants_signals or checks_t1) and is_worth_preprocessing(subject):
        steps.append(with_mni_signals)
    if Topic.ANATOMY in read and has_unsegmented_t1(subject) and not is_child(subject):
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
        if subject.inputs.t1 is not None:
            message = f"The T1 could not be checked against the run: {fault}"
            subject = with_failure(subject, Topic.ANATOMY, message)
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


def _topic_read_by(model: str) -> Topic | None:
    try:
        return entry_for(model).reads
    except InputError:  # `classify` reports a damaged model
        return None


def is_worth_preprocessing(subject: Subject) -> bool:
    return subject.needs_preprocessing and not (subject.quality and subject.quality.unusable)
