"""The fixed table of structures, and how each is read from a person's morphometry."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from ml_core.io.morphometry.names import HEAD_SIZE, NWBV, with_sides_added

# SD of the logarithm between scans of one person. About their own lines, OASIS-2's unimpaired
# people scatter by 1.2% in the hippocampus and 0.65% in nWBV; we allow more. Other structures take
# the worst in Maclaren et al.'s FreeSurfer test-retest data (Sci Data 2014, 1:140037).
HIPPOCAMPUS_RETEST_ERROR = 0.02
RETEST_ERROR = 0.06


@dataclass(frozen=True)
class Structure:
    key: str  # in JSON
    title: str
    measure: str  # its name in `Morphometry.measures`, without a side
    labels: tuple[int, ...]  # FreeSurfer's numbers; of a pair, left and right in turn
    colour: str = ""
    atrophy: Literal["smaller", "larger"] = "smaller"
    paired: bool = True
    portable: bool = True  # whether FreeSurfer's versions agree on it well enough for one norm
    is_ratio: bool = False  # not a volume in mL
    retest_error: float = RETEST_ERROR


VENTRICLES = ("lateral-ventricle", "inf-lat-vent", "3rd-ventricle", "4th-ventricle")
_MOST_STRUCTURES = 9
_CORTEX = (3, 42, *(side + region for region in range(1, 36) for side in (1000, 2000)))

HIPPOCAMPUS = Structure(
    "hippocampus", "Hippocampus", "hippocampus", (17, 53), "#f2c530",
    retest_error=HIPPOCAMPUS_RETEST_ERROR,
)  # fmt: skip
TEMPORAL_HORNS = Structure(
    "temporal_horns", "Temporal horns", "inf-lat-vent", (5, 44), "#d957c8", "larger"
)
LATERAL_VENTRICLES = Structure(
    "lateral_ventricles", "Lateral ventricles", "lateral-ventricle", (4, 43), "#8a63f0", "larger"
)
OCCUPANCY = Structure(
    "hippocampal_occupancy", "Hippocampal occupancy", "", HIPPOCAMPUS.labels, is_ratio=True,
    retest_error=HIPPOCAMPUS_RETEST_ERROR,
)  # fmt: skip
BRAIN = Structure(
    "whole_brain", "Whole brain", "brainsegvolnotvent", (), paired=False, portable=False,
    retest_error=0.02,
)  # fmt: skip
WHOLE_BRAIN = Structure(
    "nwbv", "Whole brain (nWBV)", NWBV, (), paired=False, is_ratio=True,
    retest_error=0.01,
)  # fmt: skip
STRUCTURES = (
    HIPPOCAMPUS,
    OCCUPANCY,
    TEMPORAL_HORNS,
    Structure("amygdala", "Amygdala", "amygdala", (18, 54), "#4fd8e0"),
    LATERAL_VENTRICLES,
    Structure("third_ventricle", "Third ventricle", "3rd-ventricle", (14,), "#b7a3ff", "larger",
              paired=False),
    Structure("cerebral_cortex", "Cerebral cortex", "cerebral-cortex", _CORTEX, "#c96f5f"),
    Structure("cerebral_white_matter", "Cerebral white matter", "cerebral-white-matter", (2, 41),
              portable=False),
    Structure("thalamus", "Thalamus", "thalamus", (10, 49), "#3fae5a", portable=False),
    Structure("caudate", "Caudate", "caudate", (11, 50), "#6fb1ee"),
    Structure("putamen", "Putamen", "putamen", (12, 51), "#f08fb0"),
    Structure("pallidum", "Pallidum", "pallidum", (13, 52), "#3d6be0"),
    BRAIN,
    WHOLE_BRAIN,
)  # fmt: skip


def has_regional_volumes(measures: Mapping[str, float]) -> bool:
    """Say whether a file holds about all that segmenting the T1 would give."""
    present = [each for each in STRUCTURES if each is not BRAIN and value_of(each, measures)]
    return HEAD_SIZE in measures and HIPPOCAMPUS in present and len(present) >= _MOST_STRUCTURES


def value_of(structure: Structure, measures: Mapping[str, float], side: str = "") -> float | None:
    """Return a volume in mL or a ratio, of one side ("left" or "right") or else of both."""
    if structure is OCCUPANCY:
        return _occupancy(measures, side)
    name = f"{side}-{structure.measure}" if side else structure.measure
    value = measures.get(name) if side else with_totals(measures).get(name)
    if not value:
        return None
    return value if structure.is_ratio else value / 1000


def with_totals(measures: Mapping[str, float]) -> dict[str, float]:
    """Add both sides together, and the brain without its ventricles, which FreeSurfer 4 lacks."""
    totals = with_sides_added(measures)
    if totals.get("brainsegvol") and all(name in totals for name in VENTRICLES):
        tissue = totals["brainsegvol"] - sum(totals[name] for name in VENTRICLES)
        totals.setdefault(BRAIN.measure, tissue)
    return totals


def without_structures(measures: Mapping[str, float], keys: Collection[str]) -> dict[str, float]:
    """Leave out the measures of the structures with these keys."""
    gone = {each.measure for each in STRUCTURES if each.key in keys}
    return {
        name: value
        for name, value in measures.items()
        if name.removeprefix("left-").removeprefix("right-") not in gone
    }


def _occupancy(measures: Mapping[str, float], side: str) -> float | None:
    """Return the hippocampus's share of itself and the temporal horn, averaged over the sides."""
    shares = []
    for each in (side,) if side else ("left", "right"):
        hippocampus, horn = (value_of(s, measures, each) for s in (HIPPOCAMPUS, TEMPORAL_HORNS))
        if hippocampus is None or horn is None:
            return None
        shares.append(hippocampus / (hippocampus + horn))
    return fmean(shares)
