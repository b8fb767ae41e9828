"""How the slices and plots are drawn. What the slices hold is in `stack`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from app.state.observable import Observable, Switch
from ml_core.regions import AAL, Atlas

if TYPE_CHECKING:
    from ml_core.signals.cleaning import Strategy

AtlasShown = Literal["none", "region", "dmn", "all"]
Transform = Literal["pft", "cwt"]


class Display:
    def __init__(self) -> None:
        self.zoom = Observable(1.0)
        self.enlarged = Observable[int | None](None)  # the axis of the one plane on show
        self.as_acquired = Switch(False)  # planes follow an oblique run's own slices
        self.along_hippocampus = Switch(False)  # in Anatomy, coronals cut across its long axis
        self.ruler = Switch(False)  # a drag measures, and leaves the crosshair where it is
        self.outlines = Observable[AtlasShown]("region")
        self.atlas = Observable[Atlas](AAL)
        self.strategy: Observable[Strategy | None] = Observable(None)  # None: the models' own
        self.crosshair = Switch(True)
        self.smooth = Switch(True)
        self.stacked = Switch(True)
        self.cleaned = Switch(True)
        self.transform = Observable[Transform]("pft")
        self.all_scalograms = Switch(False)
        self.denoising = Observable(0.0)  # threshold from 0 (off) to 1
        self.enlarged_scalogram = Switch(False)  # one of all, in the room of all
        self.all_scalograms.changed.connect(lambda: self.enlarged_scalogram.set(False))

    def denoise_by(self, step: float) -> None:
        self.denoising.set(min(1.0, max(0.0, round(self.denoising.value + step, 2))))
