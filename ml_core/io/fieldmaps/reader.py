"""Reads a field map of any kind, from any one of its files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

import numpy as np

from ml_core.arrays import Floats
from ml_core.findings import InputError
from ml_core.io.access import folder_entries, reading
from ml_core.io.fieldmaps.parts import HERTZ_PER_UNIT, Part, family_of, labels_in, part_of
from ml_core.io.fieldmaps.readout import are_opposite, shift_per_hertz
from ml_core.io.filenames import image_names, natural_order, stem_of
from ml_core.io.images.scan import first_volumes, opened_image
from ml_core.io.images.source import ImageSource
from ml_core.io.layouts.bids import entities, read_sidecars, seconds_in
from ml_core.progress import SILENT
from ml_core.values import Scan

MOST_VOLUMES = 12  # of an echo-planar image; their median stands for it
FEWEST_SLICES = 5
ECHO_GAP_SECONDS = (1e-4, 0.02)
_MOST_RADIANS = 100.0  # larger values are a scanner's integers
_IDENTIFIER = "B0FieldIdentifier"
_SIEMENS_PI = 4096.0


class Kind(StrEnum):
    PHASE_DIFFERENCE = "phase difference"
    TWO_PHASES = "two phase images"
    HERTZ = "map in Hz"
    PAIR = "opposite pair"
    OPPOSITE = "opposite image"  # to be paired with the run itself


@dataclass(frozen=True, eq=False)
class FieldMap:
    """What measures the field that distorts one run. Each scan is a single volume."""

    kind: Kind
    images: tuple[Scan, ...]  # radians, Hz, or echo-planar images
    run_shift: Floats  # the run's displacement for 1 Hz, in RAS millimetres
    shifts: tuple[Floats, ...] = ()  # the same for each echo-planar image
    magnitude: Scan | None = None
    echo_gap: float = 0.0  # seconds in which the phase built up
    alike: bool = True  # whether the two images of a pair have the same contrast
    is_confirmed: bool = False  # the user has said that it is this person's
    files: tuple[Path, ...] = field(default=(), repr=False)


def read_fieldmap(path: Path, run: Scan) -> FieldMap:
    """Read the field map that `path` is a part of. An `InputError` says why it is of no use."""
    first = read_part(path)
    part = part_of(stem_of(path), first.metadata)
    if part is None:
        raise InputError(
            f"Neither the name of {path.name} nor a sidecar says whether it is a phase difference, "
            "a map in Hz or an image with the opposite phase encoding."
        )
    return assemble([(part, first), *_other_parts(path, first)], run)


def read_part(path: Path) -> Scan:
    with reading(path), opened_image(path, None, SILENT) as (source, _):
        return one_volume(replace(source, files=source.files or (path,)), stem_of(path))


def one_volume(source: ImageSource, stem: str) -> Scan:
    """Read a part of a field map as one volume of real values."""
    if unreadable := next((f for f in source.findings if f.code == "sidecar_unreadable"), None):
        raise InputError(unreadable.message.partition(": ")[2])
    if not source.sides_known or source.mirrored_affine is not None:
        raise InputError(f"{source.name} does not record for certain which side is left.")
    is_series = part_of(stem, source.metadata) is Part.ECHO_PLANAR
    scan = first_volumes(source, MOST_VOLUMES if is_series else 1)
    voxels = np.median(np.nan_to_num(scan.scaled(scan.stored)), axis=3, keepdims=True)
    if not np.ptp(voxels) or min(scan.grid_shape) < FEWEST_SLICES:
        raise InputError(f"{scan.name} is blank or only a few slices thick.")
    return replace(scan, stored=voxels, slope=1.0, intercept=0.0)


def assemble(parts: Sequence[tuple[Part, Scan]], run: Scan) -> FieldMap:
    """Make a field map for `run` of images that belong together. The first is the chosen one."""
    shift = shift_per_hertz(run, "the run")
    found = {part: [scan for kind, scan in parts if kind is part] for part in Part}
    files = tuple(file for _, scan in parts for file in scan.files)
    if parts[0][0] is Part.ECHO_PLANAR:
        return replace(_pair(found[Part.ECHO_PLANAR], run, shift), files=files)
    magnitudes = sorted(found[Part.MAGNITUDE], key=lambda scan: _echo_time(scan) or 0)
    magnitude = next(iter(magnitudes), None)
    if found[Part.HERTZ] and parts[0][0] in (Part.HERTZ, Part.MAGNITUDE):
        image = _in_hertz(found[Part.HERTZ][0])
        return FieldMap(Kind.HERTZ, (image,), shift, magnitude=magnitude, files=files)
    phases = found[Part.PHASE_DIFFERENCE][:1] or found[Part.PHASE][:2]
    if not phases:
        raise InputError(f"{parts[0][1].name} is a magnitude image, and its phase is missing.")
    if magnitude is None:
        raise InputError(f"The magnitude image that goes with {phases[0].name} is missing.")
    gap, radians = _echo_gap(phases, magnitudes), _radians(phases[-1])
    if len(phases) == 2:
        if not _on_one_grid(*phases):
            raise InputError(f"{phases[0].name} and {phases[1].name} lie on different grids.")
        radians = radians - _radians(phases[0])
    image = replace(phases[0], stored=np.angle(np.exp(1j * np.sign(gap) * radians)).astype("f4"))
    kind = Kind.TWO_PHASES if len(phases) == 2 else Kind.PHASE_DIFFERENCE
    return FieldMap(kind, (image,), shift, magnitude=magnitude, echo_gap=abs(gap), files=files)


def files_of(path: Path) -> list[Path]:
    """Return the other files that may be read with this part of a field map."""
    return [file for _, file, _ in _relatives(path)]


def _other_parts(path: Path, first: Scan) -> Iterator[tuple[Part, Scan]]:
    for part, file, is_sure in sorted(_relatives(path), key=lambda each: not each[2]):
        scan = read_part(file)
        if is_sure or _on_one_grid(scan, first):
            yield part, scan


def _relatives(path: Path) -> Iterator[tuple[Part, Path, bool]]:
    """Yield the images beside `path` that are parts of the same field map, and whether surely.

    A shared name or identifier is sure. A name that differs in its numbers is not, although
    converters number each series.
    """
    stem, own = stem_of(path), read_sidecars(path)[0]
    named, family, identifiers = entities(stem), family_of(stem), labels_in(own, _IDENTIFIER)
    is_pair, is_bids = part_of(stem, own) is Part.ECHO_PLANAR, "sub" in named
    if named.get("suffix") == "bold":  # it is paired with the run
        return
    names = sorted(image_names([e.name for e in folder_entries(path.parent)]), key=natural_order)
    for file in (path.with_name(name) for name in names if name != path.name):
        other, words = entities(stem_of(file)), family_of(stem_of(file))
        is_near = _unnumbered(words) == _unnumbered(family)
        is_same_visit = all(other.get(key) == named.get(key) for key in ("sub", "ses"))
        if not (is_same_visit and (is_near or (identifiers and is_bids))):
            continue
        metadata = read_sidecars(file)[0]
        part, theirs = part_of(stem_of(file), metadata), labels_in(metadata, _IDENTIFIER)
        if part is None or (part is Part.ECHO_PLANAR) != is_pair:
            continue
        if words == family or identifiers & theirs:
            yield part, file, True
        elif is_near and not theirs and part is not Part.PHASE and (is_pair or not is_bids):
            yield part, file, False


def _unnumbered(words: tuple[str, ...]) -> list[str]:
    return [word for word in words if not re.fullmatch(r"\d+|run", word)]


def _on_one_grid(first: Scan, second: Scan) -> bool:
    is_placed_alike = np.allclose(first.affine, second.affine, atol=0.01)
    return first.grid_shape == second.grid_shape and is_placed_alike


def _pair(images: list[Scan], run: Scan, run_shift: Floats) -> FieldMap:
    first = images[0]
    shift = shift_per_hertz(first, first.name)
    for other in images[1:]:
        if are_opposite(shift, other_shift := shift_per_hertz(other, other.name)):
            alike = _have_one_contrast(first, other)
            return FieldMap(Kind.PAIR, (first, other), run_shift, (shift, other_shift), alike=alike)
    if not are_opposite(shift, run_shift):
        raise InputError(
            f"The phase encoding of {first.name} is opposite neither to the run's nor to that of "
            "an image beside it."
        )
    alike = _have_one_contrast(first, run)
    return FieldMap(Kind.OPPOSITE, (first,), run_shift, (shift,), alike=alike)


def _have_one_contrast(first: Scan, second: Scan) -> bool:
    keys = ("EchoTime", "RepetitionTime", "FlipAngle")
    pairs = ((seconds_in(scan.metadata, key, np.inf) for scan in (first, second)) for key in keys)
    return all(np.isclose(a, b, rtol=0.05) for a, b in pairs if a and b)


def _in_hertz(scan: Scan) -> Scan:
    by_name = "hz" if "hz" in f"{scan.name}{scan.metadata.get('ImageType')}".lower() else ""
    units = str(scan.metadata.get("Units", by_name)).lower()
    if units not in HERTZ_PER_UNIT:
        raise InputError(f"The sidecar of {scan.name} does not give its Units as Hz, rad/s or T.")
    return replace(scan, stored=scan.stored * np.float32(HERTZ_PER_UNIT[units]))


def _echo_time(scan: Scan, key: str = "EchoTime") -> float | None:
    return seconds_in(scan.metadata, key)


def _echo_gap(phases: list[Scan], magnitudes: list[Scan]) -> float:
    """Return the time from the first echo to the second."""
    scan = phases[0]
    if len(phases) == 2:
        pairs = [[_echo_time(each) for each in phases]]
    elif entities(stem_of(Path(scan.name))).get("suffix") in ("phase1", "phase2"):
        raise InputError(f"The second phase image that goes with {scan.name} is missing.")
    else:
        pairs = [
            [_echo_time(scan, "EchoTime1"), _echo_time(scan, "EchoTime2")],
            [0.0, seconds_in(scan.metadata, "EchoTimeDifference", ECHO_GAP_SECONDS[1])],
            [_echo_time(each) for each in (*magnitudes, *magnitudes)[:2]],
        ]
    gaps = (late - early for early, late in pairs if early is not None and late is not None)
    if (gap := next(filter(None, gaps), None)) is None:
        raise InputError(f"The two echo times of {scan.name} are not recorded, or are the same.")
    if not ECHO_GAP_SECONDS[0] <= abs(gap) <= ECHO_GAP_SECONDS[1]:
        raise InputError(f"The echoes of {scan.name} cannot be {abs(gap) * 1000:g} ms apart.")
    # Scanners subtract the earlier phase from the later, in whichever order the times are listed.
    return gap if len(phases) == 2 else abs(gap)


def _radians(scan: Scan) -> Floats:
    """Convert phase to radians. Noise around the head shows the range that it is stored in."""
    values = scan.volume(0)[..., None]
    low, high = float(values.min()), float(values.max())
    if max(-low, high) < _MOST_RADIANS:
        return values
    if abs(low + high) < 0.01 * high:
        return values * np.float32(np.pi / max(-low, high))
    if 0 <= low < 0.01 * high and (-np.log2(high) % 1 < 0.01 or round(high) in (360, 6283)):
        return values * np.float32(2 * np.pi / high) - np.float32(np.pi)
    if low < 0 and max(-low, high) <= _SIEMENS_PI:
        return values * np.float32(np.pi / _SIEMENS_PI)
    if low >= 0 and high <= _SIEMENS_PI:
        return values * np.float32(2 * np.pi / _SIEMENS_PI) - np.float32(np.pi)
    raise InputError(f"{scan.name} runs from {low:g} to {high:g}, which is no range of phase.")
