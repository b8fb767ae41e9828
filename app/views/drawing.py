"""Colour maps and the small painting routines that several views share."""

from functools import cache

import numpy as np
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from app import theme
from app.state.layers import Levels, MapName
from ml_core.arrays import Array

STRETCH = 0.4  # the power that brings out what is faint
_PYQTGRAPH_NAMES = {"viridis": "viridis", "inferno": "inferno", "diverging": "CET-D1"}
_RAMPS = {
    "grey": ("#000000", "#ffffff"),
    "stretched": ("#000000", "#ffffff"),
    "hot": ("#b01000", "#ff5a00", "#ffc400", "#ffff9a"),
    "cold": ("#0a30c8", "#1496ff", "#aaf5ff"),
    "hot_cold": ("#aaf5ff", "#1496ff", "#0a30c8", "#202020", "#c81400", "#ff8c00", "#ffff9a"),
    "groups": ("#00a5b0", "#f0f0f0", "#9a4dff"),  # the theme's two classes
    "red": ("#000000", "#ff3020"),
    "green": ("#000000", "#30ff60"),
}


@cache
def colour_table(name: MapName) -> Array:
    if name in _RAMPS:
        stops = np.array([tuple(bytes.fromhex(colour[1:])) for colour in _RAMPS[name]])
        steps, at = np.linspace(0, 1, 256), np.linspace(0, 1, len(stops))
        return np.rint([np.interp(steps, at, channel) for channel in stops.T]).T.astype(np.uint8)
    import pyqtgraph as pg  # not needed for the first slices

    return np.asarray(pg.colormap.get(_PYQTGRAPH_NAMES[name]).getLookupTable(nPts=256, alpha=False))


def apply_colour_map(values: Array, levels: Levels, name: MapName) -> Array:
    """RGBA for each value. NaN is clear."""
    low, high = levels
    missing = np.isnan(values)
    steps = (values - low) * (255 / ((high - low) or 1))
    np.fmin(np.fmax(steps, 0, out=steps), 255, out=steps)  # NaN becomes 0
    if name == "stretched":
        steps = 255 * (steps / 255) ** STRETCH
    pixels = _opaque_words(name).take(steps.astype(np.uint8))
    pixels[missing] = 0
    return pixels[..., None].view(np.uint8)


@cache
def _opaque_words(name: MapName) -> Array:
    rgba = np.column_stack([colour_table(name), np.full(256, 255, np.uint8)])
    return np.ascontiguousarray(rgba).view(np.uint32)[:, 0]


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
    painter: QPainter,
    area: QRectF,
    name: MapName,
    levels: Levels,
    unit: str,
    clear: Levels | None = None,
) -> None:
    """An upright bar at the left of `area`, labelled beside it in the painter's pen and font.

    The values within `clear` are left empty, and its ends are labelled.
    """
    bar = QRectF(area.left(), area.top(), BAR_WIDTH, area.height())
    values = np.linspace(*levels, 256)
    if clear:
        values[(values > clear[0]) & (values < clear[1])] = np.nan
    painter.drawImage(bar, picture(apply_colour_map(values[None], levels, name)))
    painter.save()
    painter.setPen(QColor(128, 128, 128, 110))
    painter.drawRect(bar)
    painter.restore()
    labels = area.adjusted(BAR_WIDTH + 4, 0, 0, 0)
    line = painter.fontMetrics().height()
    marks = [(short_number(end), end) for end in (*levels, *(clear or ()))]
    taken: list[QRectF] = []
    for text, value in (*marks, *((unit, np.interp(at, (0, 1), levels)) for at in (0.5, 0.75))):
        share, height = (value - levels[0]) / ((levels[1] - levels[0]) or 1), line
        height *= text.count("\n") + 1
        top = labels.bottom() - height - share * (labels.height() - height)
        place = QRectF(labels.left(), top, labels.width(), height)
        if text and 0 <= share <= 1 and not any(place.intersects(other) for other in taken):
            painter.drawText(place, Align.AlignVCenter | Qt.TextFlag.TextDontClip, text)
            taken.append(place)
            if text is unit:
                break
