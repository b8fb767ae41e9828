"""Stored models of earlier formats, as today's. Their files are never rewritten."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ml_core.arrays import Floats
from ml_core.evaluation.card import Card
from ml_core.evaluation.zone import Zone, side_rates

FORMAT_VERSION = 2

# In format 1, `pft` held both a ridge and DenseNet's vote, and a setting said which decided.
_VOTE_SETTINGS = ("transform", "keep_mean_signal", "neighbours", "voters")
_FORMAT_1_VOTE = {"pixels": 224, "highest_hz": 0.125, "one_scale": False, "classifier": "knn"}
_FORMAT_1_MEMBERS = {"connectome": "connectome", "coherence": "pft", "mcnne": "mcnne"}


def migrated_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format_version"] == FORMAT_VERSION:
        return stored
    manifest: dict[str, Any] = stored | {"member_folders": {}}
    settings = stored["settings"] | {"classes": [], "prior": 0.0}
    if stored["model"] == "pft" and settings.pop("decided_by") == "vote":
        kept = ("seed", "classes", "prior", "regions", *_VOTE_SETTINGS)
        settings = {name: settings[name] for name in kept} | _FORMAT_1_VOTE
        manifest["chosen"] = {}
    elif stored["model"] == "pft":
        settings = {name: each for name, each in settings.items() if name not in _VOTE_SETTINGS}
        manifest["model"] = "coherence"
    elif stored["model"] == "consensus" and not settings["shipped_members"]:
        manifest["member_folders"] = {n: f"members/{old}" for n, old in _FORMAT_1_MEMBERS.items()}
    return manifest | {"settings": settings}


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
