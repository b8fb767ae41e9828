"""Where the three planes lie on the screen, all at one scale."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QTransform

from app.state.cursor import Point
from app.state.grid import plane_axes
from ml_core.arrays import Floats

PLANE_NAMES = ("Sagittal", "Coronal", "Axial")
ENDS = ("LR", "PA", "IS")  # the low and the high end of each world axis
LETTER_ROOM = 15


@dataclass(frozen=True)
class Pane:
    axis: int  # the world axis that it cuts
    image: int  # which of the images that are shown together
    frame: QRectF
    to_screen: QTransform  # from millimetres across and up

    @property
    def mirrored(self) -> bool:
        return self.to_screen.m11() < 0

    def point_of(self, mm: Point | Floats) -> QPointF:
        across, up = plane_axes(self.axis)
        return self.to_screen.map(QPointF(mm[across], mm[up]))

    def mm_at(self, point: QPointF, through: Point) -> Floats:
        flat = self.to_screen.inverted()[0].map(point)
        mm = np.array(through)
        mm[list(plane_axes(self.axis))] = flat.x(), flat.y()
        return mm

    def letters(self, sides_known: bool) -> str:
        """At the left, right, bottom and top."""
        across, up = plane_axes(self.axis)
        ends = ENDS[across] if sides_known or across else "??"
        return (ends[::-1] if self.mirrored else ends) + ENDS[up]


def lay_out(
    area: QRectF, bounds: Floats, pan: Floats, zoom: float, image_count: int, radiological: bool
) -> list[Pane]:
    """In one row or in two, whichever draws them larger."""
    size = (bounds[1] - bounds[0]).tolist()
    centre = ((bounds[0] + bounds[1]) / 2 + pan).tolist()
    images = range(image_count)
    stacked = [[(axis, image) for axis in range(3)] for image in images]
    in_line = [[(axis, image) for axis in range(3) for image in images]]
    if image_count == 1:
        stacked = [stacked[0][:2], stacked[0][2:]]
    rows = max(in_line, stacked, key=lambda rows: _fitting_scale(area, size, rows))
    scale = _fitting_scale(area, size, rows)

    panes = []
    height = area.height() / len(rows)
    for number, row in enumerate(rows):
        widths = [size[plane_axes(axis)[0]] * scale for axis, _ in row]
        spare = (area.width() - sum(widths)) / len(row)
        left = area.left()
        for (axis, image), width in zip(row, widths, strict=True):
            frame = QRectF(left, area.top() + number * height, width + spare, height)
            across, up = plane_axes(axis)
            sign = -1 if radiological and across == 0 else 1
            to_screen = QTransform.fromTranslate(frame.center().x(), frame.center().y())
            to_screen.scale(sign * scale * zoom, -scale * zoom)
            to_screen.translate(-centre[across], -centre[up])
            panes.append(Pane(axis, image, frame, to_screen))
            left = frame.right()
    return panes


def _fitting_scale(area: QRectF, size: list[float], rows: list[list[tuple[int, int]]]) -> float:
    across = sum(size[plane_axes(axis)[0]] for axis, _ in rows[0])
    width = area.width() - 2 * LETTER_ROOM * len(rows[0])
    height = area.height() / len(rows) - 2 * LETTER_ROOM
    return max(1e-6, min(width / across, height / max(size[1:])))
