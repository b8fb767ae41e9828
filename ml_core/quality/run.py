"""All that is known of one run, as the checks read it, and which volumes to censor."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ml_core.arrays import Floats, Mask, zscore
from ml_core.findings import Finding
from ml_core.quality import timeline
from ml_core.quality.measures import Measures
from ml_core.quality.motion import moved_volumes
from ml_core.signals.cleaning import BAND_HZ, degrees_of_freedom
from ml_core.signals.space import TemplateFit
from ml_core.values import Confounds, RegionalSeries, Scan

MOVED, MARKED = "motion", "marked in the input"  # two of the reasons to censor
DVARS_LIMIT = 1.5
REGIONAL_DVARS_LIMIT = 2.5  # regional means average the noise away, so their changes vary more


@dataclass(frozen=True)
class Unwarping:
    """What came of correcting a run's distortion from its field map."""

    problem: str = ""  # why the field map was not used
    farthest_mm: float = 0.0  # the 99th percentile of the brain's displacement
    moved_mm: float | None = None  # the head's movement between the field map and the run
    t1_fits: tuple[float, float] | None = None  # before and after the correction


@dataclass(frozen=True)
class Context:
    """What the steps before the checks found out."""

    template_fit: TemplateFit | None = None  # of a scan that counts as MNI
    registration_problem: str = ""
    has_t1: bool = False
    t1_fit: float | None = None  # likeness of the run's folds and the T1's, once registered
    has_fieldmap: bool = False
    unwarping: Unwarping | None = None
    acquired: Measures | None = None  # of the raw run, if the scan is its preprocessed form
    processed: bool = False  # the run that was opened was not as the scanner made it
    dropped_volumes: int = 0  # from its start
    sides_settled: bool = False  # the user has said which side is left
    errors: tuple[Finding, ...] = ()  # others' reasons to give no answer from this run


@dataclass(frozen=True, eq=False)
class MeasuredRun:
    scan: Scan | None  # None for a regional series alone
    series: RegionalSeries | None  # plain means; None outside MNI space
    measures: Measures
    confounds: Confounds | None
    given_mean_fd: float | None  # Power's
    coverage: Floats | None
    context: Context

    @property
    def tr(self) -> float | None:
        source = self.scan or self.series
        return source.tr if source else None

    @property
    def count(self) -> int:
        return len(self.measures.change)

    @property
    def acquired(self) -> Measures:
        """The measures of the raw run, or else of the earliest form that we have."""
        return self.context.acquired or self.measures

    @property
    def in_step(self) -> slice:
        """The volumes of `acquired` that this run still has."""
        start = self.context.dropped_volumes if self.context.acquired else 0
        return slice(start, start + self.count)

    @property
    def dvars_limit(self) -> float:
        return REGIONAL_DVARS_LIMIT if self.scan is None else DVARS_LIMIT

    @cached_property
    def dvars(self) -> Floats:
        changes = self.measures.change[self.measures.change > 0]
        return np.asarray(self.measures.change / (np.median(changes) if changes.size else 1))

    @cached_property
    def displacement(self) -> Floats | None:
        """The framewise displacement, or zero where it rests on a volume of noise."""
        given = None if self.confounds is None else self.confounds.framewise_displacement
        noise = self.acquired.artefacts.noise[self.in_step]
        return None if given is None else given * ~(noise | np.r_[False, noise[:-1]])

    @property
    def mean_fd(self) -> float | None:
        if self.displacement is None or self.count < 2:
            return self.given_mean_fd
        return float(self.displacement[1:].mean())

    @cached_property
    def flags(self) -> Mapping[str, Mask]:
        """The volumes to censor, by reason."""
        artefacts, nothing = self.acquired.artefacts, np.zeros(self.count, bool)
        outliers = self.dvars > self.dvars_limit
        if self.scan is None and outliers.any():
            outliers &= timeline.is_abrupt(self.measures.signals, self.measures.change)
        if self.count > 2 and outliers[1] and not outliers[2]:
            outliers[0] = True  # it has no DVARS of its own
        given = None if self.series is None else self.series.censored
        return {
            "non-steady state": artefacts.non_steady_state[self.in_step]
            | self._marked("non_steady_state_outlier"),
            "noise": artefacts.noise[self.in_step],
            "slice spike": artefacts.spikes[self.in_step],
            MOVED: nothing if self.displacement is None else moved_volumes(self.displacement),
            "DVARS": outliers,
            MARKED: self._marked("motion_outlier") | (nothing if given is None else given),
        }

    @cached_property
    def flagged(self) -> Mask:
        return np.asarray(np.any(list(self.flags.values()), axis=0))

    @cached_property
    def ordered_scores(self) -> Floats | None:
        """Z-scores of every volume as acquired, since dropping some would hide their numbering."""
        signals = self.acquired.signals
        return zscore(signals) if signals.size and len(signals) >= timeline.FEWEST_VOLUMES else None

    @cached_property
    def step_sizes(self) -> Floats | None:
        """The size of the step at each volume. Before motion correction, it is None."""
        signals = self.measures.signals
        if self.series is None or not signals.size or self.count < timeline.FEWEST_VOLUMES:
            return None
        return timeline.step_sizes(signals, self.measures.change, ~self.flagged)

    @property
    def steps(self) -> tuple[int, ...]:
        """The first volume after each step, largest first."""
        sizes = np.zeros(0) if self.step_sizes is None else self.step_sizes
        return tuple(np.argsort(-sizes)[: np.sum(sizes > timeline.STEP_LIMIT)].tolist())

    @property
    def degrees_of_freedom(self) -> int:
        """What the default cleaning leaves: it regresses motion, two tissues and the steps."""
        has_motion = self.confounds is not None and self.confounds.motion is not None
        regressors = 6 * has_motion + 2 * (self.scan is not None) + len(self.steps)
        return degrees_of_freedom(self.flagged, regressors, self.tr, BAND_HZ)

    def _marked(self, prefix: str) -> Mask:
        """Return the volumes that fMRIPrep's columns mark, each with a single 1."""
        marked = np.zeros(self.count, bool)
        for name, column in self.confounds.columns.items() if self.confounds else ():
            if name.startswith(prefix):
                marked |= column == 1
        return marked
