"""What a worker does with one run: the steps of `classify`, less those whose answers still hold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ml_core.cohort.fingerprint import fingerprint
from ml_core.cohort.outcome import Answer, Measures, Outcome, answer_of, measures_of
from ml_core.findings import InputError
from ml_core.models.registry import entry_for, model_version
from ml_core.models.result import Status
from ml_core.values import Inputs


@dataclass(frozen=True)
class Task:
    inputs: Inputs
    models: tuple[str, ...]
    known: Outcome  # from an earlier batch


def examine(task: Task) -> tuple[Outcome, bool]:
    """The run's outcome, and whether all of it was reused. Never raises."""
    valid = Outcome()
    try:
        valid = still_valid(task.known, task.inputs)
        missing = [model for model in task.models if model not in valid.answers]
        return (_completed(valid, task.inputs, missing), False) if missing else (valid, True)
    except InputError as error:
        reason = str(error)
    except Exception as error:
        reason = f"The program failed on this run: {error!r}."
    return failed(valid, task.models, reason), False


def still_valid(known: Outcome, inputs: Inputs) -> Outcome:
    """What holds of `known` for the files and models as they are now. No failure does."""
    current = fingerprint(inputs)
    if current != known.fingerprint:
        return Outcome(current)
    answers = {model: answer for model, answer in known.answers.items() if _holds(model, answer)}
    return replace(known, answers=answers)


def failed(valid: Outcome, models: Sequence[str], reason: str) -> Outcome:
    failures = {
        model: Answer(entry_for(model).name, Status.FAILED, reason=reason) for model in models
    }
    measures = valid.measures if valid.answers else Measures(warnings=reason)
    return Outcome(valid.fingerprint, measures, {**failures, **valid.answers})


def _holds(model: str, answer: Answer) -> bool:
    try:
        return answer.status is not Status.FAILED and answer.model_version == model_version(model)
    except InputError:  # the model's folder has gone
        return False


def _completed(valid: Outcome, inputs: Inputs, models: Sequence[str]) -> Outcome:
    from ml_core.workflow.classifying import classify
    from ml_core.workflow.opening import open_subject
    from ml_core.workflow.preparing import prepare

    subject = prepare(open_subject(inputs), models)
    results = classify(subject, models)
    answers = {model: answer_of(result) for model, result in zip(models, results, strict=True)}
    return Outcome(valid.fingerprint, measures_of(subject), {**valid.answers, **answers})
