"""A batch's memory: each run's outcome as soon as it is known, and the files that it wrote."""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from ml_core.cohort.fingerprint import fingerprint_of, fingerprints_0_1
from ml_core.cohort.outcome import Outcome
from ml_core.cohort.study import Study
from ml_core.cohort.worker import request_for, request_of
from ml_core.findings import BoldscopeError, InputError
from ml_core.formats import refuse_newer, version_of
from ml_core.io.companions.search import find_companions
from ml_core.locks import has_locks
from ml_core.progress import SILENT, Progress

FORMAT_VERSION = version_of("journal")
JOURNAL_NAME = "journal.sqlite"

# Version 1 had no edges.
_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS outcomes (identity TEXT PRIMARY KEY, outcome TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS edges (identity TEXT PRIMARY KEY, fingerprint TEXT, edges BLOB);
CREATE TABLE IF NOT EXISTS written (sha256 TEXT PRIMARY KEY);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Journal:
    def __init__(self, database: sqlite3.Connection, *, has_edges: bool) -> None:
        self._database = database
        self._has_edges = has_edges

    def outcome(self, identity: str) -> Outcome:
        """Return the run's outcome, which is empty for a run that it has not seen."""
        query = "SELECT outcome FROM outcomes WHERE identity = ?"
        row = self._database.execute(query, (identity,)).fetchone()
        return Outcome.from_json(json.loads(row[0])) if row else Outcome()

    def record(self, outcomes: Sequence[tuple[str, Outcome]]) -> None:
        rows = [(identity, json.dumps(outcome.to_json())) for identity, outcome in outcomes]
        edges = [(name, _source(each), each.edges) for name, each in outcomes if each.edges]
        with self._database:
            self._database.executemany("REPLACE INTO outcomes VALUES (?, ?)", rows)
            self._database.executemany("REPLACE INTO edges VALUES (?, ?, ?)", edges)

    def edges(self, identity: str, outcome: Outcome) -> bytes:
        """Return the `packed_edges` that belong to this outcome. Empty if there are none."""
        query = "SELECT edges FROM edges WHERE identity = ? AND fingerprint = ?"
        keys = identity, _source(outcome)
        row = self._database.execute(query, keys).fetchone() if self._has_edges else None
        return row[0] if row else b""

    def wrote(self, sha256: str) -> bool:
        query = "SELECT 1 FROM written WHERE sha256 = ?"
        return self._database.execute(query, (sha256,)).fetchone() is not None

    def record_written(self, sha256: str) -> None:
        with self._database:
            self._database.execute("REPLACE INTO written VALUES (?)", (sha256,))


def _source(outcome: Outcome) -> str:
    return f"{outcome.program} {outcome.fingerprint}{outcome.denoised.key}"


@contextmanager
def open_journal(folder: Path, *, writing: bool = False) -> Iterator[Journal]:
    """Open a folder's journal. Only `writing` makes one, or migrates an earlier version's."""
    path = folder / JOURNAL_NAME
    if not writing and not path.is_file():
        raise InputError(f"{folder} is not the output folder of a batch.")
    # A reader on another node may not see the writer's lock, and must not undo what it is writing.
    options = "mode=rwc" if writing else "mode=ro"
    if not has_locks(folder):  # a writer has claimed the folder in any case
        options += "&nolock=1" if writing else "&immutable=1"
    address = f"file:{quote(os.fsencode(path), safe='')}?{options}"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            refuse_newer("journal", version, path)
            if version == 0 and database.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise InputError(f"{path} is another program's: choose another folder.")
            if version == 0 or (writing and version < FORMAT_VERSION):
                database.executescript(_SCHEMA)
            yield Journal(database, has_edges=writing or version != 1)
    except sqlite3.OperationalError as error:
        raise InputError(f"{path} could not be used: {error}.") from error
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged: choose another folder to start again.") from error


def read_outcomes(
    study: Study,
    folder: Path,
    models: Sequence[str],
    progress: Progress = SILENT,
    *,
    priors: Mapping[str, float] | None = None,
    earlier: bool = False,
) -> dict[int, Outcome]:
    """Return the stored outcomes by index. A run whose files have changed or gone is left out.

    So is an outcome of another version of the program, unless `earlier` asks for it as it was.
    """
    with open_journal(folder) as journal:
        stored = [journal.outcome(run.identity) for run in study.runs]
    readable: list[str] = []
    for model in models:
        with suppress(BoldscopeError):
            readable += request_for([model]).versions
    request, outcomes = request_for(readable, priors), {}
    for index in progress.each(range(len(stored)), "Checking the stored results"):
        known = stored[index]
        is_current = known.program == request.program
        if not known.fingerprint or not (is_current or earlier):
            continue
        with suppress(BoldscopeError):
            inputs = study.runs[index].inputs
            found, findings = find_companions(inputs)
            digests = {fingerprint_of(found, findings)}
            if not is_current:  # it may not have looked for further companions
                digests |= {fingerprint_of(replace(found, companions=()), findings)}
            if known.fingerprint in (digests if known.program else fingerprints_0_1(inputs)):
                if is_current:
                    known = request_of(study.runs[index], request).reusable(
                        known, known.fingerprint
                    )
                answers = {m: known.answers[m] for m in readable if m in known.answers}
                outcomes[index] = replace(known, answers=answers)
    return outcomes
