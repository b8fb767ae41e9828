"""Asks for a user's atlas and its names."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFormLayout, QWidget

from app import theme
from app.dialogs.base import Dialog, PathField
from app.state.session import Session
from ml_core.findings import InputError, Level
from ml_core.progress import Progress
from ml_core.regions import Atlas

NOTE = (
    "A label image in MNI space. Its regions take AAL’s place in the outlines, series, scalograms "
    "and connectivity of a scan. The models go on reading AAL."
)


class AtlasDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, "Use another atlas")
        self._session = session
        beside = session.subject.inputs.path.parent if session.subject else Path()
        self.image = PathField("Label image", None, beside, folders=False)
        self.names = PathField("Table of names", None, beside, folders=False)
        form = QFormLayout()
        form.addRow("Label image", self.image)
        form.addRow("Names (optional)", self.names)
        self.body.addWidget(theme.plain_label(NOTE, wrap=True))
        self.body.addLayout(form)
        self.setMinimumWidth(520)
        self.image.setFocus()

    def apply(self) -> None:
        if (image := self.image.path) is None:
            raise InputError("Choose a label image.")
        task = partial(_read, image, self.names.path)
        self._session.jobs.start(f"Reading {image.name}", task, partial(_use, self._session))


def _read(image: Path, names: Path | None, progress: Progress) -> Atlas:
    from ml_core.io.atlas import read_atlas

    atlas = read_atlas(image, names)
    _ = atlas.centres  # here, and not on the first click
    return atlas


def _use(session: Session, atlas: Atlas) -> None:
    session.display.atlas.set(atlas)
    session.display.outlines.set("all")
    said = [each.message for each in atlas.findings if each.level is not Level.INFO]
    if session.series.atlas is not atlas:
        said.append("A regional series has no voxels to average: the atlas waits for a scan.")
    if said:
        session.messages.problem.emit(" ".join(said))
