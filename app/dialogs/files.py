"""Choosing what to open."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from app.state import tasks
from app.state.opener import Opener
from app.state.session import Session
from ml_core.findings import BoldscopeError
from ml_core.models.registry import read_manifest

KINDS = (
    "All files (*);;"
    "Scans (*.nii *.gz *.bz2 *.hdr *.img *.mgz *.mgh *.HEAD *.PAR *.mnc *.dcm);;"
    "Regional series and tables (*.1D *.npy *.mat *.tsv *.csv *.txt *.xlsx *.stats)"
)


def open_files(parent: QWidget, opener: Opener) -> None:
    opener.open_paths(QFileDialog.getOpenFileNames(parent, "Open", opener.last_folder, KINDS)[0])


def open_folder(parent: QWidget, opener: Opener) -> None:
    title = "Open DICOM, numbered volumes, FreeSurfer output or a study"
    if chosen := QFileDialog.getExistingDirectory(parent, title, opener.last_folder):
        opener.open_paths([chosen])


def add_model(parent: QWidget, session: Session) -> None:
    if not (chosen := QFileDialog.getExistingDirectory(parent, "Folder of a trained model")):
        return
    try:
        read_manifest(Path(chosen))
    except BoldscopeError as error:
        session.messages.report(error)
    else:
        session.preferences.add_model(Path(chosen))


def supply_densenet(parent: QWidget, session: Session) -> None:
    def start_next(_: None) -> None:
        session.run_models(["pft"])

    if chosen := QFileDialog.getExistingDirectory(parent, "Folder with DenseNet’s weights"):
        task = partial(tasks.install_densenet, Path(chosen))
        session.jobs.start("Reading DenseNet’s weights", task, start_next)
