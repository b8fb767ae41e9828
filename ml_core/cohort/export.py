"""Takes a study to one derivatives dataset, with an inclusion table and a methods paragraph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ml_core.cohort import dataset
from ml_core.cohort.batch import KILLED, Counts, on_workers
from ml_core.cohort.checks import people_without_runs, study_checks
from ml_core.cohort.denoised import cached_atlas
from ml_core.cohort.export_run import (
    IMAGES,
    SIGNALS,
    Export,
    ExportTask,
    RunRecord,
    export_run,
    keep_refusal,
)
from ml_core.cohort.folder import OutputFolder, claim_output_folder
from ml_core.cohort.inclusion import Decision, decide, present_rating
from ml_core.cohort.limits import LabLimits, read_limits
from ml_core.cohort.methods import methods_text
from ml_core.cohort.ratings import Rating, Ratings
from ml_core.cohort.settings import StudySettings
from ml_core.cohort.signal_files import RELMAT, TIMESERIES
from ml_core.cohort.storage import private_name, study_folder
from ml_core.cohort.study import Study, StudyRun
from ml_core.findings import Finding, InputError, error, warning
from ml_core.progress import SILENT, Progress
from ml_core.regions import Atlas

INCLUSION, METHODS = "inclusion.tsv", "methods.md"
_NUMBERS = (
    "fd_mean",
    "censored_percent",
    "minutes_kept",
    "degrees_of_freedom",
    "tsnr",
    "tsnr_processed",
    "size_t",
)
_COLUMNS = (
    *("subject", "run", "group", "site", "included", "verdict", "rating", "reason", "note"),
    *(*_NUMBERS, "timeseries", "relmat"),
)


@dataclass(frozen=True)
class ExportSummary:
    counts: Counts
    included: int  # runs; 0 without signals
    findings: tuple[Finding, ...]


def export_study(
    study: Study,
    output: Path,
    settings: StudySettings,
    progress: Progress = SILENT,
    *,
    images: bool = True,
    signals: bool = True,
    interpolate: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
) -> ExportSummary:
    """Write the preprocessed `images`, the `signals`, or both. A run that fails does so alone.

    With signals, a run that is in MNI space already is not preprocessed again.
    """
    atlas = cached_atlas(settings, atlas_digest := settings.atlas_digest())
    lab, ratings = read_limits(study.path), Ratings(study.path)
    if signals and ratings.problem:
        raise InputError(ratings.problem)
    root, names = output.absolute(), dataset.names_in(study)
    dataset.refuse_foreign(root)
    export = Export(
        private_name(study.path),
        root,
        tuple(part for part, is_wanted in ((IMAGES, images), (SIGNALS, signals)) if is_wanted),
        settings,
        atlas_digest,
        interpolate,
    )
    counts, records = Counts(len(study.runs)), [RunRecord()] * len(study.runs)

    def task_at(index: int) -> ExportTask:
        inputs = replace(study.runs[index].inputs, slice_order=settings.preprocessing.slice_order)
        return ExportTask(inputs, names[index], _name_in(study, inputs.path), export)

    def take(ended: list[tuple[int, tuple[RunRecord, bool] | None]]) -> None:
        for index, result in ended:
            record, reused = result or (RunRecord(problem=KILLED), False)
            tables = {name: "" for name in record.files if name.endswith((TIMESERIES, RELMAT))}
            records[index] = replace(record, files=tables)
            counts.reused += reused
            counts.computed += not reused
            counts.failed += not record.key

    with claim_output_folder(root, (INCLUSION, METHODS)) as folder:
        dataset.describe(root)
        on_workers(study, export_run, task_at, take, counts, progress, scheduler, workers)
        refused = {index: record for index, record in enumerate(records) if record.is_refused}
        if refused and not any(record.files for record in records):
            raise InputError(f"These settings fit no run. {refused[min(refused)].problem}")
        for index, record in refused.items():
            keep_refusal(task_at(index), record)
        included = 0
        if signals:
            progress(1, "Writing the inclusion table")
            included = _write_summaries(study, records, ratings, lab, atlas, settings, folder)
    findings = (*study.findings, *atlas.findings, *_problems(study, records), *folder.findings)
    return ExportSummary(counts, included, findings)


def _write_summaries(
    study: Study,
    records: Sequence[RunRecord],
    ratings: Ratings,
    lab: LabLimits,
    atlas: Atlas,
    settings: StudySettings,
    folder: OutputFolder,
) -> int:
    """Write the inclusion table and the methods. Return the number of runs included."""
    ratings.refresh()
    found = study_checks(study, {i: record.measures.traits for i, record in enumerate(records)})
    rows, decided = [], []
    for index, (run, record) in enumerate(zip(study.runs, records, strict=True)):
        rating = present_rating(ratings, run)
        decision = decide(
            record.measures,
            lab,
            rating.grade,
            found.get(index, ()),
            denoised=record.denoised,
            problem=record.problem,
        )
        decided.append((run, record, decision))
        rows.append(_row(run, record, rating, decision, lab))
    absent = people_without_runs(study)
    reason = "This participant has no BOLD run."
    rows += [{"subject": subject, "included": "no", "reason": reason} for subject in absent]
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).round(4)
    folder.write_table(INCLUSION, table.astype({"size_t": "Int64", "degrees_of_freedom": "Int64"}))
    folder.write_text(METHODS, methods_text(decided, len(absent), atlas, settings.strategy, lab))
    return sum(decision.included for *_, decision in decided)


def _row(
    run: StudyRun, record: RunRecord, rating: Rating, decision: Decision, lab: LabLimits
) -> dict[str, object]:
    words = {
        "subject": run.subject,
        "run": run.name,
        "group": run.group,
        "site": run.site,
        "included": "yes" if decision.included else "no",
        "verdict": record.measures.verdict_for(lab),
        "rating": rating.grade.value if rating.grade else "",
        "reason": decision.reason,
        "note": " ".join(rating.note.split()),
        **{"relmat" if name.endswith(RELMAT) else "timeseries": name for name in record.files},
    }
    numbers = {**record.measures.checks, **record.denoised}
    return {**numbers, **{column: word for column, word in words.items() if word}}


def _problems(study: Study, records: Sequence[RunRecord]) -> Iterator[Finding]:
    for run, record in zip(study.runs, records, strict=True):
        if not record.key:
            yield error("run_failed", f"{run.name} failed: {record.problem}")
        elif record.problem:
            yield warning("no_signals", f"{run.name} is excluded: {record.problem}")
        elif record.measures.checks.get("registration_failed"):
            yield warning("registration_failed", f"{run.name}: {record.measures.warnings}")


def _name_in(study: Study, path: Path) -> str:
    """Return the path within the study, or the bare name of a file that lies elsewhere."""
    folder = study_folder(study.path)
    return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name
