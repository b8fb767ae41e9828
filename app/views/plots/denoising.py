"""What denoising did: connectivity between the regions, and its distribution, before and after."""

from dataclasses import dataclass, replace

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen

from app import theme
from app.state.session import Session
from app.views.base import Columns, View
from app.views.drawing import Align, apply_colour_map, draw_colour_bar, draw_message, picture
from app.views.figure import fill, write, write_around
from app.wording import number
from ml_core.arrays import Floats
from ml_core.signals.connectivity import correlation_matrix, to_edges
from ml_core.values import RegionalSeries

LEVELS = (-1.0, 1.0)
BINS = 60
GAP = 10
BAR_ROOM = 40
LEAST_DISTRIBUTION_WIDTH = 200


@dataclass(frozen=True, eq=False)
class Matrix:
    title: str
    r: Floats
    image: QImage
    edges: Floats  # those that are known
    density: Floats

    @staticmethod
    def of(title: str, series: RegionalSeries) -> "Matrix":
        r = correlation_matrix(series)
        edges = to_edges(r)[np.isfinite(to_edges(r))]
        counts = np.histogram(edges, BINS, LEVELS)[0]
        image = picture(apply_colour_map(r[::-1].T, LEVELS, "diverging"))
        return Matrix(title, r, image, edges, counts / max(1, counts.sum()))

    @property
    def summary(self) -> str:
        if not self.edges.size:
            return f"{self.title}: no pair of regions has signal"
        mean, spread = (number(each, ".2f") for each in (self.edges.mean(), self.edges.std()))
        return f"{self.title}: mean {mean}, SD {spread}"


class DenoisingView(View):
    """Rows and columns are the atlas's regions in order, from the top left."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Connectivity before and after")
        self.matrices: list[Matrix] = []
        self._cell: tuple[int, int] | None = None
        self.setMinimumHeight(150)
        self.setMouseTracking(True)
        session.series.changed.connect(self.blank)

    def redraw(self) -> None:
        series = self.session.series
        raw = series.raw
        if raw is not None and series.cleaned is not None:  # compare like with like
            raw = replace(raw, values=np.where(series.cleaned.covered, raw.values, np.nan))
        both = (("Before", raw), ("After", series.cleaned))
        self.matrices = [Matrix.of(title, each) for title, each in both if each is not None]
        self._cell = None
        self.update()

    def numbers(self) -> Columns:
        if not self.matrices:
            return {}
        names = np.array(self.session.series.atlas.names)
        first, second = np.triu_indices(len(names), 1)
        edges = {f"r_{each.title.lower()}": to_edges(each.r) for each in self.matrices}
        return {"region_1": names[first], "region_2": names[second], **edges}

    def matrix_area(self, index: int) -> QRectF:
        line = self.fontMetrics().height()
        room = self.width() - LEAST_DISTRIBUTION_WIDTH - BAR_ROOM - 4 * GAP
        side = max(20, min(self.height() - 2 * line - 6, room / 2))
        return QRectF(GAP + index * (side + GAP), line + 2, side, side)

    @property
    def reading(self) -> str:
        """The line under the matrices."""
        series = self.session.series
        if self._cell is None:
            hint = f"Pearson’s r between the {series.atlas.count} regions of {series.atlas.name}."
            return hint + " Point at a cell to read it." * (self._figure_scale is None)
        pair = " – ".join(series.atlas.titles[index] for index in self._cell)
        values = ((each.title.lower(), each.r[self._cell]) for each in self.matrices)
        known = (f"{when} {number(r, '.2f')}" for when, r in values if np.isfinite(r))
        return f"{pair}: {', '.join(known) or 'no signal'}"

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, line = theme.colours(), self.fontMetrics().height()
        with QPainter(self) as painter:
            if self.outdated or not self.matrices:
                draw_message(painter, self.rect(), self.session.series.problem)
                return
            painter.fillRect(self.rect(), QColor(colours.plot))
            painter.setFont(theme.small_font())
            for index, matrix in enumerate(self.matrices):
                self._draw_matrix(painter, self.matrix_area(index), matrix)
            last = self.matrix_area(1)
            painter.setPen(QColor(colours.caution))
            if len(self.matrices) == 1:
                flags = Align.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(last, flags, self.session.series.problem)
            painter.setPen(QColor(colours.muted))
            bar = QRectF(last.right() + 5, last.top(), BAR_ROOM, last.height())
            draw_colour_bar(painter, bar, "diverging", LEVELS, "r")
            left = bar.right() + GAP
            self._draw_distributions(
                painter, QRectF(left, 2, self.width() - left - GAP, last.bottom())
            )
            row = QRectF(GAP, self.height() - line - 2, self.width() - 2 * GAP, line)
            write(painter, row, self.reading, colours.text if self._cell else colours.muted)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._cell = None
        for index, matrix in enumerate(() if self.outdated else self.matrices):
            area, count = self.matrix_area(index), len(matrix.r)
            if area.contains(event.position()):
                place = (event.position() - area.topLeft()) * (count / area.width())
                self._cell = min(int(place.y()), count - 1), min(int(place.x()), count - 1)
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """To one of the cell's regions, and on a second click to the other."""
        self.mouseMoveEvent(event)
        if self._cell is not None:
            region = self._cell[self.session.cursor.region.value == self._cell[0]]
            self.session.go_to_region(region, self.session.series.atlas)

    def leaveEvent(self, event: QEvent) -> None:
        self._cell = None
        self.update()

    def _draw_matrix(self, painter: QPainter, area: QRectF, matrix: Matrix) -> None:
        painter.drawImage(area, matrix.image)
        above = QRectF(area.left(), 0, area.width(), area.top())
        write(painter, above, f"{matrix.title} denoising", theme.colours().text)
        if self._cell is not None:
            step = area.width() / len(matrix.r)
            middle = area.topLeft() + QPointF(self._cell[1] + 0.5, self._cell[0] + 0.5) * step
            painter.setPen(QColor("black"))
            painter.drawEllipse(middle, step / 2 + 3, step / 2 + 3)

    def _draw_distributions(self, painter: QPainter, whole: QRectF) -> None:
        colours, line = theme.colours(), painter.fontMetrics().height()
        area = whole.adjusted(0, 2 * line + 4, 0, -line - 2)
        fill(painter, QRectF(area.left(), area.bottom(), area.width(), 1), colours.border)
        fill(painter, QRectF(area.center().x(), area.top(), 1, area.height()), colours.border)
        row = QRectF(area.left(), area.bottom() + 1, area.width(), line)
        for share, text in zip(
            np.linspace(0, 1, 5), ("−1", "−0.5", "r = 0", "0.5", "1"), strict=True
        ):
            write_around(painter, row, area.left() + share * area.width(), text, colours.muted)
        highest = max(float(each.density.max()) for each in self.matrices) or 1
        x = area.left() + (np.arange(BINS) + 0.5) / BINS * area.width()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for index, matrix in enumerate(self.matrices):
            colour = (colours.muted, colours.accent)[index]
            key = QRectF(whole.left(), whole.top() + index * line, whole.width(), line)
            write(painter, key, matrix.summary, colour)
            painter.setPen(QPen(QColor(colour), 2))
            y = area.bottom() - matrix.density / highest * area.height()
            painter.drawPath(pg.arrayToQPath(x, y))
