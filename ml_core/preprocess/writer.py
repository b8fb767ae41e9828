"""Writes one run's derivatives into a folder, and last the record of them."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import BinaryIO

import nibabel as nib
import numpy as np
from isal import igzip

from ml_core.arrays import Array, Floats
from ml_core.findings import Finding
from ml_core.preprocess.derivatives import CONFOUNDS_SUFFIX, RECORD_SUFFIX, file_digest
from ml_core.preprocess.images import Image
from ml_core.progress import SILENT, Progress
from ml_core.values import Space


@dataclass
class Writer:
    folder: Path
    stem: str
    space: Space = "unknown"  # of the images of the steps from here on
    findings: list[Finding] = field(default_factory=list)
    _outputs: dict[str, str] = field(default_factory=dict)  # file names by role
    _steps: dict[str, dict[str, str]] = field(default_factory=dict)

    def image(self, role: str, ending: str, image: Image) -> None:
        voxels = image.voxels.astype(np.uint8 if image.voxels.dtype == bool else np.float32)
        _write_nifti(self._path(role, f"_{ending}.nii.gz"), voxels[None], image.affine)

    def run(
        self,
        role: str,
        ending: str,
        volumes: Floats,
        affine: Floats,
        sidecar: Mapping[str, object],
        progress: Progress,
    ) -> None:
        tr = sidecar.get("RepetitionTime")
        path = self._path(role, f"_{ending}.nii.gz")
        _write_nifti(path, volumes, affine, tr if isinstance(tr, int | float) else 0, progress)
        write_json(self._path(f"{role}_sidecar", f"_{ending}.json"), sidecar)

    def step(self, name: str, title: str, before: Image, after: Image) -> None:
        self._steps[name] = {"title": title, "space": self.space}
        label = name.replace("_", "")
        self.image(f"{name}_before", f"desc-{label}Before_boldref", before)
        self.image(f"{name}_after", f"desc-{label}After_boldref", after)

    def confounds(self, columns: Mapping[str, Floats]) -> None:
        cells = np.char.mod("%.9g", np.column_stack(list(columns.values())))
        rows = ["\t".join(row).replace("nan", "n/a") for row in cells]
        text = "\n".join(["\t".join(columns), *rows, ""])
        self._path("confounds", CONFOUNDS_SUFFIX).write_text(text, "utf-8")

    def record(self, facts: Mapping[str, object]) -> None:
        content = {
            **facts,
            "findings": [asdict(finding) for finding in self.findings],
            "steps": self._steps,
            "outputs": self._outputs,
            "sha256": {name: file_digest(self.folder / name) for name in self._outputs.values()},
        }
        write_json(self.folder / f"{self.stem}{RECORD_SUFFIX}", content)

    def _path(self, role: str, ending: str) -> Path:
        self._outputs[role] = self.stem + ending
        return self.folder / self._outputs[role]


def write_json(path: Path, content: Mapping[str, object]) -> None:
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", "utf-8")


def _write_nifti(
    path: Path, volumes: Array, affine: Floats, tr: float = 0, progress: Progress = SILENT
) -> None:
    """A volume at a time through isal, several times faster than nibabel's own writer."""
    series = np.moveaxis(volumes, 0, -1) if len(volumes) > 1 else volumes[0]
    header = nib.Nifti1Image(series, affine).header
    header.set_qform(affine, "aligned")
    header.set_xyzt_units("mm", "sec")
    header.set_slope_inter(1, 0)
    header["pixdim"][4] = tr
    packer: BinaryIO = igzip.IGzipFile(path, "wb", compresslevel=1, mtime=0)  # type: ignore[no-untyped-call, assignment]
    with packer as file:
        header.write_to(file)
        for index in progress.each(range(len(volumes)), "Writing"):
            file.write(volumes[index].tobytes("F"))
