"""The regions whose spectra a model reads: the default mode network, unless the user says."""

from collections.abc import Sequence

from ml_core.findings import InputError
from ml_core.models.contract import CannotJudge
from ml_core.models.screening import usable_series
from ml_core.regions import AAL
from ml_core.signals.connectivity import UPPER_REGIONS
from ml_core.subject import Subject
from ml_core.values import RegionalSeries

DEFAULT_MODE = tuple(index + 1 for index in AAL.default_mode)  # AAL numbers
SECONDS = 180.0  # the shortest runs in ABIDE last 192 s


class Seeds:
    def __init__(self, numbers: Sequence[int]) -> None:
        self.regions = [index for index in range(AAL.count) if index + 1 in numbers]
        if not 0 < len(self.regions) == len(numbers):
            raise InputError(f"The setting regions takes different AAL numbers, 1 to {AAL.count}.")
        self.nodes = sorted({*UPPER_REGIONS, *self.regions})  # they give the global signal
        self.among_nodes = [self.nodes.index(region) for region in self.regions]

    def usable_series(self, subject: Subject, highest_hz: float) -> tuple[RegionalSeries, float]:
        """The cleaned series and its TR, if it is long and fast enough for spectra."""
        usable_series(subject)
        series = usable_series(subject, self.regions)
        tr = series.tr or 0.0
        if (seconds := len(series.values) * tr) < SECONDS:
            raise CannotJudge(f"The run lasts {seconds:.0f} s; this model needs {SECONDS:.0f} s.")
        if 2 * tr * highest_hz >= 1:
            raise CannotJudge(f"A TR of {tr:g} s is too slow to show {highest_hz:g} Hz.")
        return series, tr
