"""Where the person is looking: one place, one volume and one region for every view."""

from collections.abc import Iterable

import numpy as np
from PySide6.QtCore import QObject, QTimer

from app.state.observable import Observable, Switch
from ml_core.regions import AAL
from ml_core.subject import Subject

Point = tuple[float, float, float]

MOVIE_INTERVAL_MS = 80
WHOLE_RUN = 0.0, 1.0
FEWEST_VOLUMES_SHOWN = 8


class Cursor(QObject):
    def __init__(self) -> None:
        super().__init__()
        self.position = Observable[Point]((0.0, 0.0, 0.0))  # RAS millimetres
        self.volume = Observable(0)  # change it through `go_to_volume`
        self.volume_count = Observable(0)
        self.span = Observable(WHOLE_RUN)  # the shares of the run between which plots show it
        self.region = Observable(AAL.names.index("Cingulum_Post_L"))
        self.playing = Switch(False)
        self._movie = QTimer(self, interval=MOVIE_INTERVAL_MS)
        self._movie.timeout.connect(self._next_frame)
        self.playing.changed.connect(self._follow_playing)

    def move_to(self, mm: Iterable[float]) -> None:
        x, y, z = map(float, mm)
        self.position.set((x, y, z))

    def go_to_volume(self, index: int) -> None:
        self.volume.set(max(0, min(index, self.volume_count.value - 1)))
        start, end = self.span.value
        if not start <= self._share <= end:
            self.show_span(self._share - (end - start) / 2, self._share + (end - start) / 2)

    def show_span(self, start: float, end: float) -> None:
        """Show this part of the run, or the nearest part that is possible."""
        width = max(end - start, FEWEST_VOLUMES_SHOWN / max(1, self.volume_count.value))
        start = min(max(0, (start + end - width) / 2), 1 - width)
        self.span.set(WHOLE_RUN if width > 0.999 else (start, start + width))

    def show_whole_run(self) -> None:
        self.span.set(WHOLE_RUN)

    def zoom_time(self, factor: float) -> None:
        """Magnify time around the cursor."""
        start, end = self.span.value
        half = (end - start) / factor / 2
        self.show_span(self._share - half, self._share + half)

    def step(self, volumes: int) -> None:
        self.go_to_volume(self.volume.value + volumes)

    @property
    def _share(self) -> float:
        return (self.volume.value + 0.5) / max(1, self.volume_count.value)

    def _follow_playing(self) -> None:
        if self.playing.value:
            self._movie.start()
        else:
            self._movie.stop()

    def _next_frame(self) -> None:
        self.go_to_volume((self.volume.value + 1) % max(1, self.volume_count.value))


POSTERIOR_CINGULATE_MM = (-4.0, -48.0, 28.0)


def same_place(previous: Subject | None, subject: Subject) -> bool:
    """Say whether the crosshair means in `subject` what it meant in `previous`."""
    if previous is None:
        return False
    if previous.space == subject.space == "mni":
        return True
    return previous.inputs.path == subject.inputs.path and subject.space != "mni"


def starting_point(subject: Subject) -> Point:
    if subject.scan is None or subject.space == "mni":
        return POSTERIOR_CINGULATE_MM
    x, y, z, _ = subject.scan.affine @ [*np.array(subject.scan.grid_shape) // 2, 1]
    return x, y, z
