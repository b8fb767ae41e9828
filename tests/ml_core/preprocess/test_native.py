"""Which steps run, given what was done before."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ml_core.findings import InputError
from ml_core.preprocess.history import History
from ml_core.preprocess.naming import Names
from ml_core.preprocess.native import measure_motion, select_volumes, with_motion, with_slice_timing
from ml_core.preprocess.request import make_request
from ml_core.preprocess.settings import Settings
from ml_core.preprocess.writer import Writer
from ml_core.progress import SILENT
from ml_core.values import Confounds, Scan


@pytest.fixture
def prepared(tmp_path):
    def prepare(scan, name="run.nii", confounds=None, **settings):
        request = make_request(scan, Path(name), None, Settings(**settings), confounds)
        writer = Writer(tmp_path, Names(("sub-01",), ("task-rest",)))
        native = select_volumes(request, writer, SILENT)
        native = with_motion(native, measure_motion(native, SILENT), writer)
        return with_slice_timing(request, native, writer), {each.code for each in writer.findings}

    return prepare


def volumes_of(native):
    return np.stack([native.volume(index) for index in range(native.scan.volume_count)])


def shortened(scan, count=16):
    return replace(scan, stored=scan.stored[..., :count].astype(np.float32))


@pytest.mark.parametrize(
    ("name", "metadata", "done"),
    [
        ("sub-01_task-rest_bold.nii.gz", {}, ""),
        ("rest.nii", {}, ""),
        ("raw_data.nii", {}, ""),
        ("asub-01_task-rest_bold.nii", {}, "slice_timed"),
        ("s8wrasub-01_task-rest_bold.nii", {}, "slice_timed realigned smoothed"),
        ("rfMQ0123-0004-00001-000001-01.img", {}, "realigned"),
        ("sub-01_desc-preproc_bold.nii", {"SliceTimingCorrected": True}, "slice_timed realigned"),
        ("sub-01_desc-smoothAROMAnonaggr_bold.nii", {}, "realigned smoothed"),
        ("rest_mcf.nii.gz", {}, "realigned"),
        ("series", {"ImageType": ["ORIGINAL", "MOCO"]}, "realigned"),
    ],
)
def test_names_and_sidecars_declare_what_was_done(name, metadata, done):
    scan = Scan(name, np.zeros((1, 1, 1, 2)), np.eye(4), metadata=metadata)

    history = History.of(scan, Path(name))

    steps = ("slice_timed", "realigned", "smoothed")
    assert [step for step in steps if getattr(history, step)] == done.split()


def test_spms_letters_before_a_plain_name_count_once_its_files_bear_them_out(tmp_path):
    scan = Scan("", np.zeros((1, 1, 1, 2)), np.eye(4))
    assert not History.of(scan, tmp_path / "rrest.nii").realigned

    (tmp_path / "rp_rest.txt").touch()

    assert History.of(scan, tmp_path / "rrest.nii").realigned
    assert not History.of(scan, tmp_path / "rest.nii").realigned


def test_recorded_slice_times_and_a_given_order_undo_the_same_delay(raw_scans, prepared):
    scan, volumes = raw_scans["siemens"], np.arange(24)
    delays = np.array(scan.slice_times) / scan.tr
    wave = 1 + 0.01 * np.sin(0.8 * (volumes + delays[:, None]))
    scan = replace(scan, stored=(scan.volume(0)[..., None] * wave).astype(np.float32))
    unknown = replace(scan, slice_times=None, slice_axis=None, tr=None)

    def error(native):
        gain = volumes_of(native).sum(axis=(1, 2)) / raw_scans["siemens"].volume(0).sum(axis=(0, 1))
        return np.abs(gain - 1 - 0.01 * np.sin(0.8 * (volumes[5:, None] + 0.5)))[3:-3].max()

    skipped, codes = prepared(unknown)
    assert "slice_timing_skipped" in codes and error(skipped) > 0.003
    assert error(prepared(scan)[0]) < 0.0003
    assert error(prepared(unknown, slice_order="descending")[0]) < 0.0003


@pytest.mark.parametrize("order", ["descending", "interleaved-odd"])
def test_an_order_against_the_recorded_times_is_named(raw_scans, prepared, order):
    _, codes = prepared(shortened(raw_scans["siemens"]), slice_order=order)
    assert ("slice_times_overridden" in codes) == (order != "descending")


def test_spm_output_is_neither_timed_nor_realigned_again(raw_scans, prepared):
    scan = shortened(raw_scans["siemens"])
    motion = np.random.default_rng(0).normal(size=(16, 6))

    native, _ = prepared(scan, "rasub-01_bold.nii", Confounds(motion), slice_order="ascending")

    assert native.matrices is None
    np.testing.assert_array_equal(native.movement.motion, motion)
    np.testing.assert_array_equal(np.moveaxis(volumes_of(native), 0, -1), scan.stored)


def test_a_stripped_still_run_is_left_alone_and_its_motion_stays_unknown(raw_scans, prepared):
    native, codes = prepared(shortened(raw_scans["rapidtide"]))

    assert (native.matrices, native.movement, native.dropped) == (None, None, 0)
    assert "motion_already_corrected" in codes


def test_a_stripped_run_that_moves_or_starts_bright_is_still_corrected(raw_scans, prepared):
    scan = shortened(raw_scans["rapidtide"])
    scan.stored[..., :2] *= 1.1
    scan.stored[..., 9:] = np.roll(scan.stored[..., 9:], 1, axis=0)

    native, codes = prepared(scan)

    assert native.dropped == 2 and "motion_doubtful" in codes
    assert native.movement.framewise_displacement[7] == pytest.approx(3.9, abs=0.3)


def test_a_confounds_file_is_believed_only_if_the_run_lies_still(raw_scans, prepared):
    still, given = shortened(raw_scans["siemens"]), Confounds(np.ones((16, 6)))
    still.stored[:] = still.stored[..., :1]
    assert "motion_doubtful" in prepared(still)[1]
    assert prepared(still, confounds=given)[0].movement.motion.min() == 1

    still.stored[..., 12] = np.roll(still.stored[..., 12], 1, axis=1)
    native, codes = prepared(still, confounds=given)

    assert "confounds_replaced" in codes and native.matrices is not None


def test_only_volumes_that_were_not_dropped_before_are_dropped(raw_scans, prepared):
    scan = shortened(raw_scans["philips"])

    assert prepared(replace(scan, metadata={"NumberOfVolumesDiscardedByUser": 3}))[0].dropped == 2
    native, codes = prepared(shortened(scan, 4))
    assert len(volumes_of(native)) == 4 and "too_short_to_drop" in codes


def test_a_jerk_and_its_neighbours_are_flagged_and_reach_no_other_volume(raw_scans, prepared):
    clean = shortened(raw_scans["siemens"], 30)
    jerked = replace(clean, stored=clean.stored.copy())
    jerked.stored[..., 20:] = np.roll(clean.stored[..., 20:], 2, axis=1)

    native, still = prepared(jerked)[0], prepared(clean)[0]

    assert np.flatnonzero(native.flagged).tolist() == [14, 15, 16, 17]
    volumes = volumes_of(native)
    volumes[15:] = np.roll(volumes[15:], -2, axis=2)
    change = np.abs(volumes - volumes_of(still))[:, still.brain.mask].mean(axis=1)
    assert change[~native.flagged].max() < 0.003 * volumes[0][still.brain.mask].mean()


def test_a_dropped_slice_is_neither_spread_nor_taken_for_movement(raw_scans, prepared):
    clean = shortened(raw_scans["siemens"], 30)
    spoilt = replace(clean, stored=clean.stored.copy())
    spoilt.stored[:, :, 27, 17] *= 0.05

    native, still = prepared(spoilt)[0], prepared(clean)[0]

    assert np.flatnonzero(native.flagged).tolist() == [12]
    level = volumes_of(native)[..., 27].mean(axis=(1, 2))
    assert np.ptp(np.delete(level, 12)) < 0.02 * level.mean()
    moves = [each.movement.framewise_displacement for each in (native, still)]
    np.testing.assert_allclose(*moves, atol=0.05)


def test_noise_is_dropped_at_the_end_and_flagged_elsewhere(raw_scans, prepared):
    scan = shortened(raw_scans["siemens"], 30)
    scan.stored[..., [15, 28, 29]] = np.random.default_rng(0).rayleigh(5, (*scan.grid_shape, 3))

    native, codes = prepared(scan)

    assert (native.dropped, native.dropped_at_end, native.scan.volume_count) == (5, 2, 23)
    assert np.flatnonzero(native.flagged).tolist() == [10] and "noise_volumes_dropped" in codes
    assert native.movement.framewise_displacement.max() < 0.3


def test_bright_volumes_that_the_user_keeps_do_not_brighten_the_next(raw_scans, prepared):
    scan = shortened(raw_scans["siemens"], 20)
    scan.stored[..., :2] *= [1.6, 1.25]

    native, _ = prepared(scan, drop_volumes=0)

    assert np.flatnonzero(native.artefacts.non_steady_state).tolist() == [0, 1]
    level = volumes_of(native)[2:, native.brain.mask].mean(axis=1)
    assert np.ptp(level) < 0.01 * level.mean()


def test_a_missing_value_takes_the_mean_of_its_voxel(raw_scans, prepared):
    scan = shortened(raw_scans["rapidtide"], 4)
    scan.stored[30, 30, 15] = [9000, np.nan, 9300, np.inf]
    scan.stored[31, 30, 15] = np.nan

    native, _ = prepared(scan)

    assert volumes_of(native)[:, 30, 30, 15].tolist() == [9000, 9150, 9300, 9150]
    assert np.isfinite(volumes_of(native)).all()


@pytest.mark.parametrize("shape", [(20, 20, 20, 3), (20, 20, 1, 3)])
def test_a_blank_or_flat_run_is_refused(prepared, shape):
    stored = np.random.default_rng(0).random(shape) * (shape[2] == 1)

    with pytest.raises(InputError, match="no brain"):
        prepared(Scan("run", stored, np.eye(4)))


def test_a_demeaned_native_run_is_refused(raw_scans, prepared):
    scan = shortened(raw_scans["rapidtide"])
    scan.stored[:] -= scan.stored.mean(axis=3, keepdims=True)

    with pytest.raises(InputError, match="mean removed"):
        prepared(scan)
