"""A cohort as one table with a row for each run, from a folder or from a study's own table."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ml_core.findings import Finding, InputError, info, warning
from ml_core.io.access import is_folder, reading
from ml_core.io.cohort.columns import OPTION_COLUMNS, normalise_columns
from ml_core.io.cohort.folder import runs_in
from ml_core.io.cohort.headings import ABIDE_FILE, KNOWN_COLUMNS, SPELLINGS, spelling_in
from ml_core.io.companions.table import COMPANIONS
from ml_core.io.layouts import abide
from ml_core.io.layouts.adni import with_clinical_columns
from ml_core.io.morphometry.reader import is_morphometry_column
from ml_core.io.morphometry.table import read_measure_table, row_names
from ml_core.io.tables.frames import numbers, only_table, read_table
from ml_core.io.tables.numerals import is_missing
from ml_core.values import Inputs

_INPUTS = frozenset(("tr", "age", "sex", "mmse", "mean_fd", *OPTION_COLUMNS))
_FOOTER = r"(?i)(?:(?:grand )?totals?|sum|mean|average|median|sd|std)?:?"
_OASIS_VISIT = re.compile(r"(?<=^OAS\d_\d{4})_MR\d.*")


def read_cohort(path: Path) -> pd.DataFrame:
    """A BIDS folder, a plain folder, or a table. `attrs["findings"]` says what was guessed.

    `subject` names the person, and `run` is unique. `path` is absolute; a table of brain measures
    has none. Missing values are NaN.
    """
    path = path.absolute()
    with reading(path):
        table_file = only_table(path, "phenotypic") if is_folder(path) else path
        if table_file is None:
            rows, findings = runs_in(path)
            table = normalise_columns(pd.DataFrame(rows, dtype=object).fillna(""), path, findings)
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
    paths = {name: Path(row[name]) for name in ("path", *COMPANIONS) if not pd.isna(row.get(name))}
    given |= {name: given[name].split() for name in ("same_person", "without") if name in given}
    path = paths.pop("path" if "path" in paths else "morphometry")
    return Inputs(path, name=row["run"], **given).attach(paths)


def _from_table(path: Path, findings: list[Finding]) -> pd.DataFrame:
    table = read_table(path, (*KNOWN_COLUMNS, *COMPANIONS, *OPTION_COLUMNS, "run"))
    if count := table.attrs["commented_rows"]:
        message = f"Passed over {count} of {path.name}'s rows, which start with # as comments do."
        findings.append(info("passed_over", message))
    if table.empty:
        raise InputError(f"{path.name} has headings but no rows.")
    subject = spelling_in(table, "subject")
    if subject and (files := spelling_in(table, "path")):
        is_footer = table[subject].str.fullmatch(_FOOTER) & (table[files] == "")
        return _with_files(
            normalise_columns(_without(table, is_footer, path, findings), path, findings), path
        )
    if subject and {ABIDE_FILE, "dx_group"} & set(table):
        return _from_abide(normalise_columns(table, path, findings), path, findings)
    if any(map(is_morphometry_column, table)):
        return _from_measures(table, path, findings)
    if subject and (spelling_in(table, "t1") or spelling_in(table, "morphometry")):
        return _with_files(normalise_columns(table, path, findings), path)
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
    # ABIDE's ids have seven digits, and its table drops the zeros.
    table["subject"] = [s.zfill(7) if s.isdigit() else s for s in table["subject"]]
    people = zip(table["subject"], table.get(ABIDE_FILE, table["subject"]), strict=True)
    files = abide.files_of(list(people), path.parent)
    listed, table = len(table), table[[file is not None for file in files]].reset_index(drop=True)
    if table.empty:
        raise InputError(f"None of the people in {path.name} has a *_rois_aal.1D file beside it.")
    if len(table) < listed:
        message = f"{listed - len(table)} of the {listed} people in {path.name} have no file here."
        findings.append(info("people_without_files", message))
    found = [file for file in files if file]
    table["path"] = list(map(str, found))
    if "tr" not in table and any(trs := list(map(abide.site_tr, found))):
        table["tr"] = np.array(trs, dtype=float)
        findings.append(info("tr_by_site", "Each TR is the one that its ABIDE site scanned with."))
    if "site" in table:
        # UM_1 and UM_2 are two samples from one scanner, which must not be split as two sites.
        table["site"] = table["site"].str.replace(r"_\d$", "", regex=True)
    return table


def _from_measures(table: pd.DataFrame, path: Path, findings: list[Finding]) -> pd.DataFrame:
    labels, names = row_names(read_measure_table(path))
    subjects = [_OASIS_VISIT.sub("", ids[0]) for ids in names]
    _check_one_person_a_row(table, subjects, path)
    table = with_clinical_columns(table, path, findings)
    measures = {name: numbers(table, name, path) for name in table if is_morphometry_column(name)}
    table = table.assign(**measures).copy()
    table = table.assign(subject=subjects, run=labels, row=labels)
    table = _without(table, table["subject"].str.fullmatch(_FOOTER), path, findings)
    return normalise_columns(table, path, findings).assign(morphometry=str(path))


def _without(
    table: pd.DataFrame, footers: pd.Series, path: Path, findings: list[Finding]
) -> pd.DataFrame:
    if footers.all():
        raise InputError(f"No row of {path.name} names a subject.")
    if footers.any():
        message = (
            f"Left out {footers.sum()} of {path.name}'s rows, which are totals or name nobody."
        )
        findings.append(warning("rows_without_subject", message))
    return table[~footers].reset_index(drop=True)


def _check_one_person_a_row(table: pd.DataFrame, subjects: list[str], path: Path) -> None:
    """Two tables that were sorted differently and pasted side by side mix people up."""
    known = set(subjects) - {""}
    for column in set(SPELLINGS["subject"]) & set(table):
        pairs = zip(subjects, (_OASIS_VISIT.sub("", cell) for cell in table[column]), strict=True)
        crossed = [pair for pair in pairs if pair[0] != pair[1] and pair[1] in known]
        if 2 * len(crossed) > len(subjects) and not crossed[0][1].isdigit():
            raise InputError(
                f"Rows of {path.name} name two people each, such as {' and '.join(crossed[0])}: "
                "join its columns by person first."
            )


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
