"""Writes one run's derivatives into a folder, and last the record of them."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import nibabel as nib
import numpy as np
from isal import igzip

from ml_core.arrays import Array, Floats
from ml_core.files import file_digest
from ml_core.findings import Finding
from ml_core.preprocess.images import RAS_TO_LPS, Image
from ml_core.preprocess.naming import Names
from ml_core.values import Scan, Space

Sidecar = Mapping[str, object]

# Files are compared by their bytes. At levels 1 and 2, isal packs the same data differently about
# once in ten thousand times, depending on where it lies in memory.
_GZIP_LEVEL = 3


@dataclass
class Writer:
    folder: Path  # the dataset's root
    names: Names
    findings: list[Finding] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)  # a sentence for each step that was taken
    _outputs: dict[str, PurePosixPath] = field(default_factory=dict)  # by role
    _steps: dict[str, dict[str, str]] = field(default_factory=dict)

    def func(self, ending: str) -> PurePosixPath:
        return self.names.of_run("func", ending)

    def image(
        self, role: str, name: PurePosixPath, image: Image, sidecar: Sidecar | None = None
    ) -> None:
        voxels = image.voxels.astype(np.uint8 if image.voxels.dtype == bool else np.float32)
        header = _header(voxels.shape, voxels.dtype, image.affine)
        self._nifti(role, name, header, [voxels], sidecar)

    def run(
        self, role: str, name: PurePosixPath, like: Scan, volumes: Iterable[Array], sidecar: Sidecar
    ) -> None:
        """`volumes` have the number, type and scale of those that `like` stores."""
        header = _header(like.stored.shape, like.stored.dtype.newbyteorder("="), like.affine)
        header.set_slope_inter(like.slope, like.intercept)
        header["pixdim"][4] = like.tr or 0
        self._nifti(role, name, header, volumes, sidecar)

    def step(self, name: str, title: str, space: Space, before: Image, after: Image) -> None:
        self._steps[name] = {"title": title, "space": space}
        for when, image in (("Before", before), ("After", after)):
            ending = f"desc-{name.replace('_', '')}{when}_boldref.nii.gz"
            self.image(f"{name}_{when.lower()}", self.names.of_run("figures", ending), image)

    def matrices(self, role: str, name: PurePosixPath, matrices: Iterable[Floats]) -> None:
        """As ITK's text. Each takes a point of the `to` image to its place in the `from` image."""
        flip = np.diag([*RAS_TO_LPS, 1])
        lines = ["#Insight Transform File V1.0"]
        for number, matrix in enumerate(flip @ matrix @ flip for matrix in matrices):
            values = " ".join(f"{value:.9g}" for value in (*matrix[:3, :3].flat, *matrix[:3, 3]))
            lines += [f"#Transform {number}", "Transform: AffineTransform_double_3_3"]
            lines += [f"Parameters: {values}", "FixedParameters: 0 0 0"]
        self.text(role, name, "\n".join(lines))

    def displacement(self, role: str, name: PurePosixPath, grid: Image, points: Floats) -> None:
        """As ITK's field. `points` is where each voxel of the `to` image, `grid`, comes from."""
        shifts: Floats = np.moveaxis(points - grid.points(), 0, -1) * RAS_TO_LPS
        # To 1/128 mm, whose empty bits pack well.
        shifts = (np.round(shifts * 128) / 128).astype(np.float32)[:, :, :, None]
        header = _header(shifts.shape, shifts.dtype, grid.affine)
        header.set_intent("vector")
        self._nifti(role, name, header, [shifts], None)

    def table(
        self, role: str, name: PurePosixPath, columns: Mapping[str, Floats], sidecar: Sidecar
    ) -> None:
        rows = np.column_stack(list(columns.values())).tolist()
        lines = ("\t".join(f"{value:.8g}" for value in row).replace("nan", "n/a") for row in rows)
        self.text(role, name, "\n".join(["\t".join(columns), *lines]))
        self._sidecar(role, name, sidecar)

    def text(self, role: str, name: PurePosixPath, text: str) -> None:
        self._path(role, name).write_text(text + "\n", "utf-8", newline="\n")

    def record(self, facts: Mapping[str, object]) -> None:
        """Its paths start from the folder that it lies in."""
        record = self.folder / self.names.record
        paths = {
            role: Path(os.path.relpath(self.folder / name, record.parent)).as_posix()
            for role, name in sorted(self._outputs.items())
        }
        content = {
            **facts,
            "findings": [asdict(finding) for finding in self.findings],
            "steps": self._steps,
            "outputs": paths,
            "sha256": {path: file_digest(record.parent / path) for path in paths.values()},
        }
        write_json(record, content)

    def _nifti(
        self,
        role: str,
        name: PurePosixPath,
        header: nib.Nifti1Header,
        volumes: Iterable[Array],
        sidecar: Sidecar | None,
    ) -> None:
        """A volume at a time through isal, several times faster than nibabel's own writer."""
        with self._path(role, name).open("wb") as plain:
            packer: BinaryIO = igzip.IGzipFile("", "wb", _GZIP_LEVEL, plain, mtime=0)  # type: ignore[no-untyped-call, assignment]
            with packer as file:
                header.write_to(file)
                for volume in volumes:
                    file.write(np.ascontiguousarray(volume.T, header.get_data_dtype()).data)
        if sidecar is not None:
            self._sidecar(role, name, sidecar)

    def _sidecar(self, role: str, name: PurePosixPath, content: Sidecar) -> None:
        beside = name.with_name(f"{name.name.partition('.')[0]}.json")
        write_json(self._path(f"{role}_sidecar", beside), content)

    def _path(self, role: str, name: PurePosixPath) -> Path:
        self._outputs[role] = name
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / name


def write_json(path: Path, content: Mapping[str, object]) -> None:
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", "utf-8", newline="\n")


def _header(
    shape: tuple[int, ...], dtype: np.dtype[np.generic], affine: Floats
) -> nib.Nifti1Header:
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_dtype(dtype)
    header.set_qform(affine, "aligned")
    header.set_sform(affine, "aligned")
    header.set_xyzt_units("mm", "sec")
    return header
