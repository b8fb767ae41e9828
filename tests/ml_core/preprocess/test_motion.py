import numpy as np
import pytest
from scipy import ndimage

from ml_core.preprocess.images import Image
from ml_core.preprocess.motion import Realigner, estimate_motion, reference_image
from ml_core.preprocess.resampling import Resampler, Storage, storage_for
from ml_core.preprocess.target import best_pose
from ml_core.quality.masks import brain_mask
from ml_core.values import Scan


def placement(millimetres, degrees, centre):
    """Written out by hand, so that it shares no convention with the code under test."""
    (cx, cy, cz), (sx, sy, sz) = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = (
        np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]])
        @ np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
        @ np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    )
    return np.vstack([np.c_[turn, millimetres + centre - turn @ centre], [0, 0, 0, 1]])


def moved(volume, matrix):
    by_index = np.linalg.inv(matrix @ volume.affine) @ volume.affine
    return ndimage.affine_transform(volume.voxels, by_index, order=3, mode="nearest")


def located(run, reference):
    return estimate_motion(run.__getitem__, len(run), reference).parameters


def aligned(run, affine):
    reference = reference_image([Image(volume, affine) for volume in run[:: len(run) // 8 + 1]])
    return reference, located(run, reference)


def test_known_movements_come_back_within_a_tenth_of_a_millimetre_and_degree(real_volume):
    rng, centre = np.random.default_rng(0), Realigner(real_volume).centre
    truth = np.array([rng.uniform(-size, size, 6) for size in (0, 0.2, 0.5, 1, 2, 4, 8, 0.3, 10)])
    run = np.stack([moved(real_volume, placement(row[:3], row[3:], centre)) for row in truth])
    run *= rng.uniform(0.95, 1.05, (len(run), 1, 1, 1))
    run += rng.normal(0, 0.015 * np.percentile(run, 90), run.shape)

    found = located(run, real_volume)

    assert np.abs(found[:, :3] - truth[:, :3]).max() < 0.1
    assert np.abs(np.degrees(found[:, 3:]) - truth[:, 3:]).max() < 0.1


@pytest.mark.parametrize("fault", ["blank", "noise"])
def test_a_ruined_volume_does_not_lead_the_next_ones_astray(real_volume, fault):
    noise = np.random.default_rng(0).uniform(0, 3e4, real_volume.voxels.shape)
    run = np.stack([real_volume.voxels, noise * (fault == "noise"), real_volume.voxels])

    found = located(run.astype(np.float32), real_volume)

    assert np.isfinite(found).all()
    assert np.abs(found[2]).max() < 0.01


def test_noise_gives_no_turn_that_a_head_could_not_make():
    run = np.random.default_rng(0).uniform(50, 100, (30, 8, 8, 8)).astype(np.float32)

    assert np.ptp(aligned(run, np.diag([3.0, 3, 3, 1]))[1][:, 3:]) < 1


def test_motion_agrees_with_the_estimates_of_ants(raw_scans, mni_run):
    scan = raw_scans["philips"]
    run = np.stack([scan.volume(index) for index in range(0, scan.volume_count, 4)])
    theirs = np.loadtxt(next(mni_run.parent.glob("*.tsv")), skiprows=1, usecols=range(6))[::4]

    ours = aligned(run, scan.affine)[1]

    apart = (ours - theirs).std(axis=0)
    assert apart[:3].max() < 0.1
    assert np.degrees(apart[3:]).max() < 0.1
    assert np.corrcoef(ours[:, 3], theirs[:, 3])[0, 1] > 0.7


def test_the_reference_lies_where_the_volumes_are_brought(real_volume):
    shifts = [np.roll(real_volume.voxels, step, axis=0) for step in (0, 0, 0, 4)]

    reference, parameters = aligned(np.stack(shifts), real_volume.affine)

    halfway = np.roll(real_volume.voxels, 1, axis=0)
    assert np.corrcoef(reference.voxels.ravel(), halfway.ravel())[0, 1] > 0.999
    np.testing.assert_allclose(parameters[:, 0], [-3, -3, -3, 9], atol=0.05)


@pytest.mark.parametrize("degrees", [(30, 0, 20), (-40, 20, 0)])
def test_the_pose_of_a_tilted_head_is_found_from_its_shape(real_volume, degrees):
    brain = real_volume.with_voxels(brain_mask(real_volume.voxels, real_volume.voxel_mm))
    truth = placement(np.array([50, -30, 80]), degrees, np.zeros(3))

    found = best_pose(brain, Image(brain.voxels, truth @ brain.affine))

    np.testing.assert_allclose(found, truth, atol=0.01)


def test_resampling_puts_the_head_back_and_leaves_out_what_leaves_the_view(real_volume):
    lift = np.eye(4)
    lift[:3, 3] = 2 * real_volume.affine[:3, 2]
    run = np.stack([real_volume.voxels, np.roll(real_volume.voxels, 2, axis=2)])
    everywhere, matrices = np.ones(run[0].shape, bool), np.stack([np.eye(4), lift])

    resampler = Resampler(real_volume, matrices, real_volume.points(), everywhere, Storage())

    assert not resampler.covered[..., -2:].any() and not resampler.stored(run[0], 0)[..., -2:].any()
    back = resampler.stored(run[1], 1)
    np.testing.assert_allclose(back[..., :-2], real_volume.voxels[..., :-2], atol=2)


@pytest.mark.parametrize(("hot", "dtype"), [(1, "int16"), (1000, "float32"), (np.inf, "float32")])
def test_sixteen_bits_are_used_only_where_they_lose_nothing(real_volume, hot, dtype):
    stored = np.stack([real_volume.voxels] * 3, axis=-1)
    stored[40, 40, 20, 0] *= hot

    storage = storage_for(Scan("", stored, real_volume.affine))

    brain = real_volume.voxels[brain_mask(real_volume.voxels, real_volume.voxel_mm)]
    kept = storage.stored(brain).astype(storage.dtype) * storage.slope
    assert storage.dtype == dtype and np.abs(kept - brain).max() < 1e-4 * brain.mean()
