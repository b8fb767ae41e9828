"""Runs niimath on arrays. It gets files with plain names, so no path has to survive its parser."""

import nibabel as nib
import numpy as np

from ml_core.arrays import Array, Floats
from ml_core.findings import MachineError
from ml_core.preprocess.images import Image
from ml_core.processes import start_program
from ml_core.scratch import scratch_folder


def run_niimath(image: Image, operation: str, result: str = "out", **others: Array) -> Floats:
    """Apply `operation`, and return the file `result`.nii. `others` are written as NAME.nii."""
    import niimath

    upright = np.diag([*image.voxel_mm, 1])
    with scratch_folder() as folder:
        for name, voxels in {"image": image.voxels, **others}.items():
            nib.Nifti1Image(voxels.astype(np.float32), upright).to_filename(folder / f"{name}.nii")
        command = [niimath.bin, "image.nii", "-gz", "0", "-p", "1", *operation.split(), "out.nii"]
        with start_program(command, cwd=folder) as process:
            if process.wait():
                raise MachineError("niimath stopped, as it does when the temporary folder is full.")
        found = nib.Nifti1Image.from_bytes((folder / f"{result}.nii").read_bytes())
        return np.asarray(found.dataobj, np.float32)
