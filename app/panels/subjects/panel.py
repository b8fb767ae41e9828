"""The Subjects panel: a study's runs as a list or as plots, and the rating of the chosen one."""

from collections.abc import Sequence
from textwrap import shorten

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app import theme
from app.commands import Command
from app.panels.subjects.columns import inclusion_of
from app.panels.subjects.commands import StudyCommands
from app.panels.subjects.rating import RatingBox
from app.panels.subjects.table import SUBSETS, SubjectsList
from app.state.study.state import StudyState
from app.views.plots.outliers import OutliersView
from app.widgets import with_spacing
from ml_core.findings import Finding, Level

EARLIER = "These results are from an earlier boldscope. Check the study to update them."
FILTER_DELAY_MS = 150
LONGEST_REASON = 220  # characters


class SubjectsPanel(QWidget):
    wanted = Signal()  # it should be brought into view

    def __init__(self, state: StudyState) -> None:
        super().__init__()
        self.state, session = state, state.session
        self._failed = 0
        self._blind = session.preferences.blind
        self.filter = QLineEdit(placeholderText="Filter")
        self.subset = QComboBox()
        self.sort = QToolButton()
        self.list = SubjectsList(self.state)
        self.outliers = OutliersView(self.state)
        self.tabs = QTabWidget(documentMode=True)
        self.limits = QToolButton()
        self.count = theme.plain_label(role="muted")
        self.notes = QToolButton()
        self.findings = QPlainTextEdit(readOnly=True)
        self.notice = theme.plain_label(role="caution", wrap=True)
        self.rating = RatingBox(self.state)
        self.blind = QCheckBox("Blind")
        self.check_all = QPushButton()
        self.settings, self.groups = QPushButton("Settings…"), QPushButton("Groups…")
        self.export = QPushButton("Export…")
        self.exported = theme.plain_label(role="muted", wrap=True)
        self.inclusion = theme.plain_label(wrap=True)  # of the chosen run
        self._commands = StudyCommands(self.state, self.rating, self)
        self._typing = QTimer(self, singleShot=True, interval=FILTER_DELAY_MS)
        self._lay_out()

        self.state.replaced.connect(self._show_study)
        for signal in (self.state.measured, self.list.runs.modelReset):
            signal.connect(self._count_failed)
        for signal in (self.state.ratings.changed, self.state.compared):
            signal.connect(self._count)
        hidden = session.preferences.hide_identity
        for signal in (self.state.compared, self.state.cursor.changed, hidden.changed):
            signal.connect(self._show_inclusion)
        for signal in (session.jobs.changed, self._blind.changed):
            signal.connect(self._refresh)
        self._refresh()

    def commands(self) -> Sequence[Command]:
        return self._commands.table(self._focus, self.filter)

    def _lay_out(self) -> None:
        listing = QWidget()
        column = with_spacing(QVBoxLayout(listing), 4, (0, 4, 0, 0))
        column.addLayout(self._filter_row())
        column.addWidget(self.list)
        strips = QScrollArea(widgetResizable=True)
        strips.setWidget(self.outliers)
        for page, title, meaning in (
            (listing, "List", "The study’s runs"),
            (strips, "Checks", "Each check across the study, with its limits and outliers"),
        ):
            self.tabs.setTabToolTip(self.tabs.addTab(page, title), meaning)
        self.limits.setText("Limits…")
        self.limits.setToolTip("Set this study’s own limits for the checks")
        self.limits.clicked.connect(self._commands.edit_limits)
        self.tabs.setCornerWidget(self.limits)
        self.blind.setToolTip("Hide model results and known diagnoses (Ctrl+B)")
        self.blind.toggled.connect(self._blind.set)
        commands = self._commands
        for button, action, meaning in (
            (self.check_all, self._check_or_stop, "Preprocess and measure every run"),
            (self.settings, commands.edit_settings, "Slice order, atlas and denoising"),
            (self.groups, commands.show_overview, "Mean matrices, motion, QC-FC and protocols"),
            (self.export, commands.export, "Derivatives, matrices, inclusion and methods"),
        ):
            button.setToolTip(meaning)
            button.clicked.connect(action)
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # or Space, meant to play, presses it
        for button in (self.settings, self.groups, self.export):
            button.setStyleSheet("padding: 3px 2px")
        self.notes.setCheckable(True)
        self.notes.setAutoRaise(True)
        self.notes.toggled.connect(self.findings.setVisible)
        self.findings.setFixedHeight(5 * self.fontMetrics().height())
        self.findings.hide()
        for widget in (
            self.count,
            self.notes,
            self.findings,
            self.notice,
            self.inclusion,
            self.exported,
        ):
            widget.setFont(theme.small_font())
        self.count.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        layout = with_spacing(QVBoxLayout(self), 4, (4, 0, 4, 4))
        layout.addWidget(self.tabs, 1)
        layout.addLayout(_row(self.count, self.notes))
        for part in (self.findings, self.notice, self.inclusion, self.rating):
            layout.addWidget(part)
        layout.addLayout(_row(self.blind, self.check_all))
        layout.addLayout(_row(self.settings, self.groups, self.export))
        layout.addWidget(self.exported)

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
        self.list.setFocus()
        if self.state.cursor.current not in self.list.runs.order:
            self.state.cursor.step(1)

    def _focus(self, widget: QWidget) -> None:
        self.wanted.emit()
        if widget is self.filter:
            self.tabs.setCurrentIndex(0)
        widget.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def _show_study(self) -> None:
        self.filter.clear()
        self.subset.setCurrentIndex(0)
        self.list.runs.sorting, self.list.runs.promoted = None, ""
        self._apply_filter()
        self._show_findings(self.state.study.findings if self.state.study else ())
        if self.state.study is not None:
            self.wanted.emit()

    def _show_findings(self, findings: Sequence[Finding]) -> None:
        self.findings.setPlainText("\n".join(finding.message for finding in findings))
        self.notes.setText("1 finding" if len(findings) == 1 else f"{len(findings)} findings")
        self.notes.setVisible(bool(findings))
        self.notes.setChecked(
            any(each.level is not Level.INFO or each.code == "passed_over" for each in findings)
        )

    def _check_or_stop(self) -> None:
        if self.state.batch_running:
            self.state.stop_batch()
        else:
            self._commands.check_all()

    def _count_failed(self) -> None:
        self._failed = sum(outcome.has_failure for outcome in self.state.outcomes)
        self._count()

    def _count(self) -> None:
        total, listed = len(self.state.runs), len(self.list.runs.order)
        runs = f"{total:,}" if listed == total else f"{listed:,} of {total:,}"
        text = f"{runs} {'run' if total == 1 else 'runs'}, {self.state.ratings.count:,} rated"
        comparison = self.state.comparison
        if comparison and (excluded := len(comparison.decisions) - self.state.included_count):
            text += f", {excluded:,} excluded"
        self.count.setText(f"{text}, {self._failed:,} failed to run" if self._failed else text)

    def _show_inclusion(self) -> None:
        """Say why the chosen run is excluded, or what only the study shows of it."""
        state, index = self.state, self.state.cursor.current
        said, role = "", "bad"
        if index is not None and state.is_included(index):
            said, role = inclusion_of(state, index) if state.findings(index) else "", "caution"
        elif index is not None:
            said = inclusion_of(state, index)
        theme.set_role(self.inclusion, role).setText(shorten(said, LONGEST_REASON, placeholder="…"))
        self.inclusion.setToolTip(theme.plain_tip(said))
        self.inclusion.setVisible(bool(said))

    def _refresh(self) -> None:
        self.check_all.setText("Stop" if self.state.batch_running else "Check the study")
        self.export.setEnabled(not self.state.batch_running)
        notices = (EARLIER if self.state.has_earlier_results else "", self.state.limits_fallback)
        self.notice.setText(" ".join(filter(None, notices)))
        self.notice.setVisible(any(notices))
        self.exported.setText(self.state.exported)
        self.exported.setVisible(bool(self.state.exported))
        self.blind.setChecked(self._blind.value)


def _row(*widgets: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row
