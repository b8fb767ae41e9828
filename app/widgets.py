"""Qt's setters as expressions."""

from typing import TypeVar

from PySide6.QtWidgets import QLayout, QWidget

W = TypeVar("W", bound=QWidget)
L = TypeVar("L", bound=QLayout)


def with_accessible_name(widget: W, name: str) -> W:
    """For screen readers, where no label stands beside it."""
    widget.setAccessibleName(name)
    return widget


def with_spacing(
    layout: L, spacing: int = 0, margins: tuple[int, int, int, int] = (0, 0, 0, 0)
) -> L:
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins)
    return layout
