"""Measures and classifies every run of a study on Dask, resuming where a batch stopped."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypeVar

import pandas as pd
from distributed import Client

import ml_core
from ml_core.cohort import cluster, tables
from ml_core.cohort.folder import (
    QC_FC,
    QUALITY,
    RESULTS,
    SUMMARY,
    OutputFolder,
    claim_output_folder,
)
from ml_core.cohort.groups import compare_runs
from ml_core.cohort.inclusion import present_rating
from ml_core.cohort.journal import Journal
from ml_core.cohort.limits import LabLimits, read_limits
from ml_core.cohort.memory import memory_for_worker
from ml_core.cohort.outcome import Outcome, Request
from ml_core.cohort.qc_fc import QcFc
from ml_core.cohort.ratings import Ratings
from ml_core.cohort.scheduling import Feeder
from ml_core.cohort.settings import read_settings
from ml_core.cohort.study import Study, StudyRun
from ml_core.cohort.worker import Task, failed, process_run, request_for, request_of
from ml_core.findings import Finding
from ml_core.models.registry import MODELS
from ml_core.models.result import Status
from ml_core.progress import SILENT, Progress
from ml_core.regions import Atlas

FORMAT_VERSION = 2  # of run.json and the tables, which are written but never read
KILLED = "The worker died each time it took this run: it crashed or ran out of memory."
SETTLED_SECONDS = 3.0  # of work, before its pace says anything about the time left

T = TypeVar("T")
V = TypeVar("V")
Listener = Callable[[Mapping[int, Outcome]], object]


@dataclass
class Counts:
    """Numbers of runs. Each is either computed or reused; the failed are among the computed."""

    subjects: int
    computed: int = 0
    reused: int = 0
    failed: int = 0

    def __str__(self) -> str:
        return f"{self.computed:,} computed, {self.reused:,} reused, {self.failed:,} failed"


@dataclass(frozen=True)
class Summary:
    counts: Counts
    findings: tuple[Finding, ...]
    qc_fc: QcFc | None


def run_batch(
    study: Study,
    output: Path,
    models: Sequence[str] = tuple(MODELS),
    progress: Progress = SILENT,
    *,
    priors: Mapping[str, float] | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    on_outcomes: Listener = lambda outcomes: None,
) -> Summary:
    """Write the tables and run.json. With no models, only quality is measured."""
    models = tuple(dict.fromkeys(m if m in MODELS else str(Path(m).absolute()) for m in models))
    request, lab = request_for(models, priors, read_settings(study.path)), read_limits(study.path)
    atlas = request.settings.read_atlas()
    with claim_output_folder(output) as folder:
        counts = process_study(
            study, request, folder.journal, progress, on_outcomes, scheduler, workers
        )
        progress(1, "Writing the results")
        motion = _write(study, request, lab, atlas, counts, folder)
    return Summary(counts, (*study.findings, *folder.findings), motion)


def process_study(
    study: Study,
    request: Request,
    journal: Journal,
    progress: Progress,
    on_outcomes: Listener,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Counts:
    """Bring the journal up to date. `on_outcomes` gets each run's, by its index."""

    def task_at(index: int) -> Task:
        run = study.runs[index]
        return Task(run.inputs, request_of(run, request), journal.outcome(run.identity))

    counts, models = Counts(len(study.runs)), list(request.versions)

    def take(ended: list[tuple[int, tuple[Outcome, bool] | None]]) -> None:
        outcomes, fresh = {}, []
        for index, processed in ended:
            outcome, reused = processed or (failed(Outcome(), models, KILLED), False)
            outcomes[index] = replace(outcome, edges=b"")
            if not reused:
                fresh.append((study.runs[index].identity, outcome))
                statuses = (outcome.answers[model].status for model in models)
                counts.failed += bool(outcome.failure) or Status.FAILED in statuses
        journal.record(fresh)
        counts.computed += len(fresh)
        counts.reused += len(outcomes) - len(fresh)
        on_outcomes(outcomes)

    on_workers(study, process_run, task_at, take, counts, progress, scheduler, workers)
    return counts


def on_workers(
    study: Study,
    work: Callable[[T], V],
    task_at: Callable[[int], T],
    take: Callable[[list[tuple[int, V | None]]], object],
    counts: Counts,
    progress: Progress,
    scheduler: str | None,
    workers: int | None,
) -> None:
    """Do `work` on each run's task, and give `take` what has ended, by index.

    None is a task that kills its worker. `take` keeps `counts`, from which progress is reported.
    """
    pace = TimeEstimate()
    progress(0, "Starting the workers")
    with _connect(study, scheduler, workers) as client:
        feeder = Feeder(client, work, task_at, len(study.runs))
        for ended in feeder:
            if ended:
                take(ended)
            left = pace.time_left(counts, time.monotonic())
            state = [_so_far(counts), left if feeder.threads else "waiting for workers"]
            done = counts.computed + counts.reused
            progress(done / counts.subjects, ", ".join(filter(None, state)))


def _connect(
    study: Study, scheduler: str | None, workers: int | None
) -> AbstractContextManager[Client]:
    if scheduler is not None:
        return cluster.remote_client(scheduler)
    if not workers:
        memory = memory_for_worker(run.inputs for run in study.runs)
        workers = cluster.local_worker_count(len(study.runs), memory)
    return cluster.local_client(workers)


class TimeEstimate:
    """Estimates the time left from the runs after the first, which waited for the models."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None  # a time, and the count computed by then

    def time_left(self, counts: Counts, now: float) -> str:
        left = counts.subjects - counts.computed - counts.reused
        if not counts.computed or not left:
            return ""
        since, before = self._first = self._first or (now, counts.computed)
        if counts.computed == before or now - since < SETTLED_SECONDS:
            return ""
        seconds = left * (now - since) / (counts.computed - before)
        if seconds < 90:
            return f"about {max(1, round(seconds))} s left"
        minutes = seconds / 60
        return (
            f"about {minutes:.0f} min left" if minutes < 90 else f"about {minutes / 60:.1f} h left"
        )


def _so_far(counts: Counts) -> str:
    done = f"{counts.computed + counts.reused:,} of {counts.subjects:,} done"
    return f"{done}, {counts.failed:,} failed" if counts.failed else done


def _write(
    study: Study,
    request: Request,
    lab: LabLimits,
    atlas: Atlas,
    counts: Counts,
    folder: OutputFolder,
) -> QcFc | None:
    def outcomes() -> Iterator[tuple[StudyRun, Outcome]]:
        return ((run, folder.journal.outcome(run.identity)) for run in study.runs)

    if models := list(request.versions):
        folder.write_table(RESULTS, tables.results_table(outcomes(), models))
    folder.write_table(QUALITY, tables.quality_table(outcomes(), models, lab))
    known = [replace(outcome, answers={}) for _, outcome in outcomes()]
    ratings = Ratings(study.path)
    grades = [present_rating(ratings, run).grade for run in study.runs]
    found = compare_runs(
        study, known, lab, grades, folder.journal, atlas, request.denoising
    ).results
    if motion := found.qc_fc if found else None:
        folder.write_table(QC_FC, pd.DataFrame(motion.columns()))
    else:
        folder.withdraw(QC_FC)
    summary = {
        "format_version": FORMAT_VERSION,
        "program_version": ml_core.__version__,
        **asdict(counts),
        "models": request.versions,
        "findings": [asdict(finding) for finding in study.findings],
        "priors": request.model_priors,
        "limits": {name: asdict(limits) for name, limits in lab.items()},
        "qc_fc": motion and motion.to_json(),
    }
    folder.write_json(SUMMARY, summary)
    return motion
