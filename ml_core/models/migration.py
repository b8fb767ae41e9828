"""Fills in what the card of a model in format 1 lacks."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ml_core.arrays import Floats
from ml_core.evaluation.card import Card
from ml_core.evaluation.zone import Zone, side_rates


def with_estimated_zone(card: Card, typical: Mapping[str, Floats]) -> Card:
    """Format 1 had no zone, but kept percentiles of each class's held-out scores.

    `typical` holds the probabilities at those percentiles, [percentile, class], by true class.
    """
    probabilities = np.concatenate(list(typical.values()))
    sizes = [len(each) for each in typical.values()]
    labels = np.repeat(np.arange(len(sizes)), sizes)
    weights = np.repeat(np.divide([card.class_counts[name] for name in typical], sizes), sizes)
    sensitivity, specificity = side_rates(probabilities.argmax(axis=1), labels, weights)
    zone = Zone.fit(probabilities, labels, weights) if card.record.above_chance else None
    record = replace(card.record, sensitivity=sensitivity, specificity=specificity, zone=zone)
    return replace(card, record=record)
