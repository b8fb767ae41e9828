"""Runs the real program, and answers a test's questions about it on the standard streams.

Each line read is an expression, evaluated on the UI thread; each line written is its value.
"""

import json
import sys
import threading
import traceback  # noqa: F401 (for the questions)

from PySide6.QtCore import QObject, QPoint, Qt, Signal
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QFileDialog,  # noqa: F401 (for the questions)
    QMenu,
    QWidget,
)

from app import launch
from app.cli.dispatch import main


def box(widget):
    """Left, top, right and bottom on the screen."""
    corner = widget.mapToGlobal(QPoint(0, 0))
    return corner.x(), corner.y(), corner.x() + widget.width(), corner.y() + widget.height()


def _targets(top):
    for widget in sorted((top, *top.findChildren(QWidget)), key=lambda w: w.inherits("QMenuBar")):
        if not widget.isVisible() or not widget.isEnabled() or widget.visibleRegion().isEmpty():
            continue
        if isinstance(widget, QAbstractButton):
            yield widget.text(), widget, widget.rect()
        elif isinstance(widget, QMenu) or widget.inherits("QMenuBar"):
            yield from ((a.text(), widget, widget.actionGeometry(a)) for a in widget.actions())
        elif isinstance(widget, QAbstractItemView):
            model = widget.model()
            first = model.index(0, 0, widget.rootIndex())
            everything = Qt.MatchFlag.MatchStartsWith | Qt.MatchFlag.MatchRecursive
            for index in model.match(first, Qt.ItemDataRole.DisplayRole, "", -1, everything):
                yield str(index.data()), widget.viewport(), widget.visualRect(index)
        yield widget.accessibleName(), widget, widget.rect()


def locate(text):
    """The middle of the button, menu item, row or named widget whose text starts so."""
    top = QApplication.activePopupWidget() or QApplication.activeModalWidget()
    for title, widget, rect in _targets(top or QApplication.activeWindow() or QWidget()):
        if title.replace("&", "").strip().startswith(text):
            point = widget.mapToGlobal(rect.intersected(widget.rect()).center())
            return point.x(), point.y()
    return None


def typed_path():
    dialog = QApplication.activeModalWidget()
    return dialog.findChild(QWidget, "fileNameEdit").text()


class Answerer(QObject):
    asked = Signal(str)

    def __init__(self, window):
        super().__init__(window)
        self._names = globals() | {"window": window, "session": window.session, "faults": []}
        window.session.messages.crashed.connect(self._names["faults"].append)
        self.asked.connect(self._answer, Qt.ConnectionType.QueuedConnection)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        for line in sys.stdin:
            self.asked.emit(line)

    def _answer(self, expression):
        try:
            reply = {"value": eval(expression, self._names)}
        except Exception as error:
            reply = {"error": repr(error)}
        print(json.dumps(reply, default=repr), file=sys.__stdout__, flush=True)


if __name__ == "__main__":
    show = launch.show
    launch.show = lambda window: (Answerer(window), show(window))
    sys.stdout = sys.stderr
    sys.exit(main(sys.argv[1:]))
