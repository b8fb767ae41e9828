"""A study's background tasks. Each imports what it needs, off the UI thread."""

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from app.state import tasks
from ml_core.cohort.outcome import Outcome
from ml_core.cohort.ratings import Rating, Ratings
from ml_core.cohort.study import Study, StudyRun, private_name, read_study
from ml_core.files import cache_folder
from ml_core.findings import InputError
from ml_core.progress import Progress
from ml_core.subject import Subject
from ml_core.values import Inputs

_one_batch = threading.Lock()  # a stopped batch takes a moment to let go of its folder


def read(path: Path, progress: Progress) -> tuple[Study, Ratings]:
    study = read_study(path)
    return study, Ratings(study.path)


def digest_of(inputs: Inputs) -> str:
    from ml_core.cohort.fingerprint import sampled_digest

    return sampled_digest(inputs)


def read_ahead(
    shown: Subject | None, inputs: Inputs, progress: Progress
) -> tuple[Subject | None, str]:
    """The run and its file's digest. No run, if it would not fit in memory beside `shown`."""
    from ml_core.cohort.memory import can_read_ahead

    if not can_read_ahead(shown, inputs):
        return None, ""
    digest = digest_of(inputs)
    return tasks.read(inputs, progress, None), digest


def rated_digests(study: Study, progress: Progress) -> dict[int, str]:
    """By index, the present digest of each run that has a rating or a note."""
    ratings = Ratings(study.path)
    rated = [i for i, run in enumerate(study.runs) if ratings.of(run.identity) != Rating()]
    return {i: digest_of(study.runs[i].inputs) for i in progress.each(rated, "Checking ratings")}


def run_on_all(
    study: Study,
    models: Sequence[str],
    progress: Progress,
    on_outcomes: Callable[[Mapping[int, Outcome]], None],
) -> None:
    from ml_core.cohort.batch import run_batch

    with _one_batch:
        progress.check()
        run_batch(study, _batch_folder(study), models, progress, on_outcomes=on_outcomes)


def recall(
    study: Study, folder: Path | None, models: Sequence[str], progress: Progress
) -> dict[int, Outcome]:
    if folder is None and not _batch_folder(study).exists():
        return {}
    from ml_core.cohort import journal

    outcomes = journal.read_outcomes(study, folder or _batch_folder(study), models, progress)
    if folder is not None and not outcomes:
        raise InputError(f"{folder} holds no results for this study’s files as they are now.")
    return outcomes


def export_ratings(study: Study, path: Path, progress: Progress) -> None:
    from ml_core.cohort.tables import ratings_table
    from ml_core.io.tables.frames import write_table

    ratings = Ratings(study.path)
    if ratings.problem:
        raise InputError(ratings.problem)
    digests = rated_digests(study, progress)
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


def _batch_folder(study: Study) -> Path:
    return cache_folder() / "studies" / private_name(study.path)
