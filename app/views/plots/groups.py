"""Each group's mean connectivity matrix and default mode network, side by side."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent

from app import theme
from app.state.layers import Image, Layer
from app.state.sources import ANATOMY
from app.state.study.state import StudyState
from app.views.base import Columns, View
from app.views.drawing import apply_colour_map, draw_colour_bar, draw_message, picture
from app.views.figure import write
from app.views.plots.denoising import BAR_ROOM, GAP, LEVELS
from app.views.slices.scene import Scene
from ml_core.signals.connectivity import to_edges
from ml_core.signals.template import template

if TYPE_CHECKING:
    from ml_core.cohort.groups import Group, GroupResults

EMPTY = "Choose Check the study to see each group’s mean matrix and default mode network."
ROW_HEIGHT = 230
SHOWN_SHARE = 0.15  # of the regions, so that the network stands out whatever the strategy
CUTS_MM = (-4.0, -56.0, 30.0)  # through the medial regions and the angular gyri


class GroupsView(View):
    def __init__(self, state: StudyState) -> None:
        super().__init__(state.session, "Mean connectivity by group")
        self._state = state
        self.rows: list[tuple[Group, QImage, Scene]] = []
        session = state.session
        for signal in (state.compared, session.preferences.blind.changed):
            signal.connect(self.invalidate)
        session.radiological.changed.connect(self.invalidate)

    def redraw(self) -> None:
        results = self._state.group_results
        self.rows = []
        if results is not None:
            is_blind = self.session.preferences.blind.value
            for group in (results.everyone,) if is_blind else results.groups:
                matrix = picture(apply_colour_map(group.matrix[::-1].T, LEVELS, "diverging"))
                scene = _network_scene(results, group)
                scene = replace(scene, radiological=self.session.radiological.value)
                self.rows.append((group, matrix, scene))
        self.setMinimumHeight(ROW_HEIGHT * len(self.rows))
        self.update()

    def numbers(self) -> Columns:
        if (results := self._state.group_results) is None:
            return {}
        first, second = (np.array(results.atlas.names)[side] for side in results.pairs)
        means = {f"r_{group.name}": to_edges(group.matrix).round(3) for group, *_ in self.rows}
        return {"region_a": first, "region_b": second, **means}

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, line = theme.colours(), self.fontMetrics().height() + 6
        with QPainter(self) as painter:
            draw_message(painter, self.rect(), "" if self.rows else EMPTY)
            for number, (group, matrix, scene) in enumerate(self.rows):
                height = min(self.height() / len(self.rows), 0.36 * self.width())
                top, side = number * height, height - line - GAP
                people = "1 person" if group.people == 1 else f"{group.people:,} people"
                painter.setFont(self.font())
                title = QRectF(GAP, top, self.width() - 2 * GAP, line)
                write(painter, title, f"{group.name}: {people}", colours.text)
                square = QRectF(GAP, top + line, side, side)
                painter.drawImage(square, matrix)
                bar = QRectF(square.right() + 5, square.top(), BAR_ROOM, side)
                painter.setFont(theme.small_font())
                painter.setPen(QColor(colours.muted))
                draw_colour_bar(painter, bar, "diverging", LEVELS, "r")
                left = bar.right() + GAP
                painter.save()
                scene.paint(painter, QRectF(left, square.top(), self.width() - left - GAP, side))
                painter.restore()


def _network_scene(results: GroupResults, group: Group) -> Scene:
    """Paint each region's mean r with the seed's region, on one scale for all groups."""
    atlas, seed = results.atlas, results.seed
    pooled = np.delete(results.everyone.matrix[seed], seed)
    pooled = pooled[np.isfinite(pooled)] if np.isfinite(pooled).any() else np.zeros(1)
    weakest = float(np.quantile(pooled, 1 - SHOWN_SHARE).round(2))
    network = Layer(
        "network",
        f"Mean correlation with {atlas.titles[seed]}",
        Image.of_regions(atlas, group.matrix[seed]),
        "hot",
        levels=(min(0.0, weakest), 1.0),
        threshold=(-np.inf, weakest),
        opacity=0.85,
        unit="r",
        caption=f"Regions over r = {weakest:.2f}, the study’s strongest {SHOWN_SHARE:.0%}.",
        smooth=False,
    )
    return Scene(
        [Layer(ANATOMY, "the template", Image(template(), "mni", is_template=True)), network],
        CUTS_MM,
    )
