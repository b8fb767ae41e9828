"""Brings the answers that the list shows for a run into the result panels."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer

from ml_core.models.severity.measures import is_graded_from_t1

if TYPE_CHECKING:
    from app.state.study import StudyState

LINGER_MS = 300  # stepping quickly through the list starts no model


class ListedAnswers(QObject):
    """A study keeps no evidence or record, so the models that answered are run again."""

    def __init__(self, state: StudyState) -> None:
        super().__init__(state)
        self._state, self._session = state, state.session
        self._lingering = QTimer(self, singleShot=True, interval=LINGER_MS)
        self._lingering.timeout.connect(self._run)
        for signal in (self._session.opened, self._session.preferences.blind.changed):
            signal.connect(self.show_soon)
        self._session.closing.connect(self._lingering.stop)

    def show_soon(self) -> None:
        if self._state.study is not None:
            self._lingering.start()

    def _run(self) -> None:
        session, index = self._session, self._state.cursor.on_screen
        subject = session.subject
        if subject is None or index is None or not session.can_revise:
            return
        # Preprocessing and measuring a T1 take a minute: those wait to be asked for.
        if session.preferences.blind.value or subject.needs_preprocessing:
            return
        outcome = self._state.outcomes[index]
        slow = {"severity"} if is_graded_from_t1(subject) else set()
        names = [
            name
            for name in filter(outcome.has_answer, session.model_names)
            if name not in session.results.by_model and outcome.answers[name].model not in slow
        ]
        if names:
            session.run_models(names)
