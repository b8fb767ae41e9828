"""The slow steps between opening a subject and its answers, under one policy on failure."""

import functools
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ml_core import cache
from ml_core.findings import BoldscopeError, InputError, MachineError, Topic, bearing_on, error
from ml_core.models.registry import Models, entry_for, model_names
from ml_core.models.screening import MIN_VOLUMES
from ml_core.models.severity.measures import is_child
from ml_core.preprocess import pipeline
from ml_core.preprocess.child import Child
from ml_core.preprocess.derivatives import Derivatives
from ml_core.preprocess.request import key_prefix
from ml_core.preprocess.settings import Settings
from ml_core.progress import SILENT, Progress
from ml_core.signals.space import is_axis_aligned
from ml_core.subject import Need, Subject
from ml_core.values import Confounds, Inputs, Modality, Scan
from ml_core.workflow.arguments import check_subject
from ml_core.workflow.classifying import warm
from ml_core.workflow.measuring import fieldmap_of, with_derivatives
from ml_core.workflow.opening import open_subject
from ml_core.workflow.segmenting import has_unsegmented_t1, with_segmentation
from ml_core.workflow.sharing import shared
from ml_core.workflow.visits import with_visits

_OPENING_SHARE = 0.1
_NO_MEMORY = "There is not enough free memory."
_NOT_DONE = "The scan could not be preprocessed"


def prepare(
    subject: Subject | Inputs,
    models: Models = None,
    progress: Progress = SILENT,
    *,
    needs: Collection[Need] | None = None,
    retry: bool = True,
) -> Subject:
    """Do the slow steps that are needed: preprocess a raw run, and measure a T1 and other visits.

    A step that fails leaves its reason on the subject, so that the other answers still come. Bad
    input becomes a finding or a `series_problem`, and a fault of the machine one of its `failures`.
    Two threads that ask for the same step share one job.

    Parameters
    ----------
    subject : Subject or Inputs
        From `open_subject`. Inputs are opened here, and only the first volume of a raw run is then
        kept, so that a long run and its MNI form are never in memory together.
    models : str, Path or sequence of them, optional
        Names of shipped models or folders of trained ones. By default all that are shipped, or
        none if `needs` is given.
    progress : Progress, optional
        Hears how far the work is, and can cancel it.
    needs : collection of {"mni", "volumes", "visits"}, optional
        Steps to do whether or not a model needs them.
    retry : bool, default=True
        Whether to try a step again that a fault of the machine has stopped.

    Returns
    -------
    Subject
        Ready for `classify`; the same object if nothing had to be done.
    """
    names = model_names(() if models is None and needs is not None else models)
    wanted, is_lean = {Need(each) for each in needs or ()}, isinstance(subject, Inputs)
    with Child() as child:
        is_expected = Need.MNI in wanted or any_reads(names, Topic.RUN)
        subject, progress = _opened(subject, child if is_expected else None, progress)
        steps = _steps(subject, names, wanted, retry)
        for step, part in progress.parts(steps):
            topic = Topic.RUN if step is Need.MNI else Topic.ANATOMY
            if step is steps[0] and retry:
                subject = _without_failures(subject, {Topic.ANATOMY, topic})
            try:
                if step is Need.MNI:
                    with _loading_meanwhile(names, part.part(0, 0.9)) as registering:
                        derivatives = _derivatives_of(subject, None, None, child, registering)
                        subject = _first_raw_volume(subject) if is_lean else subject
                        subject = with_derivatives(subject, derivatives, part.part(0.9, 1))
                elif not bearing_on(subject.failures, [topic]):
                    subject = _with_anatomy(subject, step, part)
            except BoldscopeError as cause:
                subject = _with_reason(subject, step, cause)
            except MemoryError:
                subject = _with_reason(subject, step, MachineError(_NO_MEMORY))
    return _first_raw_volume(subject) if is_lean and subject.original else subject


def preprocess_subject(
    subject: Subject | Inputs,
    settings: Settings | None = None,
    progress: Progress = SILENT,
    output: str | Path | None = None,
) -> Subject:
    """Take a BOLD run to MNI space with settings of your own, always from the run as it was opened.

    Parameters
    ----------
    subject : Subject or Inputs
        As for `prepare`. Its T1 and field map are used, if it has them.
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
        If the run cannot be preprocessed.
    MachineError
        If the disk, the memory or a drive is the cause.
    """
    is_lean = isinstance(subject, Inputs)
    with Child() as child:
        subject, progress = _opened(subject, child, progress, use_cache=False)
        derivatives = _derivatives_of(subject, settings, output, child, progress.part(0, 0.9))
    subject = _first_raw_volume(subject) if is_lean else subject
    return with_derivatives(replace(subject, failures=()), derivatives, progress.part(0.9, 1))


def raise_failures(subject: Subject) -> Subject:
    """Return the subject, unless a fault of the machine stopped one of its steps."""
    if subject.failures:
        raise MachineError(subject.failures[0].message)
    return subject


def is_worth_preprocessing(subject: Subject) -> bool:
    return subject.needs_preprocessing and not (subject.quality and subject.quality.unusable)


def any_reads(models: Models, topic: Topic) -> bool:
    for model in model_names(models):
        with suppress(InputError):  # `classify` reports a damaged model
            if entry_for(model).reads is topic:
                return True
    return False


def _opened(
    given: Subject | Inputs, child: Child | None, progress: Progress, *, use_cache: bool = True
) -> tuple[Subject, Progress]:
    """Open inputs, and return the progress that is left. `child` gets ready for a raw run."""
    if not isinstance(given, Inputs):
        check_subject(given)
        return given, progress

    def look_at(first: Scan) -> None:
        if child and first.modality is not Modality.T1 and not is_axis_aligned(first):
            pipeline.start_registration(child, first)

    subject = open_subject(given, progress.part(0, _OPENING_SHARE), look_at, use_cache=use_cache)
    return subject, progress.part(_OPENING_SHARE, 1)


def _steps(subject: Subject, models: Models, needs: set[Need], retry: bool) -> list[Need]:
    """Return the steps that are asked for and not yet done, in order."""
    is_graded = any_reads(models, Topic.ANATOMY)
    measures_t1 = has_unsegmented_t1(subject) and bool(
        needs - {Need.MNI} or (is_graded and not is_child(subject))
    )
    wants_signals = any_reads(models, Topic.RUN) and subject.volume_count >= MIN_VOLUMES
    # Only the coregistration can show that a T1 is another person's.
    checks_t1 = (is_graded or measures_t1) and subject.inputs.t1 is not None
    has_failed = not retry and (subject.series_problem.startswith(_NOT_DONE) or subject.failures)
    wanted = {
        Need.MNI: (Need.MNI in needs or wants_signals or checks_t1)
        and is_worth_preprocessing(subject)
        and not has_failed,
        Need.VOLUMES: measures_t1,
        Need.VISITS: Need.VISITS in needs
        and subject.visits is None
        and (measures_t1 or subject.anatomy is not None),
    }
    return [step for step, is_wanted in wanted.items() if is_wanted]


@contextmanager
def _loading_meanwhile(models: Models, progress: Progress) -> Iterator[Progress]:
    """Load the models once registration is under way, since it leaves a core idle."""
    with ThreadPoolExecutor(1, "boldscope-loading") as loader:
        load = functools.cache(lambda: loader.submit(warm, models))

        def report(fraction: float, message: str) -> None:
            if fraction > 0:
                load()
            progress(fraction, message)

        yield Progress(report, progress.is_cancelled)


def _with_anatomy(subject: Subject, step: Need, progress: Progress) -> Subject:
    with cache.used_for(subject.sha256):
        if step is Need.VISITS:
            return with_visits(subject, progress)
        # Preprocessing may just have found the T1 to be another person's.
        return with_segmentation(subject, progress) if has_unsegmented_t1(subject) else subject


def _derivatives_of(
    subject: Subject,
    settings: Settings | None,
    output: str | Path | None,
    child: Child,
    progress: Progress,
) -> Derivatives:
    raw, inputs = subject.original or subject.scan, subject.inputs
    settings = settings or Settings.of(inputs)
    settings = replace(settings, slice_order=settings.slice_order or inputs.slice_order)
    if raw is None or raw.volume_count == 1 or subject.modality is not Modality.BOLD:
        raise InputError(f"{inputs.path.name} is not a BOLD run, so it cannot be preprocessed.")
    if subject.synthetic:
        raise InputError("The demo subject is generated in MNI space: open a real scan instead.")
    sources = subject.sources
    confounds = sources["confounds"].content if "confounds" in sources else None
    digests = (sources[name].sha256 for name in ("t1", "fieldmap") if name in sources)
    key = (key_prefix(raw), repr(settings), *digests)
    with cache.used_for(subject.sha256), shared(key, progress) as together:
        return pipeline.preprocess(
            raw,
            inputs.path,
            sources.get("t1"),
            settings,
            None if output is None else Path(output),
            together,
            confounds=confounds if isinstance(confounds, Confounds) else None,
            sides_confirmed=inputs.sides is not None,
            fieldmap=fieldmap_of(subject),
            child=child,
        )


def _with_reason(subject: Subject, step: Need, cause: BoldscopeError) -> Subject:
    """Leave the reason for a failed step on the subject."""
    reasons = {Topic.ANATOMY: f"The T1 could not be measured: {cause}"}
    if step is Need.MNI:
        if isinstance(cause, InputError):
            return replace(subject, series_problem=f"{_NOT_DONE}: {cause}")
        reasons = {Topic.RUN: f"{_NOT_DONE}: {cause}"}
        if subject.inputs.t1 is not None:
            reasons[Topic.ANATOMY] = f"The T1 could not be checked against the run: {cause}"
    elif step is Need.VISITS:
        reasons = {Topic.ANATOMY: f"The other visits could not be measured: {cause}"}
    failures = (error("step_failed", message, topic) for topic, message in reasons.items())
    return replace(subject, failures=(*subject.failures, *failures))


def _without_failures(subject: Subject, topics: set[Topic]) -> Subject:
    gone = bearing_on(subject.failures, topics)
    return replace(subject, failures=tuple(each for each in subject.failures if each not in gone))


def _first_raw_volume(subject: Subject) -> Subject:
    """Keep only the raw run's first volume, as `original`."""
    raw = subject.original or subject.scan
    first = raw and replace(raw, stored=raw.stored[..., :1].copy())
    return replace(subject, original=first, scan=subject.original and subject.scan)
