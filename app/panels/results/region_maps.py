"""Values by region, painted into the atlas so that they can lie over the slices."""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from app import wording
from app.jobs import Job
from app.state.display import MapOverlay
from app.state.session import Session
from ml_core.arrays import Array, Floats
from ml_core.regions import AAL
from ml_core.signals.template import template

WEIGHT_MAP = "Pull towards autism"
VOTE_MAP = "Vote by region"
PAIR_MAP = "Connection"
COVERAGE_MAP = "Coverage by region"
FAINTEST = 0.25  # of the strongest pull; weaker ones stay clear, so that the anatomy shows


def weight_map(weights: Floats) -> MapOverlay:
    values = _painted(weights / (np.nanmax(np.abs(weights)) or 1))
    affine = template().affine
    return MapOverlay(
        WEIGHT_MAP, values, affine, (-1, 1), signed=True, threshold=FAINTEST, from_results=True
    )


def vote_map(votes: Mapping[int, str]) -> MapOverlay:
    return _class_map(VOTE_MAP, {index: wording.class_title(vote) for index, vote in votes.items()})


def pair_map(first: int, second: int) -> MapOverlay:
    return _class_map(PAIR_MAP, {index: wording.region_title(index) for index in (first, second)})


def coverage_map(coverage: Floats) -> MapOverlay:
    values = _painted(100 * coverage)
    return MapOverlay(COVERAGE_MAP, values, template().affine, (0, 100), unit="%", opacity=0.6)


class EvidenceOverlay:
    """Puts one of a result's maps over the slices. The latest request wins."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._job: Job | None = None

    @property
    def shown(self) -> str:
        overlay = self._session.display.overlay.value
        return overlay.name if overlay and overlay.from_results else ""

    def show(self, make: Callable[[], MapOverlay]) -> None:
        self._cancel()
        self._job = self._session.start("Painting", lambda _: make(), self._lay_over, quiet=True)

    def hide(self) -> None:
        self._cancel()
        if self.shown:
            self._session.display.overlay.set(None)

    def _cancel(self) -> None:
        if self._job is not None:
            self._session.jobs.cancel(self._job)

    def _lay_over(self, overlay: MapOverlay) -> None:
        display = self._session.display
        if display.stand_in.value and display.stand_in.value.space != "mni":
            display.stand_in.set(None)  # the atlas would fall on the wrong anatomy
        display.overlay.set(overlay)


def _class_map(name: str, titles: Mapping[int, str]) -> MapOverlay:
    classes = sorted(set(titles.values()), key=lambda title: (title != "Control", title))
    codes = np.full(AAL.count, np.nan)
    for index, title in titles.items():
        codes[index] = classes.index(title) + 1
    legend = dict(enumerate(classes, 1))
    return MapOverlay(
        name, _painted(codes), template().affine, (1, 2), classes=legend, from_results=True
    )


def _painted(by_region: Floats) -> Floats:
    return np.array([np.nan, *by_region], np.float32)[_labels()]


@cache
def _labels() -> Array:
    return AAL.labels_on(template().grid_shape, template().affine)
