"""A correlation map whose seed is the voxel under the crosshair."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject

from app.jobs import Job, State
from app.panels.layers import SEED_MAP
from app.state.cursor import Point
from app.state.display import MapOverlay
from app.state.session import Session
from ml_core.progress import Progress
from ml_core.values import Scan

if TYPE_CHECKING:
    from ml_core.quality.seed import SeedMapper

WEAKEST_SHOWN = 0.3


class SeedMap(QObject):
    """Follows the crosshair until another map, or none, takes its place.

    One map is computed at a time, for the newest position, so a fast drag builds no queue.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._mapper: tuple[SeedMapper, Scan] | None = None
        self._job: Job | None = None
        self._seed: Point | None = None
        session.cursor.position.changed.connect(self._follow)
        session.display.overlay.changed.connect(self._stop_if_replaced)
        session.subject_changed.connect(self.stop)

    @property
    def active(self) -> bool:
        return self._mapper is not None or self._running

    def start(self, scan: Scan) -> None:
        def build(progress: Progress) -> tuple[SeedMapper, Scan]:
            from ml_core.quality.seed import SeedMapper

            return SeedMapper(scan, progress), scan

        if not self.active:
            self._job = self._session.start("Preparing seed maps", build, self._built)

    def stop(self) -> None:
        self._mapper = self._seed = None
        if self._job is not None:
            self._session.jobs.cancel(self._job)

    @property
    def _running(self) -> bool:
        return self._job is not None and self._job.state is State.RUNNING

    def _built(self, mapper: tuple[SeedMapper, Scan]) -> None:
        self._mapper = mapper
        self._follow()

    def _follow(self) -> None:
        seed = self._session.cursor.position.value
        if self._mapper is None or self._running or seed == self._seed:
            return
        self._seed, mapper = seed, self._mapper
        self._job = self._session.start(
            "Correlating", lambda _: _correlation(*mapper, seed), self._show, quiet=True
        )

    def _show(self, overlay: MapOverlay) -> None:
        self._session.display.overlay.set(overlay)
        self._follow()

    def _stop_if_replaced(self) -> None:
        overlay = self._session.display.overlay.value
        if overlay is None or overlay.name != SEED_MAP:
            self.stop()


def _correlation(mapper: SeedMapper, scan: Scan, seed: Point) -> MapOverlay:
    index = np.rint(np.linalg.solve(scan.affine, [*seed, 1])[:3]).astype(int)
    inside = ((index >= 0) & (index < scan.grid_shape)).all()
    values = mapper.correlate(*index) if inside else np.full(scan.grid_shape, np.nan, np.float32)
    return MapOverlay(
        SEED_MAP, values, scan.affine, (-1, 1), signed=True, threshold=WEAKEST_SHOWN, unit="r"
    )
