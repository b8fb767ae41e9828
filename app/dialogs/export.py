"""Saves a view's picture as PNG, or its numbers as TSV."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QFileDialog, QWidget

from app import theme
from app.state.session import Session
from app.views.base import Columns, View
from app.views.drawing import Align
from ml_core.files import refuse_input, written_atomically
from ml_core.findings import InputError
from ml_core.progress import Progress

CAPTION_HEIGHT = 20


def exportable_views(window: QWidget) -> list[View]:
    """The visible views, but for those that are a part of another's plot."""
    views = [
        view
        for view in window.findChildren(View)
        if view.isVisible() and not isinstance(view.parentWidget(), View)
    ]
    return sorted(views, key=lambda view: view.title)


def export_picture(view: View) -> None:
    image = _captioned(view)
    if target := _ask_where(view, ".png"):
        view.session.save("Exporting", target[0], partial(_save, image, *target))


def export_numbers(view: View) -> None:
    view.refresh()
    if not (columns := view.numbers()):
        view.session.problem.emit(f"{view.title} shows no numbers yet.")
    elif target := _ask_where(view, ".tsv"):
        view.session.save("Exporting", target[0], partial(_write, columns, *target))


def write_picture(image: QImage, path: Path, *, overwrite: bool) -> None:
    with written_atomically(path, overwrite=overwrite) as scratch:
        scratch.touch()  # says why, where Qt would only fail
        if not image.save(str(scratch)):
            raise InputError(f"{path} could not be written as a picture: is the disk full?")


def proposed_name(whose: str, what: str, suffix: str) -> str:
    return re.sub(r"[^\w-]+", "-", f"{whose}_{what}").strip("_-") + suffix


def may_write(session: Session, path: Path, inputs: Iterable[Path]) -> bool:
    """Tells the person if not."""
    try:
        refuse_input(path, inputs)
    except InputError as error:
        session.problem.emit(str(error))
        return False
    return True


def _ask_where(view: View, suffix: str) -> tuple[Path, bool] | None:
    """The path, and whether the dialog has had the person agree to replace it."""
    subject = view.session.subject
    name = proposed_name(subject.name if subject else "", view.title.lower(), suffix)
    kinds = f"{suffix[1:].upper()} (*{suffix})"
    chosen, _ = QFileDialog.getSaveFileName(view, "Export", name, kinds)
    if not chosen:
        return None
    is_whole = chosen.lower().endswith(suffix)
    path = Path(chosen if is_whole else chosen + suffix)
    if subject and not may_write(view.session, path, subject.inputs.files):
        return None
    return path, is_whole


def _captioned(view: View) -> QImage:
    """The caption names no one, so that the picture can be shared."""
    shot, subject = view.picture(), view.session.subject
    ratio = shot.devicePixelRatio()
    image = QImage(
        shot.width(), shot.height() + round(CAPTION_HEIGHT * ratio), QImage.Format.Format_RGB32
    )
    image.setDevicePixelRatio(ratio)
    image.fill(QColor(theme.colours().surface))
    caption = view.title + (" · SYNTHETIC subject" if subject and subject.synthetic else "")
    with QPainter(image) as painter:
        painter.drawPixmap(0, CAPTION_HEIGHT, shot)
        painter.setPen(QColor(theme.colours().text))
        painter.drawText(6, 0, view.width(), CAPTION_HEIGHT, Align.AlignVCenter, caption)
    return image


def _save(image: QImage, path: Path, overwrite: bool, progress: Progress) -> None:
    write_picture(image, path, overwrite=overwrite)


def _write(columns: Columns, path: Path, overwrite: bool, progress: Progress) -> None:
    import pandas as pd

    from ml_core.io.tables.frames import write_table

    write_table(pd.DataFrame(columns), path, overwrite=overwrite)
