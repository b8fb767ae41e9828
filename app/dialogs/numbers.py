"""Exact values for what is otherwise dragged."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from PySide6.QtWidgets import QFormLayout, QWidget

from app.dialogs.base import Dialog, number_field, number_in
from app.views.slices.navigation import Navigation
from app.views.slices.orthogonal import SlicesView
from ml_core.findings import InputError


class NumbersDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        title: str,
        values: Mapping[str, float],
        use: Callable[[list[float]], None],
    ) -> None:
        super().__init__(parent, title)
        self._use = use
        self.fields = [number_field(name, value) for name, value in values.items()]
        form = QFormLayout()
        for field in self.fields:
            form.addRow(field.accessibleName(), field)
        self.body.addLayout(form)
        self.fields[0].selectAll()

    def apply(self) -> None:
        numbers = [value for field in self.fields if (value := number_in(field)) is not None]
        if len(numbers) < len(self.fields):
            raise InputError("Fill in every field.")
        self._use(numbers)


def ask_position(view: SlicesView, navigation: Navigation) -> None:
    """Ask for the crosshair's place. On the person's own T1, it is asked for in MNI space."""
    space, mm = view.session.layers.own_space, np.round(view.session.cursor.position.value, 1)
    values = dict(zip(("x (mm)", "y (mm)", "z (mm)"), mm, strict=True))

    def go_to(typed: Sequence[float]) -> None:
        navigation.move_to(np.array(space.from_mni(np.array(typed)) if space else typed))

    NumbersDialog(view, "Go to, in MNI space" if space else "Go to", values, go_to).open()
