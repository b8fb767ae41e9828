"""Which rows or folders are visits of one person, and when they took place. Light to import."""

import glob
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from ml_core.io.filenames import full_path, natural_order, stem_of
from ml_core.io.layouts.bids import entities

VISIT_LEFT_OUT, VISIT_DATES = "visit_left_out", "visit_undated"  # the codes of findings
DAYS_A_YEAR = 365.25
LONGITUDINAL = ".long."  # FreeSurfer names a visit VISIT.long.TEMPLATE

_OASIS_SCAN = re.compile(r"(OAS\d_\d+)_(MR\d)")
_TIME_OF_DAY = re.compile(r"[ T]\d{1,2}:\d\d.*")
_DATE_FORMATS = (
    "%Y %m %d", "%Y%m%d",
    *(f"{order} {year}" for order in ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d")
      for year in ("%Y", "%y")),
)  # fmt: skip


def person_and_visit(name: str) -> tuple[str, str]:
    """From a subject's id as BIDS, OASIS or FreeSurfer's longitudinal stream write it."""
    scan, is_longitudinal, template = name.partition(LONGITUDINAL)
    named = entities(scan)
    if "sub" in named and "ses" in named:
        return f"sub-{named['sub']}", f"ses-{named['ses']}"
    if is_longitudinal:
        return template, scan
    match = _OASIS_SCAN.fullmatch(name)
    return (match[1], match[2]) if match else (name, "")


def other_sessions(t1: Path) -> list[Path]:
    """A BIDS T1's like in each of the person's other sessions."""
    t1, session = full_path(t1), entities(stem_of(t1)).get("ses")
    if session is None or t1.parent.parent.name != f"ses-{session}":
        return []
    person, found = t1.parents[2], []
    for folder in sorted(person.glob("ses-*/anat"), key=lambda each: natural_order(str(each))):
        twin = folder / t1.name.replace(f"_ses-{session}_", f"_{folder.parent.name}_")
        images = sorted(folder.glob(f"{glob.escape(person.name)}_*T1w.nii*"))
        plain = [each for each in images if not {"space", "ce"} & set(entities(stem_of(each)))]
        if folder != t1.parent:
            found += [twin] if twin in images else plain[:1]
    return found


def years_of(day: date) -> float:
    return day.toordinal() / DAYS_A_YEAR


def dates_in_years(cells: Sequence[str]) -> list[float | None] | None:
    """None unless the whole column can be read in just one way: 01/02/2024 alone cannot."""
    spaced = [re.sub(r"\W+", " ", _TIME_OF_DAY.sub("", cell)).strip() for cell in cells]
    distinct, readings = sorted(filter(None, set(spaced))), set()
    for spelling in _DATE_FORMATS:
        with suppress(ValueError):
            readings.add(tuple(datetime.strptime(cell, spelling).date() for cell in distinct))
    if len(readings) != 1:
        return None
    years = dict(zip(distinct, map(years_of, readings.pop()), strict=True))
    return [years.get(cell) for cell in spaced]
