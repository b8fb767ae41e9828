"""A value that says when it changes."""

from typing import Generic, TypeVar

from PySide6.QtCore import QObject, Signal

T = TypeVar("T")


class Observable(QObject, Generic[T]):
    """Read `value`, write with `set`, and connect a method of a widget to `changed`."""

    changed = Signal()

    def __init__(self, value: T) -> None:
        super().__init__()
        self._value = value

    @property
    def value(self) -> T:
        return self._value

    def set(self, value: T) -> None:
        if value != self._value:
            self._value = value
            self.changed.emit()


class Switch(Observable[bool]):
    def toggle(self) -> None:
        self.set(not self.value)
