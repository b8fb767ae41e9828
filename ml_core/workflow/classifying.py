"""Run models on a subject. The window, the commands and batches all come through here."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ml_core.findings import BoldscopeError, InputError, MachineError, bearing_on
from ml_core.models import registry
from ml_core.models.registry import Models, model_names
from ml_core.models.result import Result, Status
from ml_core.progress import SILENT, Cancelled, Progress
from ml_core.subject import Subject
from ml_core.workflow.arguments import check_subject

if TYPE_CHECKING:
    from ml_core.models.stored import Model

_loading = threading.Lock()


def classify(
    subject: Subject,
    models: Models = None,
    progress: Progress = SILENT,
    on_result: Callable[[Result], None] | None = None,
    *,
    priors: Mapping[str, float] | None = None,
    explain: bool = True,
) -> list[Result]:
    """Run models on one person.

    Parameters
    ----------
    subject : Subject
        From `open_subject`, and through `prepare` if it is a raw run or a T1.
    models : str, path, or a list of them, optional
        Shipped models' names, or trained models' folders. By default, every shipped model.
    progress : Progress, optional
        A listener, and a way to cancel.
    on_result : callable, optional
        Called with each result as soon as it is ready.
    priors : dict, optional
        By a condition's name (``"autism"``, ``"impairment"``), the share of the people you see
        who have it. Each condition has a default.
    explain : bool, default=True
        Whether to compute each result's `evidence`, which takes longer than the answer.

    Returns
    -------
    list of Result
        One for each model, in order. A model that cannot answer gives a `status` and a `reason`,
        and spoils no other.
    """
    check_subject(subject)
    priors = priors or {}
    if not all(0 < share < 1 for share in priors.values()):
        raise InputError("A prior is a share of people, above 0 and under 1.")
    results = []
    for model, part in progress.parts(model_names(models)):
        result = _result(subject, model, part, explain).given(priors)
        results.append(result)
        if on_result:
            on_result(result)
    return results


def warm(models: Models, progress: Progress = SILENT) -> None:
    """Load models ahead of their use. A damaged one is reported when it is run."""
    for model in progress.each(model_names(models), "Loading the models"):
        with suppress(InputError):
            load_model(model)
            warm(registry.members_of(model).values(), progress.quiet)


def load_model(model: str) -> Model:
    """A shipped model by name, or a trained one by folder; read once for each version."""
    return _versioned(model)[0]


def _versioned(model: str) -> tuple[Model, str]:
    folder, version = registry.folder_of(model).absolute(), registry.model_version(model)
    with _loading:
        return _loaded(folder, version), version


@lru_cache(maxsize=16)
def _loaded(folder: Path, version: str) -> Model:
    from ml_core.models.stored import Model

    model = Model.load(folder)
    for name, member in registry.members_of(str(folder)).items():
        model.estimator.members_[name] = partial(_member_result, member)
    return model


def _member_result(model: str, subject: Subject, explain: bool) -> Result:
    """An ensemble can do without a damaged member. Any other fault fails the whole of it."""
    try:
        member = load_model(model)
    except InputError as error:
        return Result(model, Status.FAILED, reason=str(error))
    return member.predict(subject, explain=explain)


def _result(subject: Subject, model: str, progress: Progress, explain: bool) -> Result:
    failed = Result(model, Status.FAILED)
    try:
        entry = registry.entry_for(model)
        failed = replace(failed, model=entry.name, condition=entry.condition)
        if failures := bearing_on(subject.failures, entry.rests_on):
            raise MachineError(failures[0].message)
        progress(0, f"Running {entry.title}")
        loaded, version = _versioned(model)
        return replace(loaded.predict(subject, progress, explain=explain), model_version=version)
    except Cancelled:
        raise
    except BoldscopeError as error:
        return replace(failed, reason=str(error))
    except Exception as error:
        logging.getLogger(__name__).exception("A model failed")
        return replace(failed, reason=f"The model failed: {error!r}.")
