"""A row of slices, cut in world coordinates so that the letters hold for any stored order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from scipy import ndimage

from app.report.figures import label, rgb_image
from app.report.layout import Block, Drawing, Style
from app.state.grid import Grid
from ml_core.arrays import Array, Floats
from ml_core.regions import AAL

PIXEL_MM = 0.5
HEIGHT = 420
BORDER = 26  # room for the letters around each slice
OUTLINE = (255, 176, 0)
MNI_BOX = np.array([[-80.0, 80.0], [-114.0, 82.0], [-74.0, 90.0]])
MNI_CUTS = ((0, -6.0), (1, -56.0), (2, -16.0), (2, 8.0), (2, 32.0))  # through the network
ENDS = ("LR", "PA", "IS")  # the low and the high end of each world axis
LETTER = Style(24, True, "#ffffff")
CAPTION = Style(21, colour="#c9ced6")


@dataclass(frozen=True, eq=False)
class _Cut:
    pixels: Array  # row, column, channel; the first row is the top
    letters: str  # at the left, right, bottom and top
    caption: str


def slice_row(
    volume: Floats,
    affine: Floats,
    *,
    regions: Sequence[int] | None,
    sides_known: bool,
    radiological: bool,
    with_profile: bool,
) -> Block:
    """`regions` to outline, in MNI space only. `with_profile` adds the slice that shows a face."""
    in_mni = regions is not None
    box = MNI_BOX if in_mni else Grid.of(volume, affine).bounds.T
    centre, size = box.mean(axis=1), np.ptp(box, axis=1)
    native = [*enumerate(centre), (2, centre[2] + size[2] / 5)]
    shades = _shades(volume)
    cuts = []
    for axis, mm in MNI_CUTS if in_mni else native:
        if axis or with_profile:
            cut = _cut(shades, affine, box, axis, mm, regions, radiological)
            unknown = cut.letters.replace("L", "?").replace("R", "?")
            cuts.append(cut if sides_known else _Cut(cut.pixels, unknown, cut.caption))
    return Drawing(HEIGHT, lambda painter, area: _paint(painter, area, cuts))


def _shades(volume: Floats) -> Floats:
    values = volume[np.isfinite(volume) & (volume != 0)]
    if not values.size:
        return np.zeros_like(volume)
    low, high = np.percentile(values, [1, 99.5])
    low = min(low, 0)
    return np.asarray(np.nan_to_num(np.clip((volume - low) / (high - low or 1), 0, 1)))


def _cut(
    shades: Floats,
    affine: Floats,
    box: Floats,
    axis: int,
    mm: float,
    regions: Sequence[int] | None,
    flip: bool,
) -> _Cut:
    across, up = (other for other in range(3) if other != axis)
    mirrored = flip and across == 0
    step = max(PIXEL_MM, float(np.ptp(box, axis=1).max()) / 512)
    shape = (*(np.ptp(box[[up, across]], axis=1) // step).astype(int) + 1, 1)
    to_world = np.zeros((4, 4))  # from row, column
    to_world[up, [0, 3]] = -step, box[up, 1]
    to_world[across, [1, 3]] = (-step, box[across, 1]) if mirrored else (step, box[across, 0])
    to_world[axis, [2, 3]] = 1, mm
    to_world[3, 3] = 1

    grey = ndimage.affine_transform(
        shades, np.linalg.inv(affine) @ to_world, output_shape=shape, order=1, mode="grid-constant"
    )
    pixels = np.repeat(255 * grey, 3, axis=2).astype(np.uint8)
    if regions is not None:
        network = np.isin(AAL.labels_on(shape, to_world)[..., 0], np.add(regions, 1))
        pixels[network & ~ndimage.binary_erosion(network, iterations=2)] = OUTLINE
    letters = ENDS[across][:: -1 if mirrored else 1] + ENDS[up]
    return _Cut(pixels, letters, f"{'xyz'[axis]} = {mm:.0f} mm".replace("-", "−"))


def _paint(painter: QPainter, area: QRectF, cuts: list[_Cut]) -> None:
    painter.fillRect(area, QColor("black"))
    inner = area.adjusted(0, BORDER + 8, 0, -2 * BORDER - 8)
    columns = sum(cut.pixels.shape[1] for cut in cuts)
    scale = min(
        (inner.width() - len(cuts) * 2.6 * BORDER) / columns,
        inner.height() / max(len(cut.pixels) for cut in cuts),
    )
    margin = (inner.width() - scale * columns) / len(cuts) / 2
    left = inner.left()
    for cut in cuts:
        frame = QRectF(0, 0, cut.pixels.shape[1] * scale, len(cut.pixels) * scale)
        frame.moveCenter(QPointF(left + margin + frame.width() / 2, inner.center().y()))
        painter.drawImage(frame, rgb_image(cut.pixels))
        _annotate(painter, frame, inner, cut)
        left = frame.right() + margin


def _annotate(painter: QPainter, frame: QRectF, inner: QRectF, cut: _Cut) -> None:
    left, right, bottom, top = tuple(cut.letters)
    x, y = frame.center().x(), frame.center().y()
    label(painter, left, frame.left() - 2, y, LETTER, Qt.AlignmentFlag.AlignRight)
    label(painter, right, frame.right() + 2, y, LETTER, Qt.AlignmentFlag.AlignLeft)
    label(painter, bottom, x, frame.bottom() + BORDER / 2, LETTER)
    label(painter, top, x, frame.top() - BORDER / 2, LETTER)
    label(painter, cut.caption, x, inner.bottom() + 1.65 * BORDER, CAPTION)
