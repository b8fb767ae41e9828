"""Sorts the files of a DICOM folder into series."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ml_core.findings import InputError
from ml_core.io.access import folder_entries, is_folder, read_first_bytes, reading
from ml_core.io.dicom.headers import DicomFile, Header, is_damaged_image, new_layouts
from ml_core.io.dicom.series import Series
from ml_core.io.filenames import full_path, natural_order
from ml_core.io.kinds import DICOM_DEPTH, may_be_dicom
from ml_core.progress import SILENT, Progress
from ml_core.values import Identity, Modality

_FILES_A_REPORT = 100
_MOST_FOLDERS_KEPT = 8
_MOST_NEIGHBOURS = 100
_FILES_TRIED_A_NEIGHBOUR = 4

_Stamp = tuple[str, int, int]  # the path, the size, and the time of change
_Stack = tuple[Header, list[DicomFile]]  # files of one UID, echo and part, and the first's header

# So that answering a choice does not read thousands of headers again.
_last_read: dict[object, list[Series]] = {}


def find_series(path: Path, progress: Progress = SILENT) -> list[Series]:
    """Return the series in a folder or on a disc, or the one that a file belongs to."""
    is_disc = path.name.upper() == "DICOMDIR"
    is_one_file = not is_disc and not is_folder(path)
    folder = (path.parent if is_disc or is_one_file else path).absolute()
    own = str(folder / path.name)
    with reading(folder):
        stamps = list(_stamps(folder, 0 if is_one_file else DICOM_DEPTH))
        if is_one_file and (stamp := _stamp(own, path.stat())) not in stamps:
            stamps.append(stamp)
    found = _series_of(folder, stamps, progress)
    if is_one_file:
        found = [
            each
            for each in found
            if any(file.location == own for echo in each.echoes for file in echo.files)
        ]
    if not found:
        for file, *_ in stamps[:1]:
            read_first_bytes(Path(file))  # which may give a better reason
        raise InputError(f"{path} holds no DICOM image that can be read.")
    if len(found) == 1 and found[0].modality is Modality.T1 and found[0].has_file_a_slice:
        return [_with_slices_from_neighbours(found[0], full_path(folder))]
    return found


def heading(identity: Identity) -> str:
    facts = (
        identity.name or "No name",
        identity.id and f"ID {identity.id}",
        identity.birth_date and f"born {identity.birth_date}",
        identity.scan_date and f"scanned {identity.scan_date}",
    )
    return " · ".join(str(fact) for fact in facts if fact)


def _stamp(location: str, status: os.stat_result) -> _Stamp:
    return location, status.st_size, status.st_mtime_ns


def _stamps(folder: Path, depth: int) -> Iterator[_Stamp]:
    for entry in folder_entries(folder):
        if entry.is_file() and may_be_dicom(entry.name):
            yield _stamp(entry.path, entry.stat())
        elif depth and entry.is_dir() and os.access(entry, os.R_OK):
            yield from _stamps(Path(entry), depth - 1)


def _series_of(folder: Path, stamps: list[_Stamp], progress: Progress) -> list[Series]:
    if (kept := _last_read.get(key := (folder, *stamps))) is None:
        kept = _with_unique_labels(_read_series(stamps, progress), folder)
        for old in list(_last_read)[: 1 - _MOST_FOLDERS_KEPT]:
            _last_read.pop(old, None)
        _last_read[key] = kept
    return kept


def _read_series(stamps: list[_Stamp], progress: Progress) -> Iterator[Series]:
    stacks: dict[object, _Stack] = {}
    layouts, strays = new_layouts(), 0
    for index, (location, size, _) in enumerate(stamps):
        if index % _FILES_A_REPORT == 0:
            progress(index / len(stamps), "Looking for DICOM series")
        if header := Header.read(location, layouts, size):
            file = header.file(location, size)
            stacks.setdefault((header.sorting_key, file.study_time), (header, []))[1].append(file)
        else:
            strays += is_damaged_image(Path(location))
    for acquired in _acquisitions(stacks.values()):
        instances = frozenset(_instances(file for _, files in acquired for file in files))
        versions = defaultdict(list)
        for stack in acquired:
            versions[stack[0].echo_ms, stack[0].part].append(stack)
        echoes = sorted({echo for echo, _ in versions})
        found = {}
        for (echo, part), own in sorted(versions.items()):
            header = _usual_header(own)
            title = header.text("SeriesDescription") or header.text("ProtocolName") or "unnamed"
            ending = f"_e{echoes.index(echo) + 1}{part}" if len(echoes) > 1 else part
            label = f"{header.text('SeriesNumber') or 0}: {' '.join(title.split())}{ending}"
            files = tuple(file for _, each in own for file in each)
            found[echo, part] = Series(label, header, files, instances, strays)
        runs = [key for key, series in found.items() if not key[1] and series.is_run]
        if len(runs) > 1:
            first, *later = (found.pop(key) for key in runs)
            yield replace(first, label=first.label.rpartition("_e")[0], later_echoes=tuple(later))
        yield from found.values()


def _usual_header(stacks: Sequence[_Stack]) -> Header:
    """Return a header with the study date that most files have. An anonymiser may miss a few."""
    times = Counter(file.study_time for _, files in stacks for file in files)
    usual = times.most_common(1)[0][0]
    return next(header for header, files in stacks if files[0].study_time == usual)


def _instances(files: Iterable[DicomFile]) -> set[int]:
    return {file.instance for file in files if file.instance is not None}


def _acquisitions(stacks: Iterable[_Stack]) -> Iterator[list[_Stack]]:
    """Group stacks by series UID, and join the UIDs that an export gave to parts of one series."""
    by_uid = defaultdict(list)
    for stack in stacks:
        by_uid[stack[0].series_key].append(stack)
    by_protocol = defaultdict(list)
    for group in by_uid.values():
        by_protocol[group[0][0].protocol_key].append(group)
    for groups in by_protocol.values():
        if _are_parts_of_one_series(groups):
            yield [stack for group in groups for stack in group]
        else:
            yield from groups


def _are_parts_of_one_series(groups: Sequence[Sequence[_Stack]]) -> bool:
    """True if each UID holds one slice or one volume of a series, and none repeats another."""
    header = groups[0][0][0]
    if len(groups) < 3 or not header.text("SeriesNumber"):
        return False
    parts = [[file for _, files in group for file in files] for group in groups]
    numbers = [_instances(files) for files in parts]
    if all(numbers) and sum(map(len, numbers)) == len(set().union(*numbers)):
        return True
    places = [{file.position for file in files} for files in parts]
    is_a_slice_each = all(len(each) == 1 for each in places) and not header.is_mosaic
    return is_a_slice_each and len(set().union(*places)) == len(parts)


def _with_slices_from_neighbours(series: Series, folder: Path) -> Series:
    """Add the rest of a T1 that an export spread over several folders. Copies are left out."""
    key, layouts = series.header.series_key, new_layouts()
    for neighbour in islice(_neighbours(folder), _MOST_NEIGHBOURS):
        with suppress(InputError, OSError):
            names = [entry.path for entry in folder_entries(neighbour) if entry.is_file()]
            tried = (*names[:: len(names) // _FILES_TRIED_A_NEIGHBOUR + 1], *names[-1:])
            headers = (Header.read(name, layouts) for name in tried)
            if not any(header and header.series_key == key for header in headers):
                continue
            for other in _series_of(neighbour, list(_stamps(neighbour, 0)), SILENT):
                is_same = other.header.sorting_key == series.header.sorting_key
                if is_same and other.instances and not other.instances & series.instances:
                    files, instances = (
                        series.files + other.files,
                        series.instances | other.instances,
                    )
                    series = replace(series, files=files, instances=instances)
    return series


def _neighbours(folder: Path) -> Iterator[Path]:
    """Yield the folders around this one, nearest first: inside, above, beside, then cousins."""
    yield from _subfolders(folder)
    for above, own in zip(folder.parents[:2], (folder, folder.parent), strict=False):
        yield above
        for beside in _subfolders(above):
            if beside != own:
                yield beside
                if own != folder:
                    yield from _subfolders(beside)


def _subfolders(folder: Path) -> list[Path]:
    with suppress(InputError, OSError):
        return [Path(entry) for entry in folder_entries(folder) if entry.is_dir()]
    return []


def _with_unique_labels(found: Iterator[Series], folder: Path) -> list[Series]:
    """Tell apart, by folder or number, the series of people or visits with the same protocol."""
    alike = defaultdict(list)
    for series in found:
        alike[series.label].append(series)
    labelled = []
    for label, group in alike.items():
        places = [series.files[0].path.parent.relative_to(folder).as_posix() for series in group]
        counts = Counter(places)
        for number, (series, place) in enumerate(zip(group, places, strict=True), 1):
            words = re.findall(r"[^\W_]+", f"{series.person.name} {series.person.id}".casefold())
            is_plain = counts[place] == 1 and not any(word in place.casefold() for word in words)
            apart = f" ({place if is_plain else f'#{number}'})" if len(group) > 1 else ""
            labelled.append(replace(series, label=label + apart))
    return sorted(labelled, key=lambda s: (heading(s.header.identity), natural_order(s.label)))
