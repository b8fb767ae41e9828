"""Brain measures that no head can have: a wrong unit, or a brain larger than its skull."""

from collections.abc import Mapping

from ml_core.findings import Finding, Topic, error, warning
from ml_core.io.morphometry.names import HEAD_SIZE, NWBV, OASIS_HEAD_SIZE, with_sides_added

_POSSIBLE = {
    HEAD_SIZE: ("intracranial volume", 500_000, 3_000_000, "mm³"),
    "hippocampus": ("volume of both hippocampi", 1000, 20_000, "mm³"),
    "lateral-ventricle": ("volume of both lateral ventricles", 1000, 900_000, "mm³"),
    NWBV: ("normalised whole-brain volume", 0.4, 1, "as a share"),
}
_WHOLE_BRAIN = ("brainsegvol", "brainsegvolnotvent", "wholebrain", "supratentorialvol")
_PARTS = (
    "cerebral-cortex", "cerebral-white-matter", "cerebellum-cortex", "cerebellum-white-matter",
    "lateral-ventricle",
)  # fmt: skip
# eTIV is inferred from the fit to an atlas, and falls up to 6% short of the brain in AOMIC's sound
# segmentations.
_MOST_OVERFLOW = 1.1


def unit_problem(name: str, value: float) -> str:
    """Why a measure cannot be in the unit that we take it in; empty if it can."""
    title, least, most, unit = _POSSIBLE[name]
    if least <= value <= most:
        return ""
    return (
        f"The {title} is {value:,.7g}, where {least:,} to {most:,} {unit} is possible: "
        "check the unit."
    )


def head_size_ml(measures: Mapping[str, float]) -> float | None:
    """No head's size in mm³ could be another's in mL, so either unit is understood."""
    size = measures.get(HEAD_SIZE) or measures.get(OASIS_HEAD_SIZE, 0)
    possible = (mm3 for mm3 in (size, size * 1000) if not unit_problem(HEAD_SIZE, mm3))
    return next((mm3 / 1000 for mm3 in possible), None)


def implausible(measures: Mapping[str, float]) -> list[Finding]:
    whole, head = with_sides_added(measures), head_size_ml(measures)
    doubted = (name for name in _POSSIBLE if whole.get(name) and not (name == HEAD_SIZE and head))
    if problem := next(filter(None, (unit_problem(name, whole[name]) for name in doubted)), ""):
        return [error("morphometry_unit", problem, Topic.ANATOMY)]
    parts = sum(whole.get(name, 0) for name in _PARTS)
    brain = max(parts, *(whole.get(name, 0) for name in _WHOLE_BRAIN)) / 1000
    if head is None or brain <= head:
        return []
    message = (
        f"The brain ({brain:,.0f} mL) is larger than its head size (eTIV, {head:,.0f} mL), so "
        "volumes relative to it come out too large: check FreeSurfer's Talairach registration."
    )
    level = error if brain > _MOST_OVERFLOW * head else warning
    return [level("morphometry_brain_over_etiv", message, Topic.ANATOMY)]
