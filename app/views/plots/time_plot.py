"""The base of the window's plots against time, which share one cursor and one zoom."""

from collections.abc import Sequence

from PySide6.QtCore import QSize
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QVBoxLayout

from app import theme
from app.state.session import Session
from app.views.base import Columns, View
from app.views.plots.chart import Chart, Lane, time_chart
from app.views.plots.plot import AXIS_HEIGHT, PADDING, Plot
from app.widgets import with_spacing
from ml_core.subject import Subject


class TimePlot(View):
    """A subclass hands the session's arrays to `lanes` and `columns`."""

    least_height = 26  # of the data area

    def __init__(self, session: Session, title: str) -> None:
        super().__init__(session, title)
        self.plot = Plot(zooms=True)
        with_spacing(QVBoxLayout(self)).addWidget(self.plot)
        cursor = session.cursor
        self.plot.pointed.connect(cursor.go_to_volume)
        self.plot.pressed.connect(self.clicked)
        self.plot.zoomed.connect(self._zoom)
        cursor.volume.changed.connect(self._follow_cursor)
        cursor.span.changed.connect(self._follow_span)
        self._follow_cursor()
        self._follow_span()

    def lanes(self) -> Sequence[Lane] | str:
        """Return what to draw, or why there is nothing. A run is open whenever this is called."""
        raise NotImplementedError

    def columns(self) -> Columns:
        """Return the numbers to export, a row for each volume."""
        raise NotImplementedError

    def clicked(self, volume: int, y: float) -> None:
        """Handle a press in the plot or on its labels, after the time cursor has gone there."""

    def minimumSizeHint(self) -> QSize:
        below = AXIS_HEIGHT if self.plot.has_x_axis else PADDING
        return QSize(0, self.least_height + PADDING + below)

    def show_time_axis(self, shown: bool) -> None:
        if shown != self.plot.has_x_axis:
            self.plot.show_x_axis(shown)
            self._fit()

    def figure(self, size: QSize, scale: float) -> QImage:
        had_axis = self.plot.has_x_axis
        self.plot.show_x_axis(True)
        picture = super().figure(size, scale)
        self.plot.show_x_axis(had_axis)
        return picture

    def numbers(self) -> Columns:
        subject = self.session.subject
        if subject is None or self._why_empty() or not (columns := self.columns()):
            return {}
        return {"time_s" if subject.tr else "volume": subject_chart(subject, ()).x, **columns}

    def blank(self) -> None:
        self.plot.show_message("")
        super().blank()

    def redraw(self) -> None:
        lanes, subject = self._why_empty() or self.lanes(), self.session.subject
        if isinstance(lanes, str):
            self.plot.show_message(lanes)
        elif subject is not None:
            self.plot.show_chart(subject_chart(subject, lanes), theme.colours())
        self._fit()

    def _fit(self) -> None:
        self.plot.setMinimumHeight(self.minimumSizeHint().height())

    def _why_empty(self) -> str:
        if self.session.subject is None:
            return f"{self.title}: open a 4D scan or a regional series."
        if self.session.previewing.value:
            return f"{self.title}: loading…"
        if self.session.subject.volume_count < 2:
            return f"{self.title}: this input has no time axis."
        return ""

    def _zoom(self, span: tuple[float, float]) -> None:
        self.session.cursor.show_span(*span)
        self._follow_span()  # the cursor may have refused it

    def _follow_cursor(self) -> None:
        self.plot.show_cursor(self.session.cursor.volume.value)

    def _follow_span(self) -> None:
        self.plot.show_span(self.session.cursor.span.value)


def subject_chart(subject: Subject, lanes: Sequence[Lane]) -> Chart:
    flagged = subject.quality.flagged if subject.quality else None
    return time_chart(lanes, subject.volume_count, subject.tr, flagged)
