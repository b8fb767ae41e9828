"""A short list of named bars, from which a row is chosen by mouse or keyboard."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from app import theme
from app.views.drawing import Align
from app.views.figure import CHOOSING_KEYS, Figure, class_colour, fill, write

STEPS: dict[int, int] = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}
BAR_WIDTH = 56
SIGNED_WIDTH = 84


@dataclass(frozen=True)
class Bar:
    name: str  # may have several lines
    length: float  # 0 to 1; from −1 in a signed list
    figure: str = ""  # written after the bar
    choose: Callable[[], object] | None = None


class Bars(Figure):
    """With `sides`, bars start in the middle, under the names of the two directions."""

    def __init__(self, bars: Sequence[Bar], sides: tuple[str, str] | None = None) -> None:
        self._header = int(sides is not None)
        description = "; ".join(f"{bar.name} {bar.figure}".strip() for bar in bars)
        self._lines = max((len(bar.name.splitlines()) for bar in bars), default=1)
        super().__init__(len(bars) * self._lines + self._header, description)
        self.bars, self._sides, self._current = bars, sides, 0
        if any(bar.choose for bar in bars):
            self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self.setCursor(Qt.CursorShape.PointingHandCursor)

    def row_area(self, index: int) -> QRectF:
        top = (index * self._lines + self._header) * self.line_height
        return QRectF(0, top, self.width(), self._lines * self.line_height)

    def draw(self, painter: QPainter) -> None:
        colours, measure = theme.colours(), painter.fontMetrics().horizontalAdvance
        figures = max((measure(bar.figure) + 5 for bar in self.bars if bar.figure), default=0)
        width = SIGNED_WIDTH if self._sides else BAR_WIDTH
        left = self.width() - figures - width
        if self._sides:
            header = QRectF(0, 0, self.width(), self.line_height)
            ends = "← {}    {} →".format(*self._sides)
            write(painter, header, ends, colours.muted, Align.AlignRight)
        for index, bar in enumerate(self.bars):
            row = self.row_area(index)
            if self.hasFocus() and index == self._current:
                fill(painter, row, colours.border)
            tight = self.line_height - 2
            for number, part in enumerate(bar.name.splitlines()):
                top = row.top() + self._lines + number * tight
                write(painter, QRectF(0, top, left - 5, tight), part, colours.text)
            write(painter, row, bar.figure, colours.text, Align.AlignRight)
            self._draw_bar(painter, QRectF(left, row.center().y() - 4, width, 8), bar.length)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in STEPS or event.key() in CHOOSING_KEYS:
            self._choose(self._current + STEPS.get(event.key(), 0))
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._choose((int(event.position().y()) // self.line_height - self._header) // self._lines)

    def _choose(self, index: int) -> None:
        if 0 <= index < len(self.bars) and (choose := self.bars[index].choose):
            self._current = index
            self.update()
            choose()

    def _draw_bar(self, painter: QPainter, track: QRectF, length: float) -> None:
        colours = theme.colours()
        fill(painter, track, colours.raised)
        if not self._sides:
            fill(painter, track.adjusted(0, 0, (length - 1) * track.width(), 0), colours.accent)
            return
        middle = track.center().x()
        bar = QRectF(middle, track.top(), length * track.width() / 2, track.height()).normalized()
        fill(painter, bar, class_colour(int(length > 0)))
        fill(painter, QRectF(middle - 0.5, track.top() - 2, 1, track.height() + 4), colours.muted)
