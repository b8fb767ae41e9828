"""Moving through the slices, the seed and the ruler, by mouse or by key."""

from typing import Literal

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QObject, QPointF, Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent

from app.state.cursor import Point
from app.state.grid import plane_axes, transformed
from app.views.slices.labels import seed_radius
from app.views.slices.layout import Pane
from app.views.slices.orthogonal import SlicesView
from ml_core.arrays import Floats

MOST_ZOOM = 16.0
ZOOM_STEP = 1.25
WHEEL_NOTCH = 120
CONTRAST_DRAG_PIXELS = 250
SEED_REACH = 3  # pixels beyond its ring
LEAST_DRAG = 3  # pixels, before a press moves the seed or starts a measurement
Button, Shape = Qt.MouseButton, Qt.CursorShape
Held = Literal["crosshair", "seed", "ruler"]


class Navigation(QObject):
    def __init__(self, view: SlicesView) -> None:
        super().__init__(view)
        self._view, session = view, view.session
        self._cursor, self._display, self._stack = session.cursor, session.display, session.layers
        self._dragged: Pane | None = None
        self._held: Held = "crosshair"
        self._pressed = self._last = QPointF()
        self._wheel_turned = 0
        self._earlier_rulers: list[tuple[Point, Point]] = []  # before the present drag
        view.setMouseTracking(True)
        view.installEventFilter(self)
        self._cursor.position.changed.connect(self._keep_crosshair_in_view)
        for state in (self._stack.mosaic, session.workspace):
            state.changed.connect(self._show_whole)

    def step_in_plane(self, right: int, up: int) -> None:
        """Move the crosshair by voxels, in the directions of the screen."""
        for pane in self._view.panes:
            if pane.axis == self._axis:
                voxels = np.zeros(3)
                voxels[list(plane_axes(pane.axis))] = -right if pane.mirrored else right, up
                self._step(voxels)
                return

    def step_slice(self, slices: int) -> None:
        self._step(np.eye(3)[self._axis] * slices)

    def next_plane(self) -> None:
        self._view.active_axis = axis = (self._axis + 1) % 3
        if self._stack.mosaic.value:
            self._stack.mosaic_axis.set(axis)
        if self._display.enlarged.value is not None:
            self._display.enlarged.set(axis)
        self._view.setFocus()
        self._view.update()

    def toggle_enlarged(self) -> None:
        enlarged = self._display.enlarged
        enlarged.set(self._axis if enlarged.value is None else None)

    def move_to(self, mm: Floats) -> None:
        """Put the crosshair here, and select the region that it lands in."""
        if (scene := self._view.scene) is None:
            return
        inside = scene.grid.clamp(transformed(scene.turn, mm))
        self._stack.move_to(transformed(np.linalg.inv(scene.turn), inside))
        atlas = self._view.session.series.atlas
        region = atlas.region_at(self._cursor.position.value) if self._stack.in_mni else None
        if region is not None:
            self._cursor.region.set(region)

    def zoom(self, steps: float, about: Floats | None = None) -> None:
        """The point `about`, or else the crosshair, stays where it is on the screen."""
        if (scene := self._view.scene) is None:
            return
        old = self._display.zoom.value
        new = min(MOST_ZOOM, max(1.0, old * ZOOM_STEP**steps))
        fixed = self._stack.position if about is None else about
        offset = transformed(scene.turn, fixed) - scene.box.mean(axis=0)
        self._pan_to(offset + (self._view.pan - offset) * old / new if new > 1 else np.zeros(3))
        self._display.zoom.set(new)

    def adjust_contrast(self, brighter: float, harder: float) -> None:
        """Change every grey layer, or else the lowest, by shares of its range."""
        shown = self._stack.shown
        for layer in [each for each in shown if each.is_anatomical] or shown[:1]:
            low, high = layer.shown_levels
            natural = float(np.ptp(layer.image.natural_levels))
            width = float(np.clip((high - low) * np.exp(-harder), natural / 1000, natural * 100))
            middle = (low + high) / 2 - brighter * (high - low)
            self._stack.restyle(layer.id, levels=(middle - width / 2, middle + width / 2))

    def reset(self) -> None:
        self._show_whole()
        self._stack.reset_levels()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QWheelEvent):
            self._wheel(event)
        elif isinstance(event, QMouseEvent):
            if event.type() == QEvent.Type.MouseButtonRelease:
                self._dragged = None
            elif event.type() == QEvent.Type.MouseMove:
                self._move(event)
            elif (
                event.type() == QEvent.Type.MouseButtonPress or event.button() != Button.LeftButton
            ):
                self._press(event)
            elif self._activate(event.position()):
                self.toggle_enlarged()
        return False

    @property
    def _axis(self) -> int:
        """The axis of the plane that the keys move in."""
        scene = self._view.scene
        axes = {axis for axis, _ in scene.planes} if scene else set()
        return axes.pop() if len(axes) == 1 else self._view.active_axis

    def _show_whole(self) -> None:
        self._pan_to(np.zeros(3))
        self._display.zoom.set(1.0)
        self._display.enlarged.set(None)

    def _pane_at(self, point: QPointF) -> Pane | None:
        return next((pane for pane in self._view.panes if pane.frame.contains(point)), None)

    def _activate(self, point: QPointF) -> Pane | None:
        if (pane := self._pane_at(point)) is not None:
            self._view.active_axis = pane.axis
            self._view.update()
        return pane

    def _under(self, pane: Pane | None, point: QPointF) -> Held:
        if self._display.ruler.value:
            return "ruler"
        seed = scene.seed if (scene := self._view.scene) else None
        if pane is None or seed is None or not (radius := seed_radius(pane, seed)):
            return "crosshair"
        is_near = QLineF(point, pane.point_of(seed)).length() <= radius + SEED_REACH
        return "seed" if is_near else "crosshair"

    def _press(self, event: QMouseEvent) -> None:
        self._pressed = self._last = event.position()
        self._dragged = pane = self._activate(event.position())
        self._held = self._under(pane, event.position())
        self._earlier_rulers = self._view.rulers
        if pane is not None and event.button() == Button.LeftButton and self._held != "ruler":
            self.move_to(pane.mm_at(event.position()))

    def _move(self, event: QMouseEvent) -> None:
        pane, point, last = self._dragged, event.position(), self._last
        self._last = point
        if pane is None:
            shapes = {"seed": Shape.OpenHandCursor, "ruler": Shape.CrossCursor}
            held = self._under(self._pane_at(point), point)
            self._view.setCursor(shapes.get(held, Shape.ArrowCursor))
        elif event.buttons() & Button.LeftButton:
            self._drag(pane, point)
        elif event.buttons() & Button.MiddleButton:
            moved = pane.turn[:3, :3] @ (pane.mm_at(last) - pane.mm_at(point))
            self._pan_to(self._view.pan + moved)
        elif event.buttons() & Button.RightButton and point != last:
            shares = (point - last) / CONTRAST_DRAG_PIXELS
            self.adjust_contrast(-shares.y(), shares.x())

    def _drag(self, pane: Pane, point: QPointF) -> None:
        if self._held == "ruler":
            ends = _as_point(pane.mm_at(self._pressed)), _as_point(pane.mm_at(point))
            is_drag = (point - self._pressed).manhattanLength() > LEAST_DRAG
            self._view.rulers = [*self._earlier_rulers, ends] if is_drag else self._earlier_rulers
            self._view.update()
            return
        self.move_to(pane.mm_at(point))
        if self._held == "seed" and (point - self._pressed).manhattanLength() > LEAST_DRAG:
            self._pressed = QPointF(-np.inf, 0)
            self._stack.move_seed(self._cursor.position.value)

    def _wheel(self, event: QWheelEvent) -> None:
        if (pane := self._activate(event.position())) is None:
            return
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom(event.angleDelta().y() / WHEEL_NOTCH, pane.mm_at(event.position()))
            return
        # A touchpad sends many small turns.
        self._wheel_turned += event.angleDelta().y()
        if notches := int(self._wheel_turned / WHEEL_NOTCH):
            self._wheel_turned -= notches * WHEEL_NOTCH
            self.step_slice(notches)

    def _step(self, voxels: Floats) -> None:
        if scene := self._view.scene:
            shift = np.linalg.solve(scene.turn[:3, :3], voxels * scene.grid.step_mm)
            self.move_to(self._stack.position + shift)

    def _pan_to(self, pan: Floats) -> None:
        if scene := self._view.scene:
            reach = np.ptp(scene.grid.bounds, axis=0) / 2
            self._view.pan = np.clip(pan, -reach, reach)
            self._view.update()

    def _keep_crosshair_in_view(self) -> None:
        if self._dragged is not None or self._display.zoom.value == 1:
            return
        scene, position = self._view.scene, self._stack.position
        panes = self._view.panes
        if scene and not all(pane.frame.contains(pane.point_of(position)) for pane in panes):
            self._pan_to(transformed(scene.turn, position) - scene.box.mean(axis=0))


def _as_point(mm: Floats) -> Point:
    x, y, z = mm.tolist()
    return x, y, z
