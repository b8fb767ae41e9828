"""The runs that the benchmarks open."""

from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

from ml_core.files import written_atomically
from ml_core.grids import sample_nearest
from ml_core.regions import AAL
from ml_core.signals.template import template, tissue_maps
from ml_core.workflow.demo import network_signals

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared" / "data"
GENERATED = ROOT / "build" / "benchmarks"

_GRID = (91, 109, 91)
_AFFINE = np.array([[-2.0, 0, 0, 90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1]])


def mni_run() -> Path:
    return next((SHARED / "scans" / "studyforrest_mni").glob("*_bold.nii.gz"))


def large_run(volumes: int = 300) -> Path:
    """91×109×91 in float32: with 300 volumes, 1.08 GB of voxels and about 375 MB on disk."""
    path = GENERATED / f"large-{volumes}_bold.nii.gz"
    if not path.exists():
        with written_atomically(path) as scratch:
            _generated(volumes).to_filename(scratch)
    return path


def _generated(volumes: int) -> nib.Nifti1Image:
    rng = np.random.default_rng(0)
    grey, white, csf, _ = tissue_maps()
    head = 1000 * grey + 720 * white + 1250 * csf
    anatomy = sample_nearest(head, template().affine, _GRID, _AFFINE)
    # The margin of noise around the brain gives the file its stated size on disk.
    inside = ndimage.binary_dilation(anatomy > 0, iterations=4)
    labels = AAL.labels_on(_GRID, _AFFINE)[inside]
    gains = 1 + 0.008 * np.pad(network_signals(rng, volumes), ((0, 0), (1, 0)))
    voxels = np.zeros((*_GRID, volumes), np.float32, order="F")
    for index, gain in enumerate(gains):
        voxels[..., index][inside] = anatomy[inside] * gain[labels] + rng.normal(0, 10, len(labels))
    image = nib.Nifti1Image(voxels, _AFFINE)
    image.header.set_xyzt_units("mm", "sec")
    image.header.set_zooms((2, 2, 2, 2))
    return image
