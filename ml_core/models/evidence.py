"""The parts of an explanation. A model gives those that its method can show, in reading order.

Positive weights speak for the condition. Arrays by region follow the AAL atlas.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from ml_core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Scores:
    """What the model said before calibration, beside the people whom it had not seen."""

    raw: Mapping[str, float]  # by class
    weighted_label: str  # the class-weighted decision
    score: float  # on one axis; higher is further from the unaffected class
    reference: Mapping[str, Floats]  # each class's percentiles 1 to 99 on that axis


@dataclass(frozen=True, eq=False)
class RegionWeights:
    values: Floats


@dataclass(frozen=True, eq=False)
class ConnectionWeights:
    values: Floats  # region by region


@dataclass(frozen=True, eq=False)
class Connectivity:
    person: Floats  # correlations, region by region; NaN where unused
    reference: Floats  # the mean of the training cohort's unaffected people


@dataclass(frozen=True, eq=False)
class ExpertImages:
    images: Mapping[str, Floats]  # by axis: [across, up], in RAS order
    gate_weights: Mapping[str, Floats]  # by axis: each expert's share


@dataclass(frozen=True, eq=False)
class RegionVotes:
    votes: Mapping[int, str]  # region index to class


@dataclass(frozen=True)
class Member:
    """One answer behind an ensemble's."""

    model: str
    label: str
    reading: str
    confidence: float
    weight: float  # of its log odds


@dataclass(frozen=True)
class Members:
    members: tuple[Member, ...]  # those that answered


@dataclass(frozen=True)
class Driver:
    """A brain measure behind a grade."""

    name: str
    value: float
    unit: str
    percentile: float  # among unimpaired people of this age
    mmse_points: float  # its share of the estimate's distance from the training mean


@dataclass(frozen=True)
class Drivers:
    drivers: tuple[Driver, ...]


@dataclass(frozen=True)
class Note:
    text: str


Part = (
    Scores
    | RegionWeights
    | ConnectionWeights
    | Connectivity
    | ExpertImages
    | RegionVotes
    | Members
    | Drivers
    | Note
)


def connection_parts(weights: Floats, connectivity: Connectivity) -> list[Part]:
    """A region's weight is half of those of its connections, so both add up to the score."""
    return [RegionWeights(weights.sum(axis=1) / 2), ConnectionWeights(weights), connectivity]
