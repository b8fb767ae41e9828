"""Uses the window as a person does, and reads what is on the screen."""

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialogButtonBox, QMenu

from app.views.base import View
from ml_core.values import Inputs

LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class Driver:
    def __init__(self, window, qtbot):
        self.window, self.qtbot = window, qtbot
        self.session, self.slices = window.session, window.slices
        self.stack = self.session.layers
        self.cursor, self.display = self.session.cursor, self.session.display

    def open(self, path, **given):
        self.window.opener.open([Inputs(path, **given)])
        self.settle()

    def adopt(self, subject):
        self.session.adopt(subject)
        self.settle()

    def settle(self):
        """Until no job is left, also of those that a panel starts when another has ended."""
        quiet_turns = 0
        while quiet_turns < 2:
            self.qtbot.waitUntil(lambda: self.session.jobs.idle, timeout=300_000)
            for view in self.window.findChildren(View):
                view.refresh()
            QApplication.processEvents()
            quiet_turns = quiet_turns + 1 if self.session.jobs.idle else 0

    def press(self, *keys):
        """Into whatever has the focus."""
        for key in keys:
            pressed = QKeySequence(key)[0]
            target = QApplication.focusWidget() or self.window
            QTest.keyClick(target, pressed.key(), pressed.keyboardModifiers())

    def type(self, field, text):
        field.setFocus()
        field.selectAll()
        QTest.keyClick(field, Qt.Key.Key_Delete)
        QTest.keyClicks(field, text)

    def click(self, widget, point=None):
        assert widget.isVisible() and widget.isEnabled()
        QTest.mouseClick(widget, LEFT, pos=QPointF(point or widget.rect().center()).toPoint())

    def drag(self, widget, button, start, by):
        start = start.toPoint()
        QTest.mousePress(widget, button, pos=start)
        QTest.mouseMove(widget, start + QPoint(*by))
        QTest.mouseRelease(widget, button, pos=start + QPoint(*by))

    def turn_wheel(self, point, eighths, modifier=NO_KEY):
        turn, phase = QPoint(0, eighths), Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(
            point, point, QPoint(), turn, Qt.MouseButton.NoButton, modifier, phase, False
        )
        QApplication.sendEvent(self.slices, event)

    def menu_item(self, name, *titles):
        menu = self.window.menus.by_name[name]
        menu.aboutToShow.emit()
        for title in titles:
            action = next(a for a in menu.actions() if a.text().replace("&", "").startswith(title))
            menu = self.submenu(action)
        return action

    def submenu(self, action):
        """Not `action.menu()`, after which the PySide that runs under Wine deletes the menu."""
        return next((m for m in self.window.findChildren(QMenu) if m.menuAction() is action), None)

    def choose(self, name, *titles):
        action = self.menu_item(name, *titles)
        assert action.isEnabled()
        action.trigger()

    def dialog(self, kind):
        (found,) = (each for each in self.window.findChildren(kind) if each.isVisible())
        return found

    def confirm(self, dialog):
        self.click(dialog.buttons.button(QDialogButtonBox.StandardButton.Ok))
        self.settle()
        if not QApplication.activeModalWidget():
            self.window.focus_slices()
            self.qtbot.waitUntil(self.window.isActiveWindow)

    def colour_at(self, mm, axis=2, half=0):
        pane = next(p for p in self.slices.panes if (p.axis, p.half) == (axis, half))
        point = pane.point_of(mm)
        return pixels(self.slices)[int(point.y()), int(point.x())]

    def bare_slices(self):
        self.display.crosshair.set(False)
        self.display.outlines.set("none")
        self.display.smooth.set(False)


def pixels(widget):
    """Row, column, and red, green, blue."""
    image = widget.grab().toImage().convertedTo(QImage.Format.Format_RGBA8888)
    shape = image.height(), image.width(), 4
    return np.frombuffer(image.constBits(), np.uint8).reshape(shape)[..., :3].astype(int)
