"""Carries what is decided about a study's runs between the session and the disk."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject

from app.state.session import Session
from app.state.study.cursor import StudyCursor
from app.state.study.ratings import StudyRatings
from ml_core.cohort.decisions import read_report, write_decided, write_report
from ml_core.cohort.fingerprint import sampled_digest
from ml_core.cohort.study import StudyRun
from ml_core.decisions import Decisions
from ml_core.progress import Progress
from ml_core.report import Report


class StudyDecisions(QObject):
    def __init__(self, session: Session, cursor: StudyCursor, ratings: StudyRatings) -> None:
        super().__init__(cursor)
        self._session, self._cursor, self._ratings = session, cursor, ratings
        self._runs: tuple[StudyRun, ...] = ()
        self._made: dict[int, Decisions] = {}  # since the study was opened
        self._unsaved: deque[Callable[[], str]] = deque()
        self._disk = threading.RLock()
        session.decided.connect(self._save)
        cursor.arrived.connect(self._recall_report)

    def reset(self, runs: tuple[StudyRun, ...]) -> None:
        self._runs, self._made = runs, {}
        for run in runs:
            if run.decisions is not None:
                self._session.remember(run.decisions)

    def of(self, index: int) -> Decisions | None:
        return self._made.get(index, self._runs[index].decisions)

    def _save(self, decisions: Decisions) -> None:
        index = self._cursor.index_of_inputs(decisions.inputs) if decisions.inputs else None
        if index is None or self._ratings.stored is None:
            return
        run, folder, before = self._runs[index], self._ratings.stored.folder, self.of(index)
        shown, self._made[index] = self._ratings.digests.get(index), decisions

        def save() -> str:
            digest = shown or sampled_digest(run.listed)
            if decisions.report != (before.report if before else Report()):
                write_report(_key(run, digest), decisions.report)
            return write_decided(folder, run.identity, run.listed, decisions, digest)

        def say(fallback: str) -> None:
            if fallback:
                self._session.messages.problem.emit(fallback)

        self._unsaved.append(save)
        self._session.jobs.start("Saving", lambda _: self._flush(), say, quiet=True)

    def _flush(self) -> str:
        """Save what waits, in the order in which it was decided. This runs in a job."""
        fallback = ""
        with self._disk:
            while self._unsaved:
                fallback = self._unsaved.popleft()()
        return fallback

    def _read_report(self, key: str, progress: Progress) -> Report:
        self._flush()
        return read_report(key)

    def _recall_report(self) -> None:
        session, index = self._session, self._cursor.on_screen

        def take(report: Report) -> None:
            now = session.decisions.value
            if report != Report() and now.report == Report() and index is not None:
                self._made[index] = replace(
                    now, inputs=self._cursor.inputs_of(index), report=report
                )
                session.remember(self._made[index])

        if index is not None:
            read = partial(self._read_report, _key(self._runs[index], self._cursor.digest))
            session.start("Reading the report", read, take, quiet=True)


def _key(run: StudyRun, digest: str) -> str:
    """Name a run by its scan, or by its table's path if it is a row of one."""
    return f"{run.identity} {digest or run.listed.path}"
