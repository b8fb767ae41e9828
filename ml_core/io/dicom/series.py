"""One DICOM series: its files, what kind of scan it is, and whether it is whole."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from statistics import median

from ml_core.findings import Finding, Topic, error, warning
from ml_core.io.dicom.headers import DicomFile, Header, is_cut_short
from ml_core.io.images.modality import modality_of
from ml_core.values import Identity, Modality

_MOST_MISSING_SHARE = 0.1
_MOST_NAMED = 5
_MOST_FRAMES_A_VOLUME = 512
_CLOCK_JITTER = 0.02  # of the time between volumes
_DAY_SECONDS = 86_400
_TIME = re.compile(rb"(\d\d):?(\d\d):?(\d\d(?:\.\d*)?)")


@dataclass(frozen=True, repr=False, eq=False)
class Series:
    """One echo and one part, such as the magnitude, of a series. A run holds its later echoes."""

    label: str  # names nobody
    header: Header
    files: tuple[DicomFile, ...]
    instances: frozenset[int]  # of all its echoes and parts, which may be numbered together
    strays: int  # images in its folder that are too damaged to say which series they are of
    later_echoes: "tuple[Series, ...]" = ()  # of a run, which is listed once for them all

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        return tuple(file.path for echo in self.echoes for file in echo.files)

    @property
    def echoes(self) -> "tuple[Series, ...]":
        return (self, *self.later_echoes)

    @property
    def number(self) -> str:
        return self.header.text("SeriesNumber")

    @property
    def size(self) -> int:
        """The bytes in its files."""
        return sum(file.size for echo in self.echoes for file in echo.files)

    @property
    def is_run(self) -> bool:
        return self.modality in (Modality.BOLD, Modality.UNKNOWN) and self.volume_count != 1

    @cached_property
    def description(self) -> dict[str, object]:
        return self.header.description | {"DiffusionBValue": max(f.b_value for f in self.files)}

    @property
    def person(self) -> Identity:
        identity = self.header.identity
        return replace(identity, name=identity.name.casefold(), scan_date=None)

    @property
    def is_derived(self) -> bool:
        return self.header.text("ImageType").startswith("DERIVED")

    @cached_property
    def has_file_a_slice(self) -> bool:
        return not self.header.is_mosaic and self.header.frames == 1

    @cached_property
    def _images_by_position(self) -> Counter[bytes]:
        # A copy of a file in another folder is not another volume.
        images = {(f.position, f.instance, f.acquisition, f.time_point) for f in self.files}
        return Counter(position for position, *_ in images)

    @property
    def slice_count(self) -> int | None:
        """The slices in a volume, or None if the sorting tags do not say."""
        if self.has_file_a_slice:
            return len(self._images_by_position)
        frames = self.header.frames
        return frames if 1 < frames <= _MOST_FRAMES_A_VOLUME else None

    @property
    def volume_count(self) -> int | None:
        """The volumes, or None if one enhanced file holds them all."""
        if self.has_file_a_slice:
            return round(median(self._images_by_position.values()))
        if len(self.files) == 1 and self.header.frames > _MOST_FRAMES_A_VOLUME:
            return None
        return self._images_by_position.total()

    @cached_property
    def modality(self) -> Modality:
        return modality_of("", self.description, self.volume_count or 2)

    @cached_property
    def _slice_gaps(self) -> list[float]:
        """The millimetres between neighbouring slices, or nothing if positions are not given."""
        try:
            points = [[float(n) for n in each.split(b"\\")] for each in self._images_by_position]
            end = max(points, key=lambda point: math.dist(point, points[0]))
            return [b - a for a, b in pairwise(sorted(math.dist(end, each) for each in points))]
        except ValueError:
            return []

    @property
    def slice_mm(self) -> float | None:
        """The distance between slices, or None if the sorting tags do not say."""
        if self.has_file_a_slice and self._slice_gaps:
            return median(self._slice_gaps)
        return self.header.number("SliceThickness")

    @cached_property
    def damage(self) -> str:
        """Why the series cannot be converted, or nothing."""
        # Its files are all about one size, so only the smallest can be far too short.
        smallest = min(self.files, key=lambda file: file.size)
        if is_cut_short(smallest):
            return f"the file of image {smallest.instance} is cut short"
        return ""

    @property
    def missing_slices(self) -> int:
        """The slices that a single volume lacks, by their positions and the scanner's count."""
        if not self.has_file_a_slice or self.volume_count != 1 or not self._slice_gaps:
            return 0
        step = median(self._slice_gaps)
        within = sum(max(0, round(gap / step) - 1) for gap in self._slice_gaps) if step else 0
        present = max(len(self.instances), len(self._images_by_position))
        return max(within, int(self.header.number("ImagesInAcquisition") or 0) - present)

    @cached_property
    def clock_tr(self) -> float | None:
        """The seconds between volumes by the acquisition clock, or None unless that is even."""
        position = self.files[0].position
        stamps = {
            (file.instance or 0, file.acquisition_time)
            for file in self.files
            if file.position == position or not self.has_file_a_slice
        }
        clocks = [found for _, stamp in sorted(stamps) if (found := _TIME.match(stamp))]
        if len(clocks) < 3 or len(clocks) != self.volume_count:
            return None
        times = [3600 * int(each[1]) + 60 * int(each[2]) + float(each[3]) for each in clocks]
        steps = [(later - earlier) % _DAY_SECONDS for earlier, later in pairwise(times)]
        mean = sum(steps) / len(steps)
        is_even = all(abs(step - mean) < _CLOCK_JITTER * mean for step in steps)
        return round(mean, 3) if is_even else None


def missing_images(series: Series, volume_count: int) -> list[Finding]:
    """Report what the files' positions and numbering show to be absent from a converted series."""
    if volume_count == 1:
        if missing := series.missing_slices:
            message = f"The DICOM series lacks {missing} of its slices: copy it again."
            return [error("dicom_incomplete", message, Topic.ANATOMY)]
        return []
    if gaps := _gaps(series, volume_count):
        named = ", ".join(map(str, gaps[:_MOST_NAMED])) + (", …" if gaps[_MOST_NAMED:] else "")
        message = (
            f"By the DICOM numbering, {len(gaps)} of {volume_count + len(gaps)} volumes "
            f"{'is' if len(gaps) == 1 else 'are'} missing (volume {named}), so later times are "
            "too early: copy the series again."
        )
        is_grave = len(gaps) > _MOST_MISSING_SHARE * (volume_count + len(gaps))
        return [(error if is_grave else warning)("dicom_incomplete", message, Topic.RUN)]
    if (planned := int(series.header.number("NumberOfTemporalPositions") or 0)) > volume_count:
        message = f"The DICOM holds {volume_count} of {planned} volumes: the rest are missing."
        return [warning("dicom_incomplete", message, Topic.RUN)]
    return []


def _gaps(series: Series, volume_count: int) -> Sequence[int]:
    """Return the missing volumes. Philips counts time points, Siemens acquisitions, GE images."""
    time_points = {file.time_point for file in series.files if file.time_point is not None}
    if len(time_points) == volume_count:
        return _skipped(time_points)
    acquisitions = {file.acquisition for file in series.files if file.acquisition is not None}
    if len(acquisitions) == volume_count and (gaps := _skipped(acquisitions)):
        return gaps
    own = {file.instance for file in series.files if file.instance is not None}
    if len(own) < volume_count or not _skipped(own):
        return []
    each = len(own) // volume_count
    return sorted({(number - 1) // each + 1 for number in _skipped(set(series.instances))})


def _skipped(numbers: set[int]) -> list[int]:
    """Return the gaps in a count, unless it just goes up in larger steps or is no count at all."""
    ordered = sorted(numbers)
    steps = {later - earlier for earlier, later in pairwise(ordered)}
    if (len(steps) == 1 and len(ordered) > 3) or ordered[-1] - ordered[0] > 20 * len(ordered):
        return []
    return [number for number in range(ordered[0], ordered[-1]) if number not in numbers]
