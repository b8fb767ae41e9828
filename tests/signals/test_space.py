from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from ml_core.io.scan import read_scan
from ml_core.signals import atlas
from ml_core.signals.space import judge_space


@pytest.fixture(scope="module")
def mni(mni_run):
    scan = read_scan(mni_run)
    return replace(scan, stored=scan.stored[..., :8].astype(np.float32))


def test_the_template_is_in_mni_space():
    assert judge_space(atlas.template()) == "mni"


@pytest.mark.parametrize(
    "change",
    [
        lambda voxels: voxels,
        lambda voxels: ndimage.gaussian_filter(voxels, (1.1, 1.1, 1.1, 0)),
        lambda voxels: voxels - voxels.mean(axis=3, keepdims=True),
    ],
    ids=["as it is", "smoothed", "demeaned"],
)
def test_a_real_mni_run_is_recognised(mni, change):
    assert judge_space(replace(mni, stored=change(mni.stored))) == "mni"


@pytest.mark.parametrize("axis", range(3))
def test_a_run_that_is_9_mm_off_is_native(mni, axis):
    affine = mni.affine.copy()
    affine[axis, 3] += 9
    assert judge_space(replace(mni, affine=affine)) == "native"


@pytest.mark.parametrize("folder", ["studyforrest_philips_raw", "opennft_siemens_raw"])
def test_a_raw_run_is_native(shared_data, folder):
    path = next((shared_data / "scans" / folder).glob("*_bold.nii.gz"))
    assert judge_space(read_scan(path)) == "native"


def test_noise_on_the_mni_grid_is_not_mni():
    template = atlas.template()
    noise = np.random.default_rng(0).random(template.stored.shape)
    assert judge_space(replace(template, stored=noise)) == "native"


def test_space_is_unknown_while_the_sides_are():
    assert judge_space(replace(atlas.template(), sides_known=False)) == "unknown"
