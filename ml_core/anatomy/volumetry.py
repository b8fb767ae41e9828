"""One person's volumes beside the norms, and their change over visits. Light to import."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ml_core.anatomy.calibration import shipped_lines
from ml_core.anatomy.norms import (
    OLDEST,
    YOUNGEST,
    Covariates,
    Norm,
    SideNorm,
    shipped_norms,
    shipped_side_norms,
)
from ml_core.anatomy.structures import (
    HIPPOCAMPUS,
    OCCUPANCY,
    STRUCTURES,
    TEMPORAL_HORNS,
    Structure,
    value_of,
    without_structures,
)
from ml_core.arrays import Floats
from ml_core.findings import Finding, Level, info, warning
from ml_core.io.filenames import natural_order
from ml_core.io.morphometry.plausibility import head_size_ml
from ml_core.io.morphometry.visits import VISIT_CONFLICT, VISIT_DATES, VISIT_LEFT_OUT
from ml_core.values import Morphometry, Program, Sex

REJECTED = "structures_rejected"  # the code of a finding
USUAL = (5, 95)  # percentiles
USUAL_ASYMMETRY = (0.5, 99.5)  # wider, or most healthy people would have a mark in some row
CURVES = (5, 25, 50, 75, 95)
_Z_90, _Z_95 = 1.645, 1.96
_SHORTEST_YEARS = 0.25  # over less, a rate a year would mostly be error
# One person's head size repeats within about 2%, and two people's differ by about 12%.
_OTHER_HEAD = 0.08
_MOST_AGE_ERROR = 1.5  # years by which rounded ages can differ from dates


def is_unusual(percentile: float | None, usual: tuple[float, float] = USUAL) -> bool:
    return percentile is not None and not usual[0] <= percentile <= usual[1]


@dataclass(frozen=True)
class Change:
    """A change along a line through the logarithms of all visits."""

    years: float  # from the first visit to the last
    share: float  # over that time
    error: float  # the share that measurement error alone stays within, 19 times in 20

    @property
    def per_year(self) -> float | None:
        if self.years < _SHORTEST_YEARS:
            return None
        return float((1 + self.share) ** (1 / self.years) - 1)

    @property
    def exceeds_error(self) -> bool:
        return abs(math.log1p(self.share)) > math.log1p(self.error)


@dataclass(frozen=True)
class Visit:
    name: str
    years: float | None  # after the visit that is open; negative before it
    age: float | None
    morphometry: Morphometry
    is_open: bool = False

    @property
    def title(self) -> str:
        """The scan's date where it is known, for the screen and reports; otherwise the name."""
        return self.morphometry.day.isoformat() if self.morphometry.day else self.name


@dataclass(frozen=True)
class Volume:
    """A structure's volume in mL, both sides together; or a ratio."""

    structure: Structure
    value: float
    left: float | None
    right: float | None
    error: float  # SD of the logarithm, against the method behind the norms
    norm: Norm | None
    person: Covariates | None
    change: Change | None
    side_norm: SideNorm | None = None

    @property
    def asymmetry(self) -> float | None:
        """Left less right, as a share of their mean."""
        if self.left is None or self.right is None:
            return None
        return 2 * (self.left - self.right) / (self.left + self.right)

    @property
    def percentile(self) -> float | None:
        if self.norm is None or self.person is None:
            return None
        return self.norm.percentile(self.value, self.person)

    @property
    def side_percentiles(self) -> tuple[float, float] | tuple[None, None]:
        """The percentile of the left side, and of the right."""
        if self.side_norm and self.person and self.left and self.right:
            return self.side_norm.percentiles(self.left, self.right, self.person)
        return None, None

    @property
    def asymmetry_percentile(self) -> float | None:
        if self.side_norm and self.person and self.left and self.right:
            return self.side_norm.asymmetry_percentile(self.left, self.right, self.person)
        return None

    @property
    def is_asymmetric(self) -> bool:
        return is_unusual(self.asymmetry_percentile, USUAL_ASYMMETRY)

    def is_towards_atrophy(self, percentile: float | None) -> bool:
        """Say whether a percentile of this structure is unusual in the direction of atrophy."""
        if percentile is None:
            return False
        return (
            percentile < USUAL[0] if self.structure.atrophy == "smaller" else percentile > USUAL[1]
        )

    @property
    def interval(self) -> tuple[float, float] | None:
        """Where the norms' method would put a volume that we measured, 9 times in 10."""
        if self.norm is None or not self.error:
            return None
        low, high = (self.norm.moved(self.value, z * self.error) for z in (-_Z_90, _Z_90))
        return low, high

    @property
    def percentile_interval(self) -> tuple[float, float] | None:
        if self.norm is None or self.person is None or self.interval is None:
            return None
        low, high = (self.norm.percentile(end, self.person) for end in self.interval)
        return low, high

    @property
    def usual_range(self) -> tuple[float, float] | None:
        if self.norm is None or self.person is None:
            return None
        low, high = (self.norm.value_at(percentile, self.person) for percentile in USUAL)
        return low, high

    @property
    def is_unusual(self) -> bool:
        return is_unusual(self.percentile)

    @property
    def suggests_atrophy(self) -> bool:
        return self.is_towards_atrophy(self.percentile)

    def to_json(self) -> dict[str, Any]:
        unit = "" if self.structure.is_ratio else "_ml"
        change = self.change and asdict(self.change) | {
            "per_year": self.change.per_year,
            "exceeds_error": self.change.exceeds_error,
        }
        return {
            f"left{unit}": self.left,
            f"right{unit}": self.right,
            "total_ml" if unit else "value": self.value,
            "asymmetry": self.asymmetry,
            "asymmetry_unusual": self.is_asymmetric,
            "percentile": self.percentile,
            "left_percentile": self.side_percentiles[0],
            "right_percentile": self.side_percentiles[1],
            "percentile_interval": self.percentile_interval,
            f"usual_range{unit}": self.usual_range,
            "change": change,
        }


@dataclass(frozen=True, eq=False)
class AgeCurves:
    """The norms over age for this person's sex and head size, with their visits."""

    ages: Floats
    values: Floats  # by `CURVES` and age
    visits: Sequence[tuple[float, float, bool]]  # age, value, and whether it is the open one


@dataclass(frozen=True, eq=False)
class Anatomy:
    program: Program
    sex: Sex | None
    head_size_ml: float | None
    volumes: dict[str, Volume]  # by `Structure.key`, in the table's order
    visits: tuple[Visit, ...]  # oldest first, with the open one; empty if there is no other
    findings: tuple[Finding, ...]

    def __repr__(self) -> str:
        return (
            f"Anatomy(program={self.program.value!r}, volumes={list(self.volumes)}, "
            f"{len(self.visits)} visits, findings={[each.code for each in self.findings]})"
        )

    def age_curves(self, key: str) -> AgeCurves | None:
        volume = self.volumes[key]
        if volume.norm is None:
            return None
        ages = np.linspace(YOUNGEST, OLDEST, 39)
        people = [Covariates(age, self.sex, self.head_size_ml) for age in ages]
        values = [[volume.norm.value_at(each, person) for person in people] for each in CURVES]
        points = [
            (visit.age, value, visit.is_open)
            for visit in self.visits
            if visit.age is not None
            and (value := value_of(volume.structure, visit.morphometry.measures))
        ]
        if not self.visits and volume.person:
            points = [(volume.person.age, volume.value, True)]
        return AgeCurves(ages, np.array(values), points if volume.person else [])

    def to_json(self) -> dict[str, Any]:
        volumes = {key: each for key, each in self.volumes.items() if not each.structure.is_ratio}
        return {
            "program": self.program,
            "head_size_ml": self.head_size_ml,
            "volumes": {key: each.to_json() for key, each in volumes.items()},
            "ratios": {k: each.to_json() for k, each in self.volumes.items() if k not in volumes},
            "visits": [
                {"name": visit.name, "years": visit.years, "age": visit.age, "open": visit.is_open}
                | {key: value_of(each.structure, visit.morphometry.measures)
                   for key, each in self.volumes.items()}
                for visit in self.visits
            ],
        }  # fmt: skip


def measure_anatomy(
    morphometry: Morphometry,
    age: float | None,
    sex: Sex | None,
    others: Iterable[Morphometry] = (),
    *,
    sides_known: bool = True,
    rejected: Collection[str] = (),
) -> Anatomy | None:
    """Return None if the morphometry has none of the table's structures.

    `others` are further visits. `rejected` holds the keys of structures to leave out.
    """
    measures = without_structures(morphometry.measures, rejected)
    head = head_size_ml(measures)
    person = Covariates(age, sex, head) if age is not None and age >= YOUNGEST else None
    visits, findings = _visits(morphometry, age, others)
    volumes = {}
    for structure in STRUCTURES:
        if structure.key in rejected or (value := value_of(structure, measures)) is None:
            continue
        left, right = (
            value_of(structure, measures, side) if structure.paired and sides_known else None
            for side in ("left", "right")
        )
        norm = _norm(structure, morphometry.program) if person or age is None else None
        error, change = _error(structure, morphometry), _change(structure, visits)
        sides = _side_norm(structure, morphometry.program) if norm else None
        volumes[structure.key] = Volume(
            structure, value, left, right, error, norm, person, change, sides
        )
    if not volumes:
        return None
    findings = [*_doubts(age, head), *findings]
    if titles := [each.title.lower() for each in STRUCTURES if each.key in rejected]:
        message = f"Rejected as wrongly labelled, and left out: {', '.join(titles)}."
        findings.append(warning(REJECTED, message))
    return Anatomy(morphometry.program, sex, head, volumes, visits, tuple(dict.fromkeys(findings)))


def _norm(structure: Structure, program: Program) -> Norm | None:
    norm = shipped_norms()[structure.key]
    if program in (Program.FREESURFER_4, Program.MINDSNAP):
        return norm
    return norm.for_current_freesurfer() if structure.portable else None


def _side_norm(structure: Structure, program: Program) -> SideNorm | None:
    norm = shipped_side_norms().get(structure.key)
    if norm is None or program is Program.FREESURFER_4:
        return norm
    if program is not Program.MINDSNAP:
        return norm.for_current_freesurfer()
    # MindSnap has a left-right bias of its own. The odds of occupancy are hippocampus over horn.
    first, *second = (shipped_lines()[part.measure] for part in _parts(structure))
    usual = first.asymmetry - sum(line.asymmetry for line in second)
    spread = math.hypot(*(line.asymmetry_spread for line in (first, *second)))
    return replace(norm, usual_difference=usual, least_spread=spread)


def _parts(structure: Structure) -> tuple[Structure, ...]:
    return (HIPPOCAMPUS, TEMPORAL_HORNS) if structure is OCCUPANCY else (structure,)


def _error(structure: Structure, morphometry: Morphometry) -> float:
    return math.hypot(*(morphometry.errors.get(part.measure, 0.0) for part in _parts(structure)))


def _doubts(age: float | None, head: float | None) -> list[Finding]:
    found = []
    if age is None:
        found.append(warning("norms_age_unknown", "Percentiles need the person's age."))
    elif age < YOUNGEST:
        found.append(
            warning("norms_child", "The norms are of adults, so there are no percentiles.")
        )
    elif age >= OLDEST + 1:
        message = f"The norms end at {OLDEST} years, and the percentiles are for that age."
        found.append(info("norms_oldest", message))
    if head is None:
        message = "The head size is unknown, so the percentiles do not allow for it."
        found.append(warning("norms_head_size_unknown", message))
    return found


def _visits(
    current: Morphometry, age: float | None, others: Iterable[Morphometry]
) -> tuple[tuple[Visit, ...], list[Finding]]:
    visits, findings = [Visit(current.visit or "This visit", 0.0, age, current, True)], []
    for other in others:
        name = other.visit or other.name
        if reason := _why_not_comparable(current, other):
            findings.append(warning(VISIT_LEFT_OUT, f"Visit “{name}” is left out: {reason}"))
            continue
        years, doubt = _years_between(current, age, other, name)
        findings += filter(None, (doubt, _other_scanner(current, other, name)))
        then = other.age if age is None or years is None else age + years
        visits.append(Visit(name, years, then, other))
    visits.sort(key=lambda v: (math.inf if v.years is None else v.years, natural_order(v.name)))
    return tuple(visits) if len(visits) > 1 else (), findings


def _years_between(
    current: Morphometry, age: float | None, other: Morphometry, name: str
) -> tuple[float | None, Finding | None]:
    """Return the years to another visit, or why they are unknown. Dates come before ages."""
    if conflict := next((f for f in current.findings if f.code == VISIT_CONFLICT), None):
        return None, conflict
    own = age if current.age is None else current.age
    by_age = None if own is None or other.age is None else other.age - own
    if other.years is not None:
        if by_age and abs(by_age - other.years) > _MOST_AGE_ERROR:
            message = (
                f"Visit “{name}” is {_apart(other.years)} by its date but {_apart(by_age)} by its "
                "age, so no change is given for it: check both."
            )
            return None, warning(VISIT_CONFLICT, message)
        return other.years, None
    if by_age is None:
        message = f"Visit “{name}” has no date or age, so no change is given for it."
    elif by_age == 0 and not _are_numbered(current.visit, other.visit):
        message = f"Visit “{name}” has no date and the same age, so no change is given for it."
    else:
        return by_age, None
    return None, warning(VISIT_DATES, message)


def _apart(years: float) -> str:
    return f"{abs(years):.1f} years {'later' if years > 0 else 'earlier'}"


def _are_numbered(first: str, second: str) -> bool:
    """Say whether two visits' names differ only in a number, which then gives their order."""
    return first != second and re.sub(r"\d+", "0", first) == re.sub(r"\d+", "0", second)


def _other_scanner(current: Morphometry, other: Morphometry, name: str) -> Finding | None:
    if current.scanner is None or other.scanner is None:
        return None
    own, theirs = current.scanner, other.scanner
    differences = []
    if own.make and theirs.make and own.make != theirs.make:
        differences.append(f"{theirs.make}, not {own.make}")
    if own.tesla and theirs.tesla and own.tesla != theirs.tesla:
        differences.append(f"{theirs.tesla:g} T, not {own.tesla:g} T")
    message = (
        f"Visit “{name}” is from another scanner ({'; '.join(differences)}), which alone can "
        "change a volume by more than the measurement error."
    )
    return warning("visit_other_scanner", message) if differences else None


def _why_not_comparable(current: Morphometry, other: Morphometry) -> str:
    if errors := [each.message for each in other.findings if each.level is Level.ERROR]:
        return errors[0]
    if other.program != current.program:
        return "another program measured it, and programs differ by more than years do."
    if current.sex and other.sex and current.sex != other.sex:
        return "its sex differs, so it may be another person's."
    own, theirs = head_size_ml(current.measures), head_size_ml(other.measures)
    if own and theirs and abs(math.log(theirs / own)) > _OTHER_HEAD:
        return f"its head size differs by {abs(theirs / own - 1):.0%}, so it may be another's."
    return ""


def _change(structure: Structure, visits: Sequence[Visit]) -> Change | None:
    points = [
        (visit.years, math.log(value))
        for visit in visits
        if visit.years is not None and (value := value_of(structure, visit.morphometry.measures))
    ]
    if len(points) < 2:
        return None
    years, logs = np.array(points).T
    span = float(np.ptp(years))
    # Scans of one day are taken in their order.
    along = (years - years.min()) / span if span else np.linspace(0, 1, len(years))
    along -= along.mean()
    slope = float(along @ logs / (along @ along))
    error = _Z_95 * structure.retest_error / math.sqrt(along @ along)
    return Change(span, math.expm1(slope), math.expm1(error))
