"""Makes a layer of a user's image, and guesses from its values how best to draw it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from app.state.layers import Image, Layer
from app.state.sources import read_image
from ml_core.arrays import Floats
from ml_core.subject import Subject
from ml_core.values import Space

LABEL_LIKENESS = 0.5  # the share of voxels that equal their neighbour, above which they are labels
ANATOMY_SHARE = 0.04  # of the field of view, which a head fills at least


def read_layer(name: str, path: Path, subject: Subject, space: Space) -> Layer:
    """In `space`, that of the slices, unless it plainly belongs with the subject's raw run."""
    from ml_core.io.filenames import stem_of

    image, raw = read_image(path, space), subject.original
    if raw and (image.grid.is_oblique or image.grid == Image(raw, "native").grid):
        image = replace(image, space="native")
    layer = Layer(name, stem_of(path), image, caption=_doubt(path, image, subject), path=path)
    values = np.nan_to_num(image.volume(0), copy=False)
    present = values[values != 0]
    if not present.size:
        return replace(layer, threshold=(0, 0), caption=f"{path.name} has only zeros.")
    if present.min() == present.max():
        return replace(layer, colour_map="labels", style="outline")
    if _holds_labels(values):
        return replace(layer, colour_map="labels", opacity=0.6)
    if _is_anatomical(image, present.size / values.size):
        return replace(layer, opacity=0.5)
    signed = present.min() < 0
    layer = replace(layer, colour_map="hot_cold" if signed else "hot", opacity=0.8, smooth=False)
    top = float(np.abs(present).max())
    return replace(layer, levels=(-top if signed else 0, top), threshold=(0, 0))


def _doubt(path: Path, image: Image, subject: Subject) -> str:
    from ml_core.io.filenames import stem_of
    from ml_core.io.layouts.bids import entities

    own, theirs = (entities(stem_of(each)) for each in (path, subject.inputs.path))
    if len({own.get("sub"), theirs.get("sub")} - {None}) > 1:
        return f"⚠ {path.name} is named for another person."
    if image.in_mni and image.grid.is_oblique:
        return f"⚠ {path.name} is oblique, so it may not be in MNI space, as these slices are."
    if not image.in_mni and own.get("space", "").startswith("MNI"):
        return f"⚠ {path.name} is named for MNI space, which these slices are not in."
    return ""


def _holds_labels(values: Floats) -> bool:
    if values.min() < 0 or (values % 1).any() or len(values) < 2:
        return False
    inside = values[1:] != 0
    return bool((values[1:] == values[:-1])[inside].sum() > LABEL_LIKENESS * inside.sum())


def _is_anatomical(image: Image, filled: float) -> bool:
    """Scanners' units are large and positive; those of statistics are small or signed."""
    low, high = image.natural_levels
    return filled > ANATOMY_SHARE and low == 0 and (high > 50 or image.volume_count > 1)
