"""The sentences in which results are put to a person. No widgets."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ml_core.arrays import Floats
from ml_core.evaluation.card import Card, Record
from ml_core.models.conditions import label_title
from ml_core.models.evidence import Driver, Members, Scores
from ml_core.models.registry import model_title
from ml_core.models.result import Result, Status
from ml_core.models.summary import percent
from ml_core.regions import AAL

MISSING = "–"
ASPERGER_NOTE = (
    "Asperger is a DSM-IV label. DSM-5 retired it and counts it as autism spectrum disorder."
)
LOW_NOTE = "“Low or none” includes healthy people."
SEVERITY_NOTE = "Estimates a test score; does not diagnose Alzheimer’s disease."
CHANCE_NOTE = (
    "This model has not been shown to beat chance on people it had not seen. "
    "Do not act on its answer."
)
BLIND_NOTE = "Results are hidden for blind rating. Study ▸ Blind rating (Ctrl+B) ends it."
SYNTHETIC_NOTE = "Synthetic demo: not a real person."
STATUS_TITLES = {
    Status.ABSTAINED: "Abstained",
    Status.NEEDS_INPUT: "Needs input",
    Status.FAILED: "Failed",
}


def class_title(name: str) -> str:
    return label_title(name)


def short_class_title(name: str) -> str:
    return class_title(name).partition(" (")[0]


def region_title(index: int) -> str:
    return AAL.names[index].replace("_", " ")


def number(value: float | None, pattern: str) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    return format(value, pattern).replace("-", "−")


def ordinal_percentile(percentile: float) -> str:
    if not math.isfinite(percentile):
        return MISSING
    if not 1 <= percentile <= 99:
        return "below 1st" if percentile < 1 else "above 99th"
    rank = round(percentile)
    ending = "th" if rank in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(rank % 10, "th")
    return f"{rank}{ending}"


def answer(result: Result) -> str:
    """The label with its confidence, or the word for why there is none."""
    if result.label is None or result.confidence is None:
        return STATUS_TITLES[result.status]
    return f"{class_title(result.label)} {percent(result.confidence)}"


def probabilities_line(result: Result) -> str:
    return " · ".join(
        f"{short_class_title(name)} {percent(share)}"
        for name, share in result.probabilities.items()
    )


def is_unproven(result: Result) -> bool:
    """Whether this is an answer from a model that has not been shown to beat chance."""
    return result.status is Status.OK and not (result.card and result.card.record.above_chance)


def with_interval(value: float, interval: tuple[float, float]) -> str:
    low, high = interval
    return f"{number(value, '.2f')} ({number(low, '.2f')}–{number(high, '.2f')})"


def record_line(record: Record) -> str:
    mark = "✓" if record.above_chance else "?"
    return f"{mark} AUC {with_interval(record.auc, record.auc_interval)}, {record.verdict}"


def record_in_full(record: Record) -> str:
    accuracy = with_interval(record.balanced_accuracy, record.balanced_accuracy_interval)
    return (
        f"AUC {with_interval(record.auc, record.auc_interval)} and balanced accuracy {accuracy} "
        f"in {record.n} people ({record.population}), {record.protocol}: {record.verdict}."
    )


def dissent(result: Result) -> str:
    """Who among a combined model's members answered otherwise; empty for a single model."""
    if not (part := result.part(Members)):
        return ""
    members = {each.model: each.label for each in part.members}
    others = [model_title(name) for name, label in members.items() if label != result.label]
    if not others:
        return f"All {len(members)} models agree" if len(members) > 1 else "One model answered"
    return f"{', '.join(others)} {'dissents' if len(others) == 1 else 'dissent'}"


def training_prior(card: Card) -> float:
    """The share of the training people who had any autism diagnosis."""
    return 1 - card.class_counts["control"] / sum(card.class_counts.values())


def prevalence_note(cards: Sequence[Card]) -> str:
    """For whom these models' percentages hold."""
    if all(0.35 < training_prior(card) < 0.65 for card in cards):
        return "Percentages hold where about half of people are autistic."
    return "Percentages hold for each model’s own training group: see Why."


def score_line(score: float, reference_scores: Mapping[str, Floats]) -> str:
    """`reference_scores` holds each class's percentiles 1 to 99."""
    places = []
    for name, scores in reference_scores.items():
        percentile = float(np.interp(score, scores, np.arange(1, 100), left=0, right=100))
        places.append(f"{ordinal_percentile(percentile)} in {short_class_title(name)}")
    return f"Percentile: {', '.join(places)}."


def driver_line(driver: Driver) -> str:
    size = number(driver.value, ",.0f" if abs(driver.value) >= 100 else ".3g")
    return f"{size} {driver.unit}".strip() + f", {number(driver.mmse_points, '+.1f')} points"


def raw_lines(result: Result) -> list[str]:
    """What the model said before calibration."""
    if not (part := result.part(Scores)):
        return []
    scores = (f"{class_title(name)} {number(score, '.2f')}" for name, score in part.raw.items())
    return [
        f"Class-weighted decision: {class_title(part.weighted_label)}.",
        f"Raw scores: {', '.join(scores)}.",
    ]


def class_notes(result: Result) -> list[str]:
    return [ASPERGER_NOTE] if "asperger" in result.probabilities else []
