"""Reads back what a batch found, as far as it still holds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ml_core.cohort.fingerprint import fingerprint
from ml_core.cohort.journal import JOURNAL_NAME, open_journal
from ml_core.cohort.outcome import Outcome
from ml_core.cohort.study import Study
from ml_core.findings import InputError
from ml_core.models.registry import model_version
from ml_core.progress import SILENT, Progress


def recall(
    study: Study, folder: Path, models: Sequence[str], progress: Progress = SILENT
) -> dict[int, Outcome]:
    """By the run's index. A run whose files have changed or gone is left out."""
    if not (folder / JOURNAL_NAME).is_file():
        raise InputError(f"{folder} is not the output folder of a batch.")
    with open_journal(folder) as journal:
        stored = [journal.outcome(run.identity) for run in study.runs]
    versions = {}
    for model in models:
        with suppress(InputError):
            versions[model] = model_version(model)
    outcomes = {}
    for index in progress.each(range(len(stored)), "Checking the stored results"):
        known = stored[index]
        with suppress(InputError):
            if known.answers and fingerprint(study.runs[index].inputs) == known.fingerprint:
                answers = known.still_valid(known.fingerprint, versions).answers
                outcomes[index] = replace(
                    known, answers={model: answers[model] for model in versions if model in answers}
                )
    return outcomes
