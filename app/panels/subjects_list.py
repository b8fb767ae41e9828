"""The table of a study's runs. The highlighted row is always the chosen run."""

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QMenu, QTableView

from app import theme
from app.panels.subjects_model import SubjectsModel
from app.state.study import StudyState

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
