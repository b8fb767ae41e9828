"""`preprocess` and `signals` on a study, with a worker in this process."""

import json
import re
import runpy
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from distributed import Client

from ml_core.cohort import batch
from ml_core.cohort.checks import study_checks
from ml_core.cohort.dataset import names_in
from ml_core.cohort.ratings import Grade, Ratings
from ml_core.cohort.settings import read_settings
from ml_core.cohort.study import Study, StudyRun, read_study
from ml_core.cohort.traits import Protocol, Traits
from ml_core.io.confounds import MOTION_COLUMNS
from ml_core.preprocess import pipeline
from ml_core.quality.sketch import sketch_of_series
from ml_core.regions import AAL
from ml_core.values import Inputs, RegionalSeries
from ml_core.workflow.demo import network_signals
from tests.ml_core.io.dicom.phantoms import write_run, write_t1
from tests.ml_core.io.samples import bids_report

MANUAL = Path(__file__).parents[3] / "docs" / "matrices.md"


@pytest.fixture(scope="module", autouse=True)
def worker_in_this_process():
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        Client(processes=False, host="tcp://127.0.0.1", set_as_default=False, **options) as client,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(batch, "_connect", lambda *arguments: nullcontext(client))
        yield


@pytest.fixture
def study(tmp_path):
    """Twelve people, with a connection planted in the patients, and four runs with faults."""
    folder, rng = tmp_path / "study", np.random.default_rng(0)
    folder.mkdir()
    rows = ["subject,path,confounds,tr,group"]
    for number in range(16):
        signals, motion = network_signals(rng, 150), rng.normal(0, 1e-4, (150, 6))
        if number % 2:
            signals[:, 0] += 3 * signals[:, 80]
        motion[70:, 0] += 0.8
        if number == 12:
            motion[::2, 1] += 1.5
        np.save(folder / f"{number}.npy", signals)
        pd.DataFrame(motion, columns=MOTION_COLUMNS).to_csv(folder / f"{number}.tsv", index=False)
        group = "patient" if number % 2 else "control"
        rows.append(f"p{number},{number}.npy,{number}.tsv,{2.5 if number == 13 else 2},{group}")
    np.save(folder / "14.npy", 3 * np.load(folder / "1.npy").astype("f4").T)
    (folder / "15.npy").write_bytes(b"cut short")
    (folder / "cohort.csv").write_text("\n".join(rows))
    return folder / "cohort.csv"


def inclusion(folder):
    return pd.read_csv(folder / "inclusion.tsv", sep="\t", index_col="subject")


def test_a_study_goes_to_the_manuals_contrast(boldscope, study, tmp_path, monkeypatch, capsys):
    done = boldscope("signals", study, "-o", output := tmp_path / "out")

    assert done.status == 1 and "16 computed, 0 reused, 1 failed" in done.err
    table = inclusion(output)
    assert table.index[table.included == "no"].tolist() == ["p12", "p14", "p15"]
    assert "Head motion" in table.reason["p12"] and "copy of the scan of p1." in table.reason["p14"]
    assert "TR 2.5 s, not 2 s" in table.reason["p13"] and "15.npy" in table.reason["p15"]
    assert table.reason.notna().sum() == 5
    series = pd.read_csv(output / table.timeseries["p0"], sep="\t")
    assert series.index[series.isna().all(axis=1)].tolist() == [70]
    matrix = pd.read_csv(output / table.relmat["p0"], sep="\t", index_col="Node")
    np.testing.assert_allclose(series.corr(), matrix, atol=1e-6)
    methods = (output / "methods.md").read_text("utf-8")
    assert "Of 16 runs, 3 were excluded" in methods and "(control: 6; patient: 7)" in methods
    assert "Power JD" in methods and "white matter" not in methods

    [script] = re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.S)
    (tmp_path / "contrast.py").write_text(script, "utf-8")
    monkeypatch.setattr(sys, "argv", ["contrast.py", str(output)])
    found = runpy.run_path(str(tmp_path / "contrast.py"))["table"]
    assert "control > patient, 13 people" in capsys.readouterr().out
    planted = found.loc[f"{AAL.names[0]} – {AAL.names[80]}"]
    assert planted.t == found.t.min() and planted.p_fwe < 0.05


def test_it_resumes_heeds_ratings_and_keeps_edited_files(boldscope, study, tmp_path):
    output, runs = tmp_path / "out", read_study(study).runs
    boldscope("signals", study, "-o", output)
    before = inclusion(output)
    (output / "methods.md").write_text("My words")
    (output / before.relmat["p2"]).write_text("My numbers")
    (output / before.relmat["p3"]).unlink()
    for index, grade in ((0, Grade.FAIL), (12, Grade.PASS), (14, Grade.PASS)):
        Ratings(study).set_grade(runs[index].identity, grade)

    done = boldscope("signals", study, "-o", output)

    assert "3 computed, 13 reused, 2 failed" in done.err
    table = inclusion(output)
    assert table.index[table.included == "no"].tolist() == ["p0", "p2", "p14", "p15"]
    assert table.loc["p12", ["verdict", "rating"]].tolist() == ["fail", "pass"]
    assert (output / before.relmat["p2"]).read_text() == "My numbers"
    assert (output / before.relmat["p3"]).exists()
    assert next(output.glob("methods-edited-*")).read_text() == "My words"


def test_settings_are_given_once(boldscope, study, tmp_path):
    study.write_text("\n".join(study.read_text().splitlines()[:3]))
    boldscope("signals", study, "-o", tmp_path / "a", "--strategy", "24p", "--fd-limit", 1)
    assert read_settings(study).strategy.fd_limit_mm == 1

    assert boldscope("signals", study, "-o", tmp_path / "b").status == 0

    row = inclusion(tmp_path / "b").loc["p0"]
    sidecar = json.loads((tmp_path / "b" / row.relmat).with_suffix(".json").read_text())
    assert sidecar["NuisanceRegressors"] == {"trends": 2, "motion": 24}
    values = pd.read_csv(tmp_path / "b" / row.timeseries, sep="\t").to_numpy()
    assert row.degrees_of_freedom == np.linalg.matrix_rank(values, 1e-5)
    other = tmp_path / "other" / "cohort.csv"
    other.parent.mkdir()
    other.write_text(f"subject,path,tr\np0,{study.with_name('5.npy')},2\n")
    assert "another study" in boldscope("signals", other, "-o", tmp_path / "b").err


@pytest.mark.parametrize(
    ("options", "cause"), [(("--band", 0.3, 0.4), "0.25 Hz"), (("--strategy", "9p"), "needs")]
)
def test_settings_that_fit_no_run_change_nothing(boldscope, study, tmp_path, options, cause):
    study.write_text("\n".join(study.read_text().splitlines()[:3]))
    boldscope("signals", study, "-o", output := tmp_path / "out", "--strategy", "6p")
    settings, files = read_settings(study), {f: f.read_bytes() for f in output.rglob("*.tsv")}

    done = boldscope("signals", study, "-o", output, *options)

    assert done.status == 2 and cause in done.err and len(done.err.splitlines()) == 1
    assert read_settings(study) == settings
    assert {file: file.read_bytes() for file in output.rglob("*.tsv")} == files


def test_a_run_that_new_settings_do_not_fit_loses_its_old_tables(boldscope, study, tmp_path):
    study.write_text("subject,path,tr\nfast,0.npy,1\nslow,1.npy,2\n")
    boldscope("signals", study, "-o", output := tmp_path / "out")
    assert list(output.glob("sub-slow/*/*.tsv"))

    assert boldscope("signals", study, "-o", output, "--band", 0.3, 0.4).status == 0

    assert inclusion(output).included.to_dict() == {"fast": "yes", "slow": "no"}
    assert not list(output.glob("sub-slow/*/*"))


def test_a_raw_study_reuses_its_checks_work_and_is_valid_bids(
    boldscope, shared_data, tmp_path, monkeypatch
):
    study, output = tmp_path / "study", tmp_path / "out"
    (func := study / "sub-ab" / "ses-2" / "func").mkdir(parents=True)
    run = nib.load(next((shared_data / "scans" / "opennft_siemens_raw").glob("*_bold.nii.gz")))
    run.slicer[..., :60].to_filename(func / "sub-ab_ses-2_task-nap_bold.nii")
    (study / "dataset_description.json").write_text('{"Name": "naps", "BIDSVersion": "1.9.0"}')
    (study / "participants.tsv").write_text("participant_id\nsub-ab\nsub-cd\n")
    assert "another dataset" in boldscope("preprocess", study, "-o", study).err
    assert boldscope("batch", study, "--quality-only", "-o", tmp_path / "checks").status == 0
    monkeypatch.setattr(pipeline, "_compute", None)

    for command in ("preprocess", "signals"):
        done = boldscope(command, study, "-o", output)
        assert done.status == 0, done.err

    start = "sub-ab/ses-2/func/sub-ab_ses-2_task-nap_space-MNI152NLin2009aSym"
    table = inclusion(output)
    assert table.relmat["sub-ab"] == f"{start}_seg-AAL_stat-pearsoncorrelation_relmat.tsv"
    assert nib.load(output / f"{start}_desc-preproc_bold.nii.gz").shape[3] == 55
    assert table.included.to_dict() == {"sub-ab": "yes", "sub-cd": "no"}
    assert "first 5 volumes were discarded" in (output / "methods.md").read_text("utf-8")
    assert bids_report(output) == ([], ["ab"])


@pytest.mark.parametrize("command", ["preprocess", "signals"])
def test_a_dicom_folder_for_each_person_is_a_study(boldscope, tmp_path, command):
    write_run(tmp_path / "scans" / "p1", 4)
    write_run(tmp_path / "scans" / "p2", 4, PatientID="2", StudyInstanceUID="2.25.2")
    write_t1(tmp_path / "scans" / "p1", 2, "sT1W_3D_TFE")
    assert "2 computed" in boldscope(command, tmp_path / "scans", "-o", tmp_path / "a").err

    write_run(tmp_path / "scans" / "p2", 5)  # the first person's
    assert boldscope(command, tmp_path / "scans", "-o", tmp_path / "b").status == 2


def test_no_two_runs_share_a_name():
    given = [("p-1", "a.nii"), ("P1", "b.nii"), ("P1", "c.nii"), ("../=", "d_task-x_bold.nii")]
    runs = tuple(StudyRun(subject, "", "", Inputs(path)) for subject, path in given)
    assert ["_".join(each.visit + each.run) for each in names_in(Study(Path(), runs))] == [
        "sub-p1x2_task-rest",
        "sub-P1_task-rest_run-1",
        "sub-P1_task-rest_run-2",
        "sub-x_task-x",
    ]


@pytest.mark.parametrize(
    "change",
    [
        {"echo_time_ms": 45.0},
        {"flip_angle": 52.0},
        {"voxel_mm": (3.0, 3.0, 4.0)},
        {"volumes": 90},
        {"phase_encoding": "j"},
    ],
)
def test_a_protocol_is_compared_within_its_site(change):
    usual = Protocol(None, 2.0, 30.0, 90.0, (3.0, 3.0, 3.3), 150, "j-")
    odd, near = replace(usual, **change), replace(usual, tr=2.001, volumes=148, flip_angle=None)
    sites = [("a", usual), ("a", odd), ("a", near), ("a", usual), ("b", odd)]
    study = Study(Path(), tuple(StudyRun("", "", "", Inputs("x"), site) for site, _ in sites))
    assert list(study_checks(study, {i: Traits(each) for i, (_, each) in enumerate(sites)})) == [1]


@pytest.mark.parametrize("pipeline_name", ["dparsf", "cpac"])
def test_abides_sites_raise_no_alarm(shared_data, pipeline_name):
    study = read_study(shared_data / "abide" / f"{pipeline_name}.csv")
    traits = {}
    for index, run in enumerate(study.runs):
        series = RegionalSeries(np.load(run.inputs.path).astype(float))
        protocol = Protocol(tr=run.inputs.tr, volumes=len(series.values))
        traits[index] = Traits(protocol, sketch_of_series(series))
    assert study_checks(study, traits) == {}
