"""What the dialogs share."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QVBoxLayout, QWidget

from app import theme
from app.widgets import packed
from ml_core.findings import InputError

Buttons = QDialogButtonBox.StandardButton


class Dialog(QDialog):
    """Fill `body`. OK calls `apply`; an `InputError` from that is shown, and the dialog stays."""

    def __init__(self, parent: QWidget, title: str, *, asks: bool = True) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.body = packed(QVBoxLayout(), 8)
        self.problem = theme.plain_label(role="bad", wrap=True)
        self.buttons = QDialogButtonBox(Buttons.Ok | Buttons.Cancel if asks else Buttons.Close)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        if asks:
            theme.set_role(self.buttons.button(Buttons.Ok), "primary")
        column = packed(QVBoxLayout(self), 10, (14, 14, 14, 12))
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
        except InputError as error:
            self.problem.setText(str(error))
            self.problem.show()
        else:
            super().accept()
