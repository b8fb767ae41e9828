"""What the side panels are built from."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app import theme
from app.chrome.controls import push_button
from app.chrome.overflow import MoreBelow
from app.marks import MARKS, Mark
from app.state.session import Session
from ml_core.findings import Finding, Level

FINDING_MARKS = {
    Level.INFO: Mark("•", "Note", "muted"),
    Level.WARNING: MARKS["caution"],
    Level.ERROR: MARKS["fail"],
}
MARGIN = 6


class Panel(QWidget):
    """A scrolling `body` in `frame`. `refresh` runs at once on `invalidate`, or when next shown.

    At once, so that no frame pairs one person's name with another's results.
    """

    def __init__(self, session: Session, title: str) -> None:
        super().__init__()
        self.session = session
        self.setAccessibleName(title)
        self.setMinimumWidth(240)
        self.body = Column(spacing=5)
        self.body.box.setContentsMargins(MARGIN - 2, MARGIN, MARGIN, MARGIN)  # 2 mark the focus
        page = Column(self.body)
        page.box.addStretch()
        self.scroller = QScrollArea(widgetResizable=True)
        self.scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # A stop for Tab, or text below the last control could not be read without a mouse.
        self.scroller.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.scroller.setAccessibleName(f"{title}: scroll with the arrow keys")
        self.scroller.setProperty("role", "panel")
        self.scroller.setWidget(page)
        MoreBelow(self.scroller)
        self.frame = QVBoxLayout(self)
        self.frame.setContentsMargins(0, 0, 0, 0)
        self.frame.setSpacing(0)
        self.frame.addWidget(self.scroller, 1)
        self._stale = True
        session.subject_changed.connect(self.invalidate)

    def refresh(self) -> None:
        raise NotImplementedError

    def invalidate(self) -> None:
        self._stale = not self.isVisible()
        if not self._stale:
            self.refresh()
            self.order_tab_stops()

    def put_on_top(self, header: QWidget) -> None:
        """Put a widget above the scrolling body, and before it in the order of Tab."""
        header.setContentsMargins(MARGIN, MARGIN - 2, MARGIN, 0)
        self.frame.insertWidget(0, header)
        header.lower()

    def order_tab_stops(self) -> None:
        """Order the panel's stops for Tab, since Qt puts each new widget last in the window."""
        stops = [
            child
            for child in self.findChildren(QWidget)
            if child.focusPolicy() & Qt.FocusPolicy.TabFocus
            and child.window() is self.window()
            and child.focusProxy() is None
        ]
        for first, second in pairwise(stops):
            QWidget.setTabOrder(first, second)

    def showEvent(self, event: QShowEvent) -> None:
        if self._stale:
            self.invalidate()


class Column(QWidget):
    def __init__(self, *widgets: QWidget, spacing: int = 3, margin: int = 0) -> None:
        super().__init__()
        self.box = QVBoxLayout(self)
        self.box.setContentsMargins(margin, margin, margin, margin)
        self.box.setSpacing(spacing)
        self.add(*widgets)

    def add(self, *widgets: QWidget) -> None:
        for widget in widgets:
            self.box.addWidget(widget)

    def fill(self, widgets: Iterable[QWidget]) -> None:
        """Hold these in place of what it held; with none, take no room."""
        while (item := self.box.takeAt(0)) is not None:
            if old := item.widget():
                old.hide()
                old.deleteLater()
        self.add(*widgets)
        if self.parentWidget() is not None:  # or it would open as a window of its own
            self.setVisible(self.box.count() > 0)


class Fold(Column):
    """A title that opens what lies under it."""

    def __init__(self, title: str, *widgets: QWidget) -> None:
        self.switch, inside = QToolButton(), Column(*widgets)
        super().__init__(self.switch, inside)
        self.switch.setText(title)
        self.switch.setCheckable(True)
        self.switch.setAutoRaise(True)
        self.switch.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.switch.setIconSize(QSize(10, 10))
        self.switch.toggled.connect(inside.setVisible)
        self.switch.toggled.connect(self._turn_arrow)
        self._turn_arrow(False)
        inside.hide()

    def _turn_arrow(self, is_open: bool) -> None:
        self.switch.setArrowType(Qt.ArrowType.DownArrow if is_open else Qt.ArrowType.RightArrow)


class Notes(Column):
    """Findings, worst first, each with the mark of its level."""

    def __init__(self, findings: Sequence[Finding] = ()) -> None:
        super().__init__()
        self._shown: list[Finding] | None = None
        if findings:
            self.show_findings(findings)

    def show_findings(self, findings: Iterable[Finding]) -> None:
        ordered = sorted(dict.fromkeys(findings), key=lambda each: -list(Level).index(each.level))
        if ordered != self._shown:
            self._shown = ordered
            self.fill(map(_finding_row, ordered))


class TickBox(QCheckBox):
    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setStyleSheet("spacing: 3px")  # nearer to its own title than to its neighbour's


def line(*widgets: QWidget, stretch: int = 0, spacing: int = 4) -> QWidget:
    """Put widgets side by side. The one at the index `stretch` takes the spare width."""
    holder = QWidget()
    box = QHBoxLayout(holder)
    box.setContentsMargins(0, 0, 0, 0)
    box.setSpacing(spacing)
    for index, widget in enumerate(widgets):
        box.addWidget(widget, int(index == stretch))
    return holder


def text(content: str = "", role: str = "", *, small: bool = False) -> QLabel:
    """Wrapping plain text that never widens its panel."""
    label = theme.plain_label(_breakable(content), role, wrap=True)
    label.setMinimumWidth(1)
    if small:
        label.setFont(theme.small_font())
    return label


def note(content: str = "", role: str = "muted") -> QLabel:
    return text(content, role, small=True)


def set_text_or_hide(label: QLabel, content: str) -> None:
    """Set a label's text, and hide it if that is empty."""
    label.setText(_breakable(content))
    label.setVisible(bool(content))


def enlarged(label: QLabel, factor: float) -> QLabel:
    font = label.font()
    font.setPointSizeF(font.pointSizeF() * factor)
    font.setBold(True)
    label.setFont(font)
    return label


def section(title: str, *widgets: QWidget) -> Column:
    column = Column(text(title, "heading"), *widgets)
    column.box.setContentsMargins(0, 7, 0, 0)
    return column


def button(title: str, on_click: Callable[[], object], *, small: bool = False) -> QPushButton:
    made = push_button(title, on_click)
    made.setAutoDefault(True)  # so that Enter presses it, as Space does
    if small:
        made.setFont(theme.small_font())
        made.setStyleSheet("padding: 1px 4px")
    return made


def combo_box(name: str, on_choice: Callable[[], object]) -> QComboBox:
    """A drop-down list that its longest entry does not widen."""
    made = QComboBox()
    ignore_wheel(made)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setAccessibleName(name)
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    made.activated.connect(lambda _: on_choice())
    return made


def ignore_wheel(field: QWidget) -> None:
    """Scrolling a panel must not change a field that passes under the pointer."""
    field.installEventFilter(_WheelPassedOn(field))


class _WheelPassedOn(QObject):
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.Wheel:
            return False
        event.ignore()
        return True


def _finding_row(finding: Finding) -> QWidget:
    sign, _, role = FINDING_MARKS[finding.level]
    mark = text(sign, role)
    mark.setAlignment(Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignHCenter)
    mark.setFixedWidth(mark.fontMetrics().height() - 2)
    return line(mark, text(finding.message, role), stretch=1)


def _breakable(content: str) -> str:
    """Qt wraps only between words, which would cut off a long file name."""
    return re.sub(r"([^\s/-]{30})(?=\S)", "\\1\u200b", content)
