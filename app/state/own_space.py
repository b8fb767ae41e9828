"""Draws layers that lie in MNI space on the person's own T1, through the normalisation's warp."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from app.state.cursor import Point
from app.state.grid import NEAREST, Grid, transformed
from app.state.layers import Image, Layer
from ml_core.arrays import Array, Floats, Mask
from ml_core.findings import MachineError

OWN_T1_TITLE = "this person’s T1"


class Displacement:
    """One of preprocessing's ITK fields: for each voxel, the shift to the other space."""

    def __init__(self, path: Path) -> None:
        import nibabel as nib

        from ml_core.preprocess.images import RAS_TO_LPS

        try:
            field = nib.Nifti1Image.from_filename(path)
            self.shifts = np.asarray(field.dataobj, np.float32)[:, :, :, 0] * RAS_TO_LPS
        except OSError as error:
            raise MachineError("The warp to the T1 can no longer be read.") from error
        self.grid = Grid.of(self.shifts, field.affine)

    def moved(self, mm: Point | Floats) -> Point:
        """Where a point lies in the other space. Beyond the field, its edge's shift is used."""
        from scipy import ndimage

        at = transformed(self.grid.inverse, mm)[:, None]
        x, y, z = (
            float(start + ndimage.map_coordinates(shifts, at, order=1, mode="nearest")[0])
            for start, shifts in zip(mm, np.moveaxis(self.shifts, -1, 0), strict=True)
        )
        return x, y, z

    def moved_voxels(self) -> Floats:
        """Where each voxel of the field lies in the other space."""
        voxels = np.moveaxis(np.indices(self.grid.shape, np.float32), 0, -1)
        return np.asarray(transformed(self.grid.affine, voxels) + self.shifts, np.float32)


class OwnSpace:
    """The T1 as it was scanned, and the way between its millimetres and MNI's. Slow to make."""

    def __init__(self, t1: Image, to_mni: Displacement, from_mni: Displacement) -> None:
        self._t1, self._grid = t1, to_mni.grid
        self.to_mni, self.from_mni = to_mni.moved, from_mni.moved
        self._in_mni = to_mni.moved_voxels()
        self._lookups: dict[Grid, tuple[tuple[Array, ...], Mask]] = {}
        self._images = WeakKeyDictionary[Image, Image]()
        self._layers = WeakKeyDictionary[Layer, Layer]()
        _ = t1.natural_levels, t1.frame()

    def layers(self, in_mni: Sequence[Layer]) -> list[Layer]:
        """The same layers in this space. The lowest is the normalised T1, and becomes the T1."""
        for layer in in_mni:
            if layer not in self._layers:
                is_base = layer is in_mni[0]
                self._layers[layer] = self._as_t1(layer) if is_base else self._warped(layer)
        return [self._layers[layer] for layer in in_mni]

    def lookup(self, grid: Grid) -> tuple[tuple[Array, ...], Mask]:
        """The voxels of this space that lie within an MNI grid, and their nearest voxels there."""
        if grid not in self._lookups:
            voxels = np.floor(transformed(grid.inverse, self._in_mni) + NEAREST).astype(np.int16)
            inside = ((voxels >= 0) & (voxels < grid.shape)).all(axis=-1)
            self._lookups[grid] = tuple(voxels[inside].T), inside
        return self._lookups[grid]

    def _as_t1(self, normalised: Layer) -> Layer:
        """Contrast that the user set on the normalised T1 carries over in proportion."""
        gain = self._t1.natural_levels[1] / normalised.image.natural_levels[1]
        low, high = (gain * level for level in normalised.shown_levels)
        return replace(normalised, title=OWN_T1_TITLE, image=self._t1, levels=(low, high))

    def _warped(self, layer: Layer) -> Layer:
        image = layer.image
        if image not in self._images:
            voxels, inside = self.lookup(image.grid)
            stored = image.scan.stored[..., 0]
            outside = np.nan if stored.dtype.kind == "f" else 0
            values = np.full(self._grid.shape, outside, stored.dtype)
            values[inside] = stored[voxels]
            scan = replace(image.scan, name="", stored=values[..., None], affine=self._grid.affine)
            self._images[image] = replace(image, scan=scan, space="native")
        seed = layer.seed and self.from_mni(layer.seed)
        return replace(layer, image=self._images[image], levels=layer.shown_levels, seed=seed)


def can_warp(layers: Sequence[Layer]) -> bool:
    """Whether these are all maps or outlines of one volume, and no picture of the anatomy."""
    return all(
        each.image.scan.volume_count == 1 and each.image.less is None and not each.is_anatomical
        for each in layers
    )
