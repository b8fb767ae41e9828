"""The field in which a user says how common a condition is among the people they see."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDoubleSpinBox

from app.panels.base import ignore_wheel
from app.state.preferences import Preferences
from ml_core.models.conditions import Condition


class PriorField(QDoubleSpinBox):
    def __init__(self, preferences: Preferences, condition: Condition) -> None:
        super().__init__(minimum=0.1 if condition.prior else 0, maximum=99, decimals=1)
        self._preferences, self._condition = preferences, condition
        self.setSuffix("%")
        if not condition.prior:
            self.setSpecialValueText("?")
        self.setKeyboardTracking(False)
        self.setAccessibleName(f"Share of the people you see who {condition.predicate}")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        ignore_wheel(self)
        self._follow()
        self.valueChanged.connect(self._store)
        preferences.priors.changed.connect(self._follow)

    def _store(self, percent: float) -> None:
        if percent:
            self._preferences.set_prior(self._condition.name, round(percent / 100, 3))
        else:
            self._follow()

    def _follow(self) -> None:
        share = self._preferences.priors.value.get(self._condition.name, self._condition.prior)
        self.blockSignals(True)
        self.setValue(100 * share)
        self.blockSignals(False)
