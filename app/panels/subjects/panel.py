"""The Subjects panel: a study's runs as a list or a plot, and the rating of the chosen one."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QSizePolicy,
    QStackedLayout,
    QStackedWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app import theme
from app.commands import Command
from app.panels.subjects.commands import StudyCommands
from app.panels.subjects.rating import RatingBox
from app.panels.subjects.table import SUBSETS, SubjectsList
from app.state.session import Session
from app.state.study.state import StudyState
from app.views.plots.outliers import OutliersView
from ml_core.findings import Finding, Level

EMPTY = "To review many runs, open a BIDS folder, a folder of scans or a cohort table."
FILTER_DELAY_MS = 150


class SubjectsPanel(QWidget):
    wanted = Signal()  # it should be brought into view
    emptied = Signal()  # its study was closed

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.state = StudyState(session, self)
        self._blind = session.preferences.blind
        self.filter = QLineEdit(placeholderText="Filter")
        self.subset = QComboBox()
        self.sort = QToolButton()
        self.list = SubjectsList(self.state)
        self.outliers = OutliersView(self.state)
        self.count = theme.plain_label(role="muted")
        self.notes = QToolButton()
        self.findings = theme.plain_label(role="muted", wrap=True)
        self.rating = RatingBox(self.state)
        self.blind = QCheckBox("Blind")
        self.plot = QToolButton()
        self.run_all = QPushButton()
        self._commands = StudyCommands(self.state, self.rating, self)
        self._typing = QTimer(self, singleShot=True, interval=FILTER_DELAY_MS)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self._empty_page())
        self._pages.addWidget(self._study_page())

        self.state.replaced.connect(self._show_study)
        for signal in (self.state.rated, self.state.measured, self.list.runs.modelReset):
            signal.connect(self._count)
        for signal in (session.jobs.changed, self._blind.changed):
            signal.connect(self._refresh)
        self._refresh()

    def open_study(self, path: Path) -> None:
        self.state.open(path)

    def commands(self) -> Sequence[Command]:
        return self._commands.table(self._focus, self.filter)

    def _empty_page(self) -> QWidget:
        page = QWidget()
        folder, table = QPushButton("Folder…"), QPushButton("Table…")
        folder.clicked.connect(self._commands.choose_folder)
        table.clicked.connect(self._commands.choose_table)
        layout = QVBoxLayout(page)
        layout.addWidget(theme.plain_label(EMPTY, "muted", wrap=True))
        layout.addLayout(_row(folder, table))
        layout.addStretch()
        return page

    def _study_page(self) -> QWidget:
        page, shown = QWidget(), QStackedWidget()
        shown.addWidget(self.list)
        shown.addWidget(self.outliers)
        self.plot.setText("Plot")
        self.plot.setToolTip("Plot the study’s quality measures and their outliers")
        self.plot.setCheckable(True)
        self.plot.toggled.connect(shown.setCurrentIndex)
        self.blind.setToolTip("Hide model results and known diagnoses (Ctrl+B)")
        self.blind.toggled.connect(self._blind.set)
        self.run_all.clicked.connect(self._run_or_stop)
        self.notes.setCheckable(True)
        self.notes.setAutoRaise(True)
        self.notes.toggled.connect(self.findings.setVisible)
        self.findings.hide()
        for widget in (self.count, self.notes, self.findings):
            widget.setFont(theme.small_font())
        self.count.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        layout = QVBoxLayout(page)
        layout.setContentsMargins(4, 4, 4, 4)
        layout.setSpacing(4)
        layout.addLayout(self._filter_row())
        layout.addWidget(shown, 1)
        layout.addLayout(_row(self.count, self.notes))
        layout.addWidget(self.findings)
        layout.addWidget(self.rating)
        layout.addLayout(_row(self.blind, self.plot, self.run_all))
        return page

    def _filter_row(self) -> QHBoxLayout:
        self.filter.setAccessibleName("Filter")
        self.filter.setToolTip("Words of a name, site, result or note (Ctrl+F)")
        self.filter.setClearButtonEnabled(True)
        self.filter.textChanged.connect(lambda: self._typing.start())
        self.filter.returnPressed.connect(self._enter_list)
        self._typing.timeout.connect(self._apply_filter)
        self.subset.addItems(list(SUBSETS))
        self.subset.setAccessibleName("Which runs")
        self.subset.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.subset.setMinimumContentsLength(6)
        self.subset.view().setMinimumWidth(self.subset.view().sizeHintForColumn(0) + 24)
        self.subset.activated.connect(self._apply_filter)
        menu = QMenu(self.sort)
        menu.aboutToShow.connect(lambda: self.list.fill_sort_menu(menu))
        self.sort.setText("Sort")
        self.sort.setMenu(menu)
        self.sort.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.sort.setStyleSheet("QToolButton::menu-indicator { image: none; }")
        return _row(self.filter, self.subset, self.sort)

    def _apply_filter(self) -> None:
        self._typing.stop()
        self.list.runs.filter(self.filter.text(), self.subset.currentText())

    def _enter_list(self) -> None:
        self._apply_filter()
        self.plot.setChecked(False)
        self.list.setFocus()
        if self.state.cursor.current not in self.list.runs.order:
            self.state.cursor.step(1)

    def _focus(self, widget: QWidget) -> None:
        self.wanted.emit()
        widget.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def _show_study(self) -> None:
        self.filter.clear()
        self.subset.setCurrentIndex(0)
        self.list.runs.sorting = None
        self._apply_filter()
        self._show_findings(self.state.study.findings if self.state.study else ())
        self._pages.setCurrentIndex(self.state.study is not None)
        (self.emptied if self.state.study is None else self.wanted).emit()

    def _show_findings(self, findings: Sequence[Finding]) -> None:
        self.findings.setText(" ".join(finding.message for finding in findings))
        self.notes.setText(f"{len(findings)} finding{'s' * (len(findings) != 1)}")
        self.notes.setVisible(bool(findings))
        self.notes.setChecked(any(finding.level is not Level.INFO for finding in findings))

    def _run_or_stop(self) -> None:
        if self.state.batch_running:
            self.state.stop_batch()
        else:
            self.state.run_on_all()

    def _count(self) -> None:
        total, listed = len(self.state.runs), len(self.list.runs.order)
        runs = f"{total:,}" if listed == total else f"{listed:,} of {total:,}"
        text = f"{runs} run{'s' * (total != 1)}, {self.state.rated_count:,} rated"
        failed = sum(outcome.has_failure for outcome in self.state.outcomes)
        self.count.setText(f"{text}, {failed:,} failed to run" if failed else text)

    def _refresh(self) -> None:
        self.run_all.setText("Stop" if self.state.batch_running else "Run on all")
        self.blind.setChecked(self._blind.value)


def _row(*widgets: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row
