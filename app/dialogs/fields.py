"""Fields that may be left empty."""

import math
import os
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QLineEdit, QPushButton, QWidget

from app.widgets import named
from ml_core.findings import InputError


def as_text(value: float | None) -> str:
    return "" if value is None else f"{value:g}"


def number_field(name: str, value: float | None) -> QLineEdit:
    return named(QLineEdit(as_text(value), placeholderText="unknown"), name)


def number_in(
    field: QLineEdit, lowest: float = -math.inf, highest: float = math.inf
) -> float | None:
    """A decimal comma is as good as a point."""
    text = field.text().strip()
    if not text:
        return None
    try:
        value = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{field.accessibleName()}: “{text}” is not a number.")
    if not lowest <= value <= highest:
        raise InputError(f"{field.accessibleName()} must be between {lowest:g} and {highest:g}.")
    return value


def tr_in(field: QLineEdit) -> float | None:
    from ml_core.io.timing import LONGEST_TR, SHORTEST_TR

    return number_in(field, SHORTEST_TR, LONGEST_TR)


class PathField(QWidget):
    def __init__(self, name: str, path: Path | None, beside: Path, *, folders: bool) -> None:
        super().__init__()
        self._name, self._beside = name, str(beside)
        self.line = named(QLineEdit(str(path or ""), placeholderText="none"), name)
        self.line.setClearButtonEnabled(True)
        self.setFocusProxy(self.line)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.line)
        choosers = {"File…": self._choose_file, "Folder…": self._choose_folder}
        for text in choosers if folders else ["File…"]:
            button = QPushButton(text)
            button.setAutoDefault(False)
            button.clicked.connect(choosers[text])
            row.addWidget(button)

    @property
    def path(self) -> Path | None:
        text = self.line.text().strip()
        if text and not os.path.lexists(text):
            raise InputError(f"{self._name}: {text} does not exist.")
        return Path(text) if text else None

    def _choose_file(self) -> None:
        if chosen := QFileDialog.getOpenFileName(self, self._name, self._beside)[0]:
            self.line.setText(chosen)

    def _choose_folder(self) -> None:
        if chosen := QFileDialog.getExistingDirectory(self, self._name, self._beside):
            self.line.setText(chosen)
