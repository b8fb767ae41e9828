import nibabel as nib
import numpy as np
import pytest

from ml_core.io.images.scan import read_scan
from ml_core.preprocess.images import Image


@pytest.fixture(scope="session")
def raw_runs(shared_data):
    scans = shared_data / "scans"
    return {
        "philips": scans / "studyforrest_philips_raw" / "sub-02_task-oneback_bold.nii.gz",
        "siemens": scans / "opennft_siemens_raw" / "sub-01_task-neurofeedback_bold.nii.gz",
        "rapidtide": scans / "rapidtide_native_preproc" / "sub-RAPIDTIDETEST.nii.gz",
    }


@pytest.fixture(scope="session")
def raw_scans(raw_runs):
    return {name: read_scan(path) for name, path in raw_runs.items()}


@pytest.fixture(scope="session")
def real_volume(raw_scans):
    scan = raw_scans["philips"]
    return Image(scan.volume(20), scan.affine)


@pytest.fixture(scope="session")
def short_mni_image(mni_run):
    image = nib.load(mni_run)
    return nib.Nifti1Image(np.asarray(image.dataobj[..., :12]), image.affine, image.header)
