"""One person's connectivity matrix, against that of the model's reference group."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFontMetrics,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)

from app import theme, wording
from app.state.session import Session
from app.views.base import Columns, View
from app.views.drawing import Align, apply_colour_map, draw_colour_bar, picture
from app.views.figure import CHOOSING_KEYS, fill, write
from ml_core.arrays import Floats
from ml_core.regions import AAL

# Stretches of the AAL order, each with the index of its first region.
LOBES = {
    "Frontal": 0,
    "Limbic": 28,
    "Occipital": 42,
    "Parietal": 56,
    "Deep grey": 70,
    "Temporal": 78,
    "Cerebellum": 90,
}
STEPS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_Down: (1, 0),
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
}
MODES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "This person minus the comparison group": lambda person, controls: person - controls,
    "This person ◣ beside the comparison group ◥": lambda person, controls: np.where(
        np.tri(len(person), dtype=bool), person, controls
    ),
}
LARGEST_SIDE = 348
BAR_ROOM = 44
RULE = "#50000000"  # faint, since a cell may be no wider than it


class ConnectivityView(View):
    """Rows and columns are the regions that the model read, in AAL order from the top left."""

    chosen = Signal(int, int)  # two regions

    def __init__(self, session: Session, person: Floats, controls: Floats) -> None:
        super().__init__(session, "Connectivity")
        diagonal = np.eye(AAL.count, dtype=bool)
        self.regions = np.flatnonzero((np.isfinite(person) & ~diagonal).any(axis=0))
        used = np.ix_(self.regions, self.regions)
        self._person = np.where(diagonal, np.nan, person)[used]
        self._controls = np.where(diagonal, np.nan, controls)[used]
        self._cell: tuple[int, int] | None = None
        metrics = QFontMetrics(theme.small_font())
        self._line = metrics.height()
        self._left = max(map(metrics.horizontalAdvance, LOBES)) + 4
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMouseTracking(True)
        self.show_mode(next(iter(MODES)))

    @property
    def matrix_area(self) -> QRectF:
        side = min(LARGEST_SIDE, self.width() - self._left - BAR_ROOM)
        return QRectF(self._left, 1, side, side)

    @property
    def reading(self) -> tuple[str, str]:
        """The two lines under the matrix."""
        if self._cell is None or self._cell[0] == self._cell[1]:
            return (
                "Point at a cell to read it, click to see it.",
                "The model does not read blank cells.",
            )
        person, controls = (
            wording.number(matrix[self._cell], ".2f") for matrix in (self._person, self._controls)
        )
        pair = " – ".join(AAL.titles[self.regions[index]] for index in self._cell)
        if np.isnan(self._person[self._cell]):
            return pair, "The model does not read this pair."
        return pair, f"r = {person}, comparison group {controls}"

    def show_mode(self, mode: str) -> None:
        values = MODES[mode](self._person, self._controls)
        sizes = np.abs(values[np.isfinite(values)])
        limit = max(0.1, round(float(np.percentile(sizes, 99)), 1)) if sizes.size else 1.0
        self._levels = -limit, limit
        self._picture = picture(apply_colour_map(values[::-1].T, self._levels, "diverging"))
        self.update()

    def redraw(self) -> None:
        self.update()

    def numbers(self) -> Columns:
        rows, columns = np.triu_indices(len(self.regions), 1)
        names = np.array(AAL.names)[self.regions]
        return {
            "region_1": names[rows],
            "region_2": names[columns],
            "person_r": self._person[rows, columns],
            "controls_mean_r": self._controls[rows, columns],
        }

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.setFixedHeight(int(self.matrix_area.bottom()) + 2 * self._line + 4)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, area = theme.colours(), self.matrix_area
        step = area.width() / len(self.regions)
        with QPainter(self) as painter:
            painter.setFont(theme.small_font())
            painter.drawImage(area, self._picture)
            self._draw_lobes(painter, area, step)
            painter.setPen(QColor(colours.muted))
            bar = QRectF(area.right() + 4, area.top(), BAR_ROOM, area.height())
            draw_colour_bar(painter, bar, "diverging", self._levels, "r")
            if self._cell is not None:
                middle = area.topLeft() + QPointF(self._cell[1] + 0.5, self._cell[0] + 0.5) * step
                painter.setPen(QColor("black"))
                painter.drawEllipse(middle, step / 2 + 3, step / 2 + 3)
            if self.hasFocus():
                painter.setPen(QColor(colours.accent))
                painter.drawRect(area.adjusted(-1, -1, 0, 0))
            for index, content in enumerate(self.reading):
                row = QRectF(0, area.bottom() + 3 + index * self._line, self.width(), self._line)
                write(painter, row, content, colours.text if self._cell else colours.muted)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in STEPS:
            (row, column), (down, right) = self._cell or (1, 0), STEPS[event.key()]
            self._point_at(row + down, column + right)
        elif event.key() in CHOOSING_KEYS:
            self._choose()
        else:
            super().keyPressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        area = self.matrix_area
        if area.contains(event.position()):
            place = (event.position() - area.topLeft()) * (len(self.regions) / area.width())
            self._point_at(int(place.y()), int(place.x()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.matrix_area.contains(event.position()):
            self.mouseMoveEvent(event)
            self._choose()

    def _point_at(self, row: int, column: int) -> None:
        last = len(self.regions) - 1
        self._cell = min(max(row, 0), last), min(max(column, 0), last)
        self.setAccessibleDescription(" ".join(self.reading))
        self.update()

    def _choose(self) -> None:
        if self._cell is not None and self._cell[0] != self._cell[1]:
            self.chosen.emit(*self.regions[list(self._cell)].tolist())

    def _draw_lobes(self, painter: QPainter, area: QRectF, step: float) -> None:
        colours = theme.colours()
        edges = np.searchsorted(self.regions, [*LOBES.values(), AAL.count]) * step
        for name, (start, end) in zip(LOBES, pairwise(edges.tolist()), strict=True):
            if end == start:
                continue
            middle = area.top() + (start + end - self._line) / 2
            label = QRectF(0, middle, self._left - 3, self._line)
            write(painter, label, name, colours.muted, Align.AlignRight)
            fill(painter, QRectF(area.left(), area.top() + start, area.width(), 1), RULE)
            fill(painter, QRectF(area.left() + start, area.top(), 1, area.height()), RULE)
