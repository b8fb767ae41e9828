"""A column of dates, in any one spelling."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime

from ml_core.io.tables.numerals import is_missing

DAYS_A_YEAR = 365.25

_TIME_OF_DAY = re.compile(r"[ T]\d{1,2}:\d\d.*")
_FORMATS = (
    "%Y %m %d", "%Y%m%d",
    *(f"{order} {year}" for order in ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d")
      for year in ("%Y", "%y")),
)  # fmt: skip


def parse_dates(cells: Sequence[str], *, year_last: bool = False) -> list[date | None] | None:
    """Return None unless the whole column can be read in just one way, as 01/02/2024 cannot.

    A year of two digits may stand first or last. A caller that can check the order of the dates
    may presume `year_last`.
    """
    spaced = [
        "" if is_missing(cell) else re.sub(r"\W+", " ", _TIME_OF_DAY.sub("", cell)).strip()
        for cell in cells
    ]
    distinct, readings = sorted(filter(None, set(spaced))), set()
    for spelling in _FORMATS if year_last else (*_FORMATS, "%y %m %d"):
        with suppress(ValueError):
            readings.add(tuple(datetime.strptime(cell, spelling).date() for cell in distinct))
    if len(readings) != 1:
        return None
    days = dict(zip(distinct, readings.pop(), strict=True))
    return [days.get(cell) for cell in spaced]


def years_between(first: date, second: date) -> float:
    return (second - first).days / DAYS_A_YEAR
