"""One person's networks: how strong each is, and whether that is usual."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ml_core.findings import Finding, Topic, bearing_on
from ml_core.models.contract import CannotJudge
from ml_core.models.screening import NOT_A_BRAIN, RunCovariates, refuse_errors, usable_series
from ml_core.signals.network_norms import USUAL, NetworkNorms, shipped_norms
from ml_core.signals.networks import (
    MEASURED,
    Estimate,
    Network,
    Strength,
    network_strengths,
    uncovered_networks,
)
from ml_core.subject import Subject
from ml_core.values import RegionalSeries


@dataclass(frozen=True)
class NetworkResult:
    network: Network
    strength: Strength
    percentile: Estimate | None = None  # of the strength and of its interval's ends
    typical_left_less_right: float | None = None
    reason: str = ""  # why there is no percentile

    @property
    def is_unusual(self) -> bool:
        return self.percentile is not None and not USUAL[0] <= self.percentile.value <= USUAL[1]


@dataclass(frozen=True)
class Networks:
    """One person's networks.

    Attributes
    ----------
    by_name : dict
        Each network's strength, interval and percentile. Empty if the run cannot be measured.
    reason : str
        Why it is empty.
    findings : tuple of Finding
        Doubts about the run and the age.
    """

    by_name: Mapping[str, NetworkResult] = field(default_factory=dict)
    reason: str = ""
    findings: tuple[Finding, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {"networks": {each.name: _as_json(self.by_name.get(each.name)) for each in MEASURED}}


def measure_networks(subject: Subject) -> Networks:
    """Measure the strength of five networks, and place each among ABIDE's comparison group.

    Parameters
    ----------
    subject : Subject
        A regional series, or a run in MNI space.

    Returns
    -------
    Networks
    """
    norms, findings = shipped_norms(), bearing_on(subject.findings, [Topic.RUN, Topic.AGE])
    try:
        series, run = measurable_series(subject)
        if run.symmetry < norms.min_symmetry:
            raise CannotJudge(NOT_A_BRAIN)
    except CannotJudge as refusal:
        return Networks({}, str(refusal), findings)
    strengths, not_comparable = network_strengths(series), _why_not_comparable(subject, run, norms)
    results = {}
    for network in MEASURED:
        reason = not_comparable
        if not series.covered[list(network.regions)].all():
            reason = reason or "Part of this network has no signal."
        results[network.name] = _placed(network, strengths[network.name], norms, reason)
    return Networks(results, "", findings)


def measurable_series(subject: Subject) -> tuple[RegionalSeries, RunCovariates]:
    """The cleaned series and its facts, or `CannotJudge` if no strength can be measured in it."""
    refuse_errors(subject, Topic.RUN)
    series, run = usable_series(subject, needs_tr=False), RunCovariates.of(subject)
    assert run is not None
    if run.unusable:
        raise CannotJudge(run.unusable)
    if missing := uncovered_networks(series):
        raise CannotJudge(f"Too much of the {missing[0].title.lower()} has no signal.")
    return series, run


def _why_not_comparable(subject: Subject, run: RunCovariates, norms: NetworkNorms) -> str:
    try:
        refuse_errors(subject, Topic.AGE)
    except CannotJudge as refusal:
        return str(refusal)
    youngest, oldest = map(int, norms.ages)
    if subject.age is None:
        return "The age is unknown."
    if not youngest <= int(subject.age) <= oldest:
        return f"The norms cover ages {youngest} to {oldest}."
    if run.seconds is None:
        return "The repetition time (TR) is unknown."
    if run.seconds < norms.min_seconds:
        return f"The run has {run.seconds:.0f} s of usable signal, under {norms.min_seconds:.0f} s."
    return ""


def _placed(
    network: Network, strength: Strength, norms: NetworkNorms, reason: str
) -> NetworkResult:
    if reason:
        return NetworkResult(network, strength, reason=reason)
    typical_gap = norms.typical_left_less_right[network.name]
    if (norm := norms.strength.get(network.name)) is None:
        reason = "This network’s norms did not hold in other cohorts."
        return NetworkResult(network, strength, None, typical_gap, reason)
    own = strength.relative
    percentile = Estimate(*map(norm.percentile, (own.value, own.low, own.high)))
    return NetworkResult(network, strength, percentile, typical_gap)


def _as_json(result: NetworkResult | None) -> dict[str, Any]:
    if result is None:
        return dict.fromkeys(("strength", "interval", "percentile"))
    own = result.strength.relative
    return {
        "strength": own.value,
        "interval": [own.low, own.high],
        "percentile": result.percentile.value if result.percentile else None,
    }
