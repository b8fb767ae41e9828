"""What lies under the crosshair, in every layer."""

import math

from app.chrome.controls import ElidedLabel
from app.state.cursor import Point
from app.state.grid import Grid
from app.state.layers import Layer
from app.state.session import Session
from app.views.slices.labels import millimetres
from ml_core.values import Scan


class Readout(ElidedLabel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        for source in (
            session.cursor.position,
            session.cursor.volume,
            session.layers,
            session.series,
        ):
            source.changed.connect(self._read_out)

    def _read_out(self) -> None:
        self.setText(_readout(self._session))


def _readout(session: Session) -> str:
    stack, cursor = session.layers, session.cursor
    if not stack.shown:
        return ""
    layers, position = stack.as_drawn(stack.shown), stack.position
    parts = [_coordinates(position)]
    if stack.own_space:
        parts.append(f"MNI {_coordinates(cursor.position.value)}")
    if stack.in_mni:
        region = session.series.atlas.region_at(cursor.position.value)
        parts.append("no region" if region is None else session.series.atlas.titles[region])
    if voxel := _voxel_in_file(session, layers[0], position):
        parts.append("voxel " + " ".join(map(str, voxel)))
    for layer in (each for each in reversed(layers) if not each.image.is_template):
        parts.append(f"{layer.title}: {_value(layer, position, cursor.volume.value)}")
    quality = session.subject.quality if session.subject else None
    flags = quality.flags.items() if quality else ()
    if reasons := [reason for reason, flagged in flags if flagged[cursor.volume.value :][:1].any()]:
        parts.append(f"volume {cursor.volume.value + 1} is censored: {', '.join(reasons)}")
    return "   ·   ".join(parts)


def _coordinates(position: Point) -> str:
    places = (f"{axis} {millimetres(mm)}" for axis, mm in zip("xyz", position, strict=True))
    return "  ".join(places) + " mm"


def _voxel_in_file(session: Session, base: Layer, position: Point) -> list[int]:
    """The index that other programs give the voxel, where the lowest layer has a file's grid."""
    subject, image = session.subject, base.image
    own = image.scan if image.scan.name and not image.is_template else None
    scans: list[Scan | None] = [subject.scan, subject.original, own] if subject else []
    scan = next((s for s in scans if s and Grid.of(s.stored, s.affine) == image.grid), None)
    if scan is None or (voxel := image.grid.voxel_at(position)) is None:
        return []
    stored = scan.stored  # a negative stride is a reversed axis
    return [
        voxel[axis] if stored.strides[axis] > 0 else stored.shape[axis] - 1 - voxel[axis]
        for axis in scan.file_axes
    ]


def _value(layer: Layer, position: Point, volume: int) -> str:
    value = layer.image.value_at(position, volume)
    if value is None:
        return "outside"
    if not math.isfinite(value):
        return "none"
    if layer.classes:
        return layer.classes.get(round(value), "none")
    unit = "" if layer.image.by_label is None else layer.unit
    text = f"{value:.{3 if layer.unit or layer.from_results else 6}g}"
    return f"{'−' + text[1:] if value < 0 else text} {unit}".strip()
