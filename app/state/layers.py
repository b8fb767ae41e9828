"""A layer: an image on any grid, and how it is drawn. The slices show a stack of them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from app.state.cursor import Point
from app.state.grid import Cut, Grid, transformed
from ml_core.arrays import Array, Floats
from ml_core.regions import Atlas
from ml_core.values import Scan, Space

Levels = tuple[float, float]
MapName = Literal[
    "grey",
    "stretched",
    "hot",
    "cold",
    "hot_cold",
    "groups",
    "diverging",
    "viridis",
    "inferno",
    "red",
    "green",
    "labels",
]
Style = Literal["fill", "outline"]
Comparison = Literal["blend", "checkerboard", "side_by_side", "flicker", "difference"]

SAMPLED_VOXELS = 60_000
HEADROOM = 1.15  # keeps the brain short of white, so that outlines show on it
HEAD_SHARE = 0.1  # of white
LEAST_HEAD_SHARE = 0.05  # of the voxels; less is a map or a mask, which is shown whole
MNI_BRAIN = np.array(((-75.0, -109.0, -72.0), (75.0, 76.0, 85.0)))
CORE_MM = 45  # either side of the middle of the head: brain, without scalp


@dataclass(frozen=True, eq=False)
class Image:
    """Voxels in their stored type. A series follows the time cursor; NaN is missing."""

    scan: Scan
    space: Space
    by_label: Floats | None = None  # volume, label: `scan` holds labels that stand for these
    less: "Image | None" = None  # on the same grid, and subtracted
    lag: int = 0  # of `less`, in volumes
    is_template: bool = False  # its values say nothing of the person

    @staticmethod
    def of(values: Array, affine: Floats, space: Space, *, sides_known: bool = True) -> "Image":
        """From one volume."""
        return Image(Scan("", values[..., None], affine, sides_known=sides_known), space)

    @staticmethod
    def of_regions(atlas: Atlas, values: Floats) -> "Image":
        """From a value for each region, or from a row of them for each volume."""
        labels, affine = atlas.image()
        by_label = np.insert(np.atleast_2d(values).astype(np.float32), 0, np.nan, axis=1)
        return Image(Scan(atlas.name, labels[..., None], affine), "mni", by_label)

    @property
    def in_mni(self) -> bool:
        return self.space == "mni"

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.scan.stored, self.scan.affine)

    @property
    def volume_count(self) -> int:
        return self.scan.volume_count if self.by_label is None else len(self.by_label)

    def nearest_volume(self, volume: int) -> int:
        return min(volume, self.volume_count - 1)

    def volume(self, volume: int) -> Floats:
        return self._values(lambda voxels: voxels, volume)

    def values_in(self, cut: Cut, volume: int) -> Floats:
        values = self._values(cut.of, volume)
        if cut.outside is not None:
            values[cut.outside] = np.nan
        return values

    def value_at(self, mm: Point, volume: int) -> float | None:
        """None outside the image."""
        if (voxel := self.grid.voxel_at(mm)) is None:
            return None
        return float(self._values(lambda voxels: voxels[voxel][None], volume)[0])

    def can_subtract(self, other: "Image") -> bool:
        plain = all(each.by_label is None and each.less is None for each in (self, other))
        return plain and self.grid == other.grid

    def frame(self, turn: Floats | None = None) -> Floats:
        """The box to fit on the screen: the head, without the empty margins around it."""
        grid = self.grid if turn is None else self.grid.moved_by(turn)
        if self.in_mni:
            box = np.clip(MNI_BRAIN, *grid.bounds)
            return np.asarray(box) if np.ptp(box, axis=0).all() else grid.bounds
        if self.less is not None:
            return self.less.frame(turn)
        if self._head is None:
            return grid.bounds
        mm = self._head if turn is None else transformed(turn, self._head)
        margin = self._stride * grid.step_mm
        return np.asarray(np.clip([mm.min(axis=0) - margin, mm.max(axis=0) + margin], *grid.bounds))

    @cached_property
    def sample(self) -> Floats:
        """Some of the values, leaving out zero, which is usually the background."""
        values = self._coarse if self.by_label is None else self.by_label
        return np.asarray(values[np.isfinite(values) & (values != 0)])

    @cached_property
    def natural_levels(self) -> Levels:
        """From zero, or from the low end of signed data, to about the brightest voxels."""
        if not self.sample.size:
            return 0.0, 1.0
        low, high = map(float, np.percentile(self.sample, [1, 99.7]))
        low = low if low < -0.1 * abs(high) else 0.0
        if high <= low:
            return low, 0.0 if low else 1.0
        return low, high * HEADROOM if high > 0 else high

    @cached_property
    def symmetric_levels(self) -> Levels:
        reach = float(np.percentile(np.abs(self.sample), 99.7)) if self.sample.size else 1.0
        return -reach, reach

    @cached_property
    def edge_level(self) -> float:
        """The median in the middle of the head. In a T1, white matter begins about there."""
        mm = transformed(self.scan.affine, np.indices(self._coarse.shape[:3]).T * self._stride)
        core = self._coarse[..., 0].T[(np.abs(mm - self.frame().mean(axis=0)) < CORE_MM).all(-1)]
        return float(np.nanmedian(core)) if np.isfinite(core).any() else 0.0

    def _values(self, pick: Callable[[Array], Array], volume: int) -> Floats:
        """A new array of the real values of the voxels that `pick` takes from a volume."""
        stored = pick(self.scan.stored[..., min(volume, self.scan.volume_count - 1)])
        if self.by_label is not None:
            return np.asarray(self.by_label[self.nearest_volume(volume)].take(stored))
        values = self.scan.scaled(stored)
        if self.less is not None:
            values -= self.less._values(pick, max(0, volume - self.lag))
        return values

    @property
    def _stride(self) -> int:
        return max(1, round(float(np.prod(self.scan.grid_shape) / SAMPLED_VOXELS) ** (1 / 3)))

    @cached_property
    def _coarse(self) -> Floats:
        """Some of the voxels of the first and the middle volume."""
        some, volumes = (slice(None, None, self._stride),) * 3, {0, self.volume_count // 2}
        parts = [self._values(lambda voxels: voxels[some], each) for each in sorted(volumes)]
        return np.stack(parts, axis=-1)

    @cached_property
    def _head(self) -> Floats | None:
        """Points on the head's surface, in millimetres."""
        bright = np.abs(self._coarse[..., 0]) > HEAD_SHARE * np.abs(self.natural_levels).max()
        if bright.mean() < LEAST_HEAD_SHARE:
            return None
        ends = bright & ((bright.cumsum(axis=0) == 1) | (bright[::-1].cumsum(axis=0) == 1)[::-1])
        return transformed(self.scan.affine, np.argwhere(ends) * self._stride)


@dataclass(frozen=True, eq=False)
class Layer:
    """Change one with `dataclasses.replace`: the image is shared."""

    id: str
    title: str
    image: Image
    colour_map: MapName = "grey"  # "labels" gives each whole number a colour of its own
    levels: Levels | None = None  # the ends of the colour map; None takes them from the image
    threshold: Levels | None = None  # values from the first to the second are clear
    opacity: float = 1.0
    style: Style = "fill"
    visible: bool = True
    colour: str = "#f0e442"  # of an outline
    classes: Mapping[int, str] = field(default_factory=dict)  # by label; other labels are clear
    colours: Mapping[int, str] = field(default_factory=dict)  # by label, in place of the palette
    unit: str = ""  # only where it means the same in every run
    caption: str = ""  # over the picture: what the colours do and do not mean
    smooth: bool = True  # may be interpolated between voxels
    seed: Point | None = None  # of a correlation map
    from_results: bool = False  # hidden while rating blind
    path: Path | None = None  # of a file that the user added

    @property
    def shown_levels(self) -> Levels:
        if self.levels:
            return self.levels
        is_signed = self.colour_map in ("hot_cold", "diverging") or self.image.less is not None
        return self.image.symmetric_levels if is_signed else self.image.natural_levels

    @property
    def is_discrete(self) -> bool:
        return self.colour_map == "labels" or bool(self.classes)

    @property
    def is_anatomical(self) -> bool:
        """A grey picture, as opposed to a map or an outline over one."""
        is_grey = self.colour_map in ("grey", "stretched")
        return self.style == "fill" and is_grey and not self.is_discrete

    @property
    def shown_threshold(self) -> Levels | None:
        """An outline needs a threshold to trace."""
        if self.threshold is None and self.style == "outline" and not self.is_discrete:
            return -np.inf, self.image.edge_level
        return self.threshold

    def drawn_values(self, values: Floats) -> Floats:
        """`values`, with NaN written over those that are clear."""
        if threshold := self.shown_threshold:
            values[(values >= threshold[0]) & (values <= threshold[1])] = np.nan
        if self.is_discrete:
            values[~np.isin(values, list(self.classes)) if self.classes else values == 0] = np.nan
        return values


def region_outlines(atlas: Atlas, regions: Iterable[int], title: str, colour: str) -> Layer:
    chosen = list(regions)
    labels = np.full(atlas.count, np.nan)
    labels[chosen] = np.add(chosen, 1)
    image = Image.of_regions(atlas, labels)
    return Layer("regions", title, image, "labels", style="outline", colour=colour)


def compared(layers: Iterable[Layer]) -> tuple[Layer, Layer] | None:
    """The two lowest filled layers, which a `Comparison` sets against each other."""
    filled = [layer for layer in layers if layer.style == "fill"]
    return (filled[0], filled[1]) if len(filled) > 1 else None
