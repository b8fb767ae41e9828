"""Small files for the readers' tests."""

import json
import subprocess
from pathlib import Path

import nibabel as nib
import numpy as np

AFFINE = np.array([[2.0, 0, 0, -5], [0, 3, 0, -9], [0, 0, 4, -7], [0, 0, 0, 1]])


def voxels(shape=(5, 6, 7, 4), dtype=np.float32):
    """Every value differs, so any misplaced voxel shows."""
    return np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype)


def image(values=None, affine=AFFINE, step=2.0, unit="sec", kind=nib.Nifti1Image):
    made = kind(voxels() if values is None else values, affine)
    made.header.set_xyzt_units("mm", unit)
    made.header["pixdim"][4] = step
    return made


def save(path, *arguments, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image(*arguments, **options).to_filename(path)
    return path


def write(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def patch_header(path, **fields):
    """Put into a .nii file what nibabel would refuse to write."""
    with path.open("rb+") as file:
        header = nib.Nifti1Header(file.read(348), check=False)
        for name, value in fields.items():
            header[name] = value
        file.seek(0)
        file.write(header.binaryblock)
    return path


def values_of(scan):
    return scan.scaled(scan.stored)


def codes(result):
    return [finding.code for finding in getattr(result, "findings", result)]


def assert_matches(scan, reference):
    """Each voxel has the value and the position that nibabel gives it."""
    canonical = nib.as_closest_canonical(reference)
    expected = canonical.get_fdata().reshape(*canonical.shape[:3], -1)
    np.testing.assert_allclose(values_of(scan), expected, rtol=1e-5, atol=1e-4)
    np.testing.assert_allclose(scan.affine, canonical.affine, atol=1e-3)


def bids_report(root):
    """The BIDS validator's errors, and the subjects that it found."""
    import bids_validator_deno
    from deno import find_deno_bin

    script = Path(bids_validator_deno.__file__).with_name("bids-validator.js")
    # Its own launcher would allow the network, too.
    command = [find_deno_bin(), "run", "--allow-read", "--allow-env", script, root, "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    errors = [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"]
    return errors, sorted(report["summary"]["subjects"])
