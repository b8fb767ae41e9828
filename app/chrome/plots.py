"""The plots against time, one above another, under their controls."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QMenu,
    QScrollArea,
    QSlider,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app import theme
from app.chrome.controls import Choice
from app.state.preferences import PLOT_TITLES
from app.state.session import Session
from app.state.spectra import Spectra
from app.views.base import View
from app.views.plots.quality import CarpetView, MotionView
from app.views.plots.scalogram import ScalogramView
from app.views.plots.scalogram_grid import ScalogramGrid
from app.views.plots.series import SeriesView
from app.views.plots.time_plot import TimePlot
from app.views.plots.traces import DenoisedPlot
from app.widgets import with_accessible_name, with_spacing
from ml_core.regions import AAL


class PlotControls(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, display = session, session.display
        self.region = with_accessible_name(QComboBox(), "Region")
        self.region.setToolTip("The selected region (R, Shift+R)")
        self.region.addItems(AAL.names)
        self.region.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.region.setSizeAdjustPolicy(
            self.region.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.region.setMinimumContentsLength(13)
        self.region.setMaxVisibleItems(22)
        self.region.activated.connect(session.go_to_region)
        self.denoising = with_accessible_name(
            QSlider(Qt.Orientation.Horizontal), "Denoising threshold"
        )
        self.denoising.setToolTip("Drop PFT coefficients below this share of the largest")
        self.denoising.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.denoising.setRange(0, 100)
        self.denoising.setMaximumWidth(160)
        self.denoising.setMinimumWidth(40)
        self.denoising.valueChanged.connect(lambda percent: display.denoising.set(percent / 100))
        self._threshold = theme.plain_label(role="muted")
        self._threshold.setFixedWidth(self.fontMetrics().horizontalAdvance("100%"))

        row = with_spacing(QHBoxLayout(self), 4, (4, 1, 4, 4))
        self.setMinimumWidth(480)  # in a narrow window it is squeezed, and the menus stand in
        row.addWidget(self._plots_button())
        row.addWidget(self.region)
        row.addWidget(Choice("Layout (S)", display.stacked, {True: "Stacked", False: "Overlaid"}))
        row.addWidget(Choice("Signals (C)", display.cleaned, {True: "Cleaned", False: "Raw"}))
        row.addStretch()
        row.addWidget(Choice("Transform (W)", display.transform, {"pft": "PFT", "cwt": "CWT"}))
        row.addWidget(Choice("Scalograms (G)", display.all_scalograms, {False: "One", True: "All"}))
        row.addSpacing(4)
        row.addWidget(theme.plain_label("Denoise", "muted"))
        row.addWidget(self.denoising, 1)
        row.addWidget(self._threshold)
        session.cursor.region.changed.connect(self._follow)
        display.denoising.changed.connect(self._follow)
        self._follow()

    def _plots_button(self) -> QToolButton:
        button = QToolButton()
        button.setText("Plots ▾")
        button.setToolTip("Choose which plots are open")
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self._menu = QMenu(button)
        self._menu.aboutToShow.connect(self._fill_menu)
        button.setMenu(self._menu)
        return button

    def _fill_menu(self) -> None:
        session = self._session
        self._menu.clear()
        for name, title in PLOT_TITLES.items():
            action = self._menu.addAction(title, partial(session.toggle_plot, name))
            action.setCheckable(True)
            action.setChecked(name in session.open_plots.value)

    def _follow(self) -> None:
        percent = round(100 * self._session.display.denoising.value)
        self.region.setCurrentIndex(self._session.cursor.region.value)
        self.denoising.setValue(percent)
        self._threshold.setText(f"{percent}%" if percent else "off")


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
        self._stack = with_spacing(QVBoxLayout(content), 1)
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroller.setWidget(content)
        column = with_spacing(QVBoxLayout(self))
        column.addWidget(self.controls)
        column.addWidget(self._scroller, 1)
        display = session.display
        for source in (session.open_plots, display.all_scalograms, display.denoising):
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
        display, chosen = self._session.display, set(self._session.open_plots.value)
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
