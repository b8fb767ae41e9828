"""One person's scalograms as DenseNet sees them: pictures that show neither TR nor run length."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from scipy import fft

from ml_core.arrays import Floats
from ml_core.models.default_mode import SECONDS
from ml_core.models.pft import weights
from ml_core.progress import Progress
from ml_core.signals.cwt import morlet
from ml_core.signals.pft import frequency_grid, pft

TRANSFORMS = {"pft": pft, "cwt": morlet}
_BRIGHTEST = 5.0  # times the median picture's root mean square
_PROJECTED = 1792  # divides the 125,440 values of the paper's maps


@dataclass(frozen=True)
class Scalograms:
    """How the first `SECONDS` of a person's signals are drawn."""

    transform: str
    pixels: int
    highest_hz: float
    one_scale: bool  # for all of a person's pictures; otherwise each is scaled to its own peak

    def pictures(self, signals: Floats, tr: float) -> Floats:
        """[signal, frequency from the top down, time, RGB]."""
        step = SECONDS / self.pixels
        frequencies = frequency_grid(step, self.pixels, self.highest_hz)
        resampled = _resampled(signals, np.arange(self.pixels) * step / tr)
        size = np.abs(TRANSFORMS[self.transform](resampled, step, frequencies))[:, ::-1]
        if self.one_scale:
            # The root keeps weak and strong regions apart without saturating either.
            usual = np.median(np.sqrt((size**2).mean(axis=(1, 2))))
            levels = np.minimum(np.sqrt(size / usual / _BRIGHTEST), 1) * 255
        else:
            levels = size * (255 / size.max(axis=(1, 2), keepdims=True))
        colours = colormaps["viridis"](np.arange(256))[:, :3].astype(np.float32)
        return np.asarray(colours[levels.astype(np.uint8)])

    def maps(self, signals: Floats, tr: float, progress: Progress) -> Floats:
        """DenseNet's `conv3_block1_concat` of each picture: [signal, row, column, 160]."""
        return weights.trunk(progress).maps(self.pictures(signals, tr), progress)


def projected(maps: Floats) -> Floats:
    """Sums of values drawn with random signs: small enough to store, with distances nearly kept."""
    rows = maps.reshape(len(maps), -1)
    draws = np.random.RandomState(0)  # unlike the newer generators, its stream never changes
    order = draws.permutation(rows.shape[1]).reshape(-1, math.gcd(rows.shape[1], _PROJECTED))
    signs = draws.choice(np.array([-1, 1], np.float32), order.shape)
    sums = sum(rows[:, columns] * sign for columns, sign in zip(order, signs, strict=True))
    return np.asarray(sums, np.float16)


def _resampled(signals: Floats, volumes: Floats) -> Floats:
    """At these fractional volumes. The cosine series is exact for a signal filtered through it."""
    count = len(signals)
    cosines = np.cos(np.pi / count * np.outer(volumes + 0.5, np.arange(1, count)))
    return np.asarray(cosines @ fft.dct(signals, axis=0)[1:] / count, np.float32)
