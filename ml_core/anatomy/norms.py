"""What is usual in unimpaired adults for an age, sex and head size, by Cole's LMS method."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np

from ml_core.anatomy.structures import Structure
from ml_core.arrays import Floats
from ml_core.files import RESOURCES
from ml_core.values import Sex

FORMAT_VERSION = 1
YOUNGEST, OLDEST = 18, 94  # of the people behind the shipped norms
_USUAL_HEAD_ML = {"F": 1400.0, "M": 1590.0, None: 1470.0}
_HEAD_SPREAD = 0.085  # SD of its logarithm within a sex
_DECLINE_QUICKENS_AT = 40


@dataclass(frozen=True)
class Covariates:
    age: float
    sex: Sex | None
    head_ml: float | None

    @property
    def row(self) -> Floats:
        age = min(self.age, OLDEST)
        late = max(age - _DECLINE_QUICKENS_AT, 0) / 30
        male = 0.5 if self.sex is None else float(self.sex == "M")
        head = math.log((self.head_ml or _USUAL_HEAD_ML[self.sex]) / _USUAL_HEAD_ML[None])
        return np.array([1, (age - 55) / 30, late**2, male, head])


@dataclass(frozen=True)
class Norm:
    """After a Box-Cox power, a measure is normal about its median. A ratio is taken as odds."""

    is_ratio: bool
    power: float
    log_median: Sequence[float]  # weights of `Covariates.row`
    log_spread: Sequence[float]  # of its first two columns: the spread changes with age
    version_shift: float = 0.0  # of the log median, from OASIS's FreeSurfer to version 6

    @staticmethod
    def fit(structure: Structure, values: Floats, people: Sequence[Covariates]) -> "Norm":
        """Fit the norm by maximum likelihood."""
        from scipy import optimize

        rows = np.array([person.row for person in people])
        logs = _logs(values, structure.is_ratio)

        def loss(parameters: Floats) -> float:
            power, log_spread = parameters[0], rows[:, :2] @ parameters[1:3]
            off = logs - rows @ parameters[3:]
            z = _box_cox(off, power) / np.exp(log_spread)
            return float(np.sum(z**2 / 2 + log_spread - power * off))

        line = np.linalg.lstsq(rows, logs)[0]
        start = [0.1, math.log(np.std(logs - rows @ line)), 0, *line]
        bounds = [(-1, 2)] + [(None, None)] * (len(start) - 1)
        best = optimize.minimize(loss, start, bounds=bounds).x
        best[1] += len(start) / len(values)  # new people lie further from a fit than its own
        found = best.round(5).tolist()
        return Norm(structure.is_ratio, found[0], found[3:], found[1:3])

    def with_version_shift(self, values: Floats, people: Sequence[Covariates]) -> "Norm":
        """Measure the shift in unimpaired people whom a current FreeSurfer measured."""
        usual = np.array([person.row for person in people]) @ self.log_median
        shift = np.median(_logs(values, self.is_ratio) - usual)
        return replace(self, version_shift=round(float(shift), 5))

    def for_current_freesurfer(self) -> "Norm":
        level, *slopes = self.log_median
        return replace(self, log_median=(level + self.version_shift, *slopes), version_shift=0.0)

    def percentile(self, value: float, person: Covariates) -> float:
        log_median, spread = self._centre_and_spread(person)
        off = _logs(np.array(value), self.is_ratio) - log_median
        return 100 * NormalDist().cdf(float(_box_cox(off, self.power)) / spread)

    def value_at(self, percentile: float, person: Covariates) -> float:
        log_median, spread = self._centre_and_spread(person)
        z = NormalDist().inv_cdf(percentile / 100) * spread
        off = math.log1p(max(self.power * z, -0.999)) / self.power if self.power else z
        return self._from_log(log_median + off)

    def moved(self, value: float, by: float) -> float:
        """Return `value` with `by` added to its logarithm."""
        return self._from_log(float(_logs(np.array(value), self.is_ratio)) + by)

    def _from_log(self, log: float) -> float:
        return 1 / (1 + math.exp(-log)) if self.is_ratio else math.exp(log)

    def _centre_and_spread(self, person: Covariates) -> tuple[float, float]:
        row = person.row
        unknown_head = 0.0 if person.head_ml else self.log_median[-1] * _HEAD_SPREAD
        spread = math.hypot(math.exp(row[:2] @ self.log_spread), unknown_head)
        return float(row @ self.log_median), spread


@dataclass(frozen=True)
class SideNorm:
    """What is usual for one side of a paired structure, and for the difference between the sides.

    That difference is the logarithm of left over right, or of their odds for a ratio.
    """

    one_side: Norm  # of either side, once the usual difference is taken out
    usual_difference: float
    log_spread: Sequence[float]  # of the difference, by the first two columns of `Covariates.row`
    version_shift: float = 0.0  # of the usual difference, from OASIS's FreeSurfer to version 6
    version_spread: float = 0.0  # the SD of the difference in version 6
    least_spread: float = 0.0  # its SD in the program in use, where that is another

    @staticmethod
    def fit(structure: Structure, pairs: Floats, people: Sequence[Covariates]) -> "SideNorm":
        """Fit the norm to a row of left and right for each person."""
        differences = _differences(pairs, structure.is_ratio)
        usual = round(float(np.median(differences)), 5)
        ages = np.array([person.row[:2] for person in people])
        # The log of the variance is a line in age, fitted by Fisher's scoring.
        squares = np.square(differences - usual)
        log_variance = np.array([math.log(squares.mean()), 0])
        for _ in range(20):
            log_variance += np.linalg.lstsq(ages, squares / np.exp(ages @ log_variance) - 1)[0]
        logs = (_logs(pairs, structure.is_ratio) - [usual / 2, -usual / 2]).T.ravel()
        values = 1 / (1 + np.exp(-logs)) if structure.is_ratio else np.exp(logs)
        one_side = Norm.fit(structure, values, [*people, *people])
        return SideNorm(one_side, usual, (log_variance / 2).round(5).tolist())

    def with_version_shift(self, pairs: Floats, people: Sequence[Covariates]) -> "SideNorm":
        """Measure the shift in unimpaired people whom a current FreeSurfer measured."""
        differences = _differences(pairs, self.one_side.is_ratio)
        return replace(
            self,
            one_side=self.one_side.with_version_shift(pairs.T.ravel(), [*people, *people]),
            version_shift=round(float(np.median(differences)) - self.usual_difference, 5),
            version_spread=round(float(differences.std()), 5),
        )

    def for_current_freesurfer(self) -> "SideNorm":
        usual, one_side = self.usual_difference, self.one_side.for_current_freesurfer()
        return SideNorm(
            one_side, usual + self.version_shift, self.log_spread, least_spread=self.version_spread
        )

    def percentiles(self, left: float, right: float, person: Covariates) -> tuple[float, float]:
        norm, half = self.one_side, self.usual_difference / 2
        return (
            norm.percentile(norm.moved(left, -half), person),
            norm.percentile(norm.moved(right, half), person),
        )

    def asymmetry_percentile(self, left: float, right: float, person: Covariates) -> float:
        """Return a percentile that is high where the left side is unusually the larger."""
        [difference] = _differences(np.array([[left, right]]), self.one_side.is_ratio)
        spread = max(math.exp(person.row[:2] @ self.log_spread), self.least_spread)
        return 100 * NormalDist(self.usual_difference, spread).cdf(difference)


def _differences(pairs: Floats, is_ratio: bool) -> Floats:
    return np.asarray(_logs(pairs, is_ratio) @ [1, -1])


def _logs(values: Floats, is_ratio: bool) -> Floats:
    return np.asarray(np.log(values / (1 - values) if is_ratio else values))


def _box_cox(logs: Floats, power: float) -> Floats:
    return np.expm1(power * logs) / power if power else logs


@cache
def shipped_norms() -> Mapping[str, Norm]:
    """Return the norms by `Structure.key`. `reproduce severity` writes their file."""
    return {key: Norm(**fields) for key, fields in _stored()["norms"].items()}


@cache
def shipped_side_norms() -> Mapping[str, SideNorm]:
    return {
        key: SideNorm(**fields | {"one_side": Norm(**fields["one_side"])})
        for key, fields in _stored()["sides"].items()
    }


def _stored() -> Any:
    return json.loads((RESOURCES / "anatomy" / "norms.json").read_bytes())
