"""A study's background tasks. Each imports what it needs, off the UI thread."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.state import tasks
from ml_core.cache import private_folder
from ml_core.cohort.fingerprint import sampled_digest
from ml_core.cohort.limits import LabLimits, read_limits
from ml_core.cohort.outcome import Outcome
from ml_core.cohort.ratings import Grade, Rating, Ratings
from ml_core.cohort.settings import StudySettings, read_settings, write_settings
from ml_core.cohort.storage import private_name
from ml_core.cohort.study import Study, StudyRun, read_study
from ml_core.files import cache_folder
from ml_core.findings import BoldscopeError, InputError, warning
from ml_core.progress import Progress
from ml_core.regions import AAL, Atlas
from ml_core.subject import Subject
from ml_core.values import Inputs

if TYPE_CHECKING:
    from ml_core.cohort.export import ExportSummary
    from ml_core.cohort.groups import Comparison

_CACHED = "studies"
_one_batch = threading.Lock()  # a stopped batch takes a moment to let go of its folder


@dataclass(frozen=True)
class Opened:
    study: Study
    ratings: Ratings
    limits: LabLimits
    settings: StudySettings
    atlas: Atlas
    problem: str  # why its limits or its atlas are not in use


def read(path: Path, progress: Progress) -> Opened:
    from ml_core.cohort.checks import people_without_runs

    study = read_study(path)
    # Reading the study has already named those who have a folder.
    if absent := [name for name in people_without_runs(study) if not (path / name).is_dir()]:
        finding = warning("people_without_runs", f"Listed, but without a run: {', '.join(absent)}.")
        study = replace(study, findings=(finding, *study.findings))
    ratings, problems = Ratings(study.path, autosave=False), []
    limits, settings, atlas = {}, StudySettings(), AAL
    try:
        limits = read_limits(ratings.folder)
    except BoldscopeError as error:
        problems.append(f"{error} Until then, boldscope’s own limits are in use.")
    try:
        settings = read_settings(study.path)
        atlas = settings.read_atlas()
        _ = atlas.centres  # here, and not on the first click
    except BoldscopeError as error:
        problems.append(f"The study’s settings cannot be used: {error}")
    return Opened(study, ratings, limits, settings, atlas, " ".join(problems))


def save_settings(study: Study, settings: StudySettings, progress: Progress) -> str:
    settings.read_atlas()  # one that cannot be used is not kept
    return write_settings(study.path, settings)


def read_changes(ratings: Ratings, progress: Progress) -> tuple[bool, LabLimits | None]:
    """Return whether the ratings have changed, and the limits if they can be read."""
    has_changed, limits = ratings.refresh(), None
    with suppress(BoldscopeError):  # opening the study has said so
        limits = read_limits(ratings.folder)
    return has_changed, limits if ratings.folder.is_there else None


def save_ratings(ratings: Ratings, progress: Progress) -> bool:
    """Save the user's changes, and return whether other windows had made any."""
    has_changed = ratings.refresh()
    ratings.save()
    return has_changed


def read_ahead(
    shown: Subject | None, inputs: Inputs, progress: Progress
) -> tuple[Subject | None, str]:
    """Return the run and its file's digest, or no run if it does not fit beside `shown`."""
    from ml_core.cohort.memory import can_read_ahead

    if not can_read_ahead(shown, inputs):
        return None, ""
    digest = sampled_digest(inputs)
    return tasks.read(inputs, progress, None), digest


def rated_digests(study: Study, ratings: Ratings, progress: Progress) -> dict[int, str]:
    """Return the present digest of each run that has a rating or a note, by its index."""
    inputs = {run.identity: run.inputs for run in study.runs}
    ratings.recover(lambda name: sampled_digest(inputs[name]) if name in inputs else "")
    rated = [i for i, run in enumerate(study.runs) if ratings.of(run.identity) != Rating()]
    return {
        i: sampled_digest(study.runs[i].inputs) for i in progress.each(rated, "Checking ratings")
    }


def run_on_all(
    study: Study,
    models: Sequence[str],
    priors: Mapping[str, float],
    settings: StudySettings,
    progress: Progress,
    on_outcomes: Callable[[Mapping[int, Outcome]], None],
) -> None:
    from ml_core.cohort.batch import process_study
    from ml_core.cohort.folder import claim_output_folder
    from ml_core.cohort.worker import request_for

    with _one_batch:
        progress.check()
        with suppress(OSError):  # claiming it says what is wrong
            private_folder(_CACHED)
        study, path = _stored_as(study, None)
        with claim_output_folder(path) as folder:
            request = request_for(models, priors, settings)
            process_study(study, request, folder.journal, progress, on_outcomes)


def recall(
    study: Study,
    folder: Path | None,
    models: Sequence[str],
    priors: Mapping[str, float],
    progress: Progress,
) -> tuple[dict[int, Outcome], bool]:
    """Return the outcomes that still hold, and whether an earlier version gave any."""
    study, path = _stored_as(study, folder)
    if folder is None and not path.exists():
        return {}, False
    from ml_core.cohort.journal import read_outcomes
    from ml_core.cohort.worker import request_for

    outcomes = read_outcomes(study, path, models, progress, priors=priors, earlier=bool(folder))
    if folder is not None and not outcomes:
        raise InputError(f"{folder} holds no results for this study’s files as they are now.")
    program = request_for([]).program
    return outcomes, any(outcome.program != program for outcome in outcomes.values())


def compare(
    study: Study,
    folder: Path | None,
    outcomes: Sequence[Outcome],
    limits: LabLimits,
    grades: Sequence[Grade | None],
    settings: StudySettings,
    atlas: Atlas,
    progress: Progress,
) -> tuple[Comparison, list[dict[Any, Any]]]:
    """Return the comparison of the runs, and the rows of the protocol table."""
    from ml_core.cohort.checks import protocol_table
    from ml_core.cohort.groups import compare_runs
    from ml_core.cohort.journal import JOURNAL_NAME, open_journal

    study, path = _stored_as(study, folder)
    key = "unreadable"  # opening the study has said so
    with suppress(BoldscopeError):
        key = settings.denoising_key()
    with open_journal(path) if (path / JOURNAL_NAME).exists() else nullcontext() as journal:
        comparison = compare_runs(study, outcomes, limits, grades, journal, atlas, key, progress)
    traits = {i: each.measures.traits for i, each in enumerate(outcomes) if each.measures.verdict}
    return comparison, protocol_table(study, traits).to_dict("records")


def export(
    study: Study, ratings: Ratings, folder: Path, settings: StudySettings, progress: Progress
) -> ExportSummary:
    from ml_core.cohort.export import export_study

    ratings.save()
    with _one_batch:
        return export_study(study, folder, settings, progress)


def export_ratings(study: Study, ratings: Ratings, path: Path, progress: Progress) -> None:
    from ml_core.cohort.tables import ratings_table
    from ml_core.io.tables.frames import write_table

    ratings.refresh()
    if ratings.problem:
        raise InputError(ratings.problem)
    digests = rated_digests(study, ratings, progress)
    rated = [
        (run, ratings.of(run.identity, digests.get(i, ""))) for i, run in enumerate(study.runs)
    ]
    write_table(ratings_table(rated), path, overwrite=True)


def export_results(
    outcomes: Sequence[tuple[StudyRun, Outcome]],
    models: Sequence[str],
    path: Path,
    progress: Progress,
) -> None:
    from ml_core.cohort.tables import results_table
    from ml_core.io.tables.frames import write_table

    write_table(results_table(outcomes, models), path, overwrite=True)


def export_quality(
    outcomes: Sequence[tuple[StudyRun, Outcome]], limits: LabLimits, path: Path, progress: Progress
) -> None:
    from ml_core.cohort.tables import quality_table
    from ml_core.io.tables.frames import write_table

    write_table(quality_table(outcomes, [], limits), path, overwrite=True)


def _stored_as(study: Study, folder: Path | None) -> tuple[Study, Path]:
    """Return the study as a batch's folder knows it. The cache's knows runs by a digest."""
    if folder is not None:
        return study, folder
    digests = (hashlib.sha256(os.fsencode(run.identity)).hexdigest()[:32] for run in study.runs)
    runs = tuple(replace(run, identity=name) for run, name in zip(study.runs, digests, strict=True))
    return replace(study, runs=runs), cache_folder() / _CACHED / private_name(study.path)
