"""The controls for how one layer is drawn."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from app import theme
from app.chrome.controls import percent_slider
from app.dialogs.base import number_in
from app.panels.base import TickBox, combo_box, ignore_wheel, line, note, set_text_or_hide
from app.panels.layers.histogram import Histogram
from app.state.layers import Layer, Levels, MapName
from app.state.stack import LayerStack
from app.widgets import with_accessible_name, with_spacing
from ml_core.findings import InputError

COLOUR_MAPS: dict[MapName, str] = {
    "grey": "Grey",
    "stretched": "Grey, with the faint brought out",
    "hot": "Red to yellow",
    "cold": "Blue to white",
    "hot_cold": "Blue and red, signed",
    "diverging": "Pale in the middle, signed",
    "viridis": "Viridis",
    "inferno": "Inferno",
    "red": "Red",
    "green": "Green",
    "labels": "A colour for each label",
}
LINE_COLOURS = {
    "#f0e442": "Yellow",
    "#ff6b57": "Red",
    "#2fbf95": "Green",
    "#b44cff": "Violet",
    "#ffffff": "White",
}
MOST_LABELS = 5000  # distinct values, above which an image is not taken for labels


class LayerEditor(QWidget):
    def __init__(self, stack: LayerStack) -> None:
        super().__init__()
        self._stack = stack
        self._layer: Layer | None = None
        self.kind = combo_box("Fill or outline", lambda: self._set(style=self.kind.currentData()))
        self.kind.addItem("Fill", "fill")
        self.kind.addItem("Outline", "outline")
        self.colours = combo_box("Colours", self._set_colours)
        self.histogram = Histogram()
        self.histogram.moved.connect(self._set_ends)
        self.levels = self._fields("Range", "automatic", self._type_levels)
        self.threshold = self._fields("Hide values", "any", self._type_threshold)
        self.opacity = percent_slider("Layer’s opacity", lambda share: self._set(opacity=share))
        ignore_wheel(self.opacity)
        self.smooth = TickBox("Smooth")
        self.smooth.clicked.connect(lambda on: self._set(smooth=on))
        self._problem, self._about = note(role="bad"), note()
        self._levels_row, self._threshold_row = (
            line(first, theme.plain_label("to", "muted"), last, stretch=-1)
            for first, last in (self.levels, self.threshold)
        )
        form = self._form = with_spacing(QFormLayout(self), 5)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        form.addRow(self.kind, self.colours)
        self.kind.setMinimumContentsLength(5)
        form.addRow(self.histogram)
        form.addRow("Range", self._levels_row)
        form.addRow("Hide from", self._threshold_row)
        form.addRow(self._problem)
        form.addRow("Opacity", line(self.opacity, self.smooth, spacing=10))
        form.addRow(self._about)
        self._problem.hide()

    def edit(self, layer: Layer | None) -> None:
        if layer is self._layer:
            return
        self._layer = layer
        self.setVisible(layer is not None)
        self.histogram.show_layer(layer)
        self._problem.hide()
        if layer is None:
            return
        self.kind.setCurrentIndex(self.kind.findData(layer.style))
        self._list_colours(layer)
        self._form.setRowVisible(self.histogram, not layer.is_discrete)
        self._form.setRowVisible(self._threshold_row, not layer.is_discrete)
        self._form.setRowVisible(self._levels_row, not layer.is_discrete and layer.style == "fill")
        _show_ends(self.levels, layer.shown_levels)
        _show_ends(self.threshold, layer.shown_threshold or (-math.inf, math.inf))
        with QSignalBlocker(self.opacity):
            self.opacity.setValue(round(100 * layer.opacity))
        self.smooth.setChecked(layer.smooth and not layer.is_discrete)
        self.smooth.setEnabled(not layer.is_discrete)
        self._about.setText(_describe(layer))

    def _fields(self, name: str, empty: str, typed: Callable[[], None]) -> list[QLineEdit]:
        fields = [
            with_accessible_name(QLineEdit(placeholderText=empty), f"{name} {end}")
            for end in ("from", "to")
        ]
        for field in fields:
            field.editingFinished.connect(partial(self._typed, field, typed))
        return fields

    def _list_colours(self, layer: Layer) -> None:
        is_outline = layer.style == "outline"
        self.colours.clear()
        for value, title in (LINE_COLOURS if is_outline else COLOUR_MAPS).items():
            self.colours.addItem(title, value)
        chosen = layer.colour if is_outline else "labels" if layer.classes else layer.colour_map
        self.colours.setCurrentIndex(self.colours.findData(chosen))
        self.colours.setEnabled(is_outline or not layer.classes)

    def _set(self, **look: Any) -> None:
        if self._layer is not None:
            self._stack.restyle(self._layer.id, **look)

    def _set_ends(self, name: str, ends: Levels) -> None:
        self._set(**{name: ends})

    def _set_colours(self) -> None:
        layer, chosen = self._layer, self.colours.currentData()
        if layer is None:
            return
        if layer.style == "outline":
            self._set(colour=chosen)
        elif chosen != "labels" or _could_be_labels(layer):
            self._set(colour_map=chosen)
        else:
            self._list_colours(layer)
            set_text_or_hide(self._problem, "This image does not hold whole-numbered labels.")

    def _typed(self, field: QLineEdit, use: Callable[[], None]) -> None:
        if not field.isModified():
            return
        field.setModified(False)
        try:
            use()
        except InputError as error:
            set_text_or_hide(self._problem, str(error))

    def _type_levels(self) -> None:
        low, high = (number_in(field, -1e30, 1e30) for field in self.levels)
        if low is not None and high is not None and high - low < 1e-30:
            raise InputError("The range must end above its start.")
        self._set(levels=None if low is None or high is None else (low, high))

    def _type_threshold(self) -> None:
        low, high = (number_in(field, -1e30, 1e30) for field in self.threshold)
        ends = -math.inf if low is None else low, math.inf if high is None else high
        if ends[0] > ends[1]:
            raise InputError("The hidden values must end above their start.")
        self._set(threshold=None if low is None and high is None else ends)


def _show_ends(fields: list[QLineEdit], ends: Levels) -> None:
    for field, end in zip(fields, ends, strict=True):
        field.setText(f"{end:.5g}" if math.isfinite(end) else "")


def _could_be_labels(layer: Layer) -> bool:
    sample = layer.image.sample
    return not (sample % 1).any() and len(set(sample.tolist())) <= MOST_LABELS


def _describe(layer: Layer) -> str:
    scan = layer.image.scan
    shape, size = (" × ".join(f"{n:.3g}" for n in ns) for ns in (scan.grid_shape, scan.voxel_mm))
    count = layer.image.volume_count
    return f"{shape} voxels of {size} mm" + (f", {count} volumes" if count > 1 else "")
