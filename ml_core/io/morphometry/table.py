"""Tables with a row of brain measures for each person or visit."""

from collections import Counter
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from ml_core.arrays import Floats
from ml_core.findings import Finding, InputError, warning
from ml_core.io.access import reading
from ml_core.io.morphometry.names import FAILED_QC, SPELLINGS, measure_name
from ml_core.io.tables.cells import column_key
from ml_core.io.tables.frames import numbers, read_table
from ml_core.values import Morphometry, Sex

# Each in order of preference. FreeSurfer's table scripts head the ids with the table's kind.
_PERSON = (
    "subject", "participant_id", "subject_id", "subjid", "sub_id", "ptid", "id", "rid", "name",
    "measure:volume",
    *(f"{side}.aparc.{kind}" for side in ("lh", "rh") for kind in ("thickness", "volume", "area")),
)  # fmt: skip
_VISIT = ("viscode2", "viscode", "visit", "session", "session_id")
_SCAN = ("scan", "mri_id", "imageuid")
_SEX = ("sex", "m/f", "ptgender", "gender")
_SEXES: dict[str, Sex] = {"f": "F", "female": "F", "m": "M", "male": "M"}
_QUALITY = "overallqc"


def read_measure_table(path: Path) -> pd.DataFrame:
    table = read_table(path, (*_PERSON, *_VISIT, *_SCAN, *_SEX, "age", *SPELLINGS))
    if not any(map(measure_name, table.columns)):
        raise InputError(f"{path} has no column of brain measures, like Left-Hippocampus or nWBV.")
    if table.empty:
        raise InputError(f"{path} has headings but no rows.")
    return table


def cached_measure_table(path: Path) -> pd.DataFrame:
    """`read_measure_table`, once for a batch that opens row after row. Not to be changed."""
    with reading(path):
        status = path.stat()
    return _table_as_of(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1)
def _table_as_of(path: Path, modified: int, size: int) -> pd.DataFrame:
    return read_measure_table(path)


def other_person_in(table: pd.DataFrame, row: int) -> str | None:
    """Someone else whom this row names, as when differently sorted tables were pasted together."""
    people = _people(table)
    others = {person for person in people if person and not person.isdigit()} - {people[row]}
    ids = (_text(table.iloc[[row]], (column,))[0] for column in _PERSON)
    named = (cell for cell in ids if cell != people[row])
    return next((cell for cell in named if {cell, cell.rpartition("_MR")[0]} & others), None)


def row_names(table: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """A unique label for each row, and the ids that each answers to."""
    people = _people(table)
    counts = Counter(people)
    labels = [
        f"{person} {visit}".strip() if counts[person] > 1 else person
        for person, visit in zip(people, _text(table, _VISIT + _SCAN), strict=True)
    ]
    counts = Counter(labels)
    labels = [
        label if label and counts[label] == 1 else f"{label} (row {number})".strip()
        for number, label in enumerate(labels, 1)
    ]
    return labels, [list(ids) for ids in zip(people, _text(table, _SCAN), strict=True)]


def visits_of(table: pd.DataFrame) -> list[str]:
    """Each row's time point; empty where the table names none."""
    return _text(table, _VISIT)


def row_measures(table: pd.DataFrame, path: Path) -> list[Morphometry]:
    measures, conflicts = _measure_columns(table, path)
    # ADNI's AGE is the age at baseline.
    ages = _numbers(table, "age", path) + np.nan_to_num(_numbers(table, "years_bl", path))
    rows = zip(_people(table), ages, _text(table, _SEX), _text(table, (_QUALITY,)), strict=True)
    return [
        Morphometry(
            name=person or path.stem,
            measures={name: float(v[row]) for name, v in measures.items() if np.isfinite(v[row])},
            age=float(age) if age >= 0 else None,
            sex=_SEXES.get(sex.casefold()),
            findings=_doubts(quality, conflicts.get(row)),
        )
        for row, (person, age, sex, quality) in enumerate(rows)
    ]


def _measure_columns(table: pd.DataFrame, path: Path) -> tuple[dict[str, Floats], dict[int, str]]:
    """Each measure's values, and by row a column that disagrees with an earlier one."""
    measures: dict[str, Floats] = {}
    conflicts: dict[int, str] = {}
    for column in table.columns:
        if (name := measure_name(column)) is None:
            continue
        values = numbers(table, column, path)
        values[values < 0] = np.nan  # ADNI marks missing values with -1 and -4
        earlier = measures.get(name, values)
        differing = np.flatnonzero(np.abs(values - earlier) > 0.01 * earlier)
        conflicts |= dict.fromkeys(differing.tolist(), column)
        measures[name] = np.where(np.isnan(earlier), values, earlier)
    return measures, conflicts


def _doubts(quality: str, conflict: str | None) -> tuple[Finding, ...]:
    doubts = []
    if quality.casefold() == "fail":
        doubts.append(warning(FAILED_QC, "The table rates this segmentation Fail."))
    if conflict:
        message = f"Column {conflict} disagrees with an earlier one of that measure, which is used."
        doubts.append(warning("morphometry_conflict", message))
    return tuple(doubts)


def _people(table: pd.DataFrame) -> list[str]:
    # asegstats2table lists subjects as they were typed, which may end in a slash.
    return [person.rstrip("/") for person in _text(table, _PERSON)]


def _find(table: pd.DataFrame, candidates: tuple[str, ...]) -> str | None:
    present = {column_key(column): column for column in table.columns}
    return next((present[key] for key in map(column_key, candidates) if key in present), None)


def _text(table: pd.DataFrame, candidates: tuple[str, ...]) -> list[str]:
    column = _find(table, candidates)
    cells = table[column] if column else [""] * len(table)
    return ["" if pd.isna(cell) else str(cell) for cell in cells]


def _numbers(table: pd.DataFrame, name: str, path: Path) -> Floats:
    column = _find(table, (name,))
    return numbers(table, column, path) if column else np.full(len(table), np.nan)
