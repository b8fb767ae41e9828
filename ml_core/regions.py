"""An atlas as a value, and the AAL atlas that the shipped models read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ml_core.arrays import Array, Floats
from ml_core.files import RESOURCES
from ml_core.findings import Finding
from ml_core.grids import sample_nearest, shipped_image


@dataclass(frozen=True, eq=False)
class Atlas:
    """Regions in MNI space. A region's index is its column in a series, and its label less one.

    Attributes
    ----------
    names, titles : tuple of str
        As files spell them, and as people read them.
    image : callable
        Gives the labels and their affine, read on first use.
    pairs : tuple of (int, int)
        Left and right regions.
    """

    name: str
    names: tuple[str, ...]
    titles: tuple[str, ...]
    image: Callable[[], tuple[Array, Floats]]
    pairs: tuple[tuple[int, int], ...] = ()
    default_mode: tuple[int, ...] = ()
    file_labels: tuple[int, ...] = ()  # each region's number in a user's file, which may have gaps
    findings: tuple[Finding, ...] = ()

    def __repr__(self) -> str:
        return f"Atlas({self.name!r}, {self.count} regions)"

    @property
    def count(self) -> int:
        return len(self.names)

    def labels_on(self, shape: tuple[int, ...], affine: Floats) -> Array:
        """Each voxel's label on this grid; 0 outside every region."""
        return sample_nearest(*self.image(), shape, affine)

    def region_at(self, mm: Floats | tuple[float, float, float]) -> int | None:
        """The index of the region at these MNI coordinates."""
        point = np.eye(4)
        point[:3, 3] = mm
        label = int(self.labels_on((1, 1, 1), point).item())
        return label - 1 if label else None

    @cached_property
    def centres(self) -> Floats:
        """For each region, the point inside it that lies nearest to its centre of mass."""
        template, affine = shipped_image("template", "t1")
        points = self._points(self.labels_on(template.shape, affine), affine)
        if not all(map(len, points)):  # a nucleus can be smaller than the template's voxels
            points = self._points(*self.image())
        return np.array(
            [mm[np.linalg.norm(mm - mm.mean(axis=0), axis=1).argmin()] for mm in points]
        )

    @cached_property
    def volumes_mm3(self) -> Floats:
        labels, affine = self.image()
        flat = labels.ravel("K")
        voxels = np.bincount(flat[flat > 0], minlength=self.count + 1)[1:]
        return np.asarray(voxels * abs(np.linalg.det(affine)))

    def _points(self, labels: Array, affine: Floats) -> list[Floats]:
        voxels = np.argwhere(labels)
        numbers = labels[tuple(voxels.T)]
        mm = voxels @ affine[:3, :3].T + affine[:3, 3]
        return [mm[numbers == index + 1] for index in range(self.count)]


_ROWS = [
    line.split("\t")
    for line in (RESOURCES / "atlas" / "aal_regions.tsv").read_text("utf-8").splitlines()
]
REGION_NAMES = tuple(name for _, name, _, _ in _ROWS)
AAL_CODES = tuple(int(code) for _, _, code, _ in _ROWS)  # the labels of SPM's release
CEREBRAL_REGIONS = tuple(range(90))
PCC_MM = (0.0, -50.0, 30.0)  # the posterior cingulate, seed of the default mode network
_DEFAULT_MODE_LABELS = (*range(23, 27), *range(31, 41), 61, 62, *range(65, 69), 85, 86)

AAL = Atlas(
    "AAL",
    REGION_NAMES,
    titles=tuple(title for *_, title in _ROWS),
    image=partial(shipped_image, "atlas", "aal"),
    pairs=tuple((index, index + 1) for index, name in enumerate(REGION_NAMES) if name[-2:] == "_L"),
    default_mode=tuple(label - 1 for label in _DEFAULT_MODE_LABELS),
)
