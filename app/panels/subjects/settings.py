"""The dialog in which a study's slice order, atlas and denoising are set."""

from dataclasses import replace

from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QFormLayout, QLabel, QLineEdit, QWidget

from app import theme
from app.dialogs.base import Dialog, PathField, number_field, number_in
from app.panels.base import line
from app.panels.quality.preprocess_dialog import ORDER_TITLES
from app.state.study.state import StudyState
from ml_core.cohort.settings import StudySettings
from ml_core.findings import BoldscopeError, InputError
from ml_core.signals.cleaning import STRATEGIES

ABOUT = (
    "These settings are saved with the study. They hold for its group results, its export and its "
    "plots. The models keep their own atlas and denoising."
)


class SettingsDialog(Dialog):
    def __init__(self, state: StudyState, parent: QWidget) -> None:
        super().__init__(parent, "The study’s settings")
        assert state.ratings.stored is not None
        self._state, settings, folder = state, state.settings, state.ratings.stored.folder.path
        strategy, band = settings.strategy, settings.strategy.band_hz or (None, None)
        self.slice_order, self.strategy = QComboBox(), QComboBox()
        self.slice_order.addItem("From each scan’s own times", None)
        for name, title in ORDER_TITLES.items():
            self.slice_order.addItem(title, name)
        order = settings.preprocessing.slice_order
        self.slice_order.setCurrentIndex([None, *ORDER_TITLES].index(order))
        self.atlas = PathField("Atlas", settings.atlas, folder, folders=False)
        self.atlas.line.setPlaceholderText("AAL, or choose a label image in MNI space")
        self.names = PathField("Table of names", settings.names, folder, folders=False)
        for name, each in STRATEGIES.items():
            self.strategy.addItem(each.title, name)
        self.strategy.setCurrentText(strategy.title)
        self.strategy.activated.connect(self._follow_strategy)
        self.global_signal = QCheckBox("Regress out the &global signal")
        self.global_signal.setChecked(strategy.global_signal)
        self.band = (
            _field("The band’s lower edge", band[0]),
            _field("The band’s upper edge", band[1]),
        )
        self.fd_limit = _field(
            "The censoring threshold", strategy.fd_limit_mm if strategy.censor else None
        )
        self._lay_out()

    def _lay_out(self) -> None:
        low, high = self.band
        band = line(low, theme.plain_label("to"), high, theme.plain_label("Hz", "muted"), stretch=3)
        limit = line(
            self.fd_limit, theme.plain_label("mm of displacement (Power’s)", "muted"), stretch=1
        )
        form = QFormLayout()
        for title, row, field in (
            ("Slice &order", self.slice_order, self.slice_order),
            ("&Atlas", self.atlas, self.atlas.line),
            ("Its &names", self.names, self.names.line),
            ("&Strategy", self.strategy, self.strategy),
            ("", self.global_signal, self.global_signal),
            ("&Band", band, low),
            ("C&ensor over", limit, self.fd_limit),
        ):
            form.addRow(label := QLabel(title), row)
            label.setBuddy(field)
        self.body.addWidget(theme.plain_label(ABOUT, "muted", wrap=True))
        self.body.addLayout(form)
        self.setMinimumWidth(560)
        self.slice_order.setFocus()

    def accept(self) -> None:
        """Stay open until the atlas has been read and the settings are saved."""
        try:
            self._state.set_settings(self._typed(), self._saved, self._refused)
            self.buttons.setEnabled(False)
        except BoldscopeError as error:
            self._refused(error)

    def reject(self) -> None:
        if self.buttons.isEnabled():
            super().reject()

    def _saved(self) -> None:
        QDialog.accept(self)

    def _refused(self, error: Exception) -> None:
        self.buttons.setEnabled(True)
        self.problem.setText(str(error))
        self.problem.show()

    def _follow_strategy(self) -> None:
        self.global_signal.setChecked(STRATEGIES[self.strategy.currentData()].global_signal)

    def _typed(self) -> StudySettings:
        (low, high), limit = map(number_in, self.band), number_in(self.fd_limit)
        if high is None and low is not None:
            raise InputError("Give the band’s upper edge, or leave both empty for no filter.")
        if self.names.path and not self.atlas.path:
            raise InputError("A table of names needs its atlas.")
        chosen, now = STRATEGIES[self.strategy.currentData()], self._state.settings
        strategy = replace(
            chosen,
            global_signal=self.global_signal.isChecked(),
            band_hz=None if high is None else (low or 0.0, high),
            censor=limit is not None,
            fd_limit_mm=chosen.fd_limit_mm if limit is None else limit,
        )
        preprocessing = replace(now.preprocessing, slice_order=self.slice_order.currentData())
        atlas, names = (path and path.absolute() for path in (self.atlas.path, self.names.path))
        return StudySettings(preprocessing, atlas, names, strategy)


def _field(name: str, value: float | None) -> QLineEdit:
    field = number_field(name, value)
    field.setPlaceholderText("none")
    field.setFixedWidth(70)
    return field


def in_words(state: StudyState) -> str:
    """Describe the study's atlas and denoising."""
    strategy, band = state.settings.strategy, state.settings.strategy.band_hz
    parts = (
        strategy.title,
        "with the global signal regressed out" if strategy.global_signal else "",
        f"{band[0]:g}–{band[1]:g} Hz" if band else "no filter",
        f"censored over {strategy.fd_limit_mm:g} mm" if strategy.censor else "not censored",
    )
    return f"Atlas: {state.atlas.name}. Denoising: {', '.join(filter(None, parts))}."
