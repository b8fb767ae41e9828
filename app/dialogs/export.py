"""Saves a view as a figure or as its numbers, and a layer as NIfTI."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QFileDialog, QFormLayout, QWidget

from app import theme
from app.dialogs.base import Dialog, number_field, number_in
from app.state.layers import Image, Layer
from app.state.session import Session
from app.views.base import Columns, View
from app.views.drawing import Align
from ml_core.files import refuse_input, written_atomically
from ml_core.findings import BoldscopeError, InputError
from ml_core.progress import Progress

CAPTION_HEIGHT = 20
SCREEN_DPI, PRINT_DPI, MM_AN_INCH = 96, 300, 25.4
MOST_PIXELS = 100_000_000
Target = tuple[Path, bool]  # and whether the person has agreed to replace it


class FigureDialog(Dialog):
    """Type keeps its size in points, whatever the figure's size and resolution."""

    def __init__(self, view: View) -> None:
        super().__init__(view.window(), f"Export “{view.title}”")
        self._view = view
        width, height = (
            round(pixels / SCREEN_DPI * MM_AN_INCH)
            for pixels in (view.width(), view.height() + CAPTION_HEIGHT)
        )
        self.sizes = [
            number_field("Width (mm)", max(60, width)),
            number_field("Height (mm)", max(25, height)),
            number_field("Resolution (dpi)", PRINT_DPI),
        ]
        form = QFormLayout()
        for field in self.sizes:
            form.addRow(field.accessibleName(), field)
        self.body.addLayout(form)
        self.sizes[0].setFocus()
        view.session.subject_changed.connect(self.reject)

    def apply(self) -> None:
        limits = (60, 2000), (25, 2000), (50, 1200)
        width, height, dpi = (
            number_in(field, *ends) for field, ends in zip(self.sizes, limits, strict=True)
        )
        if not (width and height and dpi):
            raise InputError("Fill in every field.")
        if width * height * (dpi / MM_AN_INCH) ** 2 > MOST_PIXELS:
            raise InputError("That is over 100 megapixels: choose a smaller size or resolution.")
        image, session = figure_of(self._view, width, height, dpi), self._view.session
        self.hide()
        if target := _ask_where(self._view, session, self._view.title, (".png",)):
            session.save("Exporting", target[0], partial(_save, image, target))


def exportable_views(window: QWidget) -> list[View]:
    """The visible views, but for those that are a part of another's plot."""
    views = [
        view
        for view in window.findChildren(View)
        if view.isVisible() and not isinstance(view.parentWidget(), View)
    ]
    return sorted(views, key=lambda view: view.title)


def export_picture(view: View) -> None:
    FigureDialog(view).open()


def export_numbers(view: View) -> None:
    view.refresh()
    if not (columns := view.numbers()):
        view.session.messages.problem.emit(f"{view.title} shows no numbers yet.")
    elif target := _ask_where(view, view.session, view.title, (".tsv",)):
        view.session.save("Exporting", target[0], partial(_write, columns, target))


def export_layer(parent: QWidget, session: Session, layer: Layer) -> None:
    """Its values before any threshold; of a series, the volume on show."""
    volume = session.cursor.volume.value
    if not layer.image.scan.sides_known:
        session.messages.problem.emit(
            "NIfTI would state which side is left: say that first, in Details."
        )
    elif target := _ask_where(parent, session, layer.id, (".nii.gz", ".nii")):
        session.save("Exporting", target[0], partial(_write_nifti, layer.image, volume, target))


def figure_of(view: View, width_mm: float, height_mm: float, dpi: float) -> QImage:
    """Under a caption that names no one, so that it can be shared."""
    scale, subject = dpi / SCREEN_DPI, view.session.subject
    pixels = QSize(*(round(mm / MM_AN_INCH * dpi) for mm in (width_mm, height_mm)))
    size = pixels / scale - QSize(0, CAPTION_HEIGHT)
    image = QImage(pixels, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(scale)
    image.fill(QColor(theme.colours().surface))
    caption = view.title + (" · SYNTHETIC subject" if subject and subject.synthetic else "")
    drawn = view.figure(size, scale)
    with QPainter(image) as painter:
        painter.drawImage(QRectF(0, CAPTION_HEIGHT, size.width(), size.height()), drawn)
        painter.setPen(QColor(theme.colours().text))
        painter.drawText(6, 0, size.width(), CAPTION_HEIGHT, Align.AlignVCenter, caption)
    image.setDevicePixelRatio(1)
    image.setDotsPerMeterX(round(dpi / MM_AN_INCH * 1000))
    image.setDotsPerMeterY(image.dotsPerMeterX())
    return image


def write_picture(image: QImage, path: Path, *, overwrite: bool) -> None:
    with written_atomically(path, overwrite=overwrite) as scratch:
        scratch.touch()  # says why, where Qt would only fail
        if not image.save(str(scratch)):
            raise InputError(f"{path} could not be written as a picture: is the disk full?")


def proposed_name(whose: str, what: str, suffix: str) -> str:
    return re.sub(r"[^\w-]+", "-", f"{whose}_{what}").strip("_-") + suffix


def ask_where(parent: QWidget, title: str, name: str) -> Path | None:
    """Ask for a file to write. The dialog asks before replacing one, with its suffix added."""
    suffix = Path(name).suffix
    dialog = QFileDialog(parent, title, name, f"{suffix[1:].upper()} (*{suffix})")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)
    chosen = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return chosen


def may_write(session: Session, path: Path, inputs: Iterable[Path]) -> bool:
    """Say whether the path is none of the inputs, and tell the user if it is one."""
    try:
        refuse_input(path, inputs)
    except BoldscopeError as error:
        session.messages.problem.emit(str(error))
        return False
    return True


def _ask_where(
    parent: QWidget, session: Session, what: str, suffixes: tuple[str, ...]
) -> Target | None:
    subject = session.subject
    # A patient's folder is often named after them, and an export is made to be passed on.
    is_patient = subject and (subject.identity.name or subject.dicom_study)
    is_nameless = is_patient or session.preferences.hide_identity.value
    whose = subject.name if subject and not is_nameless else ""
    name = proposed_name(whose, what.lower(), suffixes[0])
    kinds = f"{suffixes[0][1:].upper()} ({' '.join('*' + each for each in suffixes)})"
    chosen, _ = QFileDialog.getSaveFileName(parent, "Export", name, kinds)
    if not chosen:
        return None
    is_whole = chosen.lower().endswith(suffixes)
    path = Path(chosen if is_whole else chosen + suffixes[0])
    added = [layer.path for layer in session.layers.entries if layer.path]
    if subject and not may_write(session, path, [*subject.inputs.files, *added]):
        return None
    return path, is_whole


def _save(image: QImage, target: Target, progress: Progress) -> None:
    write_picture(image, target[0], overwrite=target[1])


def _write(columns: Columns, target: Target, progress: Progress) -> None:
    import pandas as pd

    from ml_core.io.tables.frames import write_table

    write_table(pd.DataFrame(columns), target[0], overwrite=target[1])


def _write_nifti(image: Image, volume: int, target: Target, progress: Progress) -> None:
    import nibabel as nib

    nifti = nib.Nifti1Image(np.asarray(image.volume(volume)), image.scan.affine)
    nifti.set_sform(image.scan.affine, "mni" if image.in_mni else "scanner")
    nifti.header.set_xyzt_units("mm")
    with written_atomically(target[0], overwrite=target[1]) as scratch:
        nifti.to_filename(scratch)
