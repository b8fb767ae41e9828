"""Moving through the slices, by mouse or by key."""

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPointF, Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent

from app.state.grid import plane_axes
from app.views.slices.layout import Pane
from app.views.slices.orthogonal import SlicesView
from ml_core.arrays import Floats

MOST_ZOOM = 16.0
ZOOM_STEP = 1.25
WHEEL_NOTCH = 120
CONTRAST_DRAG_PIXELS = 250
Button = Qt.MouseButton


class Navigation(QObject):
    def __init__(self, view: SlicesView) -> None:
        super().__init__(view)
        self._view = view
        self._cursor, self._display = view.session.cursor, view.session.display
        self._dragged: Pane | None = None
        self._last = QPointF()
        self._wheel_turned = 0
        view.installEventFilter(self)
        self._cursor.position.changed.connect(self._keep_crosshair_in_view)

    def step_in_plane(self, right: int, up: int) -> None:
        """By voxels, in the directions of the screen."""
        for pane in self._view.panes:
            if pane.axis == self._view.active_axis and pane.image == 0:
                voxels = np.zeros(3)
                voxels[list(plane_axes(pane.axis))] = -right if pane.mirrored else right, up
                self._step(voxels)

    def step_slice(self, slices: int) -> None:
        self._step(np.eye(3)[self._view.active_axis] * slices)

    def next_plane(self) -> None:
        self._view.active_axis = (self._view.active_axis + 1) % 3
        self._view.setFocus()
        self._view.update()

    def move_to(self, mm: Floats) -> None:
        """Put the crosshair here, and select the region that it lands in."""
        if image := self._view.image:
            self._cursor.move_to(image.grid.clamp(mm))
            if (region := image.region_at(self._cursor.position.value)) is not None:
                self._cursor.region.set(region)

    def zoom(self, steps: float, about: Floats | None = None) -> None:
        """The point `about`, or else the crosshair, stays where it is on the screen."""
        if (image := self._view.image) is None:
            return
        old = self._display.zoom.value
        new = min(MOST_ZOOM, max(1.0, old * ZOOM_STEP**steps))
        fixed = self._cursor.position.value if about is None else about
        offset = fixed - image.frame.mean(axis=0)
        self._pan_to(offset + (self._view.pan - offset) * old / new if new > 1 else np.zeros(3))
        self._display.zoom.set(new)

    def adjust_contrast(self, brighter: float, harder: float) -> None:
        """Both in shares of the range between black and white."""
        if (image := self._view.image) is None:
            return
        low, high = self._view.levels
        natural = float(np.ptp(image.natural_levels))
        width = float(np.clip((high - low) * np.exp(-harder), natural / 1000, natural * 100))
        middle = (low + high) / 2 - brighter * (high - low)
        self._display.levels.set((middle - width / 2, middle + width / 2))

    def reset(self) -> None:
        self._pan_to(np.zeros(3))
        self._display.zoom.set(1.0)
        self._display.levels.set(None)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QWheelEvent):
            self._wheel(event)
        elif isinstance(event, QMouseEvent):
            if event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick):
                self._dragged, self._last = self._activate(event.position()), event.position()
            if event.type() == QEvent.Type.MouseButtonRelease:
                self._dragged = None
            elif self._dragged is not None:
                self._drag(self._dragged, event)
        return False

    def _activate(self, point: QPointF) -> Pane | None:
        pane = next((pane for pane in self._view.panes if pane.frame.contains(point)), None)
        if pane is not None:
            self._view.active_axis = pane.axis
            self._view.update()
        return pane

    def _drag(self, pane: Pane, event: QMouseEvent) -> None:
        point, last, position = event.position(), self._last, self._cursor.position.value
        self._last = point
        if event.buttons() & Button.LeftButton:
            self.move_to(pane.mm_at(point, position))
        elif event.buttons() & Button.MiddleButton:
            self._pan_to(self._view.pan + pane.mm_at(last, position) - pane.mm_at(point, position))
        elif event.buttons() & Button.RightButton and point != last:
            moved = (point - last) / CONTRAST_DRAG_PIXELS
            self.adjust_contrast(-moved.y(), moved.x())

    def _wheel(self, event: QWheelEvent) -> None:
        if (pane := self._activate(event.position())) is None:
            return
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            about = pane.mm_at(event.position(), self._cursor.position.value)
            self.zoom(event.angleDelta().y() / WHEEL_NOTCH, about)
            return
        # A touchpad sends many small turns.
        self._wheel_turned += event.angleDelta().y()
        if notches := int(self._wheel_turned / WHEEL_NOTCH):
            self._wheel_turned -= notches * WHEEL_NOTCH
            self.step_slice(notches)

    def _step(self, voxels: Floats) -> None:
        if image := self._view.image:
            self.move_to(self._cursor.position.value + voxels * image.grid.step_mm)

    def _pan_to(self, pan: Floats) -> None:
        if image := self._view.image:
            reach = np.ptp(image.grid.bounds, axis=0) / 2
            self._view.pan = np.clip(pan, -reach, reach)
            self._view.update()

    def _keep_crosshair_in_view(self) -> None:
        image, position = self._view.image, self._cursor.position.value
        if image is None or self._dragged is not None or self._display.zoom.value == 1:
            return
        if not all(pane.frame.contains(pane.point_of(position)) for pane in self._view.panes):
            self._pan_to(position - image.frame.mean(axis=0))
