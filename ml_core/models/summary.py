"""A result as plain text, in the figures that the terminal, window and report share."""

import math

from ml_core.models.result import INCONCLUSIVE, MmseEstimate, Result, Status

_INDENT = 12


def describe(result: Result) -> str:
    lines = _answer(result) if result.status is Status.OK else [f"{result.status}: {result.reason}"]
    return f"{result.model:<{_INDENT - 1}} " + ("\n" + " " * _INDENT).join(lines)


def percent(share: float) -> str:
    """Whole percent, never rounded to a certainty that no model has."""
    if math.isnan(share):
        return "–"
    if share > 0.99:
        return ">99%"
    return "<1%" if share < 0.01 else f"{share:.0%}"


def small_percent(share: float) -> str:
    """As `percent`, with a decimal where the share is small enough for one to matter."""
    if share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if share < 0.1 else percent(share)


def prior_line(result: Result) -> str:
    """Empty where the probabilities already hold for the prior."""
    condition, prior, chance = result.condition, result.prior, result.probability_at()
    if condition is None or condition.graded or prior is None or chance is None:
        return ""
    among = f"{prior * 100:.3g}% of people {condition.predicate}"
    return f"{condition.title} {small_percent(chance)} where {among}"


def mmse_line(mmse: MmseEstimate) -> str:
    interval = f"{mmse.coverage:.0%} interval {math.floor(mmse.low)}–{math.ceil(mmse.high)}"
    return f"Estimated MMSE {mmse.estimate:.0f} ({interval})"


def _answer(result: Result) -> list[str]:
    ranked = sorted(result.probabilities.items(), key=lambda item: -item[1])
    shares = ", ".join(f"{result.class_title(name)} {percent(share)}" for name, share in ranked)
    lines = [f"Inconclusive: {shares}" if result.reading == INCONCLUSIVE else shares]
    lines += filter(None, [prior_line(result)])
    if result.mmse:
        lines.append(f"{mmse_line(result.mmse)}; not a diagnosis")
    if result.card:
        lines.append(result.card.record.sentence())
    return lines
