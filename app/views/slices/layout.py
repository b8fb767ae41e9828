"""Where the planes or a mosaic's tiles lie on the screen, all at one scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QTransform

from app.state.cursor import Point
from app.state.grid import plane_axes, transformed
from ml_core.arrays import Floats

PLANE_NAMES = ("Sagittal", "Coronal", "Axial")
ENDS = ("LR", "PA", "IS")  # the low and the high end of each world axis
NAME_ROOM = 16  # above a plane
GUTTER = 8  # either side of a plane

Plane = tuple[int, float]  # the axis that it cuts, and where


@dataclass(frozen=True, eq=False)
class Camera:
    """What every pane looks at. All is in the world as `turn` leaves it."""

    box: Floats  # the lowest and the highest corner
    turn: Floats
    pan: Floats
    zoom: float
    radiological: bool


@dataclass(frozen=True, eq=False)
class Pane:
    axis: int
    level: float  # along `axis`
    half: int  # 1 for the second picture of two side by side
    frame: QRectF
    to_screen: QTransform  # from millimetres across and up
    turn: Floats  # from the world to those millimetres

    @property
    def mirrored(self) -> bool:
        return self.to_screen.m11() < 0

    @property
    def scale(self) -> float:
        """Pixels a millimetre."""
        return abs(self.to_screen.m11())

    def point_of(self, mm: Point | Floats) -> QPointF:
        turned, (across, up) = transformed(self.turn, mm), plane_axes(self.axis)
        return self.to_screen.map(QPointF(turned[across], turned[up]))

    def distance_to(self, mm: Point | Floats) -> float:
        return abs(float(transformed(self.turn, mm)[self.axis]) - self.level)

    def mm_at(self, point: QPointF) -> Floats:
        flat = self.to_screen.inverted()[0].map(point)
        turned = np.insert([flat.x(), flat.y()], self.axis, self.level)
        return transformed(np.linalg.inv(self.turn), turned)

    def letters(self, sides_known: bool) -> str:
        """At the left, right and top."""
        across, up = plane_axes(self.axis)
        ends = ENDS[across] if sides_known or across else "??"
        return (ends[::-1] if self.mirrored else ends) + ENDS[up][1]


def lay_out(
    area: QRectF, planes: Sequence[Plane], camera: Camera, *, tiled: bool, paired: bool
) -> list[Pane]:
    """In as many rows as draws them largest; if `paired`, twice over, in halves of `area`."""
    arrange = _tiles if tiled else _planes
    sizes = np.ptp(camera.box, axis=0)[[plane_axes(axis) for axis, _ in planes]]
    width, height = area.width() / 2, area.height() / 2
    splits = [[area]]
    if paired:
        splits = [
            [area.adjusted(0, 0, -width - GUTTER, 0), area.adjusted(width + GUTTER, 0, 0, 0)],
            [area.adjusted(0, 0, 0, -height), area.adjusted(0, height, 0, 0)],
        ]
    halves = max(splits, key=lambda halves: arrange(halves[0], sizes)[0])
    centre = camera.box.mean(axis=0) + camera.pan
    panes = []
    for half, part in enumerate(halves):
        scale, frames = arrange(part, sizes)
        for (axis, level), frame in zip(planes, frames, strict=True):
            across, up = plane_axes(axis)
            sign = -1 if camera.radiological and across == 0 else 1
            middle = frame.center() + QPointF(0, 0 if tiled else NAME_ROOM / 2)
            to_screen = QTransform.fromTranslate(middle.x(), middle.y())
            to_screen.scale(sign * scale * camera.zoom, -scale * camera.zoom)
            to_screen.translate(-centre[across], -centre[up])
            panes.append(Pane(axis, level, half, frame, to_screen, camera.turn))
    return panes


def _planes(area: QRectF, sizes: Floats) -> tuple[float, list[QRectF]]:
    """The scale and frames of planes of these widths and heights, which share out `area`."""

    def rows_of(columns: int) -> list[Floats]:
        return [sizes[start : start + columns] for start in range(0, len(sizes), columns)]

    def fit(rows: list[Floats]) -> float:
        across = min((area.width() - 2 * GUTTER * len(row)) / row[:, 0].sum() for row in rows)
        up = (area.height() - NAME_ROOM * len(rows)) / sum(row[:, 1].max() for row in rows)
        return float(max(1e-6, min(across, up)))

    rows = max(map(rows_of, range(len(sizes), 0, -1)), key=fit)
    scale, top, frames = fit(rows), area.top(), []
    heights = scale * np.array([row[:, 1].max() for row in rows])
    for row, height in zip(
        rows, heights + (area.height() - heights.sum()) / len(rows), strict=True
    ):
        left, widths = area.left(), scale * row[:, 0]
        for width in widths + (area.width() - widths.sum()) / len(row):
            frames.append(QRectF(left, top, width, height))
            left += width
        top += height
    return scale, frames


def _tiles(area: QRectF, sizes: Floats) -> tuple[float, list[QRectF]]:
    """The scale and frames of equal tiles a pixel apart, in the middle of `area`."""
    count, (width, height) = len(sizes), sizes[0].tolist()

    def fit(columns: int) -> float:
        rows = math.ceil(count / columns)
        return float(max(1e-6, min(area.width() / columns / width, area.height() / rows / height)))

    columns = max(range(1, count + 1), key=fit)
    scale = fit(columns)
    width, height = width * scale, height * scale
    first = area.center() - QPointF(columns * width, math.ceil(count / columns) * height) / 2
    return scale, [
        QRectF(
            first.x() + n % columns * width,
            first.y() + n // columns * height,
            width - 1,
            height - 1,
        )
        for n in range(count)
    ]
