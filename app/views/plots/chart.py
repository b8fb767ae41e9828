"""What a plot shows, as arrays. `Plot` draws it, for the window and for the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import Qt

from app.state.layers import Levels, MapName
from ml_core.arrays import Floats, Mask

Range = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Line:
    y: Floats  # a value for each x; several columns give several curves
    colour: str
    name: str = ""  # only a named line is read under the pointer
    style: Qt.PenStyle = Qt.PenStyle.SolidLine
    width: float = 1


@dataclass(frozen=True, eq=False)
class Heatmap:
    values: Floats  # row, x; the rows fill the lane upwards
    colour_map: MapName
    levels: Levels
    unit: str


@dataclass(frozen=True)
class Band:
    """A tinted strip between two heights, or between two values of x if it is upright."""

    ends: Range
    colour: str
    upright: bool = False


@dataclass(frozen=True, eq=False)
class Lane:
    """One y axis, and what is drawn against it."""

    label: str  # in the left margin
    lines: Sequence[Line] = ()
    heatmap: Heatmap | None = None
    bands: Sequence[Band] = ()
    rings: Sequence[tuple[int, float]] = ()  # the index of x, and the height
    y_range: Range | None = None  # None fits the lines
    rows: Sequence[tuple[float, str]] | None = None  # names in place of the axis's numbers
    title: str = ""  # in the upper left corner
    key: Sequence[tuple[str, str]] = ()  # words for the right margin, each with its colour
    height: float = 1  # beside the other lanes
    read: Callable[[int, float], str] | None = None  # words for an index of x and a height


@dataclass(frozen=True, eq=False)
class Chart:
    """Lanes, one above another, on one x axis."""

    x: Floats
    x_label: str
    x_reading: str  # a pattern for `x` and its `number` from 1
    lanes: Sequence[Lane]
    x_range: Range
    flagged: Mask | None = None


def time_chart(
    lanes: Sequence[Lane], count: int, tr: float | None, flagged: Mask | None = None
) -> Chart:
    """Chart the lanes against seconds, or against volumes from 1 if the TR is unknown."""
    volumes = np.arange(count, dtype=float)
    x, half = (volumes * tr, tr / 2) if tr else (volumes + 1, 0.5)
    label = "Time (s)" if tr else "Volume"
    reading = "{x:.1f} s, volume {number}" if tr else "Volume {number}"
    return Chart(x, label, reading, lanes, (x[0] - half, x[-1] + half), flagged)
