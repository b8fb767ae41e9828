"""The carpet plot, under the head's position and the global signal."""

import numpy as np
from PySide6.QtCore import QRectF

from app import theme
from app.state.session import Session
from app.views.base import Columns
from app.views.lanes import Lane, LanePlot
from ml_core.quality.assessment import Quality

CARPET_HEIGHT = 3  # in lanes
LEVELS = (-2.0, 2.0)


class CarpetView(LanePlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Carpet")

    def lanes_of(self, quality: Quality) -> list[Lane]:
        lanes = []
        if (motion := quality.motion) is not None:
            shifts = {f"trans_{axis}_mm": motion[:, i] for i, axis in enumerate("xyz")}
            turns = {
                f"rot_{axis}_deg": np.degrees(motion[:, 3 + i]) for i, axis in enumerate("xyz")
            }
            lanes += [Lane("Translation (mm)", shifts), Lane("Rotation (°)", turns)]
        lanes.append(Lane("Global signal", {"global_signal": quality.global_signal}))
        derivatives = self.session.subject.derivatives if self.session.subject else None
        if derivatives is not None and derivatives.psnr:
            lanes.append(Lane("QMFT PSNR (dB)", {"qmft_psnr_db": np.array(derivatives.psnr)}))
        return lanes

    def draw(self) -> None:
        super().draw()
        if self.quality is None or not self.quality.carpet.bands:
            return
        carpet, top = self.quality.carpet, -len(self.lanes)
        bottom = top - CARPET_HEIGHT
        self.add_image(carpet.values[::-1].T, (bottom, top), "grey", LEVELS, "z")
        names, counts = zip(*carpet.bands, strict=True)
        edges = top - CARPET_HEIGHT * np.cumsum([0, *counts]) / sum(counts)
        for edge in edges[1:-1]:
            self.add_curve(np.full(len(self.times), edge), theme.colours().accent)
        self.name_rows(list(zip((edges[:-1] + edges[1:]) / 2, names, strict=True)))
        self.plot.setYRange(bottom, 0, padding=0)

    @property
    def bar_area(self) -> QRectF:
        area = super().bar_area
        above = area.height() * len(self.lanes) / (len(self.lanes) + CARPET_HEIGHT)
        return area.adjusted(0, above, 0, 0)

    def numbers(self) -> Columns:
        traces = super().numbers()
        if not traces or self.quality is None:
            return {}
        carpet = self.quality.carpet
        names = (
            f"{band.lower().replace(' ', '_')}_{row + 1}"
            for band, count in carpet.bands
            for row in range(count)
        )
        return {**traces, **dict(zip(names, carpet.values, strict=True))}
