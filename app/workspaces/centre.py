"""Shares the middle of the window between the slices and a workspace's lower half."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QSplitter, QVBoxLayout, QWidget

from app.chrome.slice_controls import SliceControls
from app.state.session import Session
from app.widgets import with_spacing
from app.workspaces.base import Workspace

SCALE = 100_000  # Qt scales sizes to the room that there is
BESIDE_SHARE, NARROWEST_SHARED = 0.21, 1000  # of the width in pixels, for the column by the slices


class Centre(QSplitter):
    """A half that has nothing to show for the open subject gives its room to the other."""

    extended = Signal()  # a lower half was made

    def __init__(self, session: Session, slices: QWidget, transport: QWidget) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._session = session
        self._workspace: Workspace | None = None
        self._may_build = False
        self.lowers: dict[str, QWidget] = {}  # by workspace
        self._timed = QWidget()  # all that needs a time axis
        self._plots = with_spacing(QVBoxLayout(self._timed))
        self._plots.addStretch()
        self._plots.addWidget(transport)
        self._lower = QWidget()
        self._stack = with_spacing(QVBoxLayout(self._lower))
        self._stack.addWidget(self._timed)
        self._slices = QWidget()
        self.controls = SliceControls(session)
        self.beside: QWidget | None = None
        self._beside = QWidget()  # it has its room from the start, so that the slices do not jump
        self._beside_box = with_spacing(QVBoxLayout(self._beside))
        upper = with_spacing(QGridLayout(self._slices))
        upper.addWidget(slices, 0, 0)
        upper.addWidget(self.controls, 1, 0)
        upper.addWidget(self._beside, 0, 1, 2, 1)
        upper.setRowStretch(0, 1)
        upper.setColumnStretch(0, 1)
        self.addWidget(self._slices)
        self.addWidget(self._lower)
        for signal in (
            session.subject_changed,
            session.open_plots.changed,
            session.display.enlarged.changed,
            session.display.all_scalograms.changed,
        ):
            signal.connect(self._show_halves)
        session.layers.changed.connect(self._show_beside)

    def add_plots(self, plots: QWidget) -> None:
        self._plots.takeAt(0)
        self._plots.insertWidget(0, plots, 1)

    def allow_building(self) -> None:
        """A lower half of a workspace's own waits until the first slices are on the screen."""
        self._may_build = True
        self._show_halves()

    def arrange(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._show_halves()
        upper = round(workspace.slices_share * SCALE)
        self.setSizes([upper, SCALE - upper])

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._beside.setFixedWidth(round(BESIDE_SHARE * max(self.width(), NARROWEST_SHARED)))

    def _show_beside(self) -> None:
        """The column is about the networks, so a model's map takes its room."""
        workspace, subject = self._workspace, self._session.subject
        explains = any(layer.from_results for layer in self._session.layers.shown)
        applies = workspace and workspace.beside and subject and subject.series
        self._beside.setVisible(bool(applies) and not explains)

    def _show_halves(self) -> None:
        workspace, subject = self._workspace, self._session.subject
        if workspace is None:
            return
        if workspace.lower and self._may_build and workspace.name not in self.lowers:
            self.lowers[workspace.name] = workspace.lower(self._session)
            self._stack.addWidget(self.lowers[workspace.name])
            self.extended.emit()
        if workspace.beside and self._may_build and self.beside is None:
            self.beside = workspace.beside(self._session)
            self._beside_box.addWidget(self.beside)
        self._show_beside()
        for name, lower in self.lowers.items():
            lower.setVisible(name == workspace.name)
        is_run = subject is None or self._session.previewing.value or subject.volume_count > 1
        has_image = subject is None or workspace.has_image(subject)
        self._timed.setVisible(is_run and not workspace.lower)
        session, policy = self._session, QSizePolicy.Policy
        is_empty = not (
            workspace.lower or session.open_plots.value or session.display.all_scalograms.value
        )
        self._lower.setSizePolicy(policy.Preferred, policy.Fixed if is_empty else policy.Preferred)
        is_enlarged = has_image and session.display.enlarged.value is not None
        self._lower.setVisible((is_run or bool(workspace.lower)) and not is_enlarged)
        self._slices.setVisible(has_image or not workspace.lower)
