"""Words and numbers that the window and the report share. `models.summary` words a result."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ml_core.anatomy.summary import whole_percentile
from ml_core.models.evidence import Driver
from ml_core.subject import Subject

if TYPE_CHECKING:
    from ml_core.signals.networks import Estimate
    from ml_core.workflow.networks import NetworkResult

MISSING = "–"
NETWORK_NOTE = (
    "Strength is how closely a network’s regions move together (mean Fisher z), less this person’s "
    "mean over five networks. Percentiles are among ABIDE’s comparison group, and 5th to 95th is "
    "usual. Ranges are 90% intervals from this run."
)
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
    rank = int(whole_percentile(percentile))
    ending = "th" if rank in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(rank % 10, "th")
    return f"{rank}{ending}"


def network_verdict(result: NetworkResult) -> str:
    """Whether the network's strength is usual, in a few words."""
    if result.percentile is None:
        return "No percentile"
    if not result.is_unusual:
        return "Usual strength"
    return "Weaker than usual" if result.percentile.value < 50 else "Stronger than usual"


def network_percentile(result: NetworkResult) -> str:
    """The percentile with its interval, or why there is none."""
    if (placed := result.percentile) is None:
        return result.reason
    value, low, high = map(ordinal_percentile, (placed.value, placed.low, placed.high))
    return f"{value[0].upper()}{value[1:]} percentile ({low} to {high})."


def network_strength(result: NetworkResult) -> str:
    return f"Strength {_signed_range(result.strength.relative)}."


def network_sides(result: NetworkResult) -> str:
    """Left against right, beside the typical difference, which is not zero."""
    gap, typical = _signed_range(result.strength.left_less_right), result.typical_left_less_right
    usually = "" if typical is None else f", typically {number(typical, '+.2f')}"
    return f"Left minus right {gap}{usually}."


def network_sentence(result: NetworkResult) -> str:
    """All that is said about one network, for the terminal and the report."""
    parts = (each(result) for each in (network_percentile, network_strength, network_sides))
    return f"{result.network.title}: {network_verdict(result).lower()}. {' '.join(parts)}"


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


def _signed_range(estimate: Estimate) -> str:
    value, low, high = (number(x, "+z.2f") for x in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})"


def _age(years: float | None) -> str:
    """An age in whole years or months, rounded down as people say it."""
    if years is None:
        return ""
    return f"{int(years * 12 + 1e-6)} mo" if years < 2 else f"{int(years)} y"
