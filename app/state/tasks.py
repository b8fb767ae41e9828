"""The session's background tasks. Each imports what it needs, off the UI thread."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ml_core.findings import Topic
from ml_core.models.registry import MODELS
from ml_core.models.result import Result
from ml_core.progress import Progress
from ml_core.subject import Subject
from ml_core.values import Inputs, Scan

if TYPE_CHECKING:
    from ml_core.preprocess.settings import Settings

PREPARING_SHARE = 0.8


class IsStudy(Exception):
    """The path holds many people, not one."""


def read(
    inputs: Inputs, progress: Progress, on_first_volume: Callable[[Scan], None] | None
) -> Subject:
    from ml_core.io.kinds import Kind, kind_of
    from ml_core.workflow.opening import open_subject

    if kind_of(inputs.path) is Kind.COHORT:
        raise IsStudy
    return open_subject(inputs, progress, on_first_volume)


def make_demo(progress: Progress) -> Subject:
    from ml_core.workflow.demo import demo_subject

    return demo_subject()


def preprocess(subject: Subject, settings: Settings | None, progress: Progress) -> Subject:
    from ml_core.workflow.preparing import preprocess_subject

    return preprocess_subject(subject, settings, progress)


def measure_volumes(subject: Subject, progress: Progress) -> Subject:
    from ml_core.workflow import anatomy

    return anatomy.measure_volumes(subject, progress)


def classify(
    subject: Subject,
    names: Sequence[str],
    progress: Progress,
    on_prepared: Callable[[Subject], None],
    on_result: Callable[[str, Result], None],
) -> None:
    """Those that read a T1 come last: the network and the other answers need not wait for it."""
    late = [name for name in names if name in MODELS and MODELS[name].reads is Topic.ANATOMY]
    early = [name for name in names if name not in late]
    for group, part in progress.parts([group for group in (early, late) if group]):
        subject = _prepare_and_classify(subject, group, part, on_prepared, on_result)


def _prepare_and_classify(
    subject: Subject,
    names: Sequence[str],
    progress: Progress,
    on_prepared: Callable[[Subject], None],
    on_result: Callable[[str, Result], None],
) -> Subject:
    from ml_core.workflow import classifying, preparing

    prepared = preparing.prepare(subject, names, progress.part(0, PREPARING_SHARE))
    if prepared is not subject:
        on_prepared(prepared)
        progress = progress.part(PREPARING_SHARE, 1)
    shipped = [name for name in names if name in MODELS]
    if shipped:
        classifying.classify(prepared, shipped, progress, lambda each: on_result(each.model, each))
    # One at a time, because a user's model answers under the name of the method that it uses.
    for folder in (name for name in names if name not in MODELS):
        on_result(folder, classifying.classify(prepared, [folder], progress)[-1])
    return prepared


def install_densenet(folder: Path, progress: Progress) -> None:
    from ml_core.models.pft.weights import install_trunk

    install_trunk(folder)
