"""What is written and marked around the slices. Slices lie on black in either theme."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen

from app import theme
from app.state.cursor import Point
from app.state.layers import Layer
from app.views.drawing import Align, draw_colour_bar
from app.views.slices.layout import NAME_ROOM, PLANE_NAMES, Pane
from app.views.slices.painting import hairline, label_colour

BAR_COLUMN = 54
LONGEST_BAR = 300
FOOTER_HEIGHT = 18
LETTER_ROOM = 26  # either side of a mosaic
LETTER_INSET = 18  # from a plane's edge, so that neighbours' letters are not read as a pair
LETTER_HEIGHT = 0.04  # the share of the way down a row of planes
MOST_KEYS = 8
CROSSHAIR_GAP = 5
SEED_RADIUS_MM = 6.0
SCALE_BAR_MM = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)
LONGEST_SCALE_BAR = 90
TEXT, MUTED, ACCENT = map(QColor, (theme.DARK.text, theme.DARK.muted, theme.DARK.accent))
BACKING = QColor(0, 0, 0, 170)
CROSSHAIR_COLOUR = QColor(110, 230, 160, 150)
RULER_COLOUR = QColor("#ffffff")
WRAPPED = Align.AlignTop | Qt.TextFlag.TextWordWrap


def millimetres(value: float) -> str:
    return f"{round(value):d}".replace("-", "−")


def paint_crosshair(painter: QPainter, pane: Pane, position: Point) -> None:
    """Draw the crosshair with a gap in the middle, which leaves the voxel in view."""
    point, frame = pane.point_of(position), pane.frame
    x, y = point.x(), point.y()
    painter.setPen(hairline(painter, CROSSHAIR_COLOUR))
    painter.drawLines(
        [
            QLineF(frame.left(), y, x - CROSSHAIR_GAP, y),
            QLineF(x + CROSSHAIR_GAP, y, frame.right(), y),
            QLineF(x, frame.top() + NAME_ROOM, x, y - CROSSHAIR_GAP),
            QLineF(x, y + CROSSHAIR_GAP, x, frame.bottom()),
        ]
    )


def seed_radius(pane: Pane, seed: Point) -> float:
    """The radius in pixels at which the pane cuts the seed's sphere; zero if it does not."""
    return math.sqrt(max(0, SEED_RADIUS_MM**2 - pane.distance_to(seed) ** 2)) * pane.scale


def paint_seed(painter: QPainter, pane: Pane, seed: Point) -> None:
    if radius := seed_radius(pane, seed):
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for colour, width in ((BACKING, 3.5), (TEXT, 1.5)):
            painter.setPen(QPen(colour, width))
            painter.drawEllipse(pane.point_of(seed), radius, radius)


def paint_ruler(painter: QPainter, pane: Pane, ends: tuple[Point, Point]) -> None:
    first, last = map(pane.point_of, ends)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for colour, width in ((BACKING, 4.0), (RULER_COLOUR, 1.5)):
        painter.setPen(QPen(colour, width))
        painter.drawLine(first, last)
        for end in (first, last):
            painter.drawEllipse(end, 2, 2)
    painter.setFont(_font(1.1, bold=True))
    text, room = f"{math.dist(*ends):.1f} mm", pane.frame.adjusted(4, NAME_ROOM, -4, 0)
    place = painter.boundingRect(room, Align.AlignTop, text)
    place.moveLeft(max(room.left(), min(last.x() + 8, room.right() - place.width())))
    place.moveTop(max(room.top(), min(last.y() + 6, room.bottom() - place.height())))
    _write_on_black(painter, place, Align.AlignTop, text, RULER_COLOUR)


def paint_plane_name(painter: QPainter, pane: Pane, where: str, *, active: bool) -> None:
    painter.setPen(QColor(theme.DARK.raised))
    painter.drawLine(pane.frame.topRight(), pane.frame.bottomRight())
    title = f"{PLANE_NAMES[pane.axis]}  {where}"
    inner = pane.frame.adjusted(6, 1, -4, 0)
    if painter.fontMetrics().horizontalAdvance(title) > inner.width() / 2 - 12:
        title = where
    _write_on_black(painter, inner, Align.AlignTop, title, ACCENT if active else MUTED)


def world_level(pane: Pane) -> str:
    return f"{'xyz'[pane.axis]} {millimetres(pane.level)}"


def paint_side_letters(
    painter: QPainter, area: QRectF, letters: str, height: float, top: float | None
) -> None:
    """Write the sides inside the edges of `area`, at this share of its height."""
    painter.save()
    if top is not None:
        above = QRectF(area.left(), top + 1, area.width(), NAME_ROOM)
        _write_on_black(painter, above, Align.AlignTop | Align.AlignHCenter, letters[2], MUTED)
    painter.setFont(_font(1.7, bold=True))
    row = QRectF(area.left(), area.top() + height * area.height() - 20, area.width(), 40)
    for side, letter in zip((Align.AlignLeft, Align.AlignRight), letters, strict=False):
        colour = MUTED if letter in "AP" else TEXT
        _write_on_black(painter, row, side | Align.AlignVCenter, letter, colour)
    painter.restore()


def paint_tile_label(painter: QPainter, pane: Pane, text: str, *, active: bool) -> None:
    if active:
        painter.setPen(ACCENT)
        painter.drawRect(pane.frame.adjusted(0.5, 0.5, -1, -1))
    corner = pane.frame.adjusted(3, 1, 0, 0)
    _write_on_black(painter, corner, Align.AlignTop, text, ACCENT if active else MUTED)


def paint_half_title(painter: QPainter, area: QRectF, title: str) -> None:
    _write_on_black(painter, area.adjusted(6, 0, 0, -2), Align.AlignBottom, title)


def heading_places(width: float, title: str, caption: str) -> tuple[QRectF, QRectF]:
    """The caption follows the title on its line if it fits, and is never cut off."""
    room = QRectF(6, 3, width - 12, 1000)
    first = QFontMetricsF(_font(bold=True)).boundingRect(room, WRAPPED, title)
    first.setWidth(first.width() + 1)
    if not caption:
        return first, first
    metrics = QFontMetricsF(_font())
    if first.right() + 12 + metrics.horizontalAdvance(caption) < room.right():
        room.setLeft(first.right() + 10)
    else:
        room.moveTop(first.bottom())
    room.setHeight(metrics.boundingRect(room, WRAPPED, caption).height())
    return first, room


def paint_heading(painter: QPainter, area: QRectF, title: str, caption: str) -> None:
    painter.save()
    painter.setPen(TEXT)
    places = heading_places(area.width(), title, caption)
    for place, text, bold in zip(places, (title, caption), (True, False), strict=True):
        painter.setFont(_font(bold=bold))
        painter.drawText(place.translated(area.topLeft()), WRAPPED, text)
    painter.restore()


def paint_bars(painter: QPainter, area: QRectF, layers: Sequence[Layer]) -> None:
    painter.setPen(MUTED)
    height = min(LONGEST_BAR, area.height() / len(layers))
    for number, layer in enumerate(layers):
        slot = QRectF(area.left() + 6, area.top() + number * height, area.width() - 6, height)
        scale = layer.colour_map, layer.shown_levels, layer.unit, layer.threshold
        draw_colour_bar(painter, slot.adjusted(0, 6, 0, -6), *scale)


def paint_footer(
    painter: QPainter, area: QRectF, layers: Sequence[Layer], convention: str, scale: float
) -> None:
    """The key to the outlines and labels, the scale bar, and which side is which."""
    metrics = painter.fontMetrics()
    area = area.adjusted(6, 0, -6, 0)
    length = max((mm for mm in SCALE_BAR_MM if mm * scale <= LONGEST_SCALE_BAR), default=0.1)
    painter.setPen(MUTED)
    for text in (convention, f"{length:g} mm"):
        painter.drawText(area, Align.AlignRight | Align.AlignVCenter, text)
        area.setRight(area.right() - metrics.horizontalAdvance(text) - 12)
    end, tick = QPointF(area.right() + 6, area.center().y()), QPointF(0, 3)
    start = end - QPointF(length * scale, 0)
    painter.setPen(hairline(painter, TEXT))
    painter.drawLines([QLineF(start, end), *(QLineF(x - tick, x + tick) for x in (start, end))])
    area.setRight(start.x() - 12)
    for text, colour in _keys(layers):
        if area.width() < 50:
            break
        painter.fillRect(QRectF(area.left(), area.center().y() - 4, 8, 8), colour)
        area.setLeft(area.left() + 12)
        painter.setPen(MUTED)
        fitted = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, int(area.width()))
        painter.drawText(area, Align.AlignVCenter, fitted)
        area.setLeft(area.left() + metrics.horizontalAdvance(text) + 12)


def _keys(layers: Sequence[Layer]) -> list[tuple[str, QColor]]:
    keys: dict[str, QColor] = {}
    for layer in layers:
        if layer.style == "outline":
            keys[layer.title] = QColor(layer.colour)
        elif len(set(layer.classes.values())) <= MOST_KEYS:
            keys |= {name: label_colour(layer, label) for label, name in layer.classes.items()}
    return list(keys.items())


def _font(factor: float = 1, *, bold: bool = False) -> QFont:
    font = QFont()
    font.setPointSizeF(font.pointSizeF() * factor)
    font.setBold(bold)
    return font


def _write_on_black(
    painter: QPainter, area: QRectF, place: Align, text: str, colour: QColor = TEXT
) -> None:
    """Write on a dark backing, which keeps text legible over a zoomed image."""
    painter.fillRect(painter.boundingRect(area, place, text).adjusted(-2, 0, 2, 0), BACKING)
    painter.setPen(colour)
    painter.drawText(area, place, text)
