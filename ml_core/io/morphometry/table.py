"""Tables with a row of brain measures for each person or visit."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from ml_core.arrays import Floats
from ml_core.findings import Finding, InputError, Topic, error, info, warning
from ml_core.io.access import reading
from ml_core.io.morphometry.names import (
    OASIS_HEAD_SIZE,
    SPELLINGS,
    SYNTHSEG_HEAD_SIZE,
    measure_name,
)
from ml_core.io.morphometry.plausibility import implausible
from ml_core.io.morphometry.visits import VISIT_CONFLICT, VISIT_DATES, person_and_visit, scanner_of
from ml_core.io.phenotypes import decode_phenotypes
from ml_core.io.tables.cells import column_key
from ml_core.io.tables.dates import DAYS_A_YEAR, parse_dates
from ml_core.io.tables.frames import numbers, read_table
from ml_core.io.tables.numerals import is_missing
from ml_core.values import Morphometry, Program

# Each in order of preference. FreeSurfer's table scripts head the ids with the table's kind.
_PERSON = (
    "subject", "participant_id", "subject_id", "subjid", "sub_id", "ptid", "id", "rid", "name",
    "measure:volume",
    *(f"{side}.aparc.{kind}" for side in ("lh", "rh") for kind in ("thickness", "volume", "area")),
)  # fmt: skip
_VISIT = ("viscode2", "viscode", "visit", "session", "session_id")
_SCAN = ("scan", "mri_id", "imageuid")
_ELAPSED = {  # since a first visit, with how many make a year
    "years_bl": 1, "days_from_first_scan": DAYS_A_YEAR, "mr delay": DAYS_A_YEAR, "month_bl": 12,
}  # fmt: skip
_DATE = ("examdate", "scan_date", "acq_time", "visit_date", "study_date", "date")
_SYNTHSEG_ONLY = (SYNTHSEG_HEAD_SIZE, "left inferior lateral ventricle")
_QUALITY = "overallqc"
_SCANNER = {
    "Manufacturer": ("manufacturer", "vendor"),
    "MagneticFieldStrength": ("magneticfieldstrength", "field_strength", "fldstreng", "tesla"),
}
_OASIS_ID = re.compile(r"OAS[12]_", re.IGNORECASE)


def read_measure_table(path: Path) -> pd.DataFrame:
    table = read_table(path, (*_PERSON, *_VISIT, *_SCAN, *_ELAPSED, "age", "sex", *SPELLINGS))
    if not any(map(measure_name, table.columns)):
        raise InputError(f"{path} has no column of brain measures, like Left-Hippocampus or nWBV.")
    if table.empty:
        raise InputError(f"{path} has headings but no rows.")
    return table


def cached_measure_table(path: Path) -> pd.DataFrame:
    """Read a table once for a batch that opens row after row. The result must not be changed."""
    with reading(path):
        status = path.stat()
    return _table_as_of(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1)
def _table_as_of(path: Path, modified: int, size: int) -> pd.DataFrame:
    return read_measure_table(path)


def other_person_in(table: pd.DataFrame, row: int) -> str | None:
    """Return anyone else whom this row names, as in tables that were pasted together wrongly."""
    people = _people(table)
    others = {person for person in people if person and not person.isdigit()} - {people[row]}
    ids = (_text(table.iloc[[row]], (column,))[0] for column in _PERSON)
    named = (cell for cell in ids if cell != people[row])
    return next((cell for cell in named if {cell, cell.rpartition("_MR")[0]} & others), None)


def row_names(table: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """A unique label for each row, and the ids that each answers to."""
    people = _people(table)
    counts = Counter(person.casefold() for person in people)
    labels = [
        f"{person} {visit}".strip() if counts[person.casefold()] > 1 else person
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


def other_visits_in(table: pd.DataFrame, row: int) -> list[int]:
    people = [person_and_visit(person)[0].casefold() for person in _people(table)]
    return [at for at, person in enumerate(people) if person == people[row] != "" and at != row]


def row_measures(
    table: pd.DataFrame, path: Path, rows: Sequence[int] | None = None
) -> list[Morphometry]:
    """Read these rows, whose `years` then count from the first of them; or read every row."""
    dates, doubts = _dates(table, path, rows) if rows and len(rows) > 1 else (None, [])
    rows = range(len(table)) if rows is None else rows
    years = np.full(len(rows), np.nan) if dates is None else dates - dates[0]
    # Whether ages are in years shows only in the whole column.
    facts = decode_phenotypes(table, path.name, table.attrs.get("decimal_marks", ""))
    chosen = table.iloc[list(rows)]
    columns, conflicts = _measure_columns(chosen, path)
    is_synthseg = _find(table, _SYNTHSEG_ONLY) is not None
    if is_synthseg:
        columns.pop("csf", None)  # all the fluid around the brain, not FreeSurfer's midline CSF
    cells = zip(_people(chosen), _text(chosen, _VISIT), _text(chosen, (_QUALITY,)), strict=True)
    scanners = {key: _text(chosen, columns) for key, columns in _SCANNER.items()}
    ages = np.array([facts.row(row).get("age", np.nan) for row in rows], float)
    if dates is not None and _is_age_at_baseline(ages, dates):
        ages += dates - np.nanmin(dates)
        message = "The table gives one age for all visits, which is taken as that at the first."
        doubts.append(info("visit_ages_counted", message))
    found = []
    for at, (row, (person, visit, quality)) in enumerate(zip(rows, cells, strict=True)):
        measures = {name: float(v[at]) for name, v in columns.items() if np.isfinite(v[at])}
        own, program = (
            facts.row(row),
            Program.SYNTHSEG if is_synthseg else _freesurfer(person, measures),
        )
        findings = [*_doubts(quality, conflicts.get(at), program), *implausible(measures), *doubts]
        findings += [facts.age_doubts[row]] if row in facts.age_doubts else []
        found.append(
            Morphometry(
                person or path.stem,
                measures,
                float(ages[at]) if np.isfinite(ages[at]) else own.get("age"),
                own.get("sex"),
                tuple(findings),
                own.get("mmse"),
                program,
                visit=visit or person_and_visit(person)[1],
                years=float(years[at]) if np.isfinite(years[at]) else None,
                scanner=scanner_of(
                    {key: cells[at] for key, cells in scanners.items() if not is_missing(cells[at])}
                ),
            )
        )
    return found


def _freesurfer(person: str, measures: Mapping[str, float]) -> Program:
    """Know the old version by OASIS's ids or head size, or by lesions that have a side."""
    signs = ("left-wm-hypointensities", OASIS_HEAD_SIZE)
    is_old = _OASIS_ID.match(person) or any(map(measures.get, signs))
    return Program.FREESURFER_4 if is_old else Program.FREESURFER


def _is_age_at_baseline(ages: Floats, dates: Floats) -> bool:
    """Say whether visits over a year apart have one age, as they do in ADNI's tables."""
    known = dates[np.isfinite(dates)]
    return bool(known.size and np.ptp(ages) == 0 and np.ptp(known) > 1)


def _dates(
    table: pd.DataFrame, path: Path, rows: Sequence[int]
) -> tuple[Floats | None, list[Finding]]:
    """Return the rows' dates in years, on a clock that they share."""
    for name, a_year in _ELAPSED.items():
        if column := _find(table, (name,)):
            return numbers(table, column, path)[list(rows)] / a_year, []
    if (column := _find(table, _DATE)) is None:
        return None, []
    visits = _text(table.iloc[list(rows)], _VISIT)
    is_numbered = all(map(str.isdecimal, visits)) and len(set(visits)) == len(visits)
    if (days := parse_dates(_text(table, (column,)), year_last=is_numbered)) is not None:
        years = np.array([day.toordinal() / DAYS_A_YEAR if day else np.nan for day in days])
        years = years[list(rows)]
        if is_numbered and (np.diff(years[np.argsort(list(map(int, visits)))]) < 0).any():
            message = (
                f"The dates in column {column} contradict the visits' numbers, so no change is "
                "given: check them, and write them as 2024-12-31."
            )
            return None, [warning(VISIT_CONFLICT, message)]
        return years, []
    message = (
        f"The dates in column {column} cannot be read in just one way, so visits are placed by "
        "age: write them as 2024-12-31."
    )
    return None, [warning(VISIT_DATES, message)]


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


def _doubts(quality: str, conflict: str | None, program: Program) -> list[Finding]:
    doubts = []
    if quality.casefold() == "fail":
        message = "The table rates this segmentation as failed."
        doubts.append(error("morphometry_failed_qc", message, Topic.ANATOMY))
    if program is Program.SYNTHSEG:
        message = "SynthSeg's volumes are taken as FreeSurfer's; how well they agree is unmeasured."
        doubts.append(warning("morphometry_synthseg", message, Topic.ANATOMY))
    if conflict:
        message = f"Column {conflict} disagrees with an earlier one of that measure, which is used."
        doubts.append(warning("morphometry_conflict", message, Topic.ANATOMY))
    return doubts


def _people(table: pd.DataFrame) -> list[str]:
    # asegstats2table lists subjects as they were typed, which may end in a slash.
    # SynthSeg before version 2 leaves them without a heading.
    unheaded = ("column 1",) if _find(table, _SYNTHSEG_ONLY) else ()
    return [person.rstrip("/") for person in _text(table, _PERSON + unheaded)]


def _find(table: pd.DataFrame, candidates: tuple[str, ...]) -> str | None:
    present = {column_key(column): column for column in table.columns}
    return next((present[key] for key in map(column_key, candidates) if key in present), None)


def _text(table: pd.DataFrame, candidates: tuple[str, ...]) -> list[str]:
    column = _find(table, candidates)
    cells = table[column] if column else [""] * len(table)
    return ["" if pd.isna(cell) else str(cell) for cell in cells]
