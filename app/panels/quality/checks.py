"""The list of checks, worst first. Choosing one opens the picture that shows it."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QFrame, QGridLayout

from app import theme
from app.marks import MARKS, Mark
from app.panels.base import Column, Fold, set_text_or_hide, text
from app.views.drawing import short_number
from app.views.figure import CHOOSING_KEYS
from app.widgets import with_spacing
from ml_core.quality.ranking import FILE_INTEGRITY, rank
from ml_core.quality.verdict import CheckLevel, CheckResult, Limits

NOTED = Mark("•", "Note", "")
STEPS: dict[int, int] = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}


class CheckRow(QFrame):
    """One check. Its sentence shows if it is beyond a limit, or while it is chosen."""

    clicked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.check: CheckResult | None = None
        self.mark, self.title = theme.plain_label(), text()
        self.value, self.sentence = theme.plain_label(role="muted"), text()
        self.mark.setFixedWidth(self.fontMetrics().height())
        grid = with_spacing(QGridLayout(self), 2, (3, 1, 4, 1))
        for column, label in enumerate((self.mark, self.title, self.value)):
            grid.addWidget(label, 0, column)
        grid.addWidget(self.sentence, 1, 1, 1, 2)
        grid.setColumnStretch(1, 1)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_check(self, check: CheckResult, *, chosen: bool) -> None:
        self.check, (mark, _, role) = check, NOTED if _is_noted(check) else MARKS[check.level]
        theme.set_role(self.mark, role).setText(mark)
        theme.set_role(self.title, "heading" if check.is_beyond_limit else "").setText(check.title)
        self.value.setText(_value(check))
        sentence = check.message if check.is_beyond_limit or _is_noted(check) else ""
        if chosen and not check.is_beyond_limit:
            sentence = f"{check.message} {_limits(check)}".strip()
        set_text_or_hide(self.sentence, sentence)
        theme.set_role(self.sentence, role if check.is_beyond_limit else "muted")
        theme.set_role(self, "card" if chosen else "")
        self.setAccessibleName(f"{check.title}: {check.level.value}. {check.message}")
        self.setToolTip(theme.plain_tip(f"{check.message} {_limits(check)}"))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.clicked.emit(self.check)


class CheckList(Column):
    """The checks. It is one stop for Tab, and the arrow keys move through it.

    Those of the file's integrity fold into one line, unless they are beyond a limit.
    """

    chosen = Signal(object)  # a CheckResult

    def __init__(self) -> None:
        super().__init__(spacing=0)
        self.rows: list[CheckRow] = []
        self.integrity = Fold("")
        self.integrity.switch.toggled.connect(lambda: self.show_checks(self._all))
        self.add(self.integrity)
        self._all: Sequence[CheckResult] = ()
        self._checks: Sequence[CheckResult] = ()  # those that have a row
        self._chosen_id = ""
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName("Checks, worst first")

    @property
    def chosen_row(self) -> CheckRow | None:
        pairs = zip(self.rows, self._checks, strict=False)
        return next((row for row, check in pairs if check.id == self._chosen_id), None)

    def show_checks(self, checks: Sequence[CheckResult]) -> None:
        self._all = checks
        faults = [each for each in checks if each.is_beyond_limit]
        others = sorted(
            (each for each in checks if not each.is_beyond_limit),
            key=lambda each: (rank(each.id), not _is_noted(each)),
        )
        folded = [each for each in others if each.id in FILE_INTEGRITY]
        unfolded = len(checks) - len(folded)
        self._checks = [*faults, *others][: None if self.integrity.switch.isChecked() else unfolded]
        while len(self.rows) < len(self._checks):
            self.rows.append(CheckRow())
            self.rows[-1].clicked.connect(self.choose)
            self.add(self.rows[-1])
        for row, check in zip(self.rows, self._checks, strict=False):
            row.show_check(check, chosen=check.id == self._chosen_id)
        for index, row in enumerate(self.rows):
            row.setVisible(index < len(self._checks))
        self.box.removeWidget(self.integrity)
        self.box.insertWidget(unfolded, self.integrity)
        self.integrity.switch.setText(_integrity_line(folded))
        self.integrity.setVisible(bool(folded))

    def start_over(self) -> None:
        """Choose none, so that the next step goes to the worst check."""
        self._chosen_id = ""
        self.show_checks(self._all)

    def choose(self, check: CheckResult) -> None:
        self._chosen_id = check.id
        self.show_checks(self._all)
        self.chosen.emit(check)

    def step(self, steps: int) -> None:
        ids = [check.id for check in self._checks]
        if ids:
            place = ids.index(self._chosen_id) + steps if self._chosen_id in ids else 0
            self.choose(self._checks[place % len(ids)])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in STEPS or event.key() in CHOOSING_KEYS:
            self.step(STEPS.get(event.key(), 0))
        else:
            super().keyPressEvent(event)


def _integrity_line(checks: Sequence[CheckResult]) -> str:
    passed = sum(each.level is CheckLevel.PASS for each in checks)
    line = f"File integrity: {passed} passed"
    return line if passed == len(checks) else f"{line}, {len(checks) - passed} not checked"


def _is_noted(check: CheckResult) -> bool:
    """Return True if the check passes, but volumes were left out."""
    counts_volumes = check.limits == Limits() or check.id == "censored_percent"
    return check.level is CheckLevel.PASS and counts_volumes and bool(check.value)


def _is_yes_or_no(check: CheckResult) -> bool:
    return not check.unit and check.higher_is_worse and check.limits == Limits(fail=0)


def _value(check: CheckResult) -> str:
    if check.value is None:
        return "not checked"
    if _is_yes_or_no(check):
        return ""
    value = round(check.value, 2 if abs(check.value) < 10 else 0)
    return _with_unit(check, short_number(value))


def _with_unit(check: CheckResult, number: str) -> str:
    unit = check.unit.removesuffix("s") if number == "1" else check.unit
    return f"{number}{unit}" if unit in ("", "%", "×") else f"{number} {unit}"


def _limits(check: CheckResult) -> str:
    if _is_yes_or_no(check):
        return ""
    side = "over" if check.higher_is_worse else "under"
    levels = (("Caution", check.limits.caution), ("Fail", check.limits.fail))
    return " ".join(
        f"{name} {side} {_with_unit(check, f'{limit:g}')}."
        for name, limit in levels
        if limit is not None
    )
