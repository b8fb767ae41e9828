"""The report's part in the main window: its commands, and the question before quitting."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QMessageBox, QWidget

from app.commands import Command, Tool
from app.report.desk import ReportDesk

if TYPE_CHECKING:
    from app.report.window import ReportWindow


class ReportCommands:
    def __init__(self, desk: ReportDesk, parent: QWidget) -> None:
        self.desk, self._parent = desk, parent
        self.window: ReportWindow | None = None

    def commands(self) -> list[Command]:
        desk, report = self.desk, partial(Command, "File", group="report")
        tool = Tool("Report", "report", place="main")
        return [
            report("Write a re&port…", self.open, ("Ctrl+P",), desk.has_subject, tool=tool),
            report("Take a &key image", desk.take_key_image, ("I",), desk.can_take_key_image),
        ]

    def open(self) -> None:
        from app.report.window import ReportWindow

        self.window = self.window or ReportWindow(self.desk, self._parent)
        self.window.show()
        self.window.raise_()
        self.window.activateWindow()

    def may_quit(self) -> bool:
        if not (words := self.desk.unfinished()):
            return True
        box = QMessageBox(self._parent, text=f"{words} Quit anyway?")
        box.setWindowTitle("Quit")
        leave = box.addButton("&Quit", QMessageBox.ButtonRole.DestructiveRole)
        box.setDefaultButton(box.addButton("Go &back", QMessageBox.ButtonRole.RejectRole))
        box.exec()
        box.deleteLater()
        return box.clickedButton() is leave
