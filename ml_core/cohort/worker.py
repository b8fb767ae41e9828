"""What a worker does with one run: the steps of `classify`, less those whose answers still hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ml_core.cohort.fingerprint import fingerprint
from ml_core.cohort.outcome import Answer, Measures, Outcome, answer_of, measures_of
from ml_core.findings import InputError
from ml_core.models.registry import entry_for
from ml_core.models.result import Status
from ml_core.values import Inputs

OTHER_VERSION = "The worker has another version of this model than the batch was started with."


@dataclass(frozen=True)
class Task:
    inputs: Inputs
    versions: Mapping[str, str]  # of the models to run, by name or folder
    known: Outcome  # from an earlier batch


def process_run(task: Task) -> tuple[Outcome, bool]:
    """The run's outcome, and whether all of it was reused. Never raises."""
    valid = Outcome()
    try:
        valid = task.known.still_valid(fingerprint(task.inputs), task.versions)
        missing = [model for model in task.versions if not valid.has_answer(model)]
        return (_completed(valid, task, missing), False) if missing else (valid, True)
    except InputError as error:
        reason = str(error)
    except Exception as error:
        reason = f"The program failed on this run: {error!r}."
    return failed(valid, list(task.versions), reason), False


def failed(valid: Outcome, models: Sequence[str], reason: str) -> Outcome:
    failures = {model: _failure(model, reason) for model in models if not valid.has_answer(model)}
    measures = valid.measures if valid.measures.verdict else Measures(warnings=reason)
    return Outcome(valid.fingerprint, measures, {**valid.answers, **failures})


def _failure(model: str, reason: str) -> Answer:
    return Answer(entry_for(model).name, Status.FAILED, reason=reason)


def _completed(valid: Outcome, task: Task, models: Sequence[str]) -> Outcome:
    from ml_core.workflow.classifying import classify
    from ml_core.workflow.opening import open_subject
    from ml_core.workflow.preparing import is_worth_preprocessing, prepare

    subject = prepare(open_subject(task.inputs), models)
    answers = dict(valid.answers)
    for model, result in zip(models, classify(subject, models), strict=True):
        is_foreign = result.model_version not in ("", task.versions[model])
        answers[model] = _failure(model, OTHER_VERSION) if is_foreign else answer_of(result)
    # Preprocessing can fail for a passing cause, so abstentions for want of it are not reused.
    wanted_signals = any(entry_for(model).kind == "diagnosis" for model in models)
    is_final = not (wanted_signals and is_worth_preprocessing(subject))
    return Outcome(valid.fingerprint if is_final else "", measures_of(subject), answers)
