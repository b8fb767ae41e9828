"""Colour maps and the small painting routines that several views share."""

from functools import cache
from typing import Literal

import numpy as np
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from app import theme
from ml_core.arrays import Array

MapName = Literal["grey", "viridis", "inferno", "diverging"]

_PYQTGRAPH_NAMES = {"viridis": "viridis", "inferno": "inferno", "diverging": "CET-D1"}


@cache
def colour_table(name: MapName) -> Array:
    if name == "grey":
        return np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1)
    import pyqtgraph as pg  # not needed for the first slices

    return np.asarray(pg.colormap.get(_PYQTGRAPH_NAMES[name]).getLookupTable(nPts=256, alpha=False))


def apply_colour_map(values: Array, levels: tuple[float, float], name: MapName) -> Array:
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


Align = Qt.AlignmentFlag

BAR_WIDTH = 8


def picture(rgba: Array) -> QImage:
    """An image of `rgba[across, up]`, with up at the top."""
    words = np.ascontiguousarray(rgba).view(np.uint32)[..., 0]
    rows = np.ascontiguousarray(words.T[::-1])
    height, width = rows.shape
    image = QImage(rows.data, width, height, 4 * width, QImage.Format.Format_RGBA8888)
    return image.convertedTo(QImage.Format.Format_ARGB32_Premultiplied)  # the fastest to draw


def short_number(value: float) -> str:
    digits = 3 if 0.01 <= abs(value) < 100 else 2
    text = f"{value:.0f}" if 100 <= abs(value) < 1e5 else f"{value + 0.0:.{digits}g}"
    return text.replace("e+0", "e").replace("e-0", "e-").replace("-", "−")


def draw_message(painter: QPainter, area: QRect, text: str) -> None:
    """What an empty view says."""
    painter.fillRect(area, QColor(theme.colours().plot))
    painter.setPen(QColor(theme.colours().muted))
    painter.drawText(
        area.adjusted(24, 0, -24, 0), Align.AlignCenter | Qt.TextFlag.TextWordWrap, text
    )


def draw_colour_bar(
    painter: QPainter, area: QRectF, name: MapName, levels: tuple[float, float], unit: str
) -> None:
    """An upright bar at the left of `area`, labelled beside it in the painter's pen and font."""
    bar = QRectF(area.left(), area.top(), BAR_WIDTH, area.height())
    painter.drawImage(bar, picture(apply_colour_map(np.linspace(0, 1, 256)[None], (0, 1), name)))
    painter.save()
    painter.setPen(QColor(128, 128, 128, 110))
    painter.drawRect(bar)
    painter.restore()
    labels = area.adjusted(BAR_WIDTH + 4, 0, 0, 0)
    painter.drawText(labels, Align.AlignTop, short_number(levels[1]))
    painter.drawText(labels, Align.AlignBottom, short_number(levels[0]))
    painter.drawText(labels, Align.AlignVCenter | Qt.TextFlag.TextWordWrap, unit)
