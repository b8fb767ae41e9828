"""A cohort as one table with a row for each run, from a folder or from a study's own table."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ml_core.findings import Finding, InputError, info
from ml_core.io import abide
from ml_core.io.access import folder_entries, is_folder, reading
from ml_core.io.cohort_columns import PATH_COLUMNS, typed
from ml_core.io.cohort_folder import runs_in
from ml_core.io.cohort_names import ABIDE_FILE, KNOWN_COLUMNS, spelling_in
from ml_core.io.morphometry import is_morphometry_column
from ml_core.io.morphometry_table import read_measure_table, row_names
from ml_core.io.names import SPREADSHEET_SUFFIXES, TEXT_SUFFIXES, suffix_of
from ml_core.io.numerals import is_missing
from ml_core.io.tables import numbers, read_table
from ml_core.values import Inputs

_OASIS_VISIT = re.compile(r"(?<=^OAS\d_\d{4})_MR\d.*")


def read_cohort(path: Path) -> pd.DataFrame:
    """A BIDS folder, a plain folder, or a table. `attrs["findings"]` says what was guessed.

    `subject` names the person, and `run` is unique. `path` is absolute; a table of brain measures
    has none. Missing values are NaN.
    """
    path = path.absolute()
    with reading(path):
        table_file = _phenotypes_in(path) if is_folder(path) else path
        if table_file is None:
            rows, findings = runs_in(path)
            table = typed(pd.DataFrame(rows, dtype=object).fillna(""), path, findings)
        else:
            findings = []
            table = _from_table(table_file, findings)
    table["run"] = _run_names(
        table["subject"].tolist(), table.get("run", table["subject"]).tolist()
    )
    table.attrs = {"findings": tuple(findings)}
    first = [name for name in ("subject", "run", "path") if name in table]
    return table[first + [name for name in table if name not in first]]


def inputs_of(row: Mapping[str, Any]) -> Inputs:
    """What to open for one row of `read_cohort`."""
    given = {name: value for name, value in row.items() if name in _INPUTS and not pd.isna(value)}
    given |= {name: Path(given[name]) for name in PATH_COLUMNS if name in given}
    if "path" not in given:
        given["path"] = given.pop("morphometry")
    return Inputs(name=row["run"], **given)


_INPUTS = frozenset((*PATH_COLUMNS, "tr", "age", "sex", "mean_fd", "row", "series"))


def _phenotypes_in(folder: Path) -> Path | None:
    tables = [
        Path(entry)
        for entry in folder_entries(folder)
        if entry.name.lower().startswith("phenotypic")
        and suffix_of(Path(entry)) in TEXT_SUFFIXES + SPREADSHEET_SUFFIXES
    ]
    if len(tables) > 1:
        raise InputError(f"{folder} holds {len(tables)} phenotype tables: open one of them.")
    return tables[0] if tables else None


def _from_table(path: Path, findings: list[Finding]) -> pd.DataFrame:
    table = read_table(path, (*KNOWN_COLUMNS, "row", "series", "run"))
    if table.empty:
        raise InputError(f"{path.name} has headings but no rows.")
    subject = spelling_in(table, "subject")
    if subject and spelling_in(table, "path"):
        return _with_files(typed(table, path, findings), path)
    if subject and {ABIDE_FILE, "dx_group"} & set(table):
        return _from_abide(typed(table, path, findings), path, findings)
    if any(map(is_morphometry_column, table)):
        return _from_measures(table, path, findings)
    if subject and {"t1", "morphometry"} & set(table):
        return _with_files(typed(table, path, findings), path)
    raise InputError(
        f"{path.name} has no column {'path' if subject else 'subject'}: a cohort table needs "
        "subject and path, or brain measures."
    )


def _with_files(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """A row without a run opens its other files. With none it fails alone, when it is opened."""
    files = table.reindex(columns=["path", "morphometry", "t1"]).to_numpy(dtype=object)
    table["path"] = [
        next((file for file in row if isinstance(file, str)), str(path.parent / "(no path given)"))
        for row in files
    ]
    return table


def _from_abide(table: pd.DataFrame, path: Path, findings: list[Finding]) -> pd.DataFrame:
    files = abide.files_by_person(path.parent)
    table["subject"] = [subject.zfill(7) for subject in table["subject"]]
    listed, table = len(table), table[table["subject"].isin(files)].reset_index(drop=True)
    if table.empty:
        raise InputError(f"None of the people in {path.name} has a *_rois_aal.1D file beside it.")
    if len(table) < listed:
        message = f"{listed - len(table)} of the {listed} people in {path.name} have no file here."
        findings.append(info("people_without_files", message))
    found = [files[subject] for subject in table["subject"]]
    table["path"] = list(map(str, found))
    if "tr" not in table:
        table["tr"] = np.array(list(map(abide.site_tr, found)), dtype=float)
        findings.append(info("tr_by_site", "Each TR is the one that its ABIDE site scanned with."))
    if "site" in table:
        # UM_1 and UM_2 are two samples from one scanner, which must not be split as two sites.
        table["site"] = table["site"].str.replace(r"_\d$", "", regex=True)
    return table


def _from_measures(table: pd.DataFrame, path: Path, findings: list[Finding]) -> pd.DataFrame:
    labels, names = row_names(read_measure_table(path))
    measures = {name: numbers(table, name, path) for name in table if is_morphometry_column(name)}
    table["subject"] = [_OASIS_VISIT.sub("", ids[0]) for ids in names]
    table = typed(table.assign(**measures), path, findings)
    return table.assign(run=labels, row=labels, morphometry=str(path))


def _run_names(subjects: list[str], runs: list[str]) -> list[str]:
    """The subject's id where they have one run, and something unique where they have more."""
    counts = Counter(subjects)
    names = [
        subject if counts[subject] == 1 or is_missing(run) else run
        for subject, run in zip(subjects, runs, strict=True)
    ]
    names = [n if s in n else f"{s} {n}" for s, n in zip(subjects, names, strict=True)]
    counts, seen = Counter(names), Counter[str]()
    for index, name in enumerate(names):
        while counts[name] > 1 and names[index] in counts:
            seen[name] += 1
            names[index] = f"{name} ({seen[name]})"
    return names
