"""The slow steps that a model may need first: preprocessing a raw run, and measuring a T1."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ml_core.findings import BoldscopeError, InputError, MachineError, Topic, error
from ml_core.io.confounds import read_confounds
from ml_core.models.registry import Models, entry_for, model_names
from ml_core.models.screening import MIN_VOLUMES
from ml_core.models.severity.measures import is_child
from ml_core.preprocess.derivatives import Derivatives
from ml_core.preprocess.settings import Settings
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.values import Inputs, Modality
from ml_core.workflow.classifying import warm
from ml_core.workflow.measuring import with_derivatives
from ml_core.workflow.opening import open_subject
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
    derivatives = _derivatives_of(subject, settings, output, progress.part(0, 0.9))
    return with_derivatives(replace(subject, failures=()), derivatives, progress.part(0.9, 1))


def _derivatives_of(
    subject: Subject, settings: Settings | None, output: str | Path | None, progress: Progress
) -> Derivatives:
    from ml_core.preprocess.pipeline import preprocess

    raw, inputs = subject.original or subject.scan, subject.inputs
    if raw is None or raw.volume_count == 1 or subject.modality is not Modality.BOLD:
        raise InputError(f"{inputs.path.name} is not a BOLD run, so it cannot be preprocessed.")
    if subject.synthetic:
        raise InputError("The demo subject is generated in MNI space: open a real scan instead.")
    return preprocess(
        raw,
        inputs.path,
        inputs.t1,
        settings or Settings(),
        None if output is None else Path(output),
        progress,
        confounds=read_confounds(inputs.confounds, raw.volume_count) if inputs.confounds else None,
        sides_confirmed=inputs.sides is not None,
    )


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
    steps = [
        step
        for step, is_needed in (
            (with_mni_signals, _needs_preprocessing_for),
            (with_t1_volumes, _needs_volumes_for),
        )
        if is_needed(subject, models)
    ]
    if steps:  # a step that failed is tried again
        subject = replace(subject, failures=())
    for step, part in progress.parts(steps):
        subject = step(subject, part)
    return subject


def open_prepared(inputs: Inputs, models: Models, progress: Progress = SILENT) -> Subject:
    """`open_subject` and `prepare`, for a caller that will show nothing of the raw run.

    Only its first volume is kept, so a long run and its MNI form are not in memory together.
    Without models, a raw run is preprocessed for its checks.
    """
    subject, wanted = open_subject(inputs, progress.part(0, 0.1)), model_names(models)
    if _needs_preprocessing_for(subject, wanted) if wanted else is_worth_preprocessing(subject):
        with ThreadPoolExecutor(1, "boldscope-loading") as loader:
            loader.submit(warm, wanted)  # registration leaves a core idle
            try:
                derivatives = _derivatives_of(subject, None, None, progress.part(0.1, 0.5))
                subject = _without_raw_voxels(subject, is_scan=True)
                subject = with_derivatives(subject, derivatives, progress.part(0.5, 0.6))
            except BoldscopeError as cause:
                subject = _not_preprocessed(subject, cause)
    subject = _without_raw_voxels(subject)
    if _needs_volumes_for(subject, wanted):
        subject = with_t1_volumes(subject, progress.part(0.6, 1))
    return subject


def open_preprocessed(
    inputs: Inputs, settings: Settings, output: Path, progress: Progress = SILENT
) -> Subject:
    """`open_subject` and `preprocess_subject`, as sparing of memory as `open_prepared`."""
    subject = open_subject(inputs, progress.part(0, 0.05), use_cache=False)
    derivatives = _derivatives_of(subject, settings, output, progress.part(0.05, 0.9))
    subject = _without_raw_voxels(subject, is_scan=True)
    return with_derivatives(subject, derivatives, progress.part(0.9, 1))


def with_mni_signals(subject: Subject, progress: Progress = SILENT) -> Subject:
    try:
        return preprocess_subject(subject, None, progress)
    except BoldscopeError as cause:
        return _not_preprocessed(subject, cause)


def _not_preprocessed(subject: Subject, cause: BoldscopeError) -> Subject:
    message = f"The scan could not be preprocessed: {cause}"
    if not isinstance(cause, MachineError):
        return replace(subject, series_problem=message)
    if subject.inputs.t1 is not None:
        unchecked = f"The T1 could not be checked against the run: {cause}"
        subject = with_failure(subject, Topic.ANATOMY, unchecked)
    return with_failure(subject, Topic.RUN, message)


def _without_raw_voxels(subject: Subject, *, is_scan: bool = False) -> Subject:
    """`is_scan` says that the raw run is still the scan, whose place the MNI run is to take."""
    raw = subject.scan if is_scan else subject.original
    first = raw and replace(raw, stored=raw.stored[..., :1].copy())
    return replace(subject, original=first, scan=None if is_scan else subject.scan)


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


def _needs_preprocessing_for(subject: Subject, models: Models) -> bool:
    wants_signals = _any_reads(models, Topic.RUN) and subject.volume_count >= MIN_VOLUMES
    # Only the coregistration can show that a T1 is another person's.
    checks_t1 = _any_reads(models, Topic.ANATOMY) and subject.inputs.t1 is not None
    return (wants_signals or checks_t1) and is_worth_preprocessing(subject)


def _needs_volumes_for(subject: Subject, models: Models) -> bool:
    return (
        _any_reads(models, Topic.ANATOMY) and has_unsegmented_t1(subject) and not is_child(subject)
    )


def _any_reads(models: Models, topic: Topic) -> bool:
    for model in model_names(models):
        with suppress(InputError):  # `classify` reports a damaged model
            if entry_for(model).reads is topic:
                return True
    return False


def is_worth_preprocessing(subject: Subject) -> bool:
    return subject.needs_preprocessing and not (subject.quality and subject.quality.unusable)
