"""Dialogs that pick from a list: a series or table row, and the network's regions."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from app import theme
from app.dialogs.base import Buttons, Dialog
from app.state.preferences import Preferences
from app.state.session import Session
from app.widgets import with_accessible_name
from ml_core.findings import ChoiceNeeded, InputError
from ml_core.regions import AAL
from ml_core.values import Inputs

QUESTIONS = {
    "series": "This folder holds several series. Which one should be opened?",
    "row": "This table holds several people or visits. Which row is this person’s?",
}
REGIONS_NOTE = (
    "These regions are plotted, outlined and averaged as the default mode network. "
    "The models keep the regions that they were trained on."
)


class _ListDialog(Dialog):
    def __init__(self, parent: QWidget, title: str, text: str, items: tuple[str, ...]) -> None:
        super().__init__(parent, title)
        self.filter = with_accessible_name(QLineEdit(placeholderText="Filter"), "Filter")
        self.filter.textChanged.connect(self._narrow)
        self.list = with_accessible_name(QListWidget(), title)
        self.list.setUniformItemSizes(True)
        self.list.addItems(items)
        for widget in (theme.plain_label(text, wrap=True), self.filter, self.list):
            self.body.addWidget(widget)
        self.fit(460, 460)
        self.filter.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        shown = [item for item in self.items if not item.isHidden()]
        if event.key() == Qt.Key.Key_Down and self.filter.hasFocus() and shown:
            self.list.setCurrentItem(shown[0])
            self.list.setFocus()
        else:
            super().keyPressEvent(event)

    @property
    def items(self) -> list[QListWidgetItem]:
        return [self.list.item(row) for row in range(self.list.count())]

    def _narrow(self, text: str) -> None:
        for item in self.items:
            item.setHidden(text.strip().casefold() not in item.text().casefold())


class ChoiceDialog(_ListDialog):
    """Nothing is chosen beforehand: a row picked by default would be another person's."""

    def __init__(
        self, parent: QWidget, session: Session, inputs: Inputs, need: ChoiceNeeded
    ) -> None:
        question = QUESTIONS.get(need.field, str(need))
        super().__init__(parent, f"Choose a {need.field}", question, need.choices)
        self._session, self._inputs, self._field = session, inputs, need.field
        self.list.itemDoubleClicked.connect(self.accept)

    def apply(self) -> None:
        shown = [item for item in self.items if not item.isHidden()]
        chosen = [item for item in shown if item.isSelected() or len(shown) == 1]
        if not chosen:
            raise InputError("Choose one from the list.")
        answer: dict[str, Any] = {self._field: chosen[0].text()}
        self._session.revise(replace(self._inputs, **answer))


class RegionsDialog(_ListDialog):
    def __init__(self, parent: QWidget, preferences: Preferences) -> None:
        super().__init__(parent, "DMN regions", REGIONS_NOTE, AAL.names)
        self._regions = preferences.dmn_regions
        self._tick(self._regions.value)
        defaults = self.buttons.addButton(Buttons.RestoreDefaults)
        defaults.clicked.connect(lambda: self._tick(AAL.default_mode))

    def apply(self) -> None:
        states = (item.checkState() for item in self.items)
        regions = tuple(n for n, state in enumerate(states) if state is Qt.CheckState.Checked)
        if not regions:
            raise InputError("Tick at least one region.")
        self._regions.set(regions)

    def _tick(self, regions: tuple[int, ...]) -> None:
        for index, item in enumerate(self.items):
            item.setCheckState(
                Qt.CheckState.Checked if index in regions else Qt.CheckState.Unchecked
            )
