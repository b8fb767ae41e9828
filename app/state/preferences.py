"""What is remembered between runs of the program."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Annotated, Any, Literal

from msgspec import Meta
from PySide6.QtCore import QObject, QTimer, Signal

from app.state.observable import Observable, Switch
from ml_core.files import make_private_folder
from ml_core.findings import InputError
from ml_core.formats import DamagedFile, Format, Json, NewerFormat, convert
from ml_core.locks import sole_writer
from ml_core.models.result import Result
from ml_core.pacs.inbox import DEFAULT_DAYS
from ml_core.pacs.server import Server
from ml_core.regions import AAL

RECENT_LIMIT = 10
SAVE_DELAY_MS = 500
PLOT_TITLES = {
    "series": "DMN time series",
    "mean": "DMN mean",
    "scalogram": "Scalogram",
    "motion": "Motion and DVARS",
    "carpet": "Carpet and head position",
    "cleaned_carpet": "Carpet after denoising",
    "spikes": "Spikes, slice by slice",
    "voxel": "The voxel’s time series",
    "spectrum": "The voxel’s power spectrum",
    "connectivity": "Connectivity before and after denoising",
}

ThemeName = Literal["dark", "light"]
WorkspaceName = Literal["review", "anatomy", "quality"]
_Share = Annotated[float, Meta(gt=0, lt=1)]
_Regions = Annotated[tuple[Annotated[int, Meta(ge=0, lt=AAL.count)], ...], Meta(min_length=1)]
_SETTINGS = Format("settings", Json)  # converted key by key, so that a bad value spoils no other


class Preferences(QObject):
    """The user's settings, saved shortly after each change and merged with other windows'.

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
        self.pacs = Observable[Server | None](None)
        self.inbox_days = Observable(DEFAULT_DAYS)  # for which fetched studies are kept
        kinds: dict[str, Any] = {
            "pacs": Server | None,
            "inbox_days": Annotated[int, Meta(ge=1)],
            "theme": ThemeName,
            "radiological": bool | None,
            "hide_identity": bool,
            "blind": bool,
            "priors": dict[str, _Share],
            "dmn_regions": _Regions,
            "model_folders": tuple[str, ...],
            "recent": tuple[str, ...],
            "plots": tuple[str, ...],
            "quality_plots": tuple[str, ...],
            "splitter": dict[str, str],
            "geometry": str,
            "docks": dict[str, str],
        }
        self._fields = {key: (getattr(self, key), kind) for key, kind in kinds.items()}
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
        """Return the result at the priors that this user has set."""
        return result.given(self.priors.value)

    def flush(self) -> None:
        if self._saving:
            self._saving.join()
        if self._unsaved.isActive():
            self._unsaved.stop()
            self._save()

    def _load(self, path: Path) -> str:
        try:
            stored = _SETTINGS.read(path)
        except FileNotFoundError:
            return ""
        except OSError as error:
            return self._leave_alone(f"{path} could not be read ({error.strerror})")
        except DamagedFile:
            return self._set_aside(path)
        except NewerFormat:
            return self._leave_alone(f"{path} was written by a newer boldscope")
        with suppress(OSError):  # earlier releases let other accounts read the recent paths
            path.chmod(0o600)
        valid = self._valid(stored)
        for key, value in valid.items():
            self._fields[key][0].set(value)
        self._in_step = self._values()
        return self._set_aside(path) if (stored.keys() & self._fields) - valid.keys() else ""

    def _valid(self, stored: Json) -> Json:
        valid = {}
        for key, (_, kind) in self._fields.items():
            with suppress(KeyError, ValueError):
                valid[key] = convert(stored[key], kind)
        return valid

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
        """Save on a thread, since syncing to a busy disk can take a quarter of a second."""
        if self._saving and self._saving.is_alive():
            self._unsaved.start()
        else:
            self._saving = Thread(target=self._save, name="settings")
            self._saving.start()

    def _values(self) -> dict[str, Any]:
        return {key: observable.value for key, (observable, _) in self._fields.items()}

    def _save(self) -> None:
        if self._path is None:
            return
        ours = self._values()
        try:
            make_private_folder(self._path.parent)
            with sole_writer(self._path):
                _SETTINGS.write(self._path, self._merged_with(self._path, ours), private=True)
        except InputError as error:
            self.failed.emit(str(error))
        except OSError as error:
            self.failed.emit(f"{self._path} could not be written: {error.strerror or error}.")
        else:
            self._in_step = ours

    def _merged_with(self, path: Path, ours: Json) -> Json:
        theirs = {}
        with suppress(FileNotFoundError, DamagedFile):
            theirs = self._valid(_SETTINGS.read(path))
        return ours | {
            key: _merge(key, self._in_step[key], ours[key], theirs[key]) for key in theirs
        }


def _merge(key: str, before: Any, ours: Any, theirs: Any) -> Any:
    """Return the other window's value, with what this one has changed since `before`."""
    if isinstance(ours, Mapping) and ours:
        return {**theirs, **{name: new for name, new in ours.items() if new != before.get(name)}}
    if key in ("recent", "model_folders") and ours:
        added = [each for each in ours if each not in before]
        kept = [each for each in theirs if each in ours or each not in before]
        return list(dict.fromkeys((*added, *kept)))[: RECENT_LIMIT if key == "recent" else None]
    return theirs if ours == before else ours
