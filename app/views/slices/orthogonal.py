"""The window's slices: the session's layers, as three planes or a mosaic, on the one cursor."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent

from app import theme
from app.state.cursor import Point
from app.state.grid import NEAREST, plane_axes, transformed
from app.state.layers import Layer, region_outlines
from app.state.session import Session
from app.views.base import Columns, View
from app.views.drawing import Align
from app.views.slices import labels
from app.views.slices.layout import PLANE_NAMES, Pane
from app.views.slices.scene import MOST_TILES, Scene, render
from ml_core.arrays import Floats
from ml_core.findings import SIDES_DOUBTFUL

FLICKER_MS = 600
OVERVIEW_TILES = 28  # outside the Quality workspace, where no slice may be skipped
ATLAS_COLOUR = "#60ffffff"
NETWORK_COLOUR = "#2fbf95"
SIDES_REMARK = "⚠ Left and right are in doubt."

_outlines = lru_cache(maxsize=8)(region_outlines)


class SlicesView(View):
    painted = Signal()  # an image is on the screen

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Slices")
        self.pan: Floats = np.zeros(3)  # millimetres from the middle of the image
        self.active_axis = 2  # the plane that the keys move in
        self.rulers: list[tuple[Point, Point]] = []  # the ends of each measurement
        self._framed: tuple[object, ...] = ()  # what the zoom and pan were set for
        self._flickered = False
        self._flicker = QTimer(self, interval=FLICKER_MS)
        self._flicker.timeout.connect(self._flip)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(320, 150)

        display, cursor, preferences = session.display, session.cursor, session.preferences
        stack = session.layers
        stack.changed.connect(self.redraw)
        for signal in (session.subject_changed, display.ruler.changed):
            signal.connect(self._drop_rulers)
        for state in (
            *(cursor.position, cursor.region, stack.mosaic, stack.mosaic_axis),
            *(display.zoom, display.enlarged, display.as_acquired, display.outlines),
            display.along_hippocampus,
            *(display.crosshair, display.smooth, session.radiological, preferences.dmn_regions),
            *(session.open_plots, session.series),
        ):
            state.changed.connect(self.update)
        cursor.volume.changed.connect(self._follow_time)

    @property
    def scene(self) -> Scene | None:
        session = self.session
        stack, display, subject = session.layers, session.display, session.subject
        if not stack.shown or subject is None:
            return None
        layers = list(stack.shown)
        if stack.pair and stack.comparison.value == "flicker":
            layers = [each for each in layers if each is not stack.pair[1]]
            if not self._flickered:
                layers[layers.index(stack.pair[0])] = replace(stack.pair[1], opacity=1)
        doubted = any(finding.code == SIDES_DOUBTFUL for finding in subject.findings)
        x, y, z = self.pan.tolist()
        return Scene(
            stack.as_drawn([*layers, *self._atlas_outlines()]),
            stack.position,
            mosaic=self._mosaic_axis if stack.mosaic.value else None,
            most_tiles=MOST_TILES if session.workspace.value == "quality" else OVERVIEW_TILES,
            enlarged=display.enlarged.value,
            as_acquired=display.as_acquired.value,
            angle=self._angle,
            volume=session.cursor.volume.value,
            radiological=session.radiological.value,
            comparison=stack.comparison.value,
            smooth=display.smooth.value,
            note="SYNTHETIC" if subject.synthetic else "",
            remark=f"{SIDES_REMARK} {stack.problem}".strip() if doubted else stack.problem,
            zoom=display.zoom.value,
            pan=(x, y, z),
            crosshair=display.crosshair.value,
            active_axis=self.active_axis if self.hasFocus() else None,
            rulers=tuple(self.rulers),
        )

    @property
    def panes(self) -> list[Pane]:
        scene = self.scene
        return [] if scene is None else scene.panes(QRectF(self.rect()))

    def redraw(self) -> None:
        stack = self.session.layers
        if stack.shown:
            image = stack.as_drawn(stack.shown)[0].image
            framed = (True,) if image.in_mni else (False, image.grid)
            if framed != self._framed:
                self._framed, self.pan, self.rulers = framed, np.zeros(3), []
                self.session.display.zoom.set(1.0)
                if image.grid.voxel_at(stack.position) is None:
                    stack.move_to(image.frame().mean(axis=0))
        if not (stack.pair and stack.comparison.value == "flicker"):
            self._flicker.stop()
        elif not self._flicker.isActive():
            self._flicker.start()
        self.update()

    def figure(self, size: QSize, scale: float) -> QImage:
        if (scene := self.scene) is None:
            return super().figure(size, scale)
        return render(replace(scene, active_axis=None), size.width(), size.height(), scale)

    def numbers(self) -> Columns:
        """Each layer at the centres of the lowest one's voxels that lie in the planes on show."""
        if (scene := self.scene) is None:
            return {}
        points = []
        for axis, level in scene.planes:
            across, up = np.meshgrid(*map(scene.grid.levels, plane_axes(axis)))
            turned = np.insert(np.column_stack([across.ravel(), up.ravel()]), axis, level, axis=1)
            voxels = np.floor(transformed(scene.grid.inverse, turned) + NEAREST)
            voxels = voxels[((voxels >= 0) & (voxels < scene.grid.shape)).all(axis=1)]
            points.append(transformed(scene.layers[0].image.scan.affine, voxels))
        names = [PLANE_NAMES[axis] for axis, _ in scene.planes]
        mm = np.vstack(points)
        columns = {"plane": np.repeat(names, [len(each) for each in points])}
        columns |= dict(zip(("x_mm", "y_mm", "z_mm"), mm.T, strict=True))
        stack = self.session.layers
        for layer in stack.as_drawn(stack.shown):
            columns[layer.id] = layer.image.grid.sample(layer.image.volume(scene.volume), mm)
        return columns

    def paintEvent(self, event: QPaintEvent) -> None:
        scene, stack = self.scene, self.session.layers
        with QPainter(self) as painter:
            if scene is None:
                painter.fillRect(self.rect(), QColor("black"))
                painter.setPen(labels.MUTED)
                text = stack.problem or ("Every layer is hidden." if stack.entries else "")
                painter.drawText(self.rect(), Align.AlignCenter | Qt.TextFlag.TextWordWrap, text)
                return
            scene.paint(painter, QRectF(self.rect()))
        self.painted.emit()

    @property
    def _angle(self) -> Floats | None:
        """The turn to the hippocampus, where it is asked for and the T1 is the lowest layer."""
        session, subject = self.session, self.session.subject
        is_wanted = session.display.along_hippocampus.value and session.workspace.value == "anatomy"
        if is_wanted and subject and subject.segmentation and session.layers.shown[0].id == "t1":
            return subject.segmentation.hippocampal_turn
        return None

    @property
    def _mosaic_axis(self) -> int:
        stack, subject = self.session.layers, self.session.subject
        if stack.mosaic_axis.value is not None:
            return stack.mosaic_axis.value
        run = subject.original or subject.scan if subject else None
        if run is None or stack.in_mni or run.volume_count == 1:
            return 2
        return run.file_axes[2] if run.slice_axis is None else run.slice_axis

    def _atlas_outlines(self) -> Sequence[Layer]:
        session = self.session
        shown, region = session.display.outlines.value, session.cursor.region.value
        if not session.layers.in_mni or shown == "none":
            return []
        atlas, network = session.series.atlas, session.series.network
        selected = _outlines(atlas, (region,), atlas.titles[region], theme.DARK.accent)
        if shown == "all":
            return [_outlines(atlas, range(atlas.count), atlas.name, ATLAS_COLOUR), selected]
        if shown == "dmn":
            return [_outlines(atlas, network, "DMN regions", NETWORK_COLOUR), selected]
        is_plotted = {"series", "scalogram"} & set(session.open_plots.value)
        return [selected] if is_plotted and session.workspace.value != "anatomy" else []

    def _follow_time(self) -> None:
        if any(layer.image.volume_count > 1 for layer in self.session.layers.shown):
            self.update()

    def _drop_rulers(self) -> None:
        self.rulers = []
        self.update()

    def _flip(self) -> None:
        self._flickered = not self._flickered
        self.update()
