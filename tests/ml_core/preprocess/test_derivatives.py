"""Files, reuse and refusals, on a short MNI run that needs no registration."""

import errno
import json
import os
import stat
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from ml_core.findings import InputError, MachineError
from ml_core.io import access
from ml_core.io.images.scan import read_scan
from ml_core.preprocess import pipeline, steps, writer
from ml_core.preprocess.derivatives import find_derivatives
from ml_core.preprocess.naming import names_for
from ml_core.preprocess.pipeline import preprocess
from ml_core.preprocess.request import make_request
from ml_core.preprocess.settings import Settings
from ml_core.progress import Cancelled, Progress
from ml_core.values import Confounds, Scan

NAME = "sub-01_task-rest_space-MNI152NLin6Asym_res-3_desc-preproc_bold.nii.gz"


@pytest.fixture
def source(tmp_path, short_mni_image):
    path = tmp_path / "données 数据" / NAME
    path.parent.mkdir()
    short_mni_image.to_filename(path)
    return path


def run(source, output=None, settings=None, **options):
    return preprocess(read_scan(source), source, None, settings or Settings(), output, **options)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_fmriprep_output_keeps_its_voxels_grid_and_motion(source, tmp_path):
    motion = np.random.default_rng(0).normal(0, 0.01, (12, 6))
    before = contents(source.parent)
    source.parent.chmod(0o555)

    made = run(source, tmp_path / "résultats [1], 结果", confounds=Confounds(motion))

    source.parent.chmod(0o755)
    assert contents(source.parent) == before
    assert made.bold.parts[-3:] == ("sub-01", "func", NAME.replace("_res-3", ""))
    written, given = nib.load(made.bold), nib.as_closest_canonical(nib.load(source))
    np.testing.assert_allclose(written.get_fdata(), given.get_fdata(), rtol=1e-6)
    np.testing.assert_array_equal(written.affine, given.affine)
    assert written.header.get_zooms() == (3, 3, 3, 2)
    table = pd.read_csv(made.confounds, sep="\t")
    np.testing.assert_allclose(table.loc[:, "trans_x":"rot_z"], motion, rtol=1e-6)
    assert table.loc[0, ["framewise_displacement", "dvars", "csf_derivative1"]].isna().all()
    assert table[1:].notna().all(axis=None)
    assert 0.7 < table.std_dvars.median() < 1.6
    record = json.loads(made.record.read_text("utf-8"))
    assert record["settings"]["drop_volumes"] == 5
    assert record["versions"]["numpy"] == np.__version__
    root = made.record.parents[2]
    described = {root / "dataset_description.json", root / ".bidsignore"}
    assert set(contents(root)) == {*made.files, made.record, *described}


def test_smoothed_and_denoised_copies_leave_the_main_file_unsmoothed(source):
    made = run(source, settings=Settings(smoothing_mm=8, qmft=True, unit_range=True))

    plain, smoothed, denoised = (
        nib.load(path).get_fdata() for path in (made.bold, made.smoothed, made.denoised)
    )
    assert plain.max() == pytest.approx(nib.load(source).get_fdata().max())
    assert (smoothed.min(), smoothed.max()) == (0, 1)
    roughness = [
        np.abs(np.diff(each[20:40, 20:50, 25:40], axis=0)).mean() / each[20:40, 20:50, 25:40].mean()
        for each in (plain, smoothed, denoised)
    ]
    assert roughness == sorted(roughness, reverse=True)
    assert len(made.psnr) == 12 and min(made.psnr) > 40
    assert [(step.name, step.space) for step in made.steps] == [
        ("smoothing", "mni"),
        ("qmft", "mni"),
    ]
    again = run(made.smoothed, settings=Settings(smoothing_mm=8))
    assert again.smoothed is None


def test_work_is_reused_only_for_the_same_input_and_settings(source, tmp_path, monkeypatch):
    scan, folder = read_scan(source), tmp_path / "out"
    assert find_derivatives(source, None, Settings(), scan) is None
    made = run(source, folder)
    kept = contents(folder)
    monkeypatch.setattr(steps, "run_steps", lambda *_, **__: pytest.fail("computed again"))

    assert run(source, folder) == run(source) == made
    assert find_derivatives(source, None, Settings(), scan) == made
    other = replace(scan, stored=scan.stored.copy())
    other.stored[30, 30, 30, 7] += 1
    assert find_derivatives(source, None, Settings(), other) is None
    assert find_derivatives(source, None, Settings(), replace(scan, tr=3.0)) is None
    nib.load(source).slicer[..., 0].to_filename(t1 := tmp_path / "t1.nii")
    assert find_derivatives(source, t1, Settings(), scan) is None
    with pytest.raises(InputError, match="already exists"):
        run(source, folder, Settings(drop_volumes=1))
    assert contents(folder) == kept

    made.record.write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer boldscope"):
        run(source, folder)


def test_a_damaged_cache_is_made_again_to_the_byte(source):
    source = source.rename(source.with_name("静息 état_desc-preproc.nii.gz"))
    made = run(source)
    whole = contents(made.record.parent)
    made.bold.write_bytes(whole[made.bold][:1000])

    assert find_derivatives(source, None, Settings(), read_scan(source)) is None
    assert contents(run(source).record.parent) == whole


def test_the_input_is_never_written_over(source):
    root = source.parent
    (root / "sub-01" / "func").mkdir(parents=True)
    source = source.rename(root / "sub-01" / "func" / NAME.replace("_res-3", ""))
    before = contents(root)

    with pytest.raises(InputError, match="already exists"):
        run(source, root)
    assert contents(root) == before


def test_a_job_that_was_killed_while_moving_its_files_can_be_run_again(source, tmp_path):
    made = run(source, tmp_path / "out")
    whole = contents(tmp_path / "out")
    made.record.unlink(), made.mask.unlink()

    run(source, tmp_path / "out")

    assert contents(tmp_path / "out") == whole


def test_cancelling_leaves_no_file(source, tmp_path):
    heard = []
    progress = Progress(lambda _, message: heard.append(message), lambda: "Resampling" in heard)

    with pytest.raises(Cancelled):
        run(source, tmp_path / "out", progress=progress)
    assert not any((tmp_path / "out").iterdir())


def test_what_cannot_be_preprocessed_or_written_gives_a_sentence(source):
    scan = read_scan(source)
    for changes, output, cause in [
        ({"stored": scan.stored[..., :1]}, None, "single volume"),
        ({"sides_known": False}, None, "which side is left"),
        ({}, source / "out", "not a folder"),
    ]:
        with pytest.raises(InputError, match=cause):
            preprocess(replace(scan, **changes), source, None, Settings(), output)


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), MemoryError()])
def test_a_full_disk_or_no_memory_is_the_machines_fault_and_leaves_nothing(
    source, home, monkeypatch, fault
):
    def fail(*_):
        raise fault

    monkeypatch.setattr(writer.Writer, "record", fail)

    with pytest.raises(MachineError, match=r"No space left|more memory"):
        run(source)
    assert not contents(home)


def test_a_run_that_cannot_fit_is_refused_before_a_voxel_is_read(source, monkeypatch):
    scan = Scan("long", np.broadcast_to(np.int16(1), (80, 80, 35, 1200)), np.diag([3, 3, 3, 1.0]))
    monkeypatch.setattr(access, "_free_memory", lambda: 2**29)
    monkeypatch.setattr(pipeline, "make_request", lambda *_: pytest.fail("read"))

    with pytest.raises(MachineError, match=r"needs .* GiB of memory, and only 0\.5"):
        preprocess(scan, source, None, Settings(), None)


def test_the_cache_is_private_and_holds_no_name(source, home):
    source = source.rename(source.with_name("Placeholder_desc-preproc.nii.gz"))
    scan = replace(read_scan(source), metadata={"TaskName": "rest of Placeholder"})
    t1 = source.with_name("Placeholder_T1w.nii")

    made = preprocess(scan, source, t1, Settings(), None)

    assert "Placeholder_T1w.nii does not exist" in made.findings[0].message
    for file, content in contents(home).items():
        assert b"Placeholder" not in content + bytes(file.relative_to(home))
        assert os.name != "posix" or not stat.S_IMODE(file.stat().st_mode) & 0o077


@pytest.mark.parametrize(
    ("path", "dicom", "expected"),
    [
        (
            "sub-1_ses-a_run-2_task-nb_bold.nii",
            False,
            "sub-1/ses-a/func/sub-1_ses-a_task-nb_run-2_x",
        ),
        ("wrasub-1_task-nb_res-2_bold.nii", False, "sub-1/func/sub-1_task-nb_x"),
        ("P 01_rest.nii.gz", False, "sub-P01rest/func/sub-P01rest_task-rest_x"),
        ("sub-7/scan2.nii", False, "sub-7/func/sub-7_task-rest_acq-scan2_x"),
        ("静息.nii", False, "sub-[0-9a-f]*/func/sub-*_task-rest_x"),
        ("Zplaceholder", True, "sub-[0-9a-f]*/func/sub-[0-9a-f]*_task-rest_x"),
    ],
)
def test_any_source_gets_a_bids_name_and_a_dicom_folder_lends_none(path, dicom, expected):
    scan = Scan(
        "", np.zeros((2, 2, 2, 2)), np.eye(4), dicom_study={"PatientID": "1"} if dicom else {}
    )
    request = make_request(scan, Path(path), None, Settings(), None)

    assert names_for(request, Path(path), None).of_run("func", "x").match(expected)
