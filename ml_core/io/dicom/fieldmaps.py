"""Finds a run's field map among the series of its DICOM study, and reads it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ml_core.findings import InputError
from ml_core.io.dicom.converter import converted_series
from ml_core.io.dicom.folders import find_series
from ml_core.io.dicom.series import Series
from ml_core.io.dicom.studies import own_series
from ml_core.io.fieldmaps.parts import Part, part_of
from ml_core.io.fieldmaps.reader import MOST_VOLUMES, FieldMap, assemble, one_volume
from ml_core.io.fieldmaps.readout import are_opposite, direction_of
from ml_core.progress import SILENT
from ml_core.values import Modality, Scan

_NAMED = re.compile(
    r"field.?map|(?<![a-z])fmap|b0.?map|fm2d|topup|pepolar|distortion", re.IGNORECASE
)
_NAMES = ("SeriesDescription", "ProtocolName", "SequenceName", "PulseSequenceName")
_MOST_TRIED = 6  # each is converted to learn its direction
_NEIGHBOURS = 1  # a field map's magnitude and phase may have numbers this far apart


def fieldmap_in(path: Path, run: Scan) -> Series | None:
    """Return the field map that was acquired nearest to the run, else an opposite series."""
    found = own_series(path, run.dicom_study)
    own = next((series for series in found if series.paths[0] in run.files), None)
    return _best([series for series in found if series is not own], own, run)


def read_dicom_fieldmap(path: Path, run_path: Path, run: Scan) -> tuple[FieldMap, Series]:
    """Read the field map in a folder, or the one that a file is part of, and its main series."""
    given = find_series(path)
    if len({series.person for series in given}) > 1:
        raise InputError(f"{path.name} holds series of several people.")
    chosen = (len(given) > 1 and _best(given, None, run)) or given[0]
    parts, folder = _parts(chosen), chosen.paths[0].parent
    is_pair = parts[0][0] is Part.ECHO_PLANAR
    # Its other parts lie in the run's study, or else in its own folder or one beside that.
    is_in_study = run.dicom_study and folder.is_relative_to(run_path.absolute())
    for place in [run_path] if is_in_study else [folder, folder.parent]:
        others = [
            series
            for series in _nearest_first(own_series(place, chosen.header.study), chosen)
            if series.paths[0] not in (chosen.paths[0], *run.files)
            and _belong_together(chosen, series, is_pair)
        ]
        parts += [part for series in others for part in _parts(series)]
        if others or (is_pair and not _is_named(chosen)):
            break
    return assemble(parts, run), chosen


def _best(found: Sequence[Series], own: Series | None, run: Scan) -> Series | None:
    found = _nearest_first([series for series in found if not _is_ruled_out(series)], own)
    named = [series for series in found if _is_named(series)]
    measured = [series for series in named if not _is_echo_planar(series)]
    if phases := [series for series in measured if series.header.part]:
        return phases[0]
    if (ours := direction_of(run)) is not None:
        planar = sorted(filter(_is_echo_planar, found), key=lambda series: series not in named)
        for series in planar[:_MOST_TRIED]:
            with suppress(InputError):
                theirs = direction_of(_parts(series, 1)[0][1])
                if theirs is not None and are_opposite(ours, theirs):
                    return series
    return next(iter(named), None)  # the reader says what it lacks


def _parts(series: Series, volumes: int = MOST_VOLUMES) -> list[tuple[Part, Scan]]:
    """Convert the first volumes of a series. It may prove to hold several images."""
    stacks = defaultdict(list)
    for file in sorted(series.files, key=lambda file: file.instance or 0):
        stacks[file.position if series.has_file_a_slice else b""].append(file)
    files = [file for stack in stacks.values() for file in stack[:volumes]]
    short = replace(series, files=tuple(files), later_echoes=())
    with converted_series(files[0].path, short, SILENT) as images:
        stem = "epi" if _is_echo_planar(series) else "field" + series.header.part
        named = (
            replace(image, name=f"DICOM series {series.number}", files=series.paths)
            for image in images.values()
        )
        return [
            (part_of(stem, image.metadata) or Part.MAGNITUDE, one_volume(image, stem))
            for image in named
        ]


def _belong_together(chosen: Series, other: Series, is_pair: bool) -> bool:
    if _is_ruled_out(other) or _is_echo_planar(other) != is_pair:
        return False
    apart = abs(_number(chosen) - _number(other))
    if is_pair:  # an image that is not named as a field map is paired with the run itself
        is_alike = other.header.echo_ms == chosen.header.echo_ms
        return _is_named(chosen) and _is_named(other) and is_alike and apart <= 2 * _NEIGHBOURS
    protocols = {each.header.text("ProtocolName") for each in (chosen, other)}
    is_named_alike = len(protocols) == 1 and (any(protocols) or _is_named(other))
    # Siemens numbers the magnitude and then its phase, so the next magnitude is another map's.
    is_in_order = bool(chosen.header.part) != (_number(other) > _number(chosen))
    is_other_part = bool(chosen.header.part) != bool(other.header.part)
    return not apart or (apart <= _NEIGHBOURS and is_named_alike and is_other_part and is_in_order)


def _nearest_first(found: Sequence[Series], to: Series | None) -> list[Series]:
    """Order series by their distance from one, and the earlier first."""
    number = _number(to) if to else 0
    return sorted(found, key=lambda series: (abs(_number(series) - number), _number(series)))


def _number(series: Series) -> float:
    return series.header.number("SeriesNumber") or 0


def _is_named(series: Series) -> bool:
    names = " ".join(map(series.header.text, _NAMES))
    return series.modality is Modality.FIELD_MAP or bool(_NAMED.search(names))


def _is_echo_planar(series: Series) -> bool:
    header = series.header
    if technique := header.text("ScanningSequence"):
        return "EP" in technique and not header.part
    return ("ep" in header.text("PulseSequenceName") or series.is_run) and not header.part


def _is_ruled_out(series: Series) -> bool:
    """True for what is no field map, or was shimmed for another purpose."""
    if series.header.part in ("_real", "_imaginary"):
        return True
    is_other = series.is_derived or series.modality in (Modality.DIFFUSION, Modality.PERFUSION)
    return is_other and not _is_named(series)
