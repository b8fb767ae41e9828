"""Brings the card of a model in an earlier format up to date. Its files are never rewritten."""

from dataclasses import replace
from typing import Any

from ml_core.evaluation.card import Card, Record
from ml_core.evaluation.leans import leans_from_rates
from ml_core.models.contract import Estimator

_SAME_RATE = 0.01


def migrated_card(card: Card, estimator: Estimator[Any], format_version: int) -> Card:
    """Update a card. Format 1 measured no zone or leans, so such a model gives no reading."""
    if format_version == 1:
        limits = estimator.limits if estimator.condition.follows_prior else card.limits
        title, method = estimator.entry.title, estimator.method()
        return replace(card, model=estimator.name, title=title, method=method, limits=limits)
    if format_version == 2 and not estimator.condition.graded:
        sizes = tuple(card.class_counts.values())
        parts = {part: _record_3(record, sizes) for part, record in card.partial_records.items()}
        return replace(card, record=_record_3(card.record, sizes), partial_records=parts)
    return card


def _record_3(record: Record, class_sizes: tuple[int, ...]) -> Record:
    """Format 2's rates were those of the most probable class, so they become the leans.

    They stay beside the balanced accuracy only where the two decision rules agree.
    """
    sensitivity, specificity = record.sensitivity, record.specificity
    if sensitivity is not None and specificity is not None and len(class_sizes) == 2:
        record = replace(record, leans=leans_from_rates(sensitivity, specificity, *class_sizes))
        if abs((sensitivity + specificity) / 2 - record.balanced_accuracy) < _SAME_RATE:
            return record
    return replace(record, sensitivity=None, specificity=None)
