"""What the networks usually are in ABIDE's comparison group, from `reproduce networks`."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ml_core.files import RESOURCES
from ml_core.formats import Format

USUAL = (5, 95)  # percentiles
LEVELS = np.linspace(0, 100, 201)  # the percentiles at which a norm is stored


@dataclass(frozen=True)
class Norm:
    quantiles: tuple[float, ...]  # at `LEVELS`

    def percentile(self, value: float) -> float:
        return float(np.interp(value, self.quantiles, LEVELS))


@dataclass(frozen=True)
class NetworkNorms:
    """The norms by network. `strength` leaves out those that did not hold in other cohorts."""

    people: int
    ages: tuple[float, float]
    min_seconds: float
    min_symmetry: float  # below it, a series is not a brain's in AAL order
    strength: dict[str, Norm]
    typical_left_less_right: dict[str, float]  # the median
    typical_maps: dict[str, tuple[float, ...]]  # each AAL region's mean r with the network's seed


NORMS = Format("network norms", NetworkNorms)


@cache
def shipped_norms() -> NetworkNorms:
    return NORMS.read(RESOURCES / "networks" / "norms.json")
