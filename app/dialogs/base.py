"""What the dialogs share: their frame, and fields that may be left empty."""

import math
import os
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from app import theme
from app.widgets import with_accessible_name, with_spacing
from ml_core.findings import BoldscopeError, InputError

Buttons = QDialogButtonBox.StandardButton


class Dialog(QDialog):
    """Fill `body`. OK calls `apply`; an `InputError` from that is shown, and the dialog stays."""

    def __init__(self, parent: QWidget, title: str, *, asks: bool = True) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.body = with_spacing(QVBoxLayout(), 8)
        self.problem = theme.plain_label(role="bad", wrap=True)
        self.buttons = QDialogButtonBox(Buttons.Ok | Buttons.Cancel if asks else Buttons.Close)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        if asks:
            theme.set_role(self.buttons.button(Buttons.Ok), "primary")
        column = with_spacing(QVBoxLayout(self), 10, (14, 14, 14, 12))
        column.addLayout(self.body, 1)
        column.addWidget(self.problem)
        column.addWidget(self.buttons)
        self.problem.hide()

    def fit(self, width: int, height: int) -> None:
        """This size, or what the screen has room for."""
        self.resize(QSize(width, height).boundedTo(self.screen().availableSize() * 0.9))

    def apply(self) -> None:
        raise NotImplementedError

    def accept(self) -> None:
        try:
            self.apply()
        except BoldscopeError as error:
            self.problem.setText(str(error))
            self.problem.show()
        else:
            super().accept()


def as_text(value: float | None) -> str:
    return "" if value is None else f"{value:g}"


def number_field(name: str, value: float | None) -> QLineEdit:
    return with_accessible_name(QLineEdit(as_text(value), placeholderText="unknown"), name)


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
    from ml_core.io.images.timing import LONGEST_TR, SHORTEST_TR

    return number_in(field, SHORTEST_TR, LONGEST_TR)


class PathField(QWidget):
    def __init__(self, name: str, path: Path | None, beside: Path, *, folders: bool) -> None:
        super().__init__()
        self._name, self._beside = name, str(beside)
        self.line = with_accessible_name(QLineEdit(str(path or ""), placeholderText="none"), name)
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
