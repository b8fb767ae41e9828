"""The plots, one above another, under their controls."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QScrollArea, QVBoxLayout, QWidget

from app.chrome.plot_controls import PlotTabs, RegionControls, StrategyControls
from app.state.session import Session
from app.state.spectra import Spectra
from app.views.base import View
from app.views.plots.denoising import DenoisingView
from app.views.plots.quality import CarpetView, CleanedCarpetView, MotionView
from app.views.plots.scalogram import ScalogramView
from app.views.plots.scalogram_grid import ScalogramGrid
from app.views.plots.series import NetworkPlot
from app.views.plots.spectrum import SpectrumView
from app.views.plots.spikes import SpikesView
from app.views.plots.time_plot import TimePlot
from app.views.plots.traces import DenoisedPlot, MeanPlot, VoxelPlot
from app.widgets import with_spacing

LAYOUT_DELAY_MS = 50
REGIONAL = {"series", "mean", "denoised", "scalogram", "grid"}
SPECTRAL = {"denoised", "scalogram", "grid"}


class Plots(QWidget):
    """The stack is empty until `build` has run, and scrolls when more plots are open than fit."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.views: dict[str, View] = {}
        self.tabs, self.controls = PlotTabs(session), RegionControls(session)
        self.strategies = StrategyControls(session)
        content = QWidget()
        self._stack = with_spacing(QVBoxLayout(content), 1)
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroller.setWidget(content)
        column = with_spacing(QVBoxLayout(self))
        for row in (self.tabs, self.controls, self.strategies):
            column.addWidget(row)
        column.addWidget(self._scroller, 1)
        display = session.display
        for source in (
            *(session.open_plots, session.workspace),
            *(display.all_scalograms, display.enlarged_scalogram, display.denoising),
        ):
            source.changed.connect(self._show_newly_chosen)
        session.subject_changed.connect(self._show_chosen)
        session.opened.connect(session.cursor.show_whole_run)
        self._show_chosen()

    def build(self) -> Iterator[None]:
        """Make one plot at each step."""
        session, spectra = self._session, Spectra(self._session)
        spectra.setParent(self)
        for name, make, stretch, least_height in (
            ("series", partial(NetworkPlot, session), 22, 0),
            ("mean", partial(MeanPlot, session), 4, 26),
            ("motion", partial(MotionView, session), 6, 36),
            ("carpet", partial(CarpetView, session), 18, 120),
            ("cleaned_carpet", partial(CleanedCarpetView, session), 18, 90),
            ("spikes", partial(SpikesView, session), 18, 90),
            ("voxel", partial(VoxelPlot, session), 8, 36),
            ("denoised", partial(DenoisedPlot, session, spectra), 7, 44),
            ("scalogram", partial(ScalogramView, session, spectra), 14, 48),
            ("grid", partial(ScalogramGrid, session, spectra), 28, 0),
            ("spectrum", partial(SpectrumView, session), 14, 0),
            ("connectivity", partial(DenoisingView, session), 28, 0),
        ):
            view = self.views[name] = make()
            if isinstance(view, TimePlot):
                view.least_height = least_height
            view.hide()
            self._stack.addWidget(view, stretch)
            yield
        self._show_chosen()

    def scroll_page(self, pages: int) -> None:
        bar = self._scroller.verticalScrollBar()
        bar.setValue(bar.value() + pages * bar.pageStep() // 2)

    def _chosen_names(self) -> set[str]:
        display, chosen = self._session.display, set(self._session.open_plots.value)
        if display.denoising.value and chosen & REGIONAL:
            chosen.add("denoised")
        if display.all_scalograms.value:  # they need all the room there is
            chosen = {"scalogram" if display.enlarged_scalogram.value else "grid"}
        subject = None if self._session.previewing.value else self._session.subject
        if subject is not None and not (subject.raw_series and subject.tr) and chosen & SPECTRAL:
            chosen = chosen - SPECTRAL | {"series"}  # which says why, unless a question does
        if subject is not None and subject.raw_series is None and "series" in chosen:
            chosen = chosen - {"mean"} | {"voxel"}
        return chosen

    def _chosen(self) -> list[View]:
        names = self._chosen_names()
        return [view for name, view in self.views.items() if name in names]

    def _show_chosen(self) -> None:
        names, chosen = self._chosen_names(), self._chosen()
        in_quality = self._session.workspace.value == "quality"
        self.tabs.setVisible(in_quality)
        self.controls.setVisible(not in_quality or bool(names & REGIONAL))
        self.strategies.setVisible(bool(names & {"connectivity", "cleaned_carpet"}))
        self._scroller.setVisible(bool(names))
        aligned = [view for view in chosen if isinstance(view, TimePlot)]
        for plot in aligned:
            plot.show_time_axis(plot is aligned[-1])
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
