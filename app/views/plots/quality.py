"""A run's quality against time: motion, DVARS, the global signal and the carpet."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
from PySide6.QtWidgets import QVBoxLayout

from app import theme
from app.jobs import Latest
from app.state.series import cleaned_carpet
from app.state.session import Session
from app.views.base import Columns
from app.views.plots.chart import Lane
from app.views.plots.lanes import Traces, carpet_lane
from app.views.plots.time_plot import TimePlot
from ml_core.quality.assessment import Quality
from ml_core.quality.measures import Carpet
from ml_core.signals.cleaning import FD_LIMIT_MM


def motion_traces(quality: Quality) -> list[Traces]:
    change = np.append(np.nan, quality.dvars[1:])  # the first volume has none before it
    dvars = Traces("DVARS (× median)", {"dvars_over_median": change}, quality.dvars_limit)
    if quality.framewise_displacement is None:
        return [dvars]
    displacement = {"framewise_displacement_mm": quality.framewise_displacement}
    return [Traces("Motion, FD (mm)", displacement, FD_LIMIT_MM), dvars]


class QualityPlot(TimePlot):
    """Draws what `traces` takes from the subject's quality measures."""

    def traces(self, quality: Quality) -> list[Traces]:
        raise NotImplementedError

    @property
    def quality(self) -> Quality | None:
        return self.session.subject.quality if self.session.subject else None

    def lanes(self) -> Sequence[Lane] | str:
        if self.quality is None:
            return f"{self.title}: the quality of this input was not measured."
        return [each.lane(theme.colours()) for each in self.traces(self.quality)]

    def columns(self) -> Columns:
        if self.quality is None:
            return {}
        columns = (item for each in self.traces(self.quality) for item in each.columns.items())
        return {**dict(columns), "flagged": self.quality.flagged.astype(int)}


class MotionView(QualityPlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Motion and DVARS")

    def traces(self, quality: Quality) -> list[Traces]:
        return motion_traces(quality)


class CarpetView(QualityPlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Carpet")

    def traces(self, quality: Quality) -> list[Traces]:
        traces = []
        if (motion := quality.motion) is not None:
            shifts = {f"trans_{axis}_mm": motion[:, i] for i, axis in enumerate("xyz")}
            turns = {
                f"rot_{axis}_deg": np.degrees(motion[:, 3 + i]) for i, axis in enumerate("xyz")
            }
            traces += [Traces("Translation (mm)", shifts), Traces("Rotation (°)", turns)]
        traces.append(Traces("Global signal", {"global_signal": quality.global_signal}))
        derivatives = self.session.subject.derivatives if self.session.subject else None
        if derivatives is not None and derivatives.psnr:
            traces.append(Traces("QMFT PSNR (dB)", {"qmft_psnr_db": np.array(derivatives.psnr)}))
        return traces

    def lanes(self) -> Sequence[Lane] | str:
        lanes = super().lanes()
        if isinstance(lanes, str) or self.quality is None or not self.quality.carpet.bands:
            return lanes
        return [*lanes, carpet_lane(self.quality.carpet, theme.colours())]

    def columns(self) -> Columns:
        if self.quality is None:
            return {}
        return {**super().columns(), **_carpet_columns(self.quality.carpet)}


class CleanedCarpetView(TimePlot):
    """The carpet under the chosen strategy, with the degrees of freedom that are left."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Carpet after denoising")
        self.freedom = theme.plain_label()
        self.freedom.setContentsMargins(8, 2, 0, 0)
        cast(QVBoxLayout, self.layout()).insertWidget(0, self.freedom)
        self._cleaning = Latest(session.jobs)
        self._cleaned: tuple[Carpet, int] | str | None = None  # a sentence says why there is none
        for signal in (session.subject_changed, session.display.strategy.changed):
            signal.connect(self._forget)

    def lanes(self) -> Sequence[Lane] | str:
        if self._cleaned is None:
            self._start()
        if not isinstance(self._cleaned, tuple):
            return self._cleaned or "Denoising…"
        carpet, left = self._cleaned
        self.freedom.setText(f"After denoising, {left} degrees of freedom are left.")
        return [carpet_lane(carpet, theme.colours())]

    def columns(self) -> Columns:
        return _carpet_columns(self._cleaned[0]) if isinstance(self._cleaned, tuple) else {}

    def _start(self) -> None:
        if "carpet" not in self._cleaning and (subject := self.session.subject):
            work = partial(cleaned_carpet, subject, self.session.display.strategy.value)
            job = self.session.jobs.start("Denoising", work, self._take, quiet=True)
            self._cleaning["carpet"] = job

    def _take(self, cleaned: tuple[Carpet, int] | str) -> None:
        self._cleaned = cleaned
        self.invalidate()

    def _forget(self) -> None:
        self._cleaning.cancel_all()
        self._cleaned = None
        self.freedom.clear()
        self.blank()


def _carpet_columns(carpet: Carpet) -> Columns:
    names = (
        f"{band.lower().replace(' ', '_')}_{row + 1}"
        for band, count in carpet.bands
        for row in range(count)
    )
    return dict(zip(names, carpet.values, strict=True))
