"""QC-FC of the open study: its figures, their distribution, and their dependence on distance."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QVBoxLayout

from app import theme
from app.state.study.state import StudyState
from app.views.base import Columns, View
from app.views.drawing import Align, draw_message
from app.views.plots.chart import Chart, Lane, Line
from app.views.plots.plot import Plot
from app.widgets import with_spacing
from ml_core.arrays import Floats
from ml_core.cohort.qc_fc import FEWEST_PEOPLE, SIGNIFICANCE, STAGES, QcFc, edge_lengths

EMPTY = (
    "How each connection follows head motion across the study. Choose Check the study: it takes "
    f"{FEWEST_PEOPLE} included people or more whose motion is known."
)
MARGIN = 8
AXIS_WIDTH = 38
BINS = 30
DISTANCE_BINS = 12
HEADINGS = ("median |r|", f"p<{SIGNIFICANCE:g}", "distance")


class QcFcView(View):
    def __init__(self, state: StudyState) -> None:
        super().__init__(state.session, "Connectivity and motion")
        self._state = state
        self.setFont(theme.small_font())
        self.setToolTip(
            "For each connection, r is its correlation with mean FD across people. “distance” is "
            "the rank correlation of r with the connection’s length. All three should be near "
            "what chance gives."
        )
        self._plots = Plot((AXIS_WIDTH, MARGIN)), Plot((AXIS_WIDTH, MARGIN))
        table_height = (len(STAGES) + 2) * (self.fontMetrics().height() + 2) + MARGIN
        column = with_spacing(QVBoxLayout(self), 0, (0, table_height, 0, 0))
        for plot in self._plots:
            column.addWidget(plot, 1)
        state.compared.connect(self.invalidate)

    def redraw(self) -> None:
        found = self._state.qc_fc
        for plot, chart in zip(self._plots, (_histogram, _by_distance), strict=True):
            plot.setVisible(found is not None)
            if found is not None:
                plot.show_chart(chart(found), theme.colours())
        self.update()

    def numbers(self) -> Columns:
        return self._state.qc_fc.columns() if self._state.qc_fc else {}

    def paintEvent(self, event: QPaintEvent) -> None:
        found = self._state.qc_fc
        with QPainter(self) as painter:
            draw_message(painter, self.rect(), "" if found else EMPTY)
            if found is not None:
                self._paint_figures(painter, found)

    def _paint_figures(self, painter: QPainter, found: QcFc) -> None:
        colours, metrics = theme.colours(), self.fontMetrics()
        rows = [(f"{found.people:,} people", colours.text, HEADINGS)]
        for (name, stage), colour in zip(found.stages.items(), _stage_colours(), strict=True):
            distance = f"{stage.distance_dependence:+.2f}".replace("-", "−")
            figures = (f"{stage.median_abs_r:.3f}", f"{stage.significant_percent:.0f}%", distance)
            rows.append((STAGES[name], colour, figures))
        chance = (f"{found.chance_median_abs_r:.3f}", f"{SIGNIFICANCE:.0%}", "0")
        rows.append(("By chance", colours.muted, chance))
        line = QRectF(MARGIN, MARGIN, self.width() - 2 * MARGIN, metrics.height() + 2)
        for title, colour, cells in rows:
            painter.setPen(QColor(colour))
            painter.drawText(line, Align.AlignLeft, title)
            right = 0
            for heading, cell in zip(HEADINGS[::-1], cells[::-1], strict=True):
                painter.drawText(line.adjusted(0, 0, -right, 0), Align.AlignRight, cell)
                right += metrics.horizontalAdvance(heading) + MARGIN
            line.translate(0, line.height())


def _stage_colours() -> tuple[str, ...]:
    """Avoid amber and green, which mean Caution and Pass."""
    colours = theme.colours()
    return colours.curves[3], colours.curves[0], colours.text


def _stage_lines(values: list[Floats]) -> list[Line]:
    """Make the first the widest, so that it shows where cleaning changed nothing."""
    styled = zip(values, _stage_colours(), STAGES.values(), (4, 1.6, 1.2), strict=True)
    return [Line(y, colour, name, width=width) for y, colour, name, width in styled]


def _histogram(found: QcFc) -> Chart:
    correlations = [each.r for each in found.stages.values()]
    reach = float(np.ceil(10 * np.nanmax(np.abs(correlations))) / 10)
    counts = [np.histogram(r[np.isfinite(r)], BINS, (-reach, reach))[0] for r in correlations]
    lines = _stage_lines([100 * each / each.sum() for each in counts])
    lane = Lane("", lines, title="Connections (%) by r with motion")
    middles = np.linspace(-reach, reach, 2 * BINS + 1)[1::2]
    return Chart(middles, "r", "r = {x:.2f}", [lane], (-reach, reach))


def _by_distance(found: QcFc) -> Chart:
    """Chart the mean r of equally large groups of connections against their mean length."""
    correlations = [each.r for each in found.stages.values()]
    lengths, known = (
        edge_lengths(found.atlas),
        np.flatnonzero(np.isfinite(correlations).all(axis=0)),
    )
    groups = np.array_split(known[np.argsort(lengths[known])], min(DISTANCE_BINS, len(known)))
    mm, *means = (np.array([each[g].mean() for g in groups]) for each in (lengths, *correlations))
    zero = Line(0 * mm, theme.colours().muted, style=Qt.PenStyle.DashLine)
    lane = Lane("", [zero, *_stage_lines(means)], title="Mean r by distance")
    return Chart(mm, "mm", "{x:.0f} mm", [lane], (0, 1.05 * float(mm.max())))
