import cvxpy
import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from ml_core.preprocess.images import Image, downsample, smooth_image
from ml_core.preprocess.qmft import denoising_weight, minimise_total_variation, psnr
from ml_core.preprocess.slice_timing import SliceTiming, slice_fractions
from ml_core.preprocess.smoothing import is_smoothed, smoother
from ml_core.quality.masks import brain_mask


@pytest.mark.parametrize("count", [6, 7])
@pytest.mark.parametrize(
    ("order", "code"),
    [
        ("ascending", "sequential increasing"),
        ("descending", "sequential decreasing"),
        ("interleaved-odd", "alternating increasing"),
        ("interleaved-even", "alternating increasing 2"),
        ("interleaved-descending", "alternating decreasing"),
    ],
)
def test_slice_orders_are_those_of_the_nifti_standard(order, code, count):
    header = nib.Nifti1Header()
    header.set_data_shape((1, 1, count))
    header.set_dim_info(slice=2)
    header.set_slice_duration(1 / count)
    header["slice_code"] = nib.nifti1.slice_order_codes[code]

    np.testing.assert_allclose(slice_fractions(order, count), header.get_slice_times(), atol=1e-6)


@pytest.mark.parametrize(("axis", "reference"), [(0, 0.0), (2, 0.5)])
def test_a_known_slice_delay_is_undone(axis, reference):
    def signal(volumes):
        return 1000 + 0.2 * volumes + 10 * np.sin(0.9 * volumes) + 10 * np.cos(0.31 * volumes)

    fractions, volumes = slice_fractions("interleaved-odd", 9), np.arange(80.0)
    sampled = signal(volumes[:, None] + fractions).astype(np.float32)
    run = np.moveaxis(sampled[:, :, None, None], 1, axis + 1).copy()

    timing = SliceTiming(axis, fractions, reference, np.zeros(80, bool))
    run = np.stack([timing.corrected(run.__getitem__, index) for index in range(80)])

    truth = signal(volumes + reference)[5:-5, None]
    assert np.abs(sampled[5:-5] - truth).max() > 5
    assert np.abs(run.reshape(80, 9)[5:-5] - truth).max() < 0.1


def test_slice_timing_keeps_a_spike_and_a_step_in_their_flagged_volumes():
    run = np.full((40, 1, 1, 9), 100, np.float32)
    run[10], run[25:] = 500, 200
    flagged = np.isin(np.arange(40), (10, 25))

    def corrected(flagged):
        timing = SliceTiming(2, slice_fractions("ascending", 9), 0.5, flagged)
        return np.stack([timing.corrected(run.__getitem__, index) for index in range(40)])

    np.testing.assert_allclose(corrected(flagged), run, rtol=1e-5)
    assert np.abs(corrected(flagged & False) - run)[[8, 12, 23]].max(axis=-1).min() > 5


def test_downsampling_fine_voxels_moves_nothing():
    affine = np.array([[0.5, 0, 0, -20], [0, 0.7, 0, 5], [0, 0, 1, 3], [0, 0, 0, 1]])
    fine = Image(np.empty((91, 70, 50)), affine)
    ramp = fine.with_voxels(fine.points().sum(axis=0))

    coarse = downsample(ramp, 2.0)

    inner = np.s_[3:-3, 3:-3, 3:-3]
    np.testing.assert_allclose(coarse.voxels[inner], coarse.points().sum(axis=0)[inner], atol=0.01)


def test_smoothing_has_the_stated_width_on_uneven_voxels():
    volume = np.pad(np.ones((1, 1, 1), np.float32), 15)
    covered = Image(np.ones(volume.shape, bool), np.diag([1.0, 2, 4, 1]))

    volume = smoother(covered, 8)(volume)

    halfway = [volume[19, 15, 15], volume[15, 17, 15], volume[15, 15, 16]]
    np.testing.assert_allclose(np.array(halfway) / volume.max(), 0.5, atol=0.001)


def test_smoothing_neither_darkens_the_edge_nor_spills_over_it():
    covered = Image(np.pad(np.ones((6, 6, 6), bool), 4), np.diag([3.0, 3, 3, 1]))

    volume = smoother(covered, 8)(100 * covered.voxels.astype(np.float32))

    np.testing.assert_allclose(volume, 100 * covered.voxels, rtol=1e-5)


def test_smoothed_runs_are_told_from_sharp_ones(raw_scans, short_mni_image, real_volume):
    def judged(image):
        return is_smoothed(image, brain_mask(image.voxels, image.voxel_mm))

    resampled = Image(short_mni_image.get_fdata()[..., 0], short_mni_image.affine)
    found = {name: judged(Image.of(scan)) for name, scan in raw_scans.items()}

    assert found == {"philips": False, "siemens": False, "rapidtide": True}
    assert not judged(resampled)
    assert judged(real_volume.with_voxels(smooth_image(real_volume, 6)))


def test_qmft_reaches_the_minimum_that_a_general_solver_finds():
    noisy = np.random.default_rng(0).normal(size=(4, 5, 3)).astype(np.float32)
    units = np.eye(noisy.size).reshape(-1, *noisy.shape)
    slopes = [np.diff(units, axis=a, append=units.take([-1], a)) for a in (1, 2, 3)]
    image = cvxpy.Variable(noisy.size)
    gradient = cvxpy.vstack([image @ slope.reshape(noisy.size, -1) for slope in slopes])
    variation = cvxpy.sum(cvxpy.norm(gradient, axis=0))
    energy = cvxpy.sum_squares(image - noisy.ravel()) / 2 + 0.2 * variation
    cvxpy.Problem(cvxpy.Minimize(energy)).solve()

    found = minimise_total_variation(noisy, np.ones(noisy.shape, bool), 0.2)

    np.testing.assert_allclose(found.ravel(), image.value, atol=0.02)


def test_qmft_comes_nearer_to_the_clean_image_and_reports_each_volume():
    covered = np.pad(np.ones((16, 16, 16), bool), 2)
    clean = covered * (100 + 40 * ndimage.binary_erosion(covered, iterations=4))
    noisy = (clean + covered * np.random.default_rng(0).normal(0, 5, (4, *clean.shape))).astype("f")

    weight = denoising_weight(noisy.__getitem__, len(noisy), covered)
    run = np.stack([minimise_total_variation(volume, covered, weight) for volume in noisy])
    ratios = [
        psnr(before[covered], after[covered]) for before, after in zip(noisy, run, strict=True)
    ]

    assert np.abs(run - clean).mean() < 0.5 * np.abs(noisy - clean).mean()
    assert not run[:, ~covered].any()
    change = np.square(run - noisy)[:, covered].mean(axis=1)
    np.testing.assert_allclose(ratios, 10 * np.log10(noisy.max(axis=(1, 2, 3)) ** 2 / change), 1e-4)
    assert np.isfinite(psnr(clean, clean))
