"""The image that the slices show, and what lies in it under the crosshair."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.state.cursor import Point
from app.state.display import Levels, MapOverlay
from app.state.grid import Cut, Grid
from app.state.session import Session
from ml_core.arrays import Floats
from ml_core.regions import AAL
from ml_core.signals.template import template
from ml_core.values import RegionalSeries, Scan

LEVEL_SAMPLES = 60_000
HEADROOM = 1.15  # keeps the brain short of white, so that outlines show on it
HEAD_SHARE = 0.1  # of white
LEAST_HEAD_SHARE = 0.05  # of the voxels; less is a map or a mask, which is shown whole
MNI_BRAIN = ((-76.0, -110.0, -70.0), (76.0, 78.0, 86.0))


@dataclass(frozen=True, eq=False)
class ShownImage:
    name: str  # empty for the subject's own scan
    scan: Scan
    in_mni: bool
    painted: bool = False  # the template, to be coloured by a regional series

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.scan.stored, self.scan.affine)

    @cached_property
    def frame(self) -> Floats:
        """The box to fit on the screen: the head, without the empty margins around it."""
        if self.in_mni:
            return np.asarray(np.clip(MNI_BRAIN, *self.grid.bounds))
        bright = np.abs(self._sample[..., 0]) > HEAD_SHARE * np.abs(self.natural_levels).max()
        if bright.mean() < LEAST_HEAD_SHARE:
            return self.grid.bounds
        mm = (np.argwhere(bright) * self._stride) @ self.scan.affine[:3, :3].T + self.scan.affine[
            :3, 3
        ]
        margin = 2 * self._stride * self.grid.step_mm
        return np.asarray(
            np.clip([mm.min(axis=0) - margin, mm.max(axis=0) + margin], *self.grid.bounds)
        )

    def values_in(self, cut: Cut, volume: int) -> Floats:
        values = self.scan.scaled(cut.of(self.scan.stored[..., self.nearest_volume(volume)]))
        values[~cut.inside] = np.nan
        return values

    def value_at(self, voxel: tuple[int, int, int], volume: int) -> float:
        return float(self.scan.scaled(self.scan.stored[voxel][[self.nearest_volume(volume)]])[0])

    def region_at(self, mm: Point) -> int | None:
        """The region that the voxel here is averaged into."""
        voxel = self.grid.voxel_at(mm)
        return AAL.region_at(self.grid.centre_of(voxel)) if self.in_mni and voxel else None

    @cached_property
    def natural_levels(self) -> Levels:
        """From zero, or from the low end of signed data, to about the brightest voxels."""
        values = self._sample[np.isfinite(self._sample) & (self._sample != 0)]
        if not values.size:
            return 0.0, 1.0
        low, high = map(float, np.percentile(values, [1, 99.7]))
        low = low if low < -0.1 * abs(high) else 0.0
        return (
            (low, high * HEADROOM if high > 0 else high)
            if high > low
            else (low, 0.0 if low else 1.0)
        )

    def nearest_volume(self, volume: int) -> int:
        return min(volume, self.scan.volume_count - 1)

    @property
    def _stride(self) -> int:
        return max(1, round(float(np.prod(self.scan.grid_shape) / LEVEL_SAMPLES) ** (1 / 3)))

    @cached_property
    def _sample(self) -> Floats:
        """Some of the voxels of the first and the middle volume."""
        some = slice(None, None, self._stride)
        return self.scan.scaled(
            self.scan.stored[some, some, some, [0, self.scan.volume_count // 2]]
        )


def shown_image(session: Session) -> ShownImage | None:
    subject, stand_in = session.subject, session.display.stand_in.value
    if subject is None:
        return None
    if stand_in is not None:
        return ShownImage(stand_in.name, stand_in.scan, stand_in.space == "mni")
    if subject.scan is not None:
        return ShownImage("", subject.scan, subject.space == "mni")
    if subject.raw_series is not None:
        return ShownImage("Regional series on the MNI template", template(), True, painted=True)
    return None


def shown_before(session: Session) -> ShownImage | None:
    stand_in = session.display.stand_in.value
    if stand_in is None or stand_in.before is None:
        return None
    return ShownImage(stand_in.before_name, stand_in.before, stand_in.space == "mni")


def shown_overlay(session: Session) -> MapOverlay | None:
    overlay = session.display.overlay.value
    return None if overlay and overlay.from_results and session.preferences.blind.value else overlay


def shown_series(session: Session) -> RegionalSeries | None:
    """Cleaned or raw as the person chose; raw where nothing could be cleaned."""
    subject = session.subject
    if subject is None:
        return None
    return (subject.series if session.display.cleaned.value else None) or subject.raw_series


def standard_scores(values: Floats) -> Floats:
    """Each column in standard deviations from its mean. A flat or incomplete column is NaN."""
    spread = values.std(axis=0)
    flat = spread <= 1e-9 * np.abs(values).max(axis=0)
    return np.asarray((values - values.mean(axis=0)) / np.where(flat, np.nan, spread))
