"""A block of numbers in a text file or spreadsheet, with whatever labels surround it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ml_core.arrays import Floats
from ml_core.findings import InputError
from ml_core.io.tables.cells import Rows
from ml_core.io.tables.numerals import decimal_marks, is_missing, is_number, parse_numbers

_MOST_LABEL_COLUMNS = 2  # AFNI's 3dROIstats names the file and the sub-brick


@dataclass(frozen=True, eq=False)
class Matrix:
    values: Floats
    column_names: list[str] | None = None
    row_names: list[str] | None = None

    def transposed(self) -> "Matrix":
        return Matrix(self.values.T, self.row_names, self.column_names)


def is_numeric_row(row: list[str]) -> bool:
    """Numbers or gaps, after any row label. One stray word does not make it a heading."""
    if row[0].startswith("#") and not is_missing(row[0]):
        return False
    cells = [cell for cell in row if cell][:12]
    numeric = sum(is_number(cell) or is_missing(cell) for cell in cells)
    return 2 * numeric > len(cells)


def matrix_of(rows: Rows, path: Path) -> Matrix:
    widest = max(len(row) - row.count("") for row in rows)
    is_data = [is_numeric_row(row) for row in rows]
    # A title may hold a year or two, but never half as many cells as the data.
    starts = (n for n, row in enumerate(rows) if is_data[n] and 2 * sum(map(bool, row)) > widest)
    start = next(starts, None)
    if start is None:
        raise InputError(f"{path.name} holds no rows of numbers.")
    headers = [row for row in rows[:start] if 2 * sum(map(bool, row)) > widest]
    body = [
        row
        for row, numeric in zip(rows[start:], is_data[start:], strict=True)
        if numeric or not (row in headers or _is_remark(row, widest))
    ]
    header = [cell for cell in headers[-1] if cell != "#"] if headers else None
    return _labelled(_rectangular(body, header, path), header, path)


def _is_remark(row: list[str], widest: int) -> bool:
    return row[0].startswith("#") or 2 * len(row) <= widest or not any(row[1:])


def _rectangular(body: Rows, header: list[str] | None, path: Path) -> Rows:
    """Rows of one width, without the empty columns that a spreadsheet leaves on either side."""
    for number, row in enumerate(body, 1):
        if len(row) != len(body[0]) and _used(row) != _used(body[0]):
            raise InputError(
                f"In {path.name}, row {number} of the numbers has {_used(row)} values "
                f"where the first has {_used(body[0])}."
            )
    width = max(_used(row) for row in body)
    if header and len(header) == len(body[0]):
        width = max(width, _used(header))
    return [row[:width] + [""] * (width - len(row)) for row in body]


def _used(row: list[str]) -> int:
    return next((place for place in range(len(row), 0, -1) if row[place - 1]), 0)


def _labelled(body: Rows, header: list[str] | None, path: Path) -> Matrix:
    width = len(body[0])
    if header is not None:
        header = header[: max(width, _used(header))]
        header = [""] * (width - len(header)) + header  # R gives row names no heading
    columns = list(zip(*body, strict=True))
    titles = header or [""] * width
    words = [n for n, cells in enumerate(columns) if _holds_only_words(cells)]
    labels = [n for n in words if n < _MOST_LABEL_COLUMNS]
    first = next(n for n in range(width) if any(columns[n]) or titles[n])
    kept = [n for n in range(first, width) if n not in labels and not (n in words and titles[n])]
    flat = [row[n] for row in body for n in kept]
    marks = decimal_marks([flat])
    if not marks and any("," in cell for cell in flat):
        marks = ","  # three decimals throughout: signals are not written in thousands
    values = parse_numbers(flat, marks, path.name)
    return Matrix(
        np.reshape(values, (len(body), -1)),
        header and [header[n] for n in kept],
        list(columns[labels[-1]]) if labels else None,
    )


def _holds_only_words(cells: tuple[str, ...]) -> bool:
    return not any(map(is_number, cells)) and not all(map(is_missing, cells))
