"""The rows above the plots: which plots, which region, and how the series are denoised."""

from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QMenu, QToolButton, QWidget

from app import theme
from app.chrome.controls import compact_combo_box, percent_slider, tool_button
from app.dialogs.atlas import AtlasDialog
from app.dialogs.numbers import NumbersDialog
from app.state.cursor import WHOLE_RUN
from app.state.observable import Observable
from app.state.preferences import PLOT_TITLES
from app.state.presets import PLOT_SETS
from app.state.session import Session
from app.widgets import with_spacing
from ml_core.regions import AAL, Atlas
from ml_core.signals.cleaning import BAND_HZ, MODELS_STRATEGY, STRATEGIES, Strategy

BANDS = {BAND_HZ: "0.01–0.1 Hz", (0.008, 0.09): "0.008–0.09 Hz", None: "No filter"}


class Row(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.row = with_spacing(QHBoxLayout(self), 4, (4, 1, 4, 3))
        self.setMinimumWidth(1)  # in a narrow window it is squeezed, and the menus stand in

    def add(self, *widgets: QWidget) -> None:
        for widget in widgets:
            self.row.addWidget(widget)


class PlotsButton(QToolButton):
    def __init__(self, session: Session, title: str) -> None:
        super().__init__()
        self._session = session
        self.setText(f"{title} ▾")
        self.setToolTip("Choose which plots are open")
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self._menu = QMenu(self)
        self._menu.aboutToShow.connect(self._fill_menu)
        self.setMenu(self._menu)

    def _fill_menu(self) -> None:
        self._menu.clear()
        for name, title in PLOT_TITLES.items():
            action = self._menu.addAction(title, partial(self._session.open_plots.toggle, name))
            action.setCheckable(True)
            action.setChecked(name in self._session.open_plots.value)
        self._menu.addSeparator()
        display = self._session.display
        options: tuple[tuple[str, Observable[Any], object, object], ...] = (
            ("Stacked curves\tS", display.stacked, True, False),
            ("Cleaned signals\tC", display.cleaned, True, False),
            ("Morlet CWT in place of the PFT\tW", display.transform, "cwt", "pft"),
            ("All scalograms\tG", display.all_scalograms, True, False),
            ("PFT denoising\tD", display.denoising, display.denoising.value or 0.2, 0.0),
        )
        for title, state, on, off in options:
            action = self._menu.addAction(
                title, partial(state.set, off if state.value == on else on)
            )
            action.setCheckable(True)
            action.setChecked(state.value == on)


class TimeZoom(QWidget):
    """Buttons that zoom every plot in time. The way back shows only while they are zoomed."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        cursor = self._cursor = session.cursor
        self.whole = tool_button("Whole run", "Show the whole run (\\)", cursor.show_whole_run)
        self.out = tool_button("−", "Zoom out in time ([)", partial(cursor.zoom_time, 0.5))
        self.closer = tool_button(
            "+", "Zoom in on time (], or Ctrl+wheel; Shift+drag pans)", partial(cursor.zoom_time, 2)
        )
        row = with_spacing(QHBoxLayout(self), 4)
        for widget in (theme.set_role(self.whole, "primary"), self.out, self.closer):
            row.addWidget(widget)
        self.whole.setFixedHeight(self.out.sizeHint().height())
        cursor.span.changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        self.whole.setVisible(self._cursor.span.value != WHOLE_RUN)


class PlotTabs(Row):
    """The usual sets of plots. A click on the open one gives its room to the slices."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.buttons = {}
        for name, (title, _) in PLOT_SETS.items():
            tab = self.buttons[name] = tool_button(title, title, partial(self._choose, name))
            tab.setToolTip("Click again to give its room to the slices")
            tab.setCheckable(True)
            self.add(tab)
        self.add(PlotsButton(session, "More"))
        self.row.addStretch()
        self.add(TimeZoom(session))
        session.open_plots.changed.connect(self._follow)
        self._follow()

    def _is_open(self, name: str) -> bool:
        return set(PLOT_SETS[name][1]) == set(self.session.open_plots.value)

    def _choose(self, name: str) -> None:
        self.session.open_plots.show_only(() if self._is_open(name) else PLOT_SETS[name][1])

    def _follow(self) -> None:
        for name, tab in self.buttons.items():
            tab.setChecked(self._is_open(name))


class RegionControls(Row):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        display = session.display
        self.plots = PlotsButton(session, "Plots")
        self.region = compact_combo_box("Region", 24)
        self.region.setToolTip("The selected region (R, Shift+R)")
        self.region.activated.connect(lambda n: session.go_to_region(n, session.series.atlas))
        self.denoising = percent_slider("Denoising threshold", display.denoising.set)
        self.denoising.setToolTip("Drop PFT coefficients below this share of the largest")
        self.denoising.sliderReleased.connect(self._follow)
        self._threshold = theme.plain_label(role="muted")
        self._threshold.setFixedWidth(self.fontMetrics().horizontalAdvance("100%"))
        self._denoise, self._about = (
            theme.plain_label("Denoise", "muted"),
            theme.plain_label(role="muted"),
        )
        back = partial(display.enlarged_scalogram.set, False)
        self.back = tool_button("◂ All scalograms", "Back to all scalograms", back)
        self._listed: Atlas | None = None

        self.add(self.plots, self.region)
        self.add(self.back, self._about)
        self.row.addStretch()
        self.zoom = TimeZoom(session)
        self.add(self._denoise, self.denoising, self._threshold, self.zoom)
        for source in (
            *(session.cursor.region, session.series, session.workspace),
            *(display.denoising, display.enlarged_scalogram),
        ):
            source.changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        session, atlas = self.session, self.session.series.atlas
        if atlas is not self._listed:
            self._listed = atlas
            self.region.clear()
            self.region.addItems(list(map(session.series.short_title, range(atlas.count))))
            self.region.view().setMinimumWidth(300)
        percent = round(100 * session.display.denoising.value)
        self.region.setCurrentIndex(session.cursor.region.value)
        self.denoising.setValue(percent)
        self._threshold.setText(f"{percent}%" if percent else "off")
        for widget in (self._denoise, self.denoising, self._threshold):
            widget.setVisible(percent > 0 or self.denoising.isSliderDown())
        series, strategy = session.series, session.display.strategy.value
        about = "" if strategy is None else "Denoised your way, not as the models read it"
        self._about.setText("Raw signals" if series.raw and series.shown is series.raw else about)
        self.region.setEnabled(series.raw is not None)
        for shared in (self.plots, self.zoom):
            shared.setVisible(session.workspace.value != "quality")
        self.back.setVisible(session.display.enlarged_scalogram.value)


class StrategyControls(Row):
    """Changes only what is on show: the models keep their own atlas and recipe."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._display = session.display
        self.strategy = compact_combo_box("Denoising strategy", 17)
        self.strategy.setToolTip("For the plots only: the models keep their own recipe")
        for name, strategy in STRATEGIES.items():
            self.strategy.addItem(strategy.title, name)
        self.strategy.view().setMinimumWidth(220)
        self.strategy.activated.connect(self._choose_strategy)
        self.global_signal, self.censor = QCheckBox("Global signal"), QCheckBox("Censor")
        self.global_signal.clicked.connect(lambda on: self._change(global_signal=on))
        self.censor.clicked.connect(lambda on: self._change(censor=on))
        self.band = compact_combo_box("Pass band", 9)
        self.band.activated.connect(self._choose_band)
        self.atlas = compact_combo_box("Atlas", 9)
        self.atlas.activated.connect(self._choose_atlas)
        self._bands: list[tuple[float, float] | None] = []
        self.row.setSpacing(8)
        self.add(self.strategy, self.global_signal, self.band, self.censor)
        self.row.addStretch()
        self.add(theme.plain_label("Atlas", "muted"), self.atlas)
        session.series.changed.connect(self._follow)
        self._follow()

    @property
    def _current(self) -> Strategy:
        return self._display.strategy.value or MODELS_STRATEGY

    def _use(self, strategy: Strategy) -> None:
        self._display.strategy.set(None if strategy == MODELS_STRATEGY else strategy)

    def _change(self, **options: Any) -> None:
        self._use(replace(self._current, **options))

    def _choose_strategy(self) -> None:
        chosen, now = STRATEGIES[self.strategy.currentData()], self._current
        kept = replace(chosen, band_hz=now.band_hz, censor=now.censor)
        self._use(chosen if chosen is MODELS_STRATEGY else kept)

    def _choose_band(self, index: int) -> None:
        if index < len(self._bands):
            self._change(band_hz=self._bands[index])
            return
        self._follow()
        ends = dict(zip(("From (Hz)", "To (Hz)"), self._current.band_hz or BAND_HZ, strict=True))
        NumbersDialog(self, "Pass band", ends, lambda hz: self._change(band_hz=tuple(hz))).open()

    def _choose_atlas(self, index: int) -> None:
        if index == self.atlas.count() - 1:
            self._follow()
            AtlasDialog(self.window(), self.session).open()
        elif index == 0:
            self._display.atlas.set(AAL)

    def _follow(self) -> None:
        strategy, atlas = self._current, self.session.series.atlas
        named = next(name for name, each in STRATEGIES.items() if each.title == strategy.title)
        self.strategy.setCurrentIndex(self.strategy.findData(named))
        is_changed = named == "default" and strategy != MODELS_STRATEGY
        self.strategy.setItemText(
            0, "The models’, changed" if is_changed else MODELS_STRATEGY.title
        )
        self.global_signal.setChecked(strategy.global_signal)
        self.censor.setChecked(strategy.censor)
        bands = dict(BANDS)
        if (band := strategy.band_hz) is not None:
            bands.setdefault(band, f"{band[0]:g}–{band[1]:g} Hz")
        self._bands = list(bands)
        self.band.clear()
        self.band.addItems([*bands.values(), "Another…"])
        self.band.setCurrentIndex(self._bands.index(strategy.band_hz))
        self.atlas.clear()
        self.atlas.addItems([*(each.name for each in dict.fromkeys((AAL, atlas))), "Another…"])
        self.atlas.setCurrentIndex(int(atlas is not AAL))
