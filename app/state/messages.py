"""What the window is asked to say or to bring into view."""

from PySide6.QtCore import QObject, Signal

from ml_core.findings import BoldscopeError


class Messages(QObject):
    problem = Signal(str)  # one sentence for the user
    saved = Signal(object)  # the Path of a file that was asked for and is now written
    crashed = Signal(object)  # an exception that nobody expected
    panel_requested = Signal(str)  # the title of a side panel to bring into view
    help_requested = Signal(str)  # a page of the manual, as "reading-a-result#the-record"

    def report(self, error: Exception) -> None:
        """Show an expected failure's sentence. Anything else is a fault of the program."""
        if isinstance(error, BoldscopeError):
            self.problem.emit(str(error))
        elif isinstance(error, MemoryError):
            self.problem.emit("There is not enough free memory for this: close other programs.")
        else:
            self.crashed.emit(error)
