"""The words for a result, which the terminal, the window and the report share."""

import math
from collections.abc import Sequence

import numpy as np

from ml_core.evaluation.card import Record
from ml_core.models.conditions import IMPAIRMENT
from ml_core.models.evidence import Members
from ml_core.models.registry import MODELS, model_title
from ml_core.models.result import INCONCLUSIVE, MmseEstimate, Result, Status
from ml_core.models.severity.forecast import THREE_BANDS, band_of

CHANCE_NOTE = "Not shown to beat chance on new people: do not act on this answer."
LOW_NOTE = "“Low” does not rule impairment out."
STATUS_TITLES = {
    Status.ABSTAINED: "No answer",
    Status.NEEDS_INPUT: "Needs input",
    Status.FAILED: "Could not run",
}
_INDENT = 12


def describe(result: Result) -> str:
    lines = _answer(result) if result.status is Status.OK else [f"{result.status}: {result.reason}"]
    return f"{result.model:<{_INDENT - 1}} " + ("\n" + " " * _INDENT).join(filter(None, lines))


def percent(share: float) -> str:
    """Whole percent, never rounded to a certainty that no model has."""
    if math.isnan(share):
        return "–"
    if share > 0.99:
        return ">99%"
    return "<1%" if share < 0.01 else f"{share:.0%}"


def reading_title(result: Result) -> str:
    """What the result says, in words that a parent could be told. A measured MMSE leads."""
    condition, reading = result.condition, result.reading
    if reading is None:
        return STATUS_TITLES[result.status]
    if result.mmse and result.mmse.measured is not None:
        return measured_grade(result.mmse.measured, list(result.probabilities))
    if condition is None or condition.graded:
        return _band_title(result)
    if reading == INCONCLUSIVE:
        return "Inconclusive"
    return f"Resembles the {group_names(result)[reading != condition.unaffected]} group"


def lean_line(result: Result) -> str:
    """The likelier side and its percentage: "Leans autistic, 66%". Without an answer, why not."""
    if (share := result.probability) is None:
        return reading_title(result)
    return f"Leans {group_names(result)[share > 0.5]}, {percent(max(share, 1 - share))}"


def lean_record(result: Result) -> str:
    """How often such a lean was right in held-out people: "right 6 times in 10"."""
    if result.status is not Status.OK:
        return ""
    if is_unproven(result):
        return "not shown to beat chance"
    if result.lean is None:
        return "no record of such leans"
    return f"right {times_in_ten(result.lean.share_right)}"


def times_in_ten(share: float) -> str:
    times = round(10 * share)
    return {0: "under once", 1: "once", 10: "over 9 times"}.get(times, f"{times} times") + " in 10"


def repeat_sentence(result: Result) -> str:
    """Where another run of this person would fall. Empty if that was not measured."""
    if (interval := result.repeat_interval) is None:
        return ""
    low, high = map(percent, interval)
    return f"A repeat scan would give {low} to {high}, 4 times in 5."


def members_sentence(result: Result) -> str:
    """Which models an ensemble's answer is made of. Empty for any other model."""
    part = result.part(Members)
    names = [each.model for each in part.members] if part else MODELS[result.model].members
    *others, last = [*map(model_title, names)] or [""]
    return f"It combines {', '.join(others)} and {last}." if others else ""


def group_names(result: Result) -> tuple[str, str]:
    """The two ends of a model's scale, as in "the autistic group"."""
    if (condition := result.condition) is None:
        return "comparison", "affected"
    if condition.graded:
        return "unimpaired", condition.group
    is_healthy = condition.unaffected == "control"
    return "comparison" if is_healthy else result.class_title(condition.unaffected), condition.group


def probabilities_line(result: Result) -> str:
    return " · ".join(
        f"{result.class_title(name)} {percent(share)}"
        for name, share in result.probabilities.items()
    )


def share_line(result: Result) -> str:
    """The probability of the condition, in any of its classes."""
    if result.condition is None or result.probability is None:
        return ""
    return f"{result.condition.title} {percent(result.probability)}"


def base_rate_note(result: Result) -> str:
    """Says for whom the percentages hold."""
    if (share := result.base_rate) is None or result.condition is None:
        return ""
    among = "about half" if 0.4 <= share <= 0.6 else percent(share)
    return f"Percentages hold where {among} of people {result.condition.predicate}."


def counts_sentence(result: Result) -> str:
    """The result at the user's prior, in people. Empty without a prior or a reading."""
    condition, chance = result.condition, result.probability_at()
    if condition is None or condition.graded or chance is None or result.reading == INCONCLUSIVE:
        return ""
    count = round(1000 * chance)
    many = "fewer than 2" if count < 2 else "over 990" if count > 990 else f"about {count}"
    return f"Of 1,000 people like those you see, with this result, {many} {condition.predicate}."


def prior_sentence(result: Result) -> str:
    if result.condition is None or result.prior is None:
        return ""
    count, predicate = f"{1000 * result.prior:.3g}", result.condition.predicate
    return f"This assumes that {count} in 1,000 of all the people you see {predicate}."


def readings_sentence(record: Record) -> str:
    """How often the model commits itself, and how often it is then right."""
    if record.zone is None:
        return "No score of it was shown to be right often enough, so it is always inconclusive."
    read, right = percent(record.zone.share_read), percent(record.zone.share_right)
    return f"In testing, {read} of people got a reading, and {right} of those were right."


def with_interval(value: float, interval: tuple[float, float]) -> str:
    return f"{value:.2f} ({interval[0]:.2f}–{interval[1]:.2f})"


def is_unproven(result: Result) -> bool:
    """Whether this is an answer from a model that has not been shown to beat chance."""
    return result.status is Status.OK and not (result.card and result.card.record.above_chance)


def dissent(result: Result) -> str:
    """The members that read against an ensemble. Agreement goes unsaid: they share one scan."""
    part = result.part(Members)
    if part is None or result.reading == INCONCLUSIVE:
        return ""
    others = [
        model_title(member.model)
        for member in part.members
        if member.reading not in (INCONCLUSIVE, result.reading)
    ]
    verb = "reads" if len(others) == 1 else "read"
    return f"{' and '.join(others)} {verb} it the other way." if others else ""


def class_notes(result: Result) -> list[str]:
    notes = result.condition.class_notes if result.condition else {}
    return [notes[name] for name in result.probabilities if name in notes]


def measured_grade(mmse: float, bands: Sequence[str] = THREE_BANDS) -> str:
    """The band of a measured score, which needs no model."""
    band = IMPAIRMENT.class_title(bands[int(band_of(np.array(mmse), bands))])
    return f"{band}: MMSE {mmse:g}, measured"


def mmse_line(mmse: MmseEstimate) -> str:
    interval = f"{mmse.coverage:.0%} interval {math.floor(mmse.low)}–{math.ceil(mmse.high)}"
    return f"Estimated MMSE {mmse.estimate:.0f} ({interval})"


def estimate_sentence(result: Result) -> str:
    """What anatomy says. It follows `reading_title`, and names its band if that did not."""
    if (mmse := result.mmse) is None:
        return ""
    if mmse.measured is None:
        return f"{mmse_line(mmse)}."
    return f"From anatomy alone: {_band_title(result).lower()}. {mmse_line(mmse)}."


def impaired_chance(result: Result) -> str:
    return f"Chance of an MMSE under 25: {percent(result.probability or 0)}"


def grade_prior(result: Result) -> str:
    share = f"{100 * (result.base_rate or 0):.3g}%"
    return f"The grade holds where {share} of the people you see score under 25."


def grade_caveat(result: Result) -> str:
    """What a reader must not take from this grade."""
    if result.grade == INCONCLUSIVE:
        return "No band is likelier than not."
    is_low = result.condition is not None and result.grade == result.condition.unaffected
    return LOW_NOTE if is_low else ""


def grade_record(result: Result) -> str:
    record, condition = result.card and result.card.record, result.condition
    if is_unproven(result):
        return CHANCE_NOTE
    if not (record and condition) or record.sensitivity is None or record.specificity is None:
        return ""
    return (
        f"In testing, at a prior of {condition.prior:.0%}, {percent(record.sensitivity)} of people "
        f"who scored under 25 were graded mild or worse, and {percent(1 - record.specificity)} of "
        "the others."
    )


def _band_title(result: Result) -> str:
    reading = result.reading or ""
    return "Borderline" if reading == INCONCLUSIVE else result.class_title(reading)


def _answer(result: Result) -> list[str]:
    if result.mmse:
        lines = [reading_title(result), f"{estimate_sentence(result)} Not a diagnosis."]
        lines += [probabilities_line(result), f"{impaired_chance(result)}. {grade_prior(result)}"]
        lines.append(grade_caveat(result))
    else:
        lines = [f"{reading_title(result)}: {probabilities_line(result)}"]
        lines += [f"{lean_line(result)}: {lean_record(result)}.", repeat_sentence(result)]
    if counts := counts_sentence(result):
        lines += [counts, prior_sentence(result)]
    return [*lines, result.card.record.sentence() if result.card else ""]
