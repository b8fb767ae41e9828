"""One layer in one pane: cut, windowed and coloured, or traced."""

import colorsys
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from app import theme
from app.state.grid import Cut
from app.state.layers import Layer
from app.views.drawing import apply_colour_map, picture
from app.views.slices.layout import Pane
from ml_core.arrays import Array, Floats

T = TypeVar("T")

KEPT_CUTS = 100  # of a layer: a whole mosaic
KEPT_OBLIQUE_CUTS = 6  # each holds an index for every pixel
FINEST_MM = 0.75  # to which a map is interpolated before its threshold is applied
GOLDEN_TURN = 0.618034  # of the colour wheel: neighbouring labels get unlike hues

Key = tuple[Cut, int, bool, int]  # the volume, whether mirrored, and the enlargement
_pictures = WeakKeyDictionary[Layer, dict[Key, tuple[QImage, QRectF] | None]]()
_outlines = WeakKeyDictionary[Layer, dict[Key, list[QLineF]]]()


def paint_layer(painter: QPainter, pane: Pane, layer: Layer, volume: int, *, smooth: bool) -> None:
    grid = layer.image.grid.moved_by(pane.turn)
    if (cut := grid.cut(pane.axis, pane.level)) is None:
        return
    volume = layer.image.nearest_volume(volume)
    smooth = smooth and layer.smooth and not layer.is_discrete and layer.image.by_label is None
    times = 1
    if smooth and layer.shown_threshold and not grid.is_oblique:
        times = int(np.clip(cut.pixel_mm.min() / max(FINEST_MM, 1.5 / pane.scale), 1, 4))
    key = cut, volume, pane.mirrored, times
    painter.save()
    if layer.style == "outline":
        painter.setWorldTransform(pane.to_screen, combine=True)
        painter.setPen(hairline(painter, QColor(layer.colour)))
        if lines := _remembered(_outlines, layer, key, _trace):
            painter.drawLines(lines)
    elif drawn := _remembered(_pictures, layer, key, _colour):
        shrunk = pane.scale * cut.pixel_mm.min() < 1
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, bool(smooth or shrunk))
        painter.drawImage(pane.to_screen.mapRect(drawn[1]), drawn[0])
    painter.restore()


def hairline(painter: QPainter, colour: QColor) -> QPen:
    """The thinnest line on the screen, which is also the fastest; in a figure, one that prints."""
    device = painter.device()
    pen = QPen(colour, device.devicePixelRatioF() if isinstance(device, QImage) else 0)
    pen.setCosmetic(True)
    return pen


def label_colour(layer: Layer, label: int) -> QColor:
    palette = theme.DARK.curves
    if label in layer.colours:
        return QColor(layer.colours[label])
    if label in layer.classes and len(layer.classes) <= len(palette):
        return QColor(palette[list(layer.classes).index(label)])
    shade = 1 - 0.12 * (label % 3)
    return QColor.fromRgbF(*colorsys.hsv_to_rgb(label * GOLDEN_TURN % 1, 0.7, shade))


def _remembered(
    store: WeakKeyDictionary[Layer, dict[Key, T]],
    layer: Layer,
    key: Key,
    make: Callable[[Layer, Key], T],
) -> T:
    kept = store.setdefault(layer, {})
    if key in kept:
        return kept[key]
    if len(kept) >= (KEPT_CUTS if key[0].outside is None else KEPT_OBLIQUE_CUTS):
        kept.clear()
    made = kept[key] = make(layer, key)
    return made


def _drawn_values(layer: Layer, key: Key) -> Floats:
    cut, volume, _, times = key
    values = layer.image.values_in(cut, volume)
    return layer.drawn_values(values if times == 1 else _enlarged(values, times))


def _colour(layer: Layer, key: Key) -> tuple[QImage, QRectF] | None:
    """Only the part that is not clear, and turned beforehand: Qt is slow to mirror as it scales."""
    cut, _, mirrored, times = key
    values = _drawn_values(layer, key)
    present = ~np.isnan(values)
    across, up = (np.flatnonzero(present.any(axis=other)) for other in (1, 0))
    if not across.size:
        return None
    part = values[across[0] : across[-1] + 1, up[0] : up[-1] + 1][:: -1 if mirrored else 1]
    if layer.is_discrete:
        rgba = _label_pixels(layer, part)
    else:
        rgba = apply_colour_map(part, layer.shown_levels, layer.colour_map)
    left, bottom = cut.corner + cut.pixel_mm / times * (across[0], up[0])
    width, height = cut.pixel_mm / times * part.shape
    return picture(rgba), QRectF(left, bottom, width, height)


def _label_pixels(layer: Layer, values: Floats) -> Array:
    present = ~np.isnan(values)
    labels, index = np.unique(np.rint(values[present]), return_inverse=True)
    colours = (label_colour(layer, int(label)) for label in labels)
    rgba = np.zeros((*values.shape, 4), np.uint8)
    rgba[present] = np.array([each.getRgb() for each in colours], np.uint8)[index]
    return rgba


def _enlarged(values: Floats, times: int) -> Floats:
    """By linear interpolation among the voxels that are present; missing ones stay missing."""
    present = ~np.isnan(values)
    rows, columns = (_interpolation(length, times) for length in values.shape)
    weights = rows @ present.astype(np.float32) @ columns.T
    weights[~present.repeat(times, axis=0).repeat(times, axis=1)] = np.nan
    return np.asarray(rows @ np.where(present, values, np.float32(0)) @ columns.T / weights)


@lru_cache(maxsize=16)
def _interpolation(length: int, times: int) -> Floats:
    places = (np.arange(length * times) + 0.5) / times - 0.5
    return np.asarray(np.maximum(0, 1 - np.abs(places[:, None] - np.arange(length))), np.float32)


def _trace(layer: Layer, key: Key) -> list[QLineF]:
    """The borders between labels, or around what passes the threshold, as straight stretches."""
    cut, _, _, times = key
    values = _drawn_values(layer, key)
    padded = np.zeros(np.add(values.shape, 2), np.float32)
    np.copyto(padded[1:-1, 1:-1], values if layer.is_discrete else 1, where=~np.isnan(values))
    upright, level = _stretches(padded), _stretches(np.ascontiguousarray(padded.T))[::-1]
    ends = np.concatenate([upright, level], axis=1).T * cut.pixel_mm / times + cut.corner
    return list(map(QLineF, *ends.reshape(-1, 4).T.tolist()))


def _stretches(padded: Array) -> tuple[Array, Array]:
    """Rows and columns at which the borders between rows start and end, in turn."""
    border = padded[1:] != padded[:-1]
    turns = border[:, 1:] != border[:, :-1]
    return np.divmod(np.flatnonzero(turns), turns.shape[1])
