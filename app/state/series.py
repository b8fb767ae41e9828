"""The regional series on show, under the user's atlas and denoising. The models never see these."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Signal

from app.jobs import Jobs, Latest
from app.state.cursor import Cursor
from app.state.display import Display
from app.state.observable import Observable
from ml_core.arrays import zscore
from ml_core.findings import BoldscopeError
from ml_core.progress import Progress
from ml_core.regions import AAL, Atlas
from ml_core.subject import Subject
from ml_core.values import RegionalSeries

if TYPE_CHECKING:
    from ml_core.quality.measures import Carpet
    from ml_core.signals.cleaning import Strategy

MOST_PLOTTED = 24  # of a user's atlas, at a time
Outcome = tuple[RegionalSeries | None, RegionalSeries | None, str]  # raw, cleaned, and why not


class ShownSeries(QObject):
    changed = Signal()

    def __init__(
        self, jobs: Jobs, cursor: Cursor, display: Display, network: Observable[tuple[int, ...]]
    ) -> None:
        super().__init__()
        self.atlas: Atlas = AAL  # which `cursor.region` counts in
        self.plotted = Observable(network.value)  # the regions that get a curve and a scalogram
        self.raw: RegionalSeries | None = None
        self.cleaned: RegionalSeries | None = None
        self.problem = ""  # why either is missing
        self._jobs, self._cursor, self._display, self._network = jobs, cursor, display, network
        self._subject: Subject | None = None
        self._latest = Latest(jobs)
        self._is_carried_over = False  # the strategy was chosen for an earlier input
        for state in (display.atlas, display.strategy):
            state.changed.connect(self._start)
        for source in (cursor.region, network):
            source.changed.connect(self._choose_plotted)
        display.cleaned.changed.connect(self.changed)

    @property
    def shown(self) -> RegionalSeries | None:
        """Cleaned or raw as the user chose; raw where the run itself could not be cleaned."""
        if not self._display.cleaned.value:
            return self.raw
        return self.cleaned or (self.raw if self._is_the_models else None)

    @property
    def network(self) -> tuple[int, ...]:
        """The default mode regions of the atlas, if it names any."""
        return self._network.value if self.atlas is AAL else self.atlas.default_mode

    def follow(self, subject: Subject | None) -> None:
        previous, self._subject = self._subject, subject
        if not (previous and subject and _ingredients(previous) == _ingredients(subject)):
            self.raw = None
            self._start()
            self._is_carried_over = not (previous and subject and previous.inputs == subject.inputs)

    def short_title(self, region: int) -> str:
        """Return a title without a first word that all titles share, such as "17Networks_"."""
        titles = self.atlas.titles
        start = titles[0].partition("_")[0] + "_"
        return (
            titles[region].removeprefix(start)
            if all(each.startswith(start) for each in titles)
            else titles[region]
        )

    def step_region(self, steps: int) -> int:
        """Return the region that lies this far round the network from the selected one."""
        regions, current = self.network or range(self.atlas.count), self._cursor.region.value
        return regions[(regions.index(current) + steps if current in regions else 0) % len(regions)]

    @property
    def _is_the_models(self) -> bool:
        return self.atlas is AAL and self._display.strategy.value is None

    def _start(self) -> None:
        subject, wanted = self._subject, self._display.atlas.value
        self._latest.cancel_all()
        self._is_carried_over = False
        atlas = AAL if subject is not None and subject.scan is None else wanted
        raw = self.raw if atlas is self.atlas else None
        self.raw, self.cleaned, self.problem = raw, None, "Working out the series…"
        self._use_atlas(atlas)
        if subject is None or subject.raw_series is None:
            problem = subject.series_problem if subject else ""
            if subject is not None and subject.needs_preprocessing:
                problem = "The regions’ signals appear once the scan is preprocessed."
            self._take((None, None, problem or "There are no regional series."))
        elif self._is_the_models:
            self._take((subject.raw_series, subject.series, subject.series_problem))
        else:
            task = partial(_series, subject, atlas, raw, self._display.strategy.value)
            self._latest["series"] = self._jobs.start(
                "Regional series", task, self._take, quiet=True
            )
            self.changed.emit()

    def _use_atlas(self, atlas: Atlas) -> None:
        if atlas is self.atlas:
            return
        # The region is put in range before the atlas changes, since views follow it at once.
        centre = self.atlas.centres[self._cursor.region.value]
        self._cursor.region.set(0)
        self.atlas = atlas
        distances = ((atlas.centres - centre) ** 2).sum(axis=1)
        candidates = self.network or range(atlas.count)
        self._cursor.region.set(min(candidates, key=distances.__getitem__))
        self._choose_plotted()

    def _take(self, outcome: Outcome) -> None:
        self.raw, self.cleaned, self.problem = outcome
        self.changed.emit()
        if self._is_carried_over and self.raw and not self.cleaned:
            self._display.strategy.set(None)  # it cannot apply here

    def _choose_plotted(self) -> None:
        """Plot the network. With a user's atlas, plot the page that holds the selected region."""
        region, regions = self._cursor.region.value, self.network
        if self.atlas is not AAL:
            regions = regions if region in regions else tuple(range(self.atlas.count))
            start = regions.index(region) // MOST_PLOTTED * MOST_PLOTTED
            regions = regions[start : start + MOST_PLOTTED]
        self.plotted.set(regions)


def _ingredients(subject: Subject) -> tuple[object, ...]:
    return subject.scan, subject.raw_series, subject.series, subject.quality, subject.series_problem


def _series(
    subject: Subject,
    atlas: Atlas,
    raw: RegionalSeries | None,
    strategy: Strategy | None,
    progress: Progress,
) -> Outcome:
    from ml_core.signals.cleaning import MODELS_STRATEGY
    from ml_core.workflow.denoising import atlas_series, denoise_series

    try:
        raw = raw or atlas_series(subject, atlas, progress)
        return raw, denoise_series(subject, raw, strategy or MODELS_STRATEGY, progress), ""
    except BoldscopeError as error:
        return raw, None, str(error)


def cleaned_carpet(
    subject: Subject, strategy: Strategy | None, progress: Progress
) -> tuple[Carpet, int] | str:
    """Return the carpet after denoising and the degrees of freedom left, or why there is none.

    Censored volumes are blank.
    """
    from ml_core.workflow.denoising import plan_denoising

    if subject.quality is None or not (carpet := subject.quality.carpet).bands:
        return "This input has no signals to denoise."
    if subject.needs_preprocessing:
        return "The carpet can be denoised once the scan is preprocessed."
    try:
        plan = plan_denoising(subject, strategy or "default")
    except BoldscopeError as error:
        return str(error)
    values, kept = plan.cleaner.apply(carpet.values.T.astype(float)), ~plan.cleaner.censored
    values[kept], values[~kept] = zscore(values[kept]), np.nan
    return replace(carpet, values=values.T), plan.degrees_of_freedom
