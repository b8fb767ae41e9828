"""The plots against time, one above another, under their controls."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from app.chrome.plot_controls import PlotControls
from app.state.session import Session
from app.state.spectra import Spectra
from app.views.base import View
from app.views.carpet import CarpetView
from app.views.motion import MotionView
from app.views.scalogram import ScalogramView
from app.views.scalogram_grid import ScalogramGrid
from app.views.series import SeriesView
from app.views.time_plot import TimePlot
from app.views.traces import DenoisedPlot
from app.widgets import packed

LAYOUT_DELAY_MS = 50
LEAST_HEIGHTS = {"motion": 52, "carpet": 170, "denoised": 50, "scalogram": 72}


class Plots(QWidget):
    """Empty until `build` has run. Scrolls when more plots are open than fit."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.views: dict[str, View] = {}
        self.controls = PlotControls(session)
        content = QWidget()
        self._stack = packed(QVBoxLayout(content), 1)
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroller.setWidget(content)
        column = packed(QVBoxLayout(self))
        column.addWidget(self.controls)
        column.addWidget(self._scroller, 1)
        display = session.display
        for source in (session.preferences.plots, display.all_scalograms, display.denoising):
            source.changed.connect(self._show_newly_chosen)
        session.subject_changed.connect(self._show_chosen)

    def build(self) -> Iterator[None]:
        """One plot a step."""
        session, spectra = self._session, Spectra(self._session)
        spectra.setParent(self)
        for name, make, stretch in (
            ("series", partial(SeriesView, session), 28),
            ("motion", partial(MotionView, session), 6),
            ("carpet", partial(CarpetView, session), 18),
            ("denoised", partial(DenoisedPlot, session, spectra), 7),
            ("scalogram", partial(ScalogramView, session, spectra), 11),
            ("grid", partial(ScalogramGrid, session, spectra), 28),
        ):
            view = self.views[name] = make()
            if isinstance(view, TimePlot):
                view.least_height = LEAST_HEIGHTS[name]
            view.hide()
            self._stack.addWidget(view, stretch)
            yield
        for plot in self.findChildren(TimePlot):
            plot.make_canvas()
            yield
        self._show_chosen()

    def scroll_page(self, pages: int) -> None:
        bar = self._scroller.verticalScrollBar()
        bar.setValue(bar.value() + pages * bar.pageStep() // 2)

    def _chosen(self) -> list[View]:
        display, chosen = self._session.display, set(self._session.preferences.plots.value)
        if display.all_scalograms.value:
            chosen = (chosen - {"scalogram"}) | {"grid"}
        if display.denoising.value:
            chosen.add("denoised")
        subject = None if self._session.previewing.value else self._session.subject
        if subject is not None and not (subject.raw_series and subject.tr):
            chosen -= {"denoised", "scalogram", "grid"}  # the series, or the question, says why
        return [view for name, view in self.views.items() if name in chosen]

    def _show_chosen(self) -> None:
        chosen = self._chosen()
        aligned = [view for view in chosen if not isinstance(view, ScalogramGrid)]
        for view in aligned:
            view.show_time_axis(view is aligned[-1] or isinstance(view, CarpetView))
        for view in self.views.values():
            view.setVisible(view in chosen)

    def _show_newly_chosen(self) -> None:
        new = [view for view in self._chosen() if view.isHidden()]
        self._show_chosen()
        if new:
            # The denoised curve is read together with the scalogram under it.
            target = self._chosen()[-1] if isinstance(new[0], DenoisedPlot) else new[0]
            reveal = partial(self._scroller.ensureWidgetVisible, target, 0, 0)
            QTimer.singleShot(LAYOUT_DELAY_MS, self, reveal)
