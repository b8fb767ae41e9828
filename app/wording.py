"""Words and numbers that the window and the report share. `models.summary` words a result."""

import math

from ml_core.models.evidence import Driver
from ml_core.subject import Subject

MISSING = "–"
SEVERITY_NOTE = "Estimates a test score; does not diagnose Alzheimer’s disease."
BLIND_NOTE = "Results are hidden for blind rating. Study ▸ Blind rating (Ctrl+B) ends it."
SYNTHETIC_NOTE = "Synthetic demo: not a real person."


def number(value: float | None, pattern: str) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    return format(value, pattern).replace("-", "−")


def ordinal_percentile(percentile: float) -> str:
    if not math.isfinite(percentile):
        return MISSING
    if not 1 <= percentile <= 99:
        return "below 1st" if percentile < 1 else "above 99th"
    rank = round(percentile)
    ending = "th" if rank in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(rank % 10, "th")
    return f"{rank}{ending}"


def driver_line(driver: Driver) -> str:
    size = number(driver.value, ",.0f" if abs(driver.value) >= 100 else ".3g")
    return f"{size} {driver.unit}".strip() + f", {number(driver.mmse_points, '+.1f')} points"


def person_name(subject: Subject) -> str:
    identity = subject.identity
    return identity.name or subject.inputs.name or identity.id or subject.name


def person_facts(subject: Subject, *, hidden: bool = False) -> str:
    identity = subject.identity
    age_and_sex = f"{_age(subject.age)} {subject.sex or ''}".strip()
    if hidden:
        return age_and_sex
    facts = (
        identity.id and identity.id != person_name(subject) and f"ID {identity.id}",
        identity.birth_date and f"born {identity.birth_date}",
        age_and_sex,
        identity.scan_date and f"scanned {identity.scan_date}",
    )
    return " · ".join(fact for fact in facts if fact)


def _age(years: float | None) -> str:
    """In whole years or months, rounded down as people say it."""
    if years is None:
        return ""
    return f"{int(years * 12 + 1e-6)} mo" if years < 2 else f"{int(years)} y"
