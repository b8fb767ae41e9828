"""Reads numbers as people write them: either decimal mark, grouped digits, missing values."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from ml_core.arrays import Floats
from ml_core.findings import InputError

MISSING_CODE = -9999.0

_MISSING = frozenset(
    ("", "n/a", "na", "n.a.", "nan", "none", "null", "missing", "unknown", "#n/a", "<na>", "\\n")
).union(
    ".-–—?",
    ("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "inf", "+inf", "-inf", "-nan"),
)
_PLAIN = str.maketrans({"−": "-"} | dict.fromkeys(" \u00a0\u202f\u2009'’"))
_USUAL = re.compile(r"-?[0-9]+\.?[0-9]*(?:e[-+][0-9]+)?")  # a short cut for nearly every cell
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234
_WRITTEN_WITH = {
    ".": re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?(?:[eE][-+]?\d+)?"),
}
_SPACED = re.compile(r"[-+−]?\d{1,3}(?:\D\d{3})+(?:[.,]\d*)?|\S+")


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING or cell in ("-9999", "-9999.0", "-9999,0")


def _marks_that_fit(cell: str) -> list[str]:
    if not _SPACED.fullmatch(cell) or not re.match(r"[-+−]?[.,]?\d", cell):
        return []
    plain = cell.translate(_PLAIN)
    return [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(plain)]


def is_number(cell: str) -> bool:
    return bool(_USUAL.fullmatch(cell) or _marks_that_fit(cell))


def decimal_marks(columns: Iterable[Sequence[str]]) -> str:
    """The marks that some cell can only be using as its decimal mark."""
    found = ""
    for cells in columns:
        joined = "".join(cells)
        for mark in ".,":
            if mark not in found and mark in joined and _shows_mark(cells, mark):
                found += mark
    return found


def _shows_mark(cells: Sequence[str], mark: str) -> bool:
    return any(mark in cell and _marks_that_fit(cell) == [mark] for cell in cells)


def parse_numbers(cells: Sequence[str], table_marks: str, where: str) -> Floats:
    """Floats, with NaN where a value is missing. `table_marks` settles what 1,234 means."""
    try:
        if "," in table_marks or "_" in "".join(cells):
            raise ValueError
        values = np.array(["nan" if cell == "n/a" else cell for cell in cells], dtype=float)
    except ValueError:
        marks = decimal_marks([cells]) or table_marks
        values = np.array([parse_number(cell, marks, where) for cell in cells], dtype=float)
    values[np.isinf(values) | (values == MISSING_CODE)] = np.nan
    return values


def parse_number(cell: str, marks: str, where: str) -> float:
    if is_missing(cell):
        return math.nan
    fitting = _marks_that_fit(cell)
    if not fitting:
        raise InputError(f"In {where}, “{cell}” is not a number.")
    plain, mark = cell.translate(_PLAIN), fitting[0]
    if _EITHER_WAY.fullmatch(plain):
        if len(marks) != 1 and (marks or "," in plain):
            raise InputError(
                f"In {where}, “{cell}” could be a decimal or a number in the thousands: "
                "write it with a decimal point and no grouping."
            )
        mark = marks or "."
    return float(plain.replace("," if mark == "." else ".", "").replace(",", "."))
