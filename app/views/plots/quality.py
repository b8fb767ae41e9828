"""A run's quality against time: motion, DVARS, the global signal and the carpet."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter

from app import theme
from app.state.session import Session
from app.views.base import Columns
from app.views.drawing import Align
from app.views.figure import fill, write
from app.views.plots.time_plot import TimePlot
from app.wording import number
from ml_core.arrays import Floats
from ml_core.quality.assessment import Quality
from ml_core.quality.motion import FD_LIMIT_MM

PADDING = 0.1  # of a lane's height, above and below its traces
STYLES = (Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine)


@dataclass(frozen=True, eq=False)
class Lane:
    """Lane i lies between the heights −i and −i − 1."""

    title: str
    traces: dict[str, Floats]  # by the name of the exported column; three are x, y and z
    limit: float | None = None  # drawn as a dotted line, on a scale that starts at zero

    @property
    def extent(self) -> tuple[float, float]:
        values = np.concatenate(list(self.traces.values()))
        values = values[np.isfinite(values)]
        if self.limit is not None:
            return 0.0, float(values.max(initial=self.limit))
        return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)


class LanePlot(TimePlot):
    """Draws what `lanes_of` makes of the subject's quality measures."""

    lanes: tuple[Lane, ...] = ()

    def lanes_of(self, quality: Quality) -> list[Lane]:
        raise NotImplementedError

    @property
    def quality(self) -> Quality | None:
        return self.session.subject.quality if self.session.subject else None

    def draw(self) -> None:
        if self.quality is None:
            self.show_message(f"{self.title}: the quality of this input was not measured.")
            return
        self.lanes = tuple(self.lanes_of(self.quality))
        colours = theme.colours()
        for index, lane in enumerate(self.lanes):
            for values, colour, style in zip(
                lane.traces.values(), colours.curves, STYLES, strict=False
            ):
                self.add_curve(_heights(lane, index, values), colour, style=style)
            if lane.limit is not None:
                level = _heights(lane, index, np.full(len(self.times), lane.limit))
                self.add_curve(level, colours.muted, style=Qt.PenStyle.DotLine)
        self.name_rows([])
        self.plot.setYRange(-len(self.lanes), 0, padding=0)

    def numbers(self) -> Columns:
        if self.message or self.quality is None:
            return {}
        traces = {name: values for lane in self.lanes for name, values in lane.traces.items()}
        return {**self.time_column, **traces, "flagged": self.quality.flagged.astype(int)}

    def paint_margins(self, painter: QPainter) -> None:
        super().paint_margins(painter)
        if self.message:
            return
        area, (bottom, top) = self.data_area, self.plot.viewRange()[1]
        height = area.height() / (top - bottom)
        for index, lane in enumerate(self.lanes):
            row = QRectF(area.left(), area.top() + index * height, area.width(), height)
            self._label(painter, lane, row)

    def _label(self, painter: QPainter, lane: Lane, row: QRectF) -> None:
        colours, line = theme.colours(), painter.fontMetrics().height()
        fill(painter, QRectF(8, row.bottom(), row.right() - 8, 0.5), colours.border)
        left = QRectF(8, row.top(), row.left() - 14, row.height())
        low, high = (number(end, ".0f" if abs(end) >= 100 else ".2f") for end in lane.extent)
        if row.height() < 1.8 * line:
            write(painter, left, lane.title, colours.muted)
        else:
            upper = QRectF(left.left(), left.center().y() - line, left.width(), line)
            write(painter, upper, lane.title, colours.text)
            write(painter, upper.translated(0, line), f"{low} to {high}", colours.muted)
        right = QRectF(row.right() + 5, row.top(), self.width() - row.right() - 5, row.height())
        if lane.limit is not None:
            write(painter, right, f"limit {lane.limit:g}", colours.muted)
        elif len(lane.traces) > 1:
            right.setWidth(right.width() / 3)
            for axis, colour in zip(("―x", "╌y", "┈z"), colours.curves, strict=False):
                write(painter, right, axis, colour, Align.AlignLeft)
                right.translate(right.width(), 0)


def _heights(lane: Lane, index: int, values: Floats) -> Floats:
    low, high = lane.extent
    shares = (values - low) / (high - low) if high > low else np.full(len(values), 0.5)
    return np.asarray(-index - 1 + PADDING + shares * (1 - 2 * PADDING))


class MotionView(LanePlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Motion and DVARS", time_axis=False)

    def lanes_of(self, quality: Quality) -> list[Lane]:
        limit = quality.dvars_limit
        change = np.append(np.nan, quality.dvars[1:])  # the first volume has none before it
        dvars = Lane("DVARS (× median)", {"dvars_over_median": change}, limit)
        if quality.framewise_displacement is None:
            return [dvars]
        displacement = {"framewise_displacement_mm": quality.framewise_displacement}
        return [Lane("Motion, FD (mm)", displacement, FD_LIMIT_MM), dvars]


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
