"""What a worker does with one run: the steps of `classify`, less those whose answers still hold."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import ml_core
from ml_core.cohort.fingerprint import fingerprint, fingerprint_of
from ml_core.cohort.outcome import (
    Answer,
    Denoised,
    Measures,
    Outcome,
    Request,
    answer_of,
    measures_of,
)
from ml_core.cohort.qc_fc import packed_edges
from ml_core.cohort.settings import StudySettings
from ml_core.cohort.study import StudyRun
from ml_core.findings import BoldscopeError, InputError, Topic, bearing_on
from ml_core.io.companions.search import find_companions
from ml_core.io.sources import changed, still_there
from ml_core.models.registry import entry_for, model_version
from ml_core.models.result import Status
from ml_core.preprocess.settings import Settings
from ml_core.subject import Need, Subject
from ml_core.values import Inputs

OTHER_VERSION = "The worker has another version of this model than the batch was started with."
OTHER_PROGRAM = "The worker has another version of boldscope than the batch was started with."
NO_MEMORY = "There was not enough free memory for this run: try again with fewer workers."


@dataclass(frozen=True)
class Task:
    inputs: Inputs
    request: Request
    known: Outcome  # from an earlier batch


def request_for(
    models: Sequence[str],
    priors: Mapping[str, float] | None = None,
    settings: StudySettings | None = None,
) -> Request:
    priors, settings = dict(priors or {}), settings or StudySettings()
    conditions = {model: entry_for(model).condition for model in models}
    return Request(
        _program(),
        {model: model_version(model) for model in models},
        priors,
        {m: priors.get(c.name, c.prior) for m, c in conditions.items() if c.follows_prior},
        settings,
        settings.denoising_key(),
    )


def request_of(run: StudyRun, request: Request) -> Request:
    """Return the request under the priors that were typed for this run."""
    priors = run.priors(request.priors)
    if priors == request.priors:
        return request
    return request_for(list(request.versions), priors, request.settings)


def _program() -> str:
    settings = hashlib.sha256(repr(Settings()).encode()).hexdigest()[:8]
    return f"{ml_core.__version__}+{settings}"


def process_run(task: Task) -> tuple[Outcome, bool]:
    """Return the run's outcome, and whether all of it was reused. Never raises."""
    request, valid = task.request, Outcome()
    try:
        if request.program != _program():
            raise InputError(OTHER_PROGRAM)
        found, findings = find_companions(task.inputs)
        valid = request.reusable(task.known, fingerprint_of(found, findings))
        missing = [model for model in request.versions if not valid.has_answer(model)]
        is_measured = bool(request.versions) or valid.measures.is_final
        if not missing and is_measured and not _needs_denoising(valid, request):
            return valid, True
        return _completed(valid, task, missing, found), False
    except Exception as error:
        return failed(valid, list(request.versions), failure_of(error)), False


def failure_of(error: Exception) -> str:
    """Say in a sentence why a run failed."""
    if isinstance(error, BoldscopeError):
        return str(error)
    is_memory = isinstance(error, MemoryError)
    return NO_MEMORY if is_memory else f"The program failed on this run: {error!r}."


def failed(valid: Outcome, models: Sequence[str], reason: str) -> Outcome:
    failures = {model: _failure(model, reason) for model in models if not valid.has_answer(model)}
    measures = valid.measures if valid.measures.is_final else Measures(warnings=reason)
    return replace(valid, measures=measures, answers={**valid.answers, **failures}, failure=reason)


def _failure(model: str, reason: str) -> Answer:
    return Answer(entry_for(model).name, Status.FAILED, reason=reason)


def _completed(valid: Outcome, task: Task, models: Sequence[str], found: Inputs) -> Outcome:
    from ml_core.workflow.analysis import analyse

    request, inputs = task.request, task.inputs
    needs = [Need.MNI] if not models or _needs_denoising(valid, request) else []
    subject, results = analyse(inputs, models, needs=needs, priors=request.priors, explain=False)
    # The outcome is stored under the fingerprint, so it must be of just those files.
    with still_there(inputs.path):
        missed = found.attached.keys() - inputs.attached.keys() - subject.found
        if (missed and subject.modality) or fingerprint(inputs) != valid.fingerprint:
            raise changed(inputs.path)
    answers = dict(valid.answers)
    for model, result in results.items():
        is_foreign = result.model_version not in ("", request.versions[model])
        answers[model] = _failure(model, OTHER_VERSION) if is_foreign else answer_of(result)
    failure = " ".join(each.message for each in subject.failures)
    outcome = replace(valid, answers=answers, failure=failure)
    if bearing_on(subject.failures, [Topic.RUN]):  # half-measured, it could read as a Pass
        is_kept = valid.measures.is_final
        return outcome if is_kept else replace(outcome, measures=Measures(warnings=failure))
    if not valid.measures.is_final:
        measures = measures_of(subject)
        if not measures.is_final:
            warnings = f"{subject.series_problem} {measures.warnings}".strip()
            measures = replace(measures, warnings=warnings)
        outcome = replace(outcome, measures=measures)
    elif not _needs_denoising(valid, request):
        return outcome
    return _denoised(outcome, subject, request)


def _needs_denoising(valid: Outcome, request: Request) -> bool:
    return valid.measures.is_final and valid.denoised.key != request.denoising


def _denoised(outcome: Outcome, subject: Subject, request: Request) -> Outcome:
    """Add the run's edges and checks under the study's atlas and strategy."""
    from ml_core.cohort.denoised import cached_atlas, study_signals

    key, atlas = request.denoising, cached_atlas(request.settings, request.denoising)
    subject = replace(subject, name="this run")  # the problem is cached, and must name no one
    try:
        signals = study_signals(subject, atlas, request.settings.strategy)
    except InputError as error:
        problem = str(error)[:1].upper() + str(error)[1:]
        return replace(outcome, denoised=Denoised(key, problem=problem), edges=b"")
    edges = packed_edges(signals.raw, signals.cleaned)
    return replace(outcome, denoised=Denoised(key, signals.checks, signals.problem), edges=edges)
