"""Runs niimath on arrays. For a child process only, whose temporary folder is private.

It gets files with plain names, so that no path has to survive its command line.
"""

import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np

from ml_core.arrays import Array, Floats
from ml_core.findings import MachineError
from ml_core.preprocess.images import Image
from ml_core.processes import start_program


def run_niimath(image: Image, operation: str, result: str = "out", **others: Array) -> Floats:
    """Apply `operation`, and return the file `result`.nii. `others` are written as NAME.nii."""
    import niimath

    upright = np.diag([*image.voxel_mm, 1])
    # Windows may hold the folder for a moment after niimath ends. It then goes with the child's.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as place:
        folder = Path(place)
        for name, voxels in {"image": image.voxels, **others}.items():
            nib.Nifti1Image(voxels.astype(np.float32), upright).to_filename(folder / f"{name}.nii")
        command = [niimath.bin, "image.nii", "-gz", "0", "-p", "1", *operation.split(), "out.nii"]
        with start_program(command, cwd=folder) as process:
            if process.wait():
                raise MachineError(
                    "Registration stopped, as it does when the temporary folder's disk is full."
                )
        found = nib.Nifti1Image.from_bytes((folder / f"{result}.nii").read_bytes())
        return np.asarray(found.dataobj, np.float32)
