"""What a model concludes about one person, and why. Light to import: numpy only."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import Enum, StrEnum, auto
from typing import Any, TypeVar

import numpy as np

from ml_core.evaluation.card import Card
from ml_core.evaluation.leans import Lean, lean_at
from ml_core.evaluation.priors import reweighted
from ml_core.evaluation.zone import Zone
from ml_core.findings import Finding
from ml_core.models.conditions import Condition
from ml_core.models.evidence import Part
from ml_core.models.severity.forecast import COVERAGE, Forecast, band_of

RESEARCH_NOTICE = "For research only. Not a cleared medical device."
INCONCLUSIVE = "inconclusive"

P = TypeVar("P", bound=Part)


class Status(StrEnum):
    OK = "ok"
    ABSTAINED = "abstained"
    NEEDS_INPUT = "needs_input"
    FAILED = "failed"


class Cause(Enum):
    """Reasons for no answer that the program acts on."""

    IMPLAUSIBLE = auto()  # the data is unlike any brain's
    MISSING_WEIGHTS = auto()  # a pretrained network is not on this computer


@dataclass(frozen=True)
class MmseEstimate:
    estimate: float
    low: float
    high: float
    coverage: float = COVERAGE
    measured: float | None = None  # the person's own score, where it is known
    forecast: Forecast | None = field(default=None, repr=False, compare=False)

    @staticmethod
    def of(forecast: Forecast, measured: float | None) -> MmseEstimate:
        (estimate,), ((low,), (high,)) = forecast.estimate, forecast.interval
        return MmseEstimate(float(estimate), float(low), float(high), COVERAGE, measured, forecast)

    def with_bands(self, probabilities: Mapping[str, float]) -> MmseEstimate:
        if self.forecast is None:
            return self
        bands = np.array([list(probabilities.values())])
        return MmseEstimate.of(self.forecast.with_bands(bands), self.measured)


@dataclass(frozen=True, eq=False)
class Result:
    """One model's answer for one person.

    Attributes
    ----------
    model : str
        The method's name.
    status : Status
        ``ok``, ``abstained``, ``needs_input`` or ``failed``. `reason` says why there is no answer.
    probabilities : dict
        Calibrated, by class. `label` is the most probable class and `confidence` its probability.
    reading : str or None
        The label, or ``"inconclusive"`` where it would be wrong too often.
    lean : Lean or None
        How often a probability like this one pointed the right way in held-out people.
    repeat_interval : (float, float) or None
        Where another run's probability of the condition would fall, four times in five.
    grade : str or None
        From the severity model: the band of the measured MMSE, or else the reading.
    condition : Condition
        What the model tells apart. `probability_at` gives its probability at any prior.
    card : Card
        The method, its limits and its measured record.
    mmse : MmseEstimate or None
        From the severity model.
    findings : tuple of Finding
        Doubts that bear on this answer.
    evidence : tuple
        Parts from `ml_core.models.evidence`; `part` picks one by its type.
    held_out : bool
        True for a person of the training data, who gets the answer of a fit without them.
    """

    model: str
    status: Status
    probabilities: Mapping[str, float] = field(default_factory=dict)  # calibrated, at `base_rate`
    reason: str = ""
    card: Card | None = None  # its record is that of the parts of the model that answered
    model_version: str = ""
    mmse: MmseEstimate | None = None
    findings: tuple[Finding, ...] = ()
    evidence: tuple[Part, ...] = ()
    condition: Condition | None = None  # None only for a model that could not be read
    prior: float | None = None  # the share of the user's people who have the condition
    cause: Cause | None = None
    held_out: bool = False
    run_seconds: float | None = None  # of usable signal

    def __repr__(self) -> str:
        said = self.reason or f"{self.reading}, {self.label} {self.confidence or 0:.2f}"
        return f"<Result of {self.model}, {self.status}: {said}>"

    @property
    def label(self) -> str | None:
        return max(self.probabilities, key=self.probabilities.__getitem__, default=None)

    @property
    def confidence(self) -> float | None:
        return max(self.probabilities.values(), default=None)

    @property
    def zone(self) -> Zone | None:
        return self.card.record.zone if self.card else None

    @property
    def reading(self) -> str | None:
        """The label, or `INCONCLUSIVE` inside the model's zone. None without an answer."""
        if self.label is None:
            return None
        if self.condition and self.condition.graded:
            # "Low" can be the likeliest band although the others together are likelier.
            is_split = self.label == self.condition.unaffected and (self.probability or 0) > 0.5
            return INCONCLUSIVE if is_split else self.label
        shares = np.array(list(self.probabilities.values()))
        return self.label if self.zone and self.zone.reads(shares) else INCONCLUSIVE

    @property
    def lean(self) -> Lean | None:
        if self.card is None or self.probability is None:
            return None
        return lean_at(self.card.record.leans, self.probability)

    @property
    def repeat_interval(self) -> tuple[float, float] | None:
        repeatability = self.card.repeatability if self.card else None
        if repeatability is None or self.probability is None or not self.run_seconds:
            return None
        return repeatability.interval(self.probability, self.run_seconds)

    @property
    def grade(self) -> str | None:
        if self.mmse is None:
            return None
        if self.mmse.measured is None:
            return self.reading
        bands = list(self.probabilities)
        return bands[band_of(np.array(self.mmse.measured), bands)]

    @property
    def applies(self) -> bool:
        """False where the input is not of the kind that this model reads."""
        return self.status is not Status.NEEDS_INPUT or self.cause is Cause.MISSING_WEIGHTS

    @property
    def is_final(self) -> bool:
        """False where this computer is the cause, so that another try may give an answer."""
        return self.status is not Status.FAILED and self.cause is not Cause.MISSING_WEIGHTS

    @property
    def probability(self) -> float | None:
        """The probability of the condition in any of its classes, at `base_rate`."""
        if self.condition is None or self.condition.unaffected not in self.probabilities:
            return None
        return 1 - self.probabilities[self.condition.unaffected]

    @property
    def base_rate(self) -> float | None:
        """The share of people with the condition for which `probabilities` hold."""
        if self.card is None or self.condition is None or self.probability is None:
            return None
        if self.condition.follows_prior and self.prior is not None:
            return self.prior
        counts = self.card.class_counts
        return 1 - counts[self.condition.unaffected] / sum(counts.values())

    def probability_at(self, prior: float | None = None) -> float | None:
        """The condition's probability where this share of people have it (default: `prior`)."""
        shares = self._probabilities_at(self.prior if prior is None else prior)
        return None if shares is None else 1 - next(iter(shares.values()))

    def at_prior(self, prior: float) -> Result:
        """This result for people of whom that share have the condition. No model runs."""
        if self.condition and self.condition.follows_prior:
            shares = self._probabilities_at(prior) or self.probabilities
            mmse = self.mmse and self.mmse.with_bands(shares)
            return replace(self, prior=prior, probabilities=shares, mmse=mmse)
        return replace(self, prior=prior)

    def given(self, priors: Mapping[str, float]) -> Result:
        """This result at its condition's entry in `priors`, if there is one."""
        prior = priors.get(self.condition.name) if self.condition else None
        return self.at_prior(prior) if prior else self

    def _probabilities_at(self, prior: float | None) -> dict[str, float] | None:
        if prior is None or (base_rate := self.base_rate) is None:
            return None
        shares = reweighted(np.array(list(self.probabilities.values())), base_rate, prior)
        return dict(zip(self.probabilities, shares.tolist(), strict=True))

    def class_title(self, name: str) -> str:
        return self.condition.class_title(name) if self.condition else name

    def part(self, kind: type[P]) -> P | None:
        """The first part of the evidence of this type."""
        return next((each for each in self.evidence if isinstance(each, kind)), None)

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "model": self.model,
            "status": self.status.value,
            "label": self.label,
            "reading": self.reading,
            "probabilities": dict(self.probabilities),
            "condition": self.condition.name if self.condition else None,
            "prior": self.prior,
            "probability_at_prior": self.probability_at(),
            "lean_right": self.lean.share_right if self.lean else None,
            "repeat_interval": self.repeat_interval,
            "held_out": self.held_out,
            "reason": self.reason or None,
            "record": self.card.record.to_json() if self.card else None,
            "model_version": self.model_version or None,
            "findings": [asdict(finding) for finding in self.findings],
        }
        if self.mmse:
            fields["grade"] = self.grade
            fields["mmse"] = self.mmse.estimate
            fields["mmse_interval"] = [self.mmse.low, self.mmse.high]
            fields["mmse_measured"] = self.mmse.measured
        return fields
