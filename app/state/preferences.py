"""What is remembered between runs of the program."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from threading import Thread
from typing import Any, Literal

from PySide6.QtCore import QObject, QTimer, Signal

from app.state.observable import Observable, Switch
from ml_core.files import written_atomically
from ml_core.findings import InputError
from ml_core.models.result import DEFAULT_AUTISM_PRIOR
from ml_core.regions import AAL

FORMAT_VERSION = 1
RECENT_LIMIT = 10
SAVE_DELAY_MS = 500
PLOT_TITLES = {
    "series": "DMN time series",
    "motion": "Motion and DVARS",
    "carpet": "Carpet and head position",
    "scalogram": "Scalogram",
}

ThemeName = Literal["dark", "light"]
Check = Callable[[Any], bool]


def _is(kind: type) -> Check:
    return lambda stored: type(stored) is kind


def _list_of(check: Check) -> Check:
    return lambda stored: isinstance(stored, list) and all(map(check, stored))


def _are_regions(stored: Any) -> bool:
    return _list_of(lambda index: _is(int)(index) and 0 <= index < AAL.count)(stored) and bool(
        stored
    )


class Preferences(QObject):
    """Saved shortly after each change. With no `path`, nothing is read or written."""

    failed = Signal(str)

    def __init__(self, path: Path | None = None) -> None:
        super().__init__()
        self.theme = Observable[ThemeName]("dark")
        self.radiological = Switch(False)
        self.blind = Switch(False)  # hide model results and known diagnoses
        self.prior = Observable(DEFAULT_AUTISM_PRIOR)
        self.dmn_regions = Observable[tuple[int, ...]](AAL.default_mode)
        self.model_folders = Observable[tuple[str, ...]](())
        self.recent = Observable[tuple[str, ...]](())
        self.plots = Observable[tuple[str, ...]](("motion", "scalogram", "series"))  # those open
        self.splitter = Observable("")
        self.geometry = Observable("")
        self.docks = Observable("")
        self._fields: dict[str, tuple[Observable[Any], Check]] = {
            "theme": (self.theme, lambda stored: stored in ("dark", "light")),
            "radiological": (self.radiological, _is(bool)),
            "blind": (self.blind, _is(bool)),
            "prior": (self.prior, lambda stored: _is(float)(stored) and 0 < stored < 1),
            "dmn_regions": (self.dmn_regions, _are_regions),
            "model_folders": (self.model_folders, _list_of(_is(str))),
            "recent": (self.recent, _list_of(_is(str))),
            "plots": (self.plots, _list_of(_is(str))),
            "splitter": (self.splitter, _is(str)),
            "geometry": (self.geometry, _is(str)),
            "docks": (self.docks, _is(str)),
        }
        self._path = path
        self.problem = self._load(path) if path else ""  # why the saved settings were not used
        self._saving: Thread | None = None
        self._unsaved = QTimer(self, singleShot=True, interval=SAVE_DELAY_MS)
        self._unsaved.timeout.connect(self._save_in_background)
        for observable, _ in self._fields.values():
            observable.changed.connect(self._unsaved.start)

    def remember_opened(self, path: Path) -> None:
        newest = str(path.absolute())
        older = [other for other in self.recent.value if other != newest]
        self.recent.set((newest, *older)[:RECENT_LIMIT])

    def add_model(self, folder: Path) -> str:
        """Returns the name under which it runs."""
        name = str(folder.absolute())
        self.model_folders.set(tuple(dict.fromkeys((*self.model_folders.value, name))))
        return name

    def toggle_plot(self, name: str) -> None:
        self.plots.set(tuple(sorted({*self.plots.value} ^ {name})))

    def flush(self) -> None:
        if self._saving:
            self._saving.join()
        if self._unsaved.isActive():
            self._unsaved.stop()
            self._save()

    def _load(self, path: Path) -> str:
        try:
            stored = json.loads(path.read_bytes())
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

    def _save(self) -> None:
        if self._path is None:
            return
        stored = {key: observable.value for key, (observable, _) in self._fields.items()}
        try:
            with written_atomically(self._path, overwrite=True) as scratch:
                scratch.write_text(
                    json.dumps({"format_version": FORMAT_VERSION} | stored, indent=1)
                )
        except InputError as error:
            self.failed.emit(str(error))
