"""The status bar: what is under the crosshair, and the progress of work."""

import math
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QProgressBar, QStatusBar, QWidget

from app.chrome.controls import ElidedLabel, push_button
from app.state.session import Session
from app.state.shown import ShownImage, shown_image, shown_overlay, shown_series
from app.views.slices.labels import millimetres
from app.widgets import with_accessible_name
from ml_core.regions import AAL

SAVED_MS = 8000


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__(sizeGripEnabled=False)
        self._session = session
        self.readout, self.work = ElidedLabel(), ElidedLabel("muted")
        self.saved = ElidedLabel("good")
        self.saved.hide()
        self._saved_shown = QTimer(self, singleShot=True, interval=SAVED_MS)
        self._saved_shown.timeout.connect(self.saved.hide)
        for label in (self.work, self.saved):
            label.setMaximumWidth(380)
        self.progress = with_accessible_name(QProgressBar(textVisible=False), "Progress")
        self.progress.setFixedSize(140, 8)
        self.cancel = push_button("Cancel", session.cancel)
        self.cancel.setToolTip("Stop the running work (Esc)")
        self.cancel.setFixedHeight(self.fontMetrics().height() + 8)
        self.setFixedHeight(self.cancel.height() + 6)
        self.setContentsMargins(6, 0, 4, 0)
        self.addWidget(_Unmanaged(self.readout), 1)
        for widget in (self.saved, self.work, self.progress, self.cancel):
            self.addPermanentWidget(widget)
        cursor, display = session.cursor, session.display
        for source in (
            *(cursor.position, cursor.volume, session.preferences.blind),
            *(display.overlay, display.stand_in, display.cleaned),
        ):
            source.changed.connect(self._read_out)
        session.subject_changed.connect(self._read_out)
        session.jobs.changed.connect(self._show_work)
        session.saved.connect(self._show_saved)
        self._show_work()

    def _show_saved(self, path: Path) -> None:
        self.saved.setText(f"✓ Saved {path.name}")
        self.saved.show()
        self._saved_shown.start()

    def _show_work(self) -> None:
        jobs = self._session.jobs.shown
        for widget in (self.work, self.progress, self.cancel):
            widget.setVisible(bool(jobs))
        if jobs:
            self.work.setText(jobs[-1].message)
            self.progress.setValue(round(100 * jobs[-1].fraction))

    def _read_out(self) -> None:
        image = shown_image(self._session)
        self.readout.setText("   ·   ".join(self._parts(image)) if image else "")

    def _parts(self, image: ShownImage) -> list[str]:
        position, volume = self._session.cursor.position.value, self._session.cursor.volume.value
        parts = [
            "  ".join(f"{a} {millimetres(mm)}" for a, mm in zip("xyz", position, strict=True))
            + " mm"
        ]
        if (voxel := image.grid.voxel_at(position)) is None:
            return [*parts, "outside the image"]
        region, series = image.region_at(position), shown_series(self._session)
        if not image.painted:
            parts.append("voxel " + " ".join(map(str, _as_in_file(image, voxel))))
            parts.append(f"value {_value(image.value_at(voxel, volume))}")
        elif series is not None and region is not None and volume < len(series.values):
            parts.append(f"value {_value(series.values[volume, region])}")
        overlay = shown_overlay(self._session)
        if overlay is not None and (there := overlay.grid.voxel_at(position)):
            value = overlay.values[there]
            meaning = overlay.classes.get(value, "none") if overlay.classes else _value(value, 3)
            parts.append(f"{overlay.name}: {meaning}")
        if image.in_mni:
            parts.append("no AAL region" if region is None else AAL.names[region])
        return parts


class _Unmanaged(QWidget):
    """Keeps a label out of the layouts, which would all be worked out again for each new text."""

    def __init__(self, label: QWidget) -> None:
        super().__init__()
        self._label = label
        label.setParent(self)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._label.setFixedSize(self.size())


def _as_in_file(image: ShownImage, voxel: tuple[int, int, int]) -> list[int]:
    """The index that other programs give this voxel. A negative stride is a reversed axis."""
    stored = image.scan.stored
    return [
        voxel[axis] if stored.strides[axis] > 0 else stored.shape[axis] - 1 - voxel[axis]
        for axis in image.scan.file_axes
    ]


def _value(value: float, digits: int = 6) -> str:
    return (
        f"{value:.{digits}g}".replace("-", "−", 1 if value < 0 else 0)
        if math.isfinite(value)
        else "missing"
    )
