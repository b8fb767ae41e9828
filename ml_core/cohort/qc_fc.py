"""QC-FC: across a study's people, how each connection's strength follows their head motion.

Motion raises short connections more than long ones, so both the size of these correlations and
their dependence on distance show what cleaning has left of it.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from ml_core.arrays import Floats
from ml_core.regions import AAL
from ml_core.signals.connectivity import correlation_matrix, correlations, fisher_z, to_edges
from ml_core.subject import Subject

FEWEST_PEOPLE = 10
SIGNIFICANCE = 0.05
STAGES = {"raw": "As read", "cleaned": "Cleaned", "gsr": "With GSR"}

_STEPS = 127  # a byte a correlation: rounding adds a hundredth of the spread between people
_MISSING = -128


@dataclass(frozen=True, eq=False)
class Stage:
    r: Floats  # with mean FD, for each edge; NaN where too few people have both of its regions
    median_abs_r: float
    significant_percent: float  # of the edges, uncorrected
    distance_dependence: float  # Spearman's correlation of `r` with the edges' lengths


@dataclass(frozen=True, eq=False)
class QcFc:
    people: int
    stages: dict[str, Stage]  # by the names in `STAGES`

    @property
    def chance_median_abs_r(self) -> float:
        """What `median_abs_r` would be if motion had no effect."""
        return _critical_r(self.people, 0.5)

    def sentence(self) -> str:
        cleaned = self.stages["cleaned"]
        return (
            f"QC-FC over {self.people:,} people, cleaned: median |r| {cleaned.median_abs_r:.3f} "
            f"({self.chance_median_abs_r:.3f} by chance), dependence on distance "
            f"{cleaned.distance_dependence:+.2f}."
        )

    def to_json(self) -> dict[str, object]:
        summaries = {
            name: {key: value for key, value in vars(stage).items() if key != "r"}
            for name, stage in self.stages.items()
        }
        return {"people": self.people, "chance_median_abs_r": self.chance_median_abs_r, **summaries}

    def columns(self) -> dict[str, Floats]:
        """A row for each edge."""
        first, second = (np.array(AAL.names)[side] for side in np.triu_indices(AAL.count, 1))
        where = {"region_a": first, "region_b": second, "distance_mm": edge_lengths().round(1)}
        return where | {f"r_{name}": stage.r.round(4) for name, stage in self.stages.items()}


def edge_lengths() -> Floats:
    """Millimetres between the centres of each two AAL regions."""
    return to_edges(np.linalg.norm(AAL.centres[:, None] - AAL.centres, axis=-1))


def packed_edges(subject: Subject) -> bytes:
    """A run's correlations at each stage. Empty for a run that cannot take part."""
    raw, series, quality = subject.raw_series, subject.series, subject.quality
    if not (raw and series and quality) or quality.unusable or quality.mean_fd is None:
        return b""
    with np.errstate(invalid="ignore", divide="ignore"):
        without_global = correlations(series, range(AAL.count))
        matrices = np.array([correlation_matrix(raw), correlation_matrix(series), without_global])
    edges = np.nan_to_num(np.round(to_edges(matrices) * _STEPS), nan=_MISSING)
    return bytes(edges.astype(np.int8).tobytes())


def qc_fc(people: Iterable[tuple[float, bytes]]) -> QcFc | None:
    """From each person's mean FD and `packed_edges`, one at a time. None for too few people."""
    count, sums = 0, np.zeros((6, len(STAGES) * len(edge_lengths())))
    z_of_byte = fisher_z(np.arange(256).astype(np.uint8).view(np.int8) / _STEPS)
    z_of_byte[_MISSING] = 0
    for motion, packed in people:
        z = z_of_byte[np.frombuffer(packed, np.uint8)]
        known = np.frombuffer(packed, np.int8) != _MISSING
        terms = (known, motion * known, motion**2 * known, z, z * z, motion * z)
        for total, term in zip(sums, terms, strict=True):
            total += term
        count += 1
    n, x, xx, y, yy, xy = sums.reshape(6, len(STAGES), -1)
    spread_x, spread_y = n * xx - x * x, n * yy - y * y
    varies = (spread_x > 1e-9 * n * xx) & (spread_y > 1e-9 * n * yy)
    usable = varies & (n >= max(FEWEST_PEOPLE, count / 2))
    if not usable.any(axis=1).all():
        return None
    r = np.where(usable, n * xy - x * y, np.nan) / np.sqrt(np.where(usable, spread_x * spread_y, 1))
    return QcFc(count, {name: _stage(r[row], n[row]) for row, name in enumerate(STAGES)})


def _stage(r: Floats, people: Floats) -> Stage:
    import pandas as pd  # its ranks spare a batch the import of scipy.stats

    known = np.isfinite(r)
    sizes, which = np.unique(people[known], return_inverse=True)
    critical = np.array([_critical_r(size, SIGNIFICANCE) for size in sizes])[which]
    return Stage(
        r,
        float(np.median(np.abs(r[known]))),
        100 * float(np.mean(np.abs(r[known]) > critical)),
        float(pd.DataFrame({"r": r, "mm": edge_lengths()}).corr("spearman").iloc[0, 1]),
    )


def _critical_r(people: float, p: float) -> float:
    """The size of correlation that chance exceeds with this probability."""
    t = special.stdtrit(people - 2, 1 - p / 2)
    return float(t / np.sqrt(people - 2 + t**2))
