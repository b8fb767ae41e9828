"""The person on the curves of unimpaired people over age."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPaintEvent

from app import theme
from app.state.session import Session
from app.views.anatomy.charts import charted, draw_age_curves
from app.views.base import Columns, View
from ml_core.anatomy.volumetry import CURVES, Anatomy

_BEST_ASPECT = 1.5
_LEAST_CELL = (230, 135)
_GAP = 8


class AgeCurvesView(View):
    """The main structures, as many as fit. A chosen one takes the last place."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Age curves")
        self.setMinimumSize(*_LEAST_CELL)
        self._chosen = ""
        session.subject_changed.connect(self.update)

    def choose(self, key: str) -> None:
        self._chosen = key
        self.update()

    @property
    def shown(self) -> list[str]:
        if (anatomy := self._anatomy) is None:
            return []
        room = max(1, (self.width() // _LEAST_CELL[0]) * (self.height() // _LEAST_CELL[1]))
        keys = charted(anatomy)[: min(room, 3)]
        if self._chosen in anatomy.volumes and self._chosen not in keys:
            keys = [*keys[: max(min(room, 3) - 1, 0)], self._chosen]
        return keys

    def redraw(self) -> None:
        self.update()

    def numbers(self) -> Columns:
        anatomy, columns = self._anatomy, {}
        for key in self.shown:
            if anatomy and (curves := anatomy.age_curves(key)):
                columns["age"] = curves.ages
                rows = zip(CURVES, curves.values, strict=True)
                columns |= {f"{key}_p{percentile}": row for percentile, row in rows}
        return columns

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, keys = theme.colours(), self.shown
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.plot))
            if (anatomy := self._anatomy) is None or not keys:
                return
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(theme.small_font())
            for key, cell in zip(keys, self._cells(len(keys)), strict=True):
                area = cell.adjusted(_GAP, _GAP / 2, -_GAP, -_GAP / 2)
                draw_age_curves(painter, area, anatomy, key, colours)

    def _cells(self, count: int) -> list[QRectF]:
        """In a row or a column, whichever gives the better shape."""
        width, height = self.width(), self.height()
        if width / height > _BEST_ASPECT:
            return [QRectF(at * width / count, 0, width / count, height) for at in range(count)]
        return [QRectF(0, at * height / count, width, height / count) for at in range(count)]

    @property
    def _anatomy(self) -> Anatomy | None:
        return self.session.subject.anatomy if self.session.subject else None
