"""Opening and combining the echoes of a run."""

import tracemalloc

import numpy as np
import pytest
from scipy import ndimage

from ml_core.cohort.fingerprint import fingerprint
from ml_core.findings import MachineError
from ml_core.io.cohort.folder import runs_in
from ml_core.io.images.scan import read_scan, stream_scan
from ml_core.preprocess.echoes import with_echoes
from ml_core.preprocess.naming import Names
from ml_core.preprocess.native import select_volumes
from ml_core.preprocess.request import make_request
from ml_core.preprocess.settings import Settings
from ml_core.preprocess.writer import Writer
from ml_core.progress import SILENT
from ml_core.values import Inputs
from ml_core.workflow.opening import open_subject
from tests.ml_core.io.samples import AFFINE, codes, save, values_of, voxels, write

TIMES = (0.012, 0.028, 0.044)
BIDS = "sub-1/func/sub-1_task-rest_echo-{}_bold"
T2STAR = np.linspace(0.035, 0.07, 210).reshape(5, 6, 7, 1)
SIGNAL = 3000 + voxels()


def put(root, name=BIDS, echoes=None, times=TIMES, affine=AFFINE):
    echoes = echoes or [SIGNAL * np.exp(-time / T2STAR) for time in times]
    paths = []
    for number, (time, values) in enumerate(zip(times, echoes, strict=True), 1):
        write(root / f"{name.format(number)}.json", {"EchoTime": time})
        paths.append(
            save(root / f"{name.format(number)}.nii", np.rint(values).astype("i2"), affine)
        )
    return paths


@pytest.mark.parametrize("name", [BIDS, "rest_7_e{}"])
def test_any_echo_opens_the_run_weighted_by_t2star(tmp_path, name):
    decays = [np.exp(-time / T2STAR) for time in TIMES]
    weights = [time * decay for time, decay in zip(TIMES, decays, strict=True)]
    expected = SIGNAL * np.average(decays, axis=0, weights=weights)
    paths = put(tmp_path, name)
    for path in paths:
        scan = read_scan(path)
        np.testing.assert_allclose(values_of(scan), expected, atol=1.1)
        assert scan.files == tuple(paths) and "echoes_combined" in codes(scan)
    np.testing.assert_array_equal(np.stack(list(stream_scan(path)[2]), 3), values_of(scan))
    rows, findings = runs_in(tmp_path)
    assert len(rows) == 1 and "Passed over" not in str(findings)


def test_opening_takes_the_memory_of_one_echo(tmp_path):
    values = np.full((20, 20, 20, 800), 1000)
    path = put(tmp_path, echoes=[values, values // 2, values // 4])[0]
    tracemalloc.start()
    scan = read_scan(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * scan.stored.nbytes


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.with_suffix(".json").unlink(), "EchoTime of sub-1_task-rest_echo-3"),
        (lambda path: write(path.with_suffix(".json"), {"EchoTime": 12}), "same EchoTime"),
        (lambda path: save(path, voxels((5, 6, 7, 3))), "has 3"),
        (lambda path: save(path, affine=AFFINE * [[2], [1], [1], [1]]), "different grids"),
        (lambda path: path.write_bytes(b""), "is empty"),
    ],
)
def test_echoes_that_do_not_match_leave_the_chosen_one_and_the_reason(tmp_path, spoil, cause):
    paths = put(tmp_path)
    spoil(paths[2])
    scan = read_scan(paths[1])
    np.testing.assert_allclose(values_of(scan), SIGNAL * np.exp(-TIMES[1] / T2STAR), atol=0.51)
    assert cause in scan.findings[-1].message and scan.findings[-1].bears_on


def test_a_changed_echo_is_noticed(tmp_path):
    paths = put(tmp_path)
    subject, before = open_subject(paths[0]), fingerprint(Inputs(paths[0]))
    save(paths[2], voxels(dtype="i2"))
    assert fingerprint(Inputs(paths[0])) != before
    with pytest.raises(MachineError, match="changed"):
        list(subject.scan.echoes())


def test_the_weights_follow_a_moving_head(tmp_path, shared_data):
    folder = shared_data / "distortion" / "three_echoes" / "sub-01" / "func"
    real = read_scan(next(folder.glob("*.nii.gz")))
    shifts = np.linspace(-0.4, 0.4, 6)  # voxels
    echoes = [
        np.stack([ndimage.shift(echo, (0, 0, z), order=2, mode="nearest") for z in shifts], 3)
        for echo in next(real.echoes())
    ]
    path = put(tmp_path, echoes=echoes, times=real.metadata["EchoTime"], affine=real.affine)[1]
    request = make_request(read_scan(path), path, None, Settings(drop_volumes=0), None)
    writer = Writer(tmp_path / "out", Names((), ()))
    opened = select_volumes(request, writer, SILENT)
    run, motion = with_echoes(opened, writer, SILENT)

    assert np.ptp(motion.parameters[:, 2]) == pytest.approx(0.8 * real.voxel_mm[2], rel=0.04)
    brain = ndimage.binary_erosion(run.brain.mask)
    assert 0.04 < np.median(run.t2star.voxels[brain]) < 0.09

    def unsteadiness(run):
        back = [ndimage.shift(run.volume(i), (0, 0, -z), order=2) for i, z in enumerate(shifts)]
        return np.std(back, axis=0)[brain].mean()

    assert unsteadiness(run) < 0.9 * unsteadiness(opened)
