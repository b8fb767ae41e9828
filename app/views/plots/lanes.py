"""Makes lanes from a run's arrays, for both the window and the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import Qt

from app.state.layers import MapName
from app.theme import Colours
from app.views.drawing import short_number
from app.views.plots.chart import Band, Heatmap, Lane, Line
from ml_core.arrays import Floats
from ml_core.quality.measures import Carpet
from ml_core.regions import Atlas

ROW_SD = 4.5  # standard deviations from one stacked curve to the next
STRIPE = "#808ca016"
SCALOGRAM_COLOURS: MapName = "viridis"
TRANSFORM_TITLES = {"pft": "PFT", "cwt": "Morlet CWT"}
STYLES = (Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine)
CARPET_HEIGHT = 3  # in lanes


@dataclass(frozen=True, eq=False)
class RegionCurves:
    """The standard scores of some regions, in rows or laid over one another."""

    scores: Floats  # time by `regions`
    regions: Sequence[int]
    atlas: Atlas
    names: Sequence[str]  # short enough for the margin
    stacked: bool = True

    def row_at(self, volume: int, y: float) -> int:
        heights = -np.arange(len(self.regions)) if self.stacked else self.scores[volume]
        return int(np.nan_to_num(np.abs(heights - y), nan=np.inf).argmin())

    def lane(self, colours: Colours, selected: int | None = None) -> Lane:
        count = len(self.regions)
        chosen = [row for row, region in enumerate(self.regions) if region == selected]
        curves = self.scores / ROW_SD - np.arange(count) if self.stacked else self.scores
        lines = [Line(curves, colours.muted + ("ff" if self.stacked else "70"))]
        lines += [Line(curves[:, row], colours.accent, width=1.5) for row in chosen]
        if not self.stacked:
            title = "".join(self.atlas.titles[self.regions[row]] for row in chosen)
            return Lane(f"{count} regions\n(SD)", lines, title=title, read=self._read)
        groups = self._groups()
        bands = [Band((0.5 - rows[0], -0.5 - rows[-1]), STRIPE) for rows, _ in groups[::2]]
        bands += [Band((0.5 - row, -0.5 - row), colours.accent + "2d") for row in chosen]
        key = f"{ROW_SD:g} SD\na row" + ("\n\nleft over\nright" if len(groups) < count else "")
        return Lane(
            "",
            lines,
            bands=bands,
            y_range=(0.5 - count, 0.5),
            rows=[(-float(np.mean(rows)), name) for rows, name in groups],
            key=[(key, colours.muted)],
            height=min(max(8, count), 36) / 8,
            read=self._read,
        )

    def _groups(self) -> list[tuple[list[int], str]]:
        """Group the rows by name. A left region shares one with its right twin below it."""
        groups: list[tuple[list[int], str]] = []
        for row, region in enumerate(self.regions):
            name, sided, _ = self.atlas.titles[region].rpartition(", ")
            if sided and row and (self.regions[row - 1], region) in self.atlas.pairs:
                groups[-1] = [row - 1, row], name
            else:
                groups.append(([row], self.names[row]))
        return [
            (rows, f"{name} (no signal)" if np.isnan(self.scores[:, rows]).all() else name)
            for rows, name in groups
        ]

    def _read(self, volume: int, y: float) -> str:
        row = self.row_at(volume, y)
        score = self.scores[volume, row]
        value = f"{short_number(score)} SD" if np.isfinite(score) else "no signal"
        return f"{self.atlas.titles[self.regions[row]]}: {value}"


def scalogram_lane(
    sizes: Floats, frequencies: Floats, transform: str, unit: str, title: str
) -> Lane:
    """Show `sizes[frequency, time]`. The frequencies are multiples of the first."""
    half = float(frequencies[0]) / 2

    def read(volume: int, hz: float) -> str:
        row = int(np.abs(frequencies - hz).argmin())
        return f"{frequencies[row]:.3f} Hz: {short_number(sizes[row, volume])}"

    return Lane(
        f"{TRANSFORM_TITLES[transform]}\nFrequency (Hz)",
        heatmap=Heatmap(sizes, SCALOGRAM_COLOURS, (0, float(sizes.max())), unit),
        y_range=(half, float(frequencies[-1]) + half),
        title=title,
        read=read,
    )


@dataclass(frozen=True, eq=False)
class Traces:
    """One measure against time, or three for x, y and z."""

    title: str
    columns: Mapping[str, Floats]  # by the name that they are exported under
    limit: float | None = None

    def lane(self, colours: Colours) -> Lane:
        names = "xyz" if len(self.columns) > 1 else [self.title]
        styled = zip(self.columns.values(), colours.curves, names, STYLES, strict=False)
        lines = [Line(*each) for each in styled]
        key = list(zip(("―x", "╌y", "┈z"), colours.curves, strict=False)) if len(lines) > 1 else []
        if self.limit is not None:
            level = np.full(len(lines[0].y), self.limit)
            lines.append(Line(level, colours.muted, style=Qt.PenStyle.DotLine))
            key = [(f"limit {self.limit:g}", colours.muted)]
        return Lane(self.title, lines, key=key)


def carpet_lane(carpet: Carpet, colours: Colours) -> Lane:
    """Show the carpet with its first row at the top."""
    names, counts = zip(*carpet.bands, strict=True)
    edges = -np.cumsum([0, *counts], dtype=float)

    def read(volume: int, y: float) -> str:
        row = int(np.clip(-y, 0, len(carpet.values) - 1))
        band = names[int(np.searchsorted(-edges, row, "right")) - 1]
        return f"{band}: z = {short_number(carpet.values[row, volume])}"

    borders = np.tile(edges[1:-1], (carpet.values.shape[1], 1))
    return Lane(
        "",
        [Line(borders, colours.accent)] if borders.size else [],
        Heatmap(carpet.values[::-1], "grey", (-2.0, 2.0), "z"),
        y_range=(edges[-1], 0),
        rows=list(zip((edges[:-1] + edges[1:]) / 2, names, strict=True)),
        height=CARPET_HEIGHT,
        read=read,
    )
