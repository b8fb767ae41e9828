"""How often a result that leans to one side was right, by how far it leans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats, Integers

_CONFIDENCES = (0.7, 0.6, 0.5)  # where each range of a side starts, the surest first
_ENOUGH_PEOPLE = 30  # a range with fewer joins the next
_FEWEST_PEOPLE = 10  # a whole side with fewer has no record


@dataclass(frozen=True)
class Lean:
    """The held-out people whose probability of the condition lay from `low` to `high`."""

    low: float
    high: float
    people: float
    share_right: float


def measure_leans(probabilities: Floats, labels: Integers, weights: Floats) -> tuple[Lean, ...]:
    """Each side's ranges, in order. Every other class counts together against the first."""
    affected = 1 - probabilities[:, 0]
    leans_affected = affected > 0.5
    confidence = np.maximum(affected, 1 - affected)
    is_right = leans_affected == (labels > 0)
    leans = []
    for side in (False, True):
        own = weights * (leans_affected == side)
        for start, end in _ranges(confidence, own):
            inside = own * (confidence >= start) * (confidence < end if end < 1 else 1)
            low, high = (start, end) if side else (round(1 - end, 2), round(1 - start, 2))
            share = float(np.average(is_right, weights=inside))
            leans.append(Lean(low, high, float(inside.sum()), share))
    return tuple(sorted(leans, key=lambda lean: lean.low))


def lean_at(leans: Sequence[Lean], probability: float) -> Lean | None:
    """The record of leans like this one, if there is any."""
    same_side = (lean for lean in leans if (lean.high > 0.5) == (probability > 0.5))
    return next((lean for lean in same_side if lean.low <= probability <= lean.high), None)


def leans_from_rates(
    sensitivity: float, specificity: float, unaffected: int, affected: int
) -> tuple[Lean, ...]:
    """One range for each side, from the rates of the likelier of two classes."""
    sides = (
        (0.0, 0.5, specificity * unaffected, (1 - sensitivity) * affected),
        (0.5, 1.0, sensitivity * affected, (1 - specificity) * unaffected),
    )
    return tuple(
        Lean(low, high, right + wrong, right / (right + wrong))
        for low, high, right, wrong in sides
        if right + wrong >= _FEWEST_PEOPLE
    )


def _ranges(confidence: Floats, weights: Floats) -> Iterator[tuple[float, float]]:
    """Ranges of confidence that each hold enough people, or else the whole side."""
    if (total := weights.sum()) < _FEWEST_PEOPLE:
        return
    end, counted = 1.0, 0.0
    for start in _CONFIDENCES[:-1]:
        surer = float(weights[confidence >= start].sum())
        if min(surer - counted, total - surer) >= _ENOUGH_PEOPLE:
            yield start, end
            end, counted = start, surer
    yield _CONFIDENCES[-1], end
