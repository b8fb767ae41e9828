"""The settings of one preprocessing run, starting from a preset."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QSpinBox,
    QWidget,
)

from app import theme
from app.panels.base import note
from ml_core.preprocess.settings import PRESETS, SLICE_ORDERS, WIDEST_SMOOTHING_MM, Settings
from ml_core.values import Scan

PRESET_TITLES = {
    "default": "Default: as the models were trained",
    "pft": "As in the PFT paper",
    "mcnne": "As in the MCNNE paper",
    "severity": "As in the Alzheimer severity paper",
}
ORDER_TITLES = {
    "ascending": "Ascending: 1, 2, 3, …",
    "descending": "Descending: n, n−1, …",
    "interleaved-odd": "Interleaved: 1, 3, 5, … 2, 4, …",
    "interleaved-even": "Interleaved: 2, 4, 6, … 1, 3, …",
    "interleaved-descending": "Interleaved: n, n−2, … n−1, …",
}
GRID_TITLES = {"3mm": "3 mm (61×73×61)", "2mm": "2 mm (79×95×68)"}


class PreprocessDialog(QDialog):
    def __init__(self, scan: Scan, settings: Settings, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Preprocess")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        own_order = "From the scan’s own times" if scan.slice_times else "Unknown: skip the step"
        self.preset = _list({name: PRESET_TITLES.get(name, name) for name in PRESETS})
        self.preset.setPlaceholderText("Your own settings")
        self.slice_order = _list({None: own_order} | {o: ORDER_TITLES[o] for o in SLICE_ORDERS})
        self.grid = _list(GRID_TITLES)
        self.drop = QSpinBox(maximum=max(0, scan.volume_count - 2), suffix=" volumes")
        self.smoothing = QDoubleSpinBox(maximum=WIDEST_SMOOTHING_MM, decimals=1, suffix=" mm")
        self.smoothing.setSpecialValueText("Off")
        self.qmft = QCheckBox("QMFT &denoising, with its PSNR (a reconstruction)")
        self._lay_out()
        self._show(settings)
        self.slice_order.setCurrentIndex((None, *SLICE_ORDERS).index(settings.slice_order))
        self.preset.activated.connect(lambda: self._show(PRESETS[self.preset.currentData()]))
        self.grid.activated.connect(self._name_preset)
        for changed in (self.drop.valueChanged, self.smoothing.valueChanged, self.qmft.toggled):
            changed.connect(self._name_preset)

    @property
    def settings(self) -> Settings:
        """The chosen settings. Those without a field come from the last preset."""
        return replace(
            self._base,
            drop_volumes=self.drop.value(),
            slice_order=self.slice_order.currentData(),
            grid=self.grid.currentData(),
            smoothing_mm=self.smoothing.value(),
            qmft=self.qmft.isChecked(),
        )

    def _lay_out(self) -> None:
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        start = buttons.addButton("Preprocess", QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow("&Preset", self.preset)
        form.addRow("Drop the &first", self.drop)
        form.addRow("Slice &order", self.slice_order)
        form.addRow("", _hint("Slice 1 is the lowest. A wrong order is worse than none."))
        form.addRow("MNI &grid", self.grid)
        form.addRow("&Smoothing (FWHM)", self.smoothing)
        form.addRow("", self.qmft)
        form.addRow("", _hint("Each writes a further run, which no model reads."))
        form.addRow("", _hint("The models’ records hold for the defaults only."))
        form.addRow(buttons)
        theme.set_role(start, "primary").setDefault(True)

    def _show(self, settings: Settings) -> None:
        """Show settings in the fields, except the slice order, which belongs to the scan."""
        self._base = settings
        self.drop.setValue(settings.drop_volumes)
        self.grid.setCurrentIndex(self.grid.findData(settings.grid))
        self.smoothing.setValue(settings.smoothing_mm)
        self.qmft.setChecked(settings.qmft)
        self._name_preset()

    def _name_preset(self) -> None:
        chosen, presets = replace(self.settings, slice_order=None), list(PRESETS.values())
        self.preset.setCurrentIndex(presets.index(chosen) if chosen in presets else -1)


def _hint(content: str) -> QWidget:
    label = note(content)
    label.setWordWrap(False)
    return label


def _list(titles: Mapping[Any, str]) -> QComboBox:
    box = QComboBox()
    for key, title in titles.items():
        box.addItem(title, key)
    return box
