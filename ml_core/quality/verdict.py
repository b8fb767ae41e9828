"""What a check concludes, and the verdict drawn from a list of them. Light to import."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any


class Verdict(StrEnum):
    PASS = "pass"
    CAUTION = "caution"
    FAIL = "fail"


class CheckLevel(StrEnum):
    """Worst first."""

    FAIL = "fail"
    CAUTION = "caution"
    NOT_MADE = "not_made"
    PASS = "pass"


class Picture(StrEnum):
    """Where to look to see what a check measured."""

    MOTION = "motion"
    CARPET = "carpet"
    SPIKES = "spikes"
    MEAN = "mean"
    SD = "sd"
    BACKGROUND = "background"
    TSNR = "tsnr"
    TEMPLATE = "template"
    T1 = "t1"
    DISTORTION = "distortion"
    COVERAGE = "coverage"
    CONNECTIVITY = "connectivity"


@dataclass(frozen=True)
class Limits:
    """A value beyond one gives that level. None is no limit."""

    caution: float | None = None
    fail: float | None = None

    def level(self, value: float, higher_is_worse: bool = True) -> CheckLevel:
        for limit, level in ((self.fail, CheckLevel.FAIL), (self.caution, CheckLevel.CAUTION)):
            if limit is not None and (value > limit if higher_is_worse else value < limit):
                return level
        return CheckLevel.PASS


@dataclass(frozen=True)
class Measurement:
    """What a check found, before any limit is applied."""

    value: float | None  # None if the check could not be made
    sentence: str  # the plain fact, or why there is none
    warning: str = ""  # said in its place beyond a limit, if the fact alone does not name the fault
    volumes: tuple[int, ...] = ()  # where to look, worst first
    slice: int | None = None  # and in which slice of the first of them
    acted_on: bool = False  # something was left out or regressed out, which is worth saying


@dataclass(frozen=True)
class CheckResult:
    id: str
    title: str
    unit: str
    limits: Limits
    higher_is_worse: bool
    picture: Picture
    measurement: Measurement

    @property
    def value(self) -> float | None:
        return self.measurement.value

    @property
    def volumes(self) -> tuple[int, ...]:
        return self.measurement.volumes

    @property
    def slice(self) -> int | None:
        return self.measurement.slice

    @property
    def level(self) -> CheckLevel:
        if self.value is None:
            return CheckLevel.NOT_MADE
        return self.limits.level(self.value, self.higher_is_worse)

    @property
    def is_beyond_limit(self) -> bool:
        return self.level in (CheckLevel.FAIL, CheckLevel.CAUTION)

    @property
    def message(self) -> str:
        found = self.measurement
        if not self.is_beyond_limit:
            return found.sentence
        limit = self.limits.fail if self.level is CheckLevel.FAIL else self.limits.caution
        side = "over" if self.higher_is_worse else "under"
        space = "" if self.unit in ("", "%") else " "
        beyond = f"{side} the limit of {limit:g}{space}{self.unit}"
        return found.warning or f"{found.sentence.removesuffix('.')}, {beyond}."

    def judged(self, limits: Limits) -> "CheckResult":
        """Under other limits. A fault is named only where our own limits bear it out."""
        found = self.measurement if self.is_beyond_limit else replace(self.measurement, warning="")
        return replace(self, limits=limits, measurement=found)

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "title": self.title,
            "value": self.value,
            "unit": self.unit,
            "level": self.level.value,
            "message": self.message,
            "caution": self.limits.caution,
            "fail": self.limits.fail,
        }


def worst_first(checks: Iterable[CheckResult]) -> tuple[CheckResult, ...]:
    return tuple(sorted(checks, key=lambda check: list(CheckLevel).index(check.level)))


def verdict_of(levels: Iterable[CheckLevel]) -> Verdict:
    found = set(levels)
    if CheckLevel.FAIL in found:
        return Verdict.FAIL
    return Verdict.CAUTION if CheckLevel.CAUTION in found else Verdict.PASS


def headline_of(checks: Iterable[CheckResult]) -> str:
    """Return the verdict with its cause. It never says "Pass" while head motion is unknown."""
    ordered = worst_first(checks)
    verdict = verdict_of(check.level for check in ordered).capitalize()
    if not ordered or ordered[0].level is CheckLevel.PASS:
        return verdict
    worst = [check for check in ordered if check.level is ordered[0].level]
    if worst[0].is_beyond_limit:
        return f"{verdict}: {_first_and_more(worst)}"
    # Of all that can go unchecked, unknown motion is what a reader must hear of.
    worst.sort(key=lambda check: (check.id != "fd_mean", check.picture is not Picture.MOTION))
    if worst[0].id == "fd_mean":
        return f"Not checked: {_first_and_more(worst)}"
    if len(worst) == 1 or worst[0].picture is Picture.MOTION:
        return f"{verdict}, {_first_and_more(worst)} not checked"
    return f"{verdict}, {len(worst)} checks not made"


def _first_and_more(checks: list[CheckResult]) -> str:
    title = checks[0].title
    first = title[0].lower() + title[1:]
    return f"{first} and {len(checks) - 1} more" if len(checks) > 1 else first
