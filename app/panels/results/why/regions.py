"""The parts of an explanation that lie in the brain: regions, connections and votes."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from PySide6.QtWidgets import QGridLayout, QWidget

from app.panels.base import TickBox, combo_box, note, section
from app.panels.results import region_maps
from app.panels.results.region_maps import EvidenceOverlay
from app.state.layers import Layer
from app.state.session import Session
from app.views.results.bars import Bar, Bars
from app.views.results.connectivity import MODES, ConnectivityView
from ml_core.arrays import Floats, Integers
from ml_core.models.evidence import ConnectionWeights, Connectivity, RegionVotes, RegionWeights
from ml_core.models.result import Result
from ml_core.models.summary import group_names
from ml_core.regions import AAL

LISTED = 6
Sides = tuple[str, str]


class OverlaySwitch(TickBox):
    """Ticked while the map with this id lies over the slices."""

    def __init__(
        self, session: Session, overlay: EvidenceOverlay, name: str, make: Callable[[], Layer]
    ) -> None:
        super().__init__("Show on the slices")
        self._overlay, self._name = overlay, name
        self.clicked.connect(lambda on: overlay.show(make) if on else overlay.hide())
        session.layers.changed.connect(self._follow_display)
        self._follow_display()

    def _follow_display(self) -> None:
        self.setChecked(self._overlay.shown == self._name)


def regions_section(
    session: Session, overlay: EvidenceOverlay, weights: Floats, sides: Sides
) -> QWidget:
    bars = [
        Bar(AAL.titles[index], length, choose=partial(session.go_to_region, index))
        for index, length in strongest(weights)
    ]
    make = partial(region_maps.weight_map, weights, sides)
    switch = OverlaySwitch(session, overlay, region_maps.WEIGHT_MAP, make)
    return section("Regions that weighed most", Bars(bars, sides), switch)


def connections_section(
    session: Session, overlay: EvidenceOverlay, weights: Floats, sides: Sides
) -> QWidget:
    rows, columns = np.triu_indices(len(weights), 1)
    bars = [
        Bar(
            _pair_title(rows[index], columns[index]),
            length,
            choose=partial(_show_pair, session, overlay, int(rows[index]), int(columns[index])),
        )
        for index, length in strongest(weights[rows, columns])
    ]
    hint = note("Choose one to see its two regions on the slices.")
    return section("Connections that weighed most", Bars(bars, sides), hint)


def matrix_section(
    session: Session, overlay: EvidenceOverlay, person: Floats, controls: Floats
) -> QWidget:
    matrix = ConnectivityView(session, person, controls)
    matrix.chosen.connect(partial(_show_pair, session, overlay))
    mode = combo_box("What the matrix shows", lambda: matrix.show_mode(mode.currentText()))
    mode.addItems(list(MODES))
    return section("Connectivity", mode, matrix)


def votes_section(
    session: Session, overlay: EvidenceOverlay, result: Result, votes: Mapping[int, str]
) -> QWidget:
    classes = [result.class_title(name) for name in result.probabilities]
    titles = {index: result.class_title(vote) for index, vote in votes.items()}
    counts = Counter(titles.values()).most_common()
    tally = note(", ".join(f"{title}: {count}" for title, count in counts), "")
    make = partial(region_maps.vote_map, titles, classes)
    switch = OverlaySwitch(session, overlay, region_maps.VOTE_MAP, make)
    return section("Vote by region", tally, _vote_table(titles, classes[0]), switch)


def brain_sections(session: Session, overlay: EvidenceOverlay, why: Result) -> list[QWidget]:
    sections, sides = [], group_names(why)
    if (regions := why.part(RegionWeights)) and strongest(regions.values):
        sections.append(regions_section(session, overlay, regions.values, sides))
    if connections := why.part(ConnectionWeights):
        sections.append(connections_section(session, overlay, connections.values, sides))
    if connectivity := why.part(Connectivity):
        matrices = connectivity.person, connectivity.reference
        sections.append(matrix_section(session, overlay, *matrices))
    if votes := why.part(RegionVotes):
        sections.append(votes_section(session, overlay, why, votes.votes))
    return sections


def strongest(weights: Floats) -> list[tuple[int, float]]:
    """The indices of the largest weights of either sign, each with its share of the largest."""
    sizes = np.abs(np.nan_to_num(weights))
    order: Integers = np.argsort(-sizes, kind="stable")[:LISTED]
    return [(int(i), float(weights[i] / sizes.max())) for i in order if sizes[i] > 0]


def _pair_title(first: int, second: int) -> str:
    return f"{AAL.titles[first]} –\n{AAL.titles[second]}"


def _show_pair(session: Session, overlay: EvidenceOverlay, first: int, second: int) -> None:
    """Asking for the same pair again goes to its other end."""
    overlay.show(partial(region_maps.pair_map, first, second))
    session.go_to_region(second if session.cursor.region.value == first else first)


def _vote_table(votes: Mapping[int, str], unaffected: str) -> QWidget:
    table = QWidget()
    grid = QGridLayout(table)
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setVerticalSpacing(1)
    grid.setColumnStretch(0, 1)
    grid.addWidget(note("Left"), 0, 1)
    grid.addWidget(note("Right"), 0, 2)
    rows: dict[str, int] = {}
    for index, vote in sorted(votes.items()):
        title = AAL.titles[index]
        name = title.removesuffix(", left").removesuffix(", right")
        if name not in rows:
            rows[name] = len(rows) + 1
            grid.addWidget(note(name, ""), rows[name], 0)
        mark, role = ("○", "muted") if vote == unaffected else ("●", "")
        cell = note(f"{mark} {vote}", role)
        cell.setWordWrap(False)
        cell.setAccessibleName(f"{title}: {vote}")
        grid.addWidget(cell, rows[name], 1 + any(index == right for _, right in AAL.pairs))
    return table
