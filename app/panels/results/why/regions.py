"""The parts of an explanation that lie in the brain: regions, connections and votes."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from PySide6.QtWidgets import QGridLayout, QWidget

from app import wording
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

LISTED = 6
SIDES = ("Control", "Autism")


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


def regions_section(session: Session, overlay: EvidenceOverlay, weights: Floats) -> QWidget:
    bars = [
        Bar(wording.region_title(index), length, choose=partial(session.go_to_region, index))
        for index, length in strongest(weights)
    ]
    make = partial(region_maps.weight_map, weights)
    switch = OverlaySwitch(session, overlay, region_maps.WEIGHT_MAP, make)
    return section("Regions that weighed most", Bars(bars, SIDES), switch)


def connections_section(session: Session, overlay: EvidenceOverlay, weights: Floats) -> QWidget:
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
    return section("Connections that weighed most", Bars(bars, SIDES), hint)


def matrix_section(
    session: Session, overlay: EvidenceOverlay, person: Floats, controls: Floats
) -> QWidget:
    matrix = ConnectivityView(session, person, controls)
    matrix.chosen.connect(partial(_show_pair, session, overlay))
    mode = combo_box("What the matrix shows", lambda: matrix.show_mode(mode.currentText()))
    mode.addItems(list(MODES))
    return section("Connectivity", mode, matrix)


def votes_section(session: Session, overlay: EvidenceOverlay, votes: Mapping[int, str]) -> QWidget:
    counts = Counter(votes.values()).most_common()
    tally = ", ".join(f"{count} for {wording.class_title(name)}" for name, count in counts)
    caveat = note(f"The paper’s method, shown for comparison: {tally}.")
    make = partial(region_maps.vote_map, votes)
    switch = OverlaySwitch(session, overlay, region_maps.VOTE_MAP, make)
    return section("Vote by region", caveat, _vote_table(votes), switch)


def brain_sections(session: Session, overlay: EvidenceOverlay, why: Result) -> list[QWidget]:
    sections = []
    if (regions := why.part(RegionWeights)) and strongest(regions.values):
        sections.append(regions_section(session, overlay, regions.values))
    if connections := why.part(ConnectionWeights):
        sections.append(connections_section(session, overlay, connections.values))
    if connectivity := why.part(Connectivity):
        matrices = connectivity.person, connectivity.reference
        sections.append(matrix_section(session, overlay, *matrices))
    if votes := why.part(RegionVotes):
        sections.append(votes_section(session, overlay, votes.votes))
    return sections


def strongest(weights: Floats) -> list[tuple[int, float]]:
    """The indices of the largest weights of either sign, each with its share of the largest."""
    sizes = np.abs(np.nan_to_num(weights))
    order: Integers = np.argsort(-sizes, kind="stable")[:LISTED]
    return [(int(i), float(weights[i] / sizes.max())) for i in order if sizes[i] > 0]


def _pair_title(first: int, second: int) -> str:
    return f"{wording.region_title(first)} –\n{wording.region_title(second)}"


def _show_pair(session: Session, overlay: EvidenceOverlay, first: int, second: int) -> None:
    """Asking for the same pair again goes to its other end."""
    overlay.show(partial(region_maps.pair_map, first, second))
    session.go_to_region(second if session.cursor.region.value == first else first)


def _vote_table(votes: Mapping[int, str]) -> QWidget:
    table = QWidget()
    grid = QGridLayout(table)
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setVerticalSpacing(1)
    grid.setColumnStretch(0, 1)
    grid.addWidget(note("Left"), 0, 1)
    grid.addWidget(note("Right"), 0, 2)
    rows: dict[str, int] = {}
    for index, vote in sorted(votes.items()):
        title = wording.region_title(index)
        name = title.removesuffix(" L").removesuffix(" R")
        if name not in rows:
            rows[name] = len(rows) + 1
            grid.addWidget(note(name, ""), rows[name], 0)
        mark, role = ("○", "muted") if vote == "control" else ("●", "")
        cell = note(f"{mark} {wording.class_title(vote)}", role)
        cell.setWordWrap(False)
        cell.setAccessibleName(f"{title}: {wording.class_title(vote)}")
        grid.addWidget(cell, rows[name], 1 + title.endswith(" R"))
    return table
