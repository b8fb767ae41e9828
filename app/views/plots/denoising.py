"""What denoising did: connectivity between the regions, and its distribution, before and after."""

from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent

from app import theme
from app.state.session import Session
from app.views.base import Columns, View
from app.views.drawing import Align, apply_colour_map, draw_colour_bar, draw_message, picture
from app.views.figure import write
from app.views.plots.chart import Chart, Lane, Line
from app.views.plots.plot import Plot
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


def distributions(matrices: list[Matrix], colours: theme.Colours) -> Chart:
    lines = [
        Line(100 * each.density, colour, f"{each.title.lower()} (%)", width=2)
        for each, colour in zip(matrices, (colours.muted, colours.accent), strict=False)
    ]
    r = np.linspace(*LEVELS, 2 * BINS + 1)[1::2]
    return Chart(r, "r", "r = {x:.2f}", [Lane("", lines)], LEVELS)


class DenoisingView(View):
    """Rows and columns are the atlas's regions in order, from the top left."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Connectivity before and after")
        self.matrices: list[Matrix] = []
        self._cell: tuple[int, int] | None = None
        self._plot = Plot((30, GAP))
        self._plot.setParent(self)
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
        self._plot.show_chart(distributions(self.matrices, theme.colours()), theme.colours())
        self._plot.setVisible(bool(self.matrices))
        self.update()

    def blank(self) -> None:
        self._plot.hide()
        super().blank()

    def resizeEvent(self, event: QResizeEvent) -> None:
        last, line = self.matrix_area(1), self.fontMetrics().height()
        left = round(last.right()) + 5 + BAR_ROOM
        self._plot.setGeometry(left, 2 * line, self.width() - left, round(last.bottom()) - 2 * line)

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
            return hint if self._figure_scale else f"{hint} Point at a cell to read it."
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
            for index, matrix in enumerate(self.matrices):
                key = QRectF(bar.right() + GAP, index * line, self._plot.width() - GAP, line)
                write(painter, key, matrix.summary, (colours.muted, colours.accent)[index])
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
        """Go to one of the cell's regions, and on a second click to the other."""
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
