"""A batch's memory: each run's outcome as soon as it is known, and the files that it wrote."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from ml_core.cohort.fingerprint import fingerprint
from ml_core.cohort.outcome import Outcome
from ml_core.cohort.study import Study
from ml_core.findings import InputError
from ml_core.models.registry import model_version
from ml_core.progress import SILENT, Progress

FORMAT_VERSION = 1
JOURNAL_NAME = "journal.sqlite"

_SCHEMA = f"""
BEGIN;
CREATE TABLE outcomes (identity TEXT PRIMARY KEY, outcome TEXT NOT NULL);
CREATE TABLE written (sha256 TEXT PRIMARY KEY);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def outcome(self, identity: str) -> Outcome:
        """An empty one for a run that it has not seen."""
        query = "SELECT outcome FROM outcomes WHERE identity = ?"
        row = self._database.execute(query, (identity,)).fetchone()
        return Outcome.from_json(json.loads(row[0])) if row else Outcome()

    def record(self, outcomes: Iterable[tuple[str, Outcome]]) -> None:
        rows = [(identity, json.dumps(asdict(outcome))) for identity, outcome in outcomes]
        with self._database:
            self._database.executemany("REPLACE INTO outcomes VALUES (?, ?)", rows)

    def wrote(self, sha256: str) -> bool:
        query = "SELECT 1 FROM written WHERE sha256 = ?"
        return self._database.execute(query, (sha256,)).fetchone() is not None

    def record_written(self, sha256: str) -> None:
        with self._database:
            self._database.execute("REPLACE INTO written VALUES (?)", (sha256,))


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    path = folder / JOURNAL_NAME
    try:
        with closing(sqlite3.connect(path)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError(f"{folder} holds a newer boldscope's batch: update to use it.")
            if version == 0:
                if database.execute("SELECT 1 FROM sqlite_master").fetchone():
                    raise InputError(f"{path} is another program's: choose another folder.")
                database.executescript(_SCHEMA)
            yield Journal(database)
    except sqlite3.OperationalError as error:
        raise InputError(f"{path} could not be used: {error}.") from error
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged: choose another folder to start again.") from error


def read_outcomes(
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
