"""The images that MCNNE read, each over the weights that its gate gave the experts."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QPainter

from app import theme, wording
from app.views.drawing import Align, apply_colour_map, picture
from app.views.figure import Figure, fill, write
from ml_core.arrays import Floats

PICTURE_LINES = 5.5


class ExpertInputs(Figure):
    def __init__(
        self, images: Mapping[str, Floats], gates: Mapping[str, Floats], *, radiological: bool
    ) -> None:
        experts = max(map(len, gates.values()), default=0)
        spoken = (f"{name} {', '.join(map(_share, each))}" for name, each in gates.items())
        super().__init__(2 + PICTURE_LINES + experts, f"Gate weights: {'; '.join(spoken)}")
        self._images, self._gates, self._radiological = images, gates, radiological
        values = np.concatenate([image.ravel() for image in images.values()])
        inside = values[np.isfinite(values) & (values != 0)]
        low, high = np.percentile(inside, (1, 99)) if inside.size else (0, 1)
        self._levels = float(low), float(high)

    def draw(self, painter: QPainter) -> None:
        colours, line = theme.colours(), self.line_height
        caption = QRectF(0, (1 + PICTURE_LINES) * line, self.width(), line)
        write(painter, caption, "Weight that the gate gave each expert", colours.muted)
        width = (self.width() + 6) / len(self._images)
        for index, (name, image) in enumerate(self._images.items()):
            row = QRectF(index * width, 0, width - 6, line)
            write(painter, row, name.capitalize(), colours.text, Align.AlignHCenter)
            room = QRectF(row.left(), line, row.width(), PICTURE_LINES * line)
            self._draw_image(painter, room, name, image)
            for expert, weight in enumerate(self._gates.get(name, ())):
                below = row.translated(0, room.bottom() + (1 + expert) * line)
                track = below.adjusted(10, 4, -32, -4)
                write(painter, below, str(expert + 1), colours.muted)
                fill(painter, track, colours.raised)
                fill(painter, track.adjusted(0, 0, (weight - 1) * track.width(), 0), colours.accent)
                write(painter, below, _share(weight), colours.text, Align.AlignRight)

    def _draw_image(self, painter: QPainter, room: QRectF, name: str, image: Floats) -> None:
        sides = "PA" if name == "sagittal" else "LR"
        if self._radiological and sides == "LR":
            image, sides = image[::-1], "RL"
        area = QRectF(room)
        area.setSize(QSizeF(*image.shape).scaled(room.size(), Qt.AspectRatioMode.KeepAspectRatio))
        area.moveCenter(room.center())
        pixels = apply_colour_map(np.where(image == 0, np.nan, image), self._levels, "viridis")
        fill(painter, room, theme.colours().plot)
        painter.drawImage(area, picture(pixels))
        letters = QRectF(room.left() + 2, room.top(), room.width() - 4, self.line_height)
        for side, align in zip(sides, (Align.AlignLeft, Align.AlignRight), strict=True):
            write(painter, letters, side, theme.colours().muted, align)


def _share(weight: float) -> str:
    return wording.number(weight, ".0%")
