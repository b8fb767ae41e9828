"""Gives the columns of a cohort table one name, one type and one vocabulary each."""

import os
import re
from pathlib import Path, PureWindowsPath
from typing import Any, get_args
from unicodedata import normalize

import numpy as np
import pandas as pd

from ml_core.arrays import Floats
from ml_core.findings import Finding, InputError, Level
from ml_core.io.cohort.headings import SPELLINGS, spelling_in, unit_of
from ml_core.io.companions.table import COMPANIONS, companion_names
from ml_core.io.phenotypes import decode_phenotypes
from ml_core.io.tables.cells import split_heading
from ml_core.io.tables.frames import numbers
from ml_core.io.tables.numerals import is_missing
from ml_core.values import POWER_OVER_JENKINSON, Modality, Side, Sides

# As the command line's options. A study's own column of such a name may hold other words.
_OPTION_WORDS = {
    "first_side": get_args(Side),
    "sides": get_args(Sides),
    "modality": (Modality.BOLD.value, Modality.T1.value),
    "same_person": companion_names(),
    "without": companion_names(),
}
OPTION_COLUMNS = ("row", "series", *_OPTION_WORDS)

_NUMERIC_PHENOTYPES = ("age", "mmse", "cdr")
_MILLISECONDS = ("ms", "msec", "millisecond", "milliseconds")
_QUOTES = "\"'“”‘’"


def normalise_columns(table: pd.DataFrame, path: Path, findings: list[Finding]) -> pd.DataFrame:
    """The table with its known columns renamed and converted, and the others as they were."""
    names = dict.fromkeys((*SPELLINGS, *COMPANIONS))
    headings = {name: found for name in names if (found := spelling_in(table, name))}
    decoded = decode_phenotypes(table, path.name, table.attrs.get("decimal_marks", ""))
    for doubt in dict.fromkeys(decoded.age_doubts.values()):
        if doubt.level is Level.ERROR:
            raise InputError(doubt.message)
        findings += [] if any(each.code == doubt.code for each in findings) else [doubt]
    findings += decoded.findings
    columns: dict[str, Any] = {}
    for name, heading in headings.items():
        if name in _NUMERIC_PHENOTYPES:
            columns[name] = np.array(decoded.columns[name], dtype=float)
        elif name in decoded.columns:
            columns[name] = decoded.columns[name]
        elif name == "subject":
            columns[name] = _subjects(table[heading].tolist(), path)
        elif name == "path" or name in COMPANIONS:
            columns[name] = [_located(cell, path.parent) for cell in table[heading]]
        else:
            columns[name] = _numbers(table, name, heading, path)
    # A column `group` beside the diagnosis names the groups itself.
    if "group" in decoded.columns and (headings["diagnosis"] == "group" or "group" not in table):
        columns["group"] = decoded.columns["group"]
    for name in (name for name in OPTION_COLUMNS if name in table):
        columns[name] = [_option(name, cell) for cell in table[name]]
    others = table.drop(columns=[*headings.values(), *columns, "years_bl"], errors="ignore")
    return pd.concat([pd.DataFrame(columns), others], axis=1).copy()  # in one block, not hundreds


def _subjects(cells: list[str], path: Path) -> list[str]:
    if "" in cells:
        raise InputError(f"In {path.name}, row {cells.index('') + 1} of the people has no subject.")
    return [normalize("NFC", cell) for cell in cells]  # or one person would count as two


def _option(name: str, cell: str) -> str | None:
    if name not in _OPTION_WORDS:
        return cell or None
    text, words = cell.casefold(), _OPTION_WORDS[name]
    if name == "same_person" and text in ("yes", "true", "1"):
        return " ".join(words)
    given = re.findall(r"\w+", text) if name in ("same_person", "without") else [text]
    return " ".join(word for word in given if word in words) or None


def _numbers(table: pd.DataFrame, name: str, heading: str, path: Path) -> Floats:
    values = numbers(table, heading, path)
    if name == "tr":
        return values / 1000 if unit_of(heading) in _MILLISECONDS else values
    # Inputs hold Jenkinson's mean, as ABIDE gives it. MRIQC's `fd_mean` is Power's.
    key, remark = split_heading(heading)
    if "power" in remark or (key == "fdmean" and "jenkinson" not in remark):
        values = values / POWER_OVER_JENKINSON
    return np.where(values < 0, np.nan, values)


def _located(cell: str, folder: Path) -> str | None:
    """Resolve a path against the table's folder, with or without Windows' quotes and slashes."""
    if len(cell) > 1 and cell[0] in _QUOTES and cell[-1] in _QUOTES:
        cell = cell[1:-1].strip()
    if is_missing(cell):
        return None
    written = PureWindowsPath(cell).as_posix() if "\\" in cell else cell
    return str(folder / os.path.expanduser(written))  # noqa: PTH111 (Path raises on ~nobody)
