"""Dialogs that pick from a list: a series or table row, and the network's regions."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from app import theme
from app.dialogs.base import Buttons, Dialog
from app.state.preferences import Preferences
from app.state.session import Session
from app.widgets import with_accessible_name
from ml_core.findings import Choice, ChoiceNeeded, InputError
from ml_core.regions import AAL
from ml_core.values import Inputs

QUESTIONS = {
    "series": "This folder holds several series. Which one should be opened?",
    "row": "This table holds several people or visits. Which row is this person’s?",
}
SEVERAL_PEOPLE = "This folder holds the scans of {} people. Check the name, then choose a series."
REGIONS_NOTE = (
    "These regions are plotted, outlined and averaged as the default mode network. "
    "The models keep the regions that they were trained on."
)


class _ListDialog(Dialog):
    def __init__(self, parent: QWidget, title: str, text: str) -> None:
        super().__init__(parent, title)
        self.question = theme.plain_label(text, wrap=True)
        self.filter = with_accessible_name(QLineEdit(placeholderText="Filter"), "Filter")
        self.filter.textChanged.connect(self._narrow)
        self.list = with_accessible_name(QListWidget(), title)
        self.items: list[QListWidgetItem] = []  # those that can be chosen
        self._headings: dict[int, QListWidgetItem] = {}  # of the items, by their number
        for widget in (self.question, self.filter, self.list):
            self.body.addWidget(widget)
        self.filter.setFocus()

    def add_item(self, text: str, heading: QListWidgetItem | None = None) -> QListWidgetItem:
        if heading is not None:
            self._headings[len(self.items)] = heading
        self.items.append(QListWidgetItem(text, self.list))
        return self.items[-1]

    def keyPressEvent(self, event: QKeyEvent) -> None:
        shown = [item for item in self.items if not item.isHidden()]
        if event.key() == Qt.Key.Key_Down and self.filter.hasFocus() and shown:
            self.list.setCurrentItem(shown[0])
            self.list.setFocus()
        else:
            super().keyPressEvent(event)

    def _narrow(self, text: str) -> None:
        for each in self._headings.values():
            each.setHidden(True)
        for number, item in enumerate(self.items):
            heading = self._headings.get(number)
            words = f"{heading.text() if heading else ''} {item.text()}"
            item.setHidden(text.strip().casefold() not in words.casefold())
            if heading and not item.isHidden():
                heading.setHidden(False)


class ChoiceDialog(_ListDialog):
    """Nothing is chosen beforehand: a row picked by default would be another person's."""

    def __init__(
        self, parent: QWidget, session: Session, inputs: Inputs, need: ChoiceNeeded
    ) -> None:
        question = QUESTIONS.get(need.field, str(need))
        super().__init__(parent, f"Choose a {need.field}", question)
        if (people := len({choice.person for choice in need.options})) > 1:
            theme.set_role(self.question, "caution").setText(SEVERAL_PEOPLE.format(people))
        self._session, self._inputs, self._field = session, inputs, need.field
        self._choices: list[Choice] = []
        is_hidden = session.preferences.hide_identity.value
        groups = dict.fromkeys((choice.person, choice.group) for choice in need.options)
        for person, group in groups:
            heading = (
                self._add_heading(f"Person {person}" if is_hidden else group) if group else None
            )
            for choice in need.options:
                if (choice.person, choice.group) == (person, group):
                    self._add_choice(choice, heading)
        self.list.setWordWrap(any(choice.problem for choice in need.options))
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.itemDoubleClicked.connect(self._take)
        self.buttons.button(Buttons.Ok).setText("Open")
        self.fit(640 if self._headings else 460, 460 if self.list.count() > 8 else 320)

    def apply(self) -> None:
        listed = zip(self.items, self._choices, strict=True)
        shown = [(item, choice) for item, choice in listed if not item.isHidden()]
        chosen = [choice for item, choice in shown if item.isSelected() or len(shown) == 1]
        if not chosen:
            raise InputError("Choose one from the list.")
        if chosen[0].problem:
            raise InputError(chosen[0].problem)
        answer: dict[str, Any] = {self._field: chosen[0].value}
        self._session.revise(replace(self._inputs, **answer))

    def _add_heading(self, text: str) -> QListWidgetItem:
        heading = QListWidgetItem(text, self.list)
        heading.setFlags(Qt.ItemFlag.NoItemFlags)
        heading.setFont(theme.large_font(1))
        heading.setForeground(QColor(theme.colours().text))
        heading.setBackground(QColor(theme.colours().raised))
        return heading

    def _add_choice(self, choice: Choice, heading: QListWidgetItem | None) -> None:
        problem = f"cannot be opened: {choice.problem}" if choice.problem else ""
        text = " · ".join(filter(None, (choice.value, choice.note, problem)))
        item = self.add_item(f"    {text}" if heading else text, heading)
        if problem:
            item.setForeground(QColor(theme.colours().caution))
        self._choices.append(choice)

    def _take(self, item: QListWidgetItem) -> None:
        if item.isSelected():
            self.accept()


class RegionsDialog(_ListDialog):
    def __init__(self, parent: QWidget, preferences: Preferences) -> None:
        super().__init__(parent, "DMN regions", REGIONS_NOTE)
        for title in AAL.titles:
            self.add_item(title)
        self.fit(460, 460)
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
