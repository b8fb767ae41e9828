"""The line under the menus: who is open, their scan, its verdict, and the files that go with it."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QToolBar, QWidget

from app import theme
from app.chrome.controls import ElidedLabel, push_button
from app.state.opener import Opener
from app.state.session import Session
from app.widgets import with_accessible_name, with_spacing
from ml_core.subject import Subject

SPACES = {"mni": "MNI space", "native": "native space", "unknown": "space unknown"}
VERDICTS = {
    "pass": ("✓ Quality: pass", "good"),
    "caution": ("! Quality: caution", "caution"),
    "fail": ("✕ Quality: fail", "bad"),
}
COMPANIONS = {"t1": "T1", "confounds": "confounds", "morphometry": "brain measures"}


class Banner(QToolBar):
    retitled = Signal()

    def __init__(self, session: Session, opener: Opener) -> None:
        super().__init__("Subject", movable=False)
        self.setObjectName("banner")
        self._session, self._opener = session, opener
        self.files = with_accessible_name(QComboBox(), "Files opened together")
        self.files.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.files.setMaximumWidth(260)
        self.files.activated.connect(opener.open_listed)
        self.name, self.facts = ElidedLabel("heading"), theme.plain_label(role="muted")
        self.name.setMaximumWidth(420)
        self.synthetic = theme.plain_label("SYNTHETIC", "caution")
        self.verdict = theme.plain_label()
        self.companions = ElidedLabel("muted")
        self.details = push_button("Details…", session.details_requested.emit)
        self.details.setToolTip("See or change the TR, age, sex and companion files (Ctrl+I)")
        self.preprocess = theme.set_role(push_button("Preprocess", session.preprocess), "primary")
        self.preprocess.setToolTip("Bring this raw scan into MNI space, with the default settings")

        content = QWidget()
        row = with_spacing(QHBoxLayout(content), 12, (6, 1, 4, 1))
        for widget in (self.files, self.name, self.synthetic, self.facts, self.verdict):
            row.addWidget(widget)
        row.addStretch()
        for control in (self.companions, self.details, self.preprocess):
            row.addWidget(control)
        self.addWidget(content)
        self.toggleViewAction().setVisible(False)
        session.subject_changed.connect(self._refresh)
        session.jobs.changed.connect(self._enable)
        opener.listed.changed.connect(self._refresh)
        session.preferences.hide_identity.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        previewing = self._session.previewing.value
        subject = self._session.subject
        whole = None if previewing else subject
        hidden = self._session.preferences.hide_identity.value
        self.title = subject.name if subject and not hidden else ""
        self.retitled.emit()
        self.name.setText(self.title or ("Identity hidden" if subject else "Nothing is open"))
        self.name.setToolTip(theme.plain_tip(str(subject.inputs.path) if subject else ""))
        self.synthetic.setVisible(subject is not None and subject.synthetic)
        self.facts.setText(_facts(whole) if whole else "loading…" if previewing else "")
        quality = whole.quality if whole else None
        text, role = VERDICTS[quality.verdict] if quality else ("", "")
        theme.set_role(self.verdict, role).setText(text)
        reasons = (reason.message for reason in quality.reasons) if quality else ()
        self.verdict.setToolTip(theme.plain_tip("\n".join(reasons)))
        self._show_companions(whole)
        self.preprocess.setVisible(whole is not None and whole.needs_preprocessing)
        self._show_files(subject)
        self._enable()

    def _show_companions(self, subject: Subject | None) -> None:
        found = {}
        if subject is not None and not subject.synthetic:
            paths = {title: getattr(subject.inputs, field) for field, title in COMPANIONS.items()}
            found = {
                title: path
                for title, path in paths.items()
                if path not in (None, subject.inputs.path)
            }
        self.companions.setText(f"With {', '.join(found)}" if found else "")
        self.companions.setToolTip(
            theme.plain_tip("\n".join(f"{k}: {v}" for k, v in found.items()))
        )

    def _show_files(self, subject: Subject | None) -> None:
        paths = [inputs.path for inputs in self._opener.listed.value]
        self.files.setVisible(len(paths) > 1)
        self.files.clear()
        self.files.addItems([f"{n + 1}/{len(paths)}  {path.name}" for n, path in enumerate(paths)])
        is_listed = subject is not None and subject.inputs.path in paths
        self.files.setCurrentIndex(
            paths.index(subject.inputs.path) if subject and is_listed else -1
        )

    def _enable(self) -> None:
        self.details.setEnabled(self._session.can_revise)
        self.preprocess.setEnabled(not self._session.busy)


def _facts(subject: Subject) -> str:
    age = "" if subject.age is None else f"{subject.age:.3g} y"
    facts = [f"{age} {subject.sex or ''}".strip()]
    if subject.inputs.series:
        facts += [f"series {subject.inputs.series}"]
    if subject.volume_count > 1:
        facts += [f"TR {subject.tr:g} s" if subject.tr else "TR unknown"]
        facts += [f"{subject.volume_count} volumes"]
    if subject.scan is not None:
        facts += ["×".join(f"{mm:.2g}" for mm in subject.scan.voxel_mm) + " mm"]
        facts += [SPACES[subject.space]]
    elif subject.raw_series is not None:
        facts += ["regional series"]
    return " · ".join(filter(None, facts))
