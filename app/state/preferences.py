"""What is remembered between runs of the program."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any, Literal

from PySide6.QtCore import QObject, QTimer, Signal

from app.state.observable import Observable, Switch
from ml_core.files import written_atomically
from ml_core.findings import InputError
from ml_core.models.conditions import AUTISM
from ml_core.models.result import Result
from ml_core.regions import AAL

FORMAT_VERSION = 2
RECENT_LIMIT = 10
SAVE_DELAY_MS = 500
LOCK_SECONDS = 5
PLOT_TITLES = {
    "series": "DMN time series",
    "mean": "DMN mean",
    "scalogram": "Scalogram",
    "motion": "Motion and DVARS",
    "carpet": "Carpet and head position",
    "spikes": "Spikes, slice by slice",
    "voxel": "The voxel’s time series",
    "spectrum": "The voxel’s power spectrum",
    "connectivity": "Connectivity before and after denoising",
}

ThemeName = Literal["dark", "light"]
WorkspaceName = Literal["review", "anatomy", "quality"]
Check = Callable[[Any], bool]


def _is(kind: type) -> Check:
    return lambda stored: type(stored) is kind


def _list_of(check: Check) -> Check:
    return lambda stored: isinstance(stored, list) and all(map(check, stored))


def _table_of(check: Check) -> Check:
    return lambda stored: isinstance(stored, dict) and all(map(check, stored.values()))


def _are_regions(stored: Any) -> bool:
    return _list_of(lambda index: _is(int)(index) and 0 <= index < AAL.count)(stored) and bool(
        stored
    )


class Preferences(QObject):
    """Saved shortly after each change, and merged with what other windows have saved meanwhile.

    With no `path`, nothing is read or written.
    """

    failed = Signal(str)

    def __init__(self, path: Path | None = None) -> None:
        super().__init__()
        self.theme = Observable[ThemeName]("dark")
        self.radiological = Observable[bool | None](None)  # None: by the kind of file
        self.hide_identity = Switch(False)
        self.blind = Switch(False)  # hide model results and known diagnoses
        self.priors = Observable[Mapping[str, float]]({})  # by condition, where the user gave one
        self.dmn_regions = Observable[tuple[int, ...]](AAL.default_mode)
        self.model_folders = Observable[tuple[str, ...]](())
        self.recent = Observable[tuple[str, ...]](())
        self.plots = Observable[tuple[str, ...]](("scalogram", "series"))  # open in Review
        self.quality_plots = Observable[tuple[str, ...]](("carpet", "motion"))
        self.splitter = Observable[Mapping[str, str]]({})  # Qt's state, by workspace
        self.geometry = Observable("")
        self.docks = Observable[Mapping[str, str]]({})
        self._fields: dict[str, tuple[Observable[Any], Check]] = {
            "theme": (self.theme, lambda stored: stored in ("dark", "light")),
            "radiological": (self.radiological, lambda stored: stored is None or _is(bool)(stored)),
            "hide_identity": (self.hide_identity, _is(bool)),
            "blind": (self.blind, _is(bool)),
            "priors": (self.priors, _table_of(lambda share: _is(float)(share) and 0 < share < 1)),
            "dmn_regions": (self.dmn_regions, _are_regions),
            "model_folders": (self.model_folders, _list_of(_is(str))),
            "recent": (self.recent, _list_of(_is(str))),
            "plots": (self.plots, _list_of(_is(str))),
            "quality_plots": (self.quality_plots, _list_of(_is(str))),
            "splitter": (self.splitter, _table_of(_is(str))),
            "geometry": (self.geometry, _is(str)),
            "docks": (self.docks, _table_of(_is(str))),
        }
        self._path = path
        self._in_step = self._values()  # as they were when the file was last read or written
        self.problem = self._load(path) if path else ""  # why the saved settings were not used
        self._saving: Thread | None = None
        self._unsaved = QTimer(self, singleShot=True, interval=SAVE_DELAY_MS)
        self._unsaved.timeout.connect(self._save_in_background)
        for observable, _ in self._fields.values():
            observable.changed.connect(self._unsaved.start)

    def remember_opened(self, path: Path) -> None:
        newest = str(path.absolute())
        older = [other for other in self.recent.value if other != newest]
        self._in_step["recent"] = [other for other in self._in_step["recent"] if other != newest]
        self.recent.set((newest, *older)[:RECENT_LIMIT])
        self._unsaved.start()

    def add_model(self, folder: Path) -> str:
        """Returns the name under which it runs."""
        name = str(folder.absolute())
        self.model_folders.set(tuple(dict.fromkeys((*self.model_folders.value, name))))
        return name

    def set_prior(self, condition: str, share: float) -> None:
        self.priors.set({**self.priors.value, condition: share})

    def at_prior(self, result: Result) -> Result:
        """For the people whom this user sees."""
        return result.given(self.priors.value)

    def flush(self) -> None:
        if self._saving:
            self._saving.join()
        if self._unsaved.isActive():
            self._unsaved.stop()
            self._save()

    def _load(self, path: Path) -> str:
        try:
            stored = _read(path)
            newer = stored["format_version"] > FORMAT_VERSION
        except FileNotFoundError:
            return ""
        except OSError as error:
            return self._leave_alone(f"{path} could not be read ({error.strerror})")
        except (ValueError, TypeError, KeyError):
            return self._set_aside(path)
        if newer:
            return self._leave_alone(f"{path} was written by a newer boldscope")
        damaged = False
        for key, (observable, is_valid) in self._fields.items():
            if key in stored and is_valid(stored[key]):
                observable.set(tuple(stored[key]) if isinstance(stored[key], list) else stored[key])
            elif key in stored:
                damaged = True
        self._in_step = self._values()
        return self._set_aside(path) if damaged else ""

    def _leave_alone(self, cause: str) -> str:
        self._path = None
        return f"{cause}, so the default settings are in use and changes will not be saved."

    def _set_aside(self, path: Path) -> str:
        kept = path.with_stem(f"{path.stem}-damaged-{time.time_ns()}")
        try:
            path.rename(kept)
        except OSError:
            return self._leave_alone(f"{path} is damaged")
        self._save()
        return f"The settings file was damaged, so defaults fill in for it; it is kept as {kept}."

    def _save_in_background(self) -> None:
        """Syncing to a busy disk can take a quarter of a second."""
        if self._saving and self._saving.is_alive():
            self._unsaved.start()
        else:
            self._saving = Thread(target=self._save, name="settings")
            self._saving.start()

    def _values(self) -> dict[str, Any]:
        return {key: observable.value for key, (observable, _) in self._fields.items()}

    def _save(self) -> None:
        from filelock import FileLock

        if self._path is None:
            return
        ours = self._values()
        try:
            with (
                FileLock(self._path.with_suffix(".lock"), timeout=LOCK_SECONDS),
                written_atomically(self._path, overwrite=True) as scratch,
            ):
                scratch.write_text(json.dumps(self._merged_with(self._path, ours), indent=1))
        except InputError as error:
            self.failed.emit(str(error))
        except OSError as error:
            self.failed.emit(f"{self._path} could not be written: {error.strerror or error}.")
        else:
            self._in_step = ours

    def _merged_with(self, path: Path, ours: Mapping[str, Any]) -> dict[str, Any]:
        theirs: dict[str, Any] = {"format_version": FORMAT_VERSION}
        with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
            theirs = _read(path)
        if theirs["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer boldscope, so it is left as it is.")
        merged = {"format_version": FORMAT_VERSION, **ours}
        for key, (_, is_valid) in self._fields.items():
            if key in theirs and is_valid(theirs[key]):
                merged[key] = _merge(key, self._in_step[key], ours[key], theirs[key])
        return merged


def _merge(key: str, before: Any, ours: Any, theirs: Any) -> Any:
    """The other window's value, with what this one has changed since `before`."""
    if isinstance(ours, Mapping) and ours:
        return {**theirs, **{name: new for name, new in ours.items() if new != before.get(name)}}
    if key in ("recent", "model_folders") and ours:
        added = [each for each in ours if each not in before]
        kept = [each for each in theirs if each in ours or each not in before]
        return list(dict.fromkeys((*added, *kept)))[: RECENT_LIMIT if key == "recent" else None]
    return theirs if ours == before else ours


def _read(path: Path) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(path.read_bytes())
    return _from_version_1(stored) if stored["format_version"] <= 1 else stored


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """It had one prior, one layout (with Quality's panels), and no way to say "not chosen"."""
    layout = {key: {"quality": stored[key]} for key in ("docks", "splitter") if key in stored}
    unchosen = {"radiological": None} if stored.get("radiological") is False else {}
    priors = {"priors": {AUTISM.name: stored["prior"]}} if "prior" in stored else {}
    return stored | layout | unchosen | priors
