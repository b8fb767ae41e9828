import json
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from ml_core.io.series import read_series
from ml_core.models.registry import MODELS
from ml_core.regions import AAL

MAIN = Path(__file__).parents[3] / "main.py"


def test_info_agrees_with_nibabel(boldscope, mni_run):
    facts, image = json.loads(boldscope("info", mni_run, "--json").out), nib.load(mni_run)
    assert facts["shape"] == list(image.shape)
    assert [*facts["voxel_mm"], facts["tr"]] == list(image.header.get_zooms())
    assert facts["space"] == "mni"
    assert "task_run" in [finding["code"] for finding in facts["findings"]]


def test_info_gives_the_axes_in_the_files_own_order(boldscope, tmp_path):
    affine = np.array([[0, 0, 4.0, 0], [2, 0, 0, 0], [0, 3, 0, 0], [0, 0, 0, 1]])
    nib.Nifti1Image(np.ones((5, 6, 7), np.int16), affine).to_filename(tmp_path / "a.nii")
    facts = json.loads(boldscope("info", tmp_path / "a.nii", "--json").out)
    assert (facts["shape"], facts["voxel_mm"]) == ([5, 6, 7, 1], [2, 3, 4])


@pytest.mark.parametrize("options", [(), ("--raw",)])
def test_signals_writes_every_region_by_name(boldscope, mni_run, tmp_path, options):
    assert boldscope("signals", mni_run, "-o", tmp_path / "a.tsv", *options).status == 0
    table = pd.read_csv(tmp_path / "a.tsv", sep="\t", na_values="n/a", keep_default_na=False)
    assert (tuple(table), len(table)) == (AAL.names, 156)
    assert table.iloc[:, :90].notna().all(axis=None)
    # Only scraps of the lower cerebellum are in view: enough for a mean, too little for a model.
    assert table.iloc[:, 90:].isna().any(axis=None) != bool(options)
    assert (table["Precuneus_L"].mean() > 100) == bool(options)
    np.testing.assert_allclose(read_series(tmp_path / "a.tsv").values, table)


def test_signals_replaces_no_file_unasked_and_never_its_input(boldscope, planted_cohort, tmp_path):
    source, output = planted_cohort.with_name("0.npy"), tmp_path / "mine.tsv"
    output.write_text("mine")
    assert boldscope("signals", source, "-o", output).status == 2
    assert output.read_text() == "mine"
    assert boldscope("signals", source, "-o", output, "--overwrite").status == 0
    written = output.read_bytes()
    assert boldscope("signals", output, "-o", output, "--overwrite").status == 2
    assert output.read_bytes() == written


def test_signals_never_replaces_confounds_that_it_found_itself(boldscope, mni_run, tmp_path):
    scan = tmp_path / "sub-01_task-rest_space-MNI152NLin2009cAsym_desc-preproc_bold.nii.gz"
    scan.write_bytes(mni_run.read_bytes())
    confounds = tmp_path / "sub-01_task-rest_desc-confounds_timeseries.tsv"
    confounds.write_text("mine")
    done = boldscope("signals", scan, "-o", confounds, "--overwrite")
    assert (done.status, "is an input" in done.err, confounds.read_text()) == (2, True, "mine")


def test_every_model_answers_for_the_real_run(boldscope, mni_run, freesurfer_subject):
    options = "--morphometry", freesurfer_subject, "--same-person", "--json"
    done = boldscope("classify", mni_run, *options)
    results = {result["model"]: result for result in json.loads(done.out)["results"]}
    assert list(results) == list(MODELS)
    for result in results.values():
        assert result["status"] == "ok", result["reason"]
        shares = result["probabilities"]
        assert sum(shares.values()) == pytest.approx(1)
        assert result["label"] == max(shares, key=shares.get)
        assert result["record"]["auc_interval"][0] < result["record"]["auc"]
    assert results["severity"]["label"] == "low"
    assert 25 <= results["severity"]["mmse"] <= 30


def test_morphometry_alone_is_graded_and_the_rest_ask_for_input(boldscope, freesurfer_subject):
    results = json.loads(boldscope("classify", freesurfer_subject, "--json").out)["results"]
    for result in results:
        assert result["status"] == ("ok" if result["model"] == "severity" else "needs_input")


def test_plain_output_gives_the_record_and_the_notice(boldscope, planted_cohort):
    series = planted_cohort.with_name("0.npy")
    printed = boldscope("classify", series, "--tr", 2, "--model", "connectome").out
    assert "AUC" in printed
    assert " times in 10" in printed
    assert "Not a cleared medical device" in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["info", "absent.nii"], "absent.nii does not exist"),
        (["info"], "INPUT"),
        (["info", "a.nii", "--tr", "nan"], "--tr"),
        (["info", "a.nii", "--age", "-3"], "--age"),
        (["classify", "a.nii", "--model", "oracle"], "connectome"),
        (["evaluate", "pft", "a.csv", "-o", "out", "--folds", "1"], "--folds"),
        (["train", "pft", "a.csv", "-o", "out", "--set", "colour=red"], "no setting 'colour'"),
        (["train", "pft", "a.csv", "-o", "out", "--seed", 2**40], "seed"),
        (["train", "pft", "a.csv", "-o", MAIN / "out"], "main.py is not a folder"),
        (["signals", "a.nii", "-o", "a.npy"], ".tsv"),
        (["info", "x" * 300], "x" * 300),
        (["a.nii", "b.nii", "--age", "30"], "one person"),
    ],
)
def test_bad_input_gets_one_sentence(boldscope, arguments, cause):
    done = boldscope(*arguments)
    assert (done.status, done.out) == (2, "")
    [sentence] = done.err.splitlines()
    assert cause in sentence


def test_main_py_prints_json_alone(planted_cohort):
    command = [sys.executable, MAIN, "info", planted_cohort.with_name("0.npy"), "--json"]
    assert json.loads(subprocess.check_output(command))["shape"] == [116, 1, 1, 120]


def test_a_command_works_without_standard_streams(planted_cohort, tmp_path):
    script = "import sys; sys.stdout = sys.stderr = None; from app.cli.dispatch import run; run()"
    series, output = planted_cohort.with_name("0.npy"), tmp_path / "a.tsv"
    command = [sys.executable, "-c", script, "signals", series, "-o", output]
    subprocess.run(command, cwd=MAIN.parent, check=True)
    assert read_series(output).values.shape == (120, 116)
