"""What a BIDS dataset's participants.tsv and sessions.tsv say about each person."""

import os
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from ml_core.findings import InputError
from ml_core.io.access import reading
from ml_core.io.cohort.headings import KNOWN_COLUMNS, SPELLINGS, spelling_in
from ml_core.io.layouts.bids import read_json
from ml_core.io.phenotypes import (
    DIAGNOSIS_CODES,
    OLDEST_AGE,
    SEX_CODES,
    SUBTYPE_CODES,
    code_of,
    sex_of,
)
from ml_core.io.tables.cells import column_key, read_columns
from ml_core.io.tables.numerals import decimal_marks, is_number, parse_numbers

Facts = Mapping[str, str]

_PER_YEAR = {"year": 1.0, "month": 12.0, "week": 52.1775, "day": 365.25}
_FACTS = ("age", "sex", "site", "diagnosis", "subtype", "mmse", "cdr")
_NUMBERS = ("age", "mmse", "cdr")


def read_phenotypes(roots: list[Path], subject: str, session: str | None) -> Facts:
    """A person's facts under the cohort's column names. A visit's replace the person's."""
    facts: dict[str, str] = {}
    for root in reversed(roots):
        facts |= _rows(root / "participants.tsv", "sub-").get(subject, {})
    for root in reversed(roots) if session else ():
        sessions = root / f"sub-{subject}" / f"sub-{subject}_sessions.tsv"
        facts |= _rows(sessions, "ses-").get(session or "", {})
    return facts


def _rows(path: Path, prefix: str) -> Mapping[str, Facts]:
    if not os.path.lexists(path):
        return {}
    with reading(path):
        files = filter(Path.exists, [path.with_suffix(".json")])
        stamps = [(s.st_mtime_ns, s.st_size) for s in map(Path.stat, (path, *files))]
    return _read(path, prefix, tuple(stamps))


@lru_cache(maxsize=8)  # a batch asks once for each person
def _read(path: Path, prefix: str, stamps: object) -> Mapping[str, Facts]:
    columns = read_columns(path, (*KNOWN_COLUMNS, "session_id"))
    key = "session_id" if prefix == "ses-" else spelling_in(columns, "subject")
    if key not in columns:
        raise InputError(f"{path.name} has no column {key or SPELLINGS['subject'][1]}.")
    sidecar = path.with_suffix(".json")
    described = (
        {column_key(k): v for k, v in read_json(sidecar).items()} if sidecar.exists() else {}
    )
    facts = {}
    for name in _FACTS:
        if spelling := spelling_in(columns, name):
            about = described.get(column_key(spelling))
            about = about if isinstance(about, dict) else {}
            if name in _NUMBERS:
                facts[name] = _numbers(name, columns[spelling], about, path)
            else:
                codes = _codes(name, about, "dx_group" in columns)
                facts[name] = [codes.get(code_of(cell), cell) for cell in columns[spelling]]
    rows = defaultdict(list)
    for index, label in enumerate(columns[key]):
        rows[label.removeprefix(prefix)].append(index)
    # A person who is listed twice keeps only what both rows agree on.
    return {
        label: {
            name: cells[indices[0]]
            for name, cells in facts.items()
            if len({cells[index] for index in indices}) == 1 and cells[indices[0]]
        }
        for label, indices in rows.items()
    }


def _codes(name: str, about: Mapping[str, object], is_abide: bool) -> Mapping[str, str]:
    levels = about.get("Levels")
    if isinstance(levels, dict):
        meanings = {
            code_of(code): str(level.get("Description") if isinstance(level, dict) else level)
            for code, level in levels.items()
        }
        return {
            code: meaning
            for code, meaning in meanings.items()
            if (sex_of(meaning) if name == "sex" else code.isdigit())
        }
    abide = {"sex": SEX_CODES, "diagnosis": DIAGNOSIS_CODES, "subtype": SUBTYPE_CODES}
    return abide.get(name, {}) if is_abide else {}


def _numbers(name: str, cells: list[str], about: Mapping[str, object], path: Path) -> list[str]:
    """BIDS caps ages at `89+`. A range such as `20-25` is no age, and is left out."""
    cells = [cell.removesuffix("+") if is_number(cell.removesuffix("+")) else "" for cell in cells]
    values = parse_numbers(cells, decimal_marks([cells]), f"column {name} of {path.name}")
    if name == "age":
        values /= _PER_YEAR.get(str(about.get("Units")).lower().removesuffix("s"), 1.0)
    return [f"{value:.6g}" if 0 <= value <= OLDEST_AGE else "" for value in values]
