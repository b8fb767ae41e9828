"""The base of the small pictures in the side panels."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from app import theme
from app.views.drawing import Align

CHOOSING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)


class Figure(QWidget):
    """As tall as `lines` of small text. `description` says in words what `draw` shows."""

    def __init__(self, lines: float, description: str) -> None:
        super().__init__()
        self.line_height = QFontMetrics(theme.small_font()).height() + 2
        self.setFixedHeight(round(lines * self.line_height))
        self.setAccessibleName(description)

    def draw(self, painter: QPainter) -> None:
        raise NotImplementedError

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(theme.small_font())
            self.draw(painter)


def write(
    painter: QPainter,
    area: QRectF,
    content: str,
    colour: str,
    align: Qt.AlignmentFlag = Align.AlignLeft,
) -> None:
    painter.setPen(QColor(colour))
    fitted = painter.fontMetrics().elidedText(
        content, Qt.TextElideMode.ElideMiddle, int(area.width()) + 1
    )
    painter.drawText(area, align | Align.AlignVCenter, fitted)


def write_around(painter: QPainter, row: QRectF, x: float, content: str, colour: str) -> None:
    """Centred on `x`, as far as `row` allows."""
    width = painter.fontMetrics().horizontalAdvance(content) + 2
    left = max(row.left(), min(x - width / 2, row.right() - width))
    write(painter, QRectF(left, row.top(), width, row.height()), content, colour)


def fill(painter: QPainter, area: QRectF, colour: str, *, hatched: bool = False) -> None:
    style = Qt.BrushStyle.BDiagPattern if hatched else Qt.BrushStyle.SolidPattern
    painter.fillRect(area, QBrush(QColor(colour), style))


def class_colour(rank: int) -> str:
    """The unaffected class is first."""
    return theme.colours().affected if rank else theme.colours().unaffected
