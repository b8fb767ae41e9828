from dataclasses import replace

import nibabel as nib
import numpy as np

from ml_core.io.images.scan import read_scan
from ml_core.quality.sketch import first_alike, sketch_of_scan


def test_a_converted_copy_is_known_and_the_same_head_at_another_time_is_not(shared_data):
    run = nib.load(next((shared_data / "scans" / "opennft_siemens_raw").glob("*_bold.nii.gz")))
    part = run.slicer[..., :30]
    scan = read_scan(part)
    values = part.get_fdata(dtype="f4")
    turned = nib.Nifti1Image(np.rint(0.9 * values), run.affine).as_reoriented(
        [[2, -1], [0, 1], [1, -1]]
    )
    noisy = values + np.random.default_rng(0).normal(0, 5, values.shape).astype("f4")
    scans = [
        scan,
        read_scan(run.slicer[..., 30:60]),
        read_scan(turned),
        replace(scan, stored=scan.stored[::-1]),
        read_scan(nib.Nifti1Image(noisy, run.affine)),
        *[replace(scan, stored=scan.stored[..., [0] * 30])] * 2,
    ]
    assert first_alike([sketch_of_scan(each) for each in scans]) == {2: 0, 3: 0}
