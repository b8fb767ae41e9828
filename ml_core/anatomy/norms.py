"""What is usual in unimpaired adults for an age, sex and head size, by Cole's LMS method."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist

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
        """By maximum likelihood."""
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
        """From unimpaired people whom a current FreeSurfer measured."""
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
        """`value` with `by` added to its logarithm."""
        return self._from_log(float(_logs(np.array(value), self.is_ratio)) + by)

    def _from_log(self, log: float) -> float:
        return 1 / (1 + math.exp(-log)) if self.is_ratio else math.exp(log)

    def _centre_and_spread(self, person: Covariates) -> tuple[float, float]:
        row = person.row
        unknown_head = 0.0 if person.head_ml else self.log_median[-1] * _HEAD_SPREAD
        spread = math.hypot(math.exp(row[:2] @ self.log_spread), unknown_head)
        return float(row @ self.log_median), spread


def _logs(values: Floats, is_ratio: bool) -> Floats:
    return np.asarray(np.log(values / (1 - values) if is_ratio else values))


def _box_cox(logs: Floats, power: float) -> Floats:
    return np.expm1(power * logs) / power if power else logs


@cache
def shipped_norms() -> Mapping[str, Norm]:
    """By `Structure.key`. `reproduce severity` writes the file."""
    stored = json.loads((RESOURCES / "anatomy" / "norms.json").read_bytes())
    return {key: Norm(**fields) for key, fields in stored["norms"].items()}
