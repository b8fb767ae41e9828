"""Reads the names of an atlas's labels, from a table or a list."""

import re
from itertools import takewhile
from pathlib import Path

from ml_core.findings import Finding, InputError, info, warning
from ml_core.io.access import read_text
from ml_core.io.filenames import SPREADSHEET_SUFFIXES
from ml_core.io.tables.cells import Rows, column_key, read_rows
from ml_core.io.tables.numerals import is_number

# Headings, the likeliest first.
_NUMBER_HEADINGS = ("index", "labelid", "roilabel", "id", "roiid", "number", "no", "value", "label")
_NAME_HEADINGS = ("name", "roiname", "labelname", "regionname", "label", "region", "node", "roi")
_WHOLE_NUMBER = re.compile(r"(\d+)(?:[.,]0{0,2})?")
_BACKGROUND = re.compile(
    r"background|^(unknown|none|unlabell?ed|unclassified|clear.label|outside|air|bg|\?+)$"
    r"|medial.?wall",
    re.IGNORECASE,
)


def read_names(path: Path, labels: tuple[int, ...]) -> tuple[dict[int, str], list[Finding]]:
    """Read the name of each label, from a numbered table or from a list in the labels' order."""
    rows = [row for row in read_rows(path) if not row[0].startswith("#") or _has_heading(row)]
    table = _numbered_rows(rows, labels, path)
    if table is None:
        return _listed_names(path, labels), []
    findings = []
    if _counts_from_zero(table, labels, path):
        message = f"{path.name} counts from {labels[0] - 1}, so one was added to its numbers."
        findings.append(info("atlas_names", message))
        table = {number + 1: name for number, name in table.items()}
    unnamed, absent = [n for n in labels if n not in table], len(table.keys() - {0, *labels})
    # A colour table may list every structure, but an atlas's own numbers its regions 1, 2, 3…
    is_larger_sibling = (
        labels[-1] == len(labels) and 3 * absent > len(table) and labels[-1] + 1 in table
    )
    if 2 * len(unnamed) > len(labels) or is_larger_sibling:
        raise InputError(
            f"{path.name} names {len(table)} labels, and the image has {len(labels)}, of which "
            f"{len(labels) - len(unnamed)} are among them: it belongs to another atlas."
        )
    if unnamed:
        message = f"{path.name} has no name for {len(unnamed)} labels, such as {unnamed[0]}."
        findings.append(warning("atlas_labels_unnamed", message))
    if absent:
        message = f"{absent} labels that {path.name} names are not in the image."
        findings.append(warning("atlas_labels_absent", message))
    return table, findings


def _counts_from_zero(table: dict[int, str], labels: tuple[int, ...], path: Path) -> bool:
    """Whether each number is one under its label. Raises where it could be either."""
    if 0 not in table:
        return sorted(table) == [label - 1 for label in labels] and labels[0] - 1 in table
    if _BACKGROUND.search(table[0]) or not all(label - 1 in table for label in labels):
        return False
    if labels[-1] in table:
        raise InputError(
            f"{path.name} gives the number 0 to “{table[0]}”, so it is unclear whether that is the "
            "background or label 1: name it Background, or number the rows as the image does."
        )
    return True


def _numbered_rows(rows: Rows, labels: tuple[int, ...], path: Path) -> dict[int, str] | None:
    """Return the names by number, or None if the rows are not numbered."""
    is_spaced = _is_split_at_spaces(rows, path)
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    numeric = [
        column
        for column in range(width)
        if 2 * sum(_number(row[column]) is not None for row in rows) >= len(rows)
    ]
    top = next((row for row in rows if _has_heading(row) and sum(map(bool, row)) > 1), [])
    keys = [column_key(cell) for cell in top]
    if top:
        rows = rows[rows.index(top) + 1 :]
    textual = [c for c in range(width) if c not in numeric and any(row[c] for row in rows)]
    if not numeric or not textual:
        return None
    # A table may number its rows as well as its labels.
    matches = {c: len({_number(row[c]) for row in rows}.intersection(labels)) for c in numeric}
    complete = [column for column in numeric if matches[column] == len(labels)]
    number_at = _column(keys, _NUMBER_HEADINGS, complete or numeric)
    name_at = _column(keys, _NAME_HEADINGS, textual)
    rows = [row for row in rows if _number(row[number_at]) is not None]
    if is_spaced and not top and number_at > name_at:
        if _numbers_end_names(rows, number_at, labels, path):
            return None
        names = [" ".join(row[:number_at]) for row in rows]
    elif is_spaced and not any(top[name_at + 1 :]):
        names = _joined([list(filter(None, row[name_at:])) for row in rows])
    elif top:
        names = [row[name_at] for row in rows]
    else:
        names = [" ".join(takewhile(_is_word, row[name_at:])) for row in rows]
    table: dict[int, str] = {}
    for row, name in zip(rows, names, strict=True):
        number = _number(row[number_at])
        if number is not None and name and table.setdefault(number, name) != name:
            raise InputError(f"{path.name} gives label {number} two names.")
    return table


def _is_split_at_spaces(rows: Rows, path: Path) -> bool:
    """Whether spaces separate the cells, so that one name may have become several."""
    if not rows or path.suffix.lower() in SPREADSHEET_SUFFIXES:
        return False
    longest = max(rows, key=len)
    return bool(re.search(r"[ \t]* [ \t]*".join(map(re.escape, longest)), read_text(path)))


def _numbers_end_names(rows: Rows, column: int, labels: tuple[int, ...], path: Path) -> bool:
    """Whether lines such as `BA 2` are whole names, and not a name and its label."""
    numbers = [_number(row[column]) for row in rows]
    if len({tuple(row[:column]) for row in rows}) < len(rows) or not {*labels} <= {*numbers}:
        return True
    if numbers != sorted(filter(None, numbers)):
        raise InputError(
            f"In {path.name}, the number in “{' '.join(filter(None, rows[0]))}” may be a label or "
            "part of the name: put the label numbers first, or separate the columns by tabs."
        )
    return False


def _joined(rows: Rows) -> list[str]:
    """Join each name's words, less a colour, coordinates or a code that all the rows end in."""
    trailing = min((len(list(takewhile(is_number, row[:0:-1]))) for row in rows), default=0)
    is_code = trailing and all(len(row[-1]) > 3 for row in rows)
    counts = [count for count in (trailing, 4, 3) if 3 <= count <= trailing] or [int(is_code)]
    readings = [[" ".join(row[: len(row) - count]) for row in rows] for count in counts]
    return max(readings, key=lambda names: len(set(names)))


def _is_word(cell: str) -> bool:
    return bool(cell) and _number(cell) is None


def _listed_names(path: Path, labels: tuple[int, ...]) -> dict[int, str]:
    """Read a name from each line, for the labels in order."""
    rows = [row for row in read_rows(path) if not row[0].startswith("#")]
    headings = [index for index, row in enumerate(rows[:5]) if _has_heading(row)]
    if headings:
        keys, rows = [column_key(cell) for cell in rows[headings[-1]]], rows[headings[-1] + 1 :]
        if len(keys) > 1:
            column = _column(keys, _NAME_HEADINGS, list(range(len(keys))))
            rows = [row[column : column + 1] for row in rows]
    return names_in_order([" ".join(filter(None, row)) for row in rows], labels, path.name)


def names_in_order(names: list[str], labels: tuple[int, ...], source: str) -> dict[int, str]:
    """Match a list of names, which may start with the background, to the labels."""
    if not all(names):
        raise InputError(f"{source} has a row without a name.")
    if names and _BACKGROUND.search(names[0]):
        names = names[1:]
    if len(names) == labels[-1]:
        return {label: names[label - 1] for label in labels}
    if len(names) != len(labels):
        raise InputError(
            f"{source} lists {len(names)} names, but the image has {len(labels)} labels: "
            "give a column of label numbers beside the names."
        )
    return dict(zip(labels, names, strict=True))


def _has_heading(row: list[str]) -> bool:
    keys = set(map(column_key, row))
    return not keys.isdisjoint(_NUMBER_HEADINGS + _NAME_HEADINGS) and all(
        _number(cell) is None for cell in row
    )


def _column(keys: list[str], headings: tuple[str, ...], candidates: list[int]) -> int:
    """Return the candidate with the likeliest heading, or else the first."""
    headed = (c for heading in headings for c in candidates if keys[c : c + 1] == [heading])
    return next(headed, candidates[0])


def _number(cell: str) -> int | None:
    return int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(cell)) else None
