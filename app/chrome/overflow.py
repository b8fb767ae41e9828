"""Says that a panel goes on below its edge, in place of a sentence that the edge would cut."""

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, QTimer
from PySide6.QtWidgets import QLabel, QPushButton, QScrollArea

from app import theme

MOST_COVERED_LINES = 4  # a longer paragraph is cut between two of its lines


class MoreBelow(QPushButton):
    """Shown until the panel is scrolled. A click scrolls to what it covers."""

    def __init__(self, scroller: QScrollArea) -> None:
        super().__init__(scroller)
        self._scroller, self._bar = scroller, scroller.verticalScrollBar()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hide()
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._place)
        self.clicked.connect(lambda: self._bar.setValue(self.y()))
        self._bar.valueChanged.connect(self._place)
        for widget in (scroller.viewport(), scroller.widget()):
            if widget is not None:
                widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            self._soon.start()
        return False

    def _place(self) -> None:
        view, line = self._scroller.viewport(), self.fontMetrics().lineSpacing()
        labels = {
            label: QRect(label.mapTo(view, QPoint(0, 0)), label.size())
            for label in view.findChildren(QLabel)
            if label.isVisibleTo(view) and label.text()
        }
        is_cut = any(box.bottom() > view.height() for box in labels.values())
        self.setVisible(is_cut and self._bar.value() == 0 < self._bar.maximum())
        if self.isHidden():
            return
        top = edge = view.height() - line - 6
        for box in labels.values():
            if box.top() < edge < box.bottom():
                is_long = edge - box.top() > MOST_COVERED_LINES * line
                top = min(top, edge - (edge - box.top()) % line if is_long else box.top())
        warns = any(
            box.bottom() > top and label.property("role") in ("caution", "bad")
            for label, box in labels.items()
        )
        self.setText("⚠ More cautions below ▾" if warns else "More below ▾")
        theme.set_role(self, "more cautions" if warns else "more")
        self.setGeometry(view.x(), view.y() + top, view.width(), view.height() - top)
        self.raise_()
