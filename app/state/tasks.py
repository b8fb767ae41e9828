"""The session's background tasks. Each imports what it needs, off the UI thread."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ml_core.models.result import Result
from ml_core.progress import Progress
from ml_core.subject import Need, Subject
from ml_core.values import Inputs, Scan

if TYPE_CHECKING:
    from ml_core.preprocess.settings import Settings


class IsStudy(Exception):
    """The path holds many people, not one."""


class AreCases(Exception):
    """The folder holds several studies, which have joined the worklist."""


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


def preprocess(subject: Subject, settings: Settings, progress: Progress) -> Subject:
    from ml_core.workflow.preparing import preprocess_subject

    return preprocess_subject(subject, settings, progress)


def prepare(subject: Subject, needs: Collection[Need], progress: Progress) -> Subject:
    from ml_core.workflow import preparing

    return preparing.prepare(subject, progress=progress, needs=needs)


def classify(
    subject: Subject,
    names: Sequence[str],
    progress: Progress,
    on_prepared: Callable[[Subject], None],
    on_result: Callable[[str, Result], None],
) -> None:
    from ml_core.workflow.analysis import analyse

    analyse(subject, names, progress, on_prepared=on_prepared, on_result=on_result)


def install_densenet(folder: Path, progress: Progress) -> None:
    from ml_core.models.pft.weights import install_trunk

    install_trunk(folder)
