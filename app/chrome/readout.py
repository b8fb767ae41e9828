"""What is under the crosshair, in words and numbers."""

import math

from app.chrome.controls import ElidedLabel
from app.state.session import Session
from app.state.shown import ShownImage, shown_image, shown_overlay, shown_series
from app.views.slices.labels import millimetres
from ml_core.regions import AAL


class Readout(ElidedLabel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        cursor, display = session.cursor, session.display
        for source in (
            *(cursor.position, cursor.volume, session.preferences.blind),
            *(display.overlay, display.stand_in, display.cleaned),
        ):
            source.changed.connect(self._read_out)
        session.subject_changed.connect(self._read_out)

    def _read_out(self) -> None:
        image = shown_image(self._session)
        self.setText("   ·   ".join(self._parts(image)) if image else "")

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
