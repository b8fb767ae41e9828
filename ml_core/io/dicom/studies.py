"""The studies in a DICOM folder, and which of their series to use. Only headers are read."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ml_core.findings import Choice, Finding, InputError, warning
from ml_core.io.dicom.folders import find_series, heading
from ml_core.io.dicom.series import Series
from ml_core.io.filenames import choose_series, natural_order
from ml_core.io.images.modality import has_contrast, has_t1_sequence, task_of
from ml_core.progress import SILENT, Progress
from ml_core.values import Identity, Modality

_FEWEST_VOLUMES = 30  # shorter series beside a run are references, trials and opposite pairs
_THICKEST_T1_MM = 3.05
_FINE_T1_MM = 1.65
_NARROWEST_SLAB_MM = 80.0
_NARROWEST_BRAIN_MM = 135.0
_LATER_ECHO = re.compile(r"_e[2-9]$")
_NUMBER_WORDS = {2: "two", 3: "three"}
_STUDY_KEY = ("PatientName", "PatientID", "PatientBirthDate", "StudyInstanceUID")


@dataclass(frozen=True, repr=False)
class Study:
    """One person's series from one examination."""

    series: tuple[Series, ...]

    @property
    def uid(self) -> str:
        return self._text("StudyInstanceUID")

    @property
    def identity(self) -> Identity:
        return self.series[0].header.identity

    @property
    def sex(self) -> str:
        return self._text("PatientSex")

    @property
    def description(self) -> str:
        return self._text("StudyDescription")

    @property
    def accession(self) -> str:
        return self._text("AccessionNumber")

    @property
    def runs(self) -> list[Series]:
        """The BOLD runs, without the short series that accompany a long one."""
        runs = [each for each in self.series if each.is_run]
        runs = [each for each in runs if not each.is_derived] or runs
        return [each for each in runs if _may_be_long(each)] or runs

    @property
    def t1(self) -> Series | None:
        return _best_t1(self.series)

    @property
    def default(self) -> Series | None:
        """The series that opens without a question: the only run, or with no run the T1."""
        if len(runs := self.runs) > 1:
            return None
        return runs[0] if runs else self.t1

    def _text(self, name: str) -> str:
        return next(filter(None, (each.header.text(name) for each in self.series)), "")


def studies_in(path: Path, progress: Progress = SILENT) -> list[Study]:
    """Return the studies in a folder or on a disc, by person and date."""
    return _studies(find_series(path, progress))


def _studies(found: Sequence[Series]) -> list[Study]:
    grouped = defaultdict(list)
    for series in found:
        grouped[series.person, series.header.text("StudyInstanceUID")].append(series)
    return [Study(tuple(each)) for each in grouped.values()]


def choose(path: Path, found: Sequence[Series], wanted: str | None) -> Series:
    """Return the series that is wanted or is the obvious one. Otherwise raise `ChoiceNeeded`."""
    if wanted is None and len(found) == 1:
        return found[0]
    if wanted is None and len(studies := _studies(found)) == 1 and (default := studies[0].default):
        return default
    persons = list(dict.fromkeys(series.person for series in found))
    people = len(persons)
    holds = f"series of {_NUMBER_WORDS.get(people, people)} people" if people > 1 else None
    choices = [_choice(series, persons.index(series.person) + 1) for series in found]
    # Naming any echo of a run chooses the run.
    of_echo = {
        f"{series.label}_e{number}": series.label
        for series in found
        for number, _ in enumerate(series.later_echoes and series.echoes, 1)
    }
    label = choose_series(path, choices, of_echo.get(wanted or "", wanted), holds)
    return next(series for series in found if series.label == label)


def t1_in(path: Path, study: Mapping[str, str] | None = None) -> Series | None:
    """Return the best whole T1 of this study, or of the one person in a folder.

    Any of its files opens all of it.
    """
    found = own_series(path, study)
    return _best_t1([each for each in found if _is_t1(each) and not _is_scattered(each)])


def given_t1(path: Path) -> Series:
    """Return the T1 of a folder that was given for its T1, or say why it has none."""
    if series := t1_in(path):
        return series
    if not own_series(path, None):
        raise InputError(f"{path} holds the scans of several people: give a file of the T1.")
    if passed_over := passed_over_t1s(path):
        raise InputError(passed_over[0].message)
    raise InputError(f"No series in {path} is a 3D T1 of the whole brain: give a file of the T1.")


def passed_over_t1s(path: Path, study: Mapping[str, str] | None = None) -> list[Finding]:
    """Say why each T1 that is not whole was left out."""
    findings = []
    for series in filter(_is_t1, own_series(path, study)):
        scattered = "its files lie in folders far apart" if _is_scattered(series) else ""
        if reason := _problem(series) or scattered:
            message = f"DICOM series {series.number} is a T1, but was not used: {reason}."
            findings.append(warning("t1_passed_over", message))
    return findings


def own_series(path: Path, study: Mapping[str, str] | None) -> list[Series]:
    """Return the series of this study, or of the one person in a folder."""
    found = find_series(path)
    if study is not None:
        found = [s for s in found if all(s.header.text(key) == study[key] for key in _STUDY_KEY)]
    return found if len({series.person for series in found}) == 1 else []


def _may_be_long(series: Series) -> bool:
    """True unless the series is known to be short. One that arrived in part still counts."""
    planned = series.header.number("NumberOfTemporalPositions") or 0
    count = series.volume_count
    return count is None or max(count, planned) >= _FEWEST_VOLUMES


def _is_t1(series: Series) -> bool:
    """True for a T1 as acquired, in slices that are thin enough, over more than a slab."""
    if series.modality is not Modality.T1 or series.is_derived:
        return False
    if not (width := _width_mm(series)):
        return series.header.text("MRAcquisitionType") == "3D"
    is_2d = series.header.text("MRAcquisitionType") == "2D"
    is_thin = (series.slice_mm or 0) <= (_FINE_T1_MM if is_2d else _THICKEST_T1_MM)
    return is_thin and width >= _NARROWEST_SLAB_MM


def _width_mm(series: Series) -> float:
    """Return the extent across the slices, with any that are missing, or 0 if it is not known."""
    if series.slice_count is None:
        return 0.0
    return (series.slice_count + series.missing_slices) * (series.slice_mm or 0)


def _problem(series: Series) -> str:
    missing = series.missing_slices
    return series.damage or (f"it lacks {missing} of its slices" if missing else "")


def _is_scattered(series: Series) -> bool:
    """True if one of its files does not lead to all the others."""
    if len({path.parent for path in series.paths}) == 1:
        return False
    reached = {(file.instance, file.position) for file in find_series(series.paths[0])[0].files}
    return any((file.instance, file.position) not in reached for file in series.files)


def _best_t1(found: Sequence[Series]) -> Series | None:
    t1s = [each for each in found if _is_t1(each)]
    with_agent = [each for each in t1s if has_contrast("", each.description)]

    def merit(series: Series) -> tuple[object, ...]:
        order, uid = natural_order(series.label), series.header.text("StudyInstanceUID")
        # The agent stays in the body, whatever a later series is called.
        is_after_agent = any(
            natural_order(each.label) < order and each.header.text("StudyInstanceUID") == uid
            for each in with_agent
        )
        return (
            series not in with_agent,
            not 0 < _width_mm(series) < _NARROWEST_BRAIN_MM,
            not is_after_agent,
            (series.slice_mm or 0) <= _FINE_T1_MM,
            has_t1_sequence(series.description),
            series.header.text("StudyDate"),
            not _LATER_ECHO.search(series.label),
            order,  # a T1 is repeated when the first was spoiled
        )

    return max((each for each in t1s if not _problem(each)), key=merit, default=None)


def _choice(series: Series, person: int) -> Choice:
    facts = [] if series.modality is Modality.UNKNOWN else [series.modality.noun]
    if series.modality is Modality.T1 and has_contrast("", series.description):
        facts = ["T1 scan with contrast"]
    if series.is_run and task_of(series.description):
        facts = ["BOLD run of a task"]
    if (series.volume_count or 0) > 1:
        facts.append(f"{series.volume_count:,} volumes")
    elif (series.slice_count or 0) > 1:
        facts.append(f"{series.slice_count} slices")
    if series.later_echoes:
        facts.append(f"{len(series.echoes)} echoes")
    count = sum(len(echo.files) for echo in series.echoes)
    facts += ["1 file" if count == 1 else f"{count:,} files", f"{series.size / 1e6:,.1f} MB"]
    note, group = ", ".join(facts), heading(series.header.identity)
    return Choice(series.label, note, series.damage, group, person)
