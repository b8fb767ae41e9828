"""The table of a study's runs. It makes only the cells that are on screen."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QMenu, QTableView

from app import theme
from app.panels.subjects.columns import ListColumn, columns_of, detail_of
from app.state.study.state import StudyState
from ml_core.cohort.ratings import Grade

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
NO_PARENT = QModelIndex()
FIXED_COLUMNS = 5  # the name, verdict, motion, rating and inclusion

SUBSETS: dict[str, Callable[[StudyState, int], bool]] = {
    "All": lambda state, i: True,
    "Unrated": lambda state, i: state.ratings.grade(i) is None,
    "Rated pass": lambda state, i: state.ratings.grade(i) is Grade.PASS,
    "Rated unsure": lambda state, i: state.ratings.grade(i) is Grade.UNSURE,
    "Rated fail": lambda state, i: state.ratings.grade(i) is Grade.FAIL,
    "Quality doubtful": lambda state, i: state.verdict(i) in ("caution", "fail"),
    "Excluded": lambda state, i: bool(state.decision(i)) and not state.is_included(i),
    "Copy or other protocol": lambda state, i: bool(state.findings(i)),
    "Outliers": lambda state, i: any(spread.outliers[i] for spread in state.spreads),
    "File replaced": lambda state, i: state.ratings.of(i).of_another_file,
    "Failed to run": lambda state, i: state.outcomes[i].has_failure,
}


class SubjectsModel(QAbstractTableModel):
    """The runs in order. Rows keep their place as they are rated, so that Next skips none."""

    def __init__(self, state: StudyState, parent: QObject) -> None:
        super().__init__(parent)
        self._state = state
        self.columns: list[ListColumn] = []
        self.order: list[int] = []  # each row's run
        self.sorting: tuple[str, bool] | None = None  # a column's id, and if descending
        self.promoted = ""  # the id of a column that is moved into view
        self._words: list[str] = []
        self._subset = SUBSETS["All"]
        preferences = state.session.preferences
        for signal in (
            state.replaced,
            preferences.blind.changed,
            preferences.hide_identity.changed,
        ):
            signal.connect(self.arrange)
        state.settled.connect(self._settle)
        state.measured.connect(self._remeasured)
        state.compared.connect(self._repaint)
        state.ratings.changed.connect(self._repaint_ratings)
        theme.current.changed.connect(self._repaint)

    def rowCount(self, parent: Index = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.order)

    def columnCount(self, parent: Index = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        show = _ROLES.get(role)
        return show and show(self._state, self.columns[index.column()], self.order[index.row()])

    def headerData(self, section: int, side: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if side is Qt.Orientation.Horizontal and role == Role.DisplayRole:
            return self.heading(self.columns[section])
        if side is Qt.Orientation.Horizontal and role == Role.ToolTipRole:
            return theme.plain_tip(self.columns[section].meaning)
        return None

    def heading(self, column: ListColumn) -> str:
        name, descending = self.sorting or ("", False)
        arrow = "▾" if descending else "▴"
        return column.title + arrow if name == column.id else column.title

    def sort_by(self, section: int) -> None:
        """Sort by a column. Asked again, reverse the order, and then restore the study's own."""
        name = self.columns[section].id
        following = {(name, False): (name, True), (name, True): None}
        self.sorting = following.get(self.sorting or ("", False), (name, False))
        self.arrange()

    def filter(self, text: str, subset: str) -> None:
        self._words, self._subset = text.casefold().split(), SUBSETS[subset]
        self.arrange()

    def arrange(self) -> None:
        self.beginResetModel()
        self.columns = self._columns()
        self.order = self._sorted([i for i in range(len(self._state.runs)) if self._is_listed(i)])
        self._state.cursor.arrange(self.order)
        self.endResetModel()

    def _columns(self) -> list[ListColumn]:
        columns = columns_of(self._state)
        rest = sorted(columns[FIXED_COLUMNS:], key=lambda column: column.id != self.promoted)
        return columns[:FIXED_COLUMNS] + rest

    def _is_listed(self, index: int) -> bool:
        if not self._subset(self._state, index):
            return False
        if not self._words:
            return True
        text = " ".join(c.words(index) for c in self.columns if c.words).casefold()
        return all(word in text for word in self._words)

    def _sorted(self, listed: list[int]) -> list[int]:
        name, descending = self.sorting or ("", False)
        column = next((column for column in self.columns if column.id == name), None)
        if column is None:
            self.sorting = None
            return listed
        keys = {index: column.cell(index).key for index in listed}
        known = [index for index in listed if keys[index] is not None]
        known.sort(key=keys.__getitem__, reverse=descending)
        return known + [index for index in listed if keys[index] is None]

    def _settle(self) -> None:
        if self.sorting or self._words or self._subset is not SUBSETS["All"]:
            self.arrange()

    def _remeasured(self) -> None:
        columns = self._columns()
        if [each.id for each in columns] == [each.id for each in self.columns]:
            self._repaint()
        else:
            self.beginResetModel()
            self.columns = columns
            self.endResetModel()

    def _repaint_ratings(self) -> None:
        if self.order:
            section = [column.id for column in self.columns].index("rating")
            self.dataChanged.emit(self.index(0, section), self.index(len(self.order) - 1, section))

    def _repaint(self) -> None:
        if self.order:
            last = self.index(len(self.order) - 1, len(self.columns) - 1)
            self.dataChanged.emit(self.index(0, 0), last)


_ROLES: dict[int, Callable[[StudyState, ListColumn, int], Any]] = {
    Role.DisplayRole: lambda _, column, i: column.cell(i).text,
    Role.ForegroundRole: lambda _, column, i: QColor(
        getattr(theme.colours(), column.cell(i).colour)
    ),
    Role.ToolTipRole: lambda state, column, i: theme.plain_tip(detail_of(state, column, i)),
    Role.AccessibleTextRole: detail_of,
    Role.TextAlignmentRole: lambda _, column, i: (
        Qt.AlignmentFlag.AlignCenter if column.is_sign else None
    ),
}


PADDING = 9
NARROWEST_NAME = "sub-0000…run-00"
LIST_KEYS = {
    Qt.Key.Key_Up,
    Qt.Key.Key_Down,
    Qt.Key.Key_Left,
    Qt.Key.Key_Right,
    Qt.Key.Key_PageUp,
    Qt.Key.Key_PageDown,
    Qt.Key.Key_Home,
    Qt.Key.Key_End,
}


class SubjectsList(QTableView):
    def __init__(self, state: StudyState) -> None:
        super().__init__()
        self._state = state
        self.runs = SubjectsModel(state, self)
        self.setModel(self.runs)
        self.setAccessibleName("Runs of the study")
        self.setFont(theme.small_font())
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setFrameShape(self.Shape.NoFrame)
        rows, header = self.verticalHeader(), self.horizontalHeader()
        rows.hide()
        rows.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        rows.setMinimumSectionSize(1)
        rows.setDefaultSectionSize(self.fontMetrics().height() + 5)
        header.setMinimumSectionSize(PADDING)
        header.setHighlightSections(False)
        header.setStretchLastSection(True)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setStyleSheet("QHeaderView::section { border: none; padding: 3px 0 3px 3px; }")
        header.setFont(self.font())
        header.sectionClicked.connect(self.runs.sort_by)
        self.runs.modelReset.connect(self._rearranged)
        state.cursor.changed.connect(self._follow_cursor)

    def fill_sort_menu(self, menu: QMenu) -> None:
        menu.clear()
        for section, column in enumerate(self.runs.columns):
            action = menu.addAction(column.meaning.replace("&", "&&"))
            action.setCheckable(True)
            action.setChecked(column.id in (self.runs.sorting or ()))
            action.triggered.connect(lambda _=False, section=section: self._sort_in_view(section))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Home, Qt.Key.Key_End):
            self.selectRow(0 if event.key() == Qt.Key.Key_Home else len(self.runs.order) - 1)
        elif event.key() in LIST_KEYS:
            super().keyPressEvent(event)
        elif event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            event.ignore()
            return
        event.accept()  # also at the list's end, or the window would move the crosshair
        self._open(self.currentIndex())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Ignore a drag, which would move the highlight off the chosen run."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        self._open(self.indexAt(event.position().toPoint()))
        self._follow_cursor()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def _sort_in_view(self, section: int) -> None:
        self.runs.promoted = self.runs.columns[section].id
        self.runs.sort_by(section)
        self.horizontalScrollBar().setValue(0)

    def _open(self, index: QModelIndex) -> None:
        if index.isValid():
            self._state.cursor.go_to(self.runs.order[index.row()])

    def _rearranged(self) -> None:
        self._fit_columns()
        self._follow_cursor()

    def _fit_columns(self) -> None:
        advance = self.fontMetrics().horizontalAdvance
        widths = [
            max(advance(column.widest), advance(self.runs.heading(column))) + PADDING
            for column in self.runs.columns
        ]
        if widths:
            spare = self.viewport().width() - sum(widths[1 : FIXED_COLUMNS + 1])
            widths[0] = min(widths[0], max(spare, advance(NARROWEST_NAME) + PADDING))
        for section, width in enumerate(widths):
            self.setColumnWidth(section, width)

    def _follow_cursor(self) -> None:
        current, order = self._state.cursor.current, self.runs.order
        if current is None or current not in order:
            self.selectionModel().clear()
            return
        index = self.runs.index(order.index(current), max(0, self.currentIndex().column()))
        if index != self.currentIndex() or not self.selectionModel().isSelected(index):
            across = self.horizontalScrollBar().value()
            self.setCurrentIndex(index)
            self.scrollTo(index)
            self.horizontalScrollBar().setValue(across)
