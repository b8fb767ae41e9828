"""A person's other visits as layers, laid on the open T1."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from app.state.layers import Image, Layer
from ml_core.subject import Subject

if TYPE_CHECKING:
    from ml_core.anatomy.segmentation import Segmentation

PREFIX = "visit_"  # of these layers' ids


def visit_titles(subject: Subject) -> dict[str, tuple[str, Segmentation]]:
    """Return each visit that has a T1, by its layer's id. The last before this one comes first.

    A title says how far apart the visits are, so that it holds no date or name to hide.
    """
    if not (subject.segmentation and subject.visit_images and subject.anatomy):
        return {}
    visits = [each for each in subject.anatomy.visits if each.name in subject.visit_images]
    visits = [each for each in visits if not each.is_open]
    visits.sort(key=lambda each: ((each.years or 0) >= 0, abs(each.years or 0)))
    found = {}
    for number, visit in enumerate(visits, 1):
        when = "earlier" if (visit.years or 0) < 0 else "later"
        title = f"T1, {abs(visit.years):.1f} years {when}" if visit.years else f"Other T1 {number}"
        found[f"{PREFIX}{number}"] = title, subject.visit_images[visit.name]
    return found


def visit_layer(
    name: str, title: str, other: Segmentation, own: Segmentation, in_mni: bool
) -> Layer:
    """Move the other visit's T1 onto this one's. Only its affine changes."""
    from ml_core.anatomy.alignment import align_visits

    moved = replace(other.t1, affine=align_visits(other.labels, own.labels) @ other.t1.affine)
    return Layer(name, title, Image(moved, "mni" if in_mni else "native"))
