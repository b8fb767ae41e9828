"""One person's scalograms as DenseNet sees them: pictures that show neither TR nor run length."""

import numpy as np
from matplotlib import colormaps
from scipy import fft

from ml_core.arrays import Floats
from ml_core.models.pft import weights
from ml_core.progress import Progress
from ml_core.signals.cwt import morlet
from ml_core.signals.pft import frequency_grid, pft

SECONDS = 180.0  # the shortest runs in ABIDE last 192 s
TRANSFORMS = {"pft": pft, "cwt": morlet}
_PIXELS = 224
_STEP = SECONDS / _PIXELS
_PROJECTED = 1792  # divides the maps' 125,440 values


class Scalograms:
    """Of the first `SECONDS` of each signal. A region with no signal has none."""

    def __init__(self, signals: Floats, tr: float) -> None:
        self.covered = np.isfinite(signals[0])
        self._signals = _resampled(signals[:, self.covered], tr)
        self._features: dict[str, Floats] = {}

    def pictures(self, transform: str) -> Floats:
        """[region, frequency from the top down, time, RGB], each scaled to its own peak."""
        size = np.abs(TRANSFORMS[transform](self._signals, _STEP, frequency_grid(_STEP, _PIXELS)))
        levels = size[:, ::-1] * (255 / size.max(axis=(1, 2), keepdims=True))
        colours = colormaps["viridis"](np.arange(256))[:, :3].astype(np.float32)
        return np.asarray(colours[levels.astype(np.uint8)])

    def maps(self, transform: str, progress: Progress) -> Floats:
        """DenseNet's `conv3_block1_concat` of each picture: [region, 28, 28, 160]."""
        return weights.trunk().maps(self.pictures(transform), progress)

    def features(self, transform: str, progress: Progress) -> Floats:
        """The projected maps, kept once computed, since folds share them."""
        if transform not in self._features:
            self._features[transform] = projected(self.maps(transform, progress))
        return self._features[transform]


def projected(maps: Floats) -> Floats:
    """Sums of values drawn with random signs: small enough to store, with distances nearly kept."""
    rows = maps.reshape(len(maps), -1)
    draws = np.random.RandomState(0)  # unlike the newer generators, its stream never changes
    order = draws.permutation(rows.shape[1]).reshape(-1, _PROJECTED)
    signs = draws.choice(np.array([-1, 1], np.float32), order.shape)
    sums = sum(rows[:, columns] * sign for columns, sign in zip(order, signs, strict=True))
    return np.asarray(sums, np.float16)


def _resampled(signals: Floats, tr: float) -> Floats:
    """One sample a pixel. The cosine series is exact for a signal that was filtered through it."""
    count = len(signals)
    positions = np.arange(_PIXELS) * _STEP / tr + 0.5
    cosines = np.cos(np.pi / count * np.outer(positions, np.arange(1, count)))
    return np.asarray(cosines @ fft.dct(signals, axis=0)[1:] / count, np.float32)
