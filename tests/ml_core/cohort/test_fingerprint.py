import os
import shutil
import time

import numpy as np
import pytest

from ml_core.cohort.fingerprint import fingerprint, sampled_digest
from ml_core.values import Inputs


def test_a_sidecar_or_a_new_companion_changes_a_scans_fingerprint(mni_run, tmp_path):
    scan = Inputs(shutil.copyfile(mni_run, tmp_path / mni_run.name))
    seen = [fingerprint(scan), fingerprint(scan)]
    for pattern in ("*.json", "*confounds*"):
        shutil.copy(next(mni_run.parent.glob(pattern)), tmp_path)
        seen.append(fingerprint(scan))
    assert seen[0] == seen[1]
    assert len(set(seen)) == 3


@pytest.mark.parametrize("name", ["sub-{}_task-rest_bold.nii.gz", "person{}.hdr"])
def test_a_folder_is_listed_once_for_all_its_runs_and_again_when_it_changes(
    tmp_path, monkeypatch, name
):
    runs = [Inputs(tmp_path / name.format(number)) for number in range(30)]
    for run in runs:
        run.path.write_text("voxels")
    listed, scandir, now = [], os.scandir, time.time
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda: now() + 10)
        before = list(map(fingerprint, runs))
    assert 1 <= listed.count(tmp_path) <= 2
    for companion in ("sub-7_task-rest_desc-confounds_timeseries.tsv", "person7.img"):
        (tmp_path / companion).write_text("new")
    assert [n for n, run in enumerate(runs) if fingerprint(run) != before[n]] == [7]


def test_a_copied_scan_keeps_its_digest_and_another_of_its_size_does_not(tmp_path):
    rng = np.random.default_rng(0)
    for name in ("a.nii", "b.nii"):
        (tmp_path / name).write_bytes(bytes(2**16) + rng.bytes(3 * 2**20) + bytes(2**16))
    shutil.copyfile(tmp_path / "a.nii", tmp_path / "copy.nii")
    (tmp_path / "copy.json").write_text("{}")
    a, b, copy, gone = (
        sampled_digest(Inputs(tmp_path / f"{n}.nii")) for n in ("a", "b", "copy", "c")
    )
    assert a == copy != b
    assert not gone
