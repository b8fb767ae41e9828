"""When each of a person's BIDS sessions took place, from sessions.tsv or the scans.tsv files."""

from datetime import date
from pathlib import Path

from ml_core.findings import InputError
from ml_core.io.tables.cells import read_columns
from ml_core.io.tables.dates import parse_dates

SESSION_COLUMNS = ("session_id", "session")
_DATE_COLUMNS = ("acq_time", "scan_date", "date")


def session_dates(roots: list[Path], subject: str) -> dict[str, date]:
    """Return the dates by session label, in lower case. Raises `InputError` if unreadable."""
    dates: dict[str, date] = {}
    for person in (root / f"sub-{subject}" for root in roots):
        if (table := person / f"sub-{subject}_sessions.tsv").is_file():
            columns = read_columns(table, (*SESSION_COLUMNS, *_DATE_COLUMNS))
            labels = next((columns[name] for name in SESSION_COLUMNS if name in columns), [])
            listed = zip(labels, _dates_in(columns, table), strict=False)
            dates = {session_key(label): day for label, day in listed if day} | dates
        for table in person.glob("ses-*/sub-*_scans.tsv"):
            if (label := session_key(table.parent.name)) not in dates:
                days = filter(
                    None, _dates_in(read_columns(table, ("filename", *_DATE_COLUMNS)), table)
                )
                dates |= {label: day} if (day := min(days, default=None)) else {}
    return dates


def session_key(label: str) -> str:
    return label.casefold().removeprefix("ses-")


def _dates_in(columns: dict[str, list[str]], table: Path) -> list[date | None]:
    cells = next((columns[name] for name in _DATE_COLUMNS if name in columns), [])
    if (days := parse_dates(cells)) is None:
        raise InputError(f"{table.name} has dates that are unclear: write them as 2024-12-31.")
    return days
