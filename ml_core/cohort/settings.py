"""How a study's runs are taken to matrices. It is set once, and kept with the study."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path

from ml_core.cohort.storage import StudyFile, study_folder
from ml_core.files import file_digest
from ml_core.formats import Format
from ml_core.io.access import reading
from ml_core.preprocess.settings import Settings
from ml_core.regions import AAL, Atlas
from ml_core.signals.cleaning import MODELS_STRATEGY, Strategy


@dataclass(frozen=True)
class StudySettings:
    preprocessing: Settings = field(default_factory=Settings)  # with the slice order
    atlas: Path | None = None  # None is AAL
    names: Path | None = None
    strategy: Strategy = MODELS_STRATEGY  # with the band and the censoring threshold

    def read_atlas(self) -> Atlas:
        from ml_core.io.atlas import read_atlas

        return read_atlas(self.atlas, self.names) if self.atlas else AAL

    def atlas_digest(self) -> str:
        """Return a text that changes with the atlas's files, but not with their folder."""
        digests = []
        for file in filter(None, (self.atlas, self.names)):
            with reading(file):
                digests += [file.name, file_digest(file)]
        return " ".join(digests)

    def denoising_key(self) -> str:
        """Return a digest of the atlas and the strategy, which is empty for the defaults."""
        if self.atlas is None and self.strategy == MODELS_STRATEGY:
            return ""
        return hashlib.sha256(f"{self.strategy} {self.atlas_digest()}".encode()).hexdigest()[:16]


SETTINGS = Format("study settings", StudySettings)


def read_settings(study: Path) -> StudySettings:
    """Return the study's settings, or the defaults if it has none."""
    stored, folder = (
        StudyFile(SETTINGS, study).read() or StudySettings(),
        study_folder(study).absolute(),
    )
    atlas, names = (path and folder / path for path in (stored.atlas, stored.names))
    return replace(stored, atlas=atlas, names=names)


def write_settings(study: Path, settings: StudySettings) -> str:
    """Save them. Returns a sentence if that could be done only for this user."""
    folder = study_folder(study).absolute()

    def portable(path: Path) -> Path:
        """An atlas inside the study moves with it."""
        path = path.absolute()
        return path.relative_to(folder) if path.is_relative_to(folder) else path

    atlas, names = (path and portable(path) for path in (settings.atlas, settings.names))
    return StudyFile(SETTINGS, study).write(replace(settings, atlas=atlas, names=names))
