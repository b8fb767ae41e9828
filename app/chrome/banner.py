"""The line under the menus: whose scan this is, what it is, and whether it can be trusted."""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QToolBar, QWidget

from app import theme, wording
from app.chrome.controls import ElidedLabel, literal, tool_button
from app.marks import MARKS, PARTIAL_SIGN
from app.state.opener import Opener
from app.state.session import Session
from app.widgets import with_accessible_name, with_spacing
from ml_core.io.layouts.bids import entities
from ml_core.subject import Subject
from ml_core.values import Modality

SPACES = {"mni": "MNI space", "native": "native space", "unknown": ""}
COMPANIONS = {"t1": "T1", "confounds": "confounds", "morphometry": "brain measures"}
RUN_ENTITIES = {"ses": "session {}", "task": "task {}", "run": "run {}"}
HIDDEN = "Identity hidden"
DOT = " · "


class Banner(QToolBar):
    """It changes within the signal that changes the slices, and so in the same paint."""

    retitled = Signal()

    def __init__(self, session: Session, opener: Opener) -> None:
        super().__init__("Banner", movable=False)
        self.setObjectName("banner")
        self._session, self._opener = session, opener
        self._hidden = session.preferences.hide_identity
        self.title = ""  # for the window; empty while the identity is hidden
        self.files = with_accessible_name(QComboBox(), "Files opened together")
        self.files.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.files.setMaximumWidth(200)
        self.files.activated.connect(opener.open_listed)
        self.name, self.person = ElidedLabel(), ElidedLabel()
        self.name.setFont(theme.large_font(1.15))
        self.name.setMaximumWidth(380)
        self.synthetic = theme.plain_label("SYNTHETIC: not a real person", "caution")
        self.scan = ElidedLabel("muted", Qt.TextElideMode.ElideRight, yields=True)
        self.hide_identity = tool_button("", "Hide or show who this is (H)", self._hidden.toggle)
        self.details = tool_button("", "Edit the details (Ctrl+I)", session.details_requested.emit)
        self.verdict = tool_button("", "Quality verdict", self._show_checks)

        content = QWidget()
        content.setFixedHeight(self.fontMetrics().height() + 15)
        content.setMinimumWidth(1)
        buttons = with_spacing(QHBoxLayout())
        for button in (self.details, self.hide_identity):
            button.setIconSize(QSize(16, 16))
            buttons.addWidget(theme.set_role(button, "tool"))
        row = with_spacing(QHBoxLayout(content), 12, (8, 0, 4, 0))
        for widget in (self.files, self.name, self.synthetic, self.person):
            row.addWidget(widget)
        row.addLayout(buttons)
        row.addWidget(self.scan, 1)
        row.addWidget(self.verdict)
        self.addWidget(content)
        self.toggleViewAction().setVisible(False)
        session.subject_changed.connect(self._refresh)
        session.jobs.changed.connect(self._enable)
        for state in (opener.listed, self._hidden):
            state.changed.connect(self._refresh)
        self._refresh()

    def show_icons(self) -> None:
        """Add the icons. The first slices need not wait for the SVG plug-in that this loads."""
        theme.current.changed.connect(self._colour_icons)
        self._hidden.changed.connect(self._colour_icons)
        self._colour_icons()

    def _colour_icons(self) -> None:
        muted = theme.colours().muted
        self.details.setIcon(theme.icon("edit", muted))
        self.hide_identity.setIcon(theme.icon("hidden" if self._hidden.value else "shown", muted))

    def _refresh(self) -> None:
        subject, hidden = self._session.subject, self._hidden.value
        whole = None if self._session.previewing.value else subject
        self.title = wording.person_name(subject) if subject and not hidden else ""
        self.name.setText(self.title or (HIDDEN if subject else ""))
        self.name.setToolTip(theme.plain_tip(self.title))
        self.synthetic.setVisible(subject is not None and subject.synthetic)
        self.person.setText(wording.person_facts(subject, hidden=hidden) if subject else "")
        self.person.setVisible(bool(self.person.text()))
        self.scan.setText(_scan(whole, hidden) if whole else "loading…" if subject else "")
        files = whole.inputs.files if whole and not (hidden or whole.synthetic) else []
        self.scan.setToolTip(theme.plain_tip("\n".join([self.scan.text(), *map(str, files)])))
        for button in (self.details, self.hide_identity):
            button.setVisible(subject is not None and not subject.synthetic)
        self.hide_identity.setVisible(hidden or not self.details.isHidden())
        self._show_verdict(whole)
        self._show_files(subject)
        self._enable()
        self.retitled.emit()

    def _show_verdict(self, subject: Subject | None) -> None:
        quality = subject.quality if subject else None
        self.verdict.setVisible(quality is not None)
        if quality is not None:
            mark, _, role = MARKS[quality.verdict]
            if quality.is_partial_pass:
                mark, role = PARTIAL_SIGN, "partial"
            theme.set_role(self.verdict, role).setText(
                literal(f"{mark} Quality · {quality.headline}")
            )
            self.verdict.setToolTip("The quality of the scan: click to see every check")

    def _show_files(self, subject: Subject | None) -> None:
        paths = [inputs.path for inputs in self._opener.listed.value]
        self.files.setVisible(len(paths) > 1)
        self.files.clear()
        for number, path in enumerate(paths, 1):
            name = "" if self._hidden.value else f"  {path.name}"
            self.files.addItem(f"{number}/{len(paths)}{name}")
        is_listed = subject is not None and subject.inputs.path in paths
        self.files.setCurrentIndex(
            paths.index(subject.inputs.path) if subject and is_listed else -1
        )

    def _show_checks(self) -> None:
        self._session.workspace.set("quality")
        self._session.messages.panel_requested.emit("Quality")

    def _enable(self) -> None:
        self.details.setEnabled(self._session.can_revise)


def _scan(subject: Subject, hidden: bool) -> str:
    """What matters most comes first, since the end gives way in a narrow window."""
    inputs, acquired = subject.inputs, subject.original or subject.scan
    facts = [_kind(subject)]
    if not hidden:
        named = entities(inputs.path.name)
        facts += [words.format(named[key]) for key, words in RUN_ENTITIES.items() if key in named]
        facts += [f"series {inputs.series}" if inputs.series else ""]
    others = [
        title
        for field, title in COMPANIONS.items()
        if getattr(inputs, field) not in (None, inputs.path)
    ]
    facts += [f"with {', '.join(others)}" if others else ""]
    if subject.volume_count > 1:
        kept, count = subject.volume_count, acquired.volume_count if acquired else 0
        facts += [f"{kept} of {count} volumes" if kept < count else f"{kept} volumes"]
        facts += [f"TR {subject.tr:g} s" if subject.tr else "TR unknown"]
    if acquired is not None:
        facts += ["×".join(f"{mm:.2g}" for mm in acquired.voxel_mm) + " mm"]
        facts += ["preprocessed" if subject.original else SPACES[subject.space]]
    return DOT.join(filter(None, facts))


def _kind(subject: Subject) -> str:
    if subject.scan is None:
        return "Regional series" if subject.raw_series else "Brain measures"
    if subject.modality in (None, Modality.UNKNOWN):
        return "T1 scan" if subject.segmentation else "One volume"
    noun = "fMRI" if subject.modality is Modality.BOLD else subject.modality.noun
    return noun if subject.modality is Modality.BOLD else noun[0].upper() + noun[1:]
