from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from nilearn.image import resample_to_img
from nilearn.maskers import NiftiLabelsMasker

from ml_core.files import RESOURCES
from ml_core.io.images.scan import read_scan
from ml_core.regions import AAL
from ml_core.signals.regional import coverage_findings, regional_means
from ml_core.values import Scan

AFFINE = np.array([[4.0, 0, 0, -88], [0, 4, 0, -124], [0, 0, 4, -70], [0, 0, 0, 1]])
GRID = (45, 54, 45)


def painted(volumes=3):
    """Every voxel holds its region's number."""
    labels = AAL.labels_on(GRID, AFFINE).astype(np.float32)
    return Scan("painted", np.repeat(labels[..., None], volumes, axis=3), AFFINE, tr=2)


def test_means_of_the_real_run_equal_nilearns(mni_run):
    image = nib.load(mni_run)
    voxels = image.get_fdata(dtype="float32")
    covered = nib.Nifti1Image(voxels.any(axis=3).astype(np.uint8), image.affine)
    labels = resample_to_img(RESOURCES / "atlas" / "aal.nii.gz", covered, "nearest")
    in_view = np.asarray(labels.dataobj) * np.asarray(covered.dataobj)
    masker = NiftiLabelsMasker(nib.Nifti1Image(in_view, image.affine), standardize=None)
    expected = masker.fit_transform(image)

    ours = regional_means(read_scan(mni_run))

    assert list(np.flatnonzero(ours.covered) + 1) == list(np.unique(in_view)[1:])
    np.testing.assert_allclose(ours.values[:, ours.covered], expected, rtol=1e-5)


def test_missing_voxels_are_left_out_not_counted_as_zero():
    scan = painted()
    scan.stored[::2, :, :, 1] = np.nan
    values = regional_means(scan).values
    np.testing.assert_allclose(values[:, :90], np.tile(np.arange(1, 91), (3, 1)))


def test_a_region_out_of_view_keeps_its_column_and_is_reported():
    scan, lost = painted(), AAL.default_mode[0]
    series = regional_means(replace(scan, stored=np.where(scan.stored == lost + 1, 0, scan.stored)))
    assert list(np.flatnonzero(~series.covered)) == [lost]
    assert series.values[0, lost + 1] == lost + 2
    assert AAL.names[lost] in coverage_findings(series)[-1].message


@pytest.mark.parametrize(
    ("mm", "name"),
    [
        ((-40, -6, 51), "Precentral_L"),
        ((40, -8, 52), "Precentral_R"),
        ((-26, -21, -12), "Hippocampus_L"),
    ],
)
def test_known_coordinates_name_their_region(mm, name):
    assert AAL.names[AAL.region_at(mm)] == name


def test_every_left_region_lies_at_negative_x():
    for name, centre in zip(AAL.names[:108], AAL.centres, strict=False):
        assert (centre[0] < 0) == name.endswith("_L"), name
