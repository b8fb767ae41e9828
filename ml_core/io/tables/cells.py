"""Splits a text table or a spreadsheet into cells, however it was saved. Needs no pandas."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from ml_core.findings import InputError
from ml_core.io.access import check_table_file, read_text, reading
from ml_core.io.filenames import SPREADSHEET_SUFFIXES

Rows = list[list[str]]

_SEPARATORS = "\t;|,"  # commas last, because they may be decimal marks
_SAMPLE_ROWS = 40
_SPACED_DECIMAL_COMMAS = re.compile(r"\s*(?:[-+]?\d+(?:,\d+)?(?:[eE][-+]?\d+)?\s+)+[-+]?\d+,\S+\s*")
_REMARKED = re.compile(r"([^(\[,]+)(?:[(\[](.*)[)\]]|,(.*))\s*:?", re.DOTALL)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_GUARDED_FORMULA = re.compile(r"^'(?='*[=+\-@\t\r])")


def column_key(name: str) -> str:
    """What two spellings of one column's name share: `Mean FD`, `mean_fd` and `meanFD`."""
    return re.sub(r"[\s_.#-]+|[:*]$", "", name).casefold()


def split_heading(heading: str) -> tuple[str, str]:
    """A heading's key, and its remark in brackets or after a comma: `Age (years)`, `age, mo`."""
    match = _REMARKED.fullmatch(heading)
    name, remark = (match[1], match[2] or match[3] or "") if match else (heading, "")
    return column_key(name), remark.strip().casefold()


def read_rows(path: Path, limit: int | None = None) -> Rows:
    """The rows that are not blank, their cells trimmed. Of a workbook, the fullest sheet."""
    is_workbook = path.suffix.lower() in SPREADSHEET_SUFFIXES
    try:
        stored = _sheet_rows(path) if is_workbook else _text_rows(path)
        trimmed = ([cell.strip() for cell in row] for row in stored)
        rows = list(islice(filter(any, trimmed), limit))
    except csv.Error as error:
        raise InputError(f"{path.name} is not a table that can be read: {error}.") from error
    if not rows:
        raise InputError(f"{path.name} is empty.")
    return rows


def _sheet_rows(path: Path) -> Iterator[list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    check_table_file(path)
    try:
        with reading(path), path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in shown]
    except CalamineError as error:
        raise InputError(f"{path.name} is damaged, locked, or not a spreadsheet.") from error
    for row in max(sheets, key=lambda sheet: sheet.height * sheet.width).to_python():
        # A spreadsheet holds the id 50102 as 50102.0.
        yield [str(c).removesuffix(".0") if isinstance(c, float) else str(c) for c in row]


def _text_rows(path: Path) -> Iterable[list[str]]:
    text = io.StringIO(read_text(path), newline=None).read()
    if "\0" in text:
        raise InputError(f"{path.name} is not a text table: it is binary, or UTF-16 with no BOM.")
    separator = _separator(text)
    if separator == " ":
        text = "\n".join(line.strip() for line in text.replace("\t", " ").split("\n"))
    return _split(text, separator)


def _split(text: str, separator: str) -> Iterable[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _separator(text: str) -> str:
    """The one that splits the most lines into the same number of cells."""
    lines = (line for line in io.StringIO(text) if line.strip(f" \n{_SEPARATORS}"))
    sample = list(islice((line for line in lines if not line.startswith("# ")), _SAMPLE_ROWS))

    def agreement(separator: str) -> tuple[bool, int]:
        widths = [len(row) for row in _split("".join(sample), separator)]
        split = Counter(width for width in widths if width > 1)
        return 2 * split.total() >= len(widths) > 0, max(split.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    if best == "," and sample and _SPACED_DECIMAL_COMMAS.fullmatch(sample[-1]):
        return " "
    return best if agreement(best)[0] else max(_SEPARATORS + " ", key=agreement)


def read_columns(path: Path, known_columns: Iterable[str]) -> dict[str, list[str]]:
    """A table's cells by column. A known column gets the caller's spelling of its name."""
    return columns_of(read_rows(path), known_columns, path)


def split_table(rows: Rows, known_columns: Iterable[str]) -> tuple[list[str], Rows, int]:
    """The header, the rows under it, and how many more rows were commented out."""
    start = _header_row(rows, set(map(column_key, known_columns)))
    body = [row for row in rows[start + 1 :] if row != rows[start] and not _is_remark(row)]
    # `# 12` is an id, and so is whatever follows a mark that every row has.
    kept = [row for row in body if not row[0].startswith("# ") or row[0][2:].isdigit()] or body
    return rows[start], kept, len(body) - len(kept)


def columns_of(rows: Rows, known_columns: Iterable[str], path: Path) -> dict[str, list[str]]:
    known = {column_key(name): name for name in known_columns}
    header, body, _ = split_table(rows, known.values())
    header = _fitted_header(header, body, path)
    padded = [row + [""] * (len(header) - len(row)) for row in body]
    columns: dict[str, list[str]] = {}
    for place, title in enumerate(header):
        cells = [_unguarded(row[place]) for row in padded]
        name = known.get(column_key(title), _unguarded(title) or f"column {place + 1}")
        if name in columns and name in known.values() and cells != columns[name]:
            raise InputError(f"{path.name} has two columns named {name}: remove or rename one.")
        if title or any(cells):
            columns[f"{name} (column {place + 1})" if name in columns else name] = cells
    return columns


def as_text(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running the cell. Reading takes it off."""
    is_formula = isinstance(cell, str) and cell.lstrip("'").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def _unguarded(cell: str) -> str:
    """Without the apostrophe that kept a spreadsheet from running it as a formula."""
    return _GUARDED_FORMULA.sub("", cell) if cell.startswith("'") else cell


def _is_remark(row: list[str]) -> bool:
    return row[0].startswith(("#", "```")) and not any(row[1:])


def _header_row(rows: Rows, known: set[str]) -> int:
    """The first row that is about as full as the table, or names most of the known columns."""
    top = rows[:_SAMPLE_ROWS]
    filled = [sum(map(bool, row)) for row in top]
    matches = [sum(split_heading(cell)[0] in known for cell in row) for row in top]
    wide = [place for place, count in enumerate(filled) if 2 * count > max(filled)]
    named = max(range(len(top)), key=matches.__getitem__)
    return named if matches[named] > 1 else max(wide, key=matches.__getitem__)


def _fitted_header(header: list[str], body: Rows, path: Path) -> list[str]:
    overfull = [row for row in body if any(row[len(header) :])]
    if not overfull:
        return header
    if all(row[0] == str(number) for number, row in enumerate(body, 1)):
        return ["", *header]  # R leaves its row numbers without a heading
    raise InputError(
        f"In {path.name}, the row that starts “{overfull[0][0]}” has {len(overfull[0])} cells "
        f"under {len(header)} headings: put quotes around any cell that holds the separator."
    )
