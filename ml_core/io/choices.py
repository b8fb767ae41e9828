"""Picks one of the several series that a folder may hold."""

from collections.abc import Sequence
from pathlib import Path

from ml_core.findings import ChoiceNeeded

_MOST_NAMED = 12


def choose_series(folder: Path, labels: Sequence[str], wanted: str | None) -> str:
    """The label that `wanted` names: in full, by its series number, or by its description."""
    matches = list(labels)
    if wanted is not None:
        name = wanted.strip().casefold()
        matches = [label for label in labels if label == wanted] or [
            label
            for label in labels
            if name in (label.casefold(), *label.casefold().split(": ", 1))
        ]
    if len(matches) == 1:
        return matches[0]
    named = "; ".join(labels[:_MOST_NAMED]) + ("; …" if len(labels) > _MOST_NAMED else "")
    problem = f"holds {len(labels)} series" if matches else f"has no series “{wanted}”"
    raise ChoiceNeeded(f"{folder} {problem}: choose one of {named}.", "series", labels)
