"""Offers the patient's earlier studies in the worklist as visits."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.chrome.controls import push_button, tool_button
from app.chrome.notices import Bar
from app.state.worklist import Worklist
from app.widgets import with_spacing
from ml_core.cases.case import Case
from ml_core.progress import Progress


class EarlierStudies(QWidget):
    def __init__(self, worklist: Worklist) -> None:
        super().__init__()
        self._worklist, self._session = worklist, worklist.session
        self._offered: list[Case] = []
        self._declined: set[str] = set()  # the cases for which the user has closed the offer
        self.add_button = push_button("Compare the volumes", self._add)
        self.bar = Bar("note", "", self.add_button, tool_button("✕", "Not now", self._decline))
        with_spacing(QVBoxLayout(self)).addWidget(self.bar)
        for signal in (
            worklist.cases.changed,
            self._session.opened,
            self._session.subject_changed,
            self._session.preferences.hide_identity.changed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        session, subject = self._session, self._session.subject
        is_asked = subject and subject.has_t1 and session.case not in self._declined
        earlier = self._worklist.cases.earlier_studies(session.case) if is_asked else []
        used = [path for path, _ in subject.inputs.visits] if subject else []
        with_t1 = [case for case in earlier if "T1" in case.contents]
        self._offered = with_t1 if len(used) < len(with_t1) else []
        self.bar.setVisible(bool(self._offered))
        identities = (self._worklist.cases.identities[case.key] for case in self._offered)
        dates = ", ".join(str(each.scan_date) for each in identities if each)
        when = "" if session.preferences.hide_identity.value else f", from {dates}"
        what = "an earlier T1" if len(self._offered) == 1 else "earlier T1s"
        self.bar.label.setText(f"The worklist has {what} of this patient{when}.")

    def _decline(self) -> None:
        self._declined.add(self._session.case)
        self._refresh()

    def _add(self) -> None:
        work = partial(_t1s_of, self._worklist, self._offered)
        self._session.start("Finding the earlier T1", work, self._attach)

    def _attach(self, paths: list[Path]) -> None:
        if subject := self._session.subject:
            visits = dict.fromkeys(paths) | dict(subject.inputs.visits)
            self._session.revise(replace(subject.inputs, visits=tuple(visits.items())))
            self._session.workspace.set("anatomy")


def _t1s_of(worklist: Worklist, cases: list[Case], progress: Progress) -> list[Path]:
    from ml_core.cases.recalling import t1_of

    return [t1_of(worklist.reopened(case.key)) for case in cases]
