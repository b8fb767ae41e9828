"""From one set of brain measures to a chance for each MMSE score."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass

import numpy as np
from scipy import special

from ml_core.arrays import Array, Floats
from ml_core.models.severity.classifier import Classifier
from ml_core.models.severity.columns import Columns
from ml_core.models.severity.forecast import SCORES
from ml_core.models.severity.measures import BrainMeasures
from ml_core.models.severity.scale import Scale

_PATH_STEPS = 8
_NUDGE = 1e-3


@dataclass(frozen=True, eq=False)
class Member:
    """An index of brain health: rMTFL's prediction, averaged with a classifier's log odds."""

    weights: Floats
    classifier: Classifier | None
    blend: Floats  # an offset, and a factor for each part

    def index(self, rows: Floats) -> Floats:
        parts = index_parts(self.weights, self.classifier, rows)
        return np.asarray(self.blend[0] + parts @ self.blend[1:])


def index_parts(weights: Floats, classifier: Classifier | None, rows: Floats) -> Floats:
    parts = [rows @ weights]
    if classifier:
        logs = classifier.log_probabilities(rows)
        parts.append(logs[:, 0] - special.logsumexp(logs[:, 1:], axis=1))
    return np.column_stack(parts)


@dataclass(frozen=True, eq=False)
class Grader:
    """Each member was fitted without one fold, and the scale on what it said of that fold."""

    columns: Columns
    members: Sequence[Member]
    scale: Scale

    def chances(self, brain: BrainMeasures) -> Floats:
        """A measurement's error widens the forecast."""
        return np.asarray(self._chances(self._rows(brain)).mean(axis=0))

    def shares(self, brain: BrainMeasures) -> Floats:
        """Each column's part in the expected MMSE's distance from an average brain's.

        These are integrated gradients, on the straight path between the two.
        """
        row = self._rows(brain).mean(axis=0)
        nudges = _NUDGE * np.vstack([np.zeros_like(row), np.eye(len(row))])
        slopes = np.zeros_like(row)
        for way in (np.arange(_PATH_STEPS) + 0.5) / _PATH_STEPS:
            expected = self._chances(way * row + nudges) @ SCORES
            slopes += (expected[1:] - expected[0]) / (_NUDGE * _PATH_STEPS)
        return np.asarray(slopes * row)

    def _rows(self, brain: BrainMeasures) -> Floats:
        columns = self.columns
        return columns.plausible_rows(brain) if brain.errors else columns.standardised([brain])

    def _chances(self, rows: Floats) -> Floats:
        return self.scale.chances(np.mean([member.index(rows) for member in self.members], axis=0))

    def arrays(self) -> dict[str, Array]:
        columns = asdict(self.columns)
        del columns["names"]
        arrays = prefixed("columns", columns) | {"scale": np.array(astuple(self.scale))}
        for number, member in enumerate(self.members):
            own = prefixed("classifier", member.classifier.arrays if member.classifier else {})
            own |= {"weights": member.weights, "blend": member.blend}
            arrays |= prefixed(f"member.{number}", own)
        return arrays

    @staticmethod
    def restored(
        names: Sequence[str],
        arrays: Mapping[str, Array],
        classifier_of: Callable[[Mapping[str, Array]], Classifier],
    ) -> Grader:
        members: list[Member] = []
        while own := under(f"member.{len(members)}", arrays):
            learned = under("classifier", own)
            classifier = classifier_of(learned) if learned else None
            members.append(Member(own["weights"], classifier, own["blend"]))
        columns = Columns(tuple(names), **under("columns", arrays))
        return Grader(columns, members, Scale(*arrays["scale"].tolist()))


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    start = f"{prefix}."
    return {key.removeprefix(start): arrays[key] for key in arrays if key.startswith(start)}
