"""What the slices and plots show, and how. Images here may lie on any grid."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from app.state.grid import Grid
from app.state.observable import Observable, Switch
from ml_core.arrays import Array, Floats
from ml_core.values import Scan, Space

Levels = tuple[float, float]
Comparison = Literal["after", "before", "flicker", "side by side"]
AtlasShown = Literal["none", "dmn", "all"]
Transform = Literal["pft", "cwt"]


@dataclass(frozen=True, eq=False)
class MapOverlay:
    """A coloured map over the slices, with its name and colour bar. NaN is clear."""

    name: str
    values: Array  # x, y, z
    affine: Floats
    levels: Levels
    signed: bool = False  # a diverging colour map: give levels that are symmetric about zero
    threshold: float = 0.0  # values nearer to zero than this are clear
    unit: str = ""
    classes: Mapping[int, str] = field(default_factory=dict)  # a discrete map: a legend, no bar
    opacity: float = 0.8
    from_results: bool = False  # hidden while rating blind

    @property
    def grid(self) -> Grid:
        return Grid.of(self.values, self.affine)


@dataclass(frozen=True, eq=False)
class Outline:
    """The edges between the different values of a mask or label image."""

    name: str
    labels: Array  # x, y, z
    affine: Floats
    colour: str


@dataclass(frozen=True, eq=False)
class BaseImage:
    """An image shown in place of the subject's scan. A series follows the time cursor."""

    name: str
    scan: Scan
    space: Space  # regions are named and outlined only in "mni"
    before: Scan | None = None  # shown as `Display.comparison` says
    before_name: str = "Before"


class Display:
    def __init__(self) -> None:
        self.overlay = Observable[MapOverlay | None](None)
        self.outlines = Observable[tuple[Outline, ...]](())
        self.stand_in = Observable[BaseImage | None](None)
        self.comparison = Observable[Comparison]("after")
        self.levels = Observable[Levels | None](None)  # None: chosen from the image
        self.zoom = Observable(1.0)
        self.atlas = Observable[AtlasShown]("dmn")
        self.crosshair = Switch(True)
        self.smooth = Switch(True)
        self.stacked = Switch(True)
        self.cleaned = Switch(True)
        self.transform = Observable[Transform]("pft")
        self.all_scalograms = Switch(False)
        self.denoising = Observable(0.0)  # threshold from 0 (off) to 1
        self.stand_in.changed.connect(lambda: self.levels.set(None))

    def denoise_by(self, step: float) -> None:
        self.denoising.set(min(1.0, max(0.0, round(self.denoising.value + step, 2))))

    def show_outline(self, outline: Outline) -> None:
        """Add it, in place of any of the same name."""
        self.outlines.set((*self._outlines_but(outline.name), outline))

    def hide_outline(self, name: str) -> None:
        self.outlines.set(self._outlines_but(name))

    def forget_images(self) -> None:
        self.overlay.set(None)
        self.outlines.set(())
        self.stand_in.set(None)
        self.levels.set(None)

    def _outlines_but(self, name: str) -> tuple[Outline, ...]:
        return tuple(outline for outline in self.outlines.value if outline.name != name)
