"""A result as plain text, for a terminal."""

from ml_core.models.result import CLASS_TITLES, DEFAULT_AUTISM_PRIOR, Result, Status

_INDENT = 12


def describe(result: Result) -> str:
    lines = _answer(result) if result.status is Status.OK else [f"{result.status}: {result.reason}"]
    return f"{result.model:<{_INDENT - 1}} " + ("\n" + " " * _INDENT).join(lines)


def _answer(result: Result) -> list[str]:
    ranked = sorted(result.probabilities.items(), key=lambda item: -item[1])
    lines = [", ".join(f"{CLASS_TITLES[name]} {share:.0%}" for name, share in ranked)]
    if (rare := result.autism_probability_at(DEFAULT_AUTISM_PRIOR)) is not None:
        lines.append(f"Autism {rare:.1%} where {DEFAULT_AUTISM_PRIOR:.0%} of people are autistic")
    if mmse := result.mmse:
        interval = f"{mmse.coverage:.0%} interval {mmse.low:.0f} to {mmse.high:.0f}"
        lines.append(f"Estimated MMSE {mmse.estimate:.0f} ({interval}); not a diagnosis")
    if result.card:
        lines.append(result.card.record.sentence())
    return lines
