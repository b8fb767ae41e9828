"""What a BIDS dataset's participants.tsv and sessions.tsv say about each person."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ml_core.findings import Finding, InputError, Topic, warning
from ml_core.io.access import reading
from ml_core.io.cohort.headings import KNOWN_COLUMNS, spelling_in
from ml_core.io.layouts.bids import read_json
from ml_core.io.layouts.sessions import SESSION_COLUMNS, session_dates, session_key
from ml_core.io.phenotypes import Phenotypes, decode_phenotypes, middle_age
from ml_core.io.tables.cells import read_columns
from ml_core.io.tables.dates import years_between
from ml_core.io.tables.numerals import decimal_marks


@dataclass(frozen=True)
class Participant:
    facts: Mapping[str, Any] = field(default_factory=dict)  # under the names in `PHENOTYPES`
    age_doubt: Finding | None = None  # an error if an age is listed and cannot be used
    findings: tuple[Finding, ...] = ()  # about the tables as a whole

    def updated(self, later: "Participant") -> "Participant":
        replaces_age = "age" in later.facts or later.age_doubt is not None
        facts = {k: v for k, v in self.facts.items() if k != "age" or not replaces_age}
        doubt = later.age_doubt if replaces_age else self.age_doubt
        return Participant({**facts, **later.facts}, doubt, self.findings + later.findings)


@dataclass(frozen=True)
class _Table:
    name: str
    phenotypes: Phenotypes
    rows: Mapping[str, list[int]]  # by label in lower case, with its `sub-` or `ses-` if written
    sessions: list[str] | None


def read_participant(roots: list[Path], subject: str, session: str | None) -> Participant:
    """Return what the lists in these datasets say. A visit's facts replace the person's."""
    found = _listed(roots, subject, session)
    try:
        age = _age_from_dates(roots, subject, session_key(session)) if session else None
    except InputError as cause:
        if found.age_doubt or found.facts.get("age") != _listed(roots, subject, None).facts.get(
            "age"
        ):
            return found  # the session has an age of its own
        message = f"The listed age may be that of another session, since {cause}"
        doubt = warning("session_dates_unreadable", message, Topic.AGE)
        return replace(found, age_doubt=doubt) if "age" in found.facts else found
    return found if age is None else replace(found, facts={**found.facts, "age": age})


def _listed(roots: list[Path], subject: str, session: str | None) -> Participant:
    found = Participant()
    for root in reversed(roots):
        table = _table(root / "participants.tsv", [root / "participants.json"], by_visit=False)
        found = found.updated(_entry(table, "sub-", subject, session))
    for root in reversed(roots) if session else ():
        path = root / f"sub-{subject}" / f"sub-{subject}_sessions.tsv"
        sidecars = [root / "participants.json", root / "sessions.json", path.with_suffix(".json")]
        table = _table(path, sidecars, by_visit=True)
        found = found.updated(_entry(table, "ses-", session or "", None))
    return found


def _age_from_dates(roots: list[Path], subject: str, session: str) -> float | None:
    """Count a session's age from the first dated session at which that same age is listed.

    Most datasets list one age for a person, which is that of their first visit.
    """
    dates = session_dates(roots, subject)
    if session not in dates:
        return None
    in_order = sorted(dates, key=dates.__getitem__)
    ages = {label: _listed(roots, subject, label).facts.get("age") for label in in_order}
    listed = (label for label, age in ages.items() if age and ages[session] in (age, None))
    if (first := next(listed, session)) == session:
        return None
    return round(float(ages[first] or 0) + years_between(dates[first], dates[session]), 1)


def _entry(table: _Table | None, prefix: str, label: str, session: str | None) -> Participant:
    if table is None:
        return Participant()
    label, decoded = label.casefold(), table.phenotypes
    # A spreadsheet drops the zeros of a bare 007.
    names = (prefix + label, label, label.lstrip("0") if label.isdigit() else label)
    rows = next((table.rows[name] for name in names if name in table.rows), [])
    if table.sessions and session:
        rows = [row for row in rows if table.sessions[row] == session.casefold()] or rows
    listed = [decoded.row(row) for row in rows]
    # A person who is listed twice keeps only what the rows agree on.
    values = {name: {row[name] for row in listed if name in row} for name in decoded.columns}
    facts = {name: min(each) for name, each in values.items() if len(each) == 1}
    doubt = next((decoded.age_doubts[row] for row in rows if row in decoded.age_doubts), None)
    if len(ages := values.get("age", ())) > 1:
        age, doubt = middle_age(min(ages), max(ages), table.name)
        facts |= {} if age is None else {"age": age}
    return Participant(facts, doubt, tuple(decoded.findings))


def _table(path: Path, sidecars: list[Path], *, by_visit: bool) -> _Table | None:
    if not os.path.lexists(path):
        return None
    files = (path, *filter(os.path.lexists, sidecars))
    stamps = []
    for file in files:
        with reading(file):
            stamps.append(((status := file.stat()).st_mtime_ns, status.st_size))
    return _read(files, by_visit, tuple(stamps))


@lru_cache(maxsize=8)  # a batch asks once for each person
def _read(files: tuple[Path, ...], by_visit: bool, stamps: object) -> _Table:
    path, *sidecars = files
    columns = read_columns(path, (*KNOWN_COLUMNS, *SESSION_COLUMNS))
    visit = next((name for name in SESSION_COLUMNS if name in columns), None)
    key = visit if by_visit else spelling_in(columns, "subject")
    if key is None or (columns[key] and not any(columns[key])):
        wanted = "session_id" if by_visit else "participant_id"
        raise InputError(f"{path.name} has no column {wanted}.")
    described = {name: about for file in sidecars for name, about in read_json(file).items()}
    decoded = decode_phenotypes(columns, path.name, decimal_marks(columns.values()), described)
    rows = defaultdict(list)
    for index, label in enumerate(columns[key]):
        rows[label.casefold()].append(index)
    sessions = list(map(session_key, columns[visit])) if visit else None
    return _Table(path.name, decoded, dict(rows), sessions)
