"""The usual resting-state networks, and how strongly each one's regions move together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats
from ml_core.regions import AAL, CEREBRAL_REGIONS, PCC_MM
from ml_core.signals.connectivity import fisher_z, to_edges, weighted_signals
from ml_core.values import RegionalSeries

_BLOCKS = 8  # of the run, each left out in turn
_T_QUANTILE = 1.895  # Student's t for a 90% interval, with 7 degrees of freedom
_FEWEST_REGIONS = 0.75  # the share of a network that must have signal


@dataclass(frozen=True)
class Network:
    name: str
    title: str
    seed_mm: tuple[float, float, float]  # in MNI space
    seed_title: str
    regions: tuple[int, ...] = ()  # AAL indices, left and right in turn; none if it has no strength


def _both_sides(*names: str) -> tuple[int, ...]:
    return tuple(AAL.names.index(f"{name}_{side}") for name in names for side in "LR")


NETWORKS = {
    network.name: network
    for network in (
        Network(
            "default_mode",
            "Default mode network",
            PCC_MM,
            "the posterior cingulate",
            _both_sides(
                "Frontal_Sup_Medial", "Frontal_Med_Orb", "Cingulum_Post", "Angular", "Precuneus"
            ),
        ),
        Network(
            "sensorimotor",
            "Sensorimotor network",
            (-38.0, -22.0, 56.0),
            "the left hand area",
            _both_sides("Precentral", "Postcentral", "Supp_Motor_Area", "Paracentral_Lobule"),
        ),
        Network(
            "visual",
            "Visual network",
            (0.0, -82.0, 6.0),
            "the calcarine cortex",
            _both_sides(
                "Calcarine", "Cuneus", "Lingual", "Occipital_Sup", "Occipital_Mid", "Occipital_Inf"
            ),
        ),
        Network(
            "salience",
            "Salience network",
            (38.0, 18.0, 2.0),
            "the right anterior insula",
            _both_sides("Insula", "Cingulum_Ant", "Cingulum_Mid", "SupraMarginal"),
        ),
        Network(
            "executive",
            "Executive network",
            (44.0, 34.0, 26.0),
            "the right dorsolateral prefrontal cortex",
            _both_sides("Frontal_Mid", "Frontal_Inf_Oper", "Frontal_Inf_Tri", "Parietal_Inf"),
        ),
        # AAL's regions are too coarse to tell it from its neighbours, so it has a map alone.
        Network("language", "Language network", (-52.0, 26.0, 4.0), "Broca’s area"),
    )
}
MEASURED = tuple(network for network in NETWORKS.values() if network.regions)


@dataclass(frozen=True)
class Estimate:
    """A value with its 90% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Strength:
    """A network's mean Fisher z, less the person's mean over the measured networks.

    That subtraction removes most of what pipelines differ in. The sides are compared by the mean
    z within each hemisphere.
    """

    relative: Estimate
    left_less_right: Estimate


def network_at(seed_mm: Sequence[float] | None) -> Network | None:
    """The network whose usual seed this is."""
    seed = None if seed_mm is None else tuple(seed_mm)
    return next((each for each in NETWORKS.values() if each.seed_mm == seed), None)


def uncovered_networks(series: RegionalSeries) -> list[Network]:
    """The networks with too few regions in view. Every strength rests on all the networks."""
    covered = series.covered
    return [each for each in MEASURED if covered[list(each.regions)].mean() < _FEWEST_REGIONS]


def network_strengths(series: RegionalSeries) -> Mapping[str, Strength]:
    """Each network's strength, from a cleaned AAL series with its mean signal regressed out.

    Intervals come from a jackknife over stretches of the run, which allows for autocorrelation.
    """
    signals = weighted_signals(series, CEREBRAL_REGIONS, normalise_volumes=False)
    kept = signals if series.censored is None else signals[~series.censored]
    whole = _measures(kept)
    blocks = np.array_split(np.arange(len(kept)), _BLOCKS)
    partial = np.array([_measures(np.delete(kept, block, axis=0)) for block in blocks])
    reach = _T_QUANTILE * np.sqrt((_BLOCKS - 1) * partial.var(axis=0))
    estimates = np.stack([whole, whole - reach, whole + reach], axis=-1).tolist()
    return {
        network.name: Strength(Estimate(*relative), Estimate(*difference))
        for network, (relative, difference) in zip(MEASURED, estimates, strict=True)
    }


def _measures(signals: Floats) -> Floats:
    """For each network: its relative strength, and left less right."""
    z = fisher_z(np.corrcoef(signals.T))
    rows = []
    for network in MEASURED:
        own = z[np.ix_(network.regions, network.regions)]
        # The sides are compared over the connections that both have.
        left, right = to_edges(own[0::2, 0::2]), to_edges(own[1::2, 1::2])
        rows.append([np.nanmean(to_edges(own)), np.nanmean(left - right)])
    measures = np.array(rows)
    measures[:, 0] -= measures[:, 0].mean()
    return measures
