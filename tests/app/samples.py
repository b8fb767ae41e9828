"""Small inputs, and models that answer when they are told to."""

import threading
from types import SimpleNamespace

import nibabel as nib
import numpy as np

from ml_core.grids import sample_nearest
from ml_core.models.result import Result, Status
from ml_core.regions import AAL
from ml_core.signals.template import template, tissue_maps
from ml_core.workflow.demo import network_signals

VOLUMES = 80
JERK = 50
MNI_GRID = (40, 48, 40)
MNI_AFFINE = np.array([[-4.0, 0, 0, 78], [0, 4, 0, -110], [0, 0, 4, -70], [0, 0, 0, 1]])


def write_image(path, voxels, affine, tr=2.0):
    image = nib.Nifti1Image(voxels, affine)
    image.header.set_xyzt_units("mm", "sec")
    if voxels.ndim == 4:
        image.header["pixdim"][4] = tr
    image.to_filename(path)
    return path


def write_scans(folder):
    rng = np.random.default_rng(0)
    grey, white, csf, _ = tissue_maps()
    head = 1000 * grey + 720 * white + 1250 * csf
    anatomy = sample_nearest(head, template().affine, MNI_GRID, MNI_AFFINE)[..., None]
    gains = 1 + 0.01 * np.pad(network_signals(rng, VOLUMES), ((0, 0), (1, 0))).T
    voxels = anatomy * gains[AAL.labels_on(MNI_GRID, MNI_AFFINE)]
    voxels += (anatomy > 0) * rng.normal(0, 8, voxels.shape)
    stem = "sub-01_task-rest"
    mni = folder / f"{stem}_space-MNI152NLin2009cAsym_desc-preproc_bold.nii"
    write_image(mni, voxels.astype(np.int16), MNI_AFFINE)

    motion = rng.normal(0, 1e-4, (VOLUMES, 6))
    motion[JERK:, 0] += 1.5
    confounds = folder / f"{stem}_desc-confounds_timeseries.tsv"
    names = "\t".join(f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz")
    np.savetxt(confounds, motion, delimiter="\t", header=names, comments="")

    series = folder / "series.npy"
    np.save(series, network_signals(rng, 60))
    noise = rng.normal(500, 20, (12, 12, 8, 6)).astype(np.float32)
    native = write_image(folder / "native.nii", noise, np.diag([3.0, 3, 5, 1]))
    broken = folder / "broken.nii"
    broken.write_bytes(b"not an image")
    return SimpleNamespace(
        mni=mni, confounds=confounds, series=series, native=native, broken=broken
    )


class GatedModels:
    """Stands in for `work.classify`. Each result's reason is the name of the person it is for."""

    def __init__(self, *, is_open):
        self.started, self.gate = threading.Event(), threading.Event()
        self.heeds_cancel = True
        if is_open:
            self.gate.set()

    def __call__(self, subject, names, progress, on_prepared, on_result):
        self.started.set()
        for name in names:
            while not self.gate.wait(0.002):
                if self.heeds_cancel:
                    progress(0.5, "Running")
            on_result(name, Result(name, Status.ABSTAINED, reason=subject.name))
