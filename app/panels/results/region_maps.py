"""A model's evidence by region, as layers for the slices."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from app import theme
from app.state.layers import Image, Layer
from app.state.session import Session
from ml_core.arrays import Floats
from ml_core.regions import AAL

WEIGHT_MAP, VOTE_MAP, PAIR_MAP = "weights", "votes", "pair"
FAINTEST = 0.25  # of the strongest weight; weaker ones stay clear, so that the anatomy shows
NO_LESION = "It shows the model’s arithmetic, not damage."


def weight_map(weights: Floats, sides: tuple[str, str]) -> Layer:
    """`sides` names the groups towards which a negative and a positive weight pushed."""
    return Layer(
        WEIGHT_MAP,
        "Regions that the model weighed",
        Image.of_regions(AAL, weights / (np.nanmax(np.abs(weights)) or 1)),
        "groups",
        levels=(-1, 1),
        threshold=(-FAINTEST, FAINTEST),
        opacity=0.8,
        caption=f"Teal counted for the {sides[0]} group, violet for the {sides[1]}. {NO_LESION}",
        from_results=True,
    )


def vote_map(votes: Mapping[int, str], classes: Sequence[str]) -> Layer:
    layer = _class_map(VOTE_MAP, "The model’s vote in each region", votes, classes)
    return replace(layer, colours={1: theme.DARK.unaffected, 2: theme.DARK.affected})


def pair_map(first: int, second: int) -> Layer:
    titles = {index: AAL.titles[index] for index in (first, second)}
    return _class_map(PAIR_MAP, "The two regions of a connection", titles, list(titles.values()))


class EvidenceOverlay:
    """Puts one of a result's maps over the slices, in place of the last."""

    def __init__(self, session: Session) -> None:
        self._stack = session.layers

    @property
    def shown(self) -> str:
        """The id of the map on show."""
        return next((layer.id for layer in self._stack.shown if layer.from_results), "")

    def show(self, make: Callable[[], Layer]) -> None:
        self.hide()
        self._stack.show(make())

    def hide(self) -> None:
        for name in (WEIGHT_MAP, VOTE_MAP, PAIR_MAP):
            self._stack.remove(name)


def _class_map(name: str, title: str, titles: Mapping[int, str], classes: Sequence[str]) -> Layer:
    codes = np.full(AAL.count, np.nan)
    for index, each in titles.items():
        codes[index] = classes.index(each) + 1
    image, legend = Image.of_regions(AAL, codes), dict(enumerate(classes, 1))
    return Layer(
        name, title, image, classes=legend, opacity=0.8, caption=NO_LESION, from_results=True
    )
