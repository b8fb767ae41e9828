"""The dialog in which a lab sets its own limits for a study."""

from collections import Counter
from contextlib import suppress

from PySide6.QtWidgets import QGridLayout, QLineEdit, QScrollArea, QWidget

from app import theme
from app.dialogs.base import Buttons, Dialog, as_text, number_field, number_in
from app.state.study.state import StudyState
from ml_core.cohort.limits import (
    CHECK_BY_ID,
    checked_limits,
    is_adjustable,
    limits_of,
    title_with_unit,
    verdict_under,
)
from ml_core.findings import InputError
from ml_core.quality.verdict import Limits, Verdict

ABOUT = (
    "These limits decide the verdicts in this study, and are saved with it. The models keep "
    "boldscope’s own limits, so they answer for no more runs than before."
)
FIELD_WIDTH = 70


class LimitsDialog(Dialog):
    def __init__(self, state: StudyState, parent: QWidget) -> None:
        super().__init__(parent, "The study’s limits")
        self._state = state
        self.fields: dict[str, tuple[QLineEdit, QLineEdit]] = {}  # for Caution and Fail
        self.effect = theme.plain_label(wrap=True)
        scroller = QScrollArea(widgetResizable=True)
        scroller.setWidget(self._table())
        self.body.addWidget(theme.plain_label(ABOUT, "muted", wrap=True))
        self.body.addWidget(scroller, 1)
        self.body.addWidget(self.effect)
        self.buttons.addButton(Buttons.RestoreDefaults).clicked.connect(self._restore)
        self._show_effect()
        self.fit(580, 640)

    def apply(self) -> None:
        self._state.set_limits(self._typed())

    def _table(self) -> QWidget:
        table = QWidget()
        grid = QGridLayout(table)
        grid.setColumnStretch(0, 1)
        for column, title in enumerate(("Check", "", "Caution", "Fail", "boldscope’s")):
            grid.addWidget(theme.plain_label(title, "heading"), 0, column)
        for row, check in enumerate(filter(is_adjustable, CHECK_BY_ID.values()), 1):
            limits, own = limits_of(check, self._state.limits), check.limits
            side = "over" if check.higher_is_worse else "under"
            usual = " / ".join(as_text(limit) or "none" for limit in (own.caution, own.fail))
            self.fields[check.id] = (
                self._field(f"{check.title}, Caution", limits.caution),
                self._field(f"{check.title}, Fail", limits.fail),
            )
            labels = theme.plain_label(title_with_unit(check)), theme.plain_label(side, "muted")
            cells = (*labels, *self.fields[check.id], theme.plain_label(usual, "muted"))
            for column, cell in enumerate(cells):
                grid.addWidget(cell, row, column)
        grid.setRowStretch(grid.rowCount(), 1)
        return table

    def _field(self, name: str, limit: float | None) -> QLineEdit:
        field = number_field(name, limit)
        field.setPlaceholderText("none")
        field.setFixedWidth(FIELD_WIDTH)
        field.textEdited.connect(self._show_effect)
        return field

    def _typed(self) -> dict[str, Limits]:
        """Return the limits that differ from boldscope's, so the rest follow later releases."""
        typed = {
            name: checked_limits(name, Limits(*map(number_in, fields)))
            for name, fields in self.fields.items()
        }
        return {name: each for name, each in typed.items() if each != CHECK_BY_ID[name].limits}

    def _restore(self) -> None:
        for name, (caution, fail) in self.fields.items():
            caution.setText(as_text(CHECK_BY_ID[name].limits.caution))
            fail.setText(as_text(CHECK_BY_ID[name].limits.fail))
        self._show_effect()

    def _show_effect(self) -> None:
        with suppress(InputError):  # half typed: OK will say what is wrong
            limits, outcomes = self._typed(), self._state.outcomes
            measured = [outcome.measures for outcome in outcomes if outcome.measures.verdict]
            counts = Counter(verdict_under(each.checks, limits) for each in measured)
            verdicts = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict)
            runs = f"{len(measured):,} of {len(outcomes):,} runs measured"
            self.effect.setText(f"With these limits: {verdicts} ({runs}).")
