"""Gives the columns of a cohort table one name, one type and one vocabulary each."""

import os
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from ml_core.arrays import Floats
from ml_core.findings import Finding, InputError, warning
from ml_core.io import phenotypes
from ml_core.io.cohort.headings import SPELLINGS, spelling_in
from ml_core.io.tables.frames import numbers
from ml_core.io.tables.numerals import is_missing

PATH_COLUMNS = ("path", "t1", "confounds", "morphometry")

_NUMBER_COLUMNS = ("tr", "age", "mean_fd", "mmse", "cdr")
_CODES = {
    "dx_group": phenotypes.DIAGNOSIS_CODES,
    "dsm_iv_tr": phenotypes.SUBTYPE_CODES,
    "pdd_dsm_iv_tr": phenotypes.SUBTYPE_CODES,
    "ptgender": phenotypes.SEX_CODES,
}
_WORDS = {"diagnosis": phenotypes.DIAGNOSES, "subtype": phenotypes.SUBTYPES}


def normalise_columns(table: pd.DataFrame, path: Path, findings: list[Finding]) -> pd.DataFrame:
    """The table with its known columns renamed and converted, and the others as they were."""
    spellings = {name: found for name in SPELLINGS if (found := spelling_in(table, name))}
    columns: dict[str, Any] = {}
    for name, spelling in spellings.items():
        if name in _NUMBER_COLUMNS:
            columns[name] = _numbers(table, name, spelling, path)
        elif name == "subject":
            columns[name] = _subjects(table[spelling].tolist(), path)
        else:
            is_abide_sex = name == "sex" and "dx_group" in table
            codes = phenotypes.SEX_CODES if is_abide_sex else _CODES.get(spelling, {})
            columns[name] = _text(name, table[spelling].tolist(), codes, path, findings)
    if spellings.get("subtype") in _CODES and "diagnosis" in columns:
        columns["subtype"] = list(map(_agreed_subtype, columns["diagnosis"], columns["subtype"]))
    for name in {"row", "series"} & set(table):
        columns[name] = [cell or None for cell in table[name]]
    replaced = [*spellings.values(), *columns, "years_bl"]
    others = table.drop(columns=replaced, errors="ignore")
    return pd.concat([pd.DataFrame(columns), others], axis=1).copy()  # in one block, not hundreds


def _agreed_subtype(diagnosis: str | None, subtype: str | None) -> str | None:
    """Some of ABIDE's DSM-IV codes contradict its DX_GROUP, which wins."""
    if diagnosis == "control":
        return "control"
    return None if subtype == "control" else subtype


def _subjects(cells: list[str], path: Path) -> list[str]:
    if "" in cells:
        raise InputError(f"In {path.name}, row {cells.index('') + 1} of the people has no subject.")
    return cells


def _numbers(table: pd.DataFrame, name: str, spelling: str, path: Path) -> Floats:
    if name == "age":
        table[spelling] = [cell.removesuffix("+") for cell in table[spelling]]  # BIDS's 89+
    values = numbers(table, spelling, path)
    if name != "tr":
        values[values < 0] = np.nan  # ADNI marks missing values with -1 and -4
    if name == "age" and "years_bl" in table:  # ADNI's AGE is the age at baseline
        values += np.nan_to_num(numbers(table, "years_bl", path))
    return values


def _text(
    name: str, cells: list[str], codes: Mapping[str, str], path: Path, findings: list[Finding]
) -> list[str | None]:
    meanings: dict[str, str | None] = {}
    for cell in set(cells):
        if is_missing(cell):
            meanings[cell] = None
        elif name in PATH_COLUMNS:
            meanings[cell] = _located(cell, path.parent)
        elif name == "sex":
            meanings[cell] = phenotypes.sex_of(codes.get(phenotypes.code_of(cell), cell))
        elif phenotypes.code_of(cell) in codes:
            meanings[cell] = codes[phenotypes.code_of(cell)] or None
        else:
            meanings[cell] = _WORDS.get(name, {}).get(cell.casefold(), cell)
    unread = sorted(
        cell
        for cell, meaning in meanings.items()
        if not is_missing(cell)
        and phenotypes.code_of(cell) not in codes
        and _is_unread(name, meaning)
    )
    # A diagnosis column with none of our words is about some other condition.
    understood = set(meanings.values()) & {"asd", "autism"}
    if unread and (name == "sex" or understood or unread[0][0].isdigit()):
        usual = "F or M" if name == "sex" else ", ".join(sorted(set(_WORDS[name].values())))
        message = f"In {path.name}, the {name} “{unread[0]}” was not understood: write {usual}."
        findings.append(warning(f"{name}_not_understood", message))
    return [meanings[cell] for cell in cells]


def _is_unread(name: str, meaning: str | None) -> bool:
    return meaning not in _WORDS[name].values() if name in _WORDS else meaning is None


def _located(cell: str, folder: Path) -> str:
    """Relative to the table. A table that was written on Windows has backslashes."""
    written = PureWindowsPath(cell).as_posix() if "\\" in cell else cell
    return str(folder / os.path.expanduser(written))  # noqa: PTH111 (Path raises on ~nobody)
