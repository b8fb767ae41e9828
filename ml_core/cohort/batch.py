"""Classifies every run of a study on Dask, and resumes where an earlier batch stopped."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

from distributed import Client

import ml_core
from ml_core.cohort import cluster, tables
from ml_core.cohort.folder import QUALITY, RESULTS, SUMMARY, OutputFolder, claim_output_folder
from ml_core.cohort.journal import Journal
from ml_core.cohort.memory import memory_for_worker
from ml_core.cohort.outcome import Outcome
from ml_core.cohort.scheduling import Feeder
from ml_core.cohort.study import Study, StudyRun
from ml_core.cohort.worker import Task, failed, process_run
from ml_core.findings import Finding
from ml_core.models.registry import MODELS, model_version
from ml_core.models.result import Status
from ml_core.progress import SILENT, Progress

FORMAT_VERSION = 1
KILLED = "The worker died each time it took this run: it crashed or ran out of memory."
SETTLED_SECONDS = 3.0  # of work, before its pace says anything about the time left

Listener = Callable[[Mapping[int, Outcome]], object]


@dataclass
class Counts:
    """Runs. Each is either computed or reused; the failed are among the computed."""

    subjects: int
    computed: int = 0
    reused: int = 0
    failed: int = 0


@dataclass(frozen=True)
class Summary:
    counts: Counts
    findings: tuple[Finding, ...]


def run_batch(
    study: Study,
    output: Path,
    models: Sequence[str] = tuple(MODELS),
    progress: Progress = SILENT,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    on_outcomes: Listener = lambda outcomes: None,
) -> Summary:
    """Write results.csv, quality.csv and run.json. `on_outcomes` gets each run's, by its index."""
    models = tuple(dict.fromkeys(m if m in MODELS else str(Path(m).absolute()) for m in models))
    versions = {model: model_version(model) for model in models}
    with claim_output_folder(output) as folder:
        progress(0, "Starting the workers")
        with _connect(study, scheduler, workers) as client:
            counts = _examine_all(study, versions, client, folder.journal, progress, on_outcomes)
        progress(1, "Writing the results")
        _write(study, versions, counts, folder)
    return Summary(counts, (*study.findings, *folder.findings))


def _connect(
    study: Study, scheduler: str | None, workers: int | None
) -> AbstractContextManager[Client]:
    if scheduler is not None:
        return cluster.remote_client(scheduler)
    if not workers:
        memory = memory_for_worker(run.inputs for run in study.runs)
        workers = cluster.local_worker_count(len(study.runs), memory)
    return cluster.local_client(workers)


def _examine_all(
    study: Study,
    versions: Mapping[str, str],
    client: Client,
    journal: Journal,
    progress: Progress,
    on_outcomes: Listener,
) -> Counts:
    def task_at(index: int) -> Task:
        run = study.runs[index]
        return Task(run.inputs, versions, journal.outcome(run.identity))

    counts, pace = Counts(len(study.runs)), TimeEstimate()
    feeder = Feeder(client, process_run, task_at, len(study.runs))
    for ended in feeder:
        outcomes, fresh = {}, []
        for index, examined in ended:
            outcome, reused = examined or (failed(Outcome(), list(versions), KILLED), False)
            outcomes[index] = outcome
            counts.failed += any(outcome.answers[m].status is Status.FAILED for m in versions)
            if not reused:
                fresh.append((study.runs[index].identity, outcome))
        if outcomes:
            journal.record(fresh)
            counts.computed += len(fresh)
            counts.reused += len(outcomes) - len(fresh)
            on_outcomes(outcomes)
        done = counts.computed + counts.reused
        state = (
            pace.time_left(counts, time.monotonic()) if feeder.threads else "waiting for workers"
        )
        progress(done / counts.subjects, ", ".join(filter(None, [_so_far(counts), state])))
    return counts


class TimeEstimate:
    """Judged from the runs computed after the first, which also waited for the models to load."""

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


def _write(study: Study, versions: Mapping[str, str], counts: Counts, folder: OutputFolder) -> None:
    def outcomes() -> Iterator[tuple[StudyRun, Outcome]]:
        return ((run, folder.journal.outcome(run.identity)) for run in study.runs)

    folder.write_table(RESULTS, tables.results_table(outcomes(), list(versions)))
    folder.write_table(QUALITY, tables.quality_table(outcomes(), list(versions)))
    about = {"format_version": FORMAT_VERSION, "program_version": ml_core.__version__}
    findings = [asdict(finding) for finding in study.findings]
    folder.write_json(SUMMARY, about | asdict(counts) | {"models": versions, "findings": findings})
