"""Each acquired slice against time, where a spike or a dropout is one bright cell."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF

from app.state.presets import acquired_slice, go_to_slice
from app.state.session import Session
from app.views.base import Columns
from app.views.plots.chart import Heatmap, Lane
from app.views.plots.plot import RING_RADIUS
from app.views.plots.time_plot import TimePlot
from ml_core.arrays import Floats
from ml_core.quality.artefacts import SPIKE_LIMIT

MOST_RINGS = 40
NAMED_SLICES = 5


class SpikesView(TimePlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Slice spikes")
        self._slice: int | None = None
        for source in (session.cursor.position, session.layers):
            source.changed.connect(self._follow_crosshair)

    @property
    def scores(self) -> Floats | None:
        """Each slice's change in each volume, in multiples of its usual change."""
        quality = self.session.subject.quality if self.session.subject else None
        return quality.slice_spikes if quality else None

    def lanes(self) -> Sequence[Lane] | str:
        if (scores := self.scores) is None:
            return "Slice spikes are measured in the voxels of a run of some length."
        count, peaks = len(scores), scores.max(axis=0)
        self._slice = acquired_slice(self.session)
        every = max(1, round(count / NAMED_SLICES / 5) * 5)
        here = [] if self._slice is None else [(self._slice + 1, f"▸ {self._slice + 1}")]
        worst = np.argsort(-peaks)[: min(MOST_RINGS, (peaks > SPIKE_LIMIT).sum())].tolist()

        def read(volume: int, y: float) -> str:
            index = self._slice_at(y, count)
            return f"slice {index + 1}: {scores[index, volume]:.1f} times its usual change"

        lane = Lane(
            f"Slice, from the lowest\n\nRings: over {SPIKE_LIMIT:g} times\nits usual change",
            heatmap=Heatmap(scores, "inferno", (0, 1.5 * SPIKE_LIMIT), "×"),
            rings=[(volume, float(scores[:, volume].argmax() + 1)) for volume in worst],
            y_range=(0.5, count + 0.5),
            rows=[*here, *((n, str(n)) for n in range(every, count, every))],
            read=read,
        )
        return [lane]

    def columns(self) -> Columns:
        scores = self.scores
        return {} if scores is None else {f"slice_{n}": row for n, row in enumerate(scores, 1)}

    def point_of(self, index: int, volume: int) -> QPointF:
        area, count = self.plot.data_area, 1 if self.scores is None else len(self.scores)
        return QPointF(
            self.plot.x_of(volume), area.bottom() - (index + 0.5) / count * area.height()
        )

    def clicked(self, volume: int, y: float) -> None:
        """Go to the cell, or to a spike beside it, since a cell is only a few pixels wide."""
        if (scores := self.scores) is None:
            return
        index, volume = self._slice_at(y, len(scores)), self.session.cursor.volume.value
        here = self.point_of(index, volume)
        for cell in sorted(np.argwhere(scores > SPIKE_LIMIT).tolist(), key=lambda c: scores[*c]):
            if (self.point_of(*cell) - here).manhattanLength() <= 1.5 * RING_RADIUS:
                index, volume = cell
        self.session.cursor.go_to_volume(volume)
        go_to_slice(self.session, index)

    @staticmethod
    def _slice_at(y: float, count: int) -> int:
        return int(np.clip(round(y) - 1, 0, count - 1))

    def _follow_crosshair(self) -> None:
        if not self.isVisible() or acquired_slice(self.session) != self._slice:
            self.invalidate()
