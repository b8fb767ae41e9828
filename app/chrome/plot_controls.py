"""The strip of controls above the plots."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QMenu, QSlider, QToolButton, QWidget

from app import theme
from app.chrome.controls import Choice
from app.state.preferences import PLOT_TITLES
from app.state.session import Session
from app.widgets import named, packed
from ml_core.regions import REGION_NAMES


class PlotControls(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, display = session, session.display
        self.region = named(QComboBox(), "Region")
        self.region.setToolTip("The selected region (R, Shift+R)")
        self.region.addItems(REGION_NAMES)
        self.region.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.region.setSizeAdjustPolicy(
            self.region.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.region.setMinimumContentsLength(13)
        self.region.setMaxVisibleItems(22)
        self.region.activated.connect(session.go_to_region)
        self.denoising = named(QSlider(Qt.Orientation.Horizontal), "Denoising threshold")
        self.denoising.setToolTip("Drop PFT coefficients below this share of the largest")
        self.denoising.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.denoising.setRange(0, 100)
        self.denoising.setMaximumWidth(160)
        self.denoising.setMinimumWidth(40)
        self.denoising.valueChanged.connect(lambda percent: display.denoising.set(percent / 100))
        self._threshold = theme.plain_label(role="muted")
        self._threshold.setFixedWidth(self.fontMetrics().horizontalAdvance("100%"))

        row = packed(QHBoxLayout(self), 4, (4, 1, 4, 4))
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
        preferences = self._session.preferences
        self._menu.clear()
        for name, title in PLOT_TITLES.items():
            action = self._menu.addAction(title, partial(preferences.toggle_plot, name))
            action.setCheckable(True)
            action.setChecked(name in preferences.plots.value)

    def _follow(self) -> None:
        percent = round(100 * self._session.display.denoising.value)
        self.region.setCurrentIndex(self._session.cursor.region.value)
        self.denoising.setValue(percent)
        self._threshold.setText(f"{percent}%" if percent else "off")
