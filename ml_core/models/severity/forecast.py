"""The MMSE's bands, and a probability for each of its 31 scores. Light to import: numpy only."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Array, Floats, Integers

TOP = 30
SCORES = np.arange(TOP + 1)
COVERAGE = 0.9
LOWEST_SCORE = {"low": 25, "mild": 20, "moderate_or_worse": 0, "moderate": 10, "severe": 0}
THREE_BANDS = ("low", "mild", "moderate_or_worse")
FOUR_BANDS = ("low", "mild", "moderate", "severe")


def band_of(scores: Array, classes: Sequence[str]) -> Integers:
    """Indices into `classes`. A band not among them joins the next one down, or the last."""
    edges = [LOWEST_SCORE[name] for name in classes[:-1]]
    return np.asarray((np.round(scores)[..., None] < edges).sum(axis=-1))


@dataclass(frozen=True, eq=False)
class Forecast:
    """Each row's chance of each score. Bands, estimate and interval all derive from it."""

    chances: Floats
    classes: tuple[str, ...]

    @property
    def bands(self) -> Floats:
        return np.asarray(self.chances @ np.eye(len(self.classes))[self._band_of_score])

    @property
    def log_bands(self) -> Floats:
        return np.asarray(np.log(np.maximum(self.bands, 1e-12)))

    @property
    def estimate(self) -> Floats:
        """The interpolated median or, if that lies outside the likeliest band, the band's edge."""
        before = self.chances.cumsum(axis=1) - self.chances
        passed = np.clip((0.5 - before) / np.maximum(self.chances, 1e-300), 0, 1)
        inside = self._band_of_score == self.bands.argmax(axis=1)[:, None]
        return np.asarray(np.clip(passed.sum(axis=1) - 0.5, *_ends(inside)))

    @property
    def interval(self) -> tuple[Floats, Floats]:
        """Whole scores, by mid-probabilities: exact tails would cover far more than they state."""
        below = self.chances.cumsum(axis=1) - self.chances / 2
        central = np.abs(below - 0.5) <= COVERAGE / 2
        low, high = _ends(central | (np.abs(SCORES - self.estimate[:, None]) < 1))
        return low.astype(float), high.astype(float)

    def with_bands(self, bands: Floats) -> "Forecast":
        """The same shape inside each band, under other band probabilities."""
        factors = bands / np.maximum(self.bands, 1e-300)
        return Forecast(self.chances * factors[:, self._band_of_score], self.classes)

    @property
    def _band_of_score(self) -> Integers:
        return band_of(SCORES, self.classes)


def _ends(chosen: Array) -> tuple[Integers, Integers]:
    """Each row's lowest and highest chosen score."""
    return chosen.argmax(axis=1), TOP - chosen[:, ::-1].argmax(axis=1)
