"""What the calling process hands to the one that does the work."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ml_core.arrays import Floats
from ml_core.preprocess.history import History
from ml_core.preprocess.settings import Settings
from ml_core.progress import Progress
from ml_core.values import Confounds, Scan

_RUN_FILE = "run.raw"


@dataclass(frozen=True, eq=False)
class Request:
    """The voxels travel by file: pickling a whole run would hold the caller's GIL."""

    folder: Path  # holds the voxels, and receives the derivatives
    stem: str
    key: str
    first: Scan  # the run's description, with its first volume alone
    history: History
    t1: Path | None
    confounds: Confounds | None
    settings: Settings

    def store_run(self, scan: Scan, progress: Progress) -> None:
        with (self.folder / _RUN_FILE).open("wb") as file:
            for index in progress.each(range(scan.volume_count), "Starting"):
                file.write(np.ascontiguousarray(scan.volume(index)).data)

    def load_run(self) -> Floats:
        """Time first. A missing value takes its voxel's mean, or zero if it has none."""
        path = self.folder / _RUN_FILE
        run = np.fromfile(path, np.float32).reshape(-1, *self.first.grid_shape)
        path.unlink()
        for plane in np.moveaxis(run, 1, 0):
            if (missing := np.isnan(plane)).any():
                mean = np.nansum(plane, axis=0) / np.maximum((~missing).sum(axis=0), 1)
                np.copyto(plane, mean, where=missing)
        return run
