"""Each acquired slice against time, where a spike or a dropout is one bright cell."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from app import theme
from app.state.presets import acquired_slice, go_to_slice
from app.state.session import Session
from app.views.base import Columns
from app.views.drawing import Align
from app.views.plots.time_plot import TimePlot
from ml_core.arrays import Floats
from ml_core.quality.artefacts import SPIKE_LIMIT

MOST_RINGS = 40
RING_RADIUS = 7
NAMED_SLICES = 5


class SpikesView(TimePlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Slice spikes", label="Slice")
        self._slice: int | None = None
        for source in (session.cursor.position, session.layers):
            source.changed.connect(self._follow_crosshair)

    @property
    def scores(self) -> Floats | None:
        """Slice by volume, in multiples of each slice's usual change."""
        quality = self.session.subject.quality if self.session.subject else None
        return quality.slice_spikes if quality else None

    def draw(self) -> None:
        if (scores := self.scores) is None:
            self.show_message("Slice spikes are measured in the voxels of a run of some length.")
            return
        count = len(scores)
        self.label = f"Slice, from the lowest\n\nRings: over {SPIKE_LIMIT:g} times its usual change"
        self.add_image(scores.T, (0.5, count + 0.5), "inferno", (0, 1.5 * SPIKE_LIMIT), "×")
        every = max(1, round(count / NAMED_SLICES / 5) * 5)
        self.name_rows([(n, str(n)) for n in range(every, count, every)])

    def numbers(self) -> Columns:
        if self.message or (scores := self.scores) is None:
            return {}
        return self.time_column | {f"slice_{n}": row for n, row in enumerate(scores, 1)}

    def point_of(self, index: int, volume: int) -> QPointF:
        area, count = self.data_area, 1 if self.scores is None else len(self.scores)
        y = area.bottom() - (index + 0.5) / count * area.height()
        return QPointF(self.x_of_volume(volume), y)

    def paint_live(self, painter: QPainter) -> None:
        if (scores := self.scores) is None:
            return
        area = self.data_area
        if (index := acquired_slice(self.session)) is not None:
            y = self.point_of(index, 0).y()
            mark = QRectF(area.left() - 9, y - 7, 12, 14)
            painter.setPen(QColor(theme.colours().cursor))
            painter.drawText(mark, Align.AlignCenter, "▸")
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor("white"), 1.2))
        peaks = scores.max(axis=0)
        for volume in np.argsort(-peaks)[: min(MOST_RINGS, (peaks > SPIKE_LIMIT).sum())].tolist():
            middle = self.point_of(int(scores[:, volume].argmax()), volume)
            painter.drawEllipse(middle, RING_RADIUS, RING_RADIUS)

    def clicked(self, seconds: float, y: float) -> None:
        """A cell is a few pixels wide, so a click beside a spike goes to the spike."""
        if (scores := self.scores) is None:
            return
        cursor = self.session.cursor
        index, volume = int(np.clip(round(y) - 1, 0, len(scores) - 1)), cursor.volume.value
        here = self.point_of(index, volume)
        for cell in sorted(np.argwhere(scores > SPIKE_LIMIT).tolist(), key=lambda c: scores[*c]):
            if (self.point_of(*cell) - here).manhattanLength() <= 1.5 * RING_RADIUS:
                index, volume = cell
        cursor.go_to_volume(volume)
        go_to_slice(self.session, index)

    def _follow_crosshair(self) -> None:
        if self.isVisible() and (index := acquired_slice(self.session)) != self._slice:
            self._slice = index
            self.update()
