"""When a model must abstain: on an error in its input, or far from its training cohort."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ml_core.arrays import Floats, zscore
from ml_core.findings import Finding, Level, Topic, bearing_on, info, warning
from ml_core.models.contract import CannotJudge
from ml_core.models.result import Cause, Status
from ml_core.regions import AAL, CEREBRAL_REGIONS
from ml_core.subject import Subject
from ml_core.values import POWER_OVER_JENKINSON, RegionalSeries

MIN_VOLUMES = 30
MAX_MISSING_SHARE = 0.1
NOT_A_BRAIN = (
    "Matching left and right regions do not fluctuate together as they do in a brain: the signals "
    "are noise, or their regions are not in AAL order."
)
_SLOWEST_TR = 6.0  # twice ABIDE's slowest; beyond it, more and more of the band is aliased
_MOTION_ALWAYS_ACCEPTED_MM = 0.5
_MIN_MEANINGFUL_SYMMETRY = 0.1
_RESCALED_SPREAD = 0.01
_TOO_MUCH_MOTION = "motion"  # the code of that finding


def refuse_errors(subject: Subject, topic: Topic) -> None:
    """An error forbids every answer that rests on what it bears on."""
    if errors := _errors(subject, [topic]):
        raise CannotJudge(errors[0].message)


def refuse_for_training(subject: Subject, topics: Sequence[Topic]) -> None:
    """Restless people stay: a cohort without them would flatter the record."""
    if errors := [each for each in _errors(subject, topics) if each.code != _TOO_MUCH_MOTION]:
        raise CannotJudge(errors[0].message)


def _errors(subject: Subject, topics: Sequence[Topic]) -> list[Finding]:
    return [each for each in bearing_on(subject.findings, topics) if each.level is Level.ERROR]


def usable_series(
    subject: Subject, regions: Sequence[int] = CEREBRAL_REGIONS, *, needs_tr: bool = True
) -> RegionalSeries:
    """The cleaned series, with at most a tenth of `regions` missing, or `CannotJudge`.

    Without `needs_tr`, a series that was evidently filtered already passes with no TR.
    """
    series = subject.series
    volumes = subject.volume_count if series is None else len(series.values)
    if 1 < volumes < MIN_VOLUMES:
        raise CannotJudge(f"{volumes} volumes are too few to judge.")
    if subject.series_problem or series is None:
        status = Status.ABSTAINED if volumes > 1 else Status.NEEDS_INPUT
        reason = subject.series_problem or "This model needs a BOLD run or a regional series."
        raise CannotJudge(reason, status)
    missing = [AAL.names[index] for index in np.array(regions)[~series.covered[list(regions)]]]
    if len(missing) > MAX_MISSING_SHARE * len(regions):
        raise CannotJudge(
            f"{len(missing)} of the {len(regions)} regions that this model reads have no signal, "
            f"among them {missing[0]}."
        )
    if series.tr is None and (needs_tr or not _is_low_passed(series.values[:, series.covered])):
        raise CannotJudge("The repetition time (TR) is unknown, and this model needs it.")
    if series.tr is not None and series.tr > _SLOWEST_TR:
        raise CannotJudge(f"A TR of {series.tr:g} s is too slow for resting-state signals.")
    return series


def refuse_rescaled(subject: Subject) -> None:
    """Refuse z-scored series, for models that compare regions' sizes. Judged before cleaning."""
    series = subject.raw_series or subject.series
    assert series is not None
    spreads = series.values.std(axis=0)
    spreads = spreads[spreads > 0]
    if len(spreads) and spreads.std() < _RESCALED_SPREAD * spreads.mean():
        raise CannotJudge(
            "Every region has the same variance, as after z-scoring, and this model reads their "
            "differences."
        )


def _is_low_passed(values: Floats) -> bool:
    power = np.abs(np.fft.rfft(zscore(values), axis=0)) ** 2
    return bool(power[len(power) * 3 // 4 :].sum() < 0.01 * power.sum())


@dataclass(frozen=True)
class RunCovariates:
    """What is compared between a person and the training cohort. None is unknown."""

    age: float | None
    mean_fd: float | None  # Jenkinson's measure, which is the one that ABIDE records
    volumes: int
    seconds: float | None
    symmetry: float  # how much more a region resembles its mirror twin than other regions
    unusable: str = ""  # why the quality check takes this for no brain's
    fails: bool = False  # an error forbids an answer

    @staticmethod
    def of(subject: Subject) -> RunCovariates | None:
        if subject.series is None:
            return None
        values, tr = subject.series.values, subject.series.tr
        censored = subject.series.censored
        volumes = len(values) - (0 if censored is None else int(censored.sum()))
        return RunCovariates(
            subject.age,
            subject.quality.jenkinson_fd if subject.quality else None,
            volumes,
            volumes * tr if tr else None,
            _symmetry(subject.series),
            subject.quality.unusable if subject.quality else "",
            bool(_errors(subject, [Topic.RUN])),
        )


@lru_cache(maxsize=1)  # every model asks for the same person's in turn
def _symmetry(series: RegionalSeries) -> float:
    cerebrum = series.values[:, CEREBRAL_REGIONS]
    paired = np.isfinite(cerebrum[0, 0::2] + cerebrum[0, 1::2])
    count = int(paired.sum())
    if count < 2:
        return 0.0
    left, right = cerebrum[:, 0::2][:, paired], cerebrum[:, 1::2][:, paired]
    across = np.corrcoef(left.T, right.T)[:count, count:]
    typical = across.mean()
    return float((np.diag(across).mean() - typical) / max(1 - typical, 1e-6))


@dataclass(frozen=True)
class TrainingRange:
    """Limits drawn from the training cohort. None where it did not record the measure."""

    youngest: float | None
    oldest: float | None
    max_mean_fd: float
    min_volumes: float
    min_seconds: float | None
    min_symmetry: float

    @staticmethod
    def of(cohort: Sequence[RunCovariates]) -> TrainingRange:
        ages = [each.age for each in cohort if each.age is not None]
        motion = [each.mean_fd for each in cohort if each.mean_fd is not None]
        seconds = [each.seconds for each in cohort if each.seconds is not None]
        return TrainingRange(
            youngest=min(ages, default=None),
            oldest=max(ages, default=None),
            max_mean_fd=max(float(np.percentile(motion or [0], 99)), _MOTION_ALWAYS_ACCEPTED_MM),
            min_volumes=0.5 * min(each.volumes for each in cohort),
            min_seconds=0.75 * min(seconds) if seconds else None,
            min_symmetry=0.5 * float(np.percentile([each.symmetry for each in cohort], 1)),
        )

    def check(self, person: RunCovariates) -> tuple[Finding, ...]:
        """Raise `CannotJudge` for a person far outside the range; else give any doubts."""
        if person.seconds and self.min_seconds and person.seconds < self.min_seconds:
            raise CannotJudge(
                f"The run has {person.seconds:.0f} s of usable signal; this model needs "
                f"{self.min_seconds:.0f} s."
            )
        if person.volumes < self.min_volumes:
            raise CannotJudge(f"{person.volumes} volumes are too few for this model.")
        knows_brains = self.min_symmetry > _MIN_MEANINGFUL_SYMMETRY  # a simulated cohort may not
        if knows_brains and person.unusable:
            raise CannotJudge(person.unusable, cause=Cause.IMPLAUSIBLE)
        if knows_brains and person.symmetry < self.min_symmetry:
            raise CannotJudge(NOT_A_BRAIN, cause=Cause.IMPLAUSIBLE)
        return self._check_motion(person.mean_fd) + self._check_age(person.age)

    def _check_motion(self, mean_fd: float | None) -> tuple[Finding, ...]:
        if mean_fd is None:
            return (info("motion_unknown", "Head motion is unknown, so it was not checked."),)
        if mean_fd > self.max_mean_fd:
            moved, limit = (POWER_OVER_JENKINSON * each for each in (mean_fd, self.max_mean_fd))
            raise CannotJudge(
                f"The head moved {moved:.2f} mm a volume on average; this model's limit is "
                f"{limit:.2f} mm."
            )
        return ()

    def _check_age(self, age: float | None) -> tuple[Finding, ...]:
        if self.youngest is None or self.oldest is None:
            return ()
        if age is None:
            return (info("age_unknown", "The age is unknown, so it was not checked."),)
        trained = f"the model was trained on ages {self.youngest:.0f} to {self.oldest:.0f}"
        aged = f"This person is aged {int(age)}"
        if not 0.7 * self.youngest <= age <= 1.15 * self.oldest:
            raise CannotJudge(f"{aged}, and {trained}.")
        if not self.youngest <= age <= self.oldest:
            return (warning("age_outside_training", f"{aged}; {trained}."),)
        return ()
