"""Where the person is looking: one place, one volume and one region for every view."""

from collections.abc import Iterable

import numpy as np
from PySide6.QtCore import QObject, QTimer

from app.state.observable import Observable, Switch
from ml_core.regions import AAL
from ml_core.subject import Subject

Point = tuple[float, float, float]

MOVIE_INTERVAL_MS = 80


class Cursor(QObject):
    def __init__(self) -> None:
        super().__init__()
        self.position = Observable[Point]((0.0, 0.0, 0.0))  # RAS millimetres
        self.volume = Observable(0)  # change it through `go_to_volume`
        self.volume_count = Observable(0)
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

    def step(self, volumes: int) -> None:
        self.go_to_volume(self.volume.value + volumes)

    def _follow_playing(self) -> None:
        if self.playing.value:
            self._movie.start()
        else:
            self._movie.stop()

    def _next_frame(self) -> None:
        self.go_to_volume((self.volume.value + 1) % max(1, self.volume_count.value))


POSTERIOR_CINGULATE_MM = (-4.0, -48.0, 28.0)


def same_place(previous: Subject | None, subject: Subject) -> bool:
    """Whether the crosshair means in `subject` what it meant in `previous`."""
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
