from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, stats

from ml_core.grids import sample_nearest
from ml_core.io.images.scan import read_scan
from ml_core.regions import AAL
from ml_core.signals.space import judge_space
from ml_core.signals.template import template, tissue_maps


@pytest.fixture(scope="module")
def mni(mni_run):
    scan = read_scan(mni_run)
    return replace(scan, stored=scan.stored[..., :8].astype(np.float32))


def test_the_template_is_in_mni_space():
    assert judge_space(template()) == "mni"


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


def test_demeaned_series_painted_through_the_atlas_are_recognised(mni, shared_data):
    series = np.load(shared_data / "abide" / "cpac" / "NYU_0051040.npy")[:8].astype(np.float32)
    painted = np.vstack([np.zeros(8), series.T])[AAL.labels_on(mni.grid_shape, mni.affine)]
    assert judge_space(replace(mni, stored=painted)) == "mni"
    assert judge_space(replace(mni, stored=np.roll(painted, 3, axis=1))) == "native"


def test_a_masked_run_of_z_scores_is_recognised_but_not_an_ellipsoid(mni):
    brain = sample_nearest(tissue_maps()[3] > 0.5, template().affine, mni.grid_shape, mni.affine)
    mm = np.moveaxis(np.indices(mni.grid_shape), 0, -1) @ mni.affine[:3, :3].T + mni.affine[:3, 3]
    ellipsoid = np.linalg.norm((mm - (0, -20, 5)) / (72, 88, 76), axis=-1) < 1
    scores = stats.zscore(mni.stored + 1e-3 * np.arange(8), axis=3)
    for mask, space in ((brain, "mni"), (ellipsoid, "native")):
        assert judge_space(replace(mni, stored=scores * mask[..., None])) == space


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
    t1 = template()
    noise = np.random.default_rng(0).random(t1.stored.shape)
    assert judge_space(replace(t1, stored=noise)) == "native"


def test_space_is_unknown_while_the_sides_are():
    assert judge_space(replace(template(), sides_known=False)) == "unknown"
