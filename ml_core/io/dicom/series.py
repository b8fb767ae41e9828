"""The series in a DICOM folder, under the person that each belongs to."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from ml_core.findings import Choice, Finding, InputError, Topic, error, warning
from ml_core.io.access import folder_entries, is_folder, read_first_bytes, reading
from ml_core.io.dicom.headers import DicomFile, Header, is_cut_short, is_damaged_image
from ml_core.io.filenames import choose_series, natural_order
from ml_core.io.images.modality import modality_of
from ml_core.io.kinds import DICOM_DEPTH, may_be_dicom
from ml_core.progress import SILENT, Progress
from ml_core.values import Identity, Modality

_MOST_MISSING_SHARE = 0.1
_MOST_NAMED = 5
_NUMBER_WORDS = {2: "two", 3: "three"}

_Stamp = tuple[Path, int, int]  # size, and time of change


@dataclass(frozen=True, repr=False)
class Series:
    """One echo and one part, such as the magnitude, of one person's series."""

    label: str  # names nobody
    header: Header
    files: tuple[DicomFile, ...]
    instances: frozenset[int]  # of all its echoes and parts, which may be numbered together
    strays: int  # images in its folder that are too damaged to say which series they are of

    @property
    def number(self) -> str:
        return self.header.text("SeriesNumber")

    @property
    def description(self) -> dict[str, object]:
        return self.header.description | {"DiffusionBValue": max(f.b_value for f in self.files)}

    @property
    def person(self) -> Identity:
        identity = self.header.identity
        return replace(identity, name=identity.name.casefold(), scan_date=None)

    @property
    def damage(self) -> str:
        """A series' files are all about one size, so only the smallest can be far too short."""
        smallest = min(self.files, key=lambda file: file.size)
        return f"the file of image {smallest.instance} is cut short" * is_cut_short(smallest)


# So that answering a choice does not read thousands of headers again.
_last_read: dict[object, list[Series]] = {}


def find_series(path: Path, progress: Progress = SILENT) -> list[Series]:
    """Those in a folder or on a disc, or the one that a file belongs to."""
    is_disc = path.name.upper() == "DICOMDIR"
    is_one_file = not is_disc and not is_folder(path)
    folder = (path.parent if is_disc or is_one_file else path).absolute()
    with reading(folder):
        stamps = list(_stamps(folder, 0 if is_one_file else DICOM_DEPTH))
        if is_one_file and (own := _stamp(path.absolute())) not in stamps:
            stamps.append(own)
    if (kept := _last_read.get(key := (folder, *stamps))) is None:
        kept = _labelled(_read_series(stamps, progress), folder)
        _last_read.clear()
        _last_read[key] = kept
    found = [s for s in kept if not is_one_file or path.name in (f.path.name for f in s.files)]
    if not found:
        for file, *_ in stamps[:1]:
            read_first_bytes(file)  # which may give a better reason
        raise InputError(f"{path} holds no DICOM image that can be read.")
    return found


def choose(path: Path, found: Sequence[Series], wanted: str | None) -> Series:
    persons = list(dict.fromkeys(series.person for series in found))
    people = len(persons)
    holds = f"series of {_NUMBER_WORDS.get(people, people)} people" if people > 1 else None
    choices = [_choice(series, persons.index(series.person) + 1) for series in found]
    label = choose_series(path, choices, wanted, holds)
    return next(series for series in found if series.label == label)


def t1_in(path: Path, study: Mapping[str, str] | None = None) -> Series | None:
    """The last T1 of one person, or of this study: one is repeated when the first was spoiled."""
    found = find_series(path)
    if study is not None:
        found = [each for each in found if _is_of(each, study)]
    t1s = [series for series in found if _is_plain_t1(series)]
    if not t1s or len({series.person for series in found}) > 1:
        return None
    return max(t1s, key=lambda series: natural_order(series.label))


def _is_of(series: Series, study: Mapping[str, str]) -> bool:
    names = ("PatientName", "PatientID", "PatientBirthDate", "StudyInstanceUID")
    return all(series.header.text(name) == study[name] for name in names)


def _is_plain_t1(series: Series) -> bool:
    """A whole volume as acquired, without a contrast agent."""
    header = series.header
    return (
        modality_of("", series.description, 1) is Modality.T1
        and header.text("MRAcquisitionType") == "3D"
        and not header.text("ImageType").startswith("DERIVED")
        and not header.text("ContrastBolusAgent")
        and not series.damage
    )


def _stamp(path: Path) -> _Stamp:
    status = path.stat()
    return path, status.st_size, status.st_mtime_ns


def _stamps(folder: Path, depth: int) -> Iterator[_Stamp]:
    for entry in folder_entries(folder):
        if entry.is_file() and may_be_dicom(entry.name):
            yield _stamp(Path(entry))
        elif depth and entry.is_dir() and os.access(entry, os.R_OK):
            yield from _stamps(Path(entry), depth - 1)


def _read_series(stamps: list[_Stamp], progress: Progress) -> Iterator[Series]:
    headers: dict[tuple[object, ...], Header] = {}
    acquired: dict[object, dict[tuple[float, str], list[DicomFile]]] = defaultdict(dict)
    strays = 0
    for path, size, _ in progress.each(stamps, "Looking for DICOM series"):
        if header := Header.read(path):
            key, version = header.series_key, (header.echo_ms, header.part)
            acquired[key].setdefault(version, []).append(header.file(path, size))
            headers.setdefault((key, *version), header)
        else:
            strays += is_damaged_image(path)
    for series, versions in acquired.items():
        files = (file for each in versions.values() for file in each)
        instances = frozenset(file.instance for file in files if file.instance is not None)
        echoes = sorted({echo for echo, _ in versions})
        for (echo, part), each in versions.items():
            header = headers[series, echo, part]
            title = header.text("SeriesDescription") or header.text("ProtocolName") or "unnamed"
            ending = f"_e{echoes.index(echo) + 1}" * (len(echoes) > 1) + part
            label = f"{header.text('SeriesNumber') or 0}: {' '.join(title.split())}{ending}"
            yield Series(label, header, tuple(each), instances, strays)


def _labelled(found: Iterator[Series], folder: Path) -> list[Series]:
    """Two people or visits may have the same protocol, and each label must be one series'."""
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
            apart = f" ({place if is_plain else f'#{number}'})" * (len(group) > 1)
            labelled.append(replace(series, label=label + apart))
    return sorted(labelled, key=lambda s: (_heading(s.header.identity), natural_order(s.label)))


def _heading(identity: Identity) -> str:
    facts = (
        identity.name or "No name",
        identity.id and f"ID {identity.id}",
        identity.birth_date and f"born {identity.birth_date}",
        identity.scan_date and f"scanned {identity.scan_date}",
    )
    return " · ".join(str(fact) for fact in facts if fact)


def _choice(series: Series, person: int) -> Choice:
    count = len(series.files)
    kinds = (modality_of("", series.description, volumes) for volumes in (2, 1))
    kind = next((each.noun for each in kinds if each is not Modality.UNKNOWN), None)
    note = ", ".join(filter(None, (kind, f"{count:,} file{'s' * (count > 1)}")))
    return Choice(series.label, note, series.damage, _heading(series.header.identity), person)


def missing_volumes(series: Series, volume_count: int) -> list[Finding]:
    """What the numbering of the files says is absent from a run that was converted."""
    if volume_count < 2:
        return []
    if gaps := _gaps(series, volume_count):
        named = ", ".join(map(str, gaps[:_MOST_NAMED])) + ", …" * (len(gaps) > _MOST_NAMED)
        message = (
            f"By the DICOM numbering, {len(gaps)} of {volume_count + len(gaps)} volumes "
            f"{'is' if len(gaps) == 1 else 'are'} missing (volume {named}), so later times are "
            "too early: copy the series again."
        )
        is_grave = len(gaps) > _MOST_MISSING_SHARE * (volume_count + len(gaps))
        return [(error if is_grave else warning)("dicom_incomplete", message, Topic.RUN)]
    if (planned := series.header.planned_volumes) > volume_count:
        message = f"The DICOM holds {volume_count} of {planned} volumes: the rest are missing."
        return [warning("dicom_incomplete", message, Topic.RUN)]
    return []


def _gaps(series: Series, volume_count: int) -> Sequence[int]:
    """Philips counts time points, Siemens acquisitions, and GE only images."""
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
    """Nothing is skipped where the count just goes up in larger steps, or is no count at all."""
    ordered = sorted(numbers)
    steps = {later - earlier for earlier, later in pairwise(ordered)}
    if (len(steps) == 1 and len(ordered) > 3) or ordered[-1] - ordered[0] > 20 * len(ordered):
        return []
    return [number for number in range(ordered[0], ordered[-1]) if number not in numbers]
