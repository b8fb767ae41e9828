"""Brings the answers that a study lists back to the panels, when their run is opened."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

from app.state.session import Session
from ml_core.cohort.outcome import Outcome
from ml_core.findings import Topic
from ml_core.models.registry import MODELS

LINGER_MS = 300  # stepping quickly through the list starts no model


class ListedAnswers(QObject):
    """Runs the models that answered again, since a study keeps no evidence or record."""

    def __init__(
        self, session: Session, listed: Callable[[], Outcome | None], parent: QObject
    ) -> None:
        super().__init__(parent)
        self._session, self._listed = session, listed
        self._lingering = QTimer(self, singleShot=True, interval=LINGER_MS)
        self._lingering.timeout.connect(self._run)
        for signal in (
            session.opened,
            session.workspace.changed,
            session.preferences.blind.changed,
        ):
            signal.connect(self.show_soon)
        self._session.closing.connect(self._lingering.stop)

    def show_soon(self) -> None:
        if self._listed() is not None:
            self._lingering.start()

    def _run(self) -> None:
        session, outcome = self._session, self._listed()
        subject = session.subject
        if subject is None or outcome is None or not session.can_revise:
            return
        if session.preferences.blind.value:
            return
        # Preprocessing waits to be asked for, and a T1 until its panel is on show.
        waits = {
            Topic.RUN: subject.needs_preprocessing,
            Topic.ANATOMY: subject.inputs.t1 and session.workspace.value == "quality",
        }
        names = [
            name
            for name in filter(outcome.has_answer, session.model_names)
            if name not in session.results.by_model
            and not waits[MODELS[outcome.answers[name].model].reads]
        ]
        if names:
            session.run_models(names)
