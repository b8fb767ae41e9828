"""QC-FC of the open study: its figures, their distribution, and their dependence on distance."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF

from app import theme
from app.state.study.state import StudyState
from app.views.base import Columns, View
from app.views.drawing import Align, draw_message, short_number
from ml_core.arrays import Floats
from ml_core.cohort.qc_fc import FEWEST_PEOPLE, SIGNIFICANCE, STAGES, QcFc, edge_lengths

EMPTY = (
    "How each connection follows head motion across the study. Choose Check all: it takes "
    f"{FEWEST_PEOPLE} people or more whose motion is known and whose run does not fail."
)
MARGIN = 8
AXIS_WIDTH = 30
BINS = 30
DISTANCE_BINS = 12
HEADINGS = ("median |r|", f"p<{SIGNIFICANCE:g}", "distance")

Curve = tuple[Floats, Floats]
Range = tuple[float, float]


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
        for signal in (state.replaced, state.measured):
            signal.connect(self.invalidate)

    def redraw(self) -> None:
        self.update()

    def numbers(self) -> Columns:
        return self._state.qc_fc.columns() if self._state.qc_fc else {}

    def paintEvent(self, event: QPaintEvent) -> None:
        found = self._state.qc_fc
        with QPainter(self) as painter:
            draw_message(painter, self.rect(), "" if found else EMPTY)
            if found is None:
                return
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            area = QRectF(self.rect()).adjusted(MARGIN, MARGIN, -MARGIN, -MARGIN)
            area.setTop(self._paint_figures(painter, area, found) + MARGIN)
            area.setHeight(area.height() / 2)
            correlations = [stage.r for stage in found.stages.values()]
            reach = float(np.ceil(10 * np.nanmax(np.abs(correlations))) / 10)
            curves = [_histogram(r, reach) for r in correlations]
            top = max(float(shares.max()) for _, shares in curves)
            self._paint_plot(
                painter,
                area,
                "Connections (%) by r with motion",
                curves,
                (-reach, reach),
                (0, np.ceil(top)),
            )
            curves = list(map(_by_distance, correlations))
            reach = float(np.ceil(20 * np.nanmax(np.abs([r for _, r in curves]))) / 20)
            longest = float(np.ceil(max(mm.max() for mm, _ in curves) / 10) * 10)
            area.translate(0, area.height())
            self._paint_plot(
                painter, area, "Mean r by distance (mm)", curves, (0, longest), (-reach, reach)
            )

    def _paint_figures(self, painter: QPainter, area: QRectF, found: QcFc) -> float:
        """Returns where the table ends."""
        colours, metrics = theme.colours(), self.fontMetrics()
        rows = [(f"{found.people:,} people", colours.text, HEADINGS)]
        for (name, stage), colour in zip(found.stages.items(), _stage_colours(), strict=True):
            distance = f"{stage.distance_dependence:+.2f}".replace("-", "−")
            figures = (f"{stage.median_abs_r:.3f}", f"{stage.significant_percent:.0f}%", distance)
            rows.append((STAGES[name], colour, figures))
        chance = (f"{found.chance_median_abs_r:.3f}", f"{SIGNIFICANCE:.0%}", "0")
        rows.append(("By chance", colours.muted, chance))
        line = QRectF(area.left(), area.top(), area.width(), metrics.height() + 2)
        for title, colour, cells in rows:
            painter.setPen(QColor(colour))
            painter.drawText(line, Align.AlignLeft, title)
            right = 0
            for heading, cell in zip(HEADINGS[::-1], cells[::-1], strict=True):
                painter.drawText(line.adjusted(0, 0, -right, 0), Align.AlignRight, cell)
                right += metrics.horizontalAdvance(heading) + MARGIN
            line.translate(0, line.height())
        return line.top()

    def _paint_plot(
        self,
        painter: QPainter,
        area: QRectF,
        title: str,
        curves: Sequence[Curve],
        across: Range,
        up: Range,
    ) -> None:
        colours, line = theme.colours(), self.fontMetrics().height()
        plot = area.adjusted(AXIS_WIDTH + 4, line + 4, 0, -line - 6)

        def points(x: Sequence[float] | Floats, y: Sequence[float] | Floats) -> QPolygonF:
            xs = np.interp(x, across, (plot.left(), plot.right())).tolist()
            ys = np.interp(y, up, (plot.bottom(), plot.top())).tolist()
            return QPolygonF(list(map(QPointF, xs, ys)))

        painter.setPen(QColor(colours.text))
        painter.drawText(area, Align.AlignTop, title)
        painter.setPen(QColor(colours.border))
        painter.drawRect(plot)
        painter.setPen(QPen(QColor(colours.muted), 1, Qt.PenStyle.DashLine))
        painter.drawPolyline(points((0, 0), up) if across[0] < 0 else points(across, (0, 0)))
        below = QRectF(plot.left(), plot.bottom() + 1, plot.width(), line)
        beside = QRectF(area.left(), plot.top(), AXIS_WIDTH, plot.height())
        for place, value, side in (
            (below, across[0], Align.AlignLeft),
            (below, sum(across) / 2, Align.AlignHCenter),
            (below, across[1], Align.AlignRight),
            (beside, up[0], Align.AlignRight | Align.AlignBottom),
            (beside, up[1], Align.AlignRight | Align.AlignTop),
        ):
            painter.drawText(place, side | Qt.TextFlag.TextDontClip, short_number(value))
        # The first is the widest, so that it shows where cleaning changed nothing.
        for curve, colour, width in zip(curves, _stage_colours(), (4, 1.6, 1.2), strict=True):
            painter.setPen(QPen(QColor(colour), width))
            painter.drawPolyline(points(*curve))


def _stage_colours() -> tuple[str, ...]:
    """Not amber or green, which mean Caution and Pass."""
    colours = theme.colours()
    return colours.curves[3], colours.curves[0], colours.text


def _histogram(r: Floats, reach: float) -> Curve:
    counts, edges = np.histogram(r[np.isfinite(r)], BINS, (-reach, reach))
    return (edges[:-1] + edges[1:]) / 2, 100 * counts / counts.sum()


def _by_distance(r: Floats) -> Curve:
    """Each point is the mean of as many connections as the next."""
    mm, r = edge_lengths()[np.isfinite(r)], r[np.isfinite(r)]
    groups = np.array_split(np.argsort(mm), DISTANCE_BINS)
    return np.array([mm[g].mean() for g in groups]), np.array([r[g].mean() for g in groups])
