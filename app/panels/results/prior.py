"""The line in which a user says how common a condition is among the people they see."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QDoubleSpinBox

from app import theme
from app.panels.base import Column, button, ignore_wheel, line, text
from app.state.session import Session
from ml_core.models.conditions import Condition


class PriorLine(Column):
    """A typed share stays with the open case, until the user makes it their default."""

    def __init__(self, session: Session, condition: Condition) -> None:
        self._session, self._condition = session, condition
        self.field = field = QDoubleSpinBox(maximum=99, decimals=1, suffix="%")
        field.setMinimum(0.1 if condition.prior else 0)
        if not condition.prior:
            field.setSpecialValueText("?")
        field.setKeyboardTracking(False)
        field.setAccessibleName(f"Share of the people you see who {condition.predicate}")
        field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        ignore_wheel(field)
        self.keep = button("Always", self._keep, small=True)
        self.keep.setToolTip("Use this share for every case that has none of its own")
        given = text(f"of all you see {condition.predicate}", "muted")
        super().__init__(line(theme.plain_label("If", "muted"), field, given, self.keep, stretch=2))
        self._follow()
        field.valueChanged.connect(self._store)
        for priors in (session.priors, session.preferences.priors):
            priors.changed.connect(self._follow)

    @property
    def _share(self) -> float:
        return self._session.priors.value.get(self._condition.name, self._condition.prior)

    def _store(self, percent: float) -> None:
        if percent:
            self._session.set_prior(self._condition.name, round(percent / 100, 3))
        else:
            self._follow()

    def _keep(self) -> None:
        self._session.preferences.set_prior(self._condition.name, self._share)

    def _follow(self) -> None:
        with QSignalBlocker(self.field):
            self.field.setValue(100 * self._share)
        defaults, condition = self._session.preferences.priors.value, self._condition
        self.keep.setVisible(self._share != defaults.get(condition.name, condition.prior))
