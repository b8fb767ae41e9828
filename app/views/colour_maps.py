"""Perceptually uniform colour maps, as tables of 256 RGB rows."""

from functools import cache
from typing import Literal

import numpy as np

from ml_core.arrays import Array

MapName = Literal["grey", "viridis", "inferno", "diverging"]

_PYQTGRAPH_NAMES = {"viridis": "viridis", "inferno": "inferno", "diverging": "CET-D1"}


@cache
def colour_table(name: MapName) -> Array:
    if name == "grey":
        return np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1)
    import pyqtgraph as pg  # not needed for the first slices

    return np.asarray(pg.colormap.get(_PYQTGRAPH_NAMES[name]).getLookupTable(nPts=256, alpha=False))


def coloured(values: Array, levels: tuple[float, float], name: MapName) -> Array:
    """RGBA for each value. NaN is clear."""
    low, high = levels
    missing = np.isnan(values)
    steps = np.clip((values - low) * (255 / ((high - low) or 1)), 0, 255)
    steps[missing] = 0
    pixels = _opaque_words(name).take(steps.astype(np.uint8))
    pixels[missing] = 0
    return pixels[..., None].view(np.uint8)


@cache
def _opaque_words(name: MapName) -> Array:
    return np.column_stack([colour_table(name), np.full(256, 255, np.uint8)]).view(np.uint32)[:, 0]
