"""The fixed table of structures."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import (
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
)

from app import theme
from app.state.session import Session
from app.views.anatomy.charts import draw_percentile
from app.views.base import Columns, View
from app.views.drawing import Align
from app.widgets import with_spacing
from ml_core.anatomy import summary
from ml_core.anatomy.structures import Structure
from ml_core.anatomy.volumetry import Volume, is_unusual

LEFT_SIDE, RIGHT_SIDE, _ASYMMETRY, _USUAL_RANGE = map(
    summary.HEADINGS.index, ("Left", "Right", "Asymmetry", "Usual range")
)
_TRACK = len(summary.HEADINGS)  # the column after the percentile
_TRACK_WIDTH = 50
_VOLUME = Qt.ItemDataRole.UserRole


class VolumeTable(View):
    chosen = Signal(str, int)  # a structure's key, and its side: 0 is left

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Volumes")
        self.grid = QTableWidget()
        self.grid.setShowGrid(False)
        self.grid.setWordWrap(False)
        self.grid.setTabKeyNavigation(False)
        self.grid.setAccessibleName("Volumes: choose a row to go to its structure")
        self.grid.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.grid.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.grid.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.grid.setFrameShape(QTableWidget.Shape.NoFrame)
        self.grid.verticalHeader().hide()
        self.grid.verticalHeader().setMinimumSectionSize(0)
        self.grid.horizontalHeader().setHighlightSections(False)
        self.grid.horizontalHeader().setSectionsClickable(False)
        self.grid.setItemDelegate(_KeepsColour(self.grid))
        self.grid.setItemDelegateForColumn(_TRACK, _Track(self.grid))
        self.grid.cellClicked.connect(self._choose)
        self.grid.currentCellChanged.connect(self._choose)
        with_spacing(QVBoxLayout(self)).addWidget(self.grid)
        self._volumes: list[Volume] = []
        self.full_size = QSize()  # with no row or column cut off
        self.usual_range_width = 0

    def redraw(self) -> None:
        anatomy = self.session.subject.anatomy if self.session.subject else None
        self._volumes = list(anatomy.volumes.values()) if anatomy else []
        has_change = anatomy is not None and summary.has_change(anatomy)
        headings = [*summary.HEADINGS, "", *([summary.CHANGE_HEADING] if has_change else [])]
        grid, colours = self.grid, theme.colours()
        grid.setStyleSheet(_STYLE.format(c=colours))
        grid.clear()
        grid.setRowCount(len(self._volumes))
        grid.setColumnCount(len(headings))
        for column, heading in enumerate(headings):
            grid.setHorizontalHeaderItem(column, _item(heading, column))
        for row, volume in enumerate(self._volumes):
            cells = [*summary.cells(volume), "", summary.change_cell(volume.change)]
            for column, cell in enumerate(cells[: len(headings)]):
                grid.setItem(row, column, _cell(volume, cell, column))
        header = grid.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(_TRACK, QHeaderView.ResizeMode.Stretch)
        row_height = self.fontMetrics().height() + 4
        grid.verticalHeader().setDefaultSectionSize(row_height)
        height = header.sizeHint().height() + row_height * len(self._volumes) + 2
        self.show_usual_range(True)
        columns = range(len(headings))
        widths = [max(grid.sizeHintForColumn(at), header.sectionSizeHint(at)) for at in columns]
        self.full_size = QSize(sum(widths) + _TRACK_WIDTH, height)
        self.usual_range_width = widths[_USUAL_RANGE]

    def show_usual_range(self, is_shown: bool) -> None:
        self.grid.setColumnHidden(_USUAL_RANGE, not is_shown)

    @property
    def selected(self) -> Structure | None:
        rows = [index.row() for index in self.grid.selectionModel().selectedRows()]
        return self._volumes[rows[0]].structure if rows and rows[0] < len(self._volumes) else None

    def numbers(self) -> Columns:
        volumes = self._volumes
        return {
            "structure": [each.structure.key for each in volumes],
            "left": [each.left for each in volumes],
            "right": [each.right for each in volumes],
            "total": [each.value for each in volumes],
            "asymmetry": [each.asymmetry for each in volumes],
            "percentile": [each.percentile for each in volumes],
            "left_percentile": [each.side_percentiles[0] for each in volumes],
            "right_percentile": [each.side_percentiles[1] for each in volumes],
            "change_a_year": [each.change and each.change.per_year for each in volumes],
        }

    def _choose(self, row: int, column: int) -> None:
        if 0 <= row < len(self._volumes):
            self.chosen.emit(self._volumes[row].structure.key, int(column == RIGHT_SIDE))


_STYLE = """
QTableWidget {{ background: {c.surface}; outline: 0; }}
QTableWidget::item {{ padding: 0 3px; }}
QTableWidget::item:selected {{ background: {c.border}; }}
QHeaderView::section {{
    background: {c.surface}; color: {c.muted}; padding: 2px 5px;
    border: none; border-bottom: 1px solid {c.border};
}}
"""


def _item(text: str, column: int) -> QTableWidgetItem:
    item = QTableWidgetItem(text)
    item.setTextAlignment(Align.AlignVCenter | (Align.AlignRight if column else Align.AlignLeft))
    return item


def _cell(volume: Volume, text: str, column: int) -> QTableWidgetItem:
    item, colours = _item(text, column), theme.colours()
    item.setData(_VOLUME, volume)
    if column == 0:
        swatch = QPixmap(9, 9)
        swatch.fill(QColor(volume.structure.colour or "transparent"))
        item.setData(Qt.ItemDataRole.DecorationRole, swatch)
    left, right = volume.side_percentiles
    ranks = {
        0: volume.percentile,
        LEFT_SIDE: left,
        RIGHT_SIDE: right,
        _TRACK - 1: volume.percentile,
    }
    rank = ranks.get(column)
    item.setForeground(QColor(colours.bad if volume.is_towards_atrophy(rank) else colours.text))
    if is_unusual(rank) or (column == _ASYMMETRY and volume.is_asymmetric):
        font = item.font()
        font.setBold(True)
        item.setFont(font)
    if column in (_TRACK - 1, _TRACK) and (interval := summary.interval_cell(volume)):
        item.setToolTip(f"With the measurement’s error: percentile {interval}, 9 times in 10")
    if column > _TRACK and volume.change:
        item.setToolTip(summary.change_line(volume))
    return item


class _KeepsColour(QStyledItemDelegate):
    """Draws a selected cell in its own colour, which says whether it is abnormal."""

    def initStyleOption(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        super().initStyleOption(option, index)
        palette = option.palette
        palette.setBrush(QPalette.ColorRole.HighlightedText, palette.text())
        option.palette = palette


class _Track(QStyledItemDelegate):
    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        super().paint(painter, option, index)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        area = QRectF(option.rect).adjusted(4, 0, -6, 0)
        draw_percentile(painter, area, index.data(_VOLUME), theme.colours())
        painter.restore()
