"""What is painted in a pane, layer by layer. The painter works in millimetres across and up."""

from functools import lru_cache
from typing import cast

import numpy as np
from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen, QTransform
from shiboken6 import wrapInstance

from app import theme
from app.state.display import Levels, MapOverlay, Outline
from app.state.grid import Cut, Grid
from app.views.drawing import MapName, apply_colour_map, picture
from ml_core.arrays import Array, Floats
from ml_core.regions import AAL

PAINTED_LEVELS = (-3.0, 3.0)
PAINTED_OPACITY = 0.75
ATLAS_COLOUR = QColor(255, 255, 255, 70)
NETWORK_COLOUR = QColor("#f09a3e")
MUTED_NETWORK_COLOUR = QColor(255, 255, 255, 150)
SELECTED_COLOUR = QColor(theme.DARK.accent)


def overlay_colour_map(overlay: MapOverlay) -> MapName:
    return "diverging" if overlay.signed else "inferno"


def class_colours(overlay: MapOverlay) -> dict[int, QColor]:
    palette = theme.DARK.curves
    return {value: QColor(palette[n % len(palette)]) for n, value in enumerate(overlay.classes)}


def paint_image(painter: QPainter, cut: Cut, values: Floats, levels: Levels) -> None:
    _paint_pixels(painter, cut, apply_colour_map(values, levels, "grey"))


def paint_scores(painter: QPainter, cut: Cut, scores: Floats) -> None:
    """Each region in the colour of its score."""
    values = np.append(np.nan, scores)[_atlas_in(cut)]
    _paint_pixels(
        painter, cut, apply_colour_map(values, PAINTED_LEVELS, "diverging"), PAINTED_OPACITY
    )


def paint_overlay(painter: QPainter, overlay: MapOverlay, axis: int, mm: float) -> None:
    cut = overlay.grid.cut(axis, mm)
    values = np.where(cut.inside, cut.of(overlay.values), np.nan)
    if overlay.classes:
        pixels = np.zeros((*values.shape, 4), np.uint8)
        for value, colour in class_colours(overlay).items():
            pixels[values == value] = _rgba(colour)
    else:
        values[np.abs(values) < overlay.threshold] = np.nan
        pixels = apply_colour_map(values, overlay.levels, overlay_colour_map(overlay))
    _paint_pixels(painter, cut, pixels, overlay.opacity)


def paint_regions(painter: QPainter, cut: Cut, regions: tuple[int, ...], colour: QColor) -> None:
    _paint_lines(painter, _region_edges(cut, regions), colour)


def paint_selected_region(painter: QPainter, cut: Cut, region: int, *, filled: bool) -> None:
    edges = _region_edges(cut, (region,))
    if len(edges) and filled:
        pixels = np.zeros((*cut.inside.shape, 4), np.uint8)
        pixels[_atlas_in(cut) == region + 1] = _rgba(SELECTED_COLOUR)
        _paint_pixels(painter, cut, pixels, 0.3)
    _paint_lines(painter, edges, SELECTED_COLOUR)


class OutlinePainter:
    """Keeps an outline's edges in the planes last asked for."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self._edges: dict[int, tuple[Cut, Floats]] = {}

    def paint(self, painter: QPainter, axis: int, mm: float) -> None:
        labels = self.outline.labels
        cut = Grid.of(labels, self.outline.affine).cut(axis, mm)
        if axis not in self._edges or self._edges[axis][0] is not cut:
            self._edges[axis] = cut, _edges(cut, np.where(cut.inside, cut.of(labels), 0))
        _paint_lines(painter, self._edges[axis][1], QColor(self.outline.colour))


def _rgba(colour: QColor) -> tuple[int, int, int, int]:
    return colour.red(), colour.green(), colour.blue(), 255


def _paint_pixels(painter: QPainter, cut: Cut, rgba: Array, opacity: float = 1) -> None:
    """Only the part that is not clear, and turned beforehand: Qt is slow to mirror as it scales."""
    across, up = (np.flatnonzero(rgba[..., 3].any(axis=other)) for other in (1, 0))
    if not across.size:
        return
    part = rgba[across[0] : across[-1] + 1, up[0] : up[-1] + 1]
    left, bottom = cut.corner + cut.pixel_mm * (across[0], up[0])
    width, height = cut.pixel_mm * part.shape[:2]
    to_screen = painter.worldTransform()
    painter.save()
    painter.setWorldTransform(QTransform())
    painter.setOpacity(opacity)
    area = to_screen.mapRect(QRectF(left, bottom, width, height))
    painter.drawImage(area, picture(part[::-1] if to_screen.m11() < 0 else part))
    painter.restore()


def _paint_lines(painter: QPainter, lines: Floats, colour: QColor) -> None:
    if len(lines):
        painter.setPen(QPen(colour, 0))
        # The rows are QLineF's own layout; making thousands of Python objects takes milliseconds.
        painter.drawLines(cast(QLineF, wrapInstance(lines.ctypes.data, QLineF)), len(lines))


@lru_cache(maxsize=6)
def _atlas_in(cut: Cut) -> Array:
    return np.asarray(AAL.labels_on((*cut.inside.shape, 1), cut.affine)[..., 0] * cut.inside)


@lru_cache(maxsize=18)
def _region_edges(cut: Cut, regions: tuple[int, ...]) -> Floats:
    numbers = np.zeros(AAL.count + 1, np.uint8)
    numbers[np.add(regions, 1)] = np.add(regions, 1)
    labels = numbers.take(_atlas_in(cut))
    return _edges(cut, labels) if labels.any() else np.empty((0, 4))


def _edges(cut: Cut, labels: Array) -> Floats:
    """The borders between different labels, each straight stretch as x1, y1, x2, y2."""
    padded = np.zeros(np.add(labels.shape, 2), labels.dtype)
    padded[1:-1, 1:-1] = labels
    upright, level = _stretches(padded), _stretches(np.ascontiguousarray(padded.T))[::-1]
    ends = np.concatenate([upright, level], axis=1).T * cut.pixel_mm + cut.corner
    return np.ascontiguousarray(ends.reshape(-1, 4), np.float64)


def _stretches(padded: Array) -> tuple[Array, Array]:
    """Rows and columns at which the borders between rows start and end, in turn."""
    border = padded[1:] != padded[:-1]
    turns = border[:, 1:] != border[:, :-1]
    return np.divmod(np.flatnonzero(turns), turns.shape[1])
