"""Small widgets. A click on one leaves the keyboard with the slices."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QComboBox, QLabel, QPushButton, QSizePolicy, QSlider, QToolButton

from app.state.observable import Observable
from app.state.session import Session


class ElidedLabel(QLabel):
    """Plain text that gives up a part when there is no room. One that `yields` does so first."""

    def __init__(
        self,
        role: str = "",
        part: Qt.TextElideMode = Qt.TextElideMode.ElideMiddle,
        *,
        yields: bool = False,
    ) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self._part = part
        self.setProperty("role", role)
        if yields:
            self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def minimumSizeHint(self) -> QSize:
        return QSize(min(60, self.sizeHint().width()), super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), self._part, self.width() + 1)
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


class Choice(QComboBox):
    def __init__(self, name: str, state: Observable[Any], titles: Mapping[Any, str]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setToolTip(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._state, self._values = state, list(titles)
        self.addItems(list(titles.values()))
        self.activated.connect(self._choose)
        state.changed.connect(self._follow)
        self._follow()

    def _choose(self, index: int) -> None:
        self._state.set(self._values[index])

    def _follow(self) -> None:
        self.setCurrentIndex(self._values.index(self._state.value))


def compact_combo_box(name: str, letters: int) -> QComboBox:
    """About this many letters wide, however long its entries are."""
    box = QComboBox()
    box.setAccessibleName(name)
    box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(letters)
    box.setMaxVisibleItems(24)
    return box


def percent_slider(name: str, moved: Callable[[float], object]) -> QSlider:
    """`moved` gets a share from 0 to 1."""
    slider = QSlider(Qt.Orientation.Horizontal)
    slider.setAccessibleName(name)
    slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    slider.setRange(0, 100)
    slider.setMinimumWidth(40)
    slider.setMaximumWidth(160)
    slider.valueChanged.connect(lambda percent: moved(percent / 100))
    return slider


def push_button(text: str, run: Callable[[], object]) -> QPushButton:
    button = QPushButton(text)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: run())
    return button


def tool_button(text: str, tip: str, run: Callable[[], object]) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    button.setToolTip(tip)
    button.setAccessibleName(tip)
    button.clicked.connect(lambda: run())
    return button


def help_button(session: Session, page: str) -> QToolButton:
    """A small ? that opens this page of the manual."""
    button = tool_button(
        "?", "What does this mean?", lambda: session.messages.help_requested.emit(page)
    )
    button.setProperty("role", "help")
    return button


def literal(text: str) -> str:
    """Escape text for a menu or button, where & marks a key and a tab begins the shortcut."""
    return text.replace("&", "&&").replace("\t", " ")
