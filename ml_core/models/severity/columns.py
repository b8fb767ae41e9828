"""The measures that a cohort has, standardised, and how they run with age in health."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ml_core.arrays import Floats, Mask
from ml_core.io.morphometry.names import HEAD_SIZE
from ml_core.models.contract import CannotJudge
from ml_core.models.severity.measures import COVARIATES, MIN_PRESENT_SHARE, BrainMeasures, title_of

DECLINE_STARTS_AT = 45
_FAR_SD = 8.0  # OASIS-1's own people reach 7
_FAR_SHARE = 0.02  # among hundreds of measures a few have long tails
_FAR_BELOW = 50  # times under the least; without logarithms, no volume can be that far too small
_CLIPPED_SD = 4.0
_SHRINKAGE = 0.1
_DRAWS = 128
_JITTER = 1e-6


def every_name(brains: Sequence[BrainMeasures]) -> list[str]:
    return sorted({name for brain in brains for name in brain.inputs})


def common_names(brains: Sequence[BrainMeasures], candidates: Sequence[str]) -> tuple[str, ...]:
    """The candidates that vary, and that most of the rows with any of them have."""
    counts = Counter(name for brain in brains for name in candidates if name in brain.inputs)
    enough = MIN_PRESENT_SHARE * max(counts.values(), default=0)
    common = (name for name in candidates if counts[name] >= max(enough, 1))
    return tuple(name for name in common if np.nanstd(_matrix(brains, [name])) > 0)


def has_most(brain: BrainMeasures, names: Sequence[str]) -> bool:
    """A forecast from measures with known errors allows for any number of missing ones."""
    present = sum(name in brain.inputs for name in names)
    return present >= (1 if brain.errors else max(MIN_PRESENT_SHARE * len(names), 1))


@dataclass(frozen=True, eq=False)
class Columns:
    """The named measures, then age and sex."""

    names: tuple[str, ...]
    logged: Mask  # by column, whether its logarithm is taken
    least: Floats  # of each named measure
    mean: Floats
    spread: Floats
    correlation: Floats
    norms: Floats  # by column, in the unimpaired: level, change a year, SD about that line
    reference_age: Floats  # the unimpaired's mean and variance of years past DECLINE_STARTS_AT

    @staticmethod
    def fit(
        names: tuple[str, ...], brains: Sequence[BrainMeasures], unimpaired: Mask, logarithms: bool
    ) -> "Columns":
        logged = np.array([logarithms] * len(names) + [False] * len(COVARIATES))
        values = _masked(_values(brains, names, logged))
        mean, spread = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
        # A covariate that nobody has, or that all share, counts for nothing.
        spread[spread == 0] = np.inf
        standard = ((values - mean) / spread).filled(0)
        healthy = standard[unimpaired]
        years = _masked(np.array([_years(brain) for brain in brains]))[unimpaired]
        centre = years.mean() if years.count() else 0.0
        offsets = years.filled(centre) - centre
        change = offsets @ healthy / max(offsets @ offsets, 1e-9)
        scatter = (healthy - np.outer(offsets, change)).std(axis=0)
        return Columns(
            names,
            logged,
            np.nanmin(_matrix(brains, names), axis=0),
            mean,
            spread,
            standard.T @ standard / len(standard),
            np.stack([healthy.mean(axis=0), change, np.maximum(scatter, 1e-6)]),
            np.array([centre, offsets.var()]),
        )

    def standardised(self, brains: Sequence[BrainMeasures]) -> Floats:
        """A missing value becomes what the person's other values lead one to expect."""
        rows = np.clip(self._deviations(brains), -_CLIPPED_SD, _CLIPPED_SD)
        missing = np.isnan(rows)
        for pattern in np.unique(missing[missing.any(axis=1)], axis=0):
            alike, known = (missing == pattern).all(axis=1), ~pattern
            among = self.correlation[np.ix_(known, known)] + _SHRINKAGE * np.eye(known.sum())
            weights = np.linalg.solve(among, self.correlation[np.ix_(known, pattern)])
            rows[np.ix_(alike, pattern)] = rows[np.ix_(alike, known)] @ weights
        return np.asarray(rows)

    def plausible_rows(self, brain: BrainMeasures) -> Floats:
        """Draws of the row that FreeSurfer would have given, for measures that have `errors`.

        The cohort is taken to be normal, and an error in head size moves every ratio alike.
        """
        row = np.clip(self._deviations([brain])[0], -_CLIPPED_SD, _CLIPPED_SD)
        known, columns = np.isfinite(row), (*self.names, *COVARIATES)
        # What a change of 1 in a measure's logarithm does to its column.
        slopes = np.where(self.logged, 1, _matrix([brain], columns)[0]) / self.spread
        slopes[len(self.names) :] = 0
        own = slopes * [brain.errors.get(name, 0) for name in columns]
        shared = slopes * brain.errors.get(HEAD_SIZE, 0)
        noise = np.diag(own[known] ** 2) + np.outer(shared[known], shared[known])
        prior = self.correlation + _JITTER * np.eye(len(row))
        gain = np.linalg.solve(prior[np.ix_(known, known)] + noise, prior[known]).T
        left = prior - gain @ prior[known] + _JITTER * np.eye(len(row))
        draws = np.random.RandomState(0).normal(size=(_DRAWS // 2, len(row)))
        return np.asarray(
            gain @ row[known] + np.vstack([draws, -draws]) @ np.linalg.cholesky(left).T
        )

    def missing(self, brain: BrainMeasures) -> list[str]:
        return [title_of(name) for name in self.names if name not in brain.inputs]

    def check(self, brain: BrainMeasures) -> None:
        if not has_most(brain, self.names):
            missing = self.missing(brain)
            raise CannotJudge(
                f"{len(missing)} of the {len(self.names)} brain measures that this model reads "
                f"are missing, among them: {', '.join(missing[:3])}."
            )
        distances = np.nan_to_num(np.abs(self._deviations([brain])[0, : len(self.names)]))
        if (distances > _FAR_SD).mean() > _FAR_SHARE:
            raise CannotJudge(
                f"{title_of(self.names[distances.argmax()])} lies {distances.max():.0f} standard "
                "deviations from the training cohort: check its unit and the segmentation."
            )
        tiny = (self.least > 0) & (_matrix([brain], self.names)[0] * _FAR_BELOW < self.least)
        if tiny.mean() > _FAR_SHARE:
            raise CannotJudge(
                f"{title_of(self.names[tiny.argmax()])} is far smaller than in anyone of the "
                "training cohort: check its unit and the segmentation."
            )

    def percentiles(self, brain: BrainMeasures) -> Floats:
        """Among the unimpaired of this age or, if that is unknown, of every age."""
        level, change, scatter = self.norms
        centre, variance = self.reference_age
        if brain.age is None:
            scatter = np.sqrt(scatter**2 + change**2 * variance)
        else:
            level = level + change * (_years(brain) - centre)
        return np.asarray(100 * special.ndtr((self._deviations([brain])[0] - level) / scatter))

    def _deviations(self, brains: Sequence[BrainMeasures]) -> Floats:
        return np.asarray((_values(brains, self.names, self.logged) - self.mean) / self.spread)


def _masked(values: Floats) -> Any:
    return np.ma.masked_invalid(values)  # type: ignore[no-untyped-call]


def _years(brain: BrainMeasures) -> float:
    return np.nan if brain.age is None else max(brain.age - DECLINE_STARTS_AT, 0.0)


def _values(brains: Sequence[BrainMeasures], names: Sequence[str], logged: Mask) -> Floats:
    values = _matrix(brains, (*names, *COVARIATES))
    return np.asarray(np.log(values, out=values, where=logged))


def _matrix(brains: Sequence[BrainMeasures], names: Sequence[str]) -> Floats:
    return np.array([[brain.value(name) for name in names] for brain in brains], dtype=float)
