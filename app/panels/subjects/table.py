"""The table of a study's runs. It makes only the cells that are on screen."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QMenu, QTableView

from app import theme
from app.panels.subjects.columns import Column, columns_of
from app.state.study.state import StudyState
from ml_core.cohort.ratings import Grade

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
NO_PARENT = QModelIndex()

SUBSETS: dict[str, Callable[[StudyState, int], bool]] = {
    "All": lambda state, i: True,
    "Unrated": lambda state, i: state.grade(i) is None,
    "Rated pass": lambda state, i: state.grade(i) is Grade.PASS,
    "Rated unsure": lambda state, i: state.grade(i) is Grade.UNSURE,
    "Rated fail": lambda state, i: state.grade(i) is Grade.FAIL,
    "Quality doubtful": lambda state, i: state.outcomes[i].measures.verdict in ("caution", "fail"),
    "Outliers": lambda state, i: any(spread.outliers[i] for spread in state.spreads),
    "Failed to run": lambda state, i: state.outcomes[i].has_failure,
}


class SubjectsModel(QAbstractTableModel):
    """Rows keep their place as they are rated or measured, so that Next never skips one."""

    def __init__(self, state: StudyState, parent: QObject) -> None:
        super().__init__(parent)
        self._state = state
        self.columns: list[Column] = []
        self.order: list[int] = []  # each row's run
        self.sorting: tuple[str, bool] | None = None  # a column's meaning, and if descending
        self._words: list[str] = []
        self._subset = "All"
        for signal in (state.replaced, state.session.preferences.blind.changed):
            signal.connect(self.arrange)
        state.settled.connect(self._settle)
        state.measured.connect(self._remeasured)
        for signal in (state.rated, theme.current.changed):
            signal.connect(self._repaint)

    def rowCount(self, parent: Index = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.order)

    def columnCount(self, parent: Index = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        show = _ROLES.get(role)
        return show and show(self.columns[index.column()], self.order[index.row()])

    def headerData(self, section: int, side: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if side is Qt.Orientation.Horizontal and role == Role.DisplayRole:
            return self.heading(self.columns[section])
        if side is Qt.Orientation.Horizontal and role == Role.ToolTipRole:
            return theme.plain_tip(self.columns[section].meaning)
        return None

    def heading(self, column: Column) -> str:
        meaning, descending = self.sorting or ("", False)
        return column.title + ("▾" if descending else "▴") * (meaning == column.meaning)

    def sort_by(self, section: int) -> None:
        """Asked again, it turns the order round, and then goes back to the study's own."""
        meaning = self.columns[section].meaning
        following = {(meaning, False): (meaning, True), (meaning, True): None}
        self.sorting = following.get(self.sorting or ("", False), (meaning, False))
        self.arrange()

    def filter(self, text: str, subset: str) -> None:
        self._words, self._subset = text.casefold().split(), subset
        self.arrange()

    def arrange(self) -> None:
        self.beginResetModel()
        self.columns = columns_of(self._state)
        self.order = self._sorted([i for i in range(len(self._state.runs)) if self._is_listed(i)])
        self._state.cursor.arrange(self.order)
        self.endResetModel()

    def _is_listed(self, index: int) -> bool:
        if not SUBSETS[self._subset](self._state, index):
            return False
        if not self._words:
            return True
        text = " ".join(c.words(index) for c in self.columns if c.words).casefold()
        return all(word in text for word in self._words)

    def _sorted(self, listed: list[int]) -> list[int]:
        meaning, descending = self.sorting or ("", False)
        column = next((column for column in self.columns if column.meaning == meaning), None)
        if column is None:
            self.sorting = None
            return listed
        keys = {index: column.cell(index).key for index in listed}
        known = [index for index in listed if keys[index] is not None]
        known.sort(key=keys.__getitem__, reverse=descending)
        return known + [index for index in listed if keys[index] is None]

    def _settle(self) -> None:
        if self.sorting or self._words or self._subset != "All":
            self.arrange()

    def _remeasured(self) -> None:
        columns = columns_of(self._state)
        if len(columns) == len(self.columns):
            self._repaint()
        else:
            self.beginResetModel()
            self.columns = columns
            self.endResetModel()

    def _repaint(self) -> None:
        if self.order:
            last = self.index(len(self.order) - 1, len(self.columns) - 1)
            self.dataChanged.emit(self.index(0, 0), last)


_ROLES: dict[int, Callable[[Column, int], Any]] = {
    Role.DisplayRole: lambda column, i: column.cell(i).text,
    Role.ForegroundRole: lambda column, i: QColor(getattr(theme.colours(), column.cell(i).colour)),
    Role.ToolTipRole: lambda column, i: theme.plain_tip(column.cell(i).detail.strip()),
    Role.AccessibleTextRole: lambda column, i: column.cell(i).detail,
    Role.TextAlignmentRole: lambda column, i: (
        Qt.AlignmentFlag.AlignCenter if column.is_sign else None
    ),
}


PADDING = 9
ALWAYS_IN_VIEW = 5  # columns: up to the first result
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
            action.setChecked(column.meaning in (self.runs.sorting or ()))
            action.triggered.connect(lambda _=False, section=section: self.runs.sort_by(section))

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
        """A drag would move the highlight off the chosen run."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        self._open(self.indexAt(event.position().toPoint()))
        self._follow_cursor()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()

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
            spare = self.viewport().width() - sum(widths[1:ALWAYS_IN_VIEW])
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
