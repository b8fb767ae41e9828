"""Run models on a subject. The window, the commands and batches all come through here."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ml_core.findings import InputError, bearing_on
from ml_core.models import registry
from ml_core.models.consensus.members import MEMBERS_FOLDER, MemberLogOdds
from ml_core.models.result import Result, Status
from ml_core.progress import SILENT, Cancelled, Progress
from ml_core.subject import Subject

if TYPE_CHECKING:
    from ml_core.models.stored import Model

_loading = threading.Lock()


def classify(
    subject: Subject,
    models: Sequence[str],
    progress: Progress = SILENT,
    on_result: Callable[[Result], None] | None = None,
) -> list[Result]:
    """A result for each name or folder in `models`. One that fails spoils no other."""
    # Members run once, and before the model that combines them.
    order = list(dict.fromkeys(each for model in models for each in (*_members(model), model)))
    results: dict[str, Result] = {}
    for model, part in progress.parts(order):
        results[model] = _result(subject, model, [results[each] for each in _members(model)], part)
        if on_result and model in models:
            on_result(results[model])
    return [results[model] for model in models]


def warm(models: Sequence[str], progress: Progress = SILENT) -> None:
    """Load models ahead of their use. A damaged one is reported when it is run."""
    needed = [each for model in models for each in (*_members(model), model)]
    for model in progress.each(needed, "Loading the models"):
        with suppress(InputError):
            load_model(model)


def load_model(model: str) -> Model:
    """A shipped model by name, or a trained one by folder; read once for each version."""
    with _loading:
        return _loaded(registry.folder_of(model).absolute(), registry.model_version(model))


@lru_cache(maxsize=16)
def _loaded(folder: Path, version: str) -> Model:
    from ml_core.models.stored import Model

    return Model.load(folder)


def _members(model: str) -> tuple[str, ...]:
    """The names or folders of the models whose results this one combines."""
    try:
        names = registry.entry_for(model).members
        folder = registry.folder_of(model)
        if not names or registry.read_manifest(folder)["settings"]["shipped_members"]:
            return names
    except (InputError, KeyError):
        return ()  # running it reports the damage
    return tuple(str(folder / MEMBERS_FOLDER / name) for name in names)


def _result(subject: Subject, model: str, members: list[Result], progress: Progress) -> Result:
    name = model
    try:
        entry = registry.entry_for(model)
        name = entry.name
        progress(0, f"Running {entry.title}")
        loaded = load_model(model)
        if entry.members:
            opinions = MemberLogOdds.of(dict(zip(entry.members, members, strict=True)))
            result = loaded.judge(subject, lambda: opinions, progress)
        else:
            result = loaded.predict(subject, progress)
        caveats = bearing_on(subject.findings, entry.rests_on)
        findings = tuple(dict.fromkeys(caveats + result.findings))
        return replace(result, findings=findings, model_version=registry.model_version(model))
    except Cancelled:
        raise
    except InputError as error:
        return Result(name, Status.FAILED, reason=str(error))
    except Exception as error:
        logging.getLogger(__name__).exception("A model failed")
        return Result(name, Status.FAILED, reason=f"The model failed: {error!r}.")
