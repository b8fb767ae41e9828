"""A stack of layers as planes or a mosaic. The window, its exports and the report all draw this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize
from PySide6.QtGui import QColor, QImage, QPainter, QRegion

from app import theme
from app.state.cursor import Point
from app.state.grid import Grid, plane_axes, transformed
from app.state.layers import Comparison, Layer, compared
from app.views.slices import labels
from app.views.slices.layout import NAME_ROOM, Camera, Pane, Plane, lay_out
from app.views.slices.painting import paint_layer
from ml_core.arrays import Floats

MOST_TILES = 80
MOST_BARS = 3
MNI_MARGIN_MM = 6  # around the brain in a mosaic, so that a misfit stays in sight
SQUARE_MM = 30  # of a checkerboard
LEAST_CROSSHAIR_TILE = 40  # pixels


@dataclass(frozen=True, eq=False)
class Scene:
    """Three planes through `position`, or else `cuts`, or else a mosaic. Needs no widget."""

    layers: Sequence[Layer]  # from the bottom; the lowest sets the field of view
    position: Point | None = None  # the middle of the head if None
    cuts: Sequence[Plane] = ()
    mosaic: int | None = None  # the lowest layer's own slices across this axis: 2 is axial
    most_tiles: int = MOST_TILES
    enlarged: int | None = None  # only the plane through `position` that cuts this axis
    as_acquired: bool = False  # planes follow the lowest layer's voxels, as a mosaic always does
    angle: Floats | None = None  # a turn that the three planes follow instead
    volume: int = 0
    radiological: bool = False
    comparison: Comparison = "blend"
    smooth: bool = True
    legend: bool = True  # the heading and colour bars
    note: str = ""  # leads the heading
    remark: str = ""  # ends it
    zoom: float = 1.0
    pan: Point = (0.0, 0.0, 0.0)
    crosshair: bool = False
    active_axis: int | None = None
    rulers: Sequence[tuple[Point, Point]] = ()

    @property
    def is_tiled(self) -> bool:
        return self.mosaic is not None and self.enlarged is None

    @cached_property
    def turn(self) -> Floats:
        """The matrix from the world to the millimetres in which the planes are straight."""
        if self.angle is not None and self.mosaic is None:
            return self.angle
        own_slices = self.as_acquired or self.mosaic is not None
        return self.layers[0].image.grid.straightening if own_slices else np.eye(4)

    @cached_property
    def grid(self) -> Grid:
        """The lowest layer's grid, after `turn`."""
        return self.layers[0].image.grid.moved_by(self.turn)

    @cached_property
    def box(self) -> Floats:
        """What fits on the screen. A mosaic keeps the air, where ghosts and spikes show."""
        image = self.layers[0].image
        if self.mosaic is None:
            return image.frame(self.turn)
        if not image.in_mni:
            return self.grid.bounds
        margin = MNI_MARGIN_MM * (np.arange(3) != self.mosaic)
        return np.asarray(
            np.clip(image.frame(self.turn) + np.array([-margin, margin]), *self.grid.bounds)
        )

    @cached_property
    def planes(self) -> Sequence[Plane]:
        if self.cuts:
            return self.cuts
        if self.mosaic is not None and self.enlarged is None:
            levels, (low, high) = self.grid.levels(self.mosaic), self.box[:, self.mosaic]
            levels = levels[(levels >= low) & (levels <= high)] if len(levels) > 3 else levels
            every = math.ceil(len(levels) / self.most_tiles)
            return [(self.mosaic, level) for level in levels[every // 2 :: every].tolist()]
        axes = range(3) if self.enlarged is None else [self.enlarged]
        return [(axis, float(self._centre[axis])) for axis in axes]

    @cached_property
    def seed(self) -> Point | None:
        return next((layer.seed for layer in self.layers if layer.seed), None)

    @property
    def sides_known(self) -> bool:
        return self.layers[0].image.scan.sides_known

    @cached_property
    def heading(self) -> tuple[str, str]:
        """What the picture is, and what its colours mean."""
        filled = [layer for layer in self.layers if layer.style == "fill" and layer.opacity]
        if self._pair is None:
            covers = [n for n, each in enumerate(filled) if _covers(each, filled[0])]
            filled = filled[max(covers, default=0) :]
        titles = [layer.title for layer in filled]
        title = " and ".join(titles) if self._pair else ", over ".join(reversed(titles))
        if volumes := max(layer.image.volume_count for layer in self.layers) - 1:
            title += f", volume {min(self.volume, volumes) + 1}"
        captions = [layer.caption for layer in reversed(self.layers) if layer.caption]
        if self.sides_known:
            unsure = (each for each in self.layers if not each.image.scan.sides_known)
            captions += [f"{each.title} does not record which side is left." for each in unsure]
        return " · ".join(filter(None, (self.note, title))), " ".join(
            [*captions, self.remark]
        ).strip()

    def panes(self, area: QRectF) -> list[Pane]:
        inner = self._without_legend(area)
        if self.is_tiled:
            inner.adjust(labels.LETTER_ROOM, 0, -labels.LETTER_ROOM, 0)
        camera = Camera(self.box, self.turn, np.array(self.pan), self.zoom, self.radiological)
        paired = self._pair is not None and self.comparison == "side_by_side"
        return lay_out(inner, self.planes, camera, tiled=self.is_tiled, paired=paired)

    def paint(self, painter: QPainter, area: QRectF) -> None:
        painter.fillRect(area, QColor("black"))
        painter.setFont(theme.small_font())
        panes = self.panes(area)
        for pane in panes:
            painter.save()
            painter.setClipRect(pane.frame.toAlignedRect())
            self._paint_layers(painter, pane)
            self._paint_marks(painter, pane)
            painter.restore()
        (self._label_tiles if self.is_tiled else self._label_planes)(painter, panes)
        if panes[-1].half and self._pair:
            for half, layer in enumerate(self._pair):
                labels.paint_half_title(painter, _around(panes, half), layer.title)
        inner = self._without_legend(area)
        if self.legend:
            labels.paint_heading(painter, area, *self.heading)
        if self._barred:
            column = QRectF(inner.right(), inner.top(), labels.BAR_COLUMN, inner.height())
            labels.paint_bars(painter, column, self._barred)
        footer = QRectF(area.left(), inner.bottom(), area.width(), labels.FOOTER_HEIGHT)
        keyed = self.layers if self.legend else ()
        labels.paint_footer(painter, footer, keyed, self._convention, panes[0].scale)

    def holds(self, pane: Pane, mm: Point) -> bool:
        """Whether the point lies in the slice that the pane shows."""
        return pane.distance_to(mm) < float(self.grid.step_mm[pane.axis]) * 0.5001

    @cached_property
    def _centre(self) -> Floats:
        if self.position is None:
            return np.asarray(self.box.mean(axis=0))
        return transformed(self.turn, self.position)

    @cached_property
    def _pair(self) -> tuple[Layer, Layer] | None:
        """The two layers that take turns on the screen."""
        apart = self.comparison in ("checkerboard", "side_by_side")
        return compared(self.layers) if apart else None

    @cached_property
    def _barred(self) -> list[Layer]:
        """The layers with a colour bar: the maps, or else the top grey image."""
        scaled = [each for each in self.layers[::-1] if each.style == "fill" and each.opacity]
        scaled = [each for each in scaled if self.legend and not each.is_discrete]
        return [each for each in scaled if not each.is_anatomical][:MOST_BARS] or scaled[:1]

    @property
    def _convention(self) -> str:
        if not self.sides_known:
            return "Left and right unknown"
        return "Radiological" if self.radiological else "Neurological"

    def _without_legend(self, area: QRectF) -> QRectF:
        top = labels.heading_places(area.width(), *self.heading)[1].bottom() if self.legend else 0
        right = labels.BAR_COLUMN if self._barred else 0
        return area.adjusted(0, top + 2, -right, -labels.FOOTER_HEIGHT)

    def _paint_layers(self, painter: QPainter, pane: Pane) -> None:
        pair = self._pair
        for layer in self.layers:
            if pair and self.comparison == "side_by_side" and layer is pair[1 - pane.half]:
                continue
            painter.save()
            painter.setOpacity(1 if pair and layer in pair else layer.opacity)
            if pair and self.comparison == "checkerboard" and layer is pair[1]:
                painter.setClipRegion(self._squares(pane))
            if painter.opacity():
                smooth = self.smooth and self.mosaic is None  # it would blur a spike's stripes
                paint_layer(painter, pane, layer, self.volume, smooth=smooth)
            painter.restore()

    def _squares(self, pane: Pane) -> QRegion:
        """The checkerboard's squares, fixed to the world so that both conventions agree."""
        seen = pane.to_screen.inverted()[0].mapRect(pane.frame)
        low, high = self.grid.bounds[:, plane_axes(pane.axis)].tolist()
        seen &= QRectF(QPointF(*low), QPointF(*high))
        squares = (
            pane.to_screen.mapRect(QRectF(i * SQUARE_MM, j * SQUARE_MM, SQUARE_MM, SQUARE_MM))
            for i in range(math.floor(seen.left() / SQUARE_MM), math.ceil(seen.right() / SQUARE_MM))
            for j in range(math.floor(seen.top() / SQUARE_MM), math.ceil(seen.bottom() / SQUARE_MM))
            if (i + j) % 2
        )
        return reduce(QRegion.united, ((each & pane.frame).toRect() for each in squares), QRegion())

    def _paint_marks(self, painter: QPainter, pane: Pane) -> None:
        position, roomy = self.position, pane.frame.height() > LEAST_CROSSHAIR_TILE
        if self.crosshair and position and roomy and self.holds(pane, position):
            labels.paint_crosshair(painter, pane, position)
        if self.seed:
            labels.paint_seed(painter, pane, self.seed)
        for ends in self.rulers:
            if all(self.holds(pane, end) for end in ends):
                labels.paint_ruler(painter, pane, ends)

    def _where(self, pane: Pane) -> str:
        """A slice of a mosaic or of an oblique run has a number, from 1 at the low end."""
        if self.turn is self.angle:
            return "angled"
        if self.mosaic is None and not (self.as_acquired and self.layers[0].image.grid.is_oblique):
            return f"{labels.world_level(pane)} mm"
        number = str(np.abs(self.grid.levels(pane.axis) - pane.level).argmin() + 1)
        if pane.axis == 0 and self.sides_known:  # a sagittal slice does not show its own side
            side = pane.level - (0 if self.layers[0].image.in_mni else self._midline)
            number += " L" if side < -1 else " R" if side > 1 else ""
        return number if self.is_tiled else f"slice {number}"

    @cached_property
    def _midline(self) -> float:
        return float(self.layers[0].image.frame(self.turn)[:, 0].mean())

    def _label_planes(self, painter: QPainter, panes: list[Pane]) -> None:
        size = np.ptp(self.box, axis=0)
        tallest = max(size[plane_axes(pane.axis)[1]] for pane in panes)
        for pane in panes:
            frame, active = pane.frame, pane.axis == self.active_axis
            way_back = self.enlarged is not None and self.active_axis is not None
            where = self._where(pane) + ("  ·  double-click to go back" if way_back else "")
            labels.paint_plane_name(painter, pane, where, active=active)
            width = size[plane_axes(pane.axis)[0]] * pane.scale
            spare = max(labels.LETTER_INSET, (frame.width() - width - labels.LETTER_ROOM) / 2)
            above = max(0, (frame.height() - NAME_ROOM - tallest * pane.scale) / 2)
            labels.paint_side_letters(
                painter,
                frame.adjusted(spare, NAME_ROOM + above, -spare, -above),
                pane.letters(self.sides_known),
                labels.LETTER_HEIGHT,
                frame.top(),
            )

    def _label_tiles(self, painter: QPainter, panes: list[Pane]) -> None:
        for pane in panes:
            active = bool(self.crosshair and self.position and self.holds(pane, self.position))
            labels.paint_tile_label(painter, pane, self._where(pane), active=active)
        around = _around(panes, 0) | _around(panes, panes[-1].half)
        around.adjust(4 - labels.LETTER_ROOM, 0, labels.LETTER_ROOM - 4, 0)
        labels.paint_side_letters(painter, around, panes[0].letters(self.sides_known), 0.5, None)


def render(scene: Scene, width: int, height: int, scale: float = 2) -> QImage:
    """The picture has `scale` pixels for each of `width` and `height`, which set the type size."""
    image = QImage(QSize(width, height) * scale, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(scale)
    image.fill(QColor("black"))
    with QPainter(image) as painter:
        visible = [layer for layer in scene.layers if layer.visible]
        replace(scene, layers=visible).paint(painter, QRectF(0, 0, width, height))
    image.setDevicePixelRatio(1)
    return image


def _covers(layer: Layer, base: Layer) -> bool:
    is_opaque = layer.is_anatomical and layer.opacity == 1 and layer.threshold is None
    return is_opaque and layer.image.grid == base.image.grid


def _around(panes: list[Pane], half: int) -> QRectF:
    return reduce(QRectF.united, (pane.frame for pane in panes if pane.half == half))
