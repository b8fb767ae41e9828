"""The open subject's results, by the name or folder of the model that was run."""

from collections.abc import Iterable, Mapping

from PySide6.QtCore import QObject, Signal

from ml_core.models.result import Result


class Results(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.by_model: Mapping[str, Result] = {}
        self.pending: frozenset[str] = frozenset()  # running, or waiting their turn

    def expect(self, names: Iterable[str]) -> None:
        self.pending = frozenset(names)
        self.changed.emit()

    def add(self, name: str, result: Result) -> None:
        self.by_model = {**self.by_model, name: result}
        self.expect(self.pending - {name})
