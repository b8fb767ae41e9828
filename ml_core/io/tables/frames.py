"""Reads the tables that people keep, and writes tables that a spreadsheet opens safely."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ml_core.arrays import Floats
from ml_core.files import written_atomically
from ml_core.findings import InputError
from ml_core.io.access import folder_entries
from ml_core.io.filenames import SPREADSHEET_SUFFIXES, TEXT_SUFFIXES
from ml_core.io.tables.cells import as_text, columns_of, read_rows, split_table
from ml_core.io.tables.numerals import decimal_marks, parse_numbers


def read_table(path: Path, known_columns: Iterable[str] = ()) -> pd.DataFrame:
    """A text table or spreadsheet as trimmed strings; an empty cell is "".

    `known_columns` find the header under any title lines. They are matched without regard to
    case, spaces, hyphens or underscores, and come back spelled as given. None is required.
    """
    rows, known = read_rows(path), tuple(known_columns)
    columns = columns_of(rows, known, path)
    table = pd.DataFrame(columns, dtype=object)
    table.attrs["decimal_marks"] = decimal_marks(columns.values())
    table.attrs["commented_rows"] = split_table(rows, known)[2]
    return table


def only_table(folder: Path, start: str) -> Path | None:
    """The table in a folder whose name starts so, without a dictionary of its columns."""
    tables = [
        Path(entry)
        for entry in folder_entries(folder)
        if (name := entry.name.lower()).startswith(start)
        and name.endswith(TEXT_SUFFIXES + SPREADSHEET_SUFFIXES)
        and "dict" not in name
    ]
    if len(tables) > 1:
        raise InputError(f"{folder} holds {tables[0].name} and {tables[1].name}: keep one there.")
    return tables[0] if tables else None


def numbers(table: pd.DataFrame, column: str, path: Path) -> Floats:
    """A column as floats, with NaN for `n/a`, `-9999` and the like. Other text is an error."""
    if pd.api.types.is_numeric_dtype(table[column]):
        return np.array(table[column], dtype=float)
    cells = ["" if pd.isna(cell) else str(cell) for cell in table[column].tolist()]
    marks = table.attrs.get("decimal_marks", "")
    return parse_numbers(cells, marks, f"column {column} of {path.name}")


def write_table(frame: pd.DataFrame, path: Path, *, overwrite: bool = False) -> None:
    """Write CSV if the name ends in .csv, and otherwise TSV with BIDS's `n/a`."""
    separator, missing = (",", "") if path.suffix.lower() == ".csv" else ("\t", "n/a")
    guarded = frame.apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.map(as_text))
    with written_atomically(path, overwrite=overwrite) as scratch:
        guarded.rename(columns=as_text).to_csv(
            scratch, sep=separator, na_rep=missing, index=False, lineterminator="\n"
        )
