"""What is written and marked around the slices. Slices lie on black in either theme."""

from collections.abc import Sequence

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from app import theme
from app.state.cursor import Point
from app.state.display import Levels
from app.views.drawing import Align, MapName, draw_colour_bar
from app.views.slices.layout import PLANE_NAMES, Pane

Bar = tuple[MapName, Levels, str]
Key = tuple[str, QColor | None]  # a text, and the colour that it explains

BAR_COLUMN = 58
LONGEST_BAR = 340
FOOTER_HEIGHT = 18
CROSSHAIR_GAP = 5
TEXT, MUTED, ACCENT = map(QColor, (theme.DARK.text, theme.DARK.muted, theme.DARK.accent))
CROSSHAIR_COLOUR = QColor(110, 230, 160, 190)


def millimetres(value: float) -> str:
    return f"{round(value):d}".replace("-", "−")


def paint_crosshair(painter: QPainter, pane: Pane, position: Point) -> None:
    """It stops short of the middle, to leave the voxel in view."""
    point, frame = pane.point_of(position), pane.frame.adjusted(15, 15, -15, -15)
    x, y = point.x(), point.y()
    painter.save()
    painter.setClipRect(frame)
    painter.setPen(QPen(CROSSHAIR_COLOUR, 0))
    painter.drawLines(
        [
            QLineF(frame.left(), y, x - CROSSHAIR_GAP, y),
            QLineF(x + CROSSHAIR_GAP, y, frame.right(), y),
            QLineF(x, frame.top(), x, y - CROSSHAIR_GAP),
            QLineF(x, y + CROSSHAIR_GAP, x, frame.bottom()),
        ]
    )
    painter.restore()


def paint_pane_labels(
    painter: QPainter, pane: Pane, position: Point, name: str, *, sides_known: bool, active: bool
) -> None:
    inner = pane.frame.adjusted(4, 1, -4, -1)
    painter.setPen(QColor(theme.DARK.raised))
    painter.drawLine(pane.frame.topRight(), pane.frame.bottomRight())
    title = ("▸ " if active else "") + PLANE_NAMES[pane.axis]
    _write_on_black(painter, inner, Align.AlignTop, title, ACCENT if active else MUTED)
    where = f"{'xyz'[pane.axis]} {millimetres(position[pane.axis])} mm"
    _write_on_black(painter, inner, Align.AlignBottom, where, MUTED)
    if name:
        room = int(inner.width())
        name = painter.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, room)
        _write_on_black(painter, inner.adjusted(0, 14, 0, 0), Align.AlignTop, name)
    places = (
        Align.AlignLeft | Align.AlignVCenter,
        Align.AlignRight | Align.AlignVCenter,
        Align.AlignBottom | Align.AlignHCenter,
        Align.AlignTop | Align.AlignHCenter,
    )
    for place, letter in zip(places, pane.letters(sides_known), strict=True):
        _write_on_black(painter, inner, place, letter)


def paint_bars(painter: QPainter, area: QRectF, bars: Sequence[Bar]) -> None:
    painter.setPen(MUTED)
    height = min(LONGEST_BAR, area.height() / len(bars))
    for number, bar in enumerate(bars):
        slot = QRectF(area.left() + 6, area.top() + number * height, area.width() - 6, height)
        draw_colour_bar(painter, slot.adjusted(0, 8, 0, -8), *bar)


def paint_footer(painter: QPainter, area: QRectF, keys: Sequence[Key], convention: str) -> None:
    painter.setPen(MUTED)
    area = area.adjusted(4, 0, -6, 0)
    metrics = painter.fontMetrics()
    painter.drawText(area, Align.AlignRight | Align.AlignVCenter, convention)
    area.setRight(area.right() - metrics.horizontalAdvance(convention) - 10)
    for text, colour in keys:
        if area.width() < 40:
            break
        if colour is not None:
            painter.fillRect(QRectF(area.left(), area.center().y() - 4, 8, 8), colour)
            area.setLeft(area.left() + 12)
        painter.setPen(MUTED if colour else TEXT)
        painter.drawText(
            area,
            Align.AlignVCenter,
            metrics.elidedText(text, Qt.TextElideMode.ElideRight, int(area.width())),
        )
        area.setLeft(area.left() + metrics.horizontalAdvance(text) + 12)


def _write_on_black(
    painter: QPainter, area: QRectF, place: Align, text: str, colour: QColor = TEXT
) -> None:
    """Legible over a zoomed image too."""
    painter.fillRect(painter.boundingRect(area, place, text).adjusted(-2, 0, 2, 0), QColor("black"))
    painter.setPen(colour)
    painter.drawText(area, place, text)
