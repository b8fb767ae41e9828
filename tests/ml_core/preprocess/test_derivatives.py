"""Files, reuse and refusals, on a short MNI run that needs no registration."""

import json
import os
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from ml_core.findings import InputError
from ml_core.io.images.scan import read_scan
from ml_core.preprocess import cache, pipeline
from ml_core.preprocess.derivatives import find_derivatives
from ml_core.preprocess.pipeline import preprocess
from ml_core.preprocess.settings import Settings
from ml_core.progress import Cancelled, Progress
from ml_core.values import Confounds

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
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_fmriprep_output_keeps_its_voxels_grid_and_motion(source, tmp_path):
    motion = np.random.default_rng(0).normal(0, 0.01, (12, 6))
    before = contents(source.parent)
    source.parent.chmod(0o555)

    made = run(source, tmp_path / "résultats [1], 结果", confounds=Confounds(motion))

    source.parent.chmod(0o755)
    assert contents(source.parent) == before
    assert made.bold.name == "sub-01_task-rest_space-MNI152NLin6Asym_desc-preproc_bold.nii.gz"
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
    names = {file.name for file in (*made.files, made.record)}
    assert set(contents(made.record.parent)) == names | {"dataset_description.json"}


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
    monkeypatch.setattr(pipeline, "run_in_child", lambda *_, **__: pytest.fail("computed again"))

    assert run(source, folder) == run(source) == made
    assert find_derivatives(source, None, Settings(), scan) == made
    other = replace(scan, stored=scan.stored.copy())
    other.stored[30, 30, 30, 7] += 1
    assert find_derivatives(source, None, Settings(), other) is None
    assert find_derivatives(source, None, Settings(), replace(scan, tr=3.0)) is None
    assert find_derivatives(source, source, Settings(), scan) is None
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
    made.bold.write_bytes(whole[made.bold.name][:1000])

    assert find_derivatives(source, None, Settings(), read_scan(source)) is None
    assert contents(run(source).record.parent) == whole


def test_the_input_is_never_written_over(source):
    source = source.rename(source.with_name(NAME.replace("_res-3", "")))
    before = contents(source.parent)

    with pytest.raises(InputError, match="already exists"):
        run(source, source.parent)
    assert contents(source.parent) == before


def test_cancelling_leaves_no_file(source, tmp_path):
    heard = []
    progress = Progress(lambda _, message: heard.append(message), lambda: "Writing" in heard)

    with pytest.raises(Cancelled):
        run(source, tmp_path / "out", progress=progress)
    assert not any((tmp_path / "out").iterdir())


def test_what_cannot_be_preprocessed_or_written_gives_a_sentence(source):
    scan = read_scan(source)
    for changes, output, cause in [
        ({"stored": scan.stored[..., :1]}, None, "single volume"),
        ({"sides_known": False}, None, "which side is left"),
        ({}, source / "out", "could not be written"),
    ]:
        with pytest.raises(InputError, match=cause):
            preprocess(replace(scan, **changes), source, None, Settings(), output)


def test_the_cache_lets_go_of_what_was_used_longest_ago(monkeypatch):
    monkeypatch.setattr(cache, "LIMIT_BYTES", 250)
    for age, key in enumerate(["old", "older", "oldest"]):
        cache.folder_for(key).mkdir(parents=True)
        (cache.folder_for(key) / "record").write_bytes(bytes(100))
        os.utime(cache.folder_for(key), (1000 - age, 1000 - age))
    cache.records_for("oldest", "record")

    cache.remember("old", cache.folder_for("old") / "record")

    assert {each.name for each in cache.folder_for("old").parent.iterdir()} == {"old", "oldest"}
