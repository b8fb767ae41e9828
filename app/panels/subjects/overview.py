"""A window with the study's group results: mean matrices, motion, QC-FC and protocols."""

from PySide6.QtWidgets import (
    QHBoxLayout,
    QScrollArea,
    QTableWidget,
    QTableWidgetItem,
    QTabWidget,
    QWidget,
)

from app import theme
from app.dialogs.base import Buttons, Dialog
from app.panels.subjects.settings import in_words
from app.state.study.state import StudyState
from app.views.base import View
from app.views.plots.groups import GroupsView
from app.views.plots.outliers import MotionByGroupView
from app.views.plots.qc_fc import QcFcView

PROTOCOL_TITLES = {
    "site": "Site",
    "runs": "Runs",
    "scanner": "Scanner",
    "tr": "TR (s)",
    "echo_time_ms": "Echo time (ms)",
    "flip_angle": "Flip angle (°)",
    "voxel_mm": "Voxels (mm)",
    "volumes": "Volumes",
    "phase_encoding": "Phase encoding",
}


class StudyOverview(Dialog):
    """A window that stays open beside the main one, and follows ratings and settings."""

    def __init__(self, state: StudyState, parent: QWidget) -> None:
        super().__init__(parent, "The study’s groups and protocols", asks=False)
        self._state = state
        self.summary = theme.plain_label(wrap=True)
        self.notice = theme.plain_label(role="caution", wrap=True)
        self.groups, self.qc_fc = GroupsView(state), QcFcView(state)
        self.motion = MotionByGroupView(state)
        self.protocols = QTableWidget()
        self.protocols.setAccessibleName("Protocols")
        self.protocols.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.protocols.verticalHeader().hide()
        motion = QWidget()
        row = QHBoxLayout(motion)
        row.addWidget(_scrolling(self.motion), 1)
        row.addWidget(self.qc_fc, 1)
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(_scrolling(self.groups), "&Matrices and DMN")
        self.tabs.addTab(motion, "Motion and &QC-FC")
        self.tabs.addTab(self.protocols, "&Protocols")
        for widget in (self.summary, self.notice):
            self.body.addWidget(widget)
        self.body.addWidget(self.tabs, 1)
        self.buttons.button(Buttons.Close).setDefault(True)
        state.compared.connect(self._refresh)
        self._refresh()
        self.fit(980, 660)

    def _refresh(self) -> None:
        state, comparison = self._state, self._state.comparison
        if state.study is None:
            self.reject()
            return
        self.summary.setText(
            f"{state.included_count:,} of {len(state.runs):,} runs are included. Each person "
            f"counts once, with their first included run. {in_words(state)}"
        )
        awaited = (
            comparison.awaited + len(state.runs) - len(comparison.decisions) if comparison else 0
        )
        self.notice.setText(
            f"Runs that are left out until you choose Check the study: {awaited:,}."
        )
        self.notice.setVisible(awaited > 0)
        rows = state.protocols
        names = [name for name in PROTOCOL_TITLES if any(row[name] for row in rows)]
        self.protocols.setRowCount(len(rows))
        self.protocols.setColumnCount(len(names))
        self.protocols.setHorizontalHeaderLabels([PROTOCOL_TITLES[name] for name in names])
        for number, row in enumerate(rows):
            for column, name in enumerate(names):
                self.protocols.setItem(number, column, QTableWidgetItem(str(row[name])))
        self.protocols.resizeColumnsToContents()


def _scrolling(view: View) -> QScrollArea:
    scroller = QScrollArea(widgetResizable=True)
    scroller.setWidget(view)
    return scroller
